"""Starts a peer in a scratch database, and sends it workloads."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any, Concatenate

from benchmarks.database import scratch_database
from benchmarks.peers.environment import ROOT, peers_python
from benchmarks.system import P, System, T

NAMES = {"langgraph": "LangGraph", "mem0": "mem0"}

_NO_TELEMETRY = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "MEM0_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass
class Peer:
    name: str
    database_url: str
    pipe: Connection

    async def run(self, work: Callable[Concatenate[System, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
        self.pipe.send((work, args, kwargs))
        return await self.reply()

    async def reply(self) -> Any:
        try:
            return await asyncio.to_thread(self.pipe.recv)
        except EOFError:
            raise RuntimeError(f"{self.name} stopped. Its error is above.") from None


@asynccontextmanager
async def start_peer(module: str, postgres_url: str) -> AsyncIterator[Peer]:
    python = await peers_python()
    ours, theirs = Pipe()
    async with scratch_database(postgres_url) as url:
        with tempfile.TemporaryDirectory() as home:
            # With OpenRouter's key set, mem0 would ignore the address that it is given.
            environment = os.environ | _NO_TELEMETRY | {"MEM0_DIR": home, "OPENROUTER_API_KEY": ""}
            command = [python, "-m", "benchmarks.peers", module, url, str(theirs.fileno())]
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *command, cwd=ROOT, env=environment, pass_fds=[theirs.fileno()]
                )
            try:
                peer = Peer(NAMES[module], url, ours)
                await peer.reply()
                yield peer
            finally:
                ours.close()
                await process.wait()
