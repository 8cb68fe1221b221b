"""Showing what an erasure would take, and remembering what was shown."""

import hmac
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from heapq import nsmallest
from itertools import chain
from uuid import UUID

from sqlalchemy import bindparam, select

from app.core.audit_trail import AuditAction, record
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, not_found
from app.core.models import now
from app.core.paging import Page, Window
from app.core.prepared import Inserter, Prepared
from app.core.queue.expiry import expire_rows
from app.core.registry import STORES, Store
from app.core.suppression import Suppression
from app.core.text.matching import HashedMatcher
from app.privacy.models import PREVIEW_LIFETIME, Preview
from app.privacy.people.identifiers import Choices
from app.privacy.people.subject import Subject
from app.privacy.preview.excerpts import Excerpt, read_excerpts
from app.privacy.preview.survey import Found, Survey, survey
from app.privacy.search.progress import tracking
from app.privacy.search.reach import Reach
from app.privacy.search.scan import ScanTurns
from app.tenancy.models import EndUser, Member

SAMPLES = 3
MOST_ENTITIES = 1_000
MOST_OTHERS = 100

_FIND = Prepared(select(Preview.__table__).where(Preview.id == bindparam("id")))
_insert_previews = Inserter(Preview)


@dataclass(frozen=True)
class Previewed:
    token: str
    expires_at: datetime
    survey: Survey
    samples: Mapping[Store, list[str]]
    kept_ids: list[str]
    entities: list[tuple[Found, str | None]]
    """The first of the survey's, each with its owner's ref."""
    others: list[tuple[str, int]]
    """The refs of those who would lose the most records, and how many."""


@dataclass(frozen=True)
class Record:
    id: UUID
    store: Store
    excerpt: Excerpt
    is_match: bool
    owner_ref: str | None
    is_others: bool


@dataclass(frozen=True)
class RecordFilter:
    """None lets any value through."""

    store: str | None = None
    names_subject: bool | None = None
    belongs_to_other: bool | None = None

    def apply(self, reach: Reach, matches: Mapping[Store, Collection[UUID]]) -> list[UUID]:
        return [
            row_id
            for store, rows in reach.records.items()
            if self.store in (None, store.name)
            for row_id, (owner_id, _) in rows.items()
            if self.names_subject in (None, row_id in matches.get(store, ()))
            and self.belongs_to_other in (None, owner_id not in reach.subject_ids)
        ]


def as_eraser(ctx: Context) -> Context:
    """A search for a person sees the whole organization, or its receipt could not be true."""
    ctx.caller.require_eraser()
    return ctx.over_organization()


async def preview_erasure(
    ctx: Context, subject: Subject, choices: Choices | None = None, progress_key: str | None = None
) -> Previewed:
    ctx, choices, started_at = as_eraser(ctx), choices or Choices(), now()
    async with tracking(ctx, progress_key) as tracker:
        subject.check(ctx.limits)
        choices.check(ctx.limits)
        async with ctx.use(ScanTurns).taken_for(ctx.caller.org_id, subject.matcher), ctx.read() as tx:
            found = await survey(ctx, tx, await subject.settle(tx), choices, tracker)
            subject, reach, matches = found.subject, found.reach, found.matches
            samples = {
                store: await _sample(tx, store, matches.get(store) or rows, subject)
                for store, rows in reach.records.items()
            }
            listed = found.profiles[:MOST_ENTITIES]
            most_affected = reach.others.most_common(MOST_OTHERS)
            refs = await _refs_of(tx, [*(each.profile.owner_id for each in listed), *dict(most_affected)])

        async with ctx.write() as tx:
            await _require_not_erased(tx, subject, since=started_at)
            kept = kept_ids(subject, found.flagged, found.reach)
            match_ids = {store.name: [row_id.hex for row_id in ids] for store, ids in matches.items()}
            shown = {"match_ids": match_ids, "others_record_ids": list(reach.others_record_ids)}
            [row] = await _insert_previews(tx, [shown], subject=subject.dump(), kept_ids=kept)
            await _record_preview(tx, row.id, reach.owner_ids.union(filter(None, refs)))
            await expire_rows.enqueue(tx, ctx.caller.org_id, delay=PREVIEW_LIFETIME)
    entities = [(each, refs.get(each.profile.owner_id)) for each in listed]
    others = [(refs[owner_id], records) for owner_id, records in most_affected if owner_id in refs]
    token, expires_at = _token(ctx.caller, row.id.hex), row.created_at + PREVIEW_LIFETIME
    return Previewed(token, expires_at, found, samples, kept, entities, others)


