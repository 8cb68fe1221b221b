"""Deleting an organization: every row, and with them the only copy of its key in the database.

No outbox outlasts that, so the ledger is written first, and a deletion that it did not take is rolled back.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

import asyncpg

from app.audit.meter import Meter
from app.core import fence
from app.core.bus import Bus, announce
from app.core.context import Context, Runtime
from app.core.errors import AppError, ErrorCode, not_found
from app.core.keys.keyring import Keyring
from app.core.ledger.service import Ledger, deletion_of
from app.core.logs import log
from app.core.models import now
from app.core.registry import sources_first
from app.memory.index_cache import IndexCache
from app.tenancy.models import Organization

CONFIRMATION = "DELETE"
STRAGGLING = timedelta(hours=1)
"""How long a request that was let in before a deletion may go on writing."""
SWEEP_EVERY_SECONDS = 60

_ANY_DELETION = UUID(int=0)


async def delete_own_organization(ctx: Context, org_id: UUID, confirm: str) -> None:
    ctx.caller.require_admin()
    if org_id != ctx.caller.org_id:
        raise not_found(Organization.__store__.noun)
    if confirm != CONFIRMATION:
        raise AppError(
            ErrorCode.CONFIRMATION_REQUIRED,
            f'Deleting an organization cannot be undone. Send `confirm: "{CONFIRMATION}"`.',
        )
    await delete_organization(ctx.runtime, org_id, now())


async def delete_organization(runtime: Runtime, org_id: UUID, at: datetime, *, is_replay: bool = False) -> None:
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute(fence.close(org_id))
        if not is_replay and not await driver.fetchval("SELECT true FROM organizations WHERE org_id = $1", org_id):
            raise not_found(Organization.__store__.noun)
        key_ids = await driver.fetchval("SELECT ARRAY(SELECT id FROM api_keys WHERE org_id = $1)", org_id)
        await _delete_rows(driver, [org_id])
        await driver.execute(
            "INSERT INTO deleted_organizations (id, deleted_at) VALUES ($1, $2) ON CONFLICT DO NOTHING", org_id, at
        )
        await announce(driver, _ANY_DELETION, *key_ids)  # the keys' streams close
        if not is_replay:
            await _append(runtime, org_id, at)
    log.info("An organization was deleted", org_id=str(org_id))
    await _forget(runtime, [org_id])


async def _append(runtime: Runtime, org_id: UUID, at: datetime) -> None:
    try:
        async with asyncio.timeout(runtime.settings.ledger_timeout_seconds):
            await runtime.use(Ledger).storage.append([deletion_of(org_id, at)])
    except OSError:
        log.exception("The ledger could not be written")
        raise AppError(
            ErrorCode.UNAVAILABLE, "The ledger cannot be reached, so the organization was not deleted. Try again."
        ) from None


async def _delete_rows(driver: asyncpg.Connection, org_ids: Sequence[UUID]) -> None:
    for store in reversed(sources_first()):
        await driver.execute(f"DELETE FROM {store.name} WHERE org_id = ANY($1)", org_ids)


async def _forget(runtime: Runtime, org_ids: Sequence[UUID]) -> None:
    """What this process still holds of them, and what was on its way to the database."""
    await runtime.use(Meter).flush()
    runtime.use(IndexCache).drop_organizations(org_ids)
    runtime.use(Keyring).open_org_keys.cache_clear()
    async with runtime.db.as_owner() as driver:
        await _delete_rows(driver, org_ids)


async def keep_forgetting(runtime: Runtime) -> None:
    """Follows up on deletions, whichever process or command made them."""
    recent = "SELECT ARRAY(SELECT id FROM deleted_organizations WHERE deleted_at > $1)"
    looked_at = now()
    with runtime.use(Bus).listening(_ANY_DELETION) as deleted:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(deleted.wait(), SWEEP_EVERY_SECONDS)
            deleted.clear()
            try:
                async with runtime.db.as_owner() as driver:
                    org_ids = await driver.fetchval(recent, looked_at - STRAGGLING)
                if org_ids:
                    await _forget(runtime, org_ids)
                looked_at = now()
            except Exception:
                log.exception("Could not look for deleted organizations, and will try again")
