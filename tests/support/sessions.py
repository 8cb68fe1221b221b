"""Sessions, without a browser."""

import json
from dataclasses import dataclass

import httpx

from app.core.context import Context
from app.tenancy.keys import authenticate
from app.tenancy.signin import sessions
from tests.support.client import Client, mutation_of, value_of

PASSWORD = "plum tree by the gate"


@dataclass(frozen=True)
class Browser(Client):
    """Calls as the console does, with its `key` in the cookie. It keeps no cookie by itself."""

    async def post(self, document, /, **variables):
        headers = {"X-Forgetwell-Console": "1", "Cookie": f"forgetwell={self.key}", **self.headers}
        request = httpx.Request(
            "POST",
            self.http.base_url.join("/graphql"),
            content=json.dumps({"query": document, "variables": variables}),
            headers={"Content-Type": "application/json", **{name: value for name, value in headers.items() if value}},
        )
        response = await self.http.send(request)
        self.http.cookies.clear()
        return response

    async def enter(self, mutation, /, **fields):
        """The browser with the cookie that the mutation sets."""
        response = await self.post(mutation_of(mutation), input=fields)
        value_of(response.json())
        return self.with_key(response.cookies["forgetwell"])


async def invite(admin, member_id):
    """The link's secret."""
    return (await admin.mutate("invitationCreate", "path", memberId=member_id))["path"].rpartition("/")[2]


def accept(server, secret, password=PASSWORD, **fields):
    return Browser(server.http, "").enter("invitationAccept", secret=secret, password=password, **fields)


def sign_in(server, org, email, password=PASSWORD):
    organization_id = org and f"org_{org.id.hex}"
    return Browser(server.http, "").enter("signIn", email=email, password=password, organizationId=organization_id)


async def open_session(server, member):
    """A cookie's value for the member whose key this is, with no password to hash."""
    ctx = Context(server.runtime, await authenticate(server.runtime, member.key, None))
    async with ctx.write() as tx:
        return await sessions.open_session(tx, ctx.caller.member_id)
