"""Which of a person's names and addresses an erasure uses.

An alias is whatever somebody said it was, and erasing by it takes other people's records. So one that rests on a single
end user's word is used only if it spells the typed name, or reaches nothing but that end user's own records. Whatever
is not used is still searched for, listed and explained, and the officer has the last word.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from uuid import UUID

from app.core.database import Tx
from app.core.errors import invalid
from app.core.limits import Limits
from app.core.text.matching import Identifier, Matcher, parse_alias
from app.knowledge.graph.models import EntityKind
from app.privacy.people.profiles import IdentifierOrigin, Name, Profile, find_bearers
from app.privacy.people.resemblance import is_part_of, spells_the_name


class IdentifierReason(StrEnum):
    TYPED = "TYPED"
    INCLUDED = "INCLUDED"
    CONFIRMED = "CONFIRMED"
    SPELLS_THE_NAME = "SPELLS_THE_NAME"
    REACHES_NOBODY_ELSE = "REACHES_NOBODY_ELSE"
    EXCLUDED = "EXCLUDED"
    TOO_SHORT = "TOO_SHORT"
    BARE_NAME = "BARE_NAME"
    SHARED = "SHARED"
    PARTIAL_MATCH = "PARTIAL_MATCH"
    UNCONFIRMED = "UNCONFIRMED"


Reason = IdentifierReason
_WHY_USED = {
    Reason.TYPED: "You typed it.",
    Reason.INCLUDED: "You included it.",
    Reason.CONFIRMED: "The organization, or more than one person, says that it is theirs.",
    Reason.SPELLS_THE_NAME: "It is made from the name or address that you typed.",
    Reason.REACHES_NOBODY_ELSE: "It adds no records but those of whoever taught it.",
}
EXPLANATIONS = _WHY_USED | {
    Reason.EXCLUDED: "You left it out.",
    Reason.TOO_SHORT: "It is so short that it would match strangers.",
    Reason.BARE_NAME: "It is only a first name, a surname or a nickname, which strangers have too.",
    Reason.SHARED: "Another known person goes by it too.",
    Reason.PARTIAL_MATCH: "It belongs to someone whose name only contains what you typed.",
    Reason.UNCONFIRMED: "Too little says that it is theirs, and it would take other people's records.",
}


@dataclass(frozen=True)
class Choices:
    """What the officer ticked and unticked in an earlier preview."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    include_ids: Collection[UUID] = ()
    exclude_ids: Collection[UUID] = ()

    def check(self, limits: Limits) -> None:
        for name, texts in (("include", self.include), ("exclude", self.exclude)):
            limits.check(f"The number of identifiers in `{name}`", len(texts), "max_identifiers")
            for number, text in enumerate(texts):
                limits.check_label(f"{name}[{number}]", text)
        limits.check("The number of ticked ids", len(self.include_ids) + len(self.exclude_ids), "max_write_items")
        if self.included.keys() & self.excluded.keys() or set(self.include_ids) & set(self.exclude_ids):
            raise invalid("Something is both included and excluded. Choose one.")

    @cached_property
    def included(self) -> dict[str, Identifier]:
        return _by_form("include", self.include)

    @cached_property
    def excluded(self) -> dict[str, Identifier]:
        return _by_form("exclude", self.exclude)


def _by_form(argument: str, texts: Sequence[str]) -> dict[str, Identifier]:
    parsed = [each for each in map(parse_alias, texts) if each]
    if len(parsed) < len(texts):
        raise invalid(f"An entry of `{argument}` has no letter or digit. Copy it from the preview's `identifiers`.")
    return {each.forms[0]: each for each in parsed}


@dataclass
class Listed:
    """One line of a preview's identifiers."""

    identifier: Identifier
    is_typed: bool = False
    sources: list[tuple[Profile, Name]] = field(default_factory=list)
    reason: Reason = Reason.UNCONFIRMED
    count: int = 0
    count_is_exact: bool = True

    @property
    def form(self) -> str:
        return self.identifier.forms[0]

    @property
    def is_used(self) -> bool:
        return self.reason in _WHY_USED

    @property
    def teacher_ids(self) -> set[UUID]:
        return {teacher_id for _, name in self.sources for teacher_id in name.teacher_ids}

    @property
    def origins(self) -> list[IdentifierOrigin]:
        found = {name.origin for _, name in self.sources}
        return [
            each for each in IdentifierOrigin if (self.is_typed if each is IdentifierOrigin.TYPED else each in found)
        ]


