"""Bringing the database and the ledger into agreement, before a server answers anyone.

What only the ledger holds happened after the backup that this database came from, and is done again. What only the
database holds never reached the ledger, and is appended. Entries are told apart by their ids, not by a position, so it
does not matter how the database was restored, or how often.
"""

import asyncio
from collections import defaultdict
from uuid import UUID

import asyncpg

from app.core import fence
from app.core.audit_trail import AuditAction, record
from app.core.bus import Bus
from app.core.context import Context, Runtime
from app.core.errors import OperatorError
from app.core.keys.rotation import reconcile_signing_keys
from app.core.ledger.changes import CHANGES
from app.core.ledger.models import LedgerEntry
from app.core.ledger.service import ORGANIZATION_DELETED, Ledger, ledger_required, list_keys
from app.core.logs import log
from app.core.registry import STORES
from app.privacy.erasure.lasting import ERASED, ErasureReplay
from app.privacy.erasure.organizations import delete_organization
from app.tenancy.keys import find_system_caller, lock_admin_keys
from app.tenancy.models import Organization

RETRY_SECONDS = 2

_LOCK = 0x46570011


async def reconcile(runtime: Runtime, *, without_ledger: bool = False, is_serving: bool = False) -> int:
    """Returns how many entries were replayed. Servers that start together take turns."""
    ledger = runtime.use(Ledger)
    if runtime.settings.database_url and not runtime.settings.ledger_url:
        log.warning(
            "The ledger is a file on this machine. Set FORGETWELL_LEDGER_URL to a place that outlasts it, and that "
            "every server shares, or a restore may bring erased people back",
            ledger=ledger.storage.location,
        )
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute("SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")
        await driver.execute("SELECT pg_advisory_xact_lock($1)", _LOCK)
        known = await list_keys(driver)
        org_ids = {row[0] for row in await driver.fetch("SELECT id FROM organizations")}
        is_restored = await driver.fetchval("SELECT bool_or(table_oid <> tableoid::bigint) FROM ledger_checks")
        with ledger_required():
            held, missed = await ledger.storage.read(lambda key: key[0] in org_ids and key not in known)
            if ledger.opening not in held and (is_restored or is_serving) and not without_ledger:
                raise ledger.missing()
            await ledger.copy_from(driver, known - held)
            await reconcile_signing_keys(runtime, driver, held)
            if ledger.opening not in held:
                if is_restored is not None:
                    log.warning("The ledger was missing, and was written anew from the database")
                await ledger.open()  # last, since it vouches for the rest
        if is_restored:
            await _rewind_watermarks(runtime)
        by_org: defaultdict[UUID, list[LedgerEntry]] = defaultdict(list)
        for entry in sorted(missed, key=lambda each: (each.created_at, each.id)):
            by_org[entry.org_id].append(entry)
        replayed = sum([await _replay(runtime, org_id, entries) for org_id, entries in by_org.items()])
        await _mark_checked(driver, [entry_id for _, entry_id in known])
    if replayed:
        log.warning("The database was older than the ledger, and has been brought up to date", entries=replayed)
    return replayed


async def keep_reconciling(runtime: Runtime) -> None:
    """A database that was away may come back older: as a replica that lagged, or from a provider's snapshot."""
    checked_start = None
    with runtime.use(Bus).listening(UUID(int=_LOCK)) as reconnected:  # nobody announces that id
        while True:
            reconnected.clear()
            try:
                async with runtime.db.as_owner() as driver:
                    started_at = await driver.fetchval("SELECT pg_postmaster_start_time()")
                if checked_start not in (None, started_at):
                    await reconcile(runtime, is_serving=True)
                checked_start = started_at
            except Exception:
                log.exception("Could not compare the database with the ledger, and will try again")
                await asyncio.sleep(RETRY_SECONDS)
            else:
                await reconnected.wait()


async def _replay(runtime: Runtime, org_id: UUID, entries: list[LedgerEntry]) -> int:
    """One transaction for each organization, so that a start which is killed leaves it all for the next."""
    if deletion := next((entry for entry in entries if entry.kind == ORGANIZATION_DELETED), None):
        await delete_organization(runtime, org_id, deletion.created_at, is_replay=True)
        return 1
    if unknown := {entry.kind for entry in entries} - {ERASED, *CHANGES}:
        raise OperatorError(f"A newer Forgetwell wrote to the ledger ({', '.join(sorted(unknown))}). Upgrade this one.")
    if (caller := await find_system_caller(runtime, org_id)) is None:
        return 0
    async with Context(runtime, caller).write(fence.try_erasing) as tx:
        await tx.driver.execute(fence.close(org_id))
        # A server that is running may have made some of them since the database was read.
        done = await tx.existing(LedgerEntry, [entry.id for entry in entries])
        entries = [entry for entry in entries if entry.id not in done]
        erasures = await ErasureReplay.search(tx, [entry for entry in entries if entry.kind == ERASED])
        for entry in entries:
            await (erasures.replay if entry.kind == ERASED else CHANGES[entry.kind].replay)(tx, entry)
            await tx.insert(entry)
        if entries:
            await record(tx, AuditAction.LEDGER_REPLAYED, *(LedgerEntry.format_id(entry.id) for entry in entries))
        if not await lock_admin_keys(tx):
            remedy = f"forgetwell org admin {Organization.format_id(org_id)}"
            log.warning("Every admin key that the backup held has since been revoked", remedy=remedy)
    return len(entries)


async def _rewind_watermarks(runtime: Runtime) -> None:
    """Rows dumped from another cluster seem to be written in its future, and every erasure would read them again."""
    future = "written_xid >= pg_snapshot_xmax(pg_current_snapshot())"
    async with runtime.db.as_owner() as driver:
        for store in STORES.values():
            if store.content:
                await driver.execute(f"UPDATE {store.name} SET written_xid = DEFAULT WHERE {future}")


async def _mark_checked(driver: asyncpg.Connection, entry_ids: list[UUID]) -> None:
    await driver.execute(
        "UPDATE ledger_entries SET is_appended = true WHERE NOT is_appended AND id = ANY($1)", entry_ids
    )
    await driver.execute("DELETE FROM ledger_checks; INSERT INTO ledger_checks VALUES ('ledger_checks'::regclass::oid)")
