"""Each space's search index, kept in memory between recalls.

An index holds positions, times, vectors and term hashes, never text. It is checked against the space's row on every
use and brought up to date with just what changed, so it is right whichever process wrote.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Container, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeVar
from uuid import UUID

import numpy as np
from cachetools import TTLCache
from numpy.typing import NDArray
from sqlalchemy import ARRAY, BigInteger, ColumnElement, Uuid, bindparam, case, func, select, true

from app.core.database import Tx, among
from app.core.fairness.pacing import paced
from app.core.metrics import INDEX_LOOKUPS
from app.core.prepared import Prepared
from app.memory.models import Memory, Space
from app.memory.ranking import Entry, SpaceIndex
from app.settings import Settings

T = TypeVar("T")

IDLE_SECONDS = 600
LOAD_BATCH = 512
OFF_LOOP_SIZE = 5_000
"""Searching an index larger than this would hold up other requests, so it goes to a thread."""
_ENTRY_OVERHEAD_BYTES = 4_096

ENTRIES = select(
    Memory.position,
    Memory.version,
    Memory.conversation_id,
    Memory.occurred_at,
    Memory.valid_to,
    Memory.terms,
    case((Memory.embedding_model == bindparam("model"), Memory.vectors)).label("vectors"),
)
_BEHIND = (
    func.unnest(bindparam("spaces", type_=ARRAY(Uuid)), bindparam("versions", type_=ARRAY(BigInteger)))
    .table_valued("id", "version")
    .render_derived()
)
_BATCH = (
    ENTRIES.where(Memory.space_id == _BEHIND.c.id, Memory.version > _BEHIND.c.version)
    .order_by(Memory.version)
    .limit(LOAD_BATCH)
    .lateral()
)
# A space with nothing new gives one row of NULLs, and one that the caller has just lost sight of gives none.
_CHANGED = Prepared(
    select(_BEHIND.c.id.label("space_id"), _BATCH)
    .select_from(_BEHIND.outerjoin(_BATCH, true()))
    .where(select(Space.id).where(Space.id == _BEHIND.c.id).scalar_subquery().is_not(None))
)


def entry_of(row: Any) -> Entry:
    vectors = row.vectors and np.array([chunk.to_numpy() for chunk in row.vectors])
    ends_at = row.valid_to and row.valid_to.timestamp()
    return Entry(row.position, row.conversation_id, row.occurred_at.timestamp(), row.terms, vectors, ends_at)


async def list_positions(
    tx: Tx, spaces: Iterable[Space], conditions: Iterable[ColumnElement[bool]] = ()
) -> dict[UUID, NDArray[np.int64]]:
    """For each of the spaces that the caller still sees."""
    held = select(func.array_agg(Memory.position)).where(Memory.space_id == Space.id, *conditions).scalar_subquery()
    found = await tx.execute(select(Space.id, held).where(among(Space.id, (space.id for space in spaces))))
    return {space_id: np.array(positions or (), dtype=np.int64) for space_id, positions in found}


@dataclass
class GuardedIndex:
    """An index must not change while a thread searches it."""

    index: SpaceIndex = field(default_factory=SpaceIndex)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@asynccontextmanager
async def _locked(guarded: Iterable[GuardedIndex]) -> AsyncIterator[None]:
    """Everyone takes them in the order of `list_spaces`."""
    async with AsyncExitStack() as locks:
        for each in guarded:
            await locks.enter_async_context(each.lock)
        yield


async def search(guarded: Sequence[GuardedIndex], rank: Callable[[SpaceIndex], T]) -> T:
    """Rank several spaces as one, so that their scores compare."""
    async with _locked(guarded):
        index = SpaceIndex.spanning([each.index for each in guarded])
        return await asyncio.to_thread(rank, index) if len(index) > OFF_LOOP_SIZE else rank(index)


@dataclass(kw_only=True)
class CachedIndex(GuardedIndex):
    org_id: UUID
    model: str | None
    deletions: int
    version: int = 0
    is_dropped: bool = False
    """Then a recall that was still loading it must not put it back."""

    def is_current(self, space: Space) -> bool:
        return self.version >= space.version and self.deletions >= space.deletions


class IndexCache:
    def __init__(self, settings: Settings) -> None:
        self._indexes: TTLCache[UUID, CachedIndex] = TTLCache(
            settings.index_cache_mb * 2**20, IDLE_SECONDS, getsizeof=lambda it: it.index.nbytes + _ENTRY_OVERHEAD_BYTES
        )
        self._too_large: TTLCache[UUID, int] = TTLCache(1_000, 6 * IDLE_SECONDS)

    async def find(self, tx: Tx, spaces: Sequence[Space], model: str | None) -> list[GuardedIndex | None]:
        """Each space's index as of its row, or None for one that is too large to keep."""
        held = {space.id: self._open(space, model) for space in spaces if self._may_fit(space)}
        if stale := [space for space in spaces if space.id in held and not held[space.id].is_current(space)]:
            async with _locked([held[space.id] for space in stale]):
                await self._prune(tx, stale, held)
                await self._load(tx, stale, held, model)
        return [held[space.id] if space.id in held and self._keep(space, held[space.id]) else None for space in spaces]

    @property
    def bytes_held(self) -> int:
        return int(self._indexes.currsize)

    def _may_fit(self, space: Space) -> bool:
        return space.size < self._too_large.get(space.id, space.size + 1)

    def _open(self, space: Space, model: str | None) -> CachedIndex:
        cached = self._indexes.get(space.id)
        INDEX_LOOKUPS.labels("hit" if cached and cached.model == model else "miss").inc()
        if cached is None or cached.model != model:
            cached = self._indexes[space.id] = CachedIndex(org_id=space.org_id, model=model, deletions=space.deletions)
        return cached

    async def _prune(self, tx: Tx, spaces: Sequence[Space], held: dict[UUID, CachedIndex]) -> None:
        if shrunk := {space.id: space for space in spaces if held[space.id].deletions < space.deletions}:
            for space_id, positions in (await list_positions(tx, shrunk.values())).items():
                held[space_id].index.keep(positions)
                held[space_id].deletions = shrunk[space_id].deletions

    async def _load(self, tx: Tx, spaces: Sequence[Space], held: dict[UUID, CachedIndex], model: str | None) -> None:
        """A batch for every space in each statement. An index is shared, so one that is out of sight stays as it is."""
        while behind := {space.id: space for space in spaces if held[space.id].version < space.version}:
            versions, spaces = [held[space_id].version for space_id in behind], []
            found = await _CHANGED.all(tx, spaces=list(behind), versions=versions, model=model)
            async for space_id, batch in paced(groupby(found, lambda row: row.space_id)):
                space, cached = behind[space_id], held[space_id]
                rows = [row for row in batch if row.position is not None]
                # Not in a thread, whose allocator could not reuse the memory of the indexes that were evicted for it.
                cached.index.put([entry_of(row) for row in rows])
                cached.version = rows[-1].version if len(rows) == LOAD_BATCH else space.version
                if self._keep(space, cached):
                    spaces.append(space)

    def _keep(self, space: Space, cached: CachedIndex) -> bool:
        """Weighs it again, evicts others to fit, and restarts its idle time."""
        try:
            if not cached.is_dropped:
                self._indexes[space.id] = cached
        except ValueError:  # larger than the whole cache
            self._indexes.pop(space.id, None)
            self._too_large[space.id] = min(len(cached.index), space.size)
            return False
        return True

    def drop(self, space_id: UUID | None) -> None:
        """For the bus: a space from which something was erased, or None for all."""
        self._drop([space_id] if space_id else list(self._indexes))

    def drop_organizations(self, org_ids: Container[UUID]) -> None:
        self._drop([space_id for space_id, cached in self._indexes.items() if cached.org_id in org_ids])

    def _drop(self, space_ids: Iterable[UUID]) -> None:
        for space_id in space_ids:
            if cached := self._indexes.pop(space_id, None):
                cached.is_dropped = True

    async def keep_expiring(self) -> None:
        """The cache only expires entries when it is used, and an idle server must forget too."""
        while True:
            await asyncio.sleep(60)
            self._indexes.expire()
