"""A preview's search: from what was typed to the people whom it names, to all of their names, to what each reaches."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from uuid import UUID

from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.fairness.pacing import paced
from app.core.registry import Erasure, Store
from app.core.text.matching import Identifier, Matcher
from app.knowledge.graph.models import EntityKind
from app.privacy.people.identifiers import Choices, Listed, Reason, list_identifiers
from app.privacy.people.profiles import IdentifierOrigin, Profile, find_profile_ids, load_profiles, matched_ids
from app.privacy.people.resemblance import spells_the_name
from app.privacy.people.sparing import spare
from app.privacy.people.subject import Aliases, People, Subject
from app.privacy.search.progress import Tracker
from app.privacy.search.reach import Reach, find_reach
from app.privacy.search.scan import Scan
from app.privacy.search.searching import Findings


class EntityMatch(StrEnum):
    EXACT = "EXACT"
    PARTIAL = "PARTIAL"
    DISPUTED = "DISPUTED"


@dataclass(frozen=True)
class Found:
    """One line of a preview's entities."""

    profile: Profile
    match: EntityMatch
    is_used: bool


@dataclass(frozen=True)
class Survey:
    subject: Subject
    """With everything decided, as the erasure will use it."""
    matches: Mapping[Store, Collection[UUID]]
    flagged: Mapping[Store, Collection[UUID]]
    reach: Reach
    identifiers: Sequence[Listed]
    profiles: Sequence[Found]
    unlisted: int
    """Aliases beyond the limit, which were not searched for."""
    only_through: Mapping[str, int]
    """By form, the records that would stay but for that identifier."""


class _BoundedScan(Scan):
    """Its memory grows with its matches, so it stops counting an unused identifier and refuses too many others."""

    def __init__(self, ctx: Context, lines: Sequence[Listed]) -> None:
        super().__init__(Matcher([line.identifier for line in lines]))
        self._ctx = ctx
        self._used = {place for place, line in enumerate(lines) if line.is_used}
        self._matched = 0
        self.hits: Counter[int] = Counter()

    def receive(self, store: Store, findings: Findings) -> None:
        super().receive(store, findings)
        for held, rows in Counter(findings.held.values()).items():
            self.hits.update(dict.fromkeys(held, rows))
            self._matched += 0 if held.isdisjoint(self._used) else rows
        most = self._ctx.settings.max_counted_matches
        self.ignored = frozenset(place for place, hits in self.hits.items() if hits > most) - self._used
        self._ctx.limits.check("The number of rows that match", self._matched, "max_erasure_matches")


async def survey(ctx: Context, tx: Tx, subject: Subject, choices: Choices, tracker: Tracker) -> Survey:
    typed = subject.identifiers
    # A first name that is included must not bring in the aliases of everyone who has it.
    sought = Matcher([*typed, *(each for each in choices.included.values() if not each.is_single_word)])
    if typed and subject.member_id:
        choices = replace(choices, include_ids={*choices.include_ids, subject.member_id})
    found = await _find_people(tx, sought, typed, choices)
    theirs = [each.profile for each in found if each.is_used and each.match is EntityMatch.EXACT]
    similar = [each.profile for each in found if each.is_used and each.match is EntityMatch.PARTIAL]
    lines, unlisted = await list_identifiers(tx, typed, theirs, similar, choices, ctx.settings.max_identifiers)
    people = People(
        entity_ids=[profile.id for profile in theirs if not profile.is_member],
        member_ids=[profile.id for profile in theirs if profile.is_member],
        unticked_ids=[each.profile.id for each in found if not each.is_used],
        namesake_ids=[each.profile.id for each in found if not each.is_used and each.match is EntityMatch.EXACT],
    )
    subject = replace(subject, people=people)

    await tracker.follow(scan := _BoundedScan(ctx, lines)).catch_up(tx)
    await spare(tx, subject, scan)
    reach, only_through = await _weigh(tx, subject, scan, lines)
    used = [place for place, line in enumerate(lines) if line.is_used]

    # Those who are caught by a learned alias go too, and so must be shown.
    caught = await load_profiles(tx, await matched_ids(tx, scan, used) - {each.profile.id for each in found})
    # One that holds a typed name was learned during the scan, too late for its aliases to be listed.
    shown = [*(each.profile for each in found), *(profile for profile in caught if not profile.holds(sought))]
    found += [Found(profile, EntityMatch.PARTIAL, is_used=not profile.is_member) for profile in caught]
    aliases = Aliases(
        used=[line.identifier.typed for line in lines if line.is_used and not line.is_typed],
        unconfirmed=[line.form for line in lines if line.reason is Reason.REACHES_NOBODY_ELSE],
        left_out=len(lines) - len(used) + unlisted,
        seen=sorted({mark for profile in shown for mark in _marks(tx, profile)}),
    )
    kept = [line.identifier.typed for line in lines if line.is_used and line.is_typed]
    subject = replace(subject, typed=kept, aliases=aliases)
    matches, flagged = subject.matches_in(scan, used), scan.found(Erasure.FLAG, used)
    return Survey(subject, matches, flagged, reach, lines, found, unlisted, only_through)


