"""What happened to which agent, thread and end user, and never its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from pydantic_core import to_json
from sqlalchemy import Select, select

from app.audit.models import Activity, ActivityKind, UsageRecord
from app.audit.origin import Origin
from app.core.caller import Caller
from app.core.database import Tx, narrowed
from app.core.prepared import Inserter
from app.tenancy.scope import Scope, of_client, owned_within

R = TypeVar("R", Activity, UsageRecord)

_insert_activities = Inserter(Activity)
_STORE = """
    INSERT INTO activities SELECT * FROM json_populate_recordset(NULL::activities, $1::text::json)
    WHERE agent_id IN (SELECT id FROM agents) ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Period:
    since: datetime | None
    until: datetime | None


async def note(tx: Tx, kind: ActivityKind, origin: Origin) -> None:
    """Record it, if the transaction commits. `Meter.charge` records a charged request's activity itself."""
    if origin.agent_id:
        await _insert_activities(tx, [vars(origin)], kind=kind)


async def store_activities(tx: Tx, rows: Sequence[Mapping[str, Any]]) -> None:
    """A batch from a moment ago. Those whose agent has been deleted since are left out."""
    await tx.driver.execute(_STORE, to_json(rows).decode())


def select_within(caller: Caller, model: type[R], scope: Scope, period: Period, **equal: object) -> Select[R]:
    """Naming the client, which the policy would enforce anyway, lets Postgres use its index."""
    query = narrowed(select(model), **equal, agent_id=scope.agent_id, client_id=caller.client_id)
    query = query.where(*of_client(model, scope.client_id), *owned_within(caller, Scope(scope.ref), model.end_user_id))
    if period.since:
        query = query.where(model.created_at >= period.since)
    return query.where(model.created_at < period.until) if period.until else query
