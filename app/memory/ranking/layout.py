"""Which memories are next to which: a space laid out in reading order, and cut into sittings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.memory.ranking.segment import NO_CONVERSATION, Floats, Ints, Segment

SITTING_GAP_SECONDS = 3 * 3600


@dataclass(frozen=True, slots=True)
class Layout:
    """One row for each memory, conversation by conversation, whatever order they were put in."""

    slots: Ints  # where each row is in the segments, taken end to end
    rows: Ints  # the inverse
    positions: Ints
    times: Floats
    lengths: Floats
    sittings: Ints  # numbers the stretches of conversation with no long pause; a fact is a sitting by itself

    @classmethod
    def of(cls, segments: Sequence[Segment]) -> Self:
        positions = np.concatenate([segment.positions for segment in segments])
        conversations = np.concatenate([segment.conversations for segment in segments])
        slots = np.lexsort((positions, conversations))
        rows = np.empty_like(slots)
        rows[slots] = np.arange(len(slots))
        conversations = conversations[slots]
        times = np.concatenate([segment.times for segment in segments])[slots]
        lengths = np.concatenate([segment.lengths for segment in segments], dtype=np.float32)[slots]
        opens = conversations == NO_CONVERSATION
        opens[0] = True
        opens[1:] |= (conversations[1:] != conversations[:-1]) | (abs(times[1:] - times[:-1]) > SITTING_GAP_SECONDS)
        return cls(slots, rows, positions[slots], times, lengths, opens.cumsum() - 1)
