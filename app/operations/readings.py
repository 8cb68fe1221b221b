"""The metrics that are read at a scrape, rather than counted as things happen."""

import asyncio
from importlib.metadata import version
from typing import Any

import asyncpg
from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from app.core.context import Runtime
from app.core.logs import log
from app.core.metrics import REGISTRY
from app.inference.gateway import Gateway
from app.memory.index_cache import IndexCache
from app.operations.backlogs import count_unembedded, read_outbox, read_queues

DATABASE_SECONDS = 4


def gauge(name: str, meaning: str, value: float | dict[Any, float], *labels: str) -> Metric:
    """With labels, `value` has a number for each tuple of their values."""
    family = GaugeMetricFamily(f"forgetwell_{name}", meaning, labels=labels)
    for values, number in (value if isinstance(value, dict) else {(): value}).items():
        family.add_metric(values, number)
    return family


def read_counts() -> list[Metric]:
    """Safe in any thread."""
    return [*REGISTRY.collect(), *ProcessCollector(registry=None).collect()]


async def read_parts(runtime: Runtime) -> list[Metric]:
    """On the event loop, whose they are."""
    (in_use, waiting), settings = runtime.db.count_loans(), runtime.settings
    return [
        gauge("pool_connections_in_use", "Database connections that are lent out.", in_use),
        gauge("pool_connections_max", "The most that may be.", settings.database_connections),
        gauge("pool_waiting", "Requests and jobs that wait for a connection.", waiting),
        gauge("index_cache_bytes", "What recall's cached indexes take.", runtime.use(IndexCache).bytes_held),
        gauge("index_cache_max_bytes", "The most that they may.", settings.index_cache_mb * 2**20),
        gauge("embedder_loaded", "Whether the in-process embedder is there.", bool(runtime.use(Gateway).local)),
    ]


def read_release() -> Metric:
    return gauge("info", "The release.", {(version("forgetwell"),): 1}, "version")


async def read_database(url: str) -> list[Metric]:
    """On a connection of its own, so that a full pool does not hide the queue."""
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            driver = await asyncpg.connect(url, statement_cache_size=0)
            try:
                async with driver.transaction(readonly=True):
                    found = await _read_backlogs(driver)
            finally:
                driver.terminate()
    except Exception as error:
        log.warning("The database's metrics could not be read", exc_info=error)
        found = []
    return [gauge("database_up", "Whether the database answered this scrape.", bool(found)), *found]


async def _read_backlogs(driver: asyncpg.Connection) -> list[Metric]:
    queues, outbox = await read_queues(driver), await read_outbox(driver)
    states = ("waiting", "retrying", "running")
    depths = {(job, state): getattr(queue, state) for job, queue in queues.items() for state in states}
    overdue = {(job,): queue.overdue_seconds for job, queue in queues.items()}
    failing = {(job,): queue.failing_seconds for job, queue in queues.items()}
    return [
        gauge("queue_jobs", "Jobs that are due.", depths, "kind", "state"),
        gauge("queue_oldest_seconds", "The longest that a job has waited since it fell due.", overdue, "kind"),
        gauge("queue_failing_seconds", "The age of the oldest job that keeps failing.", failing, "kind"),
        gauge("embedding_backlog", "Memories that wait for a vector.", await count_unembedded(driver)),
        gauge("ledger_pending", "Entries that are not in the ledger yet.", outbox.entries),
        gauge("ledger_lag_seconds", "The age of the oldest of those.", outbox.oldest_seconds),
    ]
