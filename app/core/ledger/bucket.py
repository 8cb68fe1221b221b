"""The ledger in S3-compatible storage: an object for each entry, so that servers need no lock between them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar
from uuid import UUID

from obstore.exceptions import BaseError
from obstore.store import S3Store

from app.core.ledger.lines import Key, Lines, key_of
from app.core.ledger.models import LedgerEntry

T = TypeVar("T")
V = TypeVar("V")

REQUESTS_AT_ONCE = 16

_NAME = re.compile(r"([0-9a-f]{32})/([0-9a-f]{32})\.json")


def _name(key: Key) -> str:
    return f"{key[0].hex}/{key[1].hex}.json"


@contextmanager
def _failing_like_a_file() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from None


async def _for_each(request: Callable[[T], Awaitable[V]], items: Iterable[T]) -> list[V]:
    waiting, answers = list(items), []
    for start in range(0, len(waiting), REQUESTS_AT_ONCE):
        answers += await asyncio.gather(*map(request, waiting[start : start + REQUESTS_AT_ONCE]))
    return answers


class LedgerBucket:
    def __init__(self, url: str, lines: Lines) -> None:
        self.location = url
        self._lines = lines
        with _failing_like_a_file():
            # The endpoint and the credentials come from the usual AWS_* variables.
            self._store = S3Store.from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)})

    async def create(self) -> None:
        """A prefix needs no making."""

    async def identify(self) -> bytes:
        return self.location.rstrip("/").encode()

    async def append(self, entries: Sequence[LedgerEntry]) -> None:
        with _failing_like_a_file():
            await _for_each(
                lambda entry: self._store.put_async(_name(key_of(entry)), self._lines.write(entry)), entries
            )

    async def read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        with _failing_like_a_file():
            names = (_NAME.fullmatch(each["path"]) for each in await self._store.list().collect_async())
            held = {(UUID(name[1]), UUID(name[2])) for name in names if name}
            return held, await _for_each(self._get, filter(is_wanted, held))

    async def _get(self, key: Key) -> LedgerEntry:
        line = await (await self._store.get_async(_name(key))).bytes_async()
        return self._lines.read(bytes(line), f"{self.location}: the object {_name(key)}")
