from typing import Annotated

import strawberry

from app.audit.webhooks import service
from app.audit.webhooks.graphql.types import WebhookDelivery, WebhookEndpoint
from app.audit.webhooks.models import Delivery, Endpoint, WebhookDeliveryStatus, WebhookEvent
from app.core.graphql import After, Before, Connection, First, Info, Last, about, described, paginate, parse_optional_id
from app.core.outbound import Outbound
from app.tenancy.models import ApiClient

_URL = "HTTPS to a public address, unless the operator allows the host. Its path or query may hold a token."


@strawberry.type
class WebhookQueries:
    @strawberry.field(description="The organization's webhook endpoints, oldest first. For admins.")
    async def webhook_endpoints(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[WebhookEndpoint] | None:
        query = service.select_endpoints(info.context.caller)
        return await paginate(info.context, WebhookEndpoint, query, (first, after, last, before))

    @strawberry.field(description="The delivery log, newest first. For admins.")
    async def webhook_deliveries(
        self,
        info: Info,
        endpoint_id: Annotated[strawberry.ID | None, about("Only this endpoint's.")] = None,
        event: Annotated[WebhookEvent | None, about("Only those of this event.")] = None,
        status: Annotated[WebhookDeliveryStatus | None, about("Only those in this state.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[WebhookDelivery] | None:
        query = service.select_deliveries(info.context.caller, parse_optional_id(Endpoint, endpoint_id), event, status)
        return await paginate(info.context, WebhookDelivery, query, (first, after, last, before), descending=True)


@strawberry.input(description="An endpoint to add.")
class WebhookEndpointCreateInput:
    url: str = described(_URL)
    events: list[WebhookEvent] = described("The events to send it.")
    api_client_id: strawberry.ID | None = described("Send only this client's events. It cannot change.", default=None)


@strawberry.type(description="An endpoint and its keys.")
class WebhookSecretPayload:
    endpoint: WebhookEndpoint = described("The endpoint.")
    secret: str = described("Verifies signatures, with any Standard Webhooks library. Shown once.")
    ref_key: str = described("The HMAC key of `refHash` in `erasure.completed`. Rotation does not change it.")


def _with_keys(row: Endpoint) -> WebhookSecretPayload:
    return WebhookSecretPayload(endpoint=WebhookEndpoint.of(row), secret=row.secret, ref_key=row.ref_key)


@strawberry.input(description="Changes to an endpoint. What is left out or null stays as it is.")
class WebhookEndpointUpdateInput:
    id: strawberry.ID = described("The endpoint's id.")
    url: str | None = described(f"{_URL} Pending deliveries go there too.", default=None)
    events: list[WebhookEvent] | None = described("The events to send it from now on.", default=None)
    enabled: bool | None = described("Enabling it also resumes its pending deliveries.", default=None)


@strawberry.type(description="A changed endpoint.")
class WebhookEndpointUpdatePayload:
    endpoint: WebhookEndpoint = described("The endpoint.")


@strawberry.input(description="An endpoint whose secret to replace.")
class WebhookSecretRotateInput:
    id: strawberry.ID = described("The endpoint's id.")
    grace_hours: int = described(
        f"How long the present secret goes on signing beside the new one: 0 to {service.MAX_GRACE_HOURS}.", default=24
    )


@strawberry.input(description="An endpoint to delete.")
class WebhookEndpointDeleteInput:
    id: strawberry.ID = described("The endpoint's id.")


@strawberry.type(description="A deleted endpoint.")
class WebhookEndpointDeletePayload:
    deleted_id: strawberry.ID = described("The id that it had.")


@strawberry.input(description="An endpoint to test.")
class WebhookEndpointTestInput:
    id: strawberry.ID = described("The endpoint's id.")


@strawberry.input(description="A delivery to send again.")
class WebhookRedeliverInput:
    id: strawberry.ID = described("The delivery's id, which is its `webhook-id`.")


@strawberry.type(description="A delivery that was asked for.")
class WebhookDeliveryPayload:
    delivery: WebhookDelivery = described("The delivery.")


@strawberry.type
class WebhookMutations:
    @strawberry.mutation(description="Add a webhook endpoint. For admins.")
    async def webhook_endpoint_create(
        self, info: Info, input: WebhookEndpointCreateInput
    ) -> WebhookSecretPayload | None:
        client_id = parse_optional_id(ApiClient, input.api_client_id)
        async with info.context.write() as tx:
            row = await service.create_endpoint(
                tx, info.context.use(Outbound), url=input.url, events=input.events, client_id=client_id
            )
        return _with_keys(row)

    @strawberry.mutation(description="Change an endpoint's URL or events, or turn it on or off. For admins.")
    async def webhook_endpoint_update(
        self, info: Info, input: WebhookEndpointUpdateInput
    ) -> WebhookEndpointUpdatePayload | None:
        outbound, endpoint_id = info.context.use(Outbound), Endpoint.parse_id(input.id)
        async with info.context.write() as tx:
            row = await service.update_endpoint(
                tx, outbound, endpoint_id, url=input.url, events=input.events, enabled=input.enabled
            )
        return WebhookEndpointUpdatePayload(endpoint=WebhookEndpoint.of(row))

    @strawberry.mutation(description="Give an endpoint a new secret. Any earlier grace period ends. For admins.")
    async def webhook_secret_rotate(self, info: Info, input: WebhookSecretRotateInput) -> WebhookSecretPayload | None:
        async with info.context.write() as tx:
            row = await service.rotate_secret(tx, Endpoint.parse_id(input.id), grace_hours=input.grace_hours)
        return _with_keys(row)

    @strawberry.mutation(description="Delete an endpoint with its deliveries, sent or not. For admins.")
    async def webhook_endpoint_delete(
        self, info: Info, input: WebhookEndpointDeleteInput
    ) -> WebhookEndpointDeletePayload | None:
        async with info.context.write() as tx:
            await service.delete_endpoint(tx, Endpoint.parse_id(input.id))
        return WebhookEndpointDeletePayload(deleted_id=input.id)

    @strawberry.mutation(
        description="Send `webhook.test` once, even to a disabled endpoint, and wait for the outcome. For admins."
    )
    async def webhook_endpoint_test(self, info: Info, input: WebhookEndpointTestInput) -> WebhookDeliveryPayload | None:
        row = await service.send_test(info.context, Endpoint.parse_id(input.id))
        return WebhookDeliveryPayload(delivery=WebhookDelivery.of(row))

    @strawberry.mutation(description="Send a delivery again, with the same `webhook-id` and fresh retries. For admins.")
    async def webhook_redeliver(self, info: Info, input: WebhookRedeliverInput) -> WebhookDeliveryPayload | None:
        async with info.context.write() as tx:
            row = await service.redeliver(tx, Delivery.parse_id(input.id))
        return WebhookDeliveryPayload(delivery=WebhookDelivery.of(row))
