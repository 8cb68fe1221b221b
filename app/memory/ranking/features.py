"""The numbers that a score is a weighted sum of: a memory's own match, that of its surroundings, and its priors."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from app.memory.ranking.arrays import Floats, Ints
from app.memory.ranking.layout import Layout
from app.memory.ranking.matches import Matches


class Signal(StrEnum):
    """One reason for a score. Its value says what it means."""

    MEANING = "Its meaning is close to the question's."
    WORDS = "It has the question's words, above all the rare ones, or its very text."
    CONTEXT = "The messages around it match the question, or it replies to one that does."
    SPEAKER = "The question names whoever said it."
    DATE = "It was said on, or mentions, a date that the question names."
    PRIOR = "It looks like an answer: a statement of some substance, with the kind of detail asked for."


class Feature(NamedTuple):
    signal: Signal
    weight: float


# Log-odds of being the answer, as `benchmarks/fit_ranking.py` prints them.
FEATURES = {
    "meaning": Feature(Signal.MEANING, 1.04),
    "lead": Feature(Signal.MEANING, 2),  # not fitted: LoCoMo's questions seldom put an answer in other words
    "words": Feature(Signal.WORDS, 4.05),
    "overlap": Feature(Signal.WORDS, -0.46),  # shared words also raise the cosine, and would count twice
    "exact": Feature(Signal.WORDS, 100),  # not fitted: the question word for word outweighs all else
    "nearby_words": Feature(Signal.CONTEXT, 1.67),
    "neighbour": Feature(Signal.CONTEXT, 0.58),
    "reply": Feature(Signal.CONTEXT, 0.24),
    "speaker": Feature(Signal.SPEAKER, 2.09),
    "said_then": Feature(Signal.DATE, 4.95),
    "mentions_date": Feature(Signal.DATE, 1.01),
    "wanted_detail": Feature(Signal.PRIOR, 1.91),
    "substance": Feature(Signal.PRIOR, 3.75),
    "personal": Feature(Signal.PRIOR, 0.58),
    "has_name": Feature(Signal.PRIOR, 0.56),
    "has_time": Feature(Signal.PRIOR, 0.49),
    "asks": Feature(Signal.PRIOR, -0.38),
    "fact": Feature(Signal.PRIOR, 0.46),  # makes up for having no context
}

# Overlap stops growing here, so that more of either kind of match is never worse.
_OVERLAP_WORDS, _OVERLAP_MEANING = 2, 4
# A match lends less to other memories with distance: 1 less in this many words. A subject carries on long after it
# is named, but is seldom led up to.
_CARRIED_ON, _LED_UP_TO = 600, 200
# The match as a whole fades this many times faster than a single word does.
_WHOLE_FADING = 14
_FIXED_POINT = 2**16


def features(matches: Matches, asks: Floats, layout: Layout) -> dict[str, Floats]:
    """Those of `FEATURES` that depend on the question. The rest are `Priors`."""
    closeness, words = np.maximum(matches.meaning, 0), matches.words
    own = closeness + 2 * words
    borrowed = _borrowed(np.concatenate((own[None] / _WHOLE_FADING, matches.by_word)), layout.places)
    return {
        **lone_features(matches),
        "lead": _lead(closeness, asks),
        "overlap": np.minimum(words, _OVERLAP_WORDS) * np.minimum(closeness, _OVERLAP_MEANING),
        "nearby_words": np.add.reduce(borrowed[1:]),
        "neighbour": borrowed[0] * _WHOLE_FADING,
        "reply": _best_of_previous_turn(own * asks, layout.turns),
        "wanted_detail": matches.wanted_detail,
    }


def lone_features(matches: Matches) -> dict[str, Floats]:
    """The features that cost nothing more than the matches did."""
    return {
        "meaning": matches.meaning,
        "words": matches.words,
        "exact": matches.exact,
        "speaker": matches.speaker,
        "said_then": matches.said_then,
        "mentions_date": matches.mentions_date,
    }


def _lead(closeness: Floats, asks: Floats) -> Floats:
    """How far the closest memory is ahead of the next. One that stands out likely answers, unless it too asks."""
    lead, closest = np.zeros(len(closeness), np.float32), closeness.argmax()
    if not asks[closest]:
        others = closeness.copy()
        others[closest] = 0
        lead[closest] = closeness[closest] - others[others.argmax()]
    return lead


def _borrowed(values: Floats, places: Ints) -> Floats:
    """By how much the best value around, faded by its distance, exceeds each row's own."""
    # In integers a running maximum is exact, and nearly four times as fast.
    own = (values * _FIXED_POINT).astype(np.int64)
    ahead, behind = own + places * (_FIXED_POINT // _CARRIED_ON), own - places * (_FIXED_POINT // _LED_UP_TO)
    best_before, best_after = np.maximum.accumulate(ahead, axis=1), np.empty_like(own)
    np.maximum.accumulate(behind[:, ::-1], axis=1, out=best_after[:, ::-1])
    excess = np.maximum(best_before - ahead, best_after - behind)
    borrowed: Floats = np.multiply(excess, 1 / _FIXED_POINT, dtype=np.float32)
    return borrowed


def _best_of_previous_turn(values: Floats, turns: Ints) -> Floats:
    best_before = np.zeros(int(turns[-1]) + 2, values.dtype)
    np.maximum.at(best_before[1:], turns, values)
    return best_before.take(turns)
