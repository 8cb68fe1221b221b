"""Serving metrics on a port of their own, for all of a server's processes.

At each scrape the first process asks the others through pipes, and labels every series with its process's number. So
each counter starts again only with its own process, as Prometheus expects, and nothing is left on disk. Threads do
the answering, so that a process whose event loop is held up can still say so.
"""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from prometheus_client import CollectorRegistry, Metric, start_http_server

from app.core.context import Runtime
from app.core.errors import OperatorError
from app.operations.readings import gauge, read_counts, read_database, read_parts, read_release

LOOP_SECONDS = 2
ANSWER_SECONDS = LOOP_SECONDS + 1


class Exporter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._loop = asyncio.get_running_loop()
        self._links: dict[int, Connection] = {}
        self._turn = threading.Lock()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """In the first process. It does nothing unless a port is set."""
        host, port = self._runtime.settings.metrics_host, self._runtime.settings.metrics_port
        if port is None:
            yield
            return
        registry = CollectorRegistry()
        registry.register(self)
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise OperatorError(
                f"Cannot serve metrics on {host}:{port} ({error.strerror}). "
                "Give each server and worker on a machine its own FORGETWELL_METRICS_PORT."
            ) from None
        with server:
            try:
                yield
            finally:
                server.shutdown()

    def link(self, number: int) -> Connection:
        """For another process, which passes it to `answer_over`. Close it here once that has started."""
        self._links[number], theirs = Pipe()
        return theirs

    def answer_over(self, link: Connection) -> None:
        def answer() -> None:
            with suppress(EOFError, OSError, RuntimeError):  # the first process has gone, or this one is going
                while link.recv():
                    link.send(self._read_process())

        threading.Thread(target=answer, name="metrics", daemon=True).start()

    def collect(self) -> Iterable[Metric]:
        with self._turn:
            links, deadline = dict(self._links), time.monotonic() + ANSWER_SECONDS
            for link in links.values():
                _ask(link)
            processes = {0: self._read_process()} | {number: _hear(link, deadline) for number, link in links.items()}
            is_up = {(str(number),): float(bool(families)) for number, families in processes.items()}
            return [
                read_release(),
                gauge("process_up", "Whether the process answered this scrape.", is_up, "process"),
                *_merged(processes),
                *asyncio.run(read_database(self._runtime.db.url)),
            ]

    def _read_process(self) -> list[Metric]:
        started, parts = time.monotonic(), []
        with suppress(TimeoutError):
            parts = asyncio.run_coroutine_threadsafe(read_parts(self._runtime), self._loop).result(LOOP_SECONDS)
        lag = gauge("event_loop_lag_seconds", "How long this scrape waited for the loop.", time.monotonic() - started)
        return [*read_counts(), *parts, lag]


def _ask(link: Connection) -> None:
    with suppress(EOFError, OSError):
        while link.poll():  # an answer that came too late for its scrape
            link.recv()
        link.send(True)


def _hear(link: Connection, deadline: float) -> list[Metric]:
    with suppress(EOFError, OSError):
        if link.poll(max(0, deadline - time.monotonic())):
            return list(link.recv())
    return []


def _merged(processes: dict[int, list[Metric]]) -> Iterable[Metric]:
    merged: dict[str, Metric] = {}
    for number, families in processes.items():
        for family in families:
            whole = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            whole.samples += (each._replace(labels=each.labels | {"process": str(number)}) for each in family.samples)
    return merged.values()
