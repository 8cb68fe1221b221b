"""Storing a reply's text while it arrives, so that a subscriber on any server can follow it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from sqlalchemy import bindparam, select, update

from app.agents.models import Run, RunStep
from app.agents.turn import Turn
from app.core.bus import announce
from app.core.prepared import Prepared

FLUSH_SECONDS = 0.05
_BACKING_OFF = 15
"""A busy server takes longer over each flush, and so makes fewer."""

_STILL_HELD = (
    select(Run.id).where(Run.id == RunStep.run_id, Run.lease_id == bindparam("lease")).with_for_update(read=True)
)
_GROW = Prepared(
    update(RunStep).where(RunStep.id == bindparam("step"), _STILL_HELD.exists()).values(text=bindparam("text"))
)


@asynccontextmanager
async def streaming_into(turn: Turn, step: RunStep) -> AsyncIterator[Callable[[str], None]]:
    """The first piece is stored at once, and later ones in batches. The caller stores the whole text at the end."""
    pieces: list[str] = []
    arrived, finished = asyncio.Event(), asyncio.Event()

    def add(piece: str) -> None:
        pieces.append(piece)
        arrived.set()

    async def flush() -> None:
        while await arrived.wait() and not finished.is_set():
            arrived.clear()
            started = time.perf_counter()
            async with turn.ctx.write() as tx:
                await _GROW.all(tx, step=step.id, lease=turn.run.lease_id, text="".join(pieces))
                await announce(tx, turn.run.id)
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    finished.wait(), min(max(FLUSH_SECONDS, _BACKING_OFF * (time.perf_counter() - started)), 1)
                )

    flushing = asyncio.create_task(flush())
    try:
        yield add
    finally:
        finished.set()
        arrived.set()
        await flushing
