import asyncio

import pytest
from graphql import get_introspection_query

from tests.support.client import failure
from tests.support.tokens import mint


def nested(levels):
    inner = "id"
    for _ in range(levels):
        inner = f"messages(first: 1) {{ nodes {{ conversation {{ {inner} }} }} }}"
    return f"{{ conversations(first: 1) {{ nodes {{ {inner} }} }} }}"


def aliases(count):
    return "{ viewer { " + " ".join(f"a{n}: endUserRef" for n in range(count)) + " } }"


def doubling(levels):
    fragments = " ".join(f"fragment F{n} on Query {{ ...F{n + 1} ...F{n + 1} }}" for n in range(levels))
    return f"{{ ...F0 }} {fragments} fragment F{levels} on Query {{ __typename }}"


WIDE = """query($n: Int = 250) { conversations(first: $n) { nodes { messages(first: $n) { nodes { ...M } } } } }
fragment M on Message { conversation { id } }"""


async def test_input_just_under_each_limit_is_taken(acme):
    await acme.client.add("u1", "x" * 200_000)
    await acme.client.add("u2", *["x"] * 1_000)
    await acme.client.call(nested(4))
    await acme.client.call(aliases(100))
    await acme.client.call(WIDE, n=200)

    assert len(await acme.client.texts("u2")) == 250


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        ("TEXT_CHARACTERS", lambda client: client.add("u1", "x" * 200_001)),
        ("TEXT_CHARACTERS", lambda client: client.observe("u1", "x" * 200_001)),
        ("WRITE_ITEMS", lambda client: client.add("u1", *["x"] * 1_001)),
        ("WRITE_ITEMS", lambda client: client.observe("u1", *["x"] * 500_000)),
        ("TAGS", lambda client: client.add("u1", {"text": "x", "tags": ["t"] * 101})),
        ("LABEL_CHARACTERS", lambda client: client.observe("u1", "x", key="k" * 501)),
        ("METADATA_CHARACTERS", lambda client: client.add("u1", {"text": "x", "metadata": "m" * 64_000})),
        ("BODY_BYTES", lambda client: client.add("u1", *["x" * 200_000] * 90)),
        ("PAGE_ITEMS", lambda client: client.call("{ conversations(first: 251) { totalCount } }")),
        ("QUERY_DEPTH", lambda client: client.call(nested(5))),
        ("QUERY_ALIASES", lambda client: client.call(aliases(101))),
        ("QUERY_NODES", lambda client: client.call(WIDE)),
        ("QUERY_FIELDS", lambda client: client.call(doubling(60))),
        ("QUERY_FIELDS", lambda client: client.call("{ " + "__typename " * 5_000 + "}")),
        ("DOCUMENT_CHARACTERS", lambda client: client.call("{ __typename }" + " " * 1_000_000)),
    ],
)
async def test_input_over_a_limit_is_refused_by_name(acme, limit, call):
    error = await failure(call(acme.client))

    assert (error.code, error.extensions["limit"]) == ("LIMIT_EXCEEDED", f"FORGETWELL_MAX_{limit}")
    assert await acme.client.texts("u1") == []


async def test_bottomless_nesting_is_refused(acme):
    deep = []
    for _ in range(40):
        deep = [deep]

    assert (await failure(acme.client.add("u1", {"text": "x", "metadata": deep}))).code == "LIMIT_EXCEEDED"
    assert (await failure(acme.client.call("{ a " * 3_000 + "}" * 3_000))).code == "LIMIT_EXCEEDED"
    assert (await failure(acme.client.call("{ a(b: [" + "1 " * 200_000 + "]) }"))).code == "LIMIT_EXCEEDED"


async def test_a_body_of_unstated_length_is_cut_off_at_the_limit(start_server):
    server = await start_server(max_body_bytes=1_000)
    headers = {"Authorization": f"Bearer {(await server.new_org()).client.key}", "Content-Type": "application/json"}

    async def body():
        for _ in range(20):
            yield b" " * 100

    assert (await server.http.post("/graphql", content=body(), headers=headers)).status_code == 413


