"""Runs `forgetwell` as an operator would: the command line, a fresh data folder, and default settings."""

import asyncio
import json
import os
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Generic

import aiohttp
import psutil

from benchmarks.client import Api, Forgetwell
from benchmarks.system import T

COMMAND = Path(sys.executable).with_name("forgetwell")
PREFIX = "FORGETWELL_"
START_SECONDS = 600  # a first start downloads Postgres and the model
SAMPLE_SECONDS = 0.005


@dataclass(frozen=True)
class Cost(Generic[T]):
    result: T
    ms: float
    added_mb: float


class Server:
    def __init__(self, folder: Path, port: int, http: aiohttp.ClientSession, settings: dict[str, str]) -> None:
        self.folder = folder
        self.http = http
        self.url = f"http://127.0.0.1:{port}"
        self._port = port
        self._settings = settings | {"data_dir": str(folder / "data"), "ledger_copy_dir": str(folder / "ledgers")}
        self._process: asyncio.subprocess.Process | None = None

    async def command(self, *arguments: str | Path, stop_at: str = "") -> str:
        """Runs a subcommand beside the server until it ends or prints `stop_at`, and returns what else it printed."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            COMMAND, *arguments, env=self._environment(), stdout=pipe, stderr=pipe
        )
        if stop_at and process.stdout:
            await process.stdout.readuntil(stop_at.encode())
            process.terminate()
        output, errors = await process.communicate()
        if process.returncode and not stop_at:
            raise RuntimeError(f"forgetwell {arguments[0]} failed:\n{output.decode()}{errors.decode()}")
        return output.decode().strip()

    async def create_organization(self, name: str = "Benchmark") -> Forgetwell:
        created, url = await asyncio.gather(self.command("org", "create", name, "--json"), self.command("db", "url"))
        keys = json.loads(created)
        return Forgetwell(Api(self.http, keys["clientKey"]), Api(self.http, keys["adminKey"]), url)

    def process(self) -> psutil.Process:
        assert self._process
        return psutil.Process(self._process.pid)

    def peak_memory_mb(self) -> float:
        """The most that the serving process has held since it started, as Linux counts it. Postgres is apart."""
        assert self._process
        status = Path(f"/proc/{self._process.pid}/status")
        if status.exists():
            return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        return self.process().memory_info().rss / 1e6

    async def watch(self, work: Awaitable[T]) -> Cost[T]:
        """The serving process and the file readers that it starts are sampled together. Postgres is apart."""
        process = self.process()

        def held_mb() -> float:
            total = process.memory_info().rss
            for reader in process.children():
                with suppress(psutil.Error):  # it has just ended
                    if "app.files.reading" in reader.cmdline():  # until then it shares the server's pages
                        total += reader.memory_info().rss
            return total / 1e6

        before = peak = process.memory_info().rss / 1e6  # without the reader that was started ahead
        start, running = perf_counter(), asyncio.ensure_future(work)
        while not (await asyncio.wait([running], timeout=SAMPLE_SECONDS))[0]:
            peak = max(peak, await asyncio.to_thread(held_mb))
        return Cost(running.result(), (perf_counter() - start) * 1000, peak - before)

    async def start(self, **settings: str) -> None:
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = await asyncio.create_subprocess_exec(
                COMMAND,
                "serve",
                f"--port={self._port}",
                env=self._environment(**settings),
                stdout=output,
                stderr=output,
            )
        async with asyncio.timeout(START_SECONDS):
            while not await self._is_ready():
                if self._process.returncode is not None:
                    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                await asyncio.sleep(0.05)

    async def stop(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.terminate()
            await self._process.wait()

    async def restart(self, **settings: str) -> None:
        """Empties its caches, and restarts its Postgres too. These settings last until the next restart."""
        await self.stop()
        await self.start(**settings)

    async def _is_ready(self) -> bool:
        with suppress(aiohttp.ClientConnectionError):
            async with self.http.get("/readyz") as response:
                return response.status == 200
        return False

    def _environment(self, **settings: str) -> dict[str, str]:
        # The caller's own settings could name a real database. Only the place for downloads is kept.
        kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(PREFIX) or k == f"{PREFIX}CACHE_DIR"}
        return kept | {PREFIX + name.upper(): value for name, value in (self._settings | settings).items()}


@asynccontextmanager
async def start_server(**settings: str) -> AsyncIterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    connector = aiohttp.TCPConnector(keepalive_timeout=60)  # outlasts the other sides' turns
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector) as http:
        with tempfile.TemporaryDirectory(prefix="forgetwell-bench-") as folder:
            server = Server(Path(folder), port, http, settings)
            try:
                await server.start()
                yield server
            finally:
                await server.stop()
