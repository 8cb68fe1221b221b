"""Each entry of `benchmarks.operations`, timed in turns on a small server and on one with ten times the data.

A figure is the median of the entry's repeats. A ratio near 1 means that the operation does not slow as data grows.
"""

import sys
from time import perf_counter

from benchmarks.bench import Bench, in_turn
from benchmarks.entries import Call, Entry, root_fields
from benchmarks.fixture import USER, Fixture, open_fixture
from benchmarks.operations import OPERATIONS
from benchmarks.results import Row, Unit, p50
from benchmarks.workloads import ms_since

SIZE = 100


async def measure(bench: Bench) -> list[Row]:
    if missing := root_fields().keys() - {entry.field for entry in OPERATIONS if isinstance(entry, Call)}:
        print(f"Not listed in benchmarks/operations.py: {', '.join(sorted(missing))}", file=sys.stderr)
    async with open_fixture(10 * SIZE) as large, open_fixture(SIZE) as small:
        fixtures = {"Ten times": large, "Small": small}
        return [Row(f"`{entry.name}`", Unit.MS, await _time(entry, fixtures)) for entry in OPERATIONS]


async def _time(entry: Entry, fixtures: dict[str, Fixture]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in fixtures}
    for number in range(entry.repeats):
        for name in in_turn(list(fixtures), number):
            action = await entry.prepare(fixtures[name])
            start = perf_counter()
            await action()
            times[name].append(ms_since(start))
            await fixtures[name].ours.until_embedded(USER)
    return {name: p50(samples) for name, samples in times.items()}
