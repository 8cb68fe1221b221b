"""The fence keeps an organization's writers out while an erasure commits.

Each writing transaction holds the organization's advisory lock shared, and an erasure holds it exclusively. A writer
only ever tries the lock, and waits without a connection, so one tenant's erasure cannot drain the pool.
"""

from uuid import UUID

_FENCE, _TURN = 0x46570001, 0x46570002

WRITER_POLL_SECONDS = 0.004
GAP_SECONDS = 3 * WRITER_POLL_SECONDS
"""The least time between two erasures. Back to back, they would starve the writers."""
PASS = "true"
"""In place of a lock, for a write that holds no content and rests on no row that an erasure could take."""


def _lock(function: str, kind: int, org_id: UUID) -> str:
    return f"{function}({kind}, {org_id.int & 0x7FFFFFFF})"


def try_writing(org_id: UUID) -> str:
    return _lock("pg_try_advisory_xact_lock_shared", _FENCE, org_id)


def try_erasing(org_id: UUID) -> str:
    """Takes the turn to erase, so that only one connection ever waits in `close`."""
    return _lock("pg_try_advisory_xact_lock", _TURN, org_id)


def close(org_id: UUID) -> str:
    """Turns new writers away, and waits for those inside."""
    return f"SET LOCAL lock_timeout = '10s'; SELECT {_lock('pg_advisory_xact_lock', _FENCE, org_id)}"
