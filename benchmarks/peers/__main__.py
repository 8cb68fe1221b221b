"""Holds one peer, and runs on it each workload that arrives through a pipe."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.peers.embedder import Embedder
from benchmarks.peers.library import CONNECTIONS


async def serve(module: str, database_url: str, threads: int, pipe: Connection) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CONNECTIONS))
    embedder = Embedder(saved_vectors=Path(sys.prefix).with_name("vectors"), threads=threads)
    async with import_module(f"benchmarks.peers.{module}").open_system(database_url, embedder) as system:
        pipe.send("ready")
        with suppress(EOFError):
            while True:
                work, args, kwargs = await asyncio.to_thread(pipe.recv)
                pipe.send(await work(system, *args, **kwargs))


if __name__ == "__main__":
    module, database_url, threads, descriptor = sys.argv[1:]
    asyncio.run(serve(module, database_url, int(threads), Connection(int(descriptor))))
