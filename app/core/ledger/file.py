"""The ledger as one file, which any number of processes may share."""

import asyncio
import fcntl
import json
import mmap
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from app.core.disk import open_private, sync_folder
from app.core.ledger.lines import Key, Lines, key_of
from app.core.ledger.models import LedgerEntry
from app.core.logs import log


class LedgerFile:
    def __init__(self, path: Path, lines: Lines) -> None:
        self.location = str(path)
        self._path = path
        self._lines = lines

    async def append(self, entries: Sequence[LedgerEntry]) -> None:
        await asyncio.to_thread(self._append, entries)

    async def read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        return await asyncio.to_thread(self._read, is_wanted) if self._path.exists() else (set(), [])

    def _append(self, entries: Sequence[LedgerEntry]) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._path, "a+b", opener=open_private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if size := file.seek(0, os.SEEK_END):
                _mend_last_line(file, size)
            else:
                sync_folder(self._path.parent)
            file.writelines(map(self._lines.write, entries))
            file.flush()
            os.fsync(file.fileno())

    def _read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        held: set[Key] = set()
        wanted: dict[Key, LedgerEntry] = {}  # two servers may both have appended one
        with self._path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            for number, line in enumerate(file, 1):
                if _is_torn(line):
                    log.warning("The ledger's last line was cut short, and is passed over", ledger=self.location)
                elif line.strip():
                    entry = self._lines.read(line, f"{self._path}: line {number}")
                    held.add(key := key_of(entry))
                    if is_wanted(key):
                        wanted[key] = entry
        return held, list(wanted.values())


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
