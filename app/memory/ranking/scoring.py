"""Scores a space's memories against a question."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from app.memory.ranking.index import SpaceIndex
from app.memory.ranking.question import Question
from app.memory.ranking.segment import Floats


class Signal(StrEnum):
    MEANING = auto()
    WORDS = auto()
    CONTEXT = auto()
    SPEAKER = auto()
    DATE = auto()
    PRIOR = auto()


class Ranked(NamedTuple):
    position: int
    score: float
    signals: Mapping[Signal, float]


def rank(
    index: SpaceIndex, question: Question, vector: np.ndarray | None, *, limit: int, among: np.ndarray | None = None
) -> list[Ranked]:
    if not len(index):
        return []
    layout, size = index.layout, len(index)
    terms, rows, counts = index.find(np.array(question.terms, np.int32))
    rarity = np.log((size + 1) / (np.bincount(terms)[terms] + 0.5))
    words = np.bincount(rows, rarity * counts / (counts + 1.0), size)
    speaker = np.bincount(index.find(np.array(question.speakers, np.int32)).rows, minlength=size) > 0
    allowed = (words > 0) | speaker if vector is None else np.ones(size, bool)
    if among is not None:
        allowed &= np.isin(layout.positions, among)
    meaning = np.zeros(size)
    if vector is not None:
        similarities = index.similarities(vector)
        if (embedded := np.isfinite(similarities)).any():
            meaning = np.where(embedded, 0, _z(words))
            meaning[embedded] = _z(similarities[embedded])
    own, context = meaning + _z(words), np.zeros(size)
    together = layout.sittings[1:] == layout.sittings[:-1]
    context[1:] += 0.3 * together * own[:-1]
    context[:-1] += 0.2 * together * own[1:]
    parts = {Signal.MEANING: meaning, Signal.WORDS: _z(words), Signal.CONTEXT: context, Signal.SPEAKER: 2.0 * speaker}
    scores = np.sum(list(parts.values()), axis=0)
    rows = np.flatnonzero(allowed)
    return [
        Ranked(int(layout.positions[row]), float(scores[row]), {name: float(part[row]) for name, part in parts.items()})
        for row in rows[np.lexsort((-layout.positions[rows], -scores[rows]))[:limit]]
    ]


def _z(values: Floats) -> Floats:
    scaled: Floats = (values - values.mean()) / (values.std() + 1e-6)
    return scaled
