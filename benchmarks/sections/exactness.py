"""Whether other users' rows push a user's own out of the results.

Each side first answers with no approximate index and only the corpus in its database, which is its exact top ten. Other
users then get near-copies of every memory (see `copies`), the side's own indexes are built again, and it answers the
same questions. This is a hard case for a shared approximate index: unrelated rows would cost the peers far less.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from benchmarks import copies, database, workloads
from benchmarks.bench import Bench, in_turn
from benchmarks.corpus import take
from benchmarks.results import Row, Unit, overlap, p50
from benchmarks.system import TOP_K, Side, batched
from benchmarks.workloads import Answer

ROWS = 100_000
QUESTIONS, PER_ROUND = 200, 25

_APPROXIMATE_INDEXES = "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef ~ 'USING (hnsw|ivfflat)'"


async def measure(bench: Bench) -> list[Row]:
    # Hindsight gives each user indexes of their own, so it has no shared one to test.
    bench = replace(bench, peers=[name for name in bench.peers if name != "hindsight"])
    asks = take(bench.corpus.unique_questions(), QUESTIONS)
    users, originals = len(bench.corpus.notes), sum(map(len, bench.corpus.notes.values()))
    times = max(1, round(bench.scaled(ROWS) / originals))
    exact: dict[str, list[Answer]] = {}
    actual: dict[str, list[Answer]] = defaultdict(list)

    async def crowd(side: Side, copy: Callable[[], Awaitable[object]]) -> None:
        async with _without_approximate_indexes(side):
            exact[side.name] = await side.run(workloads.search, asks)
            await copy()
        await database.settle(side.database_url)

    async with bench.forgetwell() as (server, ours):
        await crowd(
            ours, partial(copies.add_users, ours, "copy", users=users * times, memories_each=originals // users)
        )
        await server.restart()  # or it would answer from what it cached before the copies
        async with bench.peers_beside(ours) as peers:
            for peer in peers:
                await crowd(peer, partial(copies.copy_users, peer, times=times))
            for number, batch in enumerate(batched(asks, PER_ROUND)):
                for side in in_turn([ours, *peers], number):
                    actual[side.name] += await side.run(workloads.search, batch)

    among = f"among {originals * times:,} near-copies"
    shares = {name: overlap(exact[name], answers) for name, answers in actual.items()}
    return [
        Row(f"Top {TOP_K} shared with exact search, {among}", Unit.SHARE, shares, target=1),
        Row(f"Recall p50, {among}", Unit.MS, {name: p50(a.ms for a in answers) for name, answers in actual.items()}),
    ]


@asynccontextmanager
async def _without_approximate_indexes(side: Side) -> AsyncIterator[None]:
    async with database.connect(side.database_url) as connection:
        indexes = await connection.fetch(_APPROXIMATE_INDEXES)
    await database.execute(side.database_url, *(f"DROP INDEX {name}" for name, _ in indexes))
    yield
    await database.execute(side.database_url, *(definition for _, definition in indexes))
