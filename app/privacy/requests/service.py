"""The register of access and erasure requests."""

from datetime import date
from uuid import UUID

from sqlalchemy import Select, and_, select

from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx, narrowed
from app.core.errors import invalid
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.privacy.export.models import Export
from app.privacy.models import AboutSubject, Receipt, ReceiptKind
from app.privacy.people.finding import about
from app.privacy.people.subject import Subject
from app.privacy.requests.closing import IS_OPEN, close_requests
from app.privacy.requests.deadlines import MAX_EXTENSION_MONTHS, TIME_ZONES, due_on, today
from app.privacy.requests.models import (
    ExtensionReason,
    PrivacyRequest,
    PrivacyRequestKind,
    PrivacyRequestState,
    RefusalReason,
)


async def create_request(
    tx: Tx, kind: PrivacyRequestKind, subject: Subject, *, received_on: date | None, note: str | None
) -> PrivacyRequest:
    tx.caller.require_eraser()
    request = PrivacyRequest(kind=kind, state=PrivacyRequestState.OPEN, notes=[], extension_months=0)
    await _set_subject(tx, request, subject)
    _set_received(request, received_on or today())
    _add_note(tx, request, note)
    await tx.insert(request)
    await record(tx, AuditAction.REQUEST_RECEIVED, PrivacyRequest.format_id(request.id))
    await tx.refresh(request)
    return request


async def update_request(
    tx: Tx, request_id: UUID, *, subject: Subject | None, received_on: date | None, note: str | None
) -> PrivacyRequest:
    request = await get_open_request(tx, request_id)
    if subject:
        await _set_subject(tx, request, subject)
    if received_on:
        _set_received(request, received_on)
    _add_note(tx, request, note)
    await record(tx, AuditAction.REQUEST_UPDATED, PrivacyRequest.format_id(request.id))
    return request


async def extend_request(
    tx: Tx, request_id: UUID, *, months: int, reason: ExtensionReason, note: str | None
) -> PrivacyRequest:
    request = await get_open_request(tx, request_id)
    if months < 1 or request.extension_months + months > MAX_EXTENSION_MONTHS:
        raise invalid(
            f"`months` must be at least 1, and a request can be extended by {MAX_EXTENSION_MONTHS} in all. "
            f"This one has been by {request.extension_months}."
        )
    request.extension_months += months
    request.extension_reason, request.extended_at = reason, now()
    _set_received(request, request.received_on)
    _add_note(tx, request, note)
    await record(tx, AuditAction.REQUEST_EXTENDED, PrivacyRequest.format_id(request.id))
    return request


async def close_request(
    tx: Tx,
    request_id: UUID,
    *,
    receipt_id: UUID | None,
    export_id: UUID | None,
    refusal_reason: RefusalReason | None,
    withdrawn: bool,
) -> PrivacyRequest:
    request = await get_open_request(tx, request_id)
    if sum(map(bool, (receipt_id, export_id, refusal_reason, withdrawn))) != 1:
        raise invalid("Say how it ended, with one of `receiptId`, `exportId`, `refusalReason` and `withdrawn`.")
    state = PrivacyRequestState.REFUSED if refusal_reason else PrivacyRequestState.WITHDRAWN
    if receipt_id:
        _require_answer(request, await tx.get_row(Receipt, receipt_id))
    if export_id:
        _require_answer(request, await _get_downloaded(tx, export_id))
    if receipt_id or export_id:
        state = PrivacyRequestState.COMPLETED
    outcome = {"receipt_id": receipt_id, "export_id": export_id, "refusal_reason": refusal_reason}
    await close_requests(tx, [request.id], state, now(), **outcome)
    await _closing.note(tx, request_id=request.id, state=state, **outcome)
    await tx.refresh(request)
    return request


@lasting("request_closed")
async def _closing(tx: Tx, entry: LedgerEntry) -> None:
    """Or a restore would bring back its names and notes, also of someone who has been erased since."""
    facts = entry.facts
    answer = {name: facts[name] and UUID(facts[name]) for name in ("receipt_id", "export_id")}
    ids, state = [UUID(facts["request_id"])], PrivacyRequestState(facts["state"])
    await close_requests(tx, ids, state, entry.created_at, refusal_reason=facts["refusal_reason"], **answer)


async def _get_downloaded(tx: Tx, export_id: UUID) -> Export:
    export = await tx.get_row(Export, export_id)
    if export.downloaded_at is None:
        raise invalid("This export was never downloaded to its end, so it cannot have answered the request.")
    return export


def _require_answer(request: PrivacyRequest, answer: AboutSubject) -> None:
    is_erasure = isinstance(answer, Receipt) and answer.kind == ReceiptKind.ERASURE
    if not (is_erasure if request.kind == PrivacyRequestKind.ERASURE else isinstance(answer, Export)):
        raise invalid("An erasure request is answered by an erasure's receipt, and an access request by an export.")
    noun = answer.__store__.noun
    is_another_clients = (
        request.client_ids and answer.client_ids and set(request.client_ids).isdisjoint(answer.client_ids)
    )
    if is_another_clients or set(request.subject_hashes).isdisjoint(answer.subject_hashes):
        raise invalid(f"This {noun} is about someone else: it shares no ref or identifier with the request.")
    if answer.created_at.date() + TIME_ZONES < request.received_on:
        raise invalid(f"This {noun} is older than the request, and more may have been stored since. Make another.")


async def get_open_request(tx: Tx, request_id: UUID) -> PrivacyRequest:
    tx.caller.require_eraser()
    return _require_open(await tx.get_row(PrivacyRequest, request_id, lock=True))


def _require_open(request: PrivacyRequest) -> PrivacyRequest:
    if request.state != PrivacyRequestState.OPEN:
        raise invalid("This request is closed, and no longer names anyone. Register a new one.")
    return request


async def read_subject(ctx: Context, request_id: UUID) -> Subject:
    ctx.caller.require_eraser()
    request = _require_open(await ctx.get(PrivacyRequest, request_id))
    assert request.subject
    return Subject.load(request.subject)


def select_requests(
    ctx: Context,
    *,
    subject: Subject | None,
    kind: PrivacyRequestKind | None,
    state: PrivacyRequestState | None,
    overdue: bool | None,
) -> Select[PrivacyRequest]:
    ctx.caller.require_eraser()
    query = narrowed(select(PrivacyRequest), kind=kind, state=state)
    if overdue is not None:
        is_overdue = and_(IS_OPEN, PrivacyRequest.due_on < today())
        query = query.where(is_overdue if overdue else ~is_overdue)
    return query.where(*about(ctx, PrivacyRequest, subject))


async def _set_subject(tx: Tx, request: PrivacyRequest, subject: Subject) -> None:
    subject.check(tx.limits)
    subject = await subject.settle(tx)
    request.subject, request.client_ids = subject.dump(), subject.client_ids
    request.subject_hashes = list(subject.hashes(tx.caller))


def _set_received(request: PrivacyRequest, received_on: date) -> None:
    if received_on > today() + TIME_ZONES:
        raise invalid("`receivedOn` is in the future. Give the day on which the request arrived.")
    request.received_on, request.due_on = received_on, due_on(received_on, request.extension_months)


def _add_note(tx: Tx, request: PrivacyRequest, text: str | None) -> None:
    if text is not None:
        tx.limits.check_text("note", text, "max_request_note_characters")
        member_id = tx.caller.member_id and tx.caller.member_id.hex
        request.notes = [*(request.notes or ()), {"text": text, "at": now().isoformat(), "member_id": member_id}]
        tx.limits.check("The number of a request's notes", len(request.notes), "max_request_notes")
