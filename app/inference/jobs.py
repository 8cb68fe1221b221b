"""Keeping the evidence fresh while a policy needs it."""

from uuid import UUID

from sqlalchemy import Select, exists, select

from app.core.context import Context, Runtime
from app.core.logs import log
from app.core.models import now
from app.core.queue.chores import chore
from app.inference.calls import ProviderError
from app.inference.evidence import REFRESH_AFTER, Evidence, source_of
from app.inference.gateway import Gateway
from app.inference.models import Capability, InferencePolicy, ZdrEvidence
from app.inference.policy import Policy, needs_evidence
from app.inference.routing import find_evidence, read_setup, set_singleton


async def refresh_evidence(ctx: Context) -> None:
    """A failed fetch changes nothing: the old list stands until it is stale, and the next chore tries again."""
    if fetched := await fetch_evidence(ctx):
        async with ctx.write() as tx:
            await set_singleton(
                tx, ZdrEvidence, source=fetched.source, observed_at=fetched.observed_at, endpoints=fetched.endpoints
            )


async def fetch_evidence(ctx: Context, proposed: Policy | None = None) -> Evidence | None:
    """A new list, if the policy needs one, the stored one is due, and OpenRouter answers."""
    gateway = ctx.use(Gateway)
    async with ctx.read() as tx:
        setups = [await read_setup(tx, gateway.platform, capability) for capability in Capability]
        evidence = await find_evidence(tx, gateway.platform)
    if evidence and not evidence.due:
        return None
    needy = (each for each, policy in setups if each and needs_evidence(gateway.platform, each, proposed or policy))
    # One capability's bad key must not cost the others their evidence.
    for binding in {binding.api_key: binding for binding in needy}.values():
        observed_at = now()
        try:
            return Evidence(source_of(binding.base_url), observed_at, await gateway.list_zdr_endpoints(binding))
        except ProviderError as error:
            log.warning("Could not fetch OpenRouter's list", org_id=str(ctx.caller.org_id), cause=error.message)
    return None


def model_setup(runtime: Runtime) -> str:
    """All that the operator's settings say of where calls go."""
    parts = {f"{each.lower()}_{part}" for each in Capability for part in ("provider", "model", "base_url")}
    local = runtime.use(Gateway).local
    chosen = runtime.settings.model_dump_json(include=parts | {"openrouter_url", "self_hosted_urls"})
    return f"{chosen} {local and local.model}"


def _lacking_evidence(_: Runtime) -> list[Select[UUID]]:
    is_fresh = exists().where(
        ZdrEvidence.org_id == InferencePolicy.org_id, ZdrEvidence.observed_at > now() - REFRESH_AFTER
    )
    return [select(InferencePolicy.org_id).where(InferencePolicy.require_verified_zdr, ~is_fresh)]


refresh_evidence_chore = chore("refresh_evidence", _lacking_evidence, setup=model_setup)(refresh_evidence)
