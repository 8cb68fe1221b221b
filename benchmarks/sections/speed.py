"""Recall, add and erasure speed: Forgetwell over HTTP, the peers as in-process libraries.

The sides take turns at each measure, in rounds, so that a noisy moment falls on all of them. They get the same
queries and texts, and no side sees a query twice. Percentiles are over all rounds; rates are the median round's.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks import workloads
from benchmarks.bench import Bench, in_turn
from benchmarks.corpus import Corpus, take
from benchmarks.results import Row, Unit, p50, p95
from benchmarks.system import BATCH, Side

ROUNDS = 4
WARM_UP_RECALLS = 15
RECALLS = 120
RECALLS_AFTER_WRITES = 50
CONCURRENT_RECALLS = 200
CALLERS = 16
SINGLE_ADDS = 100
BATCHED_ADDS = 300
ERASED_MEMORIES = 600

RECALL_P50 = "Recall p50"
RECALL_RATE = f"Recalls, {CALLERS} at once"
BATCH_ADD_RATE = f"Adds until embedded, batches of {BATCH}"


async def measure(bench: Bench) -> list[Row]:
    async with bench.forgetwell() as (_, ours), bench.peers_beside(ours) as peers:
        sides = [ours, *peers]
        rounds = await _run_rounds(sides, bench.corpus)

    def by_side(step: str, summary: Callable[[list[Any]], float]) -> dict[str, float]:
        return {side.name: summary(rounds[step, side.name]) for side in sides}

    def latency(step: str, rank: Callable[..., float], field: str = "ms") -> dict[str, float]:
        return by_side(step, lambda results: rank(getattr(answer, field) for each in results for answer in each))

    def erasure(field: str) -> dict[str, float]:
        return by_side("erase", lambda results: p50(getattr(each, field) for each in results))

    erase = f"Erase an end user of {ERASED_MEMORIES} memories"
    return [
        Row(RECALL_P50, Unit.MS, latency("recall", p50), target_ratio=0.5),
        Row("Recall p95", Unit.MS, latency("recall", p95), target_ratio=0.75),
        Row("Recall p50, right after a write", Unit.MS, latency("after write", p50)),
        Row("Recall p95, right after a write", Unit.MS, latency("after write", p95), target_ratio=0.75),
        Row("Recall p50, embedding taken out", Unit.MS, latency("recall", p50, "ms_without_embedding")),
        Row("Recall p95, embedding taken out", Unit.MS, latency("recall", p95, "ms_without_embedding")),
        Row(RECALL_RATE, Unit.PER_SECOND, by_side("concurrent", p50), target_ratio=3),
        Row("Adds until embedded, single", Unit.PER_SECOND, by_side("single", p50), target_ratio=3),
        Row(BATCH_ADD_RATE, Unit.PER_SECOND, by_side("batch", p50), target_ratio=3),
        Row(f"{erase}, execute alone", Unit.MS, erasure("delete_ms"), target_ratio=1),
        Row(f"{erase}, preview and execute", Unit.MS, erasure("total_ms"), target_ratio=1),
    ]


async def _run_rounds(sides: Sequence[Side], corpus: Corpus) -> dict[tuple[str, str], list[Any]]:
    """Each round's result, by step and side."""
    questions, openings = corpus.unique_questions(), corpus.unique_openings()
    results = defaultdict(list)
    for number in range(ROUNDS):
        doomed, batch = f"batch-{number}", corpus.take_notes(ERASED_MEMORIES)
        steps = {
            "warm up": (workloads.search, take(openings, WARM_UP_RECALLS)),
            "recall": (workloads.search, take(questions, RECALLS)),
            "after write": (
                workloads.search_after_writes,
                take(questions, RECALLS_AFTER_WRITES),
                corpus.take_notes(RECALLS_AFTER_WRITES),
            ),
            "concurrent": (workloads.searches_per_second, take(openings, CONCURRENT_RECALLS), CALLERS),
            "single": (workloads.adds_per_second, f"single-{number}", corpus.take_notes(SINGLE_ADDS), 1),
            "batch": (workloads.adds_per_second, doomed, batch[:BATCHED_ADDS], BATCH),
            "fill up": (workloads.load, {doomed: batch[BATCHED_ADDS:]}),
            "erase": (workloads.erase, doomed, batch[0].text),
        }
        for step, call in steps.items():
            for side in in_turn(sides, number):
                results[step, side.name].append(await side.run(*call))
    return results
