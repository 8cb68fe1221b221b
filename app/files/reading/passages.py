"""Cutting text into passages, without hiding a name from erasure.

A cut may fall between the words of a name, so each passage also keeps its seam: the text on both sides of the cut
before it. Cuts and seams end between words wherever there is a gap, so that `Quenbyville` never leaves a `Quenby`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from app.files.reading.text import Text

PASSAGE_CHARACTERS = 1_000
ROW_CHARACTERS = 8_000
"""A table's row is kept whole up to this length."""
SEAM_CHARACTERS = 500

_MAX_INDENT = 32
_WORD_GAPS = [re.compile(r"\s"), re.compile(r"[^\w.@+'%-]"), re.compile(r"[\W_]")]
_GAPS = [re.compile(r"\n\n"), re.compile(r"[.!?]\s|[。！？]"), re.compile(r"\n"), *_WORD_GAPS]
# A terminal's colour code ends in a letter, which would join the word after it.
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\0-\x08\x0e-\x1f\ud800-\udfff]")


class Passage(NamedTuple):
    text: str
    seam: str | None
    page: int | None
    position: int | None
    """None for hidden text."""


def passages_of(text: Text) -> list[Passage]:
    header = _tidy(text.table_header)
    shown = [
        Passage(f"{header}\n{piece}".lstrip(), seam, page if text.is_paged else None, position)
        for position, (piece, seam, page) in enumerate(_split(text.pages, len(header)))
    ]
    hidden = "\n".join([*text.hidden, *text.rejoined])
    return shown + [Passage(piece, seam, None, None) for piece, seam, _ in _split([hidden], 0)]


def around(text: str, place: int, reach: int) -> str:
    """At least `reach` characters on each side of a place, in whole words."""
    start = _last_gap(text, place - 2 * reach, place - reach, _WORD_GAPS) if place > 2 * reach else 0
    return text[start : _last_gap(text, place + reach, place + 2 * reach, _WORD_GAPS)].strip()


def _split(pages: list[str], header_length: int) -> Iterator[tuple[str, str | None, int]]:
    pages = [f"{tidied}\n" if (tidied := _tidy(page)) else "" for page in pages]
    whole, start, page_end = "".join(pages), 0, 0
    for number, page in enumerate(pages, 1):
        page_end += len(page)
        while start < page_end:
            end = min(page_end, _end_of_piece(whole, start, page_end, header_length))
            if piece := whole[start:end].strip():
                yield piece, around(whole, start, SEAM_CHARACTERS // 2) if start else None, number
            start = end


def _end_of_piece(text: str, start: int, page_end: int, header_length: int) -> int:
    limit = start + max(PASSAGE_CHARACTERS, header_length)  # so that repeating a header at most doubles the text
    if limit >= page_end:
        return page_end
    if header_length and (row_end := text.find("\n", limit, limit + ROW_CHARACTERS)) >= 0:
        return row_end + 1
    return _last_gap(text, start + PASSAGE_CHARACTERS // 2, limit, _GAPS)


def _last_gap(text: str, low: int, high: int, gaps: list[re.Pattern[str]]) -> int:
    """Just after the last gap of the best kind in a range, or else its end."""
    for gap in gaps if high < len(text) else ():
        if found := [each.end() for each in gap.finditer(text, low, high)]:
            return found[-1]
    return high


def _tidy(text: str) -> str:
    """Runs of white space are shortened, since a seam could not span one of any length. Indents stay."""
    lines = _CONTROL.sub(" ", text).splitlines()
    lines = [(line[: -len(line.lstrip())][:_MAX_INDENT] + " ".join(line.split())) for line in lines]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
