"""The keys that the master key wraps: one for each organization, those that sign receipts, and the ledger's.

Nothing else depends on the master key, so `rotation` replaces it by wrapping these again.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self
from uuid import UUID, uuid5

import asyncpg
from joserfc.jwk import KeySet, OKPKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.bus import Bus
from app.core.database import Database
from app.core.errors import AppError, ErrorCode
from app.core.keys.ciphers import KEY_BYTES, OrgKeys, derive_key
from app.core.keys.master_keys import MasterKey, MasterKeys, WrongMasterKey
from app.core.logs import log
from app.core.models import Base
from app.core.postgres.catalog import find_installation, find_signing_key
from app.settings import Settings

SIGNING, LEDGER = b"signing", b"ledger"
"""What each is bound to when it is wrapped. An organization's key is bound to its id."""
ROTATION_LOCK = 0x46570021


class SigningKey(Base):
    """The newest signs. Of the others, only the public half is kept."""

    __tablename__ = "signing_keys"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    created_at: Mapped[datetime]
    wrapped: Mapped[bytes]


class Installation(Base):
    """One row, with what ties a database and its backups to their ledger through every rotation."""

    __tablename__ = "installation"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    wrapped_ledger_key: Mapped[bytes]


class Identity(NamedTuple):
    """An `Installation`, as a database or a backup has it."""

    id: UUID
    wrapped_ledger_key: bytes

    @classmethod
    def first(cls, masters: MasterKeys, wrapped_signing_key: bytes) -> Self:
        """It follows from the first keys, so data from before it was stored has the same one."""
        master = masters.holder_of(wrapped_signing_key, SIGNING)
        thumbprint = OKPKey.import_key(master.open(wrapped_signing_key, SIGNING)).thumbprint()
        ledger_key = master.derive("ledger") + master.derive("ledger name")[:4]
        return cls(uuid5(UUID(int=0), thumbprint), master.seal(ledger_key, LEDGER))

    async def store(self, driver: asyncpg.Connection) -> None:
        await driver.execute("INSERT INTO installation VALUES ($1, $2) ON CONFLICT DO NOTHING", *self)


class Keyring:
    def __init__(self, masters: MasterKeys, identity: Identity) -> None:
        """Raises `WrongMasterKey`."""
        self.masters = masters
        self.identity = identity
        opened = masters.open(identity.wrapped_ledger_key, LEDGER)
        self.ledger_key, self.ledger_name = opened[:KEY_BYTES], opened[KEY_BYTES:].hex()
        self.derive = partial(derive_key, self.ledger_key)
        """A key for one purpose, the same in every process and through every rotation."""
        self.signing_keys: list[OKPKey] = []
        """The oldest first, as of the last `load`."""
        self.open_org_keys = lru_cache(maxsize=4096)(self._open_org_keys)
        self._open_signing_key = lru_cache(maxsize=256)(self._import_signing_key)

    @property
    def signing_key(self) -> OKPKey:
        return self.signing_keys[-1]

    def verifying_keys(self) -> KeySet:
        return KeySet([*self.signing_keys])

    def public_keys(self) -> dict[str, Any]:
        return {"keys": [key.as_dict(private=False, use="sig") for key in reversed(self.signing_keys)]}

    async def load(self, driver: asyncpg.Connection) -> MasterKey:
        """Reads the signing keys, and returns the master key that wraps the database's keys now."""
        rows = await driver.fetch("SELECT wrapped FROM signing_keys ORDER BY number")
        master = self.masters.holder_of(rows[-1][0], SIGNING)
        if len(rows) >= len(self.signing_keys):  # or a later load has overtaken this one
            self.signing_keys = [self._open_signing_key(row[0]) for row in rows]
        return master

    async def refresh(self, db: Database) -> None:
        async with db.as_owner() as driver:
            await self.load(driver)

    async def keep_current(self, db: Database, bus: Bus) -> None:
        """A rotation announces the installation's id."""
        with bus.listening(self.identity.id) as rotated:
            while await rotated.wait():
                rotated.clear()
                try:
                    await self.refresh(db)
                except WrongMasterKey:
                    log.error("The master key was rotated. Restart this process with the new one")
                except Exception:
                    log.exception("Could not read the signing keys, and will try again")
                    await asyncio.sleep(1)
                    rotated.set()

    @asynccontextmanager
    async def new_org_key(self, db: Database, org_id: UUID) -> AsyncIterator[bytes]:
        """Wrapped as the others are. A rotation waits for the block, in which it must be stored."""
        async with db.as_owner() as driver, driver.transaction():
            await driver.execute("SELECT pg_advisory_xact_lock_shared($1)", ROTATION_LOCK)
            yield (await self.load(driver)).seal(os.urandom(KEY_BYTES), org_id.bytes)

    def _open_org_keys(self, org_id: UUID, wrapped: bytes) -> OrgKeys:
        try:
            return OrgKeys(org_id, self.masters.open(wrapped, org_id.bytes))
        except WrongMasterKey:
            raise AppError(
                ErrorCode.UNAVAILABLE,
                "This server does not have the current master key. Try again, or tell its operator.",
            ) from None

    def _import_signing_key(self, wrapped: bytes) -> OKPKey:
        key = OKPKey.import_key(self.masters.open(wrapped, SIGNING))
        key.ensure_kid()
        return key


async def read_keyring(masters: MasterKeys, driver: asyncpg.Connection) -> Keyring:
    """Changes nothing, and reads a database of any format. Refuses one that another master key wrote."""
    stored = await find_installation(driver)
    keyring = Keyring(
        masters, Identity(*stored) if stored else Identity.first(masters, await find_signing_key(driver) or b"")
    )
    await keyring.load(driver)
    return keyring


async def open_keyring(settings: Settings, db: Database) -> Keyring:
    """Makes the keys of a new database."""
    async with db.as_owner() as driver:
        is_new = await find_signing_key(driver) is None
        masters = MasterKeys(settings, may_create=is_new)
        if is_new:
            wrapped = masters.newest.seal(OKPKey.generate_key("Ed25519").as_pem(private=True), SIGNING)
            await driver.execute("INSERT INTO signing_keys VALUES (1, now(), $1) ON CONFLICT DO NOTHING", wrapped)
        keyring = await read_keyring(masters, driver)
        await keyring.identity.store(driver)
    return keyring
