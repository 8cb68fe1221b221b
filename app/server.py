"""The ASGI application with its background work. Importing it registers every store, job and lasting change."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from starlette.applications import Starlette
from starlette.middleware import Middleware

from app.api import probes
from app.api.routes import build_routes
from app.api.tracing import traced
from app.audit import sweeping  # noqa: F401 - declares the chore
from app.audit.meter import Meter
from app.core.background import Background
from app.core.bus import Bus
from app.core.context import Runtime
from app.core.keys.keyring import Keyring
from app.core.queue.worker import Worker
from app.memory.index_cache import IndexCache
from app.privacy.backups.replay import keep_reconciling
from app.privacy.backups.scrub import keep_scrubbing
from app.privacy.erasure.organizations import keep_forgetting
from app.tenancy.keys import find_system_caller


def build_app(runtime: Runtime, *, serves_api: bool) -> Starlette:
    """Servers and workers both recall, meter and execute runs, so only the routes and the jobs tell them apart."""
    settings = runtime.settings

    @asynccontextmanager
    async def background_work(_: Starlette) -> AsyncIterator[None]:
        background = runtime.use(Background)
        background.start(runtime.use(IndexCache).keep_expiring())
        runtime.use(Bus).on_notice.append(runtime.use(IndexCache).drop)
        background.start(runtime.use(Bus).keep_listening())
        background.start(runtime.use(Meter).keep_flushing())
        background.start(runtime.use(Keyring).keep_current(runtime.db, runtime.use(Bus)))
        background.start(keep_forgetting(runtime))
        background.start(keep_reconciling(runtime))
        if settings.run_jobs and not settings.database_url:  # an external database is its operator's to lock
            background.start(keep_scrubbing(settings, runtime.db.url))
        async with Worker(runtime, find_system_caller).running() if settings.run_jobs else nullcontext():
            yield
        await background.stop()

    routes = build_routes(settings) if serves_api else probes.ROUTES
    application = Starlette(routes=routes, middleware=[Middleware(traced)], lifespan=background_work)
    application.state.runtime = runtime
    return application
