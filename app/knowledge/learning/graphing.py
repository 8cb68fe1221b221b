"""Reading what a fact says about people and things. A bad or secret item is dropped, and the rest is kept."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, TypeVar

from app.core.errors import AppError, invalid
from app.core.limits import Limits
from app.core.text.words import words
from app.knowledge.graph.drafts import NewAlias, NewCommitment, NewEntity, NewRelationship, NewStatement, NewValue
from app.knowledge.graph.models import EntityKind
from app.knowledge.learning.dates import find_periods, parse_date, resolve_dates
from app.knowledge.learning.grounding import Fact
from app.knowledge.learning.models import Voice
from app.knowledge.learning.replies import list_of, text_of
from app.knowledge.learning.secrets import SecretFilter

D = TypeVar("D", bound=NewEntity | NewStatement)

_KINDS = {
    "person": EntityKind.PERSON,
    "company": EntityKind.COMPANY,
    "organization": EntityKind.COMPANY,
    "place": EntityKind.PLACE,
    "location": EntityKind.PLACE,
}
_SPEAKER = ("user", "the user", "i", "me", "speaker", "the speaker")
_NOBODY = ("", "he", "she", "they", "it", "him", "her", "them", "we", "you", "null", "none", "unknown", "someone")
_NUMBER = re.compile(
    r"(?P<before>[^\d\s-]{0,3}) ?(?P<digits>-?(?:\d{1,3}(?:,\d{3}){1,30}|\d{1,99})(?:\.\d+)?)(?: (?P<after>\D+))?"
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def occurs_in(name: str, text: str) -> bool:
    return bool(said := words(name)) and f" {' '.join(said)} " in f" {' '.join(words(text))} "


def _as_in(text: str, entity: NewEntity) -> NewEntity:
    return replace(entity, aliases=tuple(alias for alias in entity.aliases if occurs_in(alias.text, text)))


@dataclass(frozen=True)
class GraphReader:
    fact: Fact
    secrets: SecretFilter
    limits: Limits
    is_shared: bool
    kinds: Mapping[tuple[str, ...], EntityKind] = field(default_factory=dict)
    """By a name's words, for a party whose kind this fact does not give."""

    def entities(self) -> list[NewEntity]:
        """With only the aliases that the fact spells out. The others are its source's, and go with that."""
        return [_as_in(self.fact.text, each) for each in self._read("entities", self._entity)]

    def entities_in(self, text: str) -> list[NewEntity]:
        """Only what another wording of the fact spells out too."""
        return [_as_in(text, each) for each in self.entities() if occurs_in(each.name, text)]

    def statements(self) -> list[NewStatement]:
        return [
            *self._read("relationships", self._relationship),
            *self._read("values", self._value),
            *self._read("commitments", self._commitment),
        ]

    def named(self) -> list[NewEntity]:
        """Those whom the model says that the source names, if it does, and the speaker."""
        line = self.fact.source
        people = self._read("people", lambda item: self._named(item.get("name"), EntityKind.PERSON))
        found = [
            each
            for each in (*self._read("entities", self._entity), *people)
            if each.aliases
            or (each.kind in (EntityKind.PERSON, EntityKind.COMPANY) and occurs_in(each.name, line.text))
        ]
        if line.speaker and line.voice is Voice.USER and self.secrets.allows(line.speaker):
            found.append(NewEntity(line.speaker, EntityKind.PERSON))
        return found

    def _read(self, key: str, read: Callable[[dict[str, Any]], D]) -> Iterator[D]:
        for item in self.fact.claim.items(key):
            with suppress(AppError):
                draft = read(item)
                parties = () if isinstance(draft, NewEntity) else draft.roles.values()
                for each in (draft, *(party for party in parties if isinstance(party, NewEntity))):
                    each.check(self.limits)
                yield draft

    def _safe(self, value: object) -> str:
        if not self.secrets.allows(text := text_of(value)):
            raise invalid("It holds a secret.")
        return text

    def _named(self, value: object, kind: EntityKind, aliases: Sequence[NewAlias] = ()) -> NewEntity:
        name = self._safe(value)
        if (form := " ".join(words(name))) in _SPEAKER:
            # In a shared space, one entity for "the user" would run all of its authors together.
            name = self._safe(self.fact.source.speaker or ("" if self.is_shared else "User"))
            form, kind = name, EntityKind.PERSON
        if form in _NOBODY:
            raise invalid("It names nobody.")
        return NewEntity(name, kind, tuple(aliases))

    def _entity(self, item: dict[str, Any]) -> NewEntity:
        """An alias that nobody said is the model's invention, and could join two people."""
        said = " ".join(line.text for line in (self.fact.source, *self.fact.context))
        given = map(text_of, list_of(item.get("aliases")))
        aliases = [
            NewAlias(alias)
            for alias in given
            if occurs_in(alias, said) and self.secrets.allows(alias) and alias.lower() not in (*_SPEAKER, *_NOBODY)
        ]
        return self._named(item.get("name"), _KINDS.get(text_of(item.get("kind")).lower(), EntityKind.THING), aliases)

    def _party(self, value: object, kind: EntityKind = EntityKind.THING) -> NewEntity:
        bare = self._named(value, self.kinds.get(tuple(words(text_of(value))), kind))
        return next((each for each in self.entities() if words(each.name) == words(bare.name)), bare)

    def _relationship(self, item: dict[str, Any]) -> NewRelationship:
        predicate, other = self._safe(item.get("predicate")).replace("_", " "), self._party(item.get("object"))
        self._safe(f"{predicate} is {other.name}")
        return NewRelationship(self._party(item.get("subject")), predicate, other)

    def _value(self, item: dict[str, Any]) -> NewValue:
        entity, attribute = self._party(item.get("entity")), self._safe(item.get("attribute")).replace("_", " ")
        written = self._safe(item.get("value"))
        self._safe(f"{entity.name} {attribute} is {written}")
        if not (number := _NUMBER.fullmatch(written)):
            if day := self._day(written):
                return NewValue(entity, attribute, day)
            raise invalid("It is neither a number nor a date.")
        digits = number["digits"].replace(",", "")
        unit = self._safe(item.get("unit")) or number["before"] or number["after"]
        return NewValue(entity, attribute, Decimal(digits) if unit or "." in digits else int(digits), unit)

    def _commitment(self, item: dict[str, Any]) -> NewCommitment:
        said_at, promisee = self.fact.source.said_at, None
        with suppress(AppError):
            promisee = self._party(item.get("to"), EntityKind.PERSON)
        due = self._day(text_of(item.get("due")))
        return NewCommitment(
            self._party(item.get("by"), EntityKind.PERSON),
            resolve_dates(self._safe(item.get("what")), said_at.date()),
            promisee,
            datetime.combine(due, time(), UTC) if due else None,
            said_at if item.get("done") in (True, "true") else None,
        )

    def _day(self, written: str) -> date | None:
        periods = find_periods(written, self.fact.source.said_at.date())
        return periods[0].last if periods else parse_date(written) if _DAY.match(written) else None


def readers_of(facts: Sequence[Fact], secrets: SecretFilter, limits: Limits, *, is_shared: bool) -> list[GraphReader]:
    """A model tends to say what someone is just once in an exchange, so each reader is told what the others read."""
    readers = [GraphReader(fact, secrets, limits, is_shared) for fact in facts]
    kinds = {tuple(words(each.name)): each.kind for reader in readers for each in (*reader.named(), *reader.entities())}
    return [replace(reader, kinds=kinds) for reader in readers]
