"""Finding a person's names, addresses and phone numbers in text.

An identifier and a stretch of text match when they reduce to the same form: a run of whole words, one whole address,
or the digits of a number. Forms are compared only for equality, so their keyed hashes can stand in for them.
"""

import html
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from urllib.parse import unquote

import regex

from app.core.errors import invalid
from app.core.keys.ciphers import OrgKeys
from app.core.text.name_fields import full_names, turned_names, without_keys
from app.core.text.words import SPACED_WORD, WORD, ByWord, fold, folded_words, is_unspaced

MIN_NAME_CHARACTERS = 3
PHONE_DIGITS = range(7, 18)

# The local part matches alone too, so that a long run with no `@` is read once and not from each of its words.
_ADDRESS = regex.compile(
    rf"{SPACED_WORD}(?:(?:[_%+-]++|[.']){SPACED_WORD})*+(?P<at>[_-]*+@{SPACED_WORD}(?:(?:\.|-++){SPACED_WORD})*+)?",
    regex.VERSION1,
)
_GROUPING = r"\s()./\u2010-\u2015\u2212-"
_NUMBER = re.compile(rf"\+?[0-9]++(?:[{_GROUPING}]{{1,3}}[0-9]++)*+")
_TYPED_PHONE = re.compile(rf"[0-9+{_GROUPING}]+")
_DIGITS = re.compile(r"[0-9]+")
_TRUNK_PREFIX = "(0)"

_STOP = "."
_SENTENCE_END = re.compile(r"[.!?;]\S*\s|。")
_CLAUSE_END = re.compile(r"[.,!?;:、。]")
_CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]+")
# Brackets around words set off another name. Around digits they are part of a phone number.
_BETWEEN_IDENTIFIERS = re.compile(r"[,;<>\r\n\t，、；]|mailto:|tel:|\((?=[^\W\d])|(?<=[^\W\d])\)", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=[0-9])\s*(x|ext\.?|#)\s*[0-9]{1,6}$")
# A run of backslashes matches alone too, so that it is read once and not from each of them.
_BACKSLASHED = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|([nrtbf]))?")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", None: "\\"}
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")
_ENDLESS_ENTITY = re.compile(r"&#(?=[0-9]{100})")
"""`html.unescape` raises at a number of thousands of digits."""
ESCAPE_SIGNS = "\\%&\x1b"


class IdentifierKind(StrEnum):
    NAME = "name"
    ADDRESS = "address"
    PHONE = "phone"


@dataclass(frozen=True)
class Identifier:
    typed: str
    kind: IdentifierKind
    forms: tuple[str, ...]
    """The first is its usual form."""

    @property
    def is_single_word(self) -> bool:
        return self.kind is IdentifierKind.NAME and " " not in self.forms[0]

    @property
    def is_too_short(self) -> bool:
        letters = self.forms[0].replace(" ", "")
        return len(letters) < (2 if _CJK.fullmatch(letters) else MIN_NAME_CHARACTERS)

    def hash_forms(self, keys: OrgKeys) -> list[bytes]:
        """All that a `HashedMatcher` needs to find it."""
        kind, words = _KINDS.index(self.kind), [form.split(" ") for form in self.forms]
        return [_HASHED.pack(kind, len(each), _clue(keys, each[0]), _digest(keys, " ".join(each))) for each in words]


_KINDS = list(IdentifierKind)
_HASHED = struct.Struct("!BH2s16s")
"""A form's kind, its length in words, a clue to its first word, and its keyed hash."""


def _clue(keys: OrgKeys, word: str) -> bytes:
    """Long enough to pass over most words, and too short to tell which first name it stands for."""
    return keys.hash("first word", word)[:2]


def _digest(keys: OrgKeys, form: str) -> bytes:
    return keys.hash("form", form)


