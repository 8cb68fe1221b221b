"""Every process on a database writes to the same ledger.

One with a ledger of its own would take entries out of the outbox that no other holds, and a restore from any other
would bring those people back. So each keeps a session open that is named after its ledger, and a newcomer that then
finds another name does not start. Of two that start together, at least one sees the other.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.core.context import Runtime
from app.core.errors import OperatorError
from app.core.ledger.service import Ledger, ledger_required
from app.core.postgres.connections import HEARTBEAT_SECONDS, closing, connect, stay_connected, until_lost

_NAMED = "forgetwell ledger "
# The session of a machine that vanished lingers, but has no heartbeat.
_ANOTHER_IN_USE = f"""
    SELECT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND usename = session_user
            AND starts_with(application_name, '{_NAMED}') AND application_name <> $1
            AND state_change > now() - interval '{3 * HEARTBEAT_SECONDS} seconds'
    )
"""


@asynccontextmanager
async def sharing_the_ledger(runtime: Runtime) -> AsyncIterator[None]:
    url, storage = runtime.db.url, runtime.use(Ledger).storage
    with ledger_required():
        name = _NAMED + hashlib.sha256(await storage.identify()).hexdigest()[:32]
    named = {"application_name": name}
    async with closing(await connect(url, server_settings=named)) as driver:
        if await driver.fetchval(_ANOTHER_IN_USE, name):
            raise OperatorError(
                f"Another Forgetwell is running on this database, and its ledger is not this one's "
                f"({storage.location}). A restore would then bring erased people back. Stop them all, and set "
                "FORGETWELL_LEDGER_URL to one bucket, or to one file that they share."
            )
        staying = asyncio.create_task(stay_connected(url, until_lost, first=driver, server_settings=named))
        try:
            yield
        finally:
            staying.cancel()
