"""Each entry of `benchmarks.operations`, timed in turns on a small server and on one with ten times the data.

A figure is the median of the entry's repeats. A ratio near 1 means that the operation does not slow as data grows.
"""

import sys
from time import perf_counter

from typer.main import get_command

from app.api.mcp.tools import TOOLS
from app.cli import cli
from benchmarks.bench import Bench, in_turn
from benchmarks.entries import Entry, root_fields
from benchmarks.fixture import USER, Fixture
from benchmarks.fixture.opening import open_fixture
from benchmarks.operations import OPERATIONS
from benchmarks.results import Row, Unit, p50
from benchmarks.workloads import ms_since

SIZE = 100


async def measure(bench: Bench) -> list[Row]:
    offered = {*root_fields(), *TOOLS, *_commands_of(get_command(cli), "forgetwell")}
    if missing := offered - {entry.name.partition(",")[0] for entry in OPERATIONS}:
        print(f"Not listed in benchmarks/operations.py: {', '.join(sorted(missing))}", file=sys.stderr)
    async with open_fixture(10 * SIZE) as large, open_fixture(SIZE) as small:
        fixtures = {"Ten times": large, "Small": small}
        return [Row(f"`{entry.name}`", Unit.MS, await _time(entry, fixtures)) for entry in OPERATIONS]


def _commands_of(command: object, name: str) -> list[str]:
    parts = getattr(command, "commands", {})
    return [each for word, part in parts.items() for each in _commands_of(part, f"{name} {word}")] or [name]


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
