"""Replacing the master key, and the key that signs receipts.

Each is one transaction. Before it commits, what a later start or restore would need is already outside the database: a
new master key in its file beside the old one, and a new signing key's public half in the ledger. So a kill at any
moment leaves the old state or the new one, and both open.
"""

from collections.abc import Collection, Sequence
from uuid import uuid5

import asyncpg
from joserfc.jwk import OKPKey

from app.core.bus import announce
from app.core.context import Runtime
from app.core.errors import OperatorError
from app.core.keys.keyring import LEDGER, ROTATION_LOCK, SIGNING, Keyring
from app.core.keys.master_keys import HOW_TO_MAKE_ONE
from app.core.ledger.lines import Key, compact, key_of
from app.core.ledger.models import LedgerEntry
from app.core.ledger.service import Ledger, ledger_required
from app.core.logs import log
from app.core.models import now

_LOCK = f"SELECT pg_advisory_xact_lock({ROTATION_LOCK})"


async def rotate_master_key(runtime: Runtime) -> int:
    """Returns the number of organizations. A key in a file is made here, and one in a setting by the operator."""
    keyring = runtime.use(Keyring)
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute(_LOCK)
        holder = await keyring.load(driver)
        if keyring.masters.file:
            keyring.masters.replace_file()
        elif holder is keyring.masters.newest:
            raise OperatorError(
                "FORGETWELL_MASTER_KEY wraps the database's keys already. To replace it, give every server that key "
                f"in FORGETWELL_OLD_MASTER_KEYS and a new one in its place, then run this again. {HOW_TO_MAKE_ONE}"
            )
        return await wrap_again(keyring, driver)


async def wrap_again(keyring: Keyring, driver: asyncpg.Connection) -> int:
    """Puts every key under the newest master key, in the caller's transaction."""
    masters, newest = keyring.masters, keyring.masters.newest

    async def rewrap(table: str, key: str, column: str, place: bytes | None = None) -> int:
        rows = await driver.fetch(f"SELECT {key}, {column} FROM {table}")
        placed = ((row_key, wrapped, place or row_key.bytes) for row_key, wrapped in rows)
        changed = [(row_key, newest.seal(masters.open(wrapped, at), at)) for row_key, wrapped, at in placed]
        await driver.executemany(f"UPDATE {table} SET {column} = $2 WHERE {key} = $1", changed)
        return len(rows)

    await keyring.identity.store(driver)
    await rewrap("installation", "id", "wrapped_ledger_key", LEDGER)
    await rewrap("signing_keys", "number", "wrapped", SIGNING)
    await announce(driver, keyring.identity.id)
    return await rewrap("organizations", "org_id", "wrapped_key")


async def rotate_signing_key(runtime: Runtime) -> OKPKey:
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute(_LOCK)
        with ledger_required():
            return await _add_signing_key(runtime, driver, retired=())


async def reconcile_signing_keys(runtime: Runtime, driver: asyncpg.Connection, held: Collection[Key]) -> None:
    """For the ledger's replay. A restore loses the newer keys, whose receipts come back and must still verify.

    Their private halves are gone for good, and the backup's own key was retired for a reason, so a new one signs.
    """
    keyring, ledger = runtime.use(Keyring), runtime.use(Ledger)
    await keyring.load(driver)
    await copy_signing_keys(keyring, ledger, held)
    if _missed_keys(keyring, held):
        await driver.execute(_LOCK)
        await keyring.load(driver)  # a rotation may have been under way
        if missed := _missed_keys(keyring, held):
            _, entries = await ledger.storage.read(missed.__contains__)
            retired = [OKPKey.import_key(each.facts["key"]) for each in sorted(entries, key=lambda it: it.created_at)]
            key = await _add_signing_key(runtime, driver, retired)
            log.warning("The ledger had newer signing keys than the database, so a new one signs", kid=key.kid)


async def copy_signing_keys(keyring: Keyring, ledger: Ledger, held: Collection[Key]) -> None:
    """Those that the ledger lacks. Every backup has the first."""
    entries = (_entry_for(keyring, key) for key in keyring.signing_keys[1:])
    if lacking := [entry for entry in entries if key_of(entry) not in held]:
        await ledger.storage.create()
        await ledger.storage.append(lacking)


def _missed_keys(keyring: Keyring, held: Collection[Key]) -> set[Key]:
    known = {key_of(_entry_for(keyring, key)) for key in keyring.signing_keys}
    return {key for key in held if key[0] == keyring.identity.id} - known


def _entry_for(keyring: Keyring, key: OKPKey) -> LedgerEntry:
    """Filed under the installation, in place of an organization."""
    owner, body = keyring.identity.id, compact({"key": key.as_dict(private=False)})
    return LedgerEntry(org_id=owner, id=uuid5(owner, key.thumbprint()), created_at=now(), kind="signing_key", body=body)


async def _add_signing_key(runtime: Runtime, driver: asyncpg.Connection, retired: Sequence[OKPKey]) -> OKPKey:
    keyring, new = runtime.use(Keyring), OKPKey.generate_key("Ed25519")
    master = await keyring.load(driver)
    await driver.execute(
        "UPDATE signing_keys SET wrapped = $1 WHERE number = (SELECT max(number) FROM signing_keys)",
        master.seal(keyring.signing_key.as_pem(private=False), SIGNING),
    )
    await driver.executemany(
        "INSERT INTO signing_keys SELECT max(number) + 1, now(), $1 FROM signing_keys",
        [[master.seal(key.as_pem(private=key is new), SIGNING)] for key in (*retired, new)],
    )
    await runtime.use(Ledger).storage.append([_entry_for(keyring, new)])
    await announce(driver, keyring.identity.id)
    await keyring.load(driver)
    return keyring.signing_key
