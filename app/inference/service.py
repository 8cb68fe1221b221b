"""Changing an organization's bindings, policy and spending cap."""

from uuid import UUID

from pydantic.alias_generators import to_camel
from sqlalchemy import delete, update

from app.audit.spending import set_cap
from app.core.audit_trail import AuditAction, record
from app.core.database import Tx
from app.core.errors import invalid
from app.core.ledger.changes import is_overtaken, lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.core.queue.jobs import JOBS
from app.inference.bindings import BindingError, CredentialScope, Platform, Prices
from app.inference.budget import require_countable
from app.inference.models import Capability, InferencePolicy, Provider, ProviderBinding
from app.inference.routing import set_singleton
from app.tenancy.models import Organization


async def bind_provider(
    tx: Tx,
    platform: Platform,
    capability: Capability,
    *,
    provider: Provider,
    model: str,
    api_key: str | None,
    base_url: str | None,
    prices: Prices | None,
) -> None:
    tx.caller.require_admin()
    try:
        binding = platform.build_binding(
            capability,
            CredentialScope.ORG,
            provider=provider,
            model=model,
            api_key=api_key,
            base_url=base_url,
            prices=prices,
        )
    except BindingError as error:
        raise invalid(f"`{to_camel(error.field)}` {error.problem}.") from None
    await _remove_binding(tx, capability)
    row = ProviderBinding(
        capability=capability, provider=provider, model=binding.model, base_url=binding.base_url, api_key=api_key
    )
    if prices:
        row.input_price, row.output_price = prices.input, prices.output
    await tx.insert(row)
    await require_countable(tx, platform, capability)
    await record(tx, AuditAction.PROVIDER_BOUND, ProviderBinding.format_id(row.id))
    await _set_bound(tx, capability, is_bound=True)


async def unbind_provider(tx: Tx, capability: Capability) -> None:
    tx.caller.require_admin()
    if removed_id := await _remove_binding(tx, capability):
        await record(tx, AuditAction.PROVIDER_UNBOUND, removed_id)
        await _set_bound(tx, capability, is_bound=False)


async def _set_bound(tx: Tx, capability: Capability, *, is_bound: bool) -> None:
    if capability is Capability.EMBEDDINGS:
        await tx.execute(update(Organization).values(binds_embedder=is_bound))
        await _reembed(tx)
    elif capability is Capability.CHAT:
        await tx.execute(update(Organization).values(binds_chat=is_bound))


async def delete_binding(tx: Tx, binding_id: UUID) -> None:
    await tx.get_row(Organization, tx.caller.org_id, lock=True)  # or it could be replaced once it has been read
    await unbind_provider(tx, Capability((await tx.get_row(ProviderBinding, binding_id)).capability))


async def set_policy(tx: Tx, *, require_verified_zdr: bool, deny_data_collection: bool) -> None:
    tx.caller.require_admin()
    switches = {"require_verified_zdr": require_verified_zdr, "deny_data_collection": deny_data_collection}
    await set_singleton(tx, InferencePolicy, **switches, updated_at=now())
    await record(tx, AuditAction.POLICY_SET, InferencePolicy.format_id(tx.caller.org_id))
    await _policy_change.note(tx, **switches)
    await _reembed(tx)


@lasting("inference_policy_set")
async def _policy_change(tx: Tx, entry: LedgerEntry) -> None:
    if not await is_overtaken(tx, entry):
        await set_singleton(tx, InferencePolicy, **entry.facts, updated_at=entry.created_at)
        await _reembed(tx)


async def set_spending_cap(tx: Tx, platform: Platform, dollars: float | None) -> None:
    await set_cap(tx, dollars)
    await require_countable(tx, platform, *Capability)


async def _remove_binding(tx: Tx, capability: Capability) -> str | None:
    await tx.get_row(Organization, tx.caller.org_id, lock=True)  # two admins binding at once take turns
    statement = delete(ProviderBinding).where(ProviderBinding.capability == capability)
    removed = await tx.scalar(statement.returning(ProviderBinding.id))
    return ProviderBinding.format_id(removed) if removed else None


async def _reembed(tx: Tx) -> None:
    """By name, since memory lies above this folder."""
    await JOBS["reembed"].enqueue(tx, tx.caller.org_id)
