"""Forgetwell through GraphQL, as a customer's backend would call it."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from time import monotonic
from typing import IO, Any, Concatenate

import aiohttp

from benchmarks.locomo import Dialogue
from benchmarks.system import TOP_K, Ask, Found, Note, P, System, T

RECALL = """query($scope: ScopeInput!, $query: String!, $limit: Int!) {
  recall(scope: $scope, query: $query, limit: $limit) { mode hits { score memory { id text occurredAt } } }
}"""
PENDING = "query($scope: ScopeInput!, $query: String!) { recall(scope: $scope, query: $query, limit: 1) { pending } }"
MEMORY_ADD = "mutation($input: MemoryAddInput!) { memoryAdd(input: $input) { memories { id } } }"
OBSERVE = "mutation($input: ObserveInput!) { observe(input: $input) { conversation { id } messages { id } } }"
SOURCES = """query($scope: ScopeInput!, $after: String) {
  memories(scope: $scope, first: 250, after: $after) {
    nodes { id sourceMessage { id } }
    pageInfo { hasNextPage endCursor }
  }
}"""
ERASURE_PREVIEW = "query($subject: SubjectInput!) { erasurePreview(subject: $subject) { token total } }"
ERASURE_EXECUTE = """mutation($input: ErasureExecuteInput!) {
  erasureExecute(input: $input) { receipt { id deletedTotal complete jws } }
}"""
FILE_UPLOAD = """mutation($scope: ScopeInput!, $file: Upload!) {
  fileUpload(input: {scope: $scope, file: $file}) { file { id problem downloadUrl } }
}"""
IMPORT_CREATE = """mutation($scope: ScopeInput!, $file: Upload!) {
  importCreate(input: {scope: $scope, file: $file}) { import { id } }
}"""
BIND = "mutation($input: ProviderBindInput!) { providerBind(input: $input) { __typename } }"
SIGN_IN = "mutation($input: SignInInput!) { signIn(input: $input) { organizationId } }"
IMPORT = "query($id: ID!) { import(id: $id) { status messages error errorCode } }"

STALL_SECONDS = 120
STATELESS_MCP = "2026-07-28"


def scope(user: str) -> dict[str, str]:
    return {"endUserRef": user}


class Refused(RuntimeError):
    def __init__(self, message: str, extensions: dict[str, str]) -> None:
        super().__init__(message)
        self.extensions = extensions


class Socket:
    """An open WebSocket, with one operation at a time."""

    def __init__(self, websocket: aiohttp.ClientWebSocketResponse) -> None:
        self._websocket = websocket

    async def results(self, document: str, **variables: Any) -> AsyncIterator[Any]:
        request = {"query": document, "variables": variables}
        await self._websocket.send_json({"type": "subscribe", "id": "1", "payload": request})
        while (message := await self._websocket.receive_json())["type"] != "complete":
            yield _value(document, message["payload"] if message["type"] == "next" else {"errors": message["payload"]})


def _value(document: str, body: Any) -> Any:
    if "errors" in body:
        raise Refused(f"The server refused {document[:500]}: {body['errors']}", body["errors"][0]["extensions"])
    [value] = body["data"].values()
    return value


def _selection(path: str) -> str:
    return " { ".join(path.split(".")) + " }" * path.count(".")


def _follow(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = (value[0] if isinstance(value, list) else value)[name]
    return value


class Api:
    """One key's access to the server."""

    def __init__(self, http: aiohttp.ClientSession, key: str) -> None:
        self.key = key
        self._http = http
        self._headers = {"Authorization": f"Bearer {key}"}

    def with_key(self, key: str) -> "Api":
        return Api(self._http, key)

    async def sign_in(self, **given: str) -> "Api":
        return await self.enter(SIGN_IN, **given)

    async def enter(self, mutation: str, **given: str) -> "Api":
        """A browser with the cookie that the mutation sets."""
        async with self._http.post("/graphql", json={"query": mutation, "variables": {"input": given}}) as response:
            _value(mutation, await response.json())
        browser = self.with_key(response.cookies["forgetwell"].value)
        browser._headers = {"Cookie": f"forgetwell={browser.key}", "X-Forgetwell-Console": "1"}
        return browser

    async def call(self, document: str, **variables: Any) -> Any:
        """The value of the document's one field."""
        return (await self.call_with_timing(document, **variables))[0]

    async def fetch(self, field: str, path: str) -> Any:
        """One value of a query, by a path such as `nodes.id`, which takes the first of any list."""
        return _follow(await self.call(f"{{ {field} {{ {_selection(path)} }} }}"), path)

    async def mutate(self, field: str, path: str, /, **given: Any) -> Any:
        """The same, of a mutation."""
        kind = f"{field[0].upper()}{field[1:]}Input!"
        document = f"mutation($input: {kind}) {{ {field}(input: $input) {{ {_selection(path)} }} }}"
        return _follow(await self.call(document, input=given), path)

    async def use_tool(self, user: str, name: str, arguments: Any, revision: str = STATELESS_MCP) -> Any:
        """The structured result of an MCP tool."""
        params: dict[str, object] = {"name": name, "arguments": arguments}
        if revision == STATELESS_MCP:
            prefix = "io.modelcontextprotocol/"
            params["_meta"] = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}
        headers = {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": name, "X-End-User": user}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with self._http.post("/mcp", json=request, headers=self._headers | headers) as response:
            body = await response.json()
        if "structuredContent" not in body.get("result", {}) or body["result"].get("isError"):
            raise RuntimeError(f"The server refused {name}: {body}")
        return body["result"]["structuredContent"]

    async def upload(self, user: str, name: str, content: bytes | AsyncIterator[bytes]) -> Any:
        return (await self._send_file(FILE_UPLOAD, user, name, content))["file"]

    async def start_import(self, user: str, content: bytes | IO[bytes]) -> str:
        return (await self._send_file(IMPORT_CREATE, user, "export", content))["import"]["id"]

    async def until_imported(self, import_id: str, every_seconds: float = 0.01) -> Any:
        while (state := await self.call(IMPORT, id=import_id))["status"] in ("QUEUED", "RUNNING"):
            await asyncio.sleep(every_seconds)
        if state["error"]:
            raise Refused(f"The import failed: {state['error']}", {"code": state["errorCode"]})
        return state

    async def _send_file(self, document: str, user: str, name: str, content: object) -> Any:
        form = aiohttp.FormData()
        form.add_field("operations", json.dumps({"query": document, "variables": {"scope": scope(user)}}))
        form.add_field("map", '{"0": ["variables.file"]}')
        form.add_field("0", content, filename=name)
        async with self._http.post("/graphql", data=form, headers=self._headers) as response:
            return _value(document, await response.json())

    async def call_with_timing(self, document: str, **variables: Any) -> tuple[Any, str]:
        request = {"query": document, "variables": variables}
        async with self._http.post("/graphql", json=request, headers=self._headers) as response:
            body = await response.json()
        return _value(document, body), response.headers.get("Server-Timing", "")

    async def follow(self, document: str, **variables: Any) -> list[Any]:
        """All of a subscription's values, over a socket of its own."""
        async with self.socket() as socket:
            return [value async for value in socket.results(document, **variables)]

    @asynccontextmanager
    async def socket(self) -> AsyncIterator[Socket]:
        async with self._http.ws_connect("/graphql", protocols=["graphql-transport-ws"]) as websocket:
            await websocket.send_json({"type": "connection_init", "payload": self._headers})
            await websocket.receive_json()
            yield Socket(websocket)


class Forgetwell(System):
    """One organization."""

    name = "Forgetwell"

    def __init__(self, client: Api, admin: Api, database_url: str) -> None:
        self.client = client
        self.admin = admin
        self.database_url = database_url
        self._note_ids: dict[str, str] = {}  # by memory id

    async def run(self, work: Callable[Concatenate[System, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
        return await work(self, *args, **kwargs)

    async def bind_chat(self, url: str, model: str = "stub") -> None:
        binding = {"capability": "CHAT", "provider": "OPENAI_COMPATIBLE", "model": model, "baseUrl": url}
        await self.admin.call(BIND, input=binding)

    async def add(self, user: str, notes: Sequence[Note]) -> None:
        memories = [{"text": note.text, "occurredAt": note.occurred_at.isoformat()} for note in notes]
        added = await self.client.call(MEMORY_ADD, input={"scope": scope(user), "memories": memories})
        self._note_ids |= {memory["id"]: note.id for memory, note in zip(added["memories"], notes, strict=True)}

    async def observe(self, dialogues: Mapping[str, Dialogue]) -> None:
        """Loads each user's dialogue, with a conversation for each of its sittings."""
        for user, dialogue in dialogues.items():
            await self._observe(user, dialogue)
        for user in dialogues:
            await self.until_embedded(user)

    async def _observe(self, user: str, dialogue: Dialogue) -> None:
        turn_ids = {}
        for number, turns in enumerate(dialogue.sessions):
            messages = [{"speaker": t.speaker, "text": t.text, "occurredAt": t.occurred_at.isoformat()} for t in turns]
            input = {"scope": scope(user), "conversationKey": f"chat-{number}", "messages": messages}
            stored = (await self.client.call(OBSERVE, input=input))["messages"]
            turn_ids |= {message["id"]: turn.id for message, turn in zip(stored, turns, strict=True)}
        page = {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            memories = await self.client.call(SOURCES, scope=scope(user), after=page["endCursor"])
            self._note_ids |= {memory["id"]: turn_ids[memory["sourceMessage"]["id"]] for memory in memories["nodes"]}
            page = memories["pageInfo"]

    async def search(self, ask: Ask) -> Found:
        recall, timing = await self.client.call_with_timing(RECALL, scope=scope(ask.user), query=ask.text, limit=TOP_K)
        memory_ids = [hit["memory"]["id"] for hit in recall["hits"]]
        embedding = re.search(r"embed;dur=([\d.]+)", timing)
        if memory_ids and not (embedding and recall["mode"] == "HYBRID"):
            raise RuntimeError("The server answered without embedding the query, so its time would not be comparable.")
        return Found([self._note_ids.get(id, id) for id in memory_ids], float(embedding[1]) / 1000 if embedding else 0)

    async def prepare_erasure(self, user: str) -> Callable[[], Awaitable[Any]]:
        preview = await self.admin.call(ERASURE_PREVIEW, subject=scope(user))
        return lambda: self.admin.call(ERASURE_EXECUTE, input={"previewToken": preview["token"], "confirm": "ERASE"})

    async def pending(self, user: str) -> int:
        return (await self.client.call(PENDING, scope=scope(user), query="pending"))["pending"]

    async def until_learned(self) -> None:
        while any((await self.client.call("{ learningProgress { queued running } }")).values()):
            await asyncio.sleep(0.1)

    async def until_embedded(self, user: str) -> None:
        previous, deadline = None, 0.0
        while pending := await self.pending(user):
            if pending != previous:
                previous, deadline = pending, monotonic() + STALL_SECONDS
            elif monotonic() > deadline:
                raise RuntimeError(f"{pending} memories have waited {STALL_SECONDS} s for their embeddings.")
            # Asking takes time from the embedder, so ask seldom while the end is far off.
            await asyncio.sleep(0.005 + pending / 1000)
