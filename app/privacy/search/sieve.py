"""Passing over the values that cannot name someone, a whole batch at a time.

The matcher decides what is a match, at several microseconds a text. The sieve only says which values are worth asking
it about, and may err in one direction alone: it lets through every value that holds each word of a name or address,
or a phone number's digits in order, whether as it stands or with its escapes undone.
"""

import json
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from app.core.text.matching import ESCAPE_SIGNS, Identifier, IdentifierKind, unescaped
from app.core.text.words import fold, words

MOST_REPLACEMENTS = 64
"""Each is a pass over the batch. Past this many, as in Korean, the matcher is quicker."""

_START = b"\xff"
"""Stands before each value. UTF-8 never holds it."""
_ASCII = bytes(range(128))
_WORD_BYTES = (string.ascii_letters + string.digits).encode() + _START
_AS_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()
_NOT_DIGITS = bytes(byte for byte in range(256) if byte not in string.digits.encode() + _START)
_ESCAPES = [sign.encode() for sign in ESCAPE_SIGNS]


class Sieve:
    def __init__(self, identifiers: Iterable[Identifier]) -> None:
        self._clues: set[tuple[bytes, ...]] = set()
        """For each name and address, what a value must hold all of, longest first."""
        self._phones: list[re.Pattern[bytes]] = []
        self._letters: set[str] = set()
        for each in identifiers:
            form = each.forms[0]
            self._letters.update(unicodedata.normalize("NFD", form))
            if each.kind is IdentifierKind.PHONE:
                in_order = b"".join(b"[^%c%b]*+%c" % (digit, _START, digit) for digit in form[1:].encode())
                self._phones.append(re.compile(_START + in_order))
            else:
                self._clues.add(tuple(sorted(_pieces(form), key=len, reverse=True)))
        self._is_ascii = all(map(str.isascii, self._letters))

    def sift(self, values: Sequence[bytes], *, is_json: bool = False) -> Iterable[int]:
        """The places of the values, each UTF-8 text or JSON, that the matcher must see."""
        batch = _joined(values)
        if escaped := {end for escape in _ESCAPES for end in _ends_holding(batch, [(batch, escape)])}:
            values = list(values)
            for place in _places(batch, sorted(escaped)):
                values[place] = _both_readings(values[place], is_json)
            batch = _joined(values)
        changes = self._changes_in(values)
        if len(changes) > MOST_REPLACEMENTS or () in self._clues:
            return range(len(values))
        for old, new in changes:
            batch = batch.replace(old.encode(), new.encode())
        spaced, lowered = batch.translate(_AS_WORDS), batch if self._is_ascii else batch.lower()
        ends: set[int] = set()
        for clues in self._clues:
            ends.update(_ends_holding(batch, [(spaced if clue.isascii() else lowered, clue) for clue in clues]))
        passed = set(_places(batch, sorted(ends)))
        if self._phones:
            digits = batch.translate(None, _NOT_DIGITS)
            for phone in self._phones:
                passed.update(_places(digits, (found.end() for found in phone.finditer(digits))))
        return passed

    def _changes_in(self, values: Iterable[bytes]) -> list[tuple[str, str]]:
        """How `fold` changes the characters beyond ASCII that could make, or stand between, the letters sought."""
        beyond = set(b"".join([each for each in values if not each.isascii()]).translate(None, _ASCII).decode())
        folded = ((char, unicodedata.normalize("NFD", fold(char))) for char in beyond)
        return [(old, new) for old, new in folded if old != new and (not new or self._letters & {*new})]


def _joined(values: Iterable[bytes]) -> bytes:
    return (b" " + _START + b" ").join([b"", *values, b""])


def _both_readings(value: bytes, is_json: bool) -> bytes:
    # With slashes for its quotes, JSON is one string, whose own escapes are undone far sooner than it could be walked.
    text = json.loads(b'"%b"' % value.replace(b'"', b"/"), strict=False) if is_json else value.decode()
    plain = unescaped(text)
    return (text if plain == text else f"{text} {plain}").encode()


def _pieces(form: str) -> Iterator[bytes]:
    """An ASCII word must stand alone. Any other is cut at its marks, which a text may have in another order."""
    for word in words(form):
        if word.isascii():
            yield f" {word} ".encode()
        else:
            for is_mark, run in groupby(unicodedata.normalize("NFD", word), lambda c: unicodedata.combining(c) > 0):
                if not is_mark and not (piece := "".join(run)).isascii():
                    yield piece.encode()


def _ends_holding(batch: bytes, clues: Sequence[tuple[bytes, bytes]]) -> Iterator[int]:
    """Where the values end that hold every clue, each sought in its own rendering of the batch."""
    (rendering, first), end = clues[0], 0
    while (found := rendering.find(first, end)) >= 0:
        start, end = batch.rfind(_START, 0, found), batch.find(_START, found)
        if all(other.find(clue, start, end) >= 0 for other, clue in clues[1:]):
            yield end


def _places(batch: bytes, offsets: Iterable[int]) -> Iterator[int]:
    """Which value each of these ascending offsets lies in, or just after."""
    place, counted = -1, 0
    for offset in offsets:
        place += batch.count(_START, counted, offset)
        counted = offset
        yield place
