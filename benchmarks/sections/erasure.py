"""Searching a large organization by name, erasing 10,000 records from it, and erasures racing everything else.

The large organization's rows are copies of the corpus (see `copies`), each with a text, a speaker and a vector. A
preview is timed whole, over HTTP, with its progress watched. The fence is timed from outside, as the longest that any
of a stream of small writes took during the erasure, which is a little longer than the fence was held.
"""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from itertools import cycle
from time import perf_counter
from typing import Any
from uuid import UUID, uuid4

import psutil

from benchmarks import copies, database, race
from benchmarks.bench import Bench
from benchmarks.client import ERASURE_EXECUTE, ERASURE_PREVIEW, MEMORY_ADD, OBSERVE, Forgetwell, scope
from benchmarks.results import Row, Unit, p50, p95
from benchmarks.sections.neighbours import QUIET, recalls_during
from benchmarks.server import Server, start_server
from benchmarks.stub_model import stub_model
from benchmarks.system import Ask
from benchmarks.workloads import ms_since

ROWS, USERS = 1_000_000, 100
ROUNDS, QUIET_SECONDS = 3, 2
ERASED_RECORDS, GOSSIPS = 10_000, 50
ERASURES, WRITERS, MOST_REST_SECONDS = 500, 16, 1

OURS, SEARCHING = Forgetwell.name, "Beside a search"
SOUGHT = {"identifiers": ["Pell Varrow", "pv@example.com", "415 555 0100"]}
LARGE = {"by name": {"identifiers": ["Ines Okafor"]}, "by ref": scope("hoarder")}

WATCHED = (
    "query($subject: SubjectInput!, $key: String) { erasurePreview(subject: $subject, progressKey: $key) { total } }"
)
UPDATES = "subscription($key: String!) { erasureProgressUpdates(key: $key) { rowsRead } }"
ENTITY = "mutation($input: EntityCreateInput!) { entityCreate(input: $input) { __typename } }"
ORGANIZATION = "{ viewer { organization { id } } }"


async def measure(bench: Bench) -> list[Row]:
    async with bench.forgetwell() as (server, large):
        neighbour = await fill(bench, server, large)
        await server.restart()
        rows = await searching(server, large, neighbour, cycle(bench.corpus.unique_openings()))
        rows += [await fence(large, how) for how in LARGE]
    return rows + await racing(bench.scaled(ERASURES))


