"""Writing to the audit log. It lives here because every domain writes to it; `app.audit` reads it."""

from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import Text, event
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import async_session
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.database import Tx
from app.core.models import TenantRow, index
from app.core.prepared import Inserter
from app.core.registry import Store
from app.core.retention import Expiry, RetentionType


class AuditAction(StrEnum):
    ORGANIZATION_CREATED = "ORGANIZATION_CREATED"
    MEMBER_CREATED = "MEMBER_CREATED"
    MEMBER_UPDATED = "MEMBER_UPDATED"
    ADMIN_GRANTED = "ADMIN_GRANTED"
    ADMIN_RECOVERED = "ADMIN_RECOVERED"
    ADMIN_WITHDRAWN = "ADMIN_WITHDRAWN"
    ERASURE_PERMISSION_GRANTED = "ERASURE_PERMISSION_GRANTED"
    ERASURE_PERMISSION_WITHDRAWN = "ERASURE_PERMISSION_WITHDRAWN"
    MEMBER_TEAM_CREATED = "MEMBER_TEAM_CREATED"
    MEMBER_TEAM_RENAMED = "MEMBER_TEAM_RENAMED"
    MEMBER_TEAM_JOINED = "MEMBER_TEAM_JOINED"
    MEMBER_TEAM_LEFT = "MEMBER_TEAM_LEFT"
    MEMBER_TEAM_DELETED = "MEMBER_TEAM_DELETED"
    MEMBER_REMOVAL_PREVIEWED = "MEMBER_REMOVAL_PREVIEWED"
    MEMBER_REMOVED = "MEMBER_REMOVED"
    HANDOVER_PUT_BACK = "HANDOVER_PUT_BACK"
    LEFT_BEHIND_REASSIGNED = "LEFT_BEHIND_REASSIGNED"
    INVITATION_CREATED = "INVITATION_CREATED"
    PASSWORD_SET = "PASSWORD_SET"
    SIGNED_IN = "SIGNED_IN"
    SIGNED_OUT = "SIGNED_OUT"
    API_CLIENT_CREATED = "API_CLIENT_CREATED"
    API_CLIENT_UPDATED = "API_CLIENT_UPDATED"
    KEY_CREATED = "KEY_CREATED"
    KEY_REVOKED = "KEY_REVOKED"
    AGENT_CREATED = "AGENT_CREATED"
    AGENT_UPDATED = "AGENT_UPDATED"
    SCHEDULED_JOB_CREATED = "SCHEDULED_JOB_CREATED"
    SCHEDULED_JOB_UPDATED = "SCHEDULED_JOB_UPDATED"
    SCHEDULED_JOB_PAUSED = "SCHEDULED_JOB_PAUSED"
    SCHEDULED_JOB_RESUMED = "SCHEDULED_JOB_RESUMED"
    SCHEDULED_JOB_DELETED = "SCHEDULED_JOB_DELETED"
    ENTITIES_MERGED = "ENTITIES_MERGED"
    ENTITY_SPLIT = "ENTITY_SPLIT"
    POLICY_SET = "POLICY_SET"
    RETENTION_SET = "RETENTION_SET"
    RETENTION_SWEEP_STARTED = "RETENTION_SWEEP_STARTED"
    SPENDING_CAP_SET = "SPENDING_CAP_SET"
    PROVIDER_BOUND = "PROVIDER_BOUND"
    PROVIDER_UNBOUND = "PROVIDER_UNBOUND"
    WEBHOOK_CREATED = "WEBHOOK_CREATED"
    WEBHOOK_UPDATED = "WEBHOOK_UPDATED"
    WEBHOOK_SECRET_ROTATED = "WEBHOOK_SECRET_ROTATED"
    WEBHOOK_DISABLED = "WEBHOOK_DISABLED"
    WEBHOOK_DELETED = "WEBHOOK_DELETED"
    WEBHOOK_REDELIVERED = "WEBHOOK_REDELIVERED"
    CONNECTION_CREATED = "CONNECTION_CREATED"
    CONNECTION_UPDATED = "CONNECTION_UPDATED"
    CONNECTION_AUTHORIZED = "CONNECTION_AUTHORIZED"
    CONNECTION_TOOLS_SET = "CONNECTION_TOOLS_SET"
    CONNECTION_PAUSED = "CONNECTION_PAUSED"
    CONNECTION_RESUMED = "CONNECTION_RESUMED"
    CONNECTION_REMOVED = "CONNECTION_REMOVED"
    REQUEST_RECEIVED = "REQUEST_RECEIVED"
    REQUEST_UPDATED = "REQUEST_UPDATED"
    REQUEST_EXTENDED = "REQUEST_EXTENDED"
    REQUEST_CLOSED = "REQUEST_CLOSED"
    EXPORT_CREATED = "EXPORT_CREATED"
    EXPORT_DOWNLOADED = "EXPORT_DOWNLOADED"
    ERASURE_PREVIEWED = "ERASURE_PREVIEWED"
    ERASURE_EXECUTED = "ERASURE_EXECUTED"
    SUPPRESSION_LIFTED = "SUPPRESSION_LIFTED"
    LEDGER_REPLAYED = "LEDGER_REPLAYED"
    END_USER_DATA_READ = "END_USER_DATA_READ"


class AuditEvent(TenantRow):
    __tablename__ = "audit_events"
    __store__ = Store(
        "audit event",
        "evt",
        impersonal="Our own ids only.",
        readable=("action", "target_ids"),
        expiry=Expiry(RetentionType.AUDIT_LOG),
    )
    __table_args__ = (index("action", "id"),)

    action: Mapped[str]
    key_id: Mapped[UUID | None]
    member_id: Mapped[UUID | None]
    target_ids: Mapped[list[str]] = mapped_column(ARRAY(Text))


_insert_events = Inserter(AuditEvent)


async def record(tx: Tx, action: AuditAction, *target_ids: str) -> None:
    """Log the caller's action, if the transaction commits. Targets are public ids."""
    who = {"key_id": tx.caller.key_id, "member_id": tx.caller.member_id}
    await _insert_events(tx, [who], action=action, target_ids=target_ids)


@event.listens_for(Session, "loaded_as_persistent")
def _note_end_user(session: Session, row: Any) -> None:
    """Notice whose data a transaction loads, so that no resolver has to remember to."""
    tx = async_session(session)
    if isinstance(tx, Tx) and getattr(row, "client_id", None) != tx.caller.members_client_id:
        columns = filter(None, (row.__store__.end_user, row.__store__.author))
        tx.end_users_read.update(filter(None, (getattr(row, column) for column in columns)))
