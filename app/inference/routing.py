"""Reading what decides a call's route. Nothing is cached, so a change holds in every process once it commits."""

from typing import Any

from sqlalchemy import bindparam, select, true
from sqlalchemy.dialects.postgresql import insert

from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.models import TenantRow
from app.core.prepared import Prepared
from app.inference.bindings import Binding, CredentialScope, Platform, Prices
from app.inference.evidence import Evidence, source_of
from app.inference.models import Capability, InferencePolicy, Provider, ProviderBinding, ZdrEvidence
from app.inference.policy import Policy, Verdict, judge, needs_evidence
from app.tenancy.models import Organization

_SETUP = Prepared(
    select(
        *ProviderBinding.__table__.c["provider", "model", "base_url", "api_key", "input_price", "output_price"],
        *InferencePolicy.__table__.c["require_verified_zdr", "deny_data_collection", "updated_at"],
    )
    .select_from(Organization)
    .outerjoin(ProviderBinding, ProviderBinding.capability == bindparam("capability"))
    .outerjoin(InferencePolicy, true())
)
_EVIDENCE = Prepared(
    select(*ZdrEvidence.__table__.c["source", "observed_at", "endpoints"]).where(
        ZdrEvidence.source == bindparam("source")
    )
)


async def read_setup(tx: Tx, platform: Platform, capability: Capability) -> tuple[Binding | None, Policy | None]:
    """The binding and the policy in force, in one statement."""
    row = await _SETUP.first(tx, capability=capability)
    prices = None if row.input_price is None else Prices(row.input_price, row.output_price)
    own = row.provider and Binding(
        Provider(row.provider), row.model, CredentialScope.ORG, row.base_url, row.api_key, prices
    )
    policy = row.updated_at and Policy(row.require_verified_zdr, row.deny_data_collection, row.updated_at)
    return platform.choose(capability, own), policy


async def find_evidence(tx: Tx, platform: Platform) -> Evidence | None:
    """A list from a URL that is no longer the operator's proves nothing."""
    row = await _EVIDENCE.first(tx, source=source_of(platform.openrouter_url))
    return Evidence(*row) if row else None


async def read_verdict(tx: Tx, platform: Platform, capability: Capability, model: str | None = None) -> Verdict:
    binding, policy = await read_setup(tx, platform, capability)
    if binding and model and (binding := platform.for_model(binding, model)) is None:
        message = f"This agent names its own model, which needs the organization's own {capability} binding."
        raise AppError(ErrorCode.MODEL_NOT_BOUND, f"{message} An admin can make one with `providerBind`.")
    evidence = await find_evidence(tx, platform) if needs_evidence(platform, binding, policy) else None
    return judge(platform, binding, policy, evidence)


async def set_singleton(tx: Tx, model: type[TenantRow], **values: Any) -> None:
    """Create or update the organization's one row in a table."""
    statement = insert(model).values(id=tx.caller.org_id, **values)
    changes = {name: statement.excluded[name] for name in values}
    await tx.execute(statement.on_conflict_do_update(index_elements=["org_id", "id"], set_=changes))
