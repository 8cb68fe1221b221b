"""An immutable run of memories, held as arrays. A write copies one short segment and leaves the others alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np
import simsimd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NO_CONVERSATION = 0


class Entry(NamedTuple):
    """All that ranking knows of one memory."""

    position: int  # its identity in the space, increasing in the order stored
    conversation: UUID | None  # None for a fact
    occurred_at: float  # Unix seconds
    terms: Sequence[int]
    vectors: np.ndarray | None  # one unit-length row for each chunk; None while pending


class Postings(NamedTuple):
    """Parallel arrays: which term occurs in which row, and how often. Sorted by term."""

    terms: Ints
    rows: Ints
    counts: Ints

    def take(self, which: Ints | Mask) -> "Postings":
        return Postings(self.terms[which], self.rows[which], self.counts[which])


@dataclass(frozen=True, slots=True)
class Segment:
    positions: Ints
    conversations: Ints
    times: Floats
    lengths: Ints
    postings: Postings
    vectors: Floats  # one row for each chunk
    owners: Ints  # the memory that each chunk belongs to

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        rows = np.arange(len(entries), dtype=np.int32)
        lengths = np.array([len(entry.terms) for entry in entries], np.int32)
        terms = np.fromiter(chain.from_iterable(entry.terms for entry in entries), np.int64)
        pairs, counts = np.unique(terms << 32 | rows.repeat(lengths), return_counts=True)
        return cls(
            positions=np.array([entry.position for entry in entries], np.int64),
            conversations=np.array([_conversation_code(entry.conversation) for entry in entries], np.int64),
            times=np.array([entry.occurred_at for entry in entries], np.float64),
            lengths=lengths,
            postings=Postings(
                (pairs >> 32).astype(np.int32), pairs.astype(np.int32), counts.clip(max=255).astype(np.uint8)
            ),
            vectors=_stack([entry.vectors for entry in entries if entry.vectors is not None]),
            owners=rows.repeat([0 if entry.vectors is None else len(entry.vectors) for entry in entries]),
        )

    def __len__(self) -> int:
        return len(self.positions)

    def __add__(self, other: "Segment") -> "Segment":
        shifted = other.postings._replace(rows=other.postings.rows + len(self))
        postings = Postings(*map(np.concatenate, zip(self.postings, shifted, strict=True)))
        return Segment(
            positions=np.concatenate((self.positions, other.positions)),
            conversations=np.concatenate((self.conversations, other.conversations)),
            times=np.concatenate((self.times, other.times)),
            lengths=np.concatenate((self.lengths, other.lengths)),
            postings=postings.take(postings.terms.argsort(kind="stable")),  # linear, on two sorted runs
            vectors=_stack([self.vectors, other.vectors]),
            owners=np.concatenate((self.owners, other.owners + len(self))),
        )

    def where(self, kept: Mask) -> "Segment":
        if kept.all():
            return self
        renumbered = kept.cumsum(dtype=np.int32) - 1
        postings, chunks = self.postings.take(kept.take(self.postings.rows)), kept[self.owners]
        return Segment(
            positions=self.positions[kept],
            conversations=self.conversations[kept],
            times=self.times[kept],
            lengths=self.lengths[kept],
            postings=postings._replace(rows=renumbered.take(postings.rows)),
            vectors=self.vectors[chunks],
            owners=renumbered[self.owners[chunks]],
        )

    @property
    def pending(self) -> int:
        return len(self) - int(np.count_nonzero(np.bincount(self.owners)))

    @property
    def nbytes(self) -> int:
        columns = self.positions, self.conversations, self.times, self.lengths, self.vectors, self.owners
        return sum(array.nbytes for array in (*columns, *self.postings))

    def find(self, terms: Ints) -> Postings:
        """The postings of these terms, each term given as its index in `terms`."""
        starts, ends = self.postings.terms.searchsorted(terms), self.postings.terms.searchsorted(terms, "right")
        sizes = ends - starts
        found = np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)
        return Postings(np.arange(len(terms)).repeat(sizes), self.postings.rows[found], self.postings.counts[found])

    def similarities(self, vector: Floats) -> Floats:
        """Each memory's dot product with a float16 vector: that of its best chunk, or -inf while it is pending."""
        best = np.full(len(self), -np.inf)
        if len(self.vectors):
            # numpy has no fast float16 product, and float32 takes twice the memory and more time.
            np.maximum.at(best, self.owners, np.asarray(simsimd.cdist(vector[None], self.vectors, "dot"))[0])
        return best


def _conversation_code(conversation: UUID | None) -> int:
    """61 bits of the id: enough to tell a space's conversations apart without a table of them."""
    return NO_CONVERSATION if conversation is None else hash(conversation) + 1


def _stack(blocks: Sequence[Floats]) -> Floats:
    filled = [block for block in blocks if len(block)]
    return np.concatenate(filled, dtype=np.float16) if filled else np.empty((0, 0), np.float16)
