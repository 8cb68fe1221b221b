"""One space's memories, ready to be searched: positions, term hashes and vectors, and never text."""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np

from app.memory.ranking.layout import Layout
from app.memory.ranking.segment import Entry, Floats, Ints, Mask, Postings, Segment

# Each segment adds to the cost of a search, and a write copies a whole one.
_SMALL_SEGMENT, _LARGE_SEGMENT = 1024, 8192
_LAYOUT_BYTES_PER_ROW = 64


class SpaceIndex:
    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._layout: Layout | None = None

    def __len__(self) -> int:
        return sum(map(len, self._segments))

    @property
    def pending(self) -> int:
        """How many memories have no vectors yet."""
        return sum(segment.pending for segment in self._segments)

    @property
    def nbytes(self) -> int:
        return sum(segment.nbytes for segment in self._segments) + _LAYOUT_BYTES_PER_ROW * len(self)

    def put(self, entries: Iterable[Entry]) -> None:
        """Add memories, replacing any at the same positions."""
        latest = list({entry.position: entry for entry in entries}.values())
        for start in range(0, len(latest), _LARGE_SEGMENT):
            self._add(Segment.of(latest[start : start + _LARGE_SEGMENT]))

    def keep(self, positions: np.ndarray) -> None:
        """Drop every memory that is not at one of these positions."""
        self._filter(lambda held: np.isin(held, positions))

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            self._layout = Layout.of(self._segments)
        return self._layout

    def find(self, terms: Ints) -> Postings:
        """Where these terms occur, by row of the layout. Each term is given as its index in `terms`."""
        offsets = accumulate(map(len, self._segments), initial=0)
        found = [segment.find(terms) for segment in self._segments]
        slots = np.concatenate([part.rows + offset for part, offset in zip(found, offsets, strict=False)])
        return Postings(
            np.concatenate([part.terms for part in found]),
            self.layout.rows.take(slots),
            np.concatenate([part.counts for part in found]),
        )

    def similarities(self, vector: Floats) -> Floats:
        """The dot product of each row of the layout with a vector; -inf for those pending."""
        half = vector.astype(np.float16)
        return np.concatenate([segment.similarities(half) for segment in self._segments])[self.layout.slots]

    def _add(self, new: Segment) -> None:
        self._filter(lambda held: ~np.isin(held, new.positions))
        self._append(new)

    def _filter(self, kept: Callable[[Ints], Mask]) -> None:
        # Each old segment is let go as soon as it is copied, so that memory never doubles.
        old, self._segments, self._layout = self._segments, [], None
        while old:
            segment = old.pop(0)
            if segment := segment.where(kept(segment.positions)):
                self._append(segment)

    def _append(self, segment: Segment) -> None:
        while self._segments and _worth_merging(len(self._segments[-1]), len(segment)):
            segment = self._segments.pop() + segment
        self._segments.append(segment)


def _worth_merging(older: int, newer: int) -> bool:
    return older + newer <= _SMALL_SEGMENT or (older + newer <= _LARGE_SEGMENT and older <= 2 * newer)