async def _sample(tx: Tx, store: Store, row_ids: Collection[UUID], subject: Subject) -> list[str]:
    excerpts = await read_excerpts(tx, store, nsmallest(SAMPLES, row_ids), subject.matcher)
    return [excerpt.text for excerpt in excerpts.values() if excerpt.text]


async def _refs_of(tx: Tx, owner_ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    ids = list(filter(None, owner_ids))
    return {end_user.id: end_user.ref for end_user in await tx.list_rows(EndUser, ids)} if ids else {}


async def _require_not_erased(tx: Tx, subject: Subject, *, since: datetime) -> None:
    """Or the preview would keep aliases that it read just before an erasure took them."""
    if subject.aliases.used:
        lately = await tx.scalars(select(Suppression.form_hashes).where(Suppression.created_at >= since))
        if any(map(HashedMatcher(tx.caller.keys, chain(*lately)).find, subject.aliases.used)):
            raise AppError(ErrorCode.PREVIEW_STALE, "This person was erased during the search. Preview again.")


async def _record_preview(tx: Tx, preview_id: UUID, owner_ids: Collection[UUID]) -> None:
    shown = map(EndUser.format_id, sorted(owner_ids))
    await record(tx, AuditAction.ERASURE_PREVIEWED, Preview.format_id(preview_id), *shown)


def kept_ids(subject: Subject, flagged: Mapping[Store, Collection[UUID]], reach: Reach) -> list[str]:
    """The accounts and labels that are the subject's or name them, which an erasure reports and leaves."""
    left = {store: set(ids).difference(reach.rows.get(store, ())) for store, ids in flagged.items()}
    named = {store.format_id(row_id) for store, ids in left.items() for row_id in ids}
    return sorted(named.union(map(Member.format_id, subject.member_ids)))


async def list_records(ctx: Context, token: str, wanted: RecordFilter, window: Window) -> tuple[Page[Record], int]:
    """A page of what the preview's matches reach now, and how many of those records are wanted in all."""
    ctx = as_eraser(ctx)
    async with ctx.read() as tx:
        preview = await get_preview(tx, token)
        subject = Subject.load(preview.subject)
        matches = matches_of(preview)
        reach = await subject.find_reach(tx, matches)
        row_ids = sorted(wanted.apply(reach, matches))
        page = window.cut(row_ids)
        records = []
        for store, rows in reach.records.items():
            owners = {row_id: rows[row_id][0] for row_id in page.rows if row_id in rows}
            refs = await _refs_of(tx, owners.values())
            for row_id, excerpt in (await read_excerpts(tx, store, list(owners), subject.matcher)).items():
                owner_id, is_match = owners[row_id], row_id in matches.get(store, ())
                records.append(
                    Record(row_id, store, excerpt, is_match, refs.get(owner_id), owner_id not in reach.subject_ids)
                )
    async with ctx.write() as tx:
        await _record_preview(tx, preview.id, reach.owner_ids)
    return Page(sorted(records, key=lambda each: each.id), page.has_previous, page.has_next), len(row_ids)


def matches_of(preview: Preview) -> dict[Store, set[UUID]]:
    return {STORES[name]: set(map(UUID, ids)) for name, ids in preview.match_ids.items()}


async def get_preview(tx: Tx, token: str) -> Preview:
    digits = token.partition(".")[0]
    if not hmac.compare_digest(token.encode(), _token(tx.caller, digits).encode()):
        raise not_found(Preview.__store__.noun)
    preview: Preview | None = await _FIND.first(tx, id=UUID(digits))
    if preview is None or preview.created_at + PREVIEW_LIFETIME <= now():
        raise preview_is_over()
    return preview


def preview_is_over() -> AppError:
    return AppError(
        ErrorCode.PREVIEW_STALE, "This preview is over an hour old, or its subject was erased. Preview again."
    )


def _token(caller: Caller, preview_digits: str) -> str:
    """Signed, so that a spent token of ours can be told from one that never was."""
    return f"{preview_digits}.{caller.keys.hash('preview token', preview_digits).hex()}"
