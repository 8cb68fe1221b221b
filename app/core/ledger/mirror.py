"""The embedded database's default ledger: a file in the data folder, and a copy outside it.

The first travels with the folder to another machine. The second stays when an older copy of the folder is put back.
"""

from collections.abc import Callable, Sequence

from app.core.ledger.file import LedgerFile
from app.core.ledger.lines import Key, key_of
from app.core.ledger.models import LedgerEntry
from app.core.logs import log


class MirroredLedger:
    def __init__(self, main: LedgerFile, copy: LedgerFile) -> None:
        self.location = main.location
        self.create, self.identify = main.create, main.identify
        self.files = self._main, self._copy = main, copy

    async def append(self, entries: Sequence[LedgerEntry]) -> None:
        await self._main.append(entries)
        await _fill(self._copy, entries)

    async def read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        """Each file is given what only the other has."""
        held, wanted = await self._main.read(is_wanted)
        copied, regained = await self._copy.read(lambda key: key not in held)
        if regained:
            log.warning("The ledger was older than its copy, and has been filled in", copy=self._copy.location)
            await _fill(self._main, regained)
        if held - copied:
            _, uncopied = await self._main.read(lambda key: key not in copied)
            await _fill(self._copy, uncopied)
        return held | copied, wanted + [entry for entry in regained if is_wanted(key_of(entry))]


async def _fill(file: LedgerFile, entries: Sequence[LedgerEntry]) -> None:
    await file.create()
    await file.append(entries)
