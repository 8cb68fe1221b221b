"""A member as the subject of an erasure. It reaches their records as it does any end user's, and this does the rest.

An end user's request logs outlive an erasure, as their id then means nothing. A member keeps their id, so theirs go.
"""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from sqlalchemy import delete, select, update

from app.audit.models import Activity, UsageRecord
from app.core.database import Tx, among
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.core.registry import Store
from app.tenancy.models import ApiKey, Member

_LOGS = (Activity, UsageRecord)


async def find_request_logs(tx: Tx, member_ids: Collection[UUID]) -> dict[Store, Collection[UUID]]:
    return {
        log.__store__: set(await tx.scalars(select(log.id).where(among(log.end_user_id, member_ids)))) for log in _LOGS
    }


async def flag_erased(tx: Tx, member_id: UUID) -> None:
    await _flag(tx, member_id, now())
    await _member_erased.note(tx, member_id=member_id)


async def _flag(tx: Tx, member_id: UUID, at: datetime) -> None:
    await tx.execute(update(Member).where(Member.id == member_id).values(erased_at=at))
    # Their requests about end users are those users' logs too, which stay without saying who asked.
    theirs = UsageRecord.key_id.in_(select(ApiKey.id).where(ApiKey.member_id == member_id))
    await tx.execute(update(UsageRecord).where(theirs, UsageRecord.created_at <= at).values(key_id=None))


@lasting("member_erased")
async def _member_erased(tx: Tx, entry: LedgerEntry) -> None:
    member_id = UUID(entry.facts["member_id"])
    for log in _LOGS:
        await tx.execute(delete(log).where(log.end_user_id == member_id, log.created_at <= entry.created_at))
    await _flag(tx, member_id, entry.created_at)
