"""Erasing a person: all of it with a receipt, or none of it.

The long search runs while the organization's writers carry on. Then the fence is closed, and one transaction catches
up on what they wrote, deletes, searches again and stores the receipt.
"""

import asyncio
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import delete, select

from app.audit.meter import Meter
from app.audit.webhooks.publish import ErasureNotice
from app.core import fence
from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.metrics import ERASURES, INCOMPLETE_ERASURES, timed
from app.core.models import now
from app.core.prepared import Prepared, any_of
from app.core.registry import Erasure
from app.inference.transmissions import forget_transmissions, list_recipients
from app.privacy.erasure.lasting import keep_erased
from app.privacy.erasure.removal import remove
from app.privacy.models import Preview, Receipt
from app.privacy.people.members import flag_erased
from app.privacy.people.sparing import spare
from app.privacy.people.subject import Subject
from app.privacy.preview.service import as_eraser, get_preview, kept_ids, preview_is_over
from app.privacy.preview.survey import count_new_identifiers
from app.privacy.receipts.service import Outcome, find_sent_ids, issue_receipt
from app.privacy.requests.meeting import meet_requests
from app.privacy.requests.models import PrivacyRequest
from app.privacy.search.progress import tracking
from app.privacy.search.reach import Reach
from app.privacy.search.scan import Scan, ScanTurns
from app.schedules.models import ScheduledJob
from app.schedules.service import pause_for_erasure
from app.tenancy.models import EndUser

CONFIRMATION = "ERASE"

_LAST_RECEIPT = Prepared(select(Receipt.created_at).order_by(Receipt.id.desc()).limit(1))
_PREVIEWS = Prepared(select(Preview.id, Preview.subject))
_DELETE_PREVIEWS = Prepared(delete(Preview).where(Preview.id == any_of("ids")))


@dataclass(frozen=True, kw_only=True)
class Order:
    """An erasure to carry out, and what to do about whatever has changed since its preview."""

    token: str
    confirm: str
    include_new_matches: bool
    leave_out_new_identifiers: bool
    suppress_single_words: bool
    request_id: UUID | None
    progress_key: str | None


async def erase(ctx: Context, order: Order) -> Receipt:
    with timed(ERASURES):
        return await _erase(as_eraser(ctx), order)


async def _erase(ctx: Context, order: Order) -> Receipt:
    async with tracking(ctx, order.progress_key) as tracker:
        require_confirmation(order.confirm)
        async with ctx.read() as tx:
            preview = await get_preview(tx, order.token)
            subject = Subject.load(preview.subject)
        scan = Scan(subject.matcher)
        if subject.identifiers:
            async with ctx.use(ScanTurns).taken(ctx.caller.org_id), ctx.read() as tx:
                await tracker.follow(scan).catch_up(tx)
                await scan.catch_up(tx)  # what was written during that long pass need not be read behind the fence
        if subject.member_ids:
            await ctx.use(Meter).flush()  # their last requests are still on the way to the log
        async with ctx.write(fence.try_erasing) as tx:
            await close_fence(tx)
            return await _erase_behind_fence(ctx, tx, order, preview, subject, scan)


