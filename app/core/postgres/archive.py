"""A backup file: a zip that holds each table as Postgres's binary COPY, all from one snapshot, and a manifest.

Unlike pg_dump's format it names no role and needs no program of the server's version, so it restores under any owner.
The schema is not in it: the migrations build that, up to the manifest's revision.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, BinaryIO, cast
from zipfile import BadZipFile, ZipFile

import asyncpg

from app.core.disk import sync_folder
from app.core.errors import OperatorError
from app.core.models import now
from app.core.postgres.catalog import find_installation, find_signing_key, list_tables, long_session

_MANIFEST = "forgetwell-backup.json"
# A transaction id means nothing in another cluster, so a restored row takes its column's default.
_COLUMNS = """
    SELECT ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            AND atttypid <> 'xid8'::regtype
        ORDER BY attnum
    )
"""


@dataclass(frozen=True)
class Manifest:
    made_at: str
    revision: str
    wrapped_signing_key: str
    columns: dict[str, list[str]]
    """By table."""
    installation: list[str] | None = None
    """Its id and the ledger's wrapped key, in hex."""


@dataclass(frozen=True)
class Backup:
    manifest: Manifest
    archive: ZipFile

    async def copy_into(self, driver: asyncpg.Connection) -> None:
        for table, columns in self.manifest.columns.items():
            with self.archive.open(table) as rows:
                await driver.copy_to_table(table, source=cast(BinaryIO, rows), columns=columns, format="binary")


async def write_backup(url: str, path: Path) -> None:
    async with long_session(url, "back up") as driver:
        await driver.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")  # it ends with the session
        tables = [table for table in await list_tables(driver) if table != "alembic_version"]
        installation = await find_installation(driver)
        manifest = Manifest(
            now().isoformat(timespec="seconds"),
            await driver.fetchval("SELECT version_num FROM alembic_version"),
            (await find_signing_key(driver) or b"").hex(),
            {table: await driver.fetchval(_COLUMNS, table) for table in tables},
            [installation[0].hex, installation[1].hex()] if installation else None,
        )
        with _whole_or_absent(path) as file, ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(asdict(manifest)))
            for table, columns in manifest.columns.items():
                with archive.open(table, "w", force_zip64=True) as rows:
                    await driver.copy_from_table(table, output=cast(BinaryIO, rows), columns=columns, format="binary")


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.exists() and not (path.is_file() and (_is_backup(path) or not path.stat().st_size)):
            raise OperatorError(f"{path} exists and is not a backup, so it was left alone. Choose another name.")
        with NamedTemporaryFile(dir=path.parent, prefix=".forgetwell-", suffix=".partial", delete=False) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise OperatorError(f"Could not write {path} ({error.strerror}).") from None


def _is_backup(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()
    return False


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    """Reads it through once, so that a damaged file is refused before anything else is touched."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise OperatorError(f"Cannot read {path} ({error.strerror}).") from None
    with file:
        try:
            archive = ZipFile(file)
            manifest = Manifest(**json.loads(archive.read(_MANIFEST)))
            is_whole = archive.testzip() is None and set(manifest.columns) <= set(archive.namelist())
        except Exception:  # zipfile has no one error for bytes that make no sense
            is_whole = False
        if not is_whole:
            raise OperatorError(f"{path} is not a whole file from `forgetwell backup`. Nothing was changed.")
        yield Backup(manifest, archive)
