"""What a load balancer or a process manager asks of a server, and of a worker."""

import asyncio

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.core.bus import Bus
from app.core.context import Runtime
from app.core.keys.keyring import Keyring
from app.core.keys.master_keys import WrongMasterKey

_PATIENCE_SECONDS = 3


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _readiness(request: Request) -> Response:
    """Through a pooler, requests can work while the bus is cut off. Streams would then stand still."""
    runtime: Runtime = request.app.state.runtime
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await runtime.use(Keyring).refresh(runtime.db)
            await runtime.use(Bus).connected.wait()
    except WrongMasterKey:
        return JSONResponse({"status": "the master key has been rotated"}, 503)
    except Exception:
        return JSONResponse({"status": "the database is unreachable"}, 503)
    return JSONResponse({"status": "ok"})


ROUTES = [Route("/healthz", _health), Route("/readyz", _readiness)]
