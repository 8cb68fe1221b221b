"""`memory_search` over MCP beside `recall` over GraphQL, on one end user's memories, for ten hits each.

The sides take turns query by query, and no query comes twice. The target compares them through one HTTP client. The
official client's figures also hold its own work, such as checking each result against the tool's schema.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sized
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.bench import Bench, in_turn
from benchmarks.client import MEMORY_ADD, RECALL, STATELESS_MCP, Forgetwell, scope
from benchmarks.fixture import sentence
from benchmarks.results import Row, Unit, p50
from benchmarks.server import Server, start_server
from benchmarks.system import TOP_K
from benchmarks.workloads import ms_since

USER, MEMORIES, WARM_UP, SEARCHES = "mcp", 600, 30, 300
WITH_HANDSHAKE = "2025-11-25"

Search = Callable[[str], Awaitable[Sized]]


async def measure(bench: Bench) -> list[Row]:
    async with start_server() as server:
        ours = await server.create_organization()
        memories = [{"text": sentence()} for _ in range(MEMORIES)]
        await ours.client.call(MEMORY_ADD, input={"scope": scope(USER), "memories": memories})
        await ours.until_embedded(USER)
        headers = {"Authorization": f"Bearer {ours.client.key}", "X-End-User": USER}
        rows = []
        for revision, mode in ((STATELESS_MCP, "auto"), (WITH_HANDSHAKE, "legacy")):
            async with _official(server, headers, mode) as official:
                plain, theirs, recall = await _time(partial(_post, ours, revision), official, partial(_recall, ours))
            rows += [
                Row(f"Search p50, {revision}", Unit.MS, {"MCP": plain, "GraphQL": recall}, target_ratio=1.5),
                Row(f"Search p50, {revision}, official client", Unit.MS, {"MCP": theirs, "GraphQL": recall}),
            ]
        return rows


async def _time(*sides: Search) -> list[float]:
    times: dict[Search, list[float]] = {side: [] for side in sides}
    for number in range(WARM_UP + SEARCHES):
        for side in in_turn(sides, number):
            query, start = sentence(), perf_counter()
            found = await side(query)
            times[side].append(ms_since(start))
            if len(found) != TOP_K:
                raise RuntimeError(f"A search found {len(found)} memories, so its time would not be comparable.")
    return [p50(samples[WARM_UP:]) for samples in times.values()]


async def _recall(ours: Forgetwell, query: str) -> Sized:
    return (await ours.client.call(RECALL, scope=scope(USER), query=query, limit=TOP_K))["hits"]


async def _post(ours: Forgetwell, revision: str, query: str) -> Sized:
    return (await ours.client.use_tool(USER, "memory_search", {"query": query, "limit": TOP_K}, revision))["memories"]


@asynccontextmanager
async def _official(server: Server, headers: dict[str, str], mode: str) -> AsyncIterator[Search]:
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):

        async def search(query: str) -> Sized:
            result = await client.call_tool("memory_search", {"query": query, "limit": TOP_K})
            return result.structured_content["memories"]

        yield search
