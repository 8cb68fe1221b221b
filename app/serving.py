"""`forgetwell serve`: listening, starting the worker processes, and stopping cleanly."""

import asyncio
import ipaddress
import json
import multiprocessing
import signal
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import uvicorn
import uvloop

from app.core.context import Runtime
from app.core.errors import OperatorError
from app.core.logs import configure_logging
from app.core.postgres.cluster import database_url
from app.server import build_app, load_embedder, open_runtime
from app.settings import Settings
from app.tenancy.service import NewOrganization, create_first_organization

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
DRAIN_SECONDS = 20


class HttpServer(uvicorn.Server):
    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        config = uvicorn.Config(
            build_app(runtime),
            http="httptools",
            ws="none",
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

    def capture_signals(self) -> nullcontext[None]:  # type: ignore[override]
        # uvicorn's own handlers would end the process before Postgres is stopped.
        return nullcontext()

    async def serve_until_signalled(self, listener: socket.socket) -> None:
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        await self.serve([listener])


async def serve(settings: Settings) -> None:
    starting = asyncio.current_task()
    assert starting
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, starting.cancel)
    with _bind(settings) as listener:
        async with database_url(settings) as url, open_runtime(settings, url, load_embedder(settings)) as runtime:
            first = await create_first_organization(runtime)
            listener.listen(2048)
            _announce(settings, first)
            with _other_workers(settings, url, listener):
                await HttpServer(runtime).serve_until_signalled(listener)


def _bind(settings: Settings) -> socket.socket:
    """First of all, so that a wrong address fails before anything is downloaded or created."""
    _check_tls(settings)
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
        if not (ipaddress.ip_address(address[0]).is_loopback or settings.tls_cert_file or settings.trusted_proxies):
            raise OperatorError(
                f"Serving on {settings.host} would send keys and content over the network in the clear. "
                "Set FORGETWELL_TLS_CERT_FILE and FORGETWELL_TLS_KEY_FILE, or name the proxy that ends TLS "
                "in FORGETWELL_TRUSTED_PROXIES."
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise OperatorError(
            f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). Choose another --host or --port."
        ) from None
    return listener


def _check_tls(settings: Settings) -> None:
    if settings.tls_cert_file or settings.tls_key_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert_file or "", settings.tls_key_file)
        except OSError as error:
            raise OperatorError(
                f"FORGETWELL_TLS_CERT_FILE and FORGETWELL_TLS_KEY_FILE must be a PEM certificate and its key ({error})."
            ) from None


def _announce(settings: Settings, first: NewOrganization | None) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls_cert_file else 'http'}://{host}:{settings.port}/graphql"
    if first:
        body = json.dumps({"query": "{ viewer { organization { name } } }"})
        print(
            "\nYour organization is ready. Keep its keys, which are shown only this once:\n\n"
            f"  export ADMIN_KEY={first.admin_key}\n"
            f"  export CLIENT_KEY={first.client_key}\n\n"
            "Try it:\n\n"
            f'  curl {url} -H "Authorization: Bearer $CLIENT_KEY" \\\n'
            f"    -H 'Content-Type: application/json' -d '{body}'\n"
        )
    print(f"Forgetwell is serving {url}", flush=True)


@contextmanager
def _other_workers(settings: Settings, url: str, listener: socket.socket) -> Iterator[None]:
    spawn = multiprocessing.get_context("spawn")
    workers = [spawn.Process(target=_work, args=(settings, url, listener)) for _ in range(settings.workers - 1)]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _work(settings: Settings, url: str, listener: socket.socket) -> None:
    async def work() -> None:
        async with open_runtime(settings, url, load_embedder(settings)) as runtime:
            server, parent = HttpServer(runtime), multiprocessing.parent_process()
            assert parent
            # An orphan would keep the port from the next start.
            asyncio.get_running_loop().add_reader(parent.sentinel, server.handle_exit, signal.SIGTERM, None)
            await server.serve_until_signalled(listener)

    configure_logging(settings.log_level)
    uvloop.run(work())
