"""Whether a steady mixed load runs with no error, and without the server growing.

End users of several organizations come, are served over every interface, and are erased, so the stored memories stay
level; logs and receipts grow, as they are meant to. Learning and runs use the stub model, which also takes webhooks.
Steps start at a fixed rate. After a warm-up, each figure is given for each fifth of the run, with the last one first:
its ratio is to the least of the others. Sampled figures are medians, and Postgres's own memory is not counted.
"""

import asyncio
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count
from time import monotonic
from urllib.parse import urlsplit

from benchmarks import database
from benchmarks.bench import Bench
from benchmarks.client import Forgetwell
from benchmarks.results import Row, Unit, p50, p95
from benchmarks.server import Server, start_server
from benchmarks.stub_model import stub_model
from benchmarks.visits import Visit

ORGANIZATIONS, VISITORS_EACH = 3, 3
STEPS_PER_SECOND = 18
WARM_UP_SHARE = 0.1
STEP_SECONDS = 60
FIFTHS = {4: "Last fifth", 0: "First", 1: "Second", 2: "Third", 3: "Fourth"}

HOOK = """mutation($url: String!) {
  webhookEndpointCreate(input: {url: $url, events: [RUN_ENDED, ERASURE_COMPLETED]}) { secret }
}"""
IN_DATABASE = {
    "Database connections": "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'",
    "Jobs due": "SELECT count(*) FROM pgqueuer WHERE execute_after <= now()",
    "Memories stored": "SELECT count(*) FROM memories",
}
FAILED_UNSEEN = {
    "learning": "SELECT count(*) FROM exchanges WHERE error_code IS NOT NULL",
    "webhook": "SELECT count(*) FROM webhook_deliveries WHERE failures > 0 OR status = 'FAILED'",
    "job": "SELECT count(*) FROM pgqueuer WHERE attempts > 0",
}
COMPLAINT = re.compile(r"\b(warning|error|critical)\b", re.IGNORECASE)


class Log:
    """Figures by name and by fifth. Those of the warm-up are kept only if they are errors."""

    def __init__(self, seconds: float) -> None:
        self._starts_at, self._seconds = monotonic() + seconds * WARM_UP_SHARE, seconds
        self._figures: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self.errors: Counter[str] = Counter()

    @property
    def fifth(self) -> int:
        return int((monotonic() - self._starts_at) * 5 // self._seconds)

    def note(self, name: str, value: float) -> None:
        self._figures[name, self.fifth].append(value)

    def fail(self, what: str) -> None:
        self.errors[what] += 1
        self._figures["Errors", min(max(self.fifth, 0), 4)].append(1)

    def row(self, name: str, unit: Unit, summary: Callable[[list[float]], float] = p50, **target: float) -> Row:
        values = {title: summary(self._figures[name, fifth] or [0]) for fifth, title in FIFTHS.items()}
        return Row(name, unit, values, **target)


async def measure(bench: Bench) -> list[Row]:
    async with (
        stub_model() as url,
        start_server(self_hosted_urls=url, outbound_allow=urlsplit(url).netloc) as server,
    ):
        organizations = [await _set_up(server, url) for _ in range(ORGANIZATIONS)]
        log = Log(bench.soak_minutes * 60)
        visitors = [(ours, asyncio.Lock()) for ours in organizations] * VISITORS_EACH
        await asyncio.gather(
            _keep_sampling(server, organizations[0].database_url, log),
            *(_keep_visiting(server, ours, desk, place, log) for place, (ours, desk) in enumerate(visitors)),
        )
    for what, times in log.errors.most_common():
        print(f"{times} × {what}", file=sys.stderr)
    return [
        Row("Errors in all, with the warm-up", Unit.COUNT, {FIFTHS[4]: log.errors.total()}, target=0),
        log.row("Errors", Unit.COUNT, sum),
        log.row("Steps", Unit.COUNT, sum),
        log.row("Recall p95", Unit.MS, p95),
        log.row("Server's processor time, % of a core", Unit.COUNT),
        log.row("Server's memory", Unit.MB, target_ratio=1.05),
        *(log.row(name, Unit.COUNT) for name in ("Open files", "Threads", *IN_DATABASE)),
    ]


async def _set_up(server: Server, model_url: str) -> Forgetwell:
    ours = await server.create_organization()
    await ours.bind_chat(model_url)
    await ours.admin.call(HOOK, url=f"{model_url}/webhooks")
    return ours


async def _keep_visiting(server: Server, ours: Forgetwell, desk: asyncio.Lock, place: int, log: Log) -> None:
    """Each starts a little later than the last, or all would upload and erase together."""
    pause = ORGANIZATIONS * VISITORS_EACH / STEPS_PER_SECOND
    due = monotonic() + place * (7 * pause + 1 / STEPS_PER_SECOND)
    for number in count(place):
        for step in Visit(server, ours, desk, by_name=number % 3 == 0).steps():
            await asyncio.sleep(due - monotonic())
            if log.fifth > 4:
                return
            started = monotonic()
            due = max(due + pause, started)
            try:
                await asyncio.wait_for(step(), STEP_SECONDS)
            except Exception as error:
                log.fail(f"{step.__name__}: {error!r}")
            log.note("Steps", 1)
            if step.__name__ == "recall":
                log.note("Recall p95", (monotonic() - started) * 1000)


async def _keep_sampling(server: Server, database_url: str, log: Log) -> None:
    """Also counts the failures that no caller sees: each rise in the database's, and each complaint in the log."""
    process, seen = server.process(), dict.fromkeys(FAILED_UNSEEN, 0)
    async with database.connect(database_url) as connection:
        with (server.folder / "server.log").open() as output:
            while log.fifth <= 4:
                await asyncio.sleep(1)
                log.note("Server's processor time, % of a core", process.cpu_percent())
                log.note("Server's memory", process.memory_info().rss / 1e6)
                log.note("Open files", process.num_fds())
                log.note("Threads", process.num_threads())
                for name, query in IN_DATABASE.items():
                    log.note(name, await connection.fetchval(query))
                for name, query in FAILED_UNSEEN.items():
                    before, seen[name] = seen[name], await connection.fetchval(query)
                    for _ in range(seen[name] - before):
                        log.fail(f"a failed {name}")
                for line in filter(COMPLAINT.search, output.readlines()):
                    log.fail(line.strip())