def parse_identifiers(typed: Iterable[str]) -> list[Identifier]:
    """Each entry may hold several, as in `Jane Smith <jane@example.com>, 555 0100 22`. Repeats are dropped."""
    parsed: dict[str, Identifier] = {}
    for entry in typed:
        parts = [part.strip() for part in _BETWEEN_IDENTIFIERS.split(entry) if part.strip()]
        for identifier in map(_parse, parts or [entry]):
            parsed.setdefault(identifier.forms[0], identifier)
    return list(parsed.values())


def parse_alias(text: str) -> Identifier | None:
    """A stored name is one identifier, commas and all, and may be of any length. None if it has no word."""
    identifier = _read(text)
    return identifier if identifier.forms[0] else None


def _parse(typed: str) -> Identifier:
    identifier = _read(typed)
    if identifier.kind is IdentifierKind.ADDRESS and WORD.findall(fold(typed)) != WORD.findall(identifier.forms[0]):
        raise invalid(f"`{typed}` holds an address and something more. Put a comma between them.")
    if identifier.is_too_short:
        raise invalid(
            f"`{typed}` would match strangers: an identifier needs {MIN_NAME_CHARACTERS} letters or digits, or 2 in "
            "Chinese, Japanese or Korean. Type more of the name. A comma starts another identifier, so leave any out."
        )
    return identifier


def _read(typed: str) -> Identifier:
    folded = fold(typed)
    if address := next(_addresses(folded), None):
        return Identifier(typed, IdentifierKind.ADDRESS, (address,))
    number = _EXTENSION.sub("", folded.replace(_TRUNK_PREFIX, ""))
    digits = "".join(_DIGITS.findall(number))
    if _TYPED_PHONE.fullmatch(number) and len(digits) in PHONE_DIGITS:
        return Identifier(typed, IdentifierKind.PHONE, (f"+{digits}",))
    tokens = _tokens(folded)
    words = [token for token in tokens if token != _STOP]
    return Identifier(typed, IdentifierKind.NAME, tuple(dict.fromkeys((" ".join(words), " ".join(tokens)))))


def _tokens(folded: str) -> list[str]:
    """The words, with a stop wherever a name cannot run on: `mark. Price` is no `Mark Price`."""
    tokens: list[str] = []
    end = 0
    for word in WORD.finditer(folded):
        gap = folded[end : word.start()]
        if tokens and gap not in ("", " ") and _breaks(tokens[-1], gap, word[0]):
            tokens.append(_STOP)
        tokens.append(word[0])
        end = word.end()
    return tokens


def _breaks(before: str, gap: str, after: str) -> bool:
    if is_unspaced(before):
        return bool((_CLAUSE_END if is_unspaced(after) else _SENTENCE_END).search(gap[:8]))
    is_abbreviation = gap.startswith(".") and (len(before) <= 2 or before in ("mrs", "prof"))
    return not is_abbreviation and bool(_SENTENCE_END.search(gap[:8]))


def _turned(folded: str) -> Iterator[str]:
    return (" ".join(_tokens(name)) for name in turned_names(folded))


def _runs(folded: str, lengths: Iterable[int]) -> Iterator[str]:
    tokens = _tokens(folded)
    for length in lengths:
        for start in range(len(tokens) - length + 1):
            yield " ".join(tokens[start : start + length])


def _addresses(folded: str) -> Iterator[str]:
    """No top-level domain has a hyphen after letters, so in `jane@example.com--she` the address ends before it."""
    for found in _ADDRESS.finditer(folded) if "@" in folded else ():
        if found["at"]:
            head, dot, last = found[0].rpartition(".")
            yield found[0] if "@" in last or last.startswith("xn--") else head + dot + last.partition("-")[0]