async def list_identifiers(
    tx: Tx,
    typed: Sequence[Identifier],
    theirs: Sequence[Profile],
    similar: Iterable[Profile],
    choices: Choices,
    most: int,
) -> tuple[list[Listed], int]:
    """The typed ones and at most `most` more, and how many did not fit.

    `theirs` are the subject's profiles, and `similar` ones only hold a typed identifier. What comes back `UNCONFIRMED`
    may yet be used, once its reach is known.
    """
    listed = {each.forms[0]: Listed(each, is_typed=True) for each in typed}
    sought = Matcher(typed)
    named = [(profile, name) for profile in theirs for name in profile.names]
    for profile in similar:
        if profile.kind == EntityKind.PERSON:
            named += [(profile, name) for name in profile.names if not sought.find(name.identifier.typed)]
    for profile, name in named:
        listed.setdefault(name.form, Listed(name.identifier)).sources.append((profile, name))
    if choices.included.keys() - listed.keys():
        raise invalid("An entry of `include` is not one of this person's aliases. Type it in `identifiers` instead.")

    learned = _fairly_ordered([each for each in listed.values() if not each.is_typed], choices)
    lines = [*(each for each in listed.values() if each.is_typed), *learned[:most]]
    bearers = await find_bearers(tx, (each.identifier for each in learned[:most]))
    judge = _Judge(typed, theirs, choices)
    for line in lines:
        line.reason = judge.decide(line, bearers.get(line.form, ()))
    return lines, len(learned[most:])


def _fairly_ordered(learned: Sequence[Listed], choices: Choices) -> list[Listed]:
    """Teachers take turns, so that one who taught a thousand aliases cannot crowd out another's."""
    turns: Counter[frozenset[UUID]] = Counter()

    def turn(line: Listed) -> int:
        turns[teachers := frozenset(line.teacher_ids)] += 1
        return 0 if line.form in choices.included else turns[teachers]

    return sorted(learned, key=turn)


class _Judge:
    def __init__(self, typed: Sequence[Identifier], theirs: Sequence[Profile], choices: Choices) -> None:
        self._typed = typed
        self._choices = choices
        self._their_ids = {profile.id for profile in theirs}
        self._full_names = {*typed, *(name.identifier for profile in theirs for name in profile.full_names)}

    def decide(self, line: Listed, bearer_ids: Iterable[UUID]) -> Reason:
        if line.form in self._choices.excluded:
            return Reason.EXCLUDED
        if line.is_typed:
            return Reason.TYPED
        if line.form in self._choices.included:
            return Reason.INCLUDED
        alias, names = line.identifier, [name for profile, name in line.sources if profile.id in self._their_ids]
        is_spelled = spells_the_name(alias, self._typed)
        if alias.is_too_short:
            return Reason.TOO_SHORT
        if is_part_of(alias, self._full_names) or (any(name.is_short for name in names) and not is_spelled):
            return Reason.BARE_NAME
        if not names:
            return Reason.PARTIAL_MATCH
        if not self._their_ids.issuperset(bearer_ids):
            return Reason.SHARED
        if is_spelled:
            return Reason.SPELLS_THE_NAME
        return Reason.CONFIRMED if _is_confirmed(alias, names) else Reason.UNCONFIRMED


def _is_confirmed(alias: Identifier, names: Sequence[Name]) -> bool:
    """Any number of people may call someone `boss`, or know them as `sunshine@…`. It is still a word."""
    if alias.is_single_word and alias.forms[0].isalpha():
        return any(name.is_official and name.origin is IdentifierOrigin.GIVEN for name in names)
    return any(name.is_official for name in names) or len({each for name in names for each in name.teacher_ids}) > 1
