"""What an erasure does about the open requests, which hold names that it may be searching for.

- The person's erasure requests are closed by its receipt, if it searched for all that they name or was run for one.
- Any other erasure request of theirs stays open, since it is still owed, and the receipt lists it as kept.
- Their access request stops the erasure, which would destroy the answer.
- Other people's requests lose the notes that name the person.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.text.matching import Matcher
from app.privacy.people.profiles import load_profiles
from app.privacy.people.subject import Subject
from app.privacy.requests.closing import IS_OPEN
from app.privacy.requests.models import PrivacyRequest, PrivacyRequestKind
from app.privacy.requests.service import get_open_request

_OPEN = select(PrivacyRequest).where(IS_OPEN).order_by(PrivacyRequest.id)


@dataclass(frozen=True)
class Met:
    answered: list[dict[str, Any]]
    """As the receipt lists them. Storing that closes them."""
    kept_ids: list[str]


async def _list_open(tx: Tx) -> Sequence[PrivacyRequest]:
    return (await tx.scalars(_OPEN)).all()


async def require_no_access_request(tx: Tx, subject: Subject) -> None:
    await _require_none_for_access(tx, subject, await _list_open(tx))


async def _require_none_for_access(tx: Tx, subject: Subject, requests: Sequence[PrivacyRequest]) -> None:
    """A member may have been registered by their id and be erased by their name, or the other way round."""
    account_forms = {name.form for member in await load_profiles(tx, subject.member_ids) for name in member.names}
    for request in requests:
        if request.kind != PrivacyRequestKind.ACCESS:
            continue
        assert request.subject
        asker = Subject.load(request.subject)
        is_named = any(each.forms[0] in account_forms for each in asker.identifiers)
        if subject.overlaps(asker) or asker.member_id in subject.member_ids or is_named:
            public_id = PrivacyRequest.format_id(request.id)
            message = (
                f"The access request {public_id} is open, and this would erase its answer, so nothing was deleted. "
                "Close it first: with an export, or as refused or withdrawn."
            )
            raise AppError(ErrorCode.INVALID_INPUT, message, requestId=public_id)


def _concerns(request: PrivacyRequest, subject: Subject) -> bool:
    assert request.subject
    return subject.overlaps(Subject.load(request.subject))


async def meet_requests(tx: Tx, subject: Subject, request_id: UUID | None) -> Met:
    """Behind the fence. `request_id` is the request that the officer says this erasure answers."""
    if request_id:
        request = await get_open_request(tx, request_id)
        if request.kind != PrivacyRequestKind.ERASURE or not _concerns(request, subject):
            raise invalid("`requestId` must be an erasure request that shares a ref or an identifier with the preview.")
    requests = await _list_open(tx)
    await _require_none_for_access(tx, subject, requests)
    met, searched = Met([], []), subject.hashes(tx.caller).keys()
    for request in requests:
        public_id = PrivacyRequest.format_id(request.id)
        if not _concerns(request, subject):
            _drop_notes_on(subject.matcher, request)
        elif request.id == request_id or _is_covered(request, subject, searched):
            dates = {"receivedOn": request.received_on.isoformat(), "dueOn": request.due_on.isoformat()}
            met.answered.append({"id": public_id, **dates})
        else:
            met.kept_ids.append(public_id)
    return met


def _is_covered(request: PrivacyRequest, subject: Subject, searched: Set[bytes]) -> bool:
    """A request with only names may be from a namesake whom the officer unticked."""
    assert request.subject
    if subject.people.namesake_ids and Subject.load(request.subject).ref is None:
        return False
    return searched >= set(request.subject_hashes) and set(subject.client_ids) >= set(request.client_ids)


async def drop_notes_again(tx: Tx, matcher: Matcher, before: datetime) -> None:
    """After a restore. The requests that the erasure answered are closed by its receipt, as that is put back."""
    for request in await _list_open(tx):
        assert request.subject
        if request.created_at <= before and not any(map(matcher.find, Subject.load(request.subject).typed)):
            _drop_notes_on(matcher, request)


def _drop_notes_on(matcher: Matcher, request: PrivacyRequest) -> None:
    kept = [note for note in request.notes or () if not matcher.find(note["text"])]
    if kept != request.notes:
        request.notes = kept
