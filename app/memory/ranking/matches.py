"""How each memory, taken by itself, matches a question."""

import math
from datetime import date
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from app.memory.ranking.arrays import Floats, Ints, Mask, flags, split
from app.memory.ranking.dates import Period
from app.memory.ranking.index import SpaceIndex
from app.memory.ranking.priors import trust
from app.memory.ranking.question import Question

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
        groups = question.terms, question.speakers, question.dates, question.wanted, [question.whole]
        terms, speakers, dates, wanted, (whole,) = split(index.find([*chain(*groups)]), groups)
        # A speaker's name is in the messages that greet them, not in those about them.
        topical = [rows for rows, spoken in zip(terms, speakers, strict=True) if not len(spoken)]
        by_word = _weigh(topical or terms, layout.lengths)
        words = by_word.sum(axis=0)
        return cls(
            meaning=_meaning(None if vector is None else index.similarities(vector), words),
            by_word=by_word,
            words=words,
            speaker=_subject(terms, speakers, layout.facts),
            said_then=_said_during(question.said_during, layout.seconds),
            exact=flags(size, [whole]),
            mentions_date=flags(size, dates),
            wanted_detail=flags(size, wanted, trust(size)),
        )


def _weigh(terms: list[Ints], lengths: Floats) -> Floats:
    """BM25 without term frequency, which tells nothing in texts this short, and scaled to suit any question."""
    rarities = [math.log((len(lengths) + 1) / (len(rows) + 0.5)) for rows in terms]
    scale = _DILUTING_LENGTH / math.sqrt(sum(rarities) + _RARITY_FLOOR)
    present = [(rows, rarity) for rows, rarity in zip(terms, rarities, strict=True) if len(rows)]
    by_word = np.zeros((len(present), len(lengths)), np.float32)
    for word, (rows, rarity) in enumerate(present):
        by_word[word][rows] = scale * rarity
    by_word /= lengths + _DILUTING_LENGTH
    return by_word


def _meaning(cosines: Floats | None, words: Floats) -> Floats:
    if cosines is not None and not math.isnan(cosines @ cosines):
        return _standardized(cosines)
    meaning = _MEANING_FROM_WORDS * words
    if cosines is not None and (embedded := ~np.isnan(cosines)).any():
        meaning[embedded] = _standardized(cosines[embedded])
    return meaning


def _standardized(cosines: Floats) -> Floats:
    count, total = len(cosines), float(cosines.sum())
    squares = max(float(cosines @ cosines) - total**2 / count, 0) + _USUAL_SPREAD_SAMPLES * _USUAL_SPREAD**2
    return (cosines - total / count) * math.sqrt((count + _USUAL_SPREAD_SAMPLES) / squares)


def _subject(terms: list[Ints], speakers: list[Ints], facts: Mask) -> Floats:
    """A message is about whoever said it, and a fact about whoever it mentions."""
    subject, share = np.zeros(len(facts), np.float32), 1.0
    for mentioning, spoken in zip(terms, speakers, strict=True):
        if len(spoken):
            subject[np.concatenate((spoken, mentioning[facts[mentioning]]))] += share
            share *= _NEXT_NAME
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
