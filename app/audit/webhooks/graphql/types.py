from datetime import datetime
from typing import Any, Self
from uuid import UUID

import strawberry
from strawberry.scalars import JSON

from app.audit.webhooks.delivery import MAX_LOGGED_ATTEMPTS
from app.audit.webhooks.models import (
    LOG_LIFETIME,
    Delivery,
    Endpoint,
    WebhookDeliveryStatus,
    WebhookDisabledReason,
    WebhookEvent,
    payload_of,
)
from app.audit.webhooks.signing import in_grace
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.tenancy.graphql.types import ApiClient

publish_enum(
    WebhookEvent,
    "What a webhook tells of.",
    RUN_ENDED="`run.ended`: a run completed, failed or was cancelled.",
    APPROVAL_NEEDED="`approval.needed`: a run paused until its tool calls are decided.",
    ERASURE_COMPLETED="`erasure.completed`: a person or an agent was erased.",
    ROUTE_VIOLATED="`route.violated`: a model call was served outside its verified route.",
    TEST="`webhook.test`: sent by `webhookEndpointTest`, and not subscribed to.",
)
publish_enum(
    WebhookDisabledReason,
    "Why an endpoint is sent nothing.",
    ADMIN="An admin turned it off. New events are not kept for it.",
    GONE="It answered 410. New events are not kept for it.",
    FAILING="It accepted nothing during a delivery's three days of retries. New events wait until it is enabled.",
)
publish_enum(
    WebhookDeliveryStatus,
    "Where a delivery stands.",
    PENDING="It is being sent, or waits for its next attempt or for its endpoint to be enabled.",
    SUCCEEDED="The endpoint answered with a 2xx status.",
    FAILED="No more attempts will be made, unless it is redelivered.",
)


@strawberry.type(description="A URL that is sent signed events, per Standard Webhooks. For admins.")
class WebhookEndpoint(Node):
    model = Endpoint
    for_admins = True

    url: str = described("Where events are posted.")
    events: list[WebhookEvent] = described("The events that it gets.")
    enabled: bool = described("Whether it is sent events.")
    disabled_reason: WebhookDisabledReason | None = described("Why it is not.")
    last_success_at: datetime | None = described("When it last accepted an event. Tests do not count.")
    last_error: str | None = described("Why the latest attempt failed, if it did. Tests do not count.")
    old_secret_expires_at: datetime | None = described("Until when the secret before the last rotation also signs.")
    created_at: datetime = described("When it was created.")
    client_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: Endpoint) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            url=row.url,
            events=[WebhookEvent(event) for event in row.events],
            enabled=row.disabled_reason is None,
            disabled_reason=WebhookDisabledReason(row.disabled_reason) if row.disabled_reason else None,
            last_success_at=row.last_success_at,
            last_error=row.last_error,
            old_secret_expires_at=row.old_secret_expires_at if in_grace(row) else None,
            created_at=row.created_at,
            client_id=row.client_id,
        )

    @strawberry.field(description="The one client whose events it gets. Null for the whole organization's.")
    async def api_client(self, info: Info) -> ApiClient | None:
        return await ApiClient.find(info.context, self.client_id)


@strawberry.type(description="One request to an endpoint. The reply's body is never read.")
class WebhookAttempt:
    started_at: datetime = described("When it was sent.")
    duration_ms: int = described("How long it took, in milliseconds.")
    status_code: int | None = described("The reply's HTTP status. Null when there was no reply.")
    error: str | None = described("Why it failed, if it did.")

    @classmethod
    def of(cls, logged: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {**logged, "started_at": datetime.fromisoformat(logged["started_at"])}
        return cls(**fields)


@strawberry.type(
    description=f"One event for one endpoint, kept for {LOG_LIFETIME.days} days. Its id is the `webhook-id`."
)
class WebhookDelivery(Node):
    model = Delivery
    for_admins = True

    event: WebhookEvent = described("What happened.")
    payload: JSON = described("The request's body.")
    status: WebhookDeliveryStatus = described("Where it stands.")
    attempts: list[WebhookAttempt] = described(f"Its latest {MAX_LOGGED_ATTEMPTS} attempts, oldest first.")
    next_attempt_at: datetime | None = described("The earliest that it will be sent again, if it is waiting.")
    created_at: datetime = described("When the event happened.")
    endpoint_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: Delivery) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            event=WebhookEvent(row.event),
            payload=JSON(payload_of(row)),
            status=WebhookDeliveryStatus(row.status),
            attempts=[WebhookAttempt.of(logged) for logged in row.attempts],
            next_attempt_at=None if row.lease_id else row.due_at,
            created_at=row.created_at,
            endpoint_id=row.endpoint_id,
        )

    @strawberry.field(description="Where it goes.")
    async def endpoint(self, info: Info) -> WebhookEndpoint | None:
        return await WebhookEndpoint.find(info.context, self.endpoint_id)
