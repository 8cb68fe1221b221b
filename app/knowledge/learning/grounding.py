"""Checking a model's fact against the transcript: which line said it, what else it drew on, and when it was.

A model's word is not taken for any of these. They decide what a deletion reaches, and whether memory feeds on itself.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from app.core.text.words import words
from app.knowledge.learning.dates import find_periods, resolve_dates
from app.knowledge.learning.extraction import Claim
from app.knowledge.learning.models import Voice
from app.knowledge.learning.names import find_names
from app.knowledge.learning.secrets import SecretFilter
from app.knowledge.learning.transcript import Line
from app.memory.ranking.stems import STOP_WORDS, stem

_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")
_QUESTION_MARKS = ("?", "？")
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
# The words that a model adds to any fact, and which so tell nothing of where it is from.
_FILLER = frozenset(map(stem, words("user person name called want like ask need look say mention also not")))


@dataclass(frozen=True)
class Fact:
    claim: Claim
    text: str
    source: Line
    context: Sequence[Line]
    """The other lines that it took words from."""
    occurred_at: datetime | None

    @property
    def is_vague(self) -> bool:
        return _is_vague(self.text)


def _is_vague(text: str) -> bool:
    """Whether the model left a pronoun for a subject."""
    return words(text)[0] in ("he", "she", "his", "her", "they", "their")


def stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word not in STOP_WORDS} - _FILLER


class Grounds:
    def __init__(self, lines: Sequence[Line], secrets: SecretFilter) -> None:
        self._lines = lines
        self._secrets = secrets
        self._stems = [stems(f"{line.speaker or ''} {line.text}") for line in lines]
        self._teaching = [place for place, line in enumerate(lines) if line.teaches]

    def facts(self, claims: Iterable[Claim]) -> list[Fact]:
        """In the order said, less echoes and secrets."""
        found = []
        for claim in claims:
            said = stems(_DATE.sub("", claim.text))
            at = self._source(claim, said)
            if self._secrets.allows(claim.text) and not self._is_echo(claim.text, said, at):
                line = self._lines[at]
                text = resolve_dates(claim.text, line.said_at.date())
                context = [self._lines[place] for place in self._context(claim, said, at)]
                found.append((at, Fact(claim, text, line, context, _occurred_at(claim, said, line))))
        return [fact for _, fact in sorted(found, key=lambda each: each[0])]

    def _source(self, claim: Claim, said: set[str]) -> int:
        """The line that the model cites, unless that cannot teach, or shares no word with the fact and another does."""
        best = max(self._teaching, key=lambda place: (len(said & self._stems[place]), place))
        if claim.line is None or (cited := claim.line - 1) not in self._teaching:
            return best
        is_likely = said & (self._stems[cited] | self._asked_before(cited)) or not said & self._stems[best]
        return cited if is_likely else best

    def _is_echo(self, text: str, said: set[str], at: int) -> bool:
        """Whether the point of the fact is from a line that teaches nothing, such as the assistant's."""
        taught = said & self._union(self._teaching)
        borrowed = (said - taught - self._asked_before(at)) & self._union(range(len(self._lines)))
        if not borrowed:
            return False
        if not taught - stems(self._lines[at].speaker or ""):
            return True
        if _sentence_of(self._lines[at].text, said).endswith(_QUESTION_MARKS):
            replies = (place for place, line in enumerate(self._lines) if line.voice is not Voice.USER)
            return bool(borrowed & self._union(replies))
        # An earlier line may say who "she" is. A later one has only answered.
        answered = borrowed - self._union(range(at))
        details = stems(" ".join(word for word in text.split()[1:] if not word.islower()))
        return bool(answered & details) or len(answered) > len(taught)

    def _asked_before(self, at: int) -> set[str]:
        """The words of the assistant's question, which a plain "yes" makes the user's own."""
        if at == 0 or self._lines[at - 1].voice is not Voice.ASSISTANT:
            return set()
        sentences = _SENTENCE.findall(self._lines[at - 1].text)
        return stems(" ".join(sentence for sentence in sentences if sentence.endswith(_QUESTION_MARKS)))

    def _context(self, claim: Claim, said: set[str], at: int) -> list[int]:
        """For each word that its own line lacks, the nearest line that has it."""
        missing = (said | stems(" ".join(claim.details))) - self._stems[at]
        drawn_on = []
        for place in [*reversed(range(at)), *range(at + 1, len(self._lines))]:
            if missing & self._stems[place]:
                drawn_on.append(place)
                missing -= self._stems[place]
        if _is_vague(claim.text):
            drawn_on += [place for place in range(at) if find_names(self._lines[place].text)][-1:]
        if not (drawn_on or said & self._stems[at] or claim.line == at + 1):  # as when it was translated
            return [place for place in self._teaching if place != at]
        return drawn_on

    def _union(self, places: Iterable[int]) -> set[str]:
        return set().union(*(self._stems[place] for place in places))


def _sentence_of(text: str, said: set[str]) -> str:
    sentences: list[str] = _SENTENCE.findall(text) or [text]
    return max(sentences, key=lambda sentence: len(said & stems(sentence))).strip()


def _occurred_at(claim: Claim, said: set[str], line: Line) -> datetime | None:
    """Our own reading of a relative date counts before the model's, who may have counted from another day."""
    today = line.said_at.date()
    periods = find_periods(claim.text, today) or find_periods(_sentence_of(line.text, said), today)
    day: date | None = claim.day
    if periods and not (day and any(period.first <= day <= period.last for period in periods)):
        day = periods[0].first
    return None if day is None or day == today else datetime.combine(day, time(), UTC)
