"""Reading the audit log. `app.core.audit_trail` writes it."""

from sqlalchemy import Select, select

from app.audit.activity import Period
from app.core.audit_trail import AuditAction, AuditEvent
from app.core.caller import Caller
from app.core.database import narrowed
from app.core.models import first_id_at


def select_events(caller: Caller, action: AuditAction | None, period: Period) -> Select[AuditEvent]:
    caller.require_admin()
    query = narrowed(select(AuditEvent), action=action)
    if period.since:
        query = query.where(AuditEvent.id >= first_id_at(period.since))
    return query.where(AuditEvent.id < first_id_at(period.until)) if period.until else query
