"""The numbers that a score is a weighted sum of: a memory's own match, that of its surroundings, and its priors."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from app.memory.ranking.arrays import Floats, Ints
from app.memory.ranking.layout import Layout
from app.memory.ranking.matches import Matches
from app.memory.ranking.priors import Priors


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
    "meaning": Feature(Signal.MEANING, 0.87),
    "words": Feature(Signal.WORDS, 3.15),
    "exact": Feature(Signal.WORDS, 100),  # not fitted: the question word for word outweighs all else
    "nearby_words": Feature(Signal.CONTEXT, 1.85),
    "neighbour": Feature(Signal.CONTEXT, 0.54),
    "reply": Feature(Signal.CONTEXT, 0.28),
    "speaker": Feature(Signal.SPEAKER, 1.97),
    "said_then": Feature(Signal.DATE, 4.6),
    "mentions_date": Feature(Signal.DATE, 1.28),
    "wanted_detail": Feature(Signal.PRIOR, 2.0),
    "substance": Feature(Signal.PRIOR, 5.4),
    "has_name": Feature(Signal.PRIOR, 0.6),
    "fact": Feature(Signal.PRIOR, 0.5),  # makes up for having no context
}

# A match lends less to other memories with distance: 1 less in this many words. A subject carries on long after it
# is named, but is seldom led up to.
_CARRIED_ON, _LED_UP_TO = 600, 200
# The match as a whole fades this many times faster than a single word does.
_WHOLE_FADING = 14
_FIXED_POINT = 2**16


def features(matches: Matches, priors: Priors, layout: Layout) -> Floats:
    """An array of `FEATURES` by rows."""
    own = np.maximum(matches.meaning + 2 * matches.words, 0)
    borrowed = _borrowed(np.concatenate((own[None] / _WHOLE_FADING, matches.by_word)), layout.places)
    values = {
        **lone_features(matches),
        "nearby_words": borrowed[1:].sum(axis=0),
        "neighbour": borrowed[0] * _WHOLE_FADING,
        "reply": _best_of_previous_turn(own * priors.asks, layout.turns),
        "wanted_detail": matches.wanted_detail,
        "substance": priors.substance,
        "has_name": priors.has_name,
        "fact": priors.fact,
    }
    return np.array([values[name] for name in FEATURES], np.float32)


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


def _borrowed(values: Floats, places: Ints) -> Floats:
    """By how much the best value around, faded by its distance, exceeds each row's own."""
    # In integers a running maximum is exact, and nearly four times as fast.
    own = (values * _FIXED_POINT).astype(np.int64)
    ahead, behind = own + places * (_FIXED_POINT // _CARRIED_ON), own - places * (_FIXED_POINT // _LED_UP_TO)
    from_before = np.maximum.accumulate(ahead, axis=1) - ahead
    from_after = np.maximum.accumulate(behind[:, ::-1], axis=1)[:, ::-1] - behind
    borrowed: Floats = np.maximum(from_before, from_after).astype(np.float32) / _FIXED_POINT
    return borrowed


def _best_of_previous_turn(values: Floats, turns: Ints) -> Floats:
    best = np.zeros(turns[-1] + 1, values.dtype)
    np.maximum.at(best, turns, values)
    return best.take(turns - 1)
