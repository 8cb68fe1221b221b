"""The `forgetwell` command in a process of its own, as an operator runs it. Keyword arguments are its settings."""

import asyncio
import os
import re
import signal
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from app.settings import PREFIX
from tests.support.client import Client, eventually

COMMAND = os.environ.get("TEST_FORGETWELL_COMMAND") or Path(sys.executable).with_name("forgetwell")
"""`.ci/run` points this at a copy that is installed outside the checkout."""

START_SECONDS = 600  # the first start on a machine downloads Postgres and the model


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str


class Running:
    """A command under way. `output` is what it has printed so far, on either stream."""

    def __init__(self, process):
        self.process = process
        self.output = ""
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        async for line in self.process.stdout:
            self.output += line.decode(errors="replace")

    async def printed(self, pattern):
        """Waits for the pattern, and returns its match."""

        async def search():
            match = re.search(pattern, self.output)
            assert match or not self._reading.done(), f"It ended without printing {pattern!r}:\n{self.output}"
            return match

        return await eventually(search, START_SECONDS)

    async def stop(self, number=signal.SIGTERM):
        """Returns the exit code. Ctrl-C goes to the whole process group, as from a terminal."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        async with asyncio.timeout(60):
            await self._reading
            return await self.process.wait()


class Served(Running):
    """`url` has no path. The keys are None unless this was the first start."""

    url: str
    http: httpx.AsyncClient

    @property
    def admin_key(self):
        return self._exported("ADMIN_KEY")

    @property
    def client_key(self):
        return self._exported("CLIENT_KEY")

    def client(self, key=None):
        return Client(self.http, key or self.client_key)

    def _exported(self, name):
        match = re.search(rf"export {name}=(\S+)", self.output)
        return match and match[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def _spawn(arguments, env, settings, *, stderr):
    variables = {PREFIX + name.upper(): str(value) for name, value in settings.items()}
    return await asyncio.create_subprocess_exec(
        COMMAND,
        *map(str, arguments),
        env={**os.environ, **variables, **(env or {})},
        cwd="/",  # nothing may depend on the checkout
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=stderr,
        start_new_session=True,
        # A shell has its background jobs ignore Ctrl-C, and the tests may be one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


async def forgetwell(*arguments, env=None, **settings):
    """Runs a command to its end."""
    process = await _spawn(arguments, env, settings, stderr=PIPE)
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(), 120)
    finally:
        if process.returncode is None:
            process.terminate()
    return Finished(process.returncode, stdout.decode(), stderr.decode())


@asynccontextmanager
async def start_process(data_dir, *arguments, command="serve", env=None, **settings):
    """`forgetwell serve` on a free port, or a worker, without waiting for it."""
    settings = {"data_dir": data_dir, "port": free_port(), **settings}
    served = Served(await _spawn([command, *arguments], env, settings, stderr=STDOUT))
    try:
        yield served
    finally:
        await served.stop()


@asynccontextmanager
async def serve_process(data_dir, *arguments, verify=True, **options):
    """`forgetwell serve`, ready to answer."""
    async with start_process(data_dir, *arguments, **options) as served:
        served.url = (await served.printed(r"is serving (\S+)/graphql"))[1]
        async with httpx.AsyncClient(base_url=served.url, timeout=60, trust_env=False, verify=verify) as served.http:
            (await served.http.get("/readyz")).raise_for_status()
            yield served
