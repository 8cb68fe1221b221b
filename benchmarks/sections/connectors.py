"""What a sync costs the first time, and again when nothing has changed. The MCP server shares the machine."""

import asyncio
from datetime import UTC, datetime
from time import perf_counter
from typing import Any

from benchmarks import database
from benchmarks.bench import Bench
from benchmarks.client import Forgetwell
from benchmarks.results import Row, Unit
from benchmarks.sections.learning import MODEL_CALLS
from benchmarks.server import start_server
from benchmarks.stub_model import stub_model
from benchmarks.stub_remote import DEALS, deal, offer, stub_remotes
from benchmarks.workloads import ms_since

ITEMS = 10_000
RESOURCES = 500

CREATE = 'mutation($url: String!) { connectionCreate(input: {name: "CRM", url: $url}) { connection { id } } }'
CHOOSE = """mutation($id: ID!, $source: SyncSourceInput!) {
    connectionSyncSet(input: {id: $id, scope: {}, sources: [$source]}) { __typename } }"""
START = "mutation($id: ID!) { connectionSync(input: {id: $id}) { __typename } }"
LAST = "query($id: ID!) { connection(id: $id) { lastSync { status added changed unchanged } } }"
# A vector that follows the first sync rewrites its row, so a memory counts by the time of its last change.
WRITTEN = """SELECT (SELECT count(*) FROM memories WHERE updated_at >= $1)
    + (SELECT count(*) FROM exchanges WHERE created_at >= $1)
    + (SELECT count(*) FROM sync_events WHERE written_xid >= $2)"""


async def measure(bench: Bench) -> list[Row]:
    deals = list(map(deal, range(bench.scaled(ITEMS))))
    async with (
        stub_model() as url,
        stub_remotes() as (remote, _),
        start_server(self_hosted_urls=url, outbound_allow=remote.host) as server,
    ):
        offer(remote, deals)
        remote.resources = {f"doc://{number}": f"Note {number}." for number in range(bench.scaled(RESOURCES))}
        ours = await server.create_organization()
        by_resource, by_tool = await _connect(ours, remote.url, {}), await _connect(ours, remote.url, DEALS)
        await _sync(ours, by_resource, added=len(remote.resources))
        resources_ms = await _sync(ours, by_resource, unchanged=len(remote.resources))
        first_ms = await _sync(ours, by_tool, added=len(deals))
        await ours.bind_chat(url)

        second_ms, calls, written = await _watch(ours, by_tool, unchanged=len(deals))
        deals[0] = deal(0, "won")
        _, control_calls, control_written = await _watch(ours, by_tool, changed=1)
        if not (control_calls and control_written):
            raise RuntimeError("A change showed no model call or no write, so counting none would mean nothing.")
    return [
        _row(f"Second sync of {len(deals):,} unchanged items: model calls", Unit.COUNT, calls, target=0),
        _row("The same: rows of content written", Unit.COUNT, written, target=0),
        _row("The same: time, from a paged tool", Unit.MS, second_ms),
        _row("Their first sync, with no chat model", Unit.MS, first_ms),
        _row("Unchanged resources, each read by itself", Unit.PER_SECOND, len(remote.resources) / resources_ms * 1000),
    ]


def _row(measure: str, unit: Unit, value: float, target: float | None = None) -> Row:
    return Row(measure, unit, {Forgetwell.name: value}, target)


async def _connect(ours: Forgetwell, url: str, source: dict[str, Any]) -> str:
    connection_id: str = (await ours.admin.call(CREATE, url=url))["connection"]["id"]
    await ours.admin.call(CHOOSE, id=connection_id, source=source)
    return connection_id


async def _sync(ours: Forgetwell, connection_id: str, **expected: int) -> float:
    start = perf_counter()
    await ours.admin.call(START, id=connection_id)
    while (last := (await ours.admin.call(LAST, id=connection_id))["lastSync"])["status"] == "RUNNING":
        await asyncio.sleep(0.05)
    if last != last | expected | {"status": "SUCCEEDED"}:
        raise RuntimeError(f"A sync ended as {last}, and not with {expected}.")
    return ms_since(start)


async def _watch(ours: Forgetwell, connection_id: str, **expected: int) -> tuple[float, int, int]:
    """A sync's time, all model calls so far, and the rows of content that it wrote."""
    async with database.connect(ours.database_url) as connection:
        since = datetime.now(UTC), await connection.fetchval("SELECT pg_current_xact_id()")
        took = await _sync(ours, connection_id, **expected)
        written = await connection.fetchval(WRITTEN, *since)
    await ours.until_learned()
    return took, (await ours.admin.call(MODEL_CALLS))["totalCount"], written
