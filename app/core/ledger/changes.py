"""Declaring a kind of change that a restore must not undo.

    @lasting("key_revoked")
    async def _revocation(tx: Tx, entry: LedgerEntry) -> None:
        await tx.execute(update(ApiKey).where(ApiKey.id == UUID(entry.facts["key_id"])).values(...))

    await _revocation.note(tx, key_id=key.id)  # in the transaction that makes the change

The function makes the change again, on a database from before it. It runs as the server, behind the closed fence, in
the order of the entries. The rows that it names may not exist there, and it notes nothing itself.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.core.context import Context
from app.core.database import Tx
from app.core.ledger.lines import compact
from app.core.ledger.models import LedgerEntry
from app.core.ledger.service import Ledger
from app.core.logs import log
from app.core.prepared import Inserter
from app.core.queue.jobs import job

RETRY_AFTER = timedelta(seconds=10)

Replay = Callable[[Tx, LedgerEntry], Awaitable[None]]

_insert_entries = Inserter(LedgerEntry)


@dataclass(frozen=True)
class Change:
    kind: str
    replay: Replay

    async def note(self, tx: Tx, **facts: Any) -> None:
        await note(tx, self.kind, facts)


CHANGES: dict[str, Change] = {}


def lasting(kind: str) -> Callable[[Replay], Change]:
    """The kind is stored in the ledger, so it must outlast the function's name."""

    def register(replay: Replay) -> Change:
        CHANGES[kind] = Change(kind, replay)
        return CHANGES[kind]

    return register


async def note(tx: Tx, kind: str, facts: dict[str, Any], **columns: Any) -> None:
    """Facts are our own ids and keyed hashes, never names. Ids, times and bytes (in hex) come back as text."""
    await _insert_entries(tx, [columns], kind=kind, body=compact(facts), is_appended=False)
    if _append_now not in tx.after_commit:
        tx.after_commit.append(_append_now)
        await append_to_ledger.enqueue(tx, tx.caller.org_id, delay=RETRY_AFTER)


async def is_overtaken(tx: Tx, entry: LedgerEntry, *subject: str) -> bool:
    """For a setting: whether it was set again, on a database that served without this entry. `subject` names facts."""
    newer = select(LedgerEntry).where(LedgerEntry.kind == entry.kind, LedgerEntry.created_at > entry.created_at)
    return any(all(each.facts[name] == entry.facts[name] for name in subject) for each in await tx.scalars(newer))


@job("append_to_ledger")
async def append_to_ledger(ctx: Context, org_id: UUID) -> None:
    await ctx.use(Ledger).flush(ctx.runtime.db, org_id)


async def _append_now(ctx: Context) -> None:
    """The change has been committed, so its caller is told so even when the ledger is away."""
    try:
        await append_to_ledger.run(ctx, ctx.caller.org_id)
    except Exception:
        log.exception("The ledger could not be written, and a job will try again")
