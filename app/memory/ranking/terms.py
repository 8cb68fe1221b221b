"""What ranking keeps of a text: hashes of its stemmed words, and of markers that describe it.

A marker has a colon in it, so it is never mistaken for a word.
"""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from itertools import chain

from app.core.text.words import ByWord, words
from app.memory.ranking.dates import Period, periods
from app.memory.ranking.stems import character_pairs, stem

TermHash = Callable[[str], int]


class Trait(StrEnum):
    """Something about a memory that makes it a likelier or less likely answer."""

    ASKS = "trait:asks"
    PERSONAL = "trait:personal"
    TIME = "trait:time"
    NAME = "trait:name"
    NUMBER = "trait:number"


_QUESTION_MARK = re.compile(r"[?？؟](?![\w&]+=)")  # but not that of a URL
_MID_SENTENCE_CAPITAL = re.compile(r" [a-z]+ [\"'“]?[A-Z][a-z]")  # but not "Hi Ana"
_DIGIT = re.compile(r"\d")
_FIRST_PERSON = frozenset(words("i im ive my we our"))
_NUMBER_WORDS = frozenset(words("once twice two three four five six seven eight nine ten dozen hundred thousand"))
_TIME_WORDS = frozenset(words("ago recently last next week weeks weekend month months year years"))


def terms_of(
    text: str, *, speaker: str | None, occurred_at: datetime, hash: TermHash, known: ByWord[int] | None = None
) -> list[int]:
    """The terms to store with a memory. Keep their order: the first tells the index who spoke.

    For many texts in a row, give each the same `word_hashes` as `known`.
    """
    found, name = words(text), words(speaker or "")
    mentioned = periods(found, occurred_at.date())
    markers = (
        # With no speaker the text's own marker comes first, so each message counts as a new turn.
        *([f"voice:{' '.join(name)}"] if name else []),
        text_marker(text, found),
        *map(speaker_marker, name),
        *_traits(text, found, mentioned),
        *(marker for period in mentioned for marker in date_markers(period) + _wider_markers(period)),
    )
    stems = map(hash, map(stem, dict.fromkeys(found))) if known is None else map(known.__getitem__, found)
    return list(dict.fromkeys(chain(map(hash, markers), stems, map(hash, character_pairs(found)))))


def word_hashes(hash: TermHash) -> ByWord[int]:
    return ByWord(partial(_hash_stem, hash))


def _hash_stem(hash: TermHash, word: str) -> int:
    return hash(stem(word))


def embedding_text(text: str, speaker: str | None) -> str:
    """What is embedded for a memory. People say "I", and are asked about by name."""
    return f"{speaker}: {text}" if speaker else text


def speaker_marker(word: str) -> str:
    return f"speaker:{word}"


def text_marker(text: str, found: list[str]) -> str:
    """Stands for the whole text, even one that has no words."""
    return f"text:{' '.join(found) or ascii(text.strip())}"


def date_markers(period: Period) -> list[str]:
    """The days, the month or the year that a period is."""
    first = period.first
    if period.days <= 7:
        days = (first + timedelta(offset) for offset in range(period.days))
        return [f"day:{day.month}-{day.day}" for day in days]
    if period.days <= 31:
        return [f"month:{first.month}" if period.any_year else f"month:{first.year}-{first.month}"]
    return [f"year:{first.year}"]


def _wider_markers(period: Period) -> list[str]:
    """What happened on 7 May also happened in May."""
    first = period.first
    return [f"month:{first.month}", f"month:{first.year}-{first.month}"] if period.days <= 31 else []


def _traits(text: str, found: list[str], mentioned: list[Period]) -> list[Trait]:
    shown = {
        Trait.ASKS: _QUESTION_MARK.search(text),
        Trait.PERSONAL: not _FIRST_PERSON.isdisjoint(found),
        Trait.TIME: mentioned or not _TIME_WORDS.isdisjoint(found),
        Trait.NAME: _MID_SENTENCE_CAPITAL.search(text),
        Trait.NUMBER: _DIGIT.search(text) or not _NUMBER_WORDS.isdisjoint(found),
    }
    return [trait for trait, evidence in shown.items() if evidence]
