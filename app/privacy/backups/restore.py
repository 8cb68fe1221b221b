"""Putting a backup in the database's place.

Everything that can be checked is checked first. The rest is one transaction, so a restore that fails or is killed
leaves the database as it was.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import UUID

import asyncpg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app.core.errors import OperatorError
from app.core.keys.keyring import Identity, Keyring, read_keyring
from app.core.keys.master_keys import MasterKeys, WrongMasterKey
from app.core.keys.rotation import copy_signing_keys, wrap_again
from app.core.ledger.lines import Key
from app.core.ledger.service import Ledger, ledger_required, list_keys
from app.core.migrate import run_migrations, upgrade, with_connection
from app.core.postgres.archive import Backup, Manifest, open_backup
from app.core.postgres.catalog import find_installation, find_signing_key, list_foreign_keys, list_tables
from app.core.postgres.cluster import database_url
from app.settings import Settings

LEAVING_SECONDS = 1
"""For the sessions of a server that has just stopped."""

_OTHER_SESSIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()
"""
_OURS = "ANY($1::text[]::regclass[])"
_TRIGGER_FUNCTIONS = f"""
    SELECT DISTINCT tgfoid::regprocedure::text FROM pg_trigger WHERE tgrelid = {_OURS} AND NOT tgisinternal
"""
_SEQUENCES = f"""
    SELECT * FROM (
        SELECT attrelid::regclass::text AS owner, quote_ident(attname),
            pg_get_serial_sequence(attrelid::regclass::text, attname) AS sequence
        FROM pg_attribute WHERE attrelid = {_OURS} AND attnum > 0 AND NOT attisdropped
    ) AS columns WHERE sequence IS NOT NULL
"""


@asynccontextmanager
async def restored(settings: Settings, path: Path, *, without_ledger: bool) -> AsyncIterator[tuple[str, Manifest]]:
    """Yields the URL of the restored database, on which the ledger is still to be replayed."""
    with open_backup(path) as backup:
        keyring = _open_keyring(settings, backup.manifest)
        ledger = Ledger(settings, keyring)
        held = await _read_ledger(ledger, without_ledger=without_ledger)
        async with database_url(settings) as url:
            await _in_one_transaction(url, partial(_replace, backup, keyring, ledger, held))
            yield url, backup.manifest


def _open_keyring(settings: Settings, manifest: Manifest) -> Keyring:
    masters = MasterKeys(settings)
    try:
        if stored := manifest.installation:
            return Keyring(masters, Identity(UUID(stored[0]), bytes.fromhex(stored[1])))
        return Keyring(masters, Identity.first(masters, bytes.fromhex(manifest.wrapped_signing_key)))
    except WrongMasterKey:
        raise WrongMasterKey("the backup, so nothing was changed") from None


async def _read_ledger(ledger: Ledger, *, without_ledger: bool) -> set[Key]:
    with ledger_required():
        held, _ = await ledger.storage.read(lambda _: False)
    if ledger.opening not in held and not without_ledger:
        raise ledger.missing()
    return held


async def _in_one_transaction(url: str, work: Callable[[Connection], None]) -> None:
    is_committing = False

    def work_and_note(connection: Connection) -> None:
        nonlocal is_committing
        work(connection)
        is_committing = True

    try:
        await with_connection(url, work_and_note)
    except (DBAPIError, asyncpg.PostgresError) as error:
        if is_committing:  # it may have gone through
            raise
        raise OperatorError(f"Could not restore, so nothing was changed: {getattr(error, 'orig', error)}") from None


def _replace(backup: Backup, keyring: Keyring, ledger: Ledger, held: set[Key], connection: Connection) -> None:
    run = connection.connection.run_async
    connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
    run(_require_no_server)
    run(partial(_save_outbox, backup, keyring, ledger, held))
    run(_drop_tables)
    run_migrations(connection, backup.manifest.revision)
    run(partial(_fill, backup))
    upgrade(connection)
    if run(keyring.load) is not keyring.masters.newest:  # the backup is from before a rotation
        run(partial(wrap_again, keyring))


async def _require_no_server(driver: asyncpg.Connection) -> None:
    """One that starts from now on waits for the migration lock, which this transaction holds."""
    for pause in (0, LEAVING_SECONDS):
        await asyncio.sleep(pause)
        await driver.execute("SELECT pg_stat_clear_snapshot()")
        if not await driver.fetchval(_OTHER_SESSIONS):
            return
    raise OperatorError(
        "The database is in use, so nothing was changed. Stop every Forgetwell server, close the owner's other "
        "sessions, and run the command again."
    )


async def _save_outbox(
    backup: Backup, keyring: Keyring, ledger: Ledger, held: set[Key], driver: asyncpg.Connection
) -> None:
    """An erasure that never reached the ledger must not go with the database that is being replaced."""
    stored, first_key = await find_installation(driver), bytes.fromhex(backup.manifest.wrapped_signing_key)
    if stored[0] == keyring.identity.id if stored else await find_signing_key(driver) == first_key:
        with ledger_required():
            with suppress(WrongMasterKey):  # one that was lost after a rotation
                await copy_signing_keys(await read_keyring(keyring.masters, driver), ledger, held)
            await ledger.copy_from(driver, await list_keys(driver) - held)


async def _drop_tables(driver: asyncpg.Connection) -> None:
    """Without CASCADE, so that an operator's view stops the restore rather than vanish.

    Functions that are not triggers' stay, and so a migration makes one with CREATE OR REPLACE.
    """
    if tables := await list_tables(driver):
        functions = [row[0] for row in await driver.fetch(_TRIGGER_FUNCTIONS, tables)]
        await driver.execute(f"DROP TABLE {', '.join(tables)}; DROP TYPE IF EXISTS pgqueuer_status")
        for function in functions:
            await driver.execute(f"DROP FUNCTION {function}")


async def _fill(backup: Backup, driver: asyncpg.Connection) -> None:
    """Keys are checked afterwards, in bulk. Triggers stay quiet, since what they keep up is in the backup too."""
    quoted = await driver.fetch("SELECT quote_ident(unnest($1::text[]))", list(backup.manifest.columns))
    tables = [row[0] for row in quoted]
    keys = await list_foreign_keys(driver, tables)
    await driver.execute("".join(f"ALTER TABLE {table} DROP CONSTRAINT {name};" for table, name, _ in keys))
    await driver.execute("".join(f"ALTER TABLE {table} DISABLE TRIGGER USER;" for table in tables))
    await backup.copy_into(driver)
    await driver.execute("".join(f"ALTER TABLE {table} ENABLE TRIGGER USER;" for table in tables))
    await driver.execute("".join(f"ALTER TABLE {table} ADD CONSTRAINT {name} {rule};" for table, name, rule in keys))
    for table, column, sequence in await driver.fetch(_SEQUENCES, tables):
        await driver.execute(f"SELECT setval($1::text::regclass, max({column})) FROM {table}", sequence)
    await driver.execute(f"ANALYZE {', '.join(tables)}")
