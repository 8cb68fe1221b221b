"""The names that an entity goes by: how they are compared, which follow from others, and which is shown."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from app.core.keys.ciphers import OrgKeys
from app.core.text.matching import PHONE_DIGITS
from app.core.text.words import fold, is_unspaced, words
from app.knowledge.graph.drafts import NewAlias
from app.knowledge.graph.models import Alias, AliasKind, AliasOrigin, EntityKind

NAMES = (AliasKind.NAME, AliasKind.SHORT_NAME)

_ADDRESS = re.compile(r"[^\s@]+@[^\s@.]+(\.[^\s@.]+)+")
_PHONE = re.compile(r"\+?[0-9\s()./-]+")
_SIGNS = re.compile(r"(?<=\w)[+#]+")
_TITLES = frozenset({"mr", "mrs", "ms", "mx", "miss", "dr", "doctor", "prof", "professor", "sir", "aunt", "uncle"})
_NOT_FIRST_NAMES = frozenset({"the", "a", "an", "my", "our", "his", "her", "their", "user"})
_ROLE_ACCOUNTS = frozenset(
    {"admin", "billing", "contact", "family", "hello", "help", "info", "mail", "office", "sales", "support", "team"}
    | {"no-reply", "noreply"}
)


def _shape(folded: str) -> AliasKind:
    if _ADDRESS.fullmatch(folded):
        return AliasKind.ADDRESS
    is_phone = _PHONE.fullmatch(folded) and sum(map(str.isdigit, folded)) in PHONE_DIGITS
    return AliasKind.PHONE if is_phone else AliasKind.NAME


def form_of(text: str) -> str:
    """Two texts are the same alias when their forms are equal. Nothing here is fuzzy: Ostra is not Kostra."""
    folded = fold(text).strip()
    match _shape(folded):
        case AliasKind.ADDRESS:
            return folded
        case AliasKind.PHONE:
            return "".join(filter(str.isdigit, folded))
    return " ".join([*words(folded), *_SIGNS.findall(folded)]) or folded  # C, C++ and C# are three things


def hash_alias(keys: OrgKeys, text: str) -> bytes:
    return keys.hash("alias", form_of(text))


def hash_words(keys: OrgKeys, text: str) -> list[int]:
    return sorted({keys.hash_term(f"alias {word}") for word in words(text)})


@dataclass(frozen=True)
class Spelling:
    """An alias, apart from any entity."""

    text: str
    kind: AliasKind
    origin: AliasOrigin

    @classmethod
    def of(cls, row: Alias) -> "Spelling":
        return cls(row.text, AliasKind(row.kind), AliasOrigin(row.origin))

    @cached_property
    def form(self) -> str:
        return form_of(self.text)

    @property
    def key(self) -> tuple[str, AliasKind, AliasOrigin]:
        return self.form, self.kind, self.origin

    @property
    def identifies(self) -> bool:
        """Whether only one entity can have it. A household shares its phone, and a team its inbox."""
        if self.origin is AliasOrigin.DERIVED or self.kind in (*NAMES, AliasKind.PHONE):
            return False
        return self.kind is not AliasKind.ADDRESS or self.form.partition("@")[0] not in _ROLE_ACCOUNTS


def collect_aliases(given: Iterable[NewAlias], kind: EntityKind, origin: AliasOrigin) -> list[Spelling]:
    """The given ones, in order, and then those that follow from them."""
    stated = [Spelling(" ".join(alias.text.split()), _kind_of(alias, kind), origin) for alias in given]
    return [*stated, *(derived for each in stated if kind == EntityKind.PERSON for derived in _derive(each))]


def respell(aliases: Sequence[Spelling], kind: EntityKind, *, without: Container[str]) -> list[Spelling]:
    """One mention's aliases as an entity of this kind would have them, less some forms and what follows from those."""
    stated = [alias for alias in aliases if alias.origin is not AliasOrigin.DERIVED]
    spelled = [] if stated else list(aliases)
    for alias in stated:
        if alias.form not in without:
            is_whole = alias.kind is AliasKind.SHORT_NAME and kind != EntityKind.PERSON
            given = NewAlias(alias.text, AliasKind.NAME if is_whole else alias.kind)
            spelled += collect_aliases([given], kind, alias.origin)
    return [alias for alias in spelled if alias.form not in without]


def _kind_of(alias: NewAlias, entity_kind: EntityKind) -> AliasKind:
    kind = alias.kind or _shape(fold(alias.text).strip())
    is_bare = len(_name_parts(alias.text)) < 2 and not is_unspaced(alias.text.strip())
    return AliasKind.SHORT_NAME if kind is AliasKind.NAME and entity_kind == EntityKind.PERSON and is_bare else kind


def _name_parts(name: str) -> list[str]:
    """Without titles, and with `Finch, Orla` put the usual way round."""
    last, comma, first = name.partition(",")
    parts = (f"{first} {last}" if comma and len(last.split()) == 1 else last).split()
    return [part for part in parts if fold(part).rstrip(".") not in _TITLES]


def _derive(alias: Spelling) -> Iterator[Spelling]:
    if alias.kind is AliasKind.ADDRESS and alias.identifies:
        if local_part := alias.text.partition("@")[0].partition("+")[0]:
            yield Spelling(local_part, AliasKind.LOGIN, AliasOrigin.DERIVED)
    elif alias.kind is AliasKind.NAME and len(parts := _name_parts(alias.text)) > 1:
        first = fold(parts[0])
        # Neither the initial of "O. Finch", nor the owner in "Orla's sister".
        if len(first.rstrip(".")) > 1 and first not in _NOT_FIRST_NAMES and not re.search(r"['’]s\b", alias.text):
            yield Spelling(parts[0], AliasKind.SHORT_NAME, AliasOrigin.DERIVED)


def best_first(aliases: Iterable[Alias]) -> list[Alias]:
    """One row for each text. The first is the entity's shown name."""

    def rank(alias: Alias) -> tuple[object, ...]:
        kind, origin = list(AliasKind).index(AliasKind(alias.kind)), list(AliasOrigin).index(AliasOrigin(alias.origin))
        chosen = -alias.chosen_at.timestamp() if alias.chosen_at else 0
        return chosen, alias.origin == AliasOrigin.DERIVED, kind, origin, alias.id

    distinct: dict[bytes, Alias] = {}
    for alias in sorted(aliases, key=rank):
        distinct.setdefault(alias.text_hash, alias)
    return list(distinct.values())
