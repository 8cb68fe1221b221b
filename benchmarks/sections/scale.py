"""A million memories: many small spaces and one large one, all copies of the corpus (see `copies`).

Small spaces are timed in turns on two servers, one with the million and one without. The large space's exact top ten
comes from the same server, restarted with a cache so large that it ranks every memory. The worker's memory is its
peak resident size after it has recalled from every space.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle

from benchmarks import copies, database, workloads
from benchmarks.bench import Bench, in_turn
from benchmarks.client import Forgetwell
from benchmarks.corpus import take
from benchmarks.results import Row, Unit, overlap, p50, p95
from benchmarks.server import Server
from benchmarks.system import TOP_K, Ask

MEMORIES, LARGE_SPACE, SMALL_SPACE = 1_000_000, 100_000, 600
TIMED_SPACES, RECALLS_PER_SPACE = 20, 20
LARGE_SPACE_QUESTIONS = 60
WARM_UP_RECALLS = 30
UNBOUNDED_CACHE = {"index_cache_mb": "100000"}

FULL, EMPTY = "Full database", "Nearly empty"


async def measure(bench: Bench) -> list[Row]:
    questions, large_size = bench.corpus.unique_questions(), bench.scaled(LARGE_SPACE)
    crowd_size = (bench.scaled(MEMORIES) - large_size) // SMALL_SPACE
    async with bench.forgetwell() as (server, full):
        timed = await copies.add_users(full, "timed", users=TIMED_SPACES, memories_each=SMALL_SPACE)
        crowd = await copies.add_users(full, "crowd", users=crowd_size, memories_each=SMALL_SPACE)
        [large] = await copies.add_users(full, "large", users=1, memories_each=large_size)
        await database.settle(full.database_url)
        await server.restart()

        async with bench.forgetwell() as (other_server, empty):
            await copies.add_users(empty, "timed", users=TIMED_SPACES, memories_each=SMALL_SPACE)
            await database.settle(empty.database_url)
            await other_server.restart()
            rows = await _small_spaces({FULL: full, EMPTY: empty}, timed, questions, bench)

        openings = cycle(bench.corpus.unique_openings())
        await full.run(workloads.search, [Ask(user, next(openings).text) for user in crowd])
        rows.append(_memory(f"{len(crowd):,} small spaces", server))

        asks = [Ask(large, ask.text) for ask in take(questions, LARGE_SPACE_QUESTIONS)]
        first, *answers = await full.run(workloads.search, asks)
        rows.append(_memory("those and the large one", server))
        await server.restart(**UNBOUNDED_CACHE)
        exact = await full.run(workloads.search, asks[1:])

    space = f"One space of {large_size:,}"
    return [
        *rows,
        Row(f"{space}: recall p50", Unit.MS, {FULL: p50(answer.ms for answer in answers)}, target=25),
        Row(f"{space}: recall p95", Unit.MS, {FULL: p95(answer.ms for answer in answers)}),
        Row(f"{space}: first recall", Unit.MS, {FULL: first.ms}),
        Row(f"{space}: share of the exact top {TOP_K}", Unit.SHARE, {FULL: overlap(exact, answers)}, target=0.95),
    ]


async def _small_spaces(
    sides: dict[str, Forgetwell], users: list[str], questions: Iterator[Ask], bench: Bench
) -> list[Row]:
    first, later = defaultdict(list), defaultdict(list)
    for ours in sides.values():
        await ours.run(workloads.search, take(bench.corpus.unique_openings(), WARM_UP_RECALLS))
    for number, user in enumerate(users):
        asks = [Ask(user, ask.text) for ask in take(questions, RECALLS_PER_SPACE)]
        for name in in_turn(list(sides), number):
            cold, *warm = await sides[name].run(workloads.search, asks)
            first[name].append(cold.ms)
            later[name] += [answer.ms for answer in warm]
    space = f"A space of {SMALL_SPACE} among {bench.scaled(MEMORIES):,}"
    return [
        Row(f"{space}: {measure}", Unit.MS, {name: p50(times[name]) for name in sides}, target_ratio=1.2)
        for measure, times in (("recall p50", later), ("first recall, p50", first))
    ]


def _memory(served: str, server: Server) -> Row:
    return Row(f"Worker's peak memory, serving {served}", Unit.MB, {FULL: server.peak_memory_mb()}, target=500)
