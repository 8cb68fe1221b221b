"""Logging that cannot carry content.

An exception's text may quote a row or a prompt, and so may any library's message. Of both, only the kind and the place
are logged. Each line also has the ids of the request or job during which it was written.
"""

import logging
import sys
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from random import getrandbits
from uuid import UUID

import structlog
from structlog.typing import EventDict, WrappedLogger

log: structlog.stdlib.BoundLogger = structlog.get_logger("forgetwell")

_OURS = logging.getLogger("forgetwell")
_ids: ContextVar[Mapping[str, object]] = ContextVar("log_ids")


class HangUp(Exception):
    """Breaks off a response that has begun. ASGI has no way to do so but to raise, so this is not logged."""


def begin_request() -> str:
    """Names the request that this task serves. The id is always ours: one that a caller sent would be content."""
    request_id = f"req_{getrandbits(96):024x}"
    _ids.set({"request_id": request_id})
    return request_id


def log_under(**ids: object) -> None:
    """Adds these to each later line of this task, and of the tasks that it starts."""
    _ids.set({**log_ids(), **ids})


def log_ids() -> Mapping[str, object]:
    return _ids.get({})


def is_debugging() -> bool:
    """Much quicker than a call of `log.debug` that logs nothing."""
    return _OURS.isEnabledFor(logging.DEBUG)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return not (isinstance(record.exc_info, tuple) and isinstance(record.exc_info[1], HangUp))


def _add_ids(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {name: str(value) if isinstance(value, UUID) else value for name, value in {**log_ids(), **event}.items()}


def _strip_content(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    record, info = event["_record"], event.pop("exc_info", None)
    if record.name != _OURS.name:
        event = {name: event[name] for name in ("level", "timestamp", "_record", "_from_structlog")}
        event |= {"event": "A library reported a problem", "library": record.name}
        event["at"] = f"{record.filename}:{record.lineno}"
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)[-6:]
        event["error"] = type(error).__name__
        event["at"] = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return event


def configure_logging(level: str) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.addFilter(_is_worth_logging)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[_strip_content, _add_ids, structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    # The level applies to our own logger alone.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _OURS.setLevel(level.upper())
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
