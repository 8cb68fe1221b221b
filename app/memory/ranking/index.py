"""One space's memories, ready to be searched: positions, term hashes and vectors, and never text."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from app.memory.ranking.arrays import Floats, Ints, Mask, join, split, take
from app.memory.ranking.layout import Layout, reading_order
from app.memory.ranking.segment import Entry, Segment, stack

# Each segment adds to the cost of a search, and a write copies a whole one.
_SMALL_SEGMENT, _LARGE_SEGMENT = 1024, 8192
_DERIVED_BYTES_PER_ROW = 64

SPAN = 2**48

T = TypeVar("T")


def span_positions(positions: Sequence[Ints]) -> Ints:
    """Each space's positions, as `SpaceIndex.spanning` numbers them."""
    return np.concatenate([np.empty(0, np.int64), *(each + number * SPAN for number, each in enumerate(positions))])


class _Arrangement(NamedTuple):
    layout: Layout
    segments: list[tuple[Segment, Ints]]  # each with the rows of its memories


class SpaceIndex:
    """Searches answer in rows of `layout`. Not safe to change while another thread reads."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def spanning(cls, indexes: Sequence["SpaceIndex"]) -> "SpaceIndex":
        """Several spaces as one, without copying their vectors. The nth one's positions are raised by n × `SPAN`."""
        if len(indexes) == 1:
            return indexes[0]
        whole = cls()
        whole._segments = [
            replace(segment, headers=segment.headers._replace(positions=segment.headers.positions + number * SPAN))
            for number, index in enumerate(indexes)
            for segment in index._segments
        ]
        return whole

    def __len__(self) -> int:
        return sum(map(len, self._segments))

    @property
    def pending(self) -> int:
        """How many memories have no vectors yet."""
        return len(self) - sum(int(np.count_nonzero(segment.headers.chunk_counts)) for segment in self._segments)

    @property
    def nbytes(self) -> int:
        return sum(segment.nbytes for segment in self._segments) + _DERIVED_BYTES_PER_ROW * len(self)

    @property
    def layout(self) -> Layout:
        return self.derived(SpaceIndex._arrange).layout

    def put(self, entries: Iterable[Entry]) -> None:
        """Add memories, replacing any at the same positions."""
        latest = list({entry.position: entry for entry in entries}.values())
        for start in range(0, len(latest), _LARGE_SEGMENT):
            self._add(Segment.of(latest[start : start + _LARGE_SEGMENT]))

    def keep(self, positions: np.ndarray) -> None:
        """Drop every memory that is not at one of these positions."""
        self._filter(lambda held: np.isin(held, positions))

    def find(self, terms: Sequence[int]) -> list[Ints]:
        """For each term, the rows that have it."""
        wanted = np.array(terms, np.int32)
        found = [segment.find(wanted, rows) for segment, rows in self.derived(SpaceIndex._arrange).segments]
        return found[0] if len(found) == 1 else [np.concatenate(parts) for parts in zip(*found, strict=True)]

    def similarities(self, vector: Floats) -> Floats:
        """Each memory's cosine with a unit vector, or NaN while it is pending."""
        layout, segments = self.derived(SpaceIndex._arrange)
        half, found = vector.astype(np.float16), np.empty(len(layout.positions), np.float32)
        for segment, rows in segments:
            found[rows] = segment.similarities(half)
        return found

    def vectors(self, rows: Ints) -> Floats:
        """A vector for each embedded memory at these rows, in no particular order."""
        layout, segments = self.derived(SpaceIndex._arrange)
        chosen = np.zeros(len(layout.positions), np.bool_)
        chosen[rows] = True
        return stack([segment.last_chunks(chosen.take(own_rows).nonzero()[0]) for segment, own_rows in segments])

    def derived(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(index, *arguments)`, kept until the index changes."""
        key = compute, arguments
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        result: T = self._derived[key]
        return result

    def _arrange(self) -> _Arrangement:
        headers = join(*(segment.headers for segment in self._segments))
        order = reading_order(headers)
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        placed = list(zip(self._segments, split(rows, self._segments), strict=True))
        return _Arrangement(Layout.of(take(headers, order)), placed)

    def _add(self, new: Segment) -> None:
        self._filter(lambda held: np.isin(held, new.headers.positions, invert=True, kind="sort"))
        self._append(new)

    def _filter(self, kept: Callable[[Ints], Mask]) -> None:
        self._derived.clear()
        # Each old segment is let go as soon as it is copied, so that memory never doubles.
        old, self._segments = self._segments, []
        while old:
            segment = old.pop(0)
            if segment := segment.where(kept(segment.headers.positions)):
                self._append(segment)

    def _append(self, segment: Segment) -> None:
        while self._segments and _worth_merging(len(self._segments[-1]), len(segment)):
            segment = self._segments.pop() + segment
        self._segments.append(segment)


def _worth_merging(older: int, newer: int) -> bool:
    return older + newer <= _SMALL_SEGMENT or (older + newer <= _LARGE_SEGMENT and older <= 2 * newer)