def unescaped(text: str) -> str:
    """Text often holds JSON, a URL, HTML or a terminal's output as it came: `Jane%20Smith` and `\\nJane` are names."""
    if "\\" in text:
        text = _BACKSLASHED.sub(lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPED[found[2]], text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return html.unescape(_ENDLESS_ENTITY.sub(" ", unquote(_COLOUR_CODE.sub("", text))))


def _phones(folded: str) -> Iterator[str]:
    """Every run of whole groups of digits, and each again without what may be a country code."""
    for number in _NUMBER.findall(folded.replace(_TRUNK_PREFIX, " ")):
        groups = _DIGITS.findall(number)
        for start in range(len(groups)):
            skips = range(4) if start == 0 and number.startswith("+") else range(1)
            digits = ""
            for group in groups[start : start + PHONE_DIGITS.stop + 3]:
                digits += group
                yield from (f"+{digits[skip:]}" for skip in skips if len(digits) - skip in PHONE_DIGITS)


class Matcher:
    def __init__(self, identifiers: Sequence[Identifier]) -> None:
        self.identifiers: Sequence[object] = identifiers
        self._kinds = {each.kind for each in identifiers}
        self._places = {form: place for place, each in enumerate(identifiers) for form in each.forms}
        names = [form.split(" ") for each in identifiers if each.kind is IdentifierKind.NAME for form in each.forms]
        # Most text holds not even a name's longest word, and need not be split at all.
        self._clues = [(max(words, key=len), len(words)) for words in names]
        self._numbers = [each.forms[0][1:] for each in identifiers if each.kind is IdentifierKind.PHONE]

    def find(self, text: str) -> set[int]:
        """The places, in `identifiers`, of those that the text holds."""
        found = self._find(text)
        plain = unescaped(text) if any(map(text.__contains__, ESCAPE_SIGNS)) else text
        for reading in {plain, without_keys(plain), *full_names(plain)} - {text}:
            found |= self._find(reading)
        return found

    def _find(self, text: str) -> set[int]:
        folded = fold(text)
        forms = [self._possible_names(folded)]
        if IdentifierKind.ADDRESS in self._kinds:
            forms.append(_addresses(folded))
        if IdentifierKind.PHONE in self._kinds and self._may_hold_phone(folded):
            forms.append(_phones(folded))
        return {place for each in forms for form in each if (place := self._place_of(form)) is not None}

    def _possible_names(self, folded: str) -> Iterable[str]:
        lengths = {length for clue, length in self._clues if clue in folded}
        return chain(_runs(folded, lengths), _turned(folded)) if lengths else ()

    def _may_hold_phone(self, folded: str) -> bool:
        """A table of figures has ten runs of digits to try for each of its cells."""
        digits = "".join(_DIGITS.findall(folded.replace(_TRUNK_PREFIX, " ")))
        return any(number in digits for number in self._numbers)

    def _place_of(self, form: str) -> int | None:
        return self._places.get(form)


class HashedMatcher(Matcher):
    """For people whose names are no longer kept. Its `identifiers` are distinct results of `hash_forms`.

    A text costs about one look-up for each word, however many people are sought.
    """

    def __init__(self, keys: OrgKeys, hashed_forms: Iterable[bytes]) -> None:
        self.identifiers = distinct = list(dict.fromkeys(hashed_forms))
        self._keys = keys
        self._kinds = set()
        self._digests: dict[bytes, int] = {}
        lengths: defaultdict[bytes, set[int]] = defaultdict(set)
        for place, (kind, length, clue, digest) in enumerate(map(_HASHED.unpack, distinct)):
            self._kinds.add(_KINDS[kind])
            self._digests[digest] = place
            if _KINDS[kind] is IdentifierKind.NAME:
                lengths[clue].add(length)
        self._lengths_from = ByWord(lambda word: lengths.get(_clue(keys, word), ())).__getitem__

    def __reduce__(self) -> tuple[object, ...]:
        """For a scan's worker processes."""
        return HashedMatcher, (self._keys, self.identifiers)

    def _possible_names(self, folded: str) -> Iterator[str]:
        if IdentifierKind.NAME in self._kinds and any(map(self._lengths_from, folded_words(folded))):
            tokens = _tokens(folded)
            for start, lengths in enumerate(map(self._lengths_from, tokens)):
                for length in lengths:
                    yield " ".join(tokens[start : start + length])
            yield from _turned(folded)

    def _may_hold_phone(self, folded: str) -> bool:
        return True

    def _place_of(self, form: str) -> int | None:
        return self._digests.get(_digest(self._keys, form))
