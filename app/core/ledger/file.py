"""The ledger as one file, which any number of processes may share."""

import asyncio
import fcntl
import json
import mmap
import os
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from app.core.disk import open_private, sync_folder
from app.core.ledger.lines import Key, Lines, key_of
from app.core.ledger.models import LedgerEntry
from app.core.logs import log

T = TypeVar("T")

LOCK_SECONDS = 5


class LedgerFile:
    def __init__(self, path: Path, lines: Lines) -> None:
        self.location = str(path)
        self._path = path
        self._lines = lines
        # Not the loop's own pool, of which a mount that hangs would take a thread with each attempt.
        self._thread = ThreadPoolExecutor(1, "ledger")

    async def create(self) -> None:
        await self._start(self._create)

    async def identify(self) -> bytes:
        return await self._start(self._identify)

    async def append(self, entries: Sequence[LedgerEntry]) -> None:
        await self._start(lambda: self._append(entries))

    async def read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        return await self._start(lambda: self._read(is_wanted) if self._path.exists() else (set(), []))

    def _start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _create(self) -> None:
        if not self._path.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(0o600)
            sync_folder(self._path.parent)

    def _identify(self) -> bytes:
        """A path tells nothing: two containers may have one path for two files, or two for one."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._path.with_name(f".{self._path.name}.id"), "a+b", opener=open_private) as file:
            _lock(file, fcntl.LOCK_EX)
            if not file.seek(0, os.SEEK_END):
                file.write(secrets.token_hex(16).encode())
            file.seek(0)
            return file.read()

    def _append(self, entries: Sequence[LedgerEntry]) -> None:
        # A file that is gone may be on a disk that is not mounted. One made in its place would be hidden later.
        with open(self._path, "a+b", opener=lambda name, flags: os.open(name, flags & ~os.O_CREAT)) as file:
            _lock(file, fcntl.LOCK_EX)
            if size := file.seek(0, os.SEEK_END):
                _mend_last_line(file, size)
            file.writelines(map(self._lines.write, entries))
            file.flush()
            os.fsync(file.fileno())

    def _read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        held: set[Key] = set()
        wanted: dict[Key, LedgerEntry] = {}  # two servers may both have appended one
        with self._path.open("rb") as file:
            _lock(file, fcntl.LOCK_SH)
            for number, line in enumerate(file, 1):
                if _is_torn(line):
                    log.warning("The ledger's last line was cut short, and is passed over", ledger=self.location)
                elif line.strip():
                    entry = self._lines.read(line, f"{self._path}: line {number}")
                    held.add(key := key_of(entry))
                    if is_wanted(key):
                        wanted[key] = entry
        return held, list(wanted.values())


def _lock(file: BinaryIO, kind: int) -> None:
    """A holder that hangs must not keep this process from starting with a clear error, or from ending."""
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, kind | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise TimeoutError(f"another process keeps {file.name} locked")


def _is_torn(line: bytes) -> bool:
    """Left by a writer that died. It had answered nobody, and the entry is still in its outbox."""
    try:
        return not line.endswith(b"\n") and not json.loads(line)
    except ValueError:
        return b"\r" not in line  # or it is whole entries whose line ends were changed, which must not be dropped


def _mend_last_line(file: BinaryIO, size: int) -> None:
    with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as content:
        last = content[content.rfind(b"\n") + 1 :]
    if last and _is_torn(last):
        file.truncate(size - len(last))
    elif last:
        file.write(b"\n")
