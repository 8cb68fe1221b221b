"""Reading the audit log. `app.core.audit_trail` writes it."""

from sqlalchemy import Select, select

from app.core.audit_trail import AuditAction, AuditEvent
from app.core.caller import Caller
from app.core.database import narrowed


def select_events(caller: Caller, action: AuditAction | None) -> Select[AuditEvent]:
    caller.require_admin()
    return narrowed(select(AuditEvent), action=action)
