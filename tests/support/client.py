"""A GraphQL client with one key, and shorthand for the operations that most tests arrange with."""

import asyncio
import json
from dataclasses import dataclass, field, replace

import httpx

MEMORY = "id kind text speaker occurredAt tags metadata"
RUN = """id status reply errorCode errorMessage conversation { id }
    pendingApprovals { id tool arguments } toolCalls { tool succeeded note }"""
RECALL = f"""query($scope: ScopeInput!, $query: String!, $limit: Int! = 10, $filter: MemoryFilter, $maxTokens: Int) {{
    recall(scope: $scope, query: $query, limit: $limit, filter: $filter, maxTokens: $maxTokens) {{
        mode pending context hits {{ score signals {{ signal score }} memory {{ {MEMORY} }} }} }} }}"""
MEMORIES = f"""query($scope: ScopeInput!, $filter: MemoryFilter) {{
    memories(scope: $scope, filter: $filter, first: 250) {{ totalCount nodes {{ {MEMORY} }} }} }}"""


class ApiError(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.message = error["message"]
        self.extensions = error["extensions"]
        self.code = self.extensions["code"]


def value_of(answer):
    """Of the answer's one root field. Raises `ApiError`."""
    if "errors" in answer:
        raise ApiError(answer["errors"][0])
    [value] = answer["data"].values()
    return value


def mutation_of(name, selection="__typename"):
    return f"mutation($input: {name[0].upper()}{name[1:]}Input!) {{ {name}(input: $input) {{ {selection} }} }}"


async def failure(call):
    """The `ApiError` with which a call fails."""
    try:
        result = await call
    except ApiError as error:
        return error
    raise AssertionError(f"expected an error, got {result}")


async def eventually(check, seconds=30):
    """Poll an async function until it returns something true. Ever less often, as polls slow what they wait for."""
    pause = 0.01
    async with asyncio.timeout(seconds):
        while not (result := await check()):
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, 0.1)
    return result


def scope_of(who):
    """Tests name a scope by its ref, or give the whole input."""
    return who if isinstance(who, dict) else {"endUserRef": who}


@dataclass(frozen=True)
class Client:
    http: httpx.AsyncClient
    key: str
    headers: dict = field(default_factory=dict)

    def pinned(self, ref):
        return replace(self, headers={"X-End-User": ref})

    def with_key(self, key):
        return replace(self, key=key)

    async def post(self, document, /, **variables):
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json", **self.headers}
        return await self.http.post(
            "/graphql", content=json.dumps({"query": document, "variables": variables}), headers=headers
        )

    async def call(self, document, /, **variables):
        """The value of the operation's one root field. Raises `ApiError`."""
        return value_of((await self.post(document, **variables)).json())

    async def mutate(self, mutation, selection, /, **fields):
        return await self.call(mutation_of(mutation, selection), input=fields)

    async def add(self, who, *memories, **options):
        given = [{"text": memory} if isinstance(memory, str) else memory for memory in memories]
        added = await self.mutate(
            "memoryAdd", f"memories {{ {MEMORY} }}", scope=scope_of(who), memories=given, **options
        )
        return added["memories"]

    async def observe(self, who, *messages, key=None):
        given = [{"text": message} if isinstance(message, str) else message for message in messages]
        selection = "conversation { id } messages { id text }"
        return await self.mutate("observe", selection, scope=scope_of(who), conversationKey=key, messages=given)

    async def run(self, who, message, **options):
        return (await self.mutate("runCreate", f"run {{ {RUN} }}", scope=scope_of(who), message=message, **options))[
            "run"
        ]

    async def decide(self, approval, approve=True, **options):
        decided = await self.mutate("approvalDecide", f"run {{ {RUN} }}", id=approval["id"], approve=approve, **options)
        return decided["run"]

    async def new_agent(self, name="Helper", *, levels=None, **fields):
        """Returns its id. `levels` maps tools to approval levels."""
        tools = [{"name": tool, "approval": level} for tool, level in (levels or {}).items()]
        return (await self.mutate("agentCreate", "agent { id }", name=name, tools=tools, **fields))["agent"]["id"]

    async def ended(self, run):
        """The run, once it has stopped."""

        async def read():
            found = await self.call(f"query($id: ID!) {{ run(id: $id) {{ {RUN} }} }}", id=run["id"])
            return found["status"] not in ("QUEUED", "RUNNING") and found

        return await eventually(read)

    async def recall(self, who, query, **options):
        return await self.call(RECALL, scope=scope_of(who), query=query, **options)

    async def recalled(self, who, query, **options):
        return [hit["memory"]["text"] for hit in (await self.recall(who, query, **options))["hits"]]

    async def texts(self, who, **options):
        return [memory["text"] for memory in (await self.call(MEMORIES, scope=scope_of(who), **options))["nodes"]]

    async def embedded(self, who):
        async def is_done():
            return (await self.recall(who, "anything", limit=1))["pending"] == 0

        await eventually(is_done)
