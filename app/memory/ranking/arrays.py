"""Array types, and tables: named tuples of parallel arrays."""

from collections.abc import Iterable, Sized
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Table = TypeVar("Table", bound=tuple[np.ndarray, ...])


def take(table: Table, rows: Ints) -> Table:
    return type(table)(*[column.take(rows, axis=-1) for column in table])


def join(*tables: Table) -> Table:
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def split(items: Ints, groups: Iterable[Sized]) -> list[Ints]:
    """Cut the items into pieces as long as the groups."""
    return [items[start:end] for start, end in pairwise(accumulate(map(len, groups), initial=0))]


def flags(size: int, found: Iterable[Ints], value: float = 1) -> Floats:
    """Zeros, with the value at all of these rows."""
    flagged = np.zeros(size, np.float32)
    for rows in found:
        flagged[rows] = value
    return flagged