async def _find_people(tx: Tx, sought: Matcher, typed: Sequence[Identifier], choices: Choices) -> list[Found]:
    chosen_ids = {*choices.include_ids, *choices.exclude_ids}
    profiles = await load_profiles(tx, await find_profile_ids(tx, sought) | chosen_ids)
    if chosen_ids.difference(profile.id for profile in profiles):
        raise invalid("An id in `includeIds` or `excludeIds` is no entity or member here. Take it from `entities`.")
    return [_place(profile, sought, typed, choices) async for profile in paced(profiles)]


def _place(profile: Profile, sought: Matcher, typed: Sequence[Identifier], choices: Choices) -> Found:
    """A member's whole memory goes only if they have the very name. An entity that holds it goes like any record."""
    if profile.id in choices.include_ids:
        return Found(profile, EntityMatch.EXACT, is_used=True)
    if profile.id not in choices.exclude_ids and _is_disputed(profile, sought, typed):
        return Found(profile, EntityMatch.DISPUTED, is_used=False)
    is_exact = bool(profile.bears(sought))
    is_used = profile.id not in choices.exclude_ids and (is_exact or not profile.is_member)
    return Found(profile, EntityMatch.EXACT if is_exact else EntityMatch.PARTIAL, is_used)


def _is_disputed(profile: Profile, sought: Matcher, typed: Sequence[Identifier]) -> bool:
    """Whether it is a shared entity that others know by another name, and one end user alone says is the subject."""
    claims = [name for name in profile.names if sought.find(name.identifier.typed)]
    claimants = {teacher_id for name in claims for teacher_id in name.teacher_ids}
    if profile.owner_id or len(claimants) != 1 or any(name.is_official for name in claims):
        return False
    others = [name for name in profile.names if name not in claims and name.origin is not IdentifierOrigin.DERIVED]
    known_as = [name for name in others if name.is_official or name.teacher_ids - claimants]
    return bool(known_as) and not any(spells_the_name(name.identifier, typed) for name in known_as)


async def _weigh(tx: Tx, subject: Subject, scan: _BoundedScan, lines: Sequence[Listed]) -> tuple[Reach, dict[str, int]]:
    """Give each line its count, and settle those that depend on it. Returns the whole reach, and `only_through`."""

    async def reach_of_used() -> Reach:
        used = [place for place, line in enumerate(lines) if line.is_used]
        return await subject.find_reach(tx, subject.matches_in(scan, used))

    sure = await reach_of_used()
    through: dict[UUID, str | None] = {}
    for place, line in enumerate(lines):
        if place in scan.ignored:
            line.count, line.count_is_exact = scan.hits[place], False
            continue
        alone = await find_reach(tx, (), scan.found(Erasure.DELETE, [place]))
        line.count = alone.total
        if line.reason is Reason.UNCONFIRMED and _owners_beyond(alone, sure) <= line.teacher_ids:
            line.reason = Reason.REACHES_NOBODY_ELSE
        for rows in alone.records.values() if line.is_used else ():
            for row_id, (owner_id, _) in rows.items():
                through[row_id] = None if row_id in through or owner_id in sure.subject_ids else line.form
    has_grown = any(line.reason is Reason.REACHES_NOBODY_ELSE and line.count for line in lines)
    return await reach_of_used() if has_grown else sure, Counter(filter(None, through.values()))


def _owners_beyond(reach: Reach, known: Reach) -> set[UUID | None]:
    return {
        owner_id
        for store, rows in reach.records.items()
        for row_id, (owner_id, _) in rows.items()
        if row_id not in known.rows.get(store, ())
    }


def _marks(tx: Tx, profile: Profile, searched: Matcher | None = None) -> Iterable[str]:
    """What a preview shows of a profile, as keyed hashes. Not a derived first name, nor what `searched` finds."""
    for name in profile.names:
        is_implied = name.is_short and name.origin is IdentifierOrigin.DERIVED
        if not (is_implied or (searched and searched.find(name.identifier.typed))):
            yield tx.caller.keys.hash("seen", name.form).hex()
    if profile.is_member:
        yield profile.id.hex


async def count_new_identifiers(tx: Tx, subject: Subject, scan: Scan, *, allowed: bool) -> int:
    """Behind the fence: the subject's aliases, and accounts, that have appeared since the preview. None is used."""
    theirs = {*subject.people.entity_ids, *subject.people.member_ids}
    ids = (theirs | await matched_ids(tx, scan)).difference(subject.people.unticked_ids)
    people = [
        profile for profile in await load_profiles(tx, ids) if profile.kind == EntityKind.PERSON or profile.id in theirs
    ]
    marks = {mark for profile in people for mark in _marks(tx, profile, subject.matcher)}
    if (new := len(marks.difference(subject.aliases.seen))) and not allowed:
        raise AppError(
            ErrorCode.PREVIEW_STALE,
            f"{new:,} more of this person's names and addresses were learned after the preview, so nothing was "
            "deleted. Preview again to search for them, or send `leaveOutNewIdentifiers: true`.",
        )
    return new
