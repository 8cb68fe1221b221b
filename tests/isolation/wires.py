"""Sending one field's request over each transport. An answer is the list of its payloads."""

import json
from dataclasses import dataclass

from tests.isolation.slots import VALUES, Slot
from tests.support.exports import chatgpt, encoded
from tests.support.files import END, part, post_form
from tests.support.streams import request_events


def takes_upload(variables):
    return "file" in variables.get("input", {})


async def over_http(client, document, variables):
    if takes_upload(variables):
        form = part("operations", json.dumps({"query": document, "variables": variables}))
        form += part("map", '{"0": ["variables.input.file"]}') + part("0", filename="chats.json")
        return [(await post_form(client, form + encoded([chatgpt("Chat", "Hello.")]) + END)).json()]
    if document.startswith("subscription"):
        async with request_events(client, document, **variables) as response:
            body = (await response.aread()).decode()
        return [json.loads(line.removeprefix("data: ")) for line in body.splitlines() if "{" in line]
    return [(await client.post(document, **variables)).json()]


async def over_socket(socket, document, variables):
    return [payload async for payload in socket.answers(document, **variables)]


async def over_mcp(client, method, params=None, headers=()):
    """A header that the client has too is sent twice, as by a proxy that adds its own to a user's."""
    usual = {"Authorization": f"Bearer {client.key}", "Accept": "application/json", **client.headers}
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return (await client.http.post("/mcp", json=request, headers=[*usual.items(), *headers])).json()


@dataclass
class Tool:
    """One of MCP's, as the server lists it. Its scope is in headers."""

    name: str
    schema: dict
    is_mutation: bool

    @classmethod
    async def all(cls, client):
        listed = (await over_mcp(client, "tools/list"))["result"]["tools"]
        return [cls(each["name"], each["inputSchema"], not each["annotations"]["readOnlyHint"]) for each in listed]

    @property
    def slots(self):
        ids = [name for name in self.schema["properties"] if name.rpartition("_")[2] in ("id", "ids")]
        return [Slot(self, (name,), self.name) for name in (*ids, "agentId", "endUserRef")]

    async def call(self, person, given, words=VALUES["String"]):
        """`given` has arguments, and `agentId` or `endUserRef` for the headers."""
        required = [slot for slot in self.slots if slot.path[0] in self.schema["required"]]
        own = {slot.path[0]: person.ids[slot.kind(person.ids)] for slot in required}
        arguments = dict.fromkeys(self.schema["required"], words) | own | person.scope | given
        headers = {"X-Agent-Id": arguments.pop("agentId"), "X-End-User": arguments.pop("endUserRef", None)}
        headers = [(name, value) for name, value in headers.items() if value]
        return [await over_mcp(person.client, "tools/call", {"name": self.name, "arguments": arguments}, headers)]
