"""Whether some receipts form an unbroken chain. The server and the offline command both ask this."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from app.privacy.receipts.signing import hash_of


class ChainProblem(StrEnum):
    MISSING = "MISSING"
    ALTERED = "ALTERED"
    FORKED = "FORKED"


class Link(NamedTuple):
    sequence: int
    hash: str | None
    """None if its signature does not hold."""
    previous_hash: str | None

    @classmethod
    def of(cls, jws: str, claims: Any) -> Self:
        """A copy, as with names, stands in the chain for its original."""
        return cls(claims["chain"]["sequence"], claims.get("copyOf") or hash_of(jws), claims["chain"]["previousHash"])


@dataclass(frozen=True, order=True)
class Break:
    first: int
    last: int
    problem: ChainProblem

    def __str__(self) -> str:
        if self.first < self.last:
            return f"Receipts {self.first} to {self.last} are missing."
        return f"Receipt {self.first} {_WORDS[self.problem]}."


_WORDS = {
    ChainProblem.MISSING: "is missing",
    ChainProblem.ALTERED: "is not the one that was issued",
    ChainProblem.FORKED: "exists in two versions",
}


def find_breaks(links: Iterable[Link], *, first: int, head: tuple[int, str | None] | None = None) -> list[Break]:
    """From number `first` on. `head` is the number and hash of the newest receipt, where that is known."""
    held: defaultdict[int, set[str | None]] = defaultdict(set)
    vouched: defaultdict[int, set[str | None]] = defaultdict(set, {head[0]: {head[1]}} if head else {})
    for link in links:
        held[link.sequence].add(link.hash)
        if link.hash:
            vouched[link.sequence - 1].add(link.previous_hash)
    breaks, expected = [], first
    for sequence, hashes in sorted(held.items()):
        if sequence > expected:
            breaks.append(Break(expected, sequence - 1, ChainProblem.MISSING))
        if len(hashes - {None}) > 1:
            breaks.append(Break(sequence, sequence, ChainProblem.FORKED))
        elif None in hashes or not vouched[sequence] <= hashes:
            breaks.append(Break(sequence, sequence, ChainProblem.ALTERED))
        expected = sequence + 1
    if head and head[0] >= expected:
        breaks.append(Break(expected, head[0], ChainProblem.MISSING))
    return breaks
