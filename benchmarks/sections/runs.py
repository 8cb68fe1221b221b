"""What Forgetwell adds to a model's own time, and what runs that wait for a slow model cost everyone else.

Each run is a question of the data set, for a user who has a whole dialogue in memory, so its time includes a recall.
The model is in this process, and so on the caller's clock.
"""

import asyncio
from collections.abc import Iterator
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks import database
from benchmarks.bench import Bench
from benchmarks.client import Forgetwell, Socket, scope
from benchmarks.corpus import take
from benchmarks.results import Row, Unit, p50, p95
from benchmarks.sections.neighbours import recalls_during
from benchmarks.stub_model import stub_model
from benchmarks.system import Ask
from benchmarks.workloads import ms_since

WARM_UP, RUNS, WAITING_RUNS = 20, 150, 200
QUIET_SECONDS = 4
WAITING_SECONDS = 16  # long enough for each run's lease to be renewed, and looked at by its job

RUN = "mutation($input: RunCreateInput!) { runCreate(input: $input) { run { status reply } } }"
START = "mutation($input: RunCreateInput!) { runCreate(input: $input) { run { id } } }"
FOLLOW = "subscription($run: ID!) { runEvents(runId: $run) { __typename ... on TextDelta { text } } }"
IN_USE = """SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND state <> 'idle' AND pid <> pg_backend_pid()"""


class Model:
    """Notes when it is called, and answers while it is `awake`."""

    def __init__(self) -> None:
        self.called_at: asyncio.Queue[float] = asyncio.Queue()
        self.awake = asyncio.Event()
        self.awake.set()

    async def think(self) -> None:
        self.called_at.put_nowait(perf_counter())
        await self.awake.wait()


class Timing(NamedTuple):
    """Milliseconds. The model answers as it is called, so no time is its own."""

    before_model: float
    after_model: float


async def measure(bench: Bench) -> list[Row]:
    model, asks = Model(), bench.corpus.unique_openings()
    async with stub_model(model.think) as url, bench.forgetwell(self_hosted_urls=url) as (_, ours):
        await ours.bind_chat(url)
        questions = bench.corpus.unique_questions()
        whole = [await _time_run(ours, model, ask) for ask in take(questions, WARM_UP + RUNS)][WARM_UP:]
        async with ours.client.socket() as socket:
            first = [await _time_first_token(socket, model, ask) for ask in take(questions, WARM_UP + RUNS)][WARM_UP:]
        # Each run's job falls due a lease later, and would land in the spells that follow.
        await database.execute(ours.database_url, "DELETE FROM pgqueuer WHERE entrypoint = 'watch_run'")
        return [
            *_rows("A run", whole, target=25),
            *_rows("First streamed token", first, target=20),
            *await _beside_waiting_runs(ours, model, asks),
        ]


def _rows(name: str, timings: list[Timing], *, target: float) -> list[Row]:
    def row(what: str, value: float, target: float | None = None) -> Row:
        return Row(f"{name}, {what}", Unit.MS, {Forgetwell.name: value}, target)

    return [
        row("p50", p50(map(sum, timings)), target),
        row("p95", p95(map(sum, timings))),
        row("until the model is called, p50", p50(timing.before_model for timing in timings)),
        row("from the model's first byte, p50", p50(timing.after_model for timing in timings)),
    ]


def _input(ask: Ask, *, wait: bool) -> dict[str, Any]:
    return {"scope": scope(ask.user), "message": ask.text, "wait": wait}


def _timing(start: float, model: Model) -> Timing:
    called_at = model.called_at.get_nowait()
    return Timing((called_at - start) * 1000, ms_since(called_at))


async def _time_run(ours: Forgetwell, model: Model, ask: Ask) -> Timing:
    start = perf_counter()
    run = (await ours.client.call(RUN, input=_input(ask, wait=True)))["run"]
    if run["status"] != "COMPLETED":
        raise RuntimeError(f"A run ended as {run['status']}, so the time of runs would mean nothing.")
    return _timing(start, model)


async def _time_first_token(socket: Socket, model: Model, ask: Ask) -> Timing:
    start = perf_counter()
    [started] = [each async for each in socket.results(START, input=_input(ask, wait=False))]
    events = socket.results(FOLLOW, run=started["run"]["id"])
    if "text" not in await anext(events):
        raise RuntimeError("A run ended without text, so the time of its first token would mean nothing.")
    timing = _timing(start, model)
    async for _ in events:  # the next run must not share the server with this one's end
        pass
    return timing


async def _beside_waiting_runs(ours: Forgetwell, model: Model, asks: Iterator[Ask]) -> list[Row]:
    quiet = await recalls_during(asyncio.sleep(QUIET_SECONDS), ours, asks)
    model.awake.clear()
    try:
        for ask in take(asks, WAITING_RUNS):
            await ours.client.call(START, input=_input(ask, wait=False))
            await asyncio.wait_for(model.called_at.get(), 10)
        in_use = await _connections_in_use(ours)
        busy = await recalls_during(asyncio.sleep(WAITING_SECONDS), ours, asks)
    finally:
        model.awake.set()
    beside = f"Beside {WAITING_RUNS} waiting runs"
    return [
        Row("Database connections in use, median", Unit.COUNT, {beside: p50(in_use)}, target=0),
        Row("Recall p95", Unit.MS, {beside: p95(busy), "Quiet": p95(quiet)}, target_ratio=2),
    ]


async def _connections_in_use(ours: Forgetwell) -> list[int]:
    """Sampled, since renewing a lease borrows one for a moment."""
    samples = []
    async with database.connect(ours.database_url) as connection:
        for _ in range(21):
            samples.append(await connection.fetchval(IN_USE))
            await asyncio.sleep(0.02)
    return samples
