"""Storing usage records, and summing them."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from enum import StrEnum
from typing import Any
from uuid import UUID

from pydantic_core import to_json
from sqlalchemy import Subquery, func, null, select

from app.audit.models import UsageDay, UsageRecord
from app.core.caller import Caller
from app.core.database import Tx
from app.core.errors import invalid
from app.core.sealing import Sealed
from app.tenancy.scope import of_client

_SUMS = {
    "requests": "count(*) FILTER (WHERE kind <> 'MODEL_CALL')",
    "model_calls": "count(*) FILTER (WHERE kind = 'MODEL_CALL')",
    "unpriced_calls": "count(*) FILTER (WHERE kind = 'MODEL_CALL' AND cost IS NULL)",
    **{
        name: f"coalesce(sum({name}), 0)"
        for name in ("input_words", "output_words", "input_tokens", "output_tokens", "cost")
    },
}
# Only the rows that are new are added to the sums, so storing a batch again after a lost reply counts nothing twice.
# The sums are locked in one order, so that two processes cannot deadlock.
_STORE = f"""
    WITH added AS (
        INSERT INTO usage_records SELECT * FROM json_populate_recordset(NULL::usage_records, $1::text::json)
        ON CONFLICT DO NOTHING RETURNING *, (created_at AT TIME ZONE 'UTC')::date AS day
    ), days AS (
        INSERT INTO usage_days AS so_far (org_id, id, created_at, day, client_id, agent_id, kind, {", ".join(_SUMS)})
        SELECT org_id, gen_random_uuid(), now(), day, client_id, agent_id, kind, {", ".join(_SUMS.values())}
        FROM added GROUP BY org_id, day, client_id, agent_id, kind ORDER BY day, client_id, agent_id, kind
        ON CONFLICT (org_id, day, client_id, agent_id, kind)
        DO UPDATE SET {", ".join(f"{name} = so_far.{name} + excluded.{name}" for name in _SUMS)}
    )
    INSERT INTO spending AS so_far (org_id, id, created_at, month, spent, unpriced_calls)
    SELECT org_id, org_id, now(), date_trunc('month', day::timestamp), {_SUMS["cost"]}, {_SUMS["unpriced_calls"]}
    FROM added WHERE kind = 'MODEL_CALL' GROUP BY 1, 4 ORDER BY 4 DESC LIMIT 1
    ON CONFLICT (org_id, id) DO UPDATE SET
        month = excluded.month,
        spent = excluded.spent + (so_far.month = excluded.month)::int * so_far.spent,
        unpriced_calls = excluded.unpriced_calls + (so_far.month = excluded.month)::int * so_far.unpriced_calls
    WHERE so_far.month <= excluded.month
"""


class UsageGroup(StrEnum):
    DAY = "DAY"
    AGENT = "AGENT"
    CLIENT = "CLIENT"
    KIND = "KIND"


_GROUPED_BY = dict(zip(UsageGroup, UsageDay.__table__.c["day", "agent_id", "client_id", "kind"], strict=True))


async def store_records(tx: Tx, records: Sequence[Mapping[str, Any]]) -> None:
    """One statement for any number, with the daily sums and the month's spending."""
    sealed = UsageRecord.__table__.c.model.type
    assert isinstance(sealed, Sealed)
    rows = [
        {**record, "model": rf"\x{sealed.seal(tx.caller.keys, model).hex()}"}
        if (model := record.get("model"))
        else record
        for record in records
    ]
    await tx.driver.execute(_STORE, to_json(rows).decode())


def require_reader(caller: Caller) -> None:
    """What a client spends is no business of its end users."""
    caller.require_end_user_access()
    caller.require_unpinned()


def select_totals(
    caller: Caller,
    groups: Collection[UsageGroup],
    first_day: date | None,
    last_day: date | None,
    client_id: UUID | None,
    **equal: object,
) -> Subquery:
    """One row for each group, numbered in `place` for paging. Reads the daily sums, never the records."""
    require_reader(caller)
    if first_day and last_day and first_day > last_day:
        raise invalid("`firstDay` is after `lastDay`.")
    keys = [column for group, column in _GROUPED_BY.items() if group in groups]
    query = select(
        func.row_number(type_=UsageDay.requests.type).over(order_by=keys or None).label("place"),
        *(column if group in groups else null().label(column.name) for group, column in _GROUPED_BY.items()),
        *(func.coalesce(func.sum(UsageDay.__table__.c[name]), 0).label(name) for name in _SUMS),
    ).where(
        UsageDay.day.between(first_day or date.min, last_day or date.max),
        *of_client(UsageDay, client_id),
        *(UsageDay.__table__.c[name] == value for name, value in equal.items() if value),
    )
    return query.group_by(*keys).subquery()
