"""Keeping the ledger in step with the database.

An entry is committed with the change that it records, then appended and synced, and only then is the caller answered.
So the ledger never holds a change that did not happen, and what it lacks is still in the outbox.
"""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit
from uuid import UUID, uuid5

import asyncpg
import platformdirs

from app.core.database import Database
from app.core.errors import OperatorError
from app.core.keys.keyring import Keyring
from app.core.ledger.file import LedgerFile
from app.core.ledger.lines import Key, Lines
from app.core.ledger.mirror import MirroredLedger
from app.core.ledger.models import LedgerEntry
from app.core.logs import log
from app.core.models import now
from app.settings import Settings

ORGANIZATION_DELETED = "organization_deleted"

_NOBODY = UUID(int=0)
_ENTRIES = f"""(
    SELECT org_id, id, created_at, kind, body FROM ledger_entries
    UNION ALL SELECT id, id, deleted_at, '{ORGANIZATION_DELETED}', '{{}}' FROM deleted_organizations
) AS entries"""


class Storage(Protocol):
    """Each method raises `OSError` when it cannot be reached."""

    location: str

    async def identify(self) -> bytes:
        """The same in every process that reaches this very ledger, and in no other."""

    async def create(self) -> None:
        """An empty one, if there is none."""

    async def append(self, entries: Sequence[LedgerEntry]) -> None:
        """Durable once it returns. Appending an entry twice does no harm."""

    async def read(self, is_wanted: Callable[[Key], bool]) -> tuple[set[Key], list[LedgerEntry]]:
        """The key of every entry, and the wanted ones in full."""


def deletion_of(org_id: UUID, deleted_at: datetime) -> LedgerEntry:
    return LedgerEntry(org_id=org_id, id=org_id, created_at=deleted_at, kind=ORGANIZATION_DELETED, body="{}")


async def list_keys(driver: asyncpg.Connection) -> set[Key]:
    """The entries that have had their effect on this database."""
    return {(row[0], row[1]) for row in await driver.fetch(f"SELECT org_id, id FROM {_ENTRIES}")}


class Ledger:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        self._settings = settings
        self._keyring = keyring
        self._turn = asyncio.Lock()
        self.opening: Key = (_NOBODY, keyring.identity.id)
        """The entry that makes a ledger this installation's, and not an empty place or another's."""

    @cached_property
    def storage(self) -> Storage:
        settings, lines = self._settings, Lines(self._keyring.ledger_key)
        url = settings.ledger_url
        if url is None and settings.database_url:
            # One data folder may see several external databases, each with a master key of its own.
            return LedgerFile(settings.data_dir / f"ledger-{self._keyring.ledger_name}.jsonl", lines)
        if url is None:
            main, copy = LedgerFile(settings.data_dir / "ledger.jsonl", lines), self._find_copy()
            return MirroredLedger(main, LedgerFile(copy, lines)) if copy else main
        if url.startswith("s3://"):
            from app.core.ledger.bucket import LedgerBucket  # only a server with a bucket pays for obstore

            return LedgerBucket(url, lines)
        return LedgerFile(_parse_path(url, settings.data_dir / "postgres"), lines)

    def _find_copy(self) -> Path | None:
        """Named for the data folder's path too, so that what is erased in a trial copy of it is not erased here."""
        with suppress(OSError, RuntimeError):  # a service's user may have no home
            folder = self._settings.ledger_copy_dir or platformdirs.user_state_path("forgetwell-ledgers").expanduser()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder / f"{uuid5(self.opening[1], self._settings.data_dir.as_uri()).hex}.jsonl"
        log.warning(
            "The ledger has no copy outside the data folder, so putting back an older copy of that folder would bring "
            "erased people back. Set FORGETWELL_LEDGER_COPY_DIR to a folder that this user can write"
        )
        return None

    async def look(self) -> set[Key]:
        """What it holds. Reading a mirrored one would also mend it."""
        parts = self.storage.files if isinstance(self.storage, MirroredLedger) else [self.storage]
        return {key for part in parts for key in (await part.read(lambda _: False))[0]}

    async def flush(self, db: Database, org_id: UUID) -> None:
        """Append an organization's outbox. Raises `OSError`, a timeout included."""
        async with asyncio.timeout(self._settings.ledger_timeout_seconds), self._turn:
            async with db.as_owner() as driver:
                rows = await driver.fetch(
                    "SELECT * FROM ledger_entries WHERE org_id = $1 AND NOT is_appended ORDER BY id", org_id
                )
            if rows:
                await self.storage.append([LedgerEntry(**row) for row in rows])
                async with db.as_owner() as driver:
                    await driver.execute(
                        "UPDATE ledger_entries SET is_appended = true WHERE org_id = $1 AND id = ANY($2)",
                        org_id,
                        [row["id"] for row in rows],
                    )

    async def copy_from(self, driver: asyncpg.Connection, keys: set[Key]) -> None:
        """Append these of the database's entries, whatever its outbox says of them."""
        if keys:
            query = f"SELECT * FROM {_ENTRIES} WHERE id = ANY($1) ORDER BY created_at"
            await self.storage.create()
            await self.storage.append([LedgerEntry(**row) for row in await driver.fetch(query, [k[1] for k in keys])])

    async def open(self) -> None:
        org_id, entry_id = self.opening
        await self.storage.create()
        await self.storage.append([LedgerEntry(org_id=org_id, id=entry_id, created_at=now(), kind="opened", body="{}")])

    def missing(self) -> OperatorError:
        return OperatorError(
            f"This installation's ledger is not at {self.storage.location}. Without it, whoever was erased after the "
            "backup comes back, and revoked keys work again. Put it there, or set FORGETWELL_LEDGER_URL. "
            "If it is lost for good, run the command again with --without-ledger."
        )


@contextmanager
def ledger_required() -> Iterator[None]:
    """For a command that must not go on without it."""
    try:
        yield
    except OSError as error:
        raise OperatorError(
            f"The ledger cannot be reached ({error}). Check FORGETWELL_LEDGER_URL, and try again."
        ) from None


def _parse_path(url: str, postgres_folder: Path) -> Path:
    parts = urlsplit(url)
    given = Path(unquote(parts.path) if parts.scheme else url).expanduser()
    if parts.scheme not in ("", "file") or parts.netloc not in ("", "localhost") or not given.is_absolute():
        raise OperatorError("FORGETWELL_LEDGER_URL must be `s3://BUCKET/PREFIX`, `file:///PATH` or an absolute path.")
    if (path := given.resolve()).is_relative_to(postgres_folder):
        raise OperatorError(f"FORGETWELL_LEDGER_URL must lie outside {postgres_folder}, which a restore may replace.")
    return path / "ledger.jsonl" if path.is_dir() else path
