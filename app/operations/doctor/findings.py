"""What a check says. It returns what it found in order, or raises a `Problem`."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from enum import StrEnum

from app.core.errors import OperatorError

CHECK_SECONDS = 60


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    remedy: str | None = None


class Problem(Exception):
    status = Status.FAILED

    def __init__(self, detail: str, remedy: str | None = None) -> None:
        self.detail = detail
        self.remedy = remedy


class Caution(Problem):
    """The server works, for now."""

    status = Status.WARNING


class Skip(Problem):
    status = Status.SKIPPED


async def run_check(name: str, check: Awaitable[str]) -> Finding:
    try:
        return Finding(name, Status.OK, await asyncio.wait_for(check, CHECK_SECONDS))
    except Exception as error:
        return finding_of(name, error)


def finding_of(name: str, error: Exception) -> Finding:
    if isinstance(error, Problem):
        return Finding(name, error.status, error.detail, error.remedy)
    if isinstance(error, OperatorError):  # each says what is wrong, and then what to do
        detail, stop, remedy = str(error).partition(". ")
        return Finding(name, Status.FAILED, detail + stop.strip(), remedy or "Correct that, and run this again.")
    remedy = "Mend the failures above, if any, and run this again."
    return Finding(name, Status.FAILED, f"It could not be checked ({type(error).__name__}).", remedy)