async def fill(bench: Bench, server: Server, large: Forgetwell) -> Forgetwell:
    """Returns another organization, which holds the corpus."""
    await copies.add_users(large, "crowd", users=USERS, memories_each=bench.scaled(ROWS) // USERS)
    for number in range(GOSSIPS):
        await _gossip(large, f"gossip-{number}")
    for start in range(0, ERASED_RECORDS // 2, 25):
        messages = [{"text": f"Line {start + n}."} for n in range(25)]
        await large.client.call(OBSERVE, input={"scope": LARGE["by ref"], "messages": messages})
    neighbour = await server.create_organization("Neighbour")
    await neighbour.observe(bench.corpus.dialogues)
    for user in ("hoarder", *(f"gossip-{number}" for number in range(GOSSIPS))):
        await large.until_embedded(user)
    await database.settle(large.database_url)
    return neighbour


async def _gossip(large: Forgetwell, user: str) -> None:
    """Their share of the records that a name reaches: half in conversations, half facts, and some tied to an entity."""
    share, mine = ERASED_RECORDS // GOSSIPS, {"scope": scope(user)}
    for _ in range(share // 20):
        messages = [{"text": text} for text in ("Ines Okafor called.", "Why?", "She is ill.", "Oh.", "Yes.")]
        await large.client.call(OBSERVE, input=mine | {"messages": messages})
    facts = [{"text": f"Ines Okafor said thing {n}."} for n in range(share // 2)]
    added = await large.client.call(MEMORY_ADD, input=mine | {"memories": [*facts, {"text": "Pell Varrow rows."}]})
    for fact in added["memories"][:10]:
        await large.client.call(ENTITY, input=mine | {"name": "Ines Okafor", "kind": "PERSON", "factId": fact["id"]})


async def searching(server: Server, large: Forgetwell, neighbour: Forgetwell, asks: Iterator[Ask]) -> list[Row]:
    rates, gaps, quiet, busy = [], [], [], []

    async def search() -> None:
        key, start = uuid4().hex, perf_counter()
        updates = asyncio.create_task(large.admin.follow(UPDATES, key=key))
        await large.admin.call(WATCHED, subject=SOUGHT, key=key)
        seconds, seen = perf_counter() - start, await updates
        rates.append(seen[-1]["rowsRead"] / seconds)
        gaps.append(1000 * seconds / len(seen))

    await recalls_during(asyncio.sleep(1), neighbour, asks)  # warms up
    added_mb = await _added_memory_mb(server, search())
    await search()
    for _ in range(ROUNDS):
        quiet += await recalls_during(asyncio.sleep(QUIET_SECONDS), neighbour, asks)
        busy += await recalls_during(search(), neighbour, asks)
    return [
        Row("Rows searched by name, first search", Unit.PER_SECOND, {OURS: rates[0]}, target=200_000),
        Row("Rows searched by name, second search", Unit.PER_SECOND, {OURS: rates[1]}, target=200_000),
        Row("Rows searched by name, beside recalls, p50", Unit.PER_SECOND, {OURS: p50(rates[2:])}, target=200_000),
        Row("Between reports of progress", Unit.MS, {OURS: p50(gaps)}),
        Row("Memory added by a search, with its workers", Unit.MB, {OURS: added_mb}),
        Row("Another tenant's recall p95", Unit.MS, {SEARCHING: p95(busy), QUIET: p95(quiet)}, target_ratio=2),
    ]


async def _added_memory_mb(server: Server, work: Awaitable[None]) -> float:
    serving = server.process()
    others = set(serving.children())  # Postgres

    def resident() -> int:
        total = 0
        for process in (serving, *set(serving.children()) - others):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    before = peak = resident()
    working = asyncio.ensure_future(work)
    while not (await asyncio.wait([working], timeout=0.2))[0]:
        peak = max(peak, resident())
    await working
    return (peak - before) / 1e6


async def fence(large: Forgetwell, how: str) -> Row:
    token = (await large.admin.call(ERASURE_PREVIEW, subject=LARGE[how]))["token"]
    erasing = asyncio.create_task(large.admin.call(ERASURE_EXECUTE, input={"previewToken": token, "confirm": "ERASE"}))
    longest = 0.0
    while not erasing.done():
        start = perf_counter()
        await large.client.call(MEMORY_ADD, input={"scope": scope("writer"), "memories": [{"text": "Likes tea."}]})
        longest = max(longest, ms_since(start))
        await asyncio.sleep(0.01)
    receipt = (await erasing)["receipt"]
    if not receipt["complete"] or receipt["deletedTotal"] < ERASED_RECORDS:
        raise RuntimeError(f"The erasure {how} took only {receipt['deletedTotal']:,} records.")
    return Row(
        f"Longest write while {receipt['deletedTotal']:,} records go {how}", Unit.MS, {OURS: longest}, target=1000
    )


async def racing(erasures: int) -> list[Row]:
    async with stub_model(learn=race.learn_from) as url, start_server(self_hosted_urls=url) as server:
        ours = await server.create_organization()
        await ours.bind_chat(url)

        async def run_import(export: bytes) -> None:
            await ours.client.until_imported(await ours.client.start_import("mover", export))

        await (contest := race.Race(ours.client, ours.admin, run_import, erasures, MOST_REST_SECONDS)).run(WRITERS)
        org_id = UUID((await ours.admin.call(ORGANIZATION))["organization"]["id"].partition("_")[2])
        master_key = (server.folder / "data" / "master.key").read_text().strip()
        async with database.connect(ours.database_url) as connection:
            held = await race.open_everything(connection, master_key, org_id)
            verdict = race.judge(contest.writes, held, await race.find_erasure_xids(connection, contest.receipts))

    def counted(what: str, items: Any, **target: float) -> Row:
        return Row(f"{erasures} erasures racing: {what}", Unit.COUNT, {OURS: sum(1 for _ in items)}, **target)

    for fault in (*verdict.left_behind, *verdict.taken_extra)[:20]:
        print(fault)
    return [
        counted("writes", (write for write in contest.writes if write.kind != "import")),
        counted(
            "of those, during their erasure",
            (it for it in contest.writes if it.kind != "import" and not (it.must_go or it.must_stay)),
        ),
        counted("imported conversations", (write for write in contest.writes if write.kind == "import")),
        counted("learned facts that stayed", (value for value in held if value.text.startswith(race.FACT))),
        counted("incomplete receipts", (each for each in contest.receipts if not each["complete"]), target=0),
        counted("left behind", verdict.left_behind, target=0),
        counted("taken extra", verdict.taken_extra, target=0),
    ]
