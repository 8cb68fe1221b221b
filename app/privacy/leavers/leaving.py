"""Removing a member. Each choice is one transaction behind the fence, so no write of theirs falls on either side."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self
from uuid import UUID

from sqlalchemy import delete, func, select, update

from app.agents import lifecycle
from app.agents.models import UNFINISHED, Run, RunStatus
from app.agents.teams.models import TeamRun
from app.agents.teams.service import cancel_team_run
from app.audit.meter import Meter
from app.core import fence
from app.core.audit_trail import AuditAction, record
from app.core.bus import announce
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import invalid
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.metrics import INCOMPLETE_ERASURES
from app.core.models import now
from app.core.registry import Store
from app.imports.models import UNDER_WAY, Import, ImportStatus
from app.imports.service import end_import
from app.inference.transmissions import forget_transmissions, list_recipients
from app.knowledge.learning.turns import cancel_learning
from app.memory.models import Memory
from app.privacy.erasure.removal import remove
from app.privacy.erasure.service import close_fence, require_confirmation
from app.privacy.leavers import personal
from app.privacy.leavers.left_behind import Acting, acting_by_keeper
from app.privacy.models import Receipt, ReceiptKind
from app.privacy.people.subject import Subject
from app.privacy.receipts import chain
from app.privacy.receipts.service import ALWAYS_OUT_OF_REACH, MAX_LISTED_IDS
from app.privacy.requests.meeting import require_no_access_request
from app.schedules.service import pause_for_leaver
from app.tenancy.keys import IS_LASTING
from app.tenancy.models import ApiKey, Member, Membership, MemberTeam
from app.tenancy.service import require_another_admin
from app.tenancy.signin.passwords import drop_password


class PersonalMemoryChoice(StrEnum):
    HAND_TO_TEAM = "HAND_TO_TEAM"
    KEEP_FOR_ORGANIZATION = "KEEP_FOR_ORGANIZATION"
    ERASE = "ERASE"


@dataclass(frozen=True)
class Leaving:
    member_id: UUID
    choice: PersonalMemoryChoice
    team_id: UUID | None

    @property
    def erases(self) -> bool:
        return self.choice is PersonalMemoryChoice.ERASE

    async def check(self, tx: Tx) -> None:
        if (self.choice is PersonalMemoryChoice.HAND_TO_TEAM) != (self.team_id is not None):
            raise invalid("`HAND_TO_TEAM` needs a `teamId`, and the other choices take none.")
        if self.team_id:
            await tx.get_row(MemberTeam, self.team_id)
        await require_another_admin(tx, self.member_id)
        if (await tx.get_row(Member, self.member_id)).removed_at and not self.erases:
            raise invalid("This member has left already. Put their handover back first, or `ERASE` what is left.")

    @classmethod
    def load(cls, facts: dict[str, Any]) -> Self:
        team_id = facts["team_id"] and UUID(facts["team_id"])
        return cls(UUID(facts["member_id"]), PersonalMemoryChoice(facts["choice"]), team_id)


@dataclass(frozen=True)
class Foreseen:
    """Counts, by store. Nothing that the member wrote."""

    moved: dict[str, int]
    erased: dict[str, int]
    kept_private: dict[str, int]
    authored: int
    keys: int
    acting: list[Acting]


def over_members(ctx: Context) -> Context:
    ctx.caller.require_admin()
    return ctx.over_organization()


def counts_of(rows: dict[Store, int]) -> dict[str, int]:
    return {store.name: count for store, count in rows.items() if count and store.holds_records}


def subject_claim(tx: Tx, member_id: UUID) -> dict[str, Any]:
    """By which `erasureReceipts` finds a receipt with the member's id."""
    hashes = Subject.of_member(member_id).hashes(tx.caller)
    return {"memberId": Member.format_id(member_id), "wasMember": True, "hashes": [each.hex() for each in hashes]}


async def preview_removal(ctx: Context, leaving: Leaving) -> Foreseen:
    ctx, member_id = over_members(ctx), leaving.member_id
    await ctx.use(Meter).flush()
    async with ctx.write() as tx:
        await leaving.check(tx)
        await tx.driver.execute("SAVEPOINT preview")
        await personal.release_shared(tx, member_id)
        own = {store: len(rows) for store, rows in (await personal.find_personal(tx, member_id)).records.items()}
        await tx.driver.execute("ROLLBACK TO preview")
        moved = {} if leaving.erases else await personal.count_shareable(tx, member_id)
        rest = counts_of({store: count - moved.get(store, 0) for store, count in own.items()})
        keys = await tx.scalar(
            select(func.count(ApiKey.id)).where(IS_LASTING).filter_by(member_id=member_id, revoked_at=None)
        )
        await record(tx, AuditAction.MEMBER_REMOVAL_PREVIEWED, Member.format_id(member_id))
        return Foreseen(
            moved=counts_of(moved),
            erased=rest if leaving.erases else {},
            kept_private={} if leaving.erases else rest,
            authored=await _count_authored(tx, member_id),
            keys=keys or 0,
            acting=(await acting_by_keeper(tx, [member_id]))[member_id],
        )


