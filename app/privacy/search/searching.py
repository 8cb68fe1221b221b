"""Opening and searching one batch of rows, as Postgres's binary COPY sent them."""

import json
import struct
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

from app.core.keys.ciphers import OrgKeys
from app.core.text.json_text import texts_in_json
from app.core.text.matching import Identifier, Matcher
from app.privacy.search.sieve import Sieve

_COPY_SIGNATURE, _COPY_HEADER_BYTES, _COPY_TRAILER_BYTES = b"PGCOPY\n", 19, 2
_ID_START, _ID_END = 6, 22
"""A row starts with its number of fields, the first one's length, and that field, which is its id."""
_field_length = struct.Struct("!i").unpack_from


class Batch(NamedTuple):
    rows: bytes
    columns: Sequence[tuple[bytes, bool]]
    """The name of each field after the id, and whether it is JSON rather than text."""
    ignored: frozenset[int]
    """The places of the identifiers that are no longer sought."""
    lists_misses: bool


class Findings(NamedTuple):
    rows_read: int
    held: dict[bytes, frozenset[int]]
    """By row id, the places of the identifiers in it."""


@dataclass
class Search:
    keys: OrgKeys
    matcher: Matcher
    is_urgent: bool

    def run(self, batch: Batch) -> Findings:
        starts, fields = _split(batch.rows, len(batch.columns))
        sieve = self._sieve(batch.ignored)
        held: dict[int, frozenset[int]] = dict.fromkeys(starts if batch.lists_misses else (), frozenset())
        for (name, is_json), (row_starts, sealed) in zip(batch.columns, fields, strict=True):
            for place, text in _texts_worth_reading(self.keys.open_all(sealed, name), is_json, sieve):
                if found := frozenset(self.matcher.find(text)) - batch.ignored:
                    held[row_starts[place]] = found.union(held.get(row_starts[place], ()))
        shared: dict[frozenset[int], frozenset[int]] = {}  # one object for equal sets, here and once unpickled
        by_id = {batch.rows[at + _ID_START : at + _ID_END]: shared.setdefault(it, it) for at, it in held.items()}
        return Findings(len(starts), by_id)

    def _sieve(self, ignored: frozenset[int]) -> Sieve | None:
        """Keyed hashes give no letters to look for."""
        sought = [each for place, each in enumerate(self.matcher.identifiers) if place not in ignored]
        readable = [each for each in sought if isinstance(each, Identifier)]
        return Sieve(readable) if len(readable) == len(sought) else None


def _texts_worth_reading(values: Sequence[bytes], is_json: bool, sieve: Sieve | None) -> list[tuple[int, str]]:
    """Each with the place of the value that it is from."""
    places = sieve.sift(values, is_json=is_json) if sieve else range(len(values))
    if not is_json:
        return [(place, values[place].decode()) for place in places]
    texts = [(place, text) for place in places for text in texts_in_json(json.loads(values[place]))]
    # A long document holds any digits in order, and most words somewhere. Few of its strings do.
    return [texts[place] for place in sieve.sift([text.encode() for _, text in texts])] if sieve else texts


def _split(rows: bytes, columns: int) -> tuple[list[int], list[tuple[list[int], list[bytes]]]]:
    """Where each row starts, and for each column its values that are not NULL, with where their rows start."""
    starts: list[int] = []
    fields: list[tuple[list[int], list[bytes]]] = [([], []) for _ in range(columns)]
    at, end = _COPY_HEADER_BYTES if rows.startswith(_COPY_SIGNATURE) else 0, len(rows) - _COPY_TRAILER_BYTES
    while at < end:
        starts.append(start := at)
        at += _ID_END
        for row_starts, values in fields:
            (length,) = _field_length(rows, at)
            at += 4
            if length >= 0:
                row_starts.append(start)
                values.append(rows[at : (at := at + length)])
    if at > len(rows) or rows[at:] not in (b"", b"\xff\xff"):
        raise ValueError("A batch ended inside a row.")
    return starts, fields


def has_rows(copied: Sized) -> bool:
    return len(copied) > _COPY_HEADER_BYTES + _COPY_TRAILER_BYTES
