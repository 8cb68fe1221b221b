"""Whether other users' rows push a user's own out of the results.

Each side first answers with no approximate index and only the corpus in its database, which is its exact top ten. Other
users then get near-copies of every memory (see `copies`), the side's own indexes are built again, and it answers the
same questions. This is a hard case for a shared approximate index: unrelated rows would cost the peers far less.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks import copies, database, workloads
from benchmarks.bench import Bench, in_turn
from benchmarks.corpus import take
from benchmarks.results import Row, Unit, overlap, p50
from benchmarks.system import TOP_K, Side, batched

ROWS = 100_000
QUESTIONS, PER_ROUND = 200, 25

_APPROXIMATE_INDEXES = "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef ~ 'USING (hnsw|ivfflat)'"


async def measure(bench: Bench) -> list[Row]:
    asks = take(bench.corpus.unique_questions(), QUESTIONS)
    users, originals = len(bench.corpus.notes), sum(map(len, bench.corpus.notes.values()))
    times = max(1, round(bench.scaled(ROWS) / originals))
    exact = {}
    async with bench.field() as field:
        for side in field.sides:
            async with _without_approximate_indexes(side):
                exact[side.name] = await side.run(workloads.search, asks)
                if side is field.ours:
                    await copies.add_users(field.ours, "copy", users=users * times, memories_each=originals // users)
                else:
                    await copies.copy_users(side, times=times)
            await database.settle(side.database_url)
        await field.server.restart()  # or it would answer from what it cached before the copies

        actual: dict[str, list[workloads.Answer]] = {name: [] for name in exact}
        for number, batch in enumerate(batched(asks, PER_ROUND)):
            for side in in_turn(field.sides, number):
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