async def remove_member(ctx: Context, leaving: Leaving, *, confirm: str | None) -> Receipt:
    ctx, member_id = over_members(ctx), leaving.member_id
    if leaving.erases:
        require_confirmation(confirm)
        await ctx.use(Meter).flush()  # their last requests are still on the way to the log
    async with ctx.write(fence.try_erasing) as tx:
        await close_fence(tx)
        await leaving.check(tx)
        acting = (await acting_by_keeper(tx, [member_id]))[member_id]
        told: dict[str, Any] = {
            "choice": leaving.choice,
            "teamId": leaving.team_id and MemberTeam.format_id(leaving.team_id),
            "keysRevoked": await _close_account(tx, member_id, now()),
            "authoredMemoriesKept": await _count_authored(tx, member_id),
            "leftActing": Counter(each.store.name for each in acting),
            "leftActingIds": [each.public_id for each in acting[:MAX_LISTED_IDS]],
        }
        statement = {"subject": subject_claim(tx, member_id), "leaver": told}
        if leaving.erases:
            await require_no_access_request(tx, Subject.of_member(member_id))
            receipt = await chain.issue(ctx, tx, ReceiptKind.ERASURE, statement | await _erase(tx, member_id))
        else:
            handover, moved = await personal.hand_over(tx, member_id, leaving.team_id)
            told["moved"] = counts_of(moved)
            receipt = await chain.issue(ctx, tx, ReceiptKind.HANDOVER, statement)
            handover.receipt_id = receipt.id
            tx.add(handover)
        await _member_removed.note(tx, **vars(leaving), receipt_id=receipt.id)
        await record(tx, AuditAction.MEMBER_REMOVED, Member.format_id(member_id), Receipt.format_id(receipt.id))
    return receipt


@lasting("member_removed")
async def _member_removed(tx: Tx, entry: LedgerEntry) -> None:
    leaving = Leaving.load(entry.facts)
    if not await tx.existing(Member, [leaving.member_id]):
        return
    await _close_account(tx, leaving.member_id, entry.created_at)
    if leaving.erases:
        await _erase(tx, leaving.member_id)
    else:
        handover, _ = await personal.hand_over(tx, leaving.member_id, leaving.team_id)
        handover.receipt_id = UUID(entry.facts["receipt_id"])
        await tx.insert(handover)


async def _close_account(tx: Tx, member_id: UUID, at: datetime) -> int:
    """Returns how many keys it revoked."""
    account = {"removed_at": func.coalesce(Member.removed_at, at), "is_admin": False, "may_erase": False}
    await tx.execute(update(Member).where(Member.id == member_id).values(account))
    await tx.execute(delete(Membership).filter_by(member_id=member_id))
    for team_run_id in await tx.scalars(select(TeamRun.id).filter_by(end_user_id=member_id, ended_at=None)):
        await cancel_team_run(tx, team_run_id)
    for run_id in await tx.scalars(select(Run.id).where(Run.end_user_id == member_id, Run.status.in_(UNFINISHED))):
        await lifecycle.end(tx, run_id, RunStatus.CANCELLED, "Its member was removed.")
    await pause_for_leaver(tx, member_id)
    await cancel_learning(tx, member_id)
    for import_id in await tx.scalars(
        select(Import.id).where(Import.end_user_id == member_id, Import.status.in_(UNDER_WAY))
    ):
        await end_import(tx, import_id, ImportStatus.CANCELLED)
    live = update(ApiKey).filter_by(member_id=member_id, revoked_at=None)
    revoked = await tx.scalars(live.values(revoked_at=at).returning(IS_LASTING))
    await drop_password(tx, member_id)
    await announce(tx, member_id)  # ends their streams
    return sum(revoked)


async def _erase(tx: Tx, member_id: UUID) -> dict[str, Any]:
    """Returns what the receipt says of it."""
    await personal.release_shared(tx, member_id)
    reach = await personal.find_personal(tx, member_id)
    providers = await list_recipients(tx, reach.record_ids, [member_id])
    await forget_transmissions(tx, reach.record_ids, [])
    deleted, _ = await remove(tx, reach)
    complete = not (await personal.find_personal(tx, member_id)).rows
    INCOMPLETE_ERASURES.inc(not complete)
    return {
        "deleted": deleted,
        "deletedTotal": sum(deleted.values()),
        "complete": complete,
        "providers": providers,
        "outOfReach": ALWAYS_OUT_OF_REACH,
    }


async def _count_authored(tx: Tx, member_id: UUID) -> int:
    return await tx.scalar(select(func.count(Memory.id)).filter_by(author_id=member_id)) or 0
