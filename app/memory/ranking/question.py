"""A question, reduced to the terms that memories carry."""

import re
from datetime import datetime
from itertools import filterfalse
from typing import NamedTuple, Self

from app.core.text.words import words
from app.memory.ranking.dates import Period, periods
from app.memory.ranking.stems import STOP_WORDS, character_pairs, stem
from app.memory.ranking.terms import TermHash, Trait, date_markers, speaker_marker, text_marker

_MOST_TERMS, _MOST_PERIODS = 32, 4
_PRIOR_TRAITS = Trait.NAME, Trait.TIME, Trait.PERSONAL, Trait.ASKS
_CODE = re.compile(r"(?=...)[a-z]*\d")  # three or more characters, with a digit
_PAST_TENSE = frozenset(("did", "was", "were", "had", "said", "happened"))
# Each group is named for the trait that it asks for. A late "when" is not a question word.
# Starting at a space is quicker than trying every word boundary.
_ASKS_FOR = re.compile(
    r"""[ ](?:
        (?P<TIME> (?<=^[ ])(?:\w+\s)?when | how\slong | (?:what|which)\s(?:year|month|week|day|date|time) )
      | (?P<NUMBER> how\s(?:many|much|old|often) )
      | (?P<NAME> where | who | which | names? | called )
    )\b""",
    re.VERBOSE,
)


class Question(NamedTuple):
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
        today, phrase = now.date(), " " + " ".join(found)
        named = periods(found, today)[:_MOST_PERIODS]
        stems = [*by_stem]
        if not named:  # an embedding hardly tells one number or code from another, so they count twice
            stems += filter(_CODE.match, filterfalse(str.isalpha, by_stem))
        return cls(
            terms=[*map(hash, stems)],
            speakers=[hash(speaker_marker(by_stem[term])) for term in stems],
            dates=[hash(marker) for period in named for marker in date_markers(period)],
            wanted=[hash(Trait[name]) for name in {str(match.lastgroup) for match in _ASKS_FOR.finditer(phrase)}],
            whole=hash(text_marker(text, found)),
            traits=tuple(map(hash, _PRIOR_TRAITS)),
            # "What shall I cook today?" is not about what was said today; "What did I say today?" is.
            said_during=[it for it in named if it.any_year or it.last < today or not _PAST_TENSE.isdisjoint(found)],
        )


def _both_ends(terms: list[str]) -> list[str]:
    """Bounds the cost of a long message, whose point is usually at its start or its end."""
    return terms if len(terms) <= _MOST_TERMS else terms[: _MOST_TERMS // 2] + terms[-_MOST_TERMS // 2 :]
