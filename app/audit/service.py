"""Reading the audit log. `app.core.audit_trail` writes it."""

from sqlalchemy import Select, select

from app.core.audit_trail import AuditAction, AuditEvent
from app.core.caller import Caller


def select_events(caller: Caller, action: AuditAction | None) -> Select[AuditEvent]:
    caller.require_admin()
    return select(AuditEvent) if action is None else select(AuditEvent).where(AuditEvent.action == action)
