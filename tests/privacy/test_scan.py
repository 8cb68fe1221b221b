"""A long search: its worker processes, its progress, and what other servers hear of the erasure."""

import asyncio
from datetime import timedelta

import psutil
import pytest
import time_machine

from app.core.models import now
from app.memory.index_cache import IndexCache
from app.privacy.search import scan, searchers
from app.privacy.search.progress import tracking
from app.privacy.search.scan import ScanTurns
from tests.support.client import eventually, failure
from tests.support.erasure import erase, execute, preview
from tests.support.streams import over_sse

PROGRESS = "{ phase rowsRead rowsExpected }"
WATCHED = '{ erasurePreview(subject: {identifiers: ["Pell Varrow"]}, progressKey: "one") { token } }'
POLL = f"query($key: String!) {{ erasureProgress(key: $key) {PROGRESS} }}"
UPDATES = f'subscription {{ erasureProgressUpdates(key: "one") {PROGRESS} }}'


@pytest.fixture
def in_workers(monkeypatch):
    """A few hundred rows then take the path of a few million."""
    monkeypatch.setattr(searchers, "THREAD_BYTES", 20_000)
    monkeypatch.setattr(scan, "BATCH_BYTES", 1)


def workers():
    return [child for child in psutil.Process().children() if "app.core.offloading" in " ".join(child.cmdline())]


async def test_workers_find_every_match_and_end_with_the_search(acme, in_workers):
    await acme.client.add("u1", *(f"{'Pell Varröw' if n % 3 == 0 else 'Pell'} {n} {' ' * 2_000}." for n in range(300)))

    assert (await preview(acme.admin, identifiers=["Pell Varrow"]))["total"] == 100
    assert workers() == []


async def test_a_value_that_a_worker_cannot_open_fails_the_search(server, acme, in_workers):
    await acme.client.add("u1", *(f"Note {n} {' ' * 2_000}." for n in range(30)))
    await server.idle()
    await server.sql("UPDATE memories SET text = text || 'x' WHERE org_id = $1 AND position = 30", acme.id)

    assert (await failure(preview(acme.admin, identifiers=["Pell Varrow"]))).code == "INTERNAL"
    assert workers() == []


async def test_another_server_reports_a_searchs_progress(two_servers):
    server, second = two_servers
    acme, globex = await server.new_org(), await server.new_org()
    other = second.client(acme.admin.key)
    await acme.client.add("u1", "Pell Varrow called.", "Likes tea.")
    assert await other.call(POLL, key="one") is None

    turns = server.runtime.use(ScanTurns)
    await turns.take(acme.id)
    async with over_sse(other, UPDATES) as updates:
        previewing = asyncio.create_task(acme.admin.call(WATCHED))
        try:
            first = await updates.next()
        finally:
            turns.give_back(acme.id)
        last = (await updates.rest())[-1]
    await execute(acme.admin, await previewing, progressKey="two")

    assert (first["phase"], first["rowsRead"], first["rowsExpected"] > 0) == ("WAITING", 0, True)
    assert (last["phase"], last["rowsRead"] == last["rowsExpected"] > 2) == ("DONE", True)
    assert (await other.call(POLL, key="two"))["phase"] == "DONE"
    assert await globex.admin.call(POLL, key="one") is None
    assert (await failure(acme.client.call(POLL, key="one"))).code == "FORBIDDEN"


async def test_a_search_that_fails_or_falls_silent_is_reported_as_failed(server, acme):
    await failure(execute(acme.admin, {"token": "spent"}, progressKey="refused"))
    async with tracking(await server.context(acme), "silent"):
        pass
    await server.sql("UPDATE erasure_progress SET phase = 'SEARCHING' WHERE org_id = $1 AND phase = 'DONE'", acme.id)

    assert [(await acme.admin.call(POLL, key=key))["phase"] for key in ("refused", "silent")] == ["FAILED", "SEARCHING"]
    with time_machine.travel(now() + timedelta(seconds=31)):
        assert (await acme.admin.call(POLL, key="silent"))["phase"] == "FAILED"


async def test_every_server_drops_what_it_cached_of_the_erased_rows(two_servers):
    server, other = two_servers
    acme = await server.new_org()
    shared = {"agentId": await acme.client.new_agent(memorySharing="SHARED")}
    for who in (shared, "pell", "u2", "bystander"):
        await acme.client.add(who, "Likes tea.", *(["Pell Varrow called."] if who in (shared, "u2") else []))
        await other.client(acme.client.key).recall(who, "tea")
    cached = other.runtime.use(IndexCache)._indexes
    *erased, bystanders = cached

    await erase(acme.admin, endUserRef="pell", identifiers=["Pell Varrow"])

    async def is_dropped():
        return list(cached) == [bystanders]

    assert len(erased) == 3
    await eventually(is_dropped, seconds=5)
