from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import Text, func
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import Kept, TenantRow, belongs_to, index, sparse_index
from app.core.registry import Acts, Erasure, Store
from app.core.sealing import Sealed, SealedJson

LOG_LIFETIME = timedelta(days=14)


class WebhookEvent(StrEnum):
    """Each value is a payload's `type`."""

    RUN_ENDED = "run.ended"
    APPROVAL_NEEDED = "approval.needed"
    ERASURE_COMPLETED = "erasure.completed"
    ROUTE_VIOLATED = "route.violated"
    TEST = "webhook.test"


class WebhookDisabledReason(StrEnum):
    ADMIN = "ADMIN"
    GONE = "GONE"
    FAILING = "FAILING"


class WebhookDeliveryStatus(StrEnum):
    PENDING = "PENDING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"


class Endpoint(Kept, TenantRow):
    __tablename__ = "webhook_endpoints"
    __store__ = Store(
        "webhook endpoint",
        "whe",
        impersonal="An admin's settings.",
        client="client_id",
        shared_when_unowned=True,
        readable=("events", "disabled_reason", "last_error"),
        # One that the server disabled still collects events.
        acts=Acts(
            "app.audit.webhooks.service:disable_endpoint", "url", only="disabled_reason IS DISTINCT FROM 'ADMIN'"
        ),
    )
    __table_args__ = (belongs_to("api_clients", "client_id"), index("client_id"))

    client_id: Mapped[UUID | None]
    """The one client whose events it gets. None for the whole organization's."""
    url: Mapped[str] = mapped_column(Sealed)
    events: Mapped[list[str]] = mapped_column(ARRAY(Text))
    secret: Mapped[str] = mapped_column(Sealed)
    old_secret: Mapped[str | None] = mapped_column(Sealed)
    old_secret_expires_at: Mapped[datetime | None]
    ref_key: Mapped[str] = mapped_column(Sealed)
    disabled_reason: Mapped[str | None]
    resting_until: Mapped[datetime | None]
    """It asked to be left alone until then, by the database's clock."""
    last_success_at: Mapped[datetime | None]
    last_error: Mapped[str | None]


class Delivery(TenantRow):
    """One event for one endpoint. Its id is the `webhook-id`."""

    __tablename__ = "webhook_deliveries"
    __store__ = Store(
        "webhook delivery",
        "whd",
        Erasure.BOOKKEEPING,
        unsearched="A payload holds our own ids, codes, times and keyed hashes.",
        client="client_id",
        end_user="end_user_id",
        shared_when_unowned=True,
        readable=("event", "status", "attempts"),
        lifetime=LOG_LIFETIME,
    )
    __table_args__ = (
        belongs_to("webhook_endpoints", "endpoint_id"),
        belongs_to("end_users", "end_user_id"),
        belongs_to("agents", "agent_id"),
        index("endpoint_id", "id"),
        sparse_index("endpoint_id", "due_at", having="due_at"),
        sparse_index("endpoint_id", "lease_id", having="lease_id"),
        index("end_user_id"),
        index("agent_id"),
    )

    endpoint_id: Mapped[UUID]
    client_id: Mapped[UUID | None]
    """Its endpoint's."""
    end_user_id: Mapped[UUID | None]
    agent_id: Mapped[UUID | None]
    """These two are set for an event about a run, which goes when either does."""
    event: Mapped[str]
    data: Mapped[dict[str, Any]] = mapped_column(SealedJson)
    status: Mapped[str] = mapped_column(server_default=WebhookDeliveryStatus.PENDING)
    due_at: Mapped[datetime | None] = mapped_column(server_default=func.now())
    """When to send it, by the database's clock, as the job queue goes. During an attempt, when the lease ends."""
    lease_id: Mapped[UUID | None]
    """Whoever holds this id is making an attempt."""
    failures: Mapped[int] = mapped_column(server_default="0")
    """Its place in the retry schedule, which a redelivery starts again."""
    attempts: Mapped[list[dict[str, Any]]] = mapped_column(JSONB, server_default="[]")


def payload_of(delivery: Delivery) -> dict[str, Any]:
    return {"type": delivery.event, "timestamp": delivery.created_at.isoformat(), "data": delivery.data}
