"""The timed loops, the same for every system. The peers' environment imports this too: standard library only."""

import asyncio
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from benchmarks.system import Ask, Note, System, batched


class Answer(NamedTuple):
    ids: list[str]
    ms: float
    ms_without_embedding: float


class Erasure(NamedTuple):
    delete_ms: float
    total_ms: float


def ms_since(start: float) -> float:
    return (perf_counter() - start) * 1000


async def load(system: System, notes_by_user: Mapping[str, Sequence[Note]]) -> None:
    for user, notes in notes_by_user.items():
        await system.load(user, notes)


async def add(system: System, user: str, notes: Sequence[Note], batch_size: int) -> None:
    for batch in batched(notes, batch_size):
        await system.add(user, batch)


async def search(system: System, asks: Sequence[Ask]) -> list[Answer]:
    """One at a time."""
    answers = []
    for ask in asks:
        start = perf_counter()
        found = await system.search(ask)
        ms = ms_since(start)
        answers.append(Answer(found.ids, ms, ms - found.embedding_seconds * 1000))
    return answers


async def search_after_writes(system: System, asks: Sequence[Ask], notes: Sequence[Note]) -> list[Answer]:
    """Each search starts as soon as a write to its user is acknowledged. Only the search is timed."""
    answers = []
    for ask, note in zip(asks, notes, strict=True):
        await system.add(ask.user, [note])
        answers += await search(system, [ask])
    for user in {ask.user for ask in asks}:
        await system.until_embedded(user)
    return answers


async def searches_per_second(system: System, asks: Sequence[Ask], callers: int) -> float:
    remaining = iter(asks)

    async def caller() -> None:
        for ask in remaining:
            await system.search(ask)

    start = perf_counter()
    await asyncio.gather(*(caller() for _ in range(callers)))
    return len(asks) / (perf_counter() - start)


async def adds_per_second(system: System, user: str, notes: Sequence[Note], batch_size: int) -> float:
    """One caller, from its first write until the last note is embedded."""
    start = perf_counter()
    await add(system, user, notes, batch_size)
    await system.until_embedded(user)
    return len(notes) / (perf_counter() - start)


async def erase(system: System, user: str, probe: str) -> Erasure:
    """`probe` is a query that finds something of the user's, and must find nothing afterwards."""
    start = perf_counter()
    delete = await system.prepare_erasure(user)
    prepared = perf_counter()
    await delete()
    erasure = Erasure(ms_since(prepared), ms_since(start))
    if (await system.search(Ask(user, probe))).ids:
        raise RuntimeError(f"{user} still has memories after an erasure.")
    return erasure