async def _erase_behind_fence(
    ctx: Context, tx: Tx, order: Order, preview: Preview, subject: Subject, scan: Scan
) -> Receipt:
    # Settle what goes, and whether it may.
    scan.is_urgent = True
    await _delete_previews(tx, subject, preview.id)
    await scan.drop_unfinished(tx)
    await scan.catch_up(tx)
    new_identifiers = await count_new_identifiers(tx, subject, scan, allowed=order.leave_out_new_identifiers)
    spared = await spare(tx, subject, scan)
    reach = await subject.find_reach(tx, subject.matches_in(scan))
    if not order.include_new_matches:
        _require_shown(reach, preview)
    requests = await meet_requests(tx, subject, order.request_id)

    # Read what cannot be read afterwards.
    sent_ids = await find_sent_ids(tx, subject, reach)
    providers = await list_recipients(tx, *sent_ids)
    ref = None if subject.member_id else subject.ref
    notice = await ErasureNotice.draft(tx, reach.rows.get(EndUser.__store__, {}), ref, subject.client_ids)

    # Delete, and look again.
    deleted, reader_ids = await remove(tx, reach)
    await forget_transmissions(tx, *sent_ids)
    complete = await _is_gone(tx, subject, scan, reach)
    INCOMPLETE_ERASURES.inc(not complete)
    flagged = scan.found(Erasure.FLAG)
    flagged.pop(PrivacyRequest.__store__, None)  # `requests` has said which of these stay
    await pause_for_erasure(tx, flagged.get(ScheduledJob.__store__, ()))

    # Say so, and make it last.
    outcome = Outcome(
        preview_id=preview.id,
        subject=subject,
        reach=reach,
        deleted=deleted,
        complete=complete,
        rows_read=scan.rows_read,
        kept_ids=kept_ids(subject, flagged, reach) + requests.kept_ids,
        reader_ids=reader_ids,
        unsearchable=await scan.find_unsearchable(tx),
        new_identifiers=new_identifiers,
        spared_records=sum(len(ids.difference(reach.rows.get(store, ()))) for store, ids in spared.items()),
        providers=providers,
        requests=requests.answered,
    )
    receipt = await issue_receipt(ctx, tx, outcome)
    await keep_erased(tx, receipt, subject, reach, spared, single_words=order.suppress_single_words)
    for member_id in subject.member_ids:
        await flag_erased(tx, member_id)
    await notice.publish(tx, receipt.id, subject.agent_id, complete=complete)
    await record(tx, AuditAction.ERASURE_EXECUTED, Receipt.format_id(receipt.id), Preview.format_id(preview.id))
    return receipt


def require_confirmation(confirm: str | None) -> None:
    if confirm != CONFIRMATION:
        raise AppError(
            ErrorCode.CONFIRMATION_REQUIRED, f'An erasure cannot be undone. Send `confirm: "{CONFIRMATION}"`.'
        )


async def close_fence(tx: Tx) -> None:
    if last := await _LAST_RECEIPT.first(tx):
        since = (now() - last.created_at).total_seconds()
        await asyncio.sleep(min(fence.GAP_SECONDS, fence.GAP_SECONDS - since))
    await tx.driver.execute(fence.close(tx.caller.org_id))


async def _delete_previews(tx: Tx, subject: Subject, used_id: UUID) -> None:
    """They hold the subject's names. With its preview gone, a token also cannot be used twice."""
    previews = await _PREVIEWS.all(tx)
    if used_id not in {preview.id for preview in previews}:
        raise preview_is_over()
    ids = [preview.id for preview in previews if subject.overlaps(Subject.load(preview.subject))]
    await _DELETE_PREVIEWS.all(tx, ids=[used_id, *ids])


def _require_shown(reach: Reach, preview: Preview) -> None:
    if unseen := reach.others_record_ids.difference(preview.others_record_ids):
        raise AppError(
            ErrorCode.PREVIEW_STALE,
            f"{len(unseen):,} more of other people's records match than the preview showed, so nothing was deleted. "
            "Preview again, or send `includeNewMatches: true`.",
        )


async def _is_gone(tx: Tx, subject: Subject, scan: Scan, reach: Reach) -> bool:
    await scan.check_again(tx)
    await spare(tx, subject, scan)
    if scan.found(Erasure.DELETE) or await subject.end_user_ids(tx):
        return False
    left = [
        f"EXISTS (SELECT FROM {store.name} WHERE id = ANY(${number}))" for number, store in enumerate(reach.rows, 1)
    ]
    return not await tx.driver.fetchval(f"SELECT {' OR '.join(['false', *left])}", *map(list, reach.rows.values()))
