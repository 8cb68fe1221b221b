"""A model provider on loopback: OpenRouter under `/api/v1`, and an OpenAI-compatible server under any other root."""

import asyncio
import json
import re
import zlib
from collections import defaultdict, deque
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from uuid import uuid4

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse

from tests.support.loopback import serve_on_loopback

CHAT, EMBEDDINGS, ZDR = "chat/completions", "embeddings", "endpoints/zdr"
EXTRACT, RECONCILE = "facts", "verdicts"
"""Learning's two chat calls. They are scripted and recorded apart, since they come whenever a job gets to them."""
CHAT_MODEL, EMBEDDING_MODEL = "acme/chat", "acme/embed"
DONE = b"data: [DONE]\n\n"
API_KEY = "sk-test-4f9c2e"
PRIVACY = """id enforced generatedAt lastRouteViolationAt policy { requireVerifiedZdr denyDataCollection updatedAt }
    evidence { source observedAt stale } routeAttribution { lastObservedAt lastUnattributedAt }
    capabilities { capability provider model baseUrl credentialScope retention trainingUse evidenceState
        evidenceObservedAt }"""


def endpoint(model, tag="quiet/us", name="Quiet", safety_retention=False):
    """A row of the zero-data-retention list."""
    return {"model_id": model, "tag": tag, "provider_name": name, "safety_retention": safety_retention}


async def set_policy(org, *, zdr=True, deny=True):
    selection = f"inferencePrivacy {{ {PRIVACY} }}"
    changed = await org.admin.mutate("inferencePolicySet", selection, requireVerifiedZdr=zdr, denyDataCollection=deny)
    return changed["inferencePrivacy"]


async def read_privacy(org):
    return await org.admin.call(f"{{ inferencePrivacy {{ {PRIVACY} }} }}")


@dataclass
class Received:
    path: str
    headers: Headers
    body: dict | None


@dataclass
class Hold:
    """`await hold.reached()` waits for a call to arrive, and `hold.release()` lets it be answered."""

    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    async def reached(self):
        await asyncio.wait_for(self.arrived.wait(), 30)

    async def wait(self):
        self.arrived.set()
        await self.released.wait()

    def release(self):
        self.released.set()


