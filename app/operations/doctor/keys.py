"""Checks of the master key, the ledger and the admins' keys."""

import os
from contextlib import suppress

import asyncpg

from app.core.errors import AppError, OperatorError
from app.core.keys.keyring import Keyring, read_keyring
from app.core.keys.master_keys import MasterKeys
from app.core.ledger.service import Ledger, ledger_required, list_keys
from app.core.postgres.catalog import find_signing_key
from app.operations.backlogs import read_outbox
from app.operations.doctor.database import require_schema
from app.operations.doctor.findings import Caution, Problem, Skip
from app.settings import Settings
from app.tenancy.models import Organization

LEDGER_LAG_SECONDS = 60

_IN_OUTBOX = "SELECT org_id, id FROM ledger_entries WHERE NOT is_appended"
_LOCKED_OUT = """
    SELECT id FROM organizations WHERE NOT EXISTS (
        SELECT FROM api_keys JOIN members ON members.org_id = api_keys.org_id AND members.id = api_keys.member_id
        WHERE api_keys.org_id = organizations.org_id AND is_admin AND revoked_at IS NULL AND expires_at IS NULL
    )
"""


async def check_master_key(settings: Settings, driver: asyncpg.Connection) -> str:
    if not await find_signing_key(driver):
        if settings.master_key or settings.database_url:
            MasterKeys(settings)
        raise Skip("Nothing is sealed yet.")
    masters = MasterKeys(settings)
    keyring = await read_keyring(masters, driver)
    organizations = await driver.fetch("SELECT id, wrapped_key FROM organizations")
    if shut := [Organization.format_id(row[0]) for row in organizations if not _opens(keyring, row)]:
        raise Problem(f"It does not open the key of {', '.join(shut)}.", "That key is damaged. Restore a backup.")
    if await keyring.load(driver) is not masters.newest:
        raise Caution("An old master key still wraps the database's keys.", "Run `forgetwell rotate master-key`.")
    if masters.file and masters.file.stat().st_mode & 0o077:
        raise Caution(f"Other users can read {masters.file}.", "Run `chmod 600` on it.")
    return f"It opens every organization's key ({len(organizations):,})."


def _opens(keyring: Keyring, organization: asyncpg.Record) -> bool:
    with suppress(AppError):
        return bool(keyring.open_org_keys(*organization))
    return False


async def check_ledger(settings: Settings, driver: asyncpg.Connection) -> str:
    """A server may be writing, so each side is read before the one that may lack its entries."""
    await require_schema(driver)
    try:
        ledger = Ledger(settings, await read_keyring(MasterKeys(settings), driver))
    except OperatorError:
        raise Skip("It needs the master key.") from None
    appended = await list_keys(driver) - {(row[0], row[1]) for row in await driver.fetch(_IN_OUTBOX)}
    outbox = await read_outbox(driver)
    with ledger_required():
        held, where = await ledger.look(), ledger.storage.location
    if ledger.opening not in held:
        if not await driver.fetchval("SELECT true FROM ledger_checks"):
            raise Caution(f"There is none at {where} yet.", "Start the server, which makes it.")
        raise Problem(
            f"This installation's ledger is not at {where}.",
            "Put it there, or check FORGETWELL_LEDGER_URL. If it is lost, restart the server to write it anew.",
        )
    org_ids = {row[0] for row in await driver.fetch("SELECT id FROM organizations")}
    if missed := {key for key in held if key[0] in org_ids} - await list_keys(driver):
        raise Problem(
            f"The database is older than the ledger, by {len(missed):,} entries. Erased people may be back.",
            "Restart every server, which applies those entries again.",
        )
    if lost := appended - held:
        raise Problem(f"{where} has lost {len(lost):,} entries.", "Restart the server, which writes them again.")
    if outbox.oldest_seconds > LEDGER_LAG_SECONDS:
        raise Problem(
            f"{outbox.entries:,} entries have waited up to {outbox.oldest_seconds:,.0f} seconds to be written.",
            f"See that a server is running, and may write to {where}. Its log says why it cannot.",
        )
    if os.path.exists(where) and not os.access(where, os.W_OK):  # noqa: PTH110  (it may be a URL)
        raise Problem(f"{where} cannot be written.", "Give it to the user that runs the server.")
    if settings.database_url and not settings.ledger_url:
        raise Caution("It is a file on this machine.", "Set FORGETWELL_LEDGER_URL to a place that every server shares.")
    return f"{where} is in step with the database."


async def check_admins(driver: asyncpg.Connection) -> str:
    await require_schema(driver)
    if org_ids := [Organization.format_id(row[0]) for row in await driver.fetch(_LOCKED_OUT)]:
        raise Caution(f"No admin key works in {', '.join(org_ids)}.", "Run `forgetwell org admin ORG_ID`.")
    return "Every organization has a working admin key."
