"""Answering on a socket, in one process or several, or running jobs alone; and stopping cleanly."""

import asyncio
import json
import multiprocessing
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import uvicorn
import uvloop
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from app.api.sse import ENDLESS
from app.core.background import to_its_end
from app.core.collector import stop_collecting_modules
from app.core.context import Runtime
from app.core.fairness.rooms import REQUEST_BYTES
from app.core.ledger.sharing import sharing_the_ledger
from app.core.logs import configure_logging, log
from app.core.signals import interrupts_ignored, on_stop_signal
from app.listener import origin_of
from app.operations.exporter import Exporter
from app.privacy.backups.replay import reconcile
from app.runtime import load_embedder, open_runtime
from app.server import build_app
from app.settings import Settings
from app.tenancy.service import NewOrganization, create_first_organization

DRAIN_SECONDS = 20


class _SocketProtocol(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        # uvicorn would send a second close frame to a client that has just closed, and raise.
        if not self.transport.is_closing():
            super().shutdown()

    async def send(self, message: Any) -> None:
        await super().send(message)
        if len(message.get("text") or "") > REQUEST_BYTES:
            await to_its_end(self.writable.wait())  # it keeps its room until it is read, even if no longer wanted


class HttpServer(uvicorn.Server):
    def __init__(self, runtime: Runtime, *, serves_api: bool = True) -> None:
        settings = runtime.settings
        config = uvicorn.Config(
            build_app(runtime, serves_api=serves_api),
            http="httptools",
            ws=_SocketProtocol,
            ws_max_size=settings.max_socket_message_bytes,
            ws_per_message_deflate=False,  # deltas are small, and a compressor would cost each socket memory
            ws_ping_interval=settings.stream_heartbeat_seconds,
            lifespan="on",
            log_config=None,
            access_log=False,  # a URL can carry a query
            server_header=False,
            proxy_headers=bool(settings.trusted_proxies),
            forwarded_allow_ips=settings.trusted_proxies,
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
            timeout_keep_alive=75,  # longer than a client's, or it may send on a connection that we are closing
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)
        self._send_timeout_seconds = settings.send_timeout_seconds

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # The kernel ends a connection whose client takes nothing, or its answer would hold its room for ever.
        for listener in sockets or ():
            if hasattr(socket, "TCP_USER_TIMEOUT"):
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(self._send_timeout_seconds * 1000))
        await super().startup(sockets)

    def capture_signals(self) -> nullcontext[None]:  # type: ignore[override]
        # uvicorn's own handlers would end the process before Postgres is stopped.
        return nullcontext()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Closing TLS politely waits for the client's answer, and an idle client is not listening.
        for connection in list(self.server_state.connections):
            cycle = getattr(connection, "cycle", None)
            is_idle = (cycle is None or cycle.response_complete) and not _is_stream(connection)
            if is_idle and not connection.transport.get_write_buffer_size():
                connection.transport.abort()
        dropping = asyncio.create_task(self._keep_dropping_streams())
        await super().shutdown(sockets)
        dropping.cancel()

    async def _keep_dropping_streams(self) -> None:
        """Their clients resume elsewhere. The pause lets a socket's close code out, if its client is reading."""
        while True:
            await asyncio.sleep(0.05)
            for connection in filter(_is_stream, list(self.server_state.connections)):
                connection.transport.abort()

    async def serve_until_signalled(self, listener: socket.socket | None) -> None:
        on_stop_signal(lambda number: self.handle_exit(number, None))
        await self.serve([listener] if listener else [])


def _is_stream(connection: object) -> bool:
    scope = getattr(connection, "scope", None) or {}
    return scope.get("type") == "websocket" or ENDLESS in scope


@asynccontextmanager
async def _started(settings: Settings, url: str, without_ledger: bool) -> AsyncIterator[tuple[Runtime, Exporter]]:
    """Jobs wait for the ledger's replay as requests do, or one might send an erased person's text to a model."""
    embedder = await asyncio.to_thread(load_embedder, settings)  # in a thread, so that Ctrl-C ends a download
    async with open_runtime(settings, url, embedder) as runtime, sharing_the_ledger(runtime):
        await reconcile(runtime, without_ledger=without_ledger)
        with (exporter := Exporter(runtime)).serving():
            yield runtime, exporter


async def work(settings: Settings, url: str, listener: socket.socket | None, *, without_ledger: bool) -> None:
    async with _started(settings, url, without_ledger) as (runtime, _):
        print("Forgetwell is running jobs", flush=True)
        await HttpServer(runtime, serves_api=False).serve_until_signalled(listener)


async def serve(settings: Settings, url: str, listener: socket.socket, *, without_ledger: bool) -> None:
    async with _started(settings, url, without_ledger) as (runtime, exporter):
        server = HttpServer(runtime)
        _announce(settings, await create_first_organization(runtime))
        async with asyncio.TaskGroup() as others:
            for number in range(1, settings.workers):
                others.create_task(_keep_process(server, settings, url, listener, partial(exporter.link, number)))
            await server.serve_until_signalled(listener)


def _announce(settings: Settings, first: NewOrganization | None) -> None:
    origin = settings.public_origin
    if first:
        body = json.dumps({"query": "{ viewer { organization { name } } }"})
        print(
            "\nYour organization is ready. Keep its keys, which are shown only this once:\n\n"
            f"  export ADMIN_KEY={first.admin_key}\n"
            f"  export CLIENT_KEY={first.client_key}\n\n"
            f"Set your password for the console, with a link that works once:\n{origin}{first.invitation_path}\n\n"
            "Try the API:\n\n"
            f'  curl {origin}/graphql -H "Authorization: Bearer $CLIENT_KEY" \\\n'
            f"    -H 'Content-Type: application/json' -d '{body}'\n"
        )
    if not settings.run_jobs:
        print("This server runs no jobs. They wait for `forgetwell worker`.")
    print(f"Forgetwell is serving {origin_of(settings)}/graphql", flush=True)


async def _keep_process(
    main: HttpServer, settings: Settings, url: str, listener: socket.socket, new_link: Callable[[], Connection]
) -> None:
    """Runs one more process on the same socket for as long as the main one serves, replacing it if it dies."""
    while not main.should_exit:
        link = new_link()
        worker = multiprocessing.get_context("spawn").Process(target=_serve_too, args=(settings, url, listener, link))
        with link, interrupts_ignored():  # Ctrl-C reaches every process of a terminal, and is the main one's to act on
            worker.start()
        try:
            while worker.is_alive() and not main.should_exit:
                await asyncio.sleep(0.2)
        finally:
            worker.terminate()
            await asyncio.to_thread(worker.join)
        if not main.should_exit:
            log.error("A worker process ended, and is being replaced", exit_code=worker.exitcode)
            await asyncio.sleep(1)


def _serve_too(settings: Settings, url: str, listener: socket.socket, link: Connection) -> None:
    async def run() -> None:
        async with open_runtime(settings, url, load_embedder(settings)) as runtime:
            server, parent = HttpServer(runtime), multiprocessing.parent_process()
            assert parent
            Exporter(runtime).answer_over(link)
            # An orphan would keep the port from the next start.
            asyncio.get_running_loop().add_reader(parent.sentinel, server.handle_exit, signal.SIGTERM, None)
            await server.serve_until_signalled(listener)

    stop_collecting_modules()
    configure_logging(settings.log_level)
    uvloop.run(run())
