"""What a process counts and times, for Prometheus.

Every label's values are words of ours: routes, the schema's fields, jobs' names and error codes. Nothing that a caller
chooses may become one, and neither may an organization, so the number of series has a bound.
"""

import time
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

from app.core.errors import AppError, ErrorCode

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()

_QUICK = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_SLOW = (0.1, 0.5, 2.5, 10, 30, 120, 600)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"forgetwell_{name}", meaning, labels, registry=REGISTRY)


def _timer(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
    return Histogram(f"forgetwell_{name}_seconds", meaning, labels, registry=REGISTRY, buckets=buckets)


REQUESTS = _counter("http_requests", "HTTP responses.", "route", "status")
ERRORS = _counter("errors", "Errors that callers were given, on any transport.", "code")
OPERATIONS = _timer("operation", "Executing a query, a mutation or an MCP tool.", _QUICK, "interface", "field")
JOB_ATTEMPTS = _timer("job", "Attempts at a job.", _SLOW, "kind", "outcome")
MODEL_CALLS = _timer("model_call", "Attempts at a call to a model provider.", _SLOW, "capability", "outcome")
ERASURES = _timer("erasure", "Erasures, from the order to the receipt.", _SLOW, "outcome")
INCOMPLETE_ERASURES = _counter("incomplete_erasures", "Erasures whose check still found records.")
INDEX_LOOKUPS = _counter("index_cache_lookups", "Spaces that recall looked for in the cache.", "result")

for _code in ErrorCode:  # or an alert on the rate would miss the first
    ERRORS.labels(_code)


@contextmanager
def timed(timer: Histogram, *labels: str) -> Iterator[None]:
    """The last label is the outcome: `OK`, `CANCELLED` or an error's code."""
    started, outcome = time.perf_counter(), "OK"
    try:
        yield
    except CancelledError:
        outcome = "CANCELLED"
        raise
    except Exception as error:
        outcome = error.code if isinstance(error, AppError) else ErrorCode.INTERNAL
        raise
    finally:
        timer.labels(*labels, outcome).observe(time.perf_counter() - started)
