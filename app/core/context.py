"""One request or job: its caller, its transactions, and the process's shared parts."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any, TypeVar, cast
from uuid import UUID

from strawberry.dataloader import DataLoader

from app.core import audit_trail, fence
from app.core.caller import Caller
from app.core.database import Database, Tx
from app.core.errors import not_found
from app.core.models import TenantRow
from app.core.registry import STORES
from app.settings import Settings

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound=TenantRow)


class Runtime:
    """What a process builds once. Parts are found by their class, so this module imports none of them."""

    def __init__(self, settings: Settings, db: Database, *parts: object) -> None:
        self.settings = settings
        self.db = db
        self._parts: dict[type, object] = {type(part): part for part in parts}

    def use(self, kind: type[T]) -> T:
        return cast(T, self._parts[kind])


class Context:
    def __init__(self, runtime: Runtime, caller: Caller, failures: int = 0) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.limits = runtime.db.limits
        self.use = runtime.use
        self.caller = caller
        self.failures = failures
        """For a job, how many of its attempts have failed."""
        self.timings: dict[str, float] = {}
        """Seconds by step, for the `Server-Timing` header."""
        self.before_sending: Callable[[Tx], Awaitable[None]] | None = None
        """Run before each attempt at a model call. It raises if the text that would be sent has been erased."""
        self.new_session: str | None = None
        """What the response sets the session's cookie to."""
        self._loaders: dict[Hashable, DataLoader[Any, Any]] = {}
        self._audited: set[UUID] = set()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Tx]:
        async with self.runtime.db.begin(self.caller, lock=None) as tx:
            yield tx
        if self._unaudited(tx):
            async with self.write() as audit:
                audit.end_users_read = tx.end_users_read

    @asynccontextmanager
    async def write(self, lock: Callable[[UUID], str] = fence.try_writing) -> AsyncIterator[Tx]:
        # What was loaded before a write may be out of date after it.
        self.forget_loaded()
        async with self.runtime.db.begin(self.caller, lock=lock(self.caller.org_id)) as tx:
            yield tx
            if end_user_ids := self._unaudited(tx):
                targets = map(STORES["end_users"].format_id, sorted(end_user_ids))
                await audit_trail.record(tx, audit_trail.AuditAction.END_USER_DATA_READ, *targets)
        self._audited |= end_user_ids
        for callback in tx.after_commit:
            if work := callback(self):
                await work

    def over_organization(self) -> "Context":
        return Context(self.runtime, self.caller.over_organization())

    def forget_loaded(self) -> None:
        self._loaders.clear()

    def _unaudited(self, tx: Tx) -> set[UUID]:
        """The end users whose data a member has just read for the first time in this request."""
        return tx.end_users_read - self._audited if self.caller.member_id else set()

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.timings[step] = time.perf_counter() - started

    def load(self, fetch: Callable[..., Awaitable[dict[K, T]]], key: K, *shared: Hashable) -> Awaitable[T | None]:
        """Batch with this request's other loads into one `fetch(tx, keys, *shared)`."""
        loader = self._loaders.get((fetch, shared))
        if loader is None:
            loader = self._loaders[fetch, shared] = DataLoader(partial(self._batch, fetch, shared))
        return loader.load(key)

    async def _batch(
        self, fetch: Callable[..., Awaitable[dict[K, T]]], shared: tuple[Hashable, ...], keys: list[K]
    ) -> list[T | None]:
        async with self.read() as tx:
            found = await fetch(tx, keys, *shared)
        return [found.get(key) for key in keys]

    async def find(self, model: type[R], row_id: UUID | None) -> R | None:
        fetch: Callable[..., Awaitable[dict[UUID, Any]]] = _rows_by_id
        return None if row_id is None else await self.load(fetch, row_id, model)

    async def get(self, model: type[R], row_id: UUID) -> R:
        row = await self.find(model, row_id)
        if row is None:
            raise not_found(model.__store__.noun)
        return row


async def _rows_by_id(tx: Tx, ids: Sequence[UUID], model: type[R]) -> dict[UUID, R]:
    return {row.id: row for row in await tx.list_rows(model, ids)}
