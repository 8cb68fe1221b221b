"""Putting the parts together: the database, the runtime, and the ASGI application with its job worker."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware

from app.api.rate_limit import RateLimit
from app.api.routes import build_routes
from app.api.tracing import traced
from app.audit.meter import Meter
from app.core.background import Background
from app.core.bus import Bus
from app.core.context import Runtime
from app.core.database import Database
from app.core.keyring import open_keyring
from app.core.ledger.service import Ledger
from app.core.migrate import migrate
from app.core.outbound import Outbound
from app.core.worker import Worker
from app.files.reader import Reader
from app.inference.gateway import Gateway
from app.inference.local import EmbedderUnavailable, LocalEmbedder
from app.memory.index_cache import IndexCache
from app.privacy.backups.scrub import keep_scrubbing
from app.privacy.erasure.organizations import keep_forgetting
from app.privacy.search.scan import ScanTurns
from app.settings import Settings
from app.tenancy.keys import find_system_caller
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
    await migrate(url)
    db = Database(url, settings)
    meter = Meter(db)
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
            Reader(settings),
            IndexCache(settings),
            RateLimit(settings),
            Guard(settings),
        )
    finally:
        await meter.close()
        await gateway.close()
        await outbound.close()
        await db.close()


def build_app(runtime: Runtime) -> Starlette:
    @asynccontextmanager
    async def background_work(_: Starlette) -> AsyncIterator[None]:
        background = runtime.use(Background)
        background.start(runtime.use(IndexCache).keep_expiring())
        runtime.use(Bus).on_notice.append(runtime.use(IndexCache).drop)
        background.start(runtime.use(Bus).keep_listening())
        background.start(runtime.use(Meter).keep_flushing())
        background.start(keep_forgetting(runtime))
        if not runtime.settings.database_url:  # an external database is its operator's to lock
            background.start(keep_scrubbing(runtime.settings, runtime.db.url))
        async with Worker(runtime, find_system_caller).running():
            yield
        await background.stop()

    application = Starlette(
        routes=build_routes(runtime.settings), middleware=[Middleware(traced)], lifespan=background_work
    )
    application.state.runtime = runtime
    return application
