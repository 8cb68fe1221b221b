"""How likely each memory is to be an answer, whatever the question."""

from typing import NamedTuple, Self

import numpy as np

from app.memory.ranking.arrays import Floats, flags
from app.memory.ranking.index import SpaceIndex

# Length counts for half at this share of the mean. Past the mean, more of it adds little.
_HALF_LENGTH = 0.4
# What people say of themselves matters however short it is, as beside an assistant's long replies.
_PERSONAL_SUBSTANCE = 0.63
_HALF_TRUST_SIZE = 30


class Priors(NamedTuple):
    """Parallel arrays, with one value for each row of the layout."""

    substance: Floats
    personal: Floats
    has_name: Floats
    has_time: Floats
    fact: Floats
    asks: Floats

    @classmethod
    def of(cls, index: SpaceIndex, traits: tuple[int, ...]) -> Self:
        """`traits` are a question's, and the same for every question put to one space."""
        layout, size = index.layout, len(index)
        has_name, has_time, personal, asks = (flags(size, [rows]) for rows in index.find(traits))
        substance = np.maximum(layout.lengths / (layout.lengths + _HALF_LENGTH), _PERSONAL_SUBSTANCE * personal)
        scale = np.float32(trust(size))
        return cls(scale * substance, scale * personal, scale * has_name, scale * has_time, scale * layout.facts, asks)


def trust(size: int) -> float:
    """Priors sift answers from small talk. Among few memories there is little to sift, and they only mislead."""
    return size / (size + _HALF_TRUST_SIZE)