def delta(finish_reason=None, **fields):
    """One chunk of a stream."""
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def chunks_of(body):
    """A completion as a provider streams it: the text word by word, each call in pieces, and the usage last."""
    [choice] = body["choices"]
    message = dict(choice["message"])
    content, calls = message.pop("content", None), message.pop("tool_calls", [])
    chunks = [delta(**message), *(delta(content=word) for word in re.findall(r"\s*\S+|\s+", content or ""))]
    for index, call in enumerate(calls):
        arguments = call["function"]["arguments"]
        chunks.append(delta(tool_calls=[{**call, "index": index, "function": {"name": call["function"]["name"]}}]))
        for piece in (arguments[:5], arguments[5:]):
            chunks.append(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    return [*chunks, delta(choice.get("finish_reason", "stop")), {**body, "choices": []}, DONE]


def event(chunk):
    return chunk if isinstance(chunk, bytes) else f"data: {json.dumps(chunk)}\n\n".encode()


class FakeProvider:
    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.openrouter_url = f"http://{self.address}/api/v1"
        self.compatible_url = f"http://{self.address}/v1"
        self.settings = {"openrouter_url": self.openrouter_url, "outbound_allow": [self.address]}
        self._holds = {}
        self.reset()

    def reset(self):
        for hold in self._holds.values():
            hold.release()
        self._holds = {}
        self._scripts = defaultdict(deque)
        self.requests = []
        self.learning = {EXTRACT: [], RECONCILE: []}
        self.endpoints = [endpoint(CHAT_MODEL), endpoint(EMBEDDING_MODEL)]
        self.served_by = "Quiet"
        self.dimensions = 768
        self.rejected_word = None
        self.instead = None
        """An ASGI application that answers every call in its place."""

    async def bind(self, org, capability="CHAT", **fields):
        """Bind one of the organization's capabilities to this server, as OpenRouter unless `fields` differ."""
        model = EMBEDDING_MODEL if capability == "EMBEDDINGS" else CHAT_MODEL
        fields = {"capability": capability, "provider": "OPENROUTER", "model": model, "apiKey": API_KEY, **fields}
        bound = await org.admin.mutate("providerBind", f"inferencePrivacy {{ {PRIVACY} }}", **fields)
        return bound["inferencePrivacy"]

    def received(self, kind):
        return [request for request in self.requests if request.path.endswith(kind)]

    @property
    def chats(self):
        """The messages of each chat request."""
        return [request.body["messages"] for request in self.received(CHAT)]

    def reply(self, *texts):
        """The next chat replies. Unscripted, a reply is "Noted."."""
        for text in texts:
            self._scripts[CHAT].append(self._completion(text))

    def teach(self, *answers, to=EXTRACT):
        """The next answers to learning: each a list of facts or verdicts, or raw text. Unscripted, a list is empty."""
        for answer in answers:
            self._scripts[to].append(self._completion(answer if isinstance(answer, str) else json.dumps({to: answer})))

    def asked(self, kind=EXTRACT):
        """What learning showed the model in each call."""
        return [json.loads(request.body["messages"][1]["content"]) for request in self.learning[kind]]

    def reply_slowly(self, first, rest):
        """The next reply streams `first`, and waits at the hold that this returns before it streams `rest`."""
        hold = Hold()
        self.stream(delta(content=first), hold, *chunks_of(self._completion(rest)))
        return hold

    def stream(self, *chunks):
        """The next reply is just these: chunks, raw bytes, and holds to wait at."""
        self._holds |= {id(chunk): chunk for chunk in chunks if isinstance(chunk, Hold)}
        self._scripts[CHAT].append(_streamed(chunks))

    def call_tools(self, *calls, text=None):
        """The next reply asks for these tools: each is a name and its arguments, as a dict or as raw text."""
        body = self._completion(text)
        body["choices"][0]["message"]["tool_calls"] = [
            {
                "id": f"call_{uuid4().hex[:8]}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for name, arguments in calls
        ]
        self._scripts[CHAT].append(body)

    def respond(self, body, status=200, *, to=CHAT, times=1, headers=None):
        self._scripts[to].extend([JSONResponse(body, status, headers)] * times)

    def fail(self, status, *, to=CHAT, times=1, message="It went wrong.", retry_after=0):
        """A call gives up on a transient status after three attempts."""
        body = {"error": {"code": status, "message": message}}
        self.respond(body, status, to=to, times=times, headers={"Retry-After": str(retry_after)})

    def hold(self, kind=CHAT):
        """Keep calls of this kind waiting, once they are recorded."""
        self._holds[kind] = Hold()
        return self._holds[kind]

    async def __call__(self, scope, receive, send):
        if self.instead:
            await self.instead(scope, receive, send)
            return
        request = Request(scope, receive)
        received = Received(request.url.path, request.headers, await request.json() if await request.body() else None)
        kind = _kind_of(received)
        self.learning.get(kind, self.requests).append(received)
        if hold := self._holds.get(kind):
            await hold.wait()
        response = self._scripts[kind].popleft() if self._scripts[kind] else self._answer(kind, received.body)
        if isinstance(response, dict):
            response = _streamed(chunks_of(response)) if received.body.get("stream") else JSONResponse(response)
        await response(scope, receive, send)

    def _answer(self, kind, body):
        if kind == ZDR:
            return JSONResponse({"data": self.endpoints})
        if kind == CHAT:
            return self._completion("Noted.")
        if kind in self.learning:
            return self._completion(json.dumps({kind: []}))
        if self.rejected_word and any(self.rejected_word in text for text in body["input"]):
            return JSONResponse({"error": {"code": 400, "message": f"Cannot embed {self.rejected_word}"}}, 400)
        data = [{"index": index, "embedding": self._embed(text)} for index, text in enumerate(body["input"])]
        return JSONResponse({"data": data[::-1], "provider": self.served_by})

    def _completion(self, text):
        selected = [{"provider": self.served_by, "selected": True}]
        return {
            "model": CHAT_MODEL,
            "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 3, "cost": 0.0004},
            "openrouter_metadata": {"endpoints": {"available": selected}},
        }

    def _embed(self, text):
        """A bag of words, left unnormalised."""
        vector = [0.01] * self.dimensions
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % self.dimensions] += 3
        return vector


def _kind_of(received):
    kind = next(kind for kind in (CHAT, EMBEDDINGS, ZDR) if received.path.endswith(kind))
    instructions = str(received.body["messages"][0]["content"]) if kind == CHAT else ""
    return next((each for each in (EXTRACT, RECONCILE) if f'{{"{each}": [' in instructions), kind)


def _streamed(chunks):
    async def events():
        yield b": OPENROUTER PROCESSING\n\n"
        for chunk in chunks:
            if isinstance(chunk, Hold):
                await chunk.wait()
            else:
                yield event(chunk)

    return StreamingResponse(events(), media_type="text/event-stream")


@asynccontextmanager
async def run_provider():
    async with serve_on_loopback(FakeProvider) as provider:
        try:
            yield provider
        finally:
            provider.reset()
