"""A question, reduced to the terms that memories carry."""

import re
from datetime import datetime
from typing import NamedTuple, Self

from app.core.words import words
from app.memory.ranking.dates import Period, periods
from app.memory.ranking.stems import STOP_WORDS, character_pairs, stem
from app.memory.ranking.terms import TermHash, Trait, date_markers, speaker_marker, text_marker

_MOST_TERMS, _MOST_PERIODS = 32, 4
_PAST_TENSE = frozenset(("did", "was", "were", "had", "said", "happened"))
_ASKS_FOR = {
    Trait.TIME: re.compile(r"^(?:\w+ )?when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date|time)\b"),
    Trait.NAME: re.compile(r"\b(?:where|who|which|names?|called)\b"),
    Trait.NUMBER: re.compile(r"\bhow (?:many|much|old|often)\b"),
}


class Question(NamedTuple):
    embedding_text: str
    terms: list[int]  # its words, less the stop words unless it has no others
    speakers: list[int]  # for each of those, the marker of a speaker by that name
    dates: list[int]  # the markers of a memory that mentions one of its periods
    wanted: list[int]  # the traits of a memory that has the kind of detail it asks for
    whole: int  # the marker of a memory that is this very text
    traits: tuple[int, ...]  # those that count whatever is asked
    said_during: list[Period]

    @classmethod
    def parse(cls, text: str, *, now: datetime, hash: TermHash) -> Self:
        found = words(text)
        content = [word for word in found if word not in STOP_WORDS] or found
        by_stem = {stem(word): word for word in _both_ends(list(dict.fromkeys(content + character_pairs(found))))}
        today, phrase = now.date(), " ".join(found)
        named = periods(found, today)[:_MOST_PERIODS]
        return cls(
            embedding_text=text,
            terms=[hash(term) for term in by_stem],
            speakers=[hash(speaker_marker(word)) for word in by_stem.values()],
            dates=[hash(marker) for period in named for marker in date_markers(period)],
            wanted=[hash(trait) for trait, pattern in _ASKS_FOR.items() if pattern.search(phrase)],
            whole=hash(text_marker(text, found)),
            traits=(hash(Trait.NAME), hash(Trait.PERSONAL), hash(Trait.ASKS)),
            # "What shall I cook today?" is not about what was said today; "What did I say today?" is.
            said_during=[it for it in named if it.any_year or it.last < today or not _PAST_TENSE.isdisjoint(found)],
        )


def _both_ends(terms: list[str]) -> list[str]:
    """Bounds the cost of a long message, whose point is usually at its start or its end."""
    return terms if len(terms) <= _MOST_TERMS else terms[: _MOST_TERMS // 2] + terms[-_MOST_TERMS // 2 :]
