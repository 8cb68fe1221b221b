import json

import pytest
from graphql import get_introspection_query
from hypothesis import given
from hypothesis import strategies as st

from app.api.cleaning import read_json

TYPENAME = '{"query": "{ __typename }"}'


async def send(org, content=TYPENAME, method="POST", params=None, **headers):
    headers = {"Authorization": f"Bearer {org.client.key}", "Content-Type": "application/json", **headers}
    return await org.client.http.request(method, "/graphql", content=content, params=params, headers=headers)


def outcome(response):
    return response.status_code, response.json()["errors"][0]["extensions"]["code"]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{",
        "null",
        '"text"',
        "[]",
        "{}",
        '{"query": 1}',
        '{"query": "{a}", "variables": []}',
        '{"query": NaN}',
        b"\xff\xfe{",
        "[" * 99_999,
    ],
    ids=lambda body: repr(body[:30]),
)
async def test_a_body_that_is_no_request_gets_400(acme, body):
    assert outcome(await send(acme, body)) == (400, "INVALID_INPUT")


async def test_a_body_saved_on_windows_is_read(acme):
    response = await send(
        acme, '\ufeff{\r\n"query": "{ __typename }"\r\n}\r\n', **{"Content-Type": "Application/JSON; charset=UTF-8"}
    )

    assert response.json() == {"data": {"__typename": "Query"}}


async def test_a_form_post_is_refused(acme):
    assert outcome(await send(acme, **{"Content-Type": "text/plain"})) == (415, "INVALID_INPUT")


@pytest.mark.parametrize(
    "request_",
    [
        {"query": "{"},
        {"query": "{ nonsense }"},
        {"query": "{ ...A } fragment A on Query { ...A }"},
        {"query": "query($id: ID!) { node(id: $id) { id } }"},
        {"query": "query A { __typename } query B { __typename }"},
        {"query": "subscription { nonsense }"},
    ],
)
async def test_a_request_error_has_no_data_and_a_status_that_follows_accept(acme, request_):
    for accept, status in (("application/json", 200), ("application/graphql-response+json", 400)):
        response = await send(acme, json.dumps(request_), Accept=accept)
        assert outcome(response) == (status, "INVALID_INPUT")
        assert "data" not in response.json()
        assert response.headers["content-type"].startswith(accept)


async def test_only_the_schema_is_open_without_a_key(server):
    introspection = await server.http.post("/graphql", json={"query": get_introspection_query()})

    assert introspection.json()["data"]["__schema"]["queryType"]["name"] == "Query"
    for query in (
        "{ viewer { endUserRef } }",
        "{ __typename }",
        "{ __schema { description } ... on Query { viewer { endUserRef } } }",
    ):
        assert outcome(await server.http.post("/graphql", json={"query": query})) == (401, "UNAUTHENTICATED")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        (
            '{ viewer { endUserRef } __type(name: "Query") { name } conversations(first: 1) { totalCount } }',
            200,
        ),
        ('{ conversations(endUserRef: "u1") { totalCount } }', 405),
        ('{ ...F } fragment F on Query { recall(scope: {}, query: "x") { mode } }', 405),
        ("query($s: SubjectInput!) { erasurePreview(subject: $s) { total } }", 405),
        ('mutation { memoryDelete(input: {id: "x"}) { deletedId } }', 405),
    ],
)
async def test_get_is_refused_for_mutations_and_personal_data(acme, query, status):
    assert (await send(acme, None, "GET", {"query": query})).status_code == status


async def test_nul_and_half_a_surrogate_pair_are_cleaned(acme):
    [added] = await acme.client.add(
        "u1", {"text": "ki\0te \ud83e 🪁 \\u0000", "tags": ["a\0"], "metadata": {"k\0": "\udc00"}}
    )
    literal = r'{ recall(scope: {endUserRef: "u1"}, query: "kite \ud83e \u0000") { hits { memory { id } } } }'

    assert (added["text"], added["tags"], added["metadata"]) == ("kite \ufffd 🪁 \\u0000", ["a"], {"k": "\ufffd"})
    assert await acme.client.recalled("u1", "kite \ud83e") == [added["text"]]
    assert (await acme.client.call(literal))["hits"] == [{"memory": {"id": added["id"]}}]


@given(
    st.lists(st.sampled_from(["\\", "u", "U", "0000", "d83e", "\0", "\ud83e", "\udd81", "🪁", '"', "a"])).map("".join)
)
def test_cleaning_json_agrees_with_cleaning_its_value(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")

    assert read_json(json.dumps(text), "It") == expected


async def test_an_unexpected_failure_shows_and_logs_no_content(server, acme, logs):
    await server.sql(f"ALTER TABLE memories ADD CONSTRAINT broken CHECK (org_id <> '{acme.id}') NOT VALID")
    try:
        response = await acme.client.post(
            'mutation { memoryAdd(input: {scope: {endUserRef: "plum"}, memories: {text: "plumtree"}}) { __typename } }'
        )
    finally:
        await server.sql("ALTER TABLE memories DROP CONSTRAINT broken")
    await acme.client.post('{ recall(query: "plumtree"')
    await acme.client.post("query($n: Int) { members(first: $n) { totalCount } }", n="plumtree")

    assert outcome(response) == (200, "INTERNAL")
    assert "CheckViolationError" in logs.getvalue()
    for secret in ("plum", "Failing row", acme.client.key):
        assert secret not in logs.getvalue() + response.text