async def test_one_keys_flood_is_limited_and_anothers_requests_are_not(start_server):
    org = await (await start_server(max_requests_per_second=2)).new_org()

    responses = await asyncio.gather(*(org.client.post("{ __typename }") for _ in range(20)))

    refused = [response for response in responses if response.status_code == 429]
    assert 0 < len(refused) <= 18
    assert (refused[0].headers["retry-after"], refused[0].json()["errors"][0]["extensions"]["code"]) == (
        "1",
        "RATE_LIMITED",
    )
    assert await org.admin.call("{ __typename }") == "Query"


async def test_a_token_is_given_a_shorter_answer_than_a_key(acme):
    await acme.client.add("ada", "x" * 200_000)
    copies = " ".join(f"a{number}: text" for number in range(41))
    document = f'{{ memories(scope: {{endUserRef: "ada"}}) {{ nodes {{ {copies} }} }} }}'

    refused = await failure((await mint(acme.client, "ada")).call(document))

    assert refused.extensions["limit"] == "FORGETWELL_MAX_END_USER_ANSWER_CHARACTERS"
    assert len((await acme.client.call(document))["nodes"][0]) == 41


async def test_an_alias_counts_each_time_that_it_is_written_out(server, acme):
    messages = [{"text": f"Note {number}."} for number in range(20)]
    await acme.client.mutate("observe", "__typename", scope={"endUserRef": "ada"}, messages=messages)
    token, alias = await mint(acme.client, "ada"), "a" * 500_000

    for selection in (
        f"nodes {{ {alias}: text }}",
        f"nodes {{ {alias}: __typename }}",
        f"{alias}: nodes {{ sourceMessage {{ conversation {{ messages(first: -1) {{ __typename }} }} }} }}",
    ):
        refused = await failure(token.call(f"{{ memories(scope: {{}}, first: 20) {{ {selection} }} }}"))
        assert refused.extensions["limit"] == "FORGETWELL_MAX_END_USER_ANSWER_CHARACTERS"
    keyless = await server.http.post(
        "/graphql", json={"query": f"{{ __schema {{ types {{ {alias[:9000]}: name }} }} }}"}
    )
    assert keyless.json()["errors"][0]["extensions"]["code"] == "LIMIT_EXCEEDED"


async def test_aliases_multiply_neither_writes_nor_answers_nor_introspection(start_server):
    client = (await (await start_server(max_answer_characters=100_000)).new_org()).client
    await client.add("u1", {"text": "x" * 10_000, "metadata": ["x" * 10_000]})
    batch = {"scope": {"endUserRef": "u2"}, "memories": [{"text": "x"}] * 600}
    add = "memoryAdd(input: $m) { __typename }"
    twice = f"mutation($m: MemoryAddInput!) {{ a: {add} b: {add} }}"
    deep = "__schema { types { fields { type { fields { type { fields { name } } } } } } }"

    def repeated(field):
        return " ".join(f"a{number}: {field}" for number in range(20))

    for limit, call in (
        ("WRITE_ITEMS", client.call(twice, m=batch)),
        (
            "ANSWER_CHARACTERS",
            client.call(f'{{ memories(scope: {{endUserRef: "u1"}}) {{ nodes {{ {repeated("text")} }} }} }}'),
        ),
        (
            "ANSWER_CHARACTERS",
            client.call(f'{{ memories(scope: {{endUserRef: "u1"}}) {{ nodes {{ {repeated("metadata")} }} }} }}'),
        ),
        ("QUERY_NODES", client.call(f"{{ {repeated(deep)} }}")),
    ):
        assert (await failure(call)).extensions["limit"] == f"FORGETWELL_MAX_{limit}"


async def test_the_introspection_that_tools_send_leaves_the_schema_room_to_grow(start_server):
    server = await start_server(max_query_nodes=50_000)

    response = await server.http.post("/graphql", json={"query": get_introspection_query()})

    assert response.json().keys() == {"data"}


async def test_callers_with_no_key_share_one_rate(start_server):
    server = await start_server(max_keyless_requests_per_second=1)

    asking = (server.http.post("/graphql", json={"query": '{ __type(name: "ID") { name } }'}) for _ in range(10))

    assert {each.status_code for each in await asyncio.gather(*asking)} == {200, 429}
