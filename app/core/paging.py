"""Keyset paging, both ways: the last page of a list costs what the first does."""

import base64
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar
from uuid import UUID

from sqlalchemy import ColumnElement, Select
from sqlalchemy.orm import InstrumentedAttribute

from app.core.errors import invalid
from app.core.limits import Limits

T = TypeVar("T")

DEFAULT_PAGE_ITEMS = 50


def encode_cursor(key: object) -> str:
    return base64.urlsafe_b64encode(str(key).encode()).decode()


def decode_cursor(cursor: str, kind: type[Any]) -> Any:
    try:
        key = kind(base64.urlsafe_b64decode(cursor).decode())
        if not isinstance(key, int) or 0 <= key < 2**63:
            return key
    except ValueError:
        pass
    raise invalid("The cursor is not one from this list. Pass a `pageInfo` cursor as it came.")


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    has_previous: bool
    has_next: bool


@dataclass(frozen=True)
class Window:
    """The part of a list that was asked for."""

    size: int
    from_end: bool
    after: str | None
    before: str | None

    @classmethod
    def of(cls, limits: Limits, first: int | None, after: str | None, last: int | None, before: str | None) -> Self:
        if first is not None and last is not None:
            raise invalid("Give `first` or `last`, not both.")
        size = first if first is not None else last if last is not None else DEFAULT_PAGE_ITEMS
        if size < 0:
            raise invalid("`first` and `last` cannot be negative.")
        if first is not None or last is not None:
            limits.check("The page size", size, "max_page_items")
        return cls(size, last is not None or (first is None and before is not None and after is None), after, before)

    def narrow(
        self, query: Select[T], key: InstrumentedAttribute[Any] | ColumnElement[Any], *, descending: bool = False
    ) -> Select[T]:
        """Select the window, nearest row first, and one row more to learn whether the list goes on."""
        low, high = (self.before, self.after) if descending else (self.after, self.before)
        if low is not None:
            query = query.where(key > decode_cursor(low, key.type.python_type))
        if high is not None:
            query = query.where(key < decode_cursor(high, key.type.python_type))
        return query.order_by(key.desc() if descending != self.from_end else key).limit(self.size + 1)

    def cut(self, keys: Sequence[UUID]) -> Page[UUID]:
        """The same window, of a sorted list that is already in memory."""
        start = 0 if self.after is None else bisect_right(keys, decode_cursor(self.after, UUID))
        end = len(keys) if self.before is None else bisect_left(keys, decode_cursor(self.before, UUID))
        return self.page(keys[start:end][::-1] if self.from_end else keys[start:end])

    def page(self, found: Sequence[T]) -> Page[T]:
        """Turn what `narrow` selected into a page in list order."""
        rows, more = found[: self.size], len(found) > self.size
        if self.from_end:
            return Page(rows[::-1], has_previous=more, has_next=self.before is not None)
        return Page(rows, has_previous=self.after is not None, has_next=more)
