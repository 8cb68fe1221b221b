"""Reading an untrusted file in a process of its own, where a crash, a loop or a bomb costs only that process."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from app.core.fairness.turns import Turns
from app.files.models import CHUNK_BYTES
from app.files.reading import media
from app.files.reading.passages import Passage
from app.files.reading.text import FileProblem
from app.settings import Settings

GetChunk = Callable[[int], Awaitable[bytes]]


@dataclass(frozen=True)
class Reading:
    passages: list[Passage]
    problem: FileProblem | None = None


class Reader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = Turns(settings.file_readers, share=max(1, settings.file_readers // 2))
        self._spare: asyncio.Task[Process] | None = None
        """Started ahead, since that takes longer than most files do. It has been told nothing."""

    async def read(self, org_id: UUID, media_type: str, size: int, get_chunk: GetChunk) -> Reading:
        if media_type in media.IMAGES:
            return Reading([], FileProblem.IMAGE_NOT_DESCRIBED)
        async with self._turns.taken(org_id):
            process = await self._take_spare() or await self._start()
            try:
                async with asyncio.timeout(self._settings.max_file_reading_seconds) as deadline:
                    return await self._converse(process, media_type, size, get_chunk)
            except TimeoutError:
                if not deadline.expired():
                    raise
                return Reading([], FileProblem.TOO_COSTLY)
            finally:
                await _stop(process)
                self._spare = self._spare or asyncio.create_task(self._start())

    async def close(self) -> None:
        if spare := await self._take_spare():
            await _stop(spare)

    async def _take_spare(self) -> Process | None:
        starting, self._spare = self._spare, None
        with suppress(OSError):
            if starting and (process := await starting).returncode is None:
                return process
        return None

    async def _start(self) -> Process:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "app.files.reading"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # a parser's complaints may quote the file
            env={"PYTHONPATH": os.pathsep.join(sys.path)},  # and none of the server's secrets
            limit=self._settings.max_file_reading_mb * 2**20,
            start_new_session=True,  # Ctrl-C is the server's to act on
        )

    async def _converse(self, process: Process, media_type: str, size: int, get_chunk: GetChunk) -> Reading:
        assert process.stdin and process.stdout
        task = {
            "media_type": media_type,
            "size": size,
            "chunk_bytes": CHUNK_BYTES,
            "max_characters": self._settings.max_file_characters,
            "max_bytes": self._settings.max_file_reading_mb * 2**20,
            "max_seconds": self._settings.max_file_reading_seconds,
        }
        process.stdin.write(f"{json.dumps(task)}\n".encode())
        while (line := await process.stdout.readline()).endswith(b"\n"):
            if isinstance(said := json.loads(line), dict):
                problem = said["problem"] and FileProblem(said["problem"])
                return Reading([Passage(*passage) for passage in said["passages"]], problem)
            chunk = await get_chunk(said)
            if not process.stdin.is_closing():
                process.stdin.write(chunk)
        if await process.wait() == 1:
            raise RuntimeError("The file reader could not start.")
        return Reading([], FileProblem.TOO_COSTLY)  # native code that runs out of memory ends the process


async def _stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
