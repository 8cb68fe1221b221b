"""Subscribing, over either transport."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.support.client import ApiError

PROTOCOL = "graphql-transport-ws"
EVENTS = """subscription($run: ID!, $after: String) { runEvents(runId: $run, after: $after) {
    kind: __typename cursor
    ... on TextDelta { step text }
    ... on ToolCalled { toolCall { tool arguments } }
    ... on ToolEnded { toolCall { tool succeeded } }
    ... on ApprovalNeeded { approval { id tool } }
    ... on RunCompleted { run { reply } }
    ... on RunFailed { run { errorCode } }
    ... on RunCancelled { run { status } } } }"""
PATIENCE_SECONDS = 20


class Socket:
    def __init__(self, connection):
        self.connection = connection

    async def send(self, type, **fields):
        await self.connection.send(json.dumps({"type": type, **fields}))

    async def start(self, id, document, /, **variables):
        await self.send("subscribe", id=id, payload={"query": document, "variables": variables})

    async def receive(self):
        return json.loads(await asyncio.wait_for(self.connection.recv(), PATIENCE_SECONDS))

    async def answers(self, document, /, **variables):
        await self.start("only", document, **variables)
        while (message := await self.receive())["type"] == "next":
            yield message["payload"]
        if message["type"] == "error":
            yield {"errors": message["payload"]}

    async def call(self, document, /, **variables):
        [value] = await Stream(self.answers(document, **variables)).rest()
        return value

    async def close_code(self):
        """Fails if the server sends any data first."""
        with pytest.raises(ConnectionClosed) as closed:
            while True:
                assert (await self.receive())["type"] == "error"
        return closed.value.rcvd.code


@asynccontextmanager
async def bare_socket(client, *, subprotocols=(PROTOCOL,), **options):
    url = str(client.http.base_url.copy_with(scheme="ws", path="/graphql"))
    async with connect(url, subprotocols=subprotocols, proxy=None, close_timeout=0.1, **options) as connection:
        yield Socket(connection)


@asynccontextmanager
async def initialised_socket(client, **options):
    """The server has yet to say whether it accepts the credentials."""
    payload = {"Authorization": f"Bearer {client.key}", **client.headers}
    async with bare_socket(client, origin=payload.pop("Origin", None), **options) as socket:
        await socket.send("connection_init", payload=payload)
        yield socket


@asynccontextmanager
async def open_socket(client, **options):
    async with initialised_socket(client, **options) as socket:
        assert await socket.receive() == {"type": "connection_ack"}
        yield socket


class Stream:
    """The values of an operation's root field. An error is raised as `ApiError`."""

    def __init__(self, answers):
        self._answers = answers

    async def next(self):
        """None once the stream has completed."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                answer = await anext(self._answers, None)
        except ConnectionClosed as closed:
            code, _, message = closed.rcvd.reason.partition(": ")
            raise ApiError({"message": message, "extensions": {"code": code}}) from None
        if answer and "errors" in answer:
            raise ApiError(answer["errors"][0])
        return answer and next(iter(answer["data"].values()))

    async def rest(self):
        values = []
        while value := await self.next():
            values.append(value)
        return values

    async def until(self, kind):
        values = [await self.next()]
        while values[-1]["kind"] != kind:
            values.append(await self.next())
        return values


@asynccontextmanager
async def over_socket(client, document, /, **variables):
    async with open_socket(client) as socket:
        yield Stream(socket.answers(document, **variables))


def request_events(client, document, /, **variables):
    headers = {"Authorization": f"Bearer {client.key}", "Accept": "text/event-stream", **client.headers}
    return client.http.stream("POST", "/graphql", json={"query": document, "variables": variables}, headers=headers)


@asynccontextmanager
async def over_sse(client, document, /, **variables):
    async def answers(response):
        if response.status_code != 200:
            yield json.loads(await response.aread())
        lines = response.aiter_lines()
        while (line := await anext(lines)) != "event: complete":
            if line == "event: next":
                yield json.loads((await anext(lines)).removeprefix("data: "))

    async with request_events(client, document, **variables) as response:
        yield Stream(answers(response))


on_both_transports = pytest.mark.parametrize("subscribe", [over_socket, over_sse], ids=["socket", "sse"])


@asynccontextmanager
async def mid_reply(subscribe, client, provider, who="ada"):
    """A run whose model has said "Half" and waits, with a stream that has got that far."""
    hold = provider.reply_slowly("Half", " a reply.")
    run = await client.run(who, "Tell me.", wait=False)
    async with subscribe(client, EVENTS, run=run["id"]) as stream:
        first = await stream.next()
        assert first["text"] == "Half"
        yield {**run, "cursor": first["cursor"]}, stream, hold
