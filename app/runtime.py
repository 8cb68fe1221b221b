"""What a process builds once. This imports only some of the stores and jobs, and `app.server` all of them."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.api.rate_limit import RateLimit
from app.audit.meter import Meter
from app.core.background import Background
from app.core.bus import Bus
from app.core.context import Runtime
from app.core.database import Database
from app.core.fairness.rooms import Rooms
from app.core.keys.keyring import open_keyring
from app.core.keys.master_keys import MasterKeys
from app.core.ledger.service import Ledger
from app.core.migrate import migrate
from app.core.outbound import Outbound
from app.core.postgres.connections import check_pooler
from app.files.reader import Reader
from app.inference.gateway import Gateway
from app.inference.local import EmbedderUnavailable, LocalEmbedder
from app.memory.index_cache import IndexCache
from app.privacy.search.scan import ScanTurns
from app.settings import Settings
from app.tenancy.signin.guard import Guard


def load_embedder(settings: Settings) -> LocalEmbedder | None:
    try:
        return LocalEmbedder.load(settings.local_embedder, settings.cache_dir)
    except EmbedderUnavailable as error:
        print(f"{error}\nUntil a start that loads it, recall searches by words alone.", file=sys.stderr)
        return None


@asynccontextmanager
async def open_runtime(settings: Settings, url: str, embedder: LocalEmbedder | None = None) -> AsyncIterator[Runtime]:
    outbound = Outbound(settings)
    gateway = Gateway(settings, outbound, embedder)
    # What is wrong with the settings is said before the database is changed.
    if settings.database_url:
        MasterKeys(settings)
    if settings.database_pooler_url:
        await check_pooler(url, settings.database_pooler_url.get_secret_value())
    await migrate(url)
    db = Database(url, settings)
    meter = Meter(db)
    reader = Reader(settings)
    try:
        keyring = await open_keyring(settings, db)
        yield Runtime(
            settings,
            db,
            keyring,
            Ledger(settings, keyring),
            outbound,
            gateway,
            meter,
            Background(),
            Bus(url),
            ScanTurns(),
            reader,
            IndexCache(settings),
            RateLimit(settings),
            Rooms(settings),
            Guard(),
        )
    finally:
        await meter.close()
        await reader.close()
        await gateway.close()
        await outbound.close()
        await db.close()
