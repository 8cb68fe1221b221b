"""The month's spending and its cap. Both are in one row, so checking them costs the same at any volume."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from app.audit.models import Spending
from app.core.audit_trail import AuditAction, record
from app.core.database import Tx
from app.core.errors import invalid
from app.core.models import now
from app.core.prepared import Prepared

MAX_DOLLARS = 1_000_000_000

_SPENDING = Prepared(select(*Spending.__table__.c["month", "monthly_cap", "spent", "unpriced_calls"]))


@dataclass(frozen=True, slots=True)
class Month:
    first_day: date
    cap: Decimal | None
    spent: Decimal = Decimal()
    unpriced_calls: int = 0

    @property
    def cap_reached(self) -> bool:
        return self.cap is not None and self.spent >= self.cap


async def read_month(tx: Tx) -> Month:
    row = await _SPENDING.first(tx)
    return Month(*row) if row and row.month >= _this_month() else Month(_this_month(), row and row.monthly_cap)


async def set_cap(tx: Tx, dollars: float | None) -> None:
    tx.caller.require_admin()
    if dollars is not None and not 0 <= dollars <= MAX_DOLLARS:
        raise invalid(f"`monthlyCap` must be from 0 to {MAX_DOLLARS:,} dollars, or null for no cap.")
    cap = {"monthly_cap": None if dollars is None else Decimal(str(dollars))}
    first = insert(Spending).values(id=tx.caller.org_id, month=_this_month(), spent=0, unpriced_calls=0, **cap)
    await tx.execute(first.on_conflict_do_update(index_elements=["org_id", "id"], set_=cap))
    await record(tx, AuditAction.SPENDING_CAP_SET, Spending.format_id(tx.caller.org_id))


def _this_month() -> date:
    return now().date().replace(day=1)
