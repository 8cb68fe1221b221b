"""A short stretch of a record, and where the subject is in it. The matcher gives no positions, so they are bisected."""

import asyncio
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import regex

from app.core.database import Tx
from app.core.registry import Store
from app.core.text.matching import Matcher
from app.core.text.words import SPACED_WORD, WORD
from app.privacy.search.scan import select_content, texts_of

EXCERPT_CHARACTERS = 240
MOST_WIDENING = 40

_WORD_AHEAD = regex.compile(SPACED_WORD, regex.VERSION1)
_WORD_BEHIND = regex.compile(SPACED_WORD, regex.VERSION1 | regex.REVERSE)


@dataclass(frozen=True, order=True)
class Span:
    start: int
    end: int
    identifier: str


@dataclass(frozen=True)
class Excerpt:
    text: str
    spans: list[Span]


async def read_excerpts(tx: Tx, store: Store, row_ids: Collection[UUID], matcher: Matcher) -> dict[UUID, Excerpt]:
    rows = await tx.driver.fetch(f"{select_content(store)} WHERE id = ANY($1)", row_ids) if row_ids else []

    def cut() -> dict[UUID, Excerpt]:
        return {row[0]: excerpt_of(" · ".join(texts_of(tx.caller.keys, store, row[1:])), matcher) for row in rows}

    return await asyncio.to_thread(cut) if rows and matcher.identifiers else cut()


def excerpt_of(text: str, matcher: Matcher) -> Excerpt:
    """The first stretch that holds a match, or else the start."""
    starts = range(0, len(text), EXCERPT_CHARACTERS // 2) if matcher.identifiers else ()
    shown = next(filter(matcher.find, (_stretch(text, start) for start in starts)), None) or _stretch(text, 0)
    return Excerpt(shown, sorted(span for place in matcher.find(shown) for span in _spans(shown, matcher, place)))


def _stretch(text: str, start: int) -> str:
    """Of whole words, since half of one could pass for a name."""
    end = start + EXCERPT_CHARACTERS
    if behind := _WORD_BEHIND.match(text, max(0, start - MOST_WIDENING), start):
        start = behind.start()
    if ahead := _WORD_AHEAD.match(text, end, end + MOST_WIDENING):
        end = ahead.end()
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _spans(text: str, matcher: Matcher, place: int) -> Iterator[Span]:
    identifier: Any = matcher.identifiers[place]

    def holds(start: int, end: int) -> bool:
        return place in matcher.find(text[start:end])

    def first_after(done: int) -> Span:
        ends = [*(word.end() for word in WORD.finditer(text, done)), len(text)]
        end = ends[bisect_left(ends, True, key=lambda each: holds(done, each))]
        start = bisect_left(range(end), True, lo=done, key=lambda each: not holds(each, end)) - 1
        return Span(start, end, identifier.typed)

    done = 0
    while holds(done, len(text)):
        yield (span := first_after(done))
        done = span.end
