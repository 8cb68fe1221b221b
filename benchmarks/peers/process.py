"""Starts a peer in a scratch database, and sends it workloads."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Concatenate

from benchmarks.database import scratch_database
from benchmarks.peers.environment import ROOT, peer_python
from benchmarks.system import P, System, T

NAMES = {"langgraph": "LangGraph", "mem0": "mem0", "hindsight": "Hindsight"}

_NO_TELEMETRY = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MEM0_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
}
_SETTINGS = {
    "OPENROUTER_API_KEY": "",  # with one, mem0 would ignore the address that it is given
    "HINDSIGHT_API_LLM_PROVIDER": "none",
    "HINDSIGHT_API_EMBEDDINGS_PROVIDER": "tei",  # unused, as it is given ours, but the default asks for PyTorch
    "HINDSIGHT_API_RERANKER_PROVIDER": "rrf",
    "HINDSIGHT_API_ENABLE_GRAPH_RETRIEVAL": "false",  # with nothing extracted, it only adds noise
}


@dataclass
class Peer:
    name: str
    database_url: str
    folder: Path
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
async def start_peer(module: str, postgres_url: str, threads: int) -> AsyncIterator[Peer]:
    python = await peer_python(module)
    ours, theirs = Pipe()
    async with scratch_database(postgres_url) as url:
        with tempfile.TemporaryDirectory() as home:
            environment = os.environ | _NO_TELEMETRY | _SETTINGS | {"MEM0_DIR": home}
            command = [python, "-m", "benchmarks.peers", module, url, str(threads), str(theirs.fileno())]
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *command, cwd=ROOT, env=environment, pass_fds=[theirs.fileno()]
                )
            try:
                peer = Peer(NAMES[module], url, Path(home), ours)
                await peer.reply()
                yield peer
            finally:
                ours.close()
                await process.wait()
