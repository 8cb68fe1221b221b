"""One end user's whole stay, from the first message to their erasure, with every answer checked."""

import asyncio
import io
import json
import zipfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from uuid import uuid4

from benchmarks.client import ERASURE_EXECUTE, ERASURE_PREVIEW, MEMORY_ADD, OBSERVE, RECALL, Forgetwell, scope
from benchmarks.fixture import sentence
from benchmarks.sections.runs import FOLLOW, RUN, START
from benchmarks.server import Server
from benchmarks.stub_model import REPLY

ROUNDS, IMPORTED = 8, 20

LISTS = """query($scope: ScopeInput!) { memories(scope: $scope, first: 20) { totalCount nodes { id text } } }"""
EXPORT = """mutation($token: String!) { dataExportCreate(input: {previewToken: $token}) { export { downloadUrl } } }"""

Step = Callable[[], Awaitable[object]]


class WrongAnswer(Exception):
    pass


def expect(holds: object, what: str) -> None:
    if not holds:
        raise WrongAnswer(f"Expected {what}.")


class Visit:
    def __init__(self, server: Server, ours: Forgetwell, desk: asyncio.Lock, *, by_name: bool) -> None:
        """The organization's `desk` does one export or erasure at a time, as an erasure ends every export's link."""
        self._desk = desk
        self._http, self._client, self._admin = server.http, ours.client, ours.admin
        self._user = f"visitor-{uuid4().hex}"
        self._name = f"Guest {uuid4().hex}"
        self._scope = scope(self._user)
        self._subject = self._scope | ({"identifiers": [self._name]} if by_name else {})
        self._headers = {"Authorization": f"Bearer {ours.client.key}", "X-End-User": self._user}
        self._latest = ""

    def steps(self) -> Iterator[Step]:
        for number in range(ROUNDS):
            yield from (self.add, self.recall, self.observe, self.recall, self.search_over_mcp, self.list, self.recall)
            yield (self.run, self.run_over_socket, self.run_over_events)[number % 3]
        yield from (self.upload, self.import_, self.recall, self.export, self.erase)

    async def add(self) -> None:
        await self._client.call(MEMORY_ADD, input={"scope": self._scope, "memories": [{"text": self._new_text()}]})

    async def observe(self) -> None:
        messages = [{"text": self._new_text()}, {"role": "ASSISTANT", "text": sentence()}]
        await self._client.call(OBSERVE, input={"scope": self._scope, "conversationKey": "chat", "messages": messages})

    async def recall(self) -> None:
        found = await self._client.call(RECALL, scope=self._scope, query=self._latest, limit=10)
        self._check([hit["memory"]["text"] for hit in found["hits"]])

    async def search_over_mcp(self) -> None:
        params = {"name": "memory_search", "arguments": {"query": self._latest}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with self._http.post("/mcp", json=request, headers=self._headers, raise_for_status=True) as response:
            self._check([each["text"] for each in (await response.json())["result"]["structuredContent"]["memories"]])

    async def list(self) -> None:
        expect((await self._client.call(LISTS, scope=self._scope))["nodes"], "the list to hold memories")

    async def run(self) -> None:
        run = (await self._client.call(RUN, input={"scope": self._scope, "message": sentence()}))["run"]
        expect(run == {"status": "COMPLETED", "reply": REPLY}, "the model's reply")

    async def run_over_socket(self) -> None:
        self._check_events(await self._client.follow(FOLLOW, run=await self._start_run()))

    async def run_over_events(self) -> None:
        request = {"query": FOLLOW, "variables": {"run": await self._start_run()}}
        headers = self._headers | {"Accept": "text/event-stream"}
        async with self._http.post("/graphql", json=request, headers=headers, raise_for_status=True) as response:
            lines = (await response.text()).splitlines()
        self._check_events([json.loads(line[5:])["data"]["runEvents"] for line in lines if line.startswith("data: ")])

    async def upload(self) -> None:
        content = "\n\n".join(sentence() for _ in range(50)).encode()
        file = await self._client.upload(self._user, "notes.txt", content)
        expect(not file["problem"] and await self._download(file["downloadUrl"]) == content, "the file back as sent")

    async def import_(self) -> None:
        messages = [{"sender": "human", "text": self._new_text()} for _ in range(IMPORTED)]
        export = json.dumps([{"uuid": self._user, "chat_messages": messages}]).encode()
        done = await self._client.until_imported(await self._client.start_import(self._user, export), 0.1)
        expect(done["messages"] == IMPORTED, "every message to be imported")

    async def export(self) -> None:
        async with self._desk:
            export = (await self._admin.call(EXPORT, token=await self._preview()))["export"]
            content = await self._download(export["downloadUrl"])
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            expect(any(self._latest.encode() in archive.read(name) for name in archive.namelist()), "a whole export")

    async def erase(self) -> None:
        order = {"previewToken": await self._preview(), "confirm": "ERASE", "includeNewMatches": True}
        async with self._desk:
            receipt = (await self._admin.call(ERASURE_EXECUTE, input=order))["receipt"]
        expect(receipt["complete"], "a complete erasure")
        found = await self._client.call(RECALL, scope=self._scope, query=self._latest, limit=10)
        expect(not found["hits"], "nothing to be recalled after the erasure")

    def _new_text(self) -> str:
        self._latest = f"{self._name} has the ticket {uuid4().hex}."
        return self._latest

    def _check(self, texts: Sequence[str]) -> None:
        expect(self._latest in texts, "the latest memory to be found")
        expect(all(self._name in text for text in texts if "Guest" in text), "nobody else's memories")

    def _check_events(self, events: Sequence[dict[str, str]]) -> None:
        said = "".join(event.get("text", "") for event in events)
        expect((said, events[-1]["__typename"]) == (REPLY, "RunCompleted"), "the model's reply as events")

    async def _start_run(self) -> str:
        started = await self._client.call(START, input={"scope": self._scope, "message": sentence(), "wait": False})
        return started["run"]["id"]

    async def _preview(self) -> str:
        return (await self._admin.call(ERASURE_PREVIEW, subject=self._subject))["token"]

    async def _download(self, url: str) -> bytes:
        async with self._http.get(url, raise_for_status=True) as response:
            return await response.read()
