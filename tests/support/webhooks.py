"""A webhook receiver on loopback, and an endpoint that points at it."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from standardwebhooks import Webhook
from starlette.requests import Request
from starlette.responses import Response

from tests.support.client import Client, eventually

ENDPOINT = "id url events enabled disabledReason lastError lastSuccessAt oldSecretExpiresAt apiClient { id }"
DELIVERY = "id event status payload nextAttemptAt attempts { statusCode error } endpoint { id }"
LOG = f"query($id: ID) {{ webhookDeliveries(endpointId: $id, first: 250) {{ nodes {{ {DELIVERY} }} }} }}"
EVENTS = ["RUN_ENDED", "APPROVAL_NEEDED", "ERASURE_COMPLETED", "ROUTE_VIOLATED"]


@dataclass
class Received:
    headers: dict
    body: bytes

    def verify(self, secret):
        """The payload, if the reference library accepts it."""
        return Webhook(secret).verify(self.body, self.headers)


@dataclass
class Hook:
    """One endpoint, as its admin and its receiver see it. Unscripted, it answers 204."""

    admin: Client
    url: str
    id: str = ""
    secret: str = ""
    ref_key: str = ""
    requests: list = field(default_factory=list)
    replies: deque = field(default_factory=deque)
    answering: asyncio.Event = field(default_factory=asyncio.Event)

    def reply(self, status, *, times=1, headers=None, body=""):
        self.replies.extend([Response(body, status, headers)] * times)

    async def payloads(self, count):
        """Waits for that many requests, and verifies each."""

        async def arrived():
            return len(self.requests) >= count

        await eventually(arrived)
        return [request.verify(self.secret) for request in self.requests]

    async def log(self):
        """Oldest first."""
        return (await self.admin.call(LOG, id=self.id))["nodes"][::-1]

    async def attempted(self, times=1):
        """The newest delivery, once it has that many attempts on record."""

        async def read():
            newest = (await self.log())[-1]
            return len(newest["attempts"]) >= times and newest

        return await eventually(read)

    async def read(self):
        return await self.admin.call(
            f"query($id: ID!) {{ node(id: $id) {{ ... on WebhookEndpoint {{ {ENDPOINT} }} }} }}", id=self.id
        )

    async def update(self, **fields):
        changed = await self.admin.mutate("webhookEndpointUpdate", f"endpoint {{ {ENDPOINT} }}", id=self.id, **fields)
        return changed["endpoint"]

    async def test(self):
        return (await self.admin.mutate("webhookEndpointTest", f"delivery {{ {DELIVERY} }}", id=self.id))["delivery"]

    async def skip_wait(self, server):
        """Deliveries go by Postgres's clock, which cannot be faked. Only a job that was really queued is hurried."""
        await server.sql(
            """
            WITH deliveries AS (UPDATE webhook_deliveries SET due_at = now() WHERE endpoint_id = $1 AND due_at > now()
                                RETURNING old.due_at),
                 endpoints AS (UPDATE webhook_endpoints SET resting_until = NULL WHERE id = $1)
            UPDATE pgqueuer SET execute_after = now() WHERE execute_after IN (SELECT due_at FROM deliveries)
            """,
            UUID(self.id.partition("_")[2]),
        )
        await server.sql("DELETE FROM pgqueuer WHERE false")  # wakes the worker, which an update does not


class Receiver:
    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.hooks = {}

    async def add(self, org, events=EVENTS, **fields):
        path = f"/{uuid4().hex}"
        hook = self.hooks[path] = Hook(org.admin, f"http://{self.address}{path}?token=sesame")
        hook.answering.set()
        created = await org.admin.mutate(
            "webhookEndpointCreate", "endpoint { id } secret refKey", url=hook.url, events=events, **fields
        )
        hook.id, hook.secret, hook.ref_key = created["endpoint"]["id"], created["secret"], created["refKey"]
        return hook

    def release(self):
        for hook in self.hooks.values():
            hook.answering.set()

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        hook = self.hooks[request.url.path]
        assert str(request.url) == hook.url
        hook.requests.append(Received(dict(request.headers), await request.body()))
        await hook.answering.wait()
        await (hook.replies.popleft() if hook.replies else Response(status_code=204))(scope, receive, send)
