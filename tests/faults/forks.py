"""`forgetwell` in a real process that starts at once, because it is forked from one that has done the imports."""

import asyncio
import multiprocessing
import os
import re
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from app.cli import main
from app.settings import PREFIX
from tests.support.client import eventually
from tests.support.process import START_SECONDS

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "app.serving", "alembic.command"])


def _run(arguments, variables, output):
    os.environ.clear()
    os.environ.update(variables)
    with Path(output).open("a") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.argv[1:] = arguments
    main()


class Fork:
    """Stands in for `Running`."""

    def __init__(self, process, file):
        self.process = process
        self._file, self._read = file, ""

    @property
    def output(self):
        self._read += self._file.read()
        return self._read

    async def printed(self, pattern, seconds=START_SECONDS):
        async def search():
            was_alive = self.process.is_alive()
            match = re.search(pattern, self.output)
            assert match or was_alive, f"It ended without printing {pattern!r}:\n{self.output}"
            return match

        return await eventually(search, seconds)

    async def ended(self):
        await asyncio.to_thread(self.process.join, 120)
        return self.process.exitcode

    async def stop(self, number=signal.SIGTERM):
        if self.process.is_alive():
            os.kill(self.process.pid, number)
        return await self.ended()


@asynccontextmanager
async def fork_process(data_dir, *arguments, command="serve", **settings):
    variables = {PREFIX + name.upper(): str(value) for name, value in {"data_dir": data_dir, **settings}.items()}
    with NamedTemporaryFile("r") as output:
        process = _FORKS.Process(
            target=_run, args=([command, *map(str, arguments)], os.environ | variables, output.name)
        )
        await asyncio.to_thread(process.start)
        fork = Fork(process, output)
        try:
            yield fork
        finally:
            await fork.stop()
