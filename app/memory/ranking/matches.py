"""How each memory, taken by itself, matches a question."""

import math
from datetime import date
from typing import NamedTuple, Self

import numpy as np

from app.memory.ranking.arrays import Floats, Ints, Mask, flags
from app.memory.ranking.dates import Period
from app.memory.ranking.index import SpaceIndex
from app.memory.ranking.priors import trust
from app.memory.ranking.question import Question
from app.memory.ranking.voices import without_voice

# A few cosines say little about their spread, so it is pulled toward that of a usual space.
_USUAL_SPREAD, _USUAL_SPREAD_SAMPLES = 0.1, 10
# A memory this many times the mean length gets half as much for each word: it has more of them by chance.
_DILUTING_LENGTH = 7
# Keeps one shared word from outweighing meaning in a short question, or in a small space where any word is rare.
_RARITY_FLOOR = 10
# Until it is embedded, a memory is taken to be as close in meaning as its words suggest.
_MEANING_FROM_WORDS = 3.5
# Each further name counts this share of the one before, since a question names its subject first.
_NEXT_NAME = 0.25
# People tell of things in the days after they happen.
_RETELLING_DAYS = 7
_DAY, _EPOCH = 86_400, date(1970, 1, 1)
_JANUARIES = np.arange("1970-01", "2100-01", 12, dtype="datetime64[M]")


class _Name(NamedTuple):
    """A word of the question that is a speaker's name."""

    marker: int
    spoken: Ints
    mentioning: Ints


class Matches(NamedTuple):
    """Arrays whose last axis has one value for each row of the layout."""

    meaning: Floats  # the cosine, in standard deviations from the space's mean
    by_word: Floats  # what each word of the question earns
    words: Floats  # the sum of those
    speaker: Floats
    said_then: Floats
    exact: Floats
    mentions_date: Floats
    wanted_detail: Floats

    @classmethod
    def of(cls, index: SpaceIndex, question: Question, vector: Floats | None) -> Self:
        layout = index.layout
        size = len(layout.positions)
        count, wants = len(question.terms), len(question.wanted)
        whole, *found = index.find(
            [question.whole, *question.terms, *question.speakers, *question.wanted, *question.dates]
        )
        terms, speakers, details = found[:count], found[count : 2 * count], found[2 * count :]
        # A speaker's name is in the messages that greet them, not in those about them.
        topical, names = [], []
        for mentioning, spoken, marker in zip(terms, speakers, question.speakers, strict=True):
            if len(spoken):
                names.append(_Name(marker, spoken, mentioning))
            else:
                topical.append(mentioning)
        by_word = _weigh(topical or terms, layout.lengths)
        words = np.add.reduce(by_word)
        if names and vector is not None:
            vector = without_voice(vector, index, names[0].marker)
        return cls(
            meaning=_meaning(None if vector is None else index.similarities(vector), words),
            by_word=by_word,
            words=words,
            speaker=_subject(names, layout.facts),
            said_then=_said_during(question.said_during, layout.seconds),
            exact=flags(size, [whole]),
            mentions_date=flags(size, details[wants:]),
            wanted_detail=flags(size, details[:wants], trust(size)),
        )


def _weigh(terms: list[Ints], lengths: Floats) -> Floats:
    """BM25 without term frequency, which tells nothing in texts this short, and scaled to suit any question."""
    size = len(lengths)
    rarities = [math.log((size + 1) / (len(rows) + 0.5)) for rows in terms]
    scale = _DILUTING_LENGTH / math.sqrt(sum(rarities) + _RARITY_FLOOR)
    present = [(rows, rarity) for rows, rarity in zip(terms, rarities, strict=True) if len(rows)]
    by_word = np.zeros((len(present), size), np.float32)
    for word, (rows, rarity) in enumerate(present):
        by_word[word][rows] = scale * rarity
    by_word /= lengths + _DILUTING_LENGTH
    return by_word


def _meaning(cosines: Floats | None, words: Floats) -> Floats:
    if cosines is not None and not math.isnan((meaning := _standardized(cosines))[0]):  # one NaN spreads to all
        return meaning
    meaning = _MEANING_FROM_WORDS * words
    if cosines is not None and (embedded := ~np.isnan(cosines)).any():
        meaning[embedded] = _standardized(cosines[embedded])
    return meaning


def _standardized(cosines: Floats) -> Floats:
    count, total = len(cosines), float(np.add.reduce(cosines))
    squares = max(float(cosines.dot(cosines)) - total**2 / count, 0) + _USUAL_SPREAD_SAMPLES * _USUAL_SPREAD**2
    return (cosines - total / count) * math.sqrt((count + _USUAL_SPREAD_SAMPLES) / squares)


def _subject(names: list[_Name], facts: Mask) -> Floats:
    """A message is about whoever said it, and a fact about whoever it mentions."""
    subject = np.zeros(len(facts), np.float32)
    for earlier, (_, spoken, mentioning) in enumerate(names):
        rows = np.concatenate((spoken, mentioning[facts[mentioning]]))
        subject[rows] = subject[rows] + _NEXT_NAME**earlier if earlier else 1
    return subject


def _said_during(periods: list[Period], seconds: Ints) -> Floats:
    """1 during any of the periods, and fading afterwards."""
    best = np.zeros(len(seconds), np.float32)
    for period in periods:
        days = np.divide(_seconds_since(period, seconds), _DAY, dtype=np.float32)
        fading = np.exp((period.days - np.maximum(days, period.days)) / _RETELLING_DAYS)
        np.maximum(best, fading * (days >= 0), out=best)
    return best


def _seconds_since(period: Period, seconds: Ints) -> Ints:
    """Since it began, or, if it is in any year, since it last did."""
    first = period.first
    if not period.any_year:
        return seconds - (first - _EPOCH).days * _DAY
    starts = (_JANUARIES + (first.month - 1)).astype("datetime64[s]").astype(np.int64) + (first.day - 1) * _DAY
    return seconds - starts[starts.searchsorted(seconds, "right") - 1]
