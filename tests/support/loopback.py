import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn


@asynccontextmanager
async def serve_on_loopback(build):
    """Serves and yields the ASGI application `build(port)`."""
    listener = socket.create_server(("127.0.0.1", 0))
    app = build(listener.getsockname()[1])
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_keep_alive=75))
    server.capture_signals = nullcontext
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield app
    finally:
        server.should_exit = True
        await serving
