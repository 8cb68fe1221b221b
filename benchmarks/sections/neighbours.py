"""What one organization's bulk write costs another.

Quiet and busy spells alternate. A busy one starts with the neighbour writing its largest batches back to back, and goes
on while they are embedded. Recalls are sent at a fixed rate, answered or not: a caller that waited for each answer
would meet a long stall only once, and hide it from the 95th percentile.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from itertools import cycle

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.client import Forgetwell
from benchmarks.corpus import Corpus
from benchmarks.results import Row, Unit, p50, p95
from benchmarks.system import Ask

ROUNDS = 3
BULK_NOTES, BULK_BATCH = 4_000, 1_000
RECALLS_PER_SECOND, SPELL_SECONDS = 40, 2.5
ADDS = 5
# "Not held up" needs a number. A wait behind the backlog would be many seconds.
EMBEDDED_WITHIN_MS = 1_000

BUSY, QUIET = "Beside a bulk write", "Quiet"


async def measure(bench: Bench) -> list[Row]:
    corpus, asks = bench.corpus, cycle(bench.corpus.unique_openings())
    samples: dict[str, list[float]] = defaultdict(list)
    async with bench.forgetwell() as (server, ours):
        neighbour = await server.create_organization("Neighbour")
        await recalls_during(asyncio.sleep(1), ours, asks)  # warms up
        for number in range(ROUNDS):
            samples["quiet"] += await recalls_during(asyncio.sleep(SPELL_SECONDS), ours, asks)
            samples["quiet add"] += await _times_until_embedded(ours, corpus)

            user = f"bulk-{number}"
            bulk_write = neighbour.run(workloads.add, user, corpus.take_notes(BULK_NOTES), BULK_BATCH)
            samples["writing"] += await recalls_during(bulk_write, ours, asks)
            samples["embedding"] += await recalls_during(asyncio.sleep(SPELL_SECONDS), ours, asks)
            if not await neighbour.pending(user):
                raise RuntimeError("The backlog was gone before the measuring ended. Raise BULK_NOTES.")
            samples["busy add"] += await _times_until_embedded(ours, corpus)
            await neighbour.until_embedded(user)

    def recalls(spell: str) -> dict[str, float]:
        return {BUSY: p95(samples[spell]), QUIET: p95(samples["quiet"])}

    def adds(summary: Callable[[list[float]], float]) -> dict[str, float]:
        return {BUSY: summary(samples["busy add"]), QUIET: summary(samples["quiet add"])}

    return [
        Row("Recall p95, while the batches are written", Unit.MS, recalls("writing"), target_ratio=2),
        Row("Recall p95, while they are embedded", Unit.MS, recalls("embedding"), target_ratio=2),
        Row("One add until embedded, p50", Unit.MS, adds(p50)),
        Row("One add until embedded, slowest", Unit.MS, adds(max), target=EMBEDDED_WITHIN_MS),
    ]


async def recalls_during(spell: Awaitable[None], ours: Forgetwell, asks: Iterator[Ask]) -> list[float]:
    running, recalls = asyncio.ensure_future(spell), []
    async with asyncio.TaskGroup() as group:
        while not running.done():
            recalls.append(group.create_task(ours.run(workloads.search, [next(asks)])))
            await asyncio.sleep(1 / RECALLS_PER_SECOND)
    await running
    return [answer.ms for recall in recalls for answer in recall.result()]


async def _times_until_embedded(ours: Forgetwell, corpus: Corpus) -> list[float]:
    return [1000 / await ours.run(workloads.adds_per_second, "writer", [note], 1) for note in corpus.take_notes(ADDS)]
