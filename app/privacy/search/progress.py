"""How far a search by name has come. It is a row, so any server can report on a search that another one runs."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import TypeVar
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from app.core import fence
from app.core.bus import Bus, announce
from app.core.context import Context
from app.core.errors import not_found
from app.core.logs import log
from app.core.models import now
from app.core.registry import STORES
from app.privacy.models import SearchProgress
from app.privacy.search.scan import Scan

S = TypeVar("S", bound=Scan)

REPORT_SECONDS = 0.25
SILENCE = timedelta(seconds=30)
"""After this long without a report, a search's server has died, or the search was never started."""


class ErasurePhase(StrEnum):
    WAITING = "WAITING"
    SEARCHING = "SEARCHING"
    DONE = "DONE"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Progress:
    phase: ErasurePhase
    rows_read: int
    rows_expected: int

    @property
    def has_ended(self) -> bool:
        return self.phase in (ErasurePhase.DONE, ErasurePhase.FAILED)


class Tracker:
    def __init__(self) -> None:
        self.scan: Scan | None = None
        self.rows_expected = 0

    def follow(self, scan: S) -> S:
        self.scan = scan
        return scan

    def progress(self, ending: ErasurePhase | None = None) -> Progress:
        phase = ending or (ErasurePhase.SEARCHING if self.scan else ErasurePhase.WAITING)
        rows_read = self.scan.rows_read if self.scan else 0
        expected = max(self.rows_expected, rows_read)
        return Progress(phase, rows_read, rows_read if phase is ErasurePhase.DONE else expected)


def _row_id(ctx: Context, key: str) -> UUID:
    ctx.caller.require_eraser()
    ctx.limits.check_label("progressKey", key)
    return UUID(bytes=ctx.caller.keys.hash("progress", key))


@asynccontextmanager
async def tracking(ctx: Context, key: str | None) -> AsyncIterator[Tracker]:
    """With a key, the block's progress is reported under it, until and including how it ended."""
    tracker = Tracker()
    if key is None:
        yield tracker
        return
    row_id, ending, has_ended = _row_id(ctx, key), ErasurePhase.FAILED, asyncio.Event()
    tracker.rows_expected = await _estimate_rows(ctx)

    async def keep_reporting() -> None:
        while not has_ended.is_set():
            await _report(ctx, row_id, tracker.progress())
            with suppress(TimeoutError):
                await asyncio.wait_for(has_ended.wait(), REPORT_SECONDS)
        await _report(ctx, row_id, tracker.progress(ending))

    reporting = asyncio.create_task(keep_reporting())
    try:
        yield tracker
        ending = ErasurePhase.DONE
    finally:
        has_ended.set()
        await reporting


async def _estimate_rows(ctx: Context) -> int:
    """The planner's guess, since counting would take half as long as the search. A policy would only confuse it."""
    each = (
        f"SELECT FROM {store.name} WHERE org_id = '{ctx.caller.org_id}'" for store in STORES.values() if store.content
    )
    async with ctx.runtime.db.as_owner() as driver:
        plan = await driver.fetchval(f"EXPLAIN (FORMAT JSON) {' UNION ALL '.join(each)}")
    return int((json.loads(plan) if isinstance(plan, str) else plan)[0]["Plan"]["Plan Rows"])


async def _report(ctx: Context, row_id: UUID, progress: Progress) -> None:
    values = {**vars(progress), "created_at": now()}
    upsert = insert(SearchProgress).values(id=row_id, **values)
    try:
        async with ctx.runtime.db.begin(ctx.caller, lock=fence.PASS) as tx:
            await tx.execute(upsert.on_conflict_do_update(index_elements=["org_id", "id"], set_=values))
            await announce(tx, row_id)
    except Exception:  # the search matters more than the news of it
        log.exception("Could not report a search's progress")


async def find_progress(ctx: Context, key: str) -> Progress | None:
    query = select(SearchProgress).where(SearchProgress.id == _row_id(ctx, key))
    async with ctx.read() as tx:
        if (row := await tx.scalar(query)) is None:
            return None
    progress = Progress(ErasurePhase(row.phase), row.rows_read, row.rows_expected)
    is_silent = not progress.has_ended and row.created_at + SILENCE < now()
    return Progress(ErasurePhase.FAILED, row.rows_read, row.rows_expected) if is_silent else progress


async def follow_progress(ctx: Context, key: str) -> AsyncGenerator[Progress, None]:
    """Each change, until the search ends. It may be started a moment after this."""
    last, gives_up_at = None, now() + SILENCE
    with ctx.use(Bus).listening(_row_id(ctx, key)) as changed:
        while True:
            changed.clear()
            progress = await find_progress(ctx, key)
            if progress is None and now() >= gives_up_at:
                raise not_found(SearchProgress.__store__.noun)
            if progress and progress != last:
                yield (last := progress)
                if progress.has_ended:
                    return
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), SILENCE.total_seconds())
