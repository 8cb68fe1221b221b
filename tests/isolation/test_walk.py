"""Walks the whole API as each kind of stranger. It reads the schema, so a new field is tried without being named.

To be quick, a stranger tries a slot over one transport, in turns that give every slot both; those of another
organization try one victim's id in it; and one owner shows that it works. For every combination:

    TEST_WALK_IN_FULL=1 pytest tests/isolation/test_walk.py
"""

import json
import os
import re
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta
from unittest.mock import patch

import asyncpg
import pytest

from app.api import documents
from app.api.routes import build_routes
from app.core.graphql import NODE_TYPES
from app.core.registry import STORES
from app.privacy.search import progress
from tests.isolation.slots import (
    ALWAYS_REFUSED,
    ANY,
    FIELDS,
    NODE,
    NOT_HELD,
    PAGE,
    QUERIES,
    ROOTS,
    schema,
    selection,
    unheard_of,
)
from tests.isolation.wires import Tool, over_http, over_socket, takes_upload
from tests.isolation.world import STRANGERS, build_world
from tests.support.loopback import serve_on_loopback
from tests.support.server import migrated_database, run_server
from tests.support.streams import open_socket
from tests.support.webhooks import Receiver

ID = re.compile(r"[a-z]{3}_[0-9a-f]{32}")
CHANGING = re.compile(r"[0-9a-f]{32,}|\d{4}-\d\d-\d\dT[\d:.+]+")
IN_FULL = bool(os.environ.get("TEST_WALK_IN_FULL"))
PROVE_NOTHING = {"INTERNAL", "LIMIT_EXCEEDED", "RATE_LIMITED", "UNAVAILABLE", "UNAUTHENTICATED"}
"""Errors that a leaky field would give too."""
SLOTS = [slot for field in FIELDS for slot in field.slots]

as_each_stranger = pytest.mark.parametrize("who", STRANGERS)


@pytest.fixture(scope="module")
async def world(postgres, provider_server, remote_server):
    """On a server of its own, since the owners' turn winds its database back."""
    async with serve_on_loopback(Receiver) as receiver, migrated_database(postgres) as url:
        settings = provider_server.settings | {
            "outbound_allow": [provider_server.address, remote_server.host, receiver.address],
            "max_end_user_requests_per_second": 10_000,
        }
        async with run_server(url, **settings) as server:
            provider_server.reset()
            yield await build_world(server, provider_server, remote_server, receiver)
    remote_server.reset()


@pytest.fixture(scope="module", autouse=True)
def each_document_is_validated_once():
    """The walk has more and longer ones than a server keeps."""
    with patch.multiple(documents, _cache={}, _SMALL_CHARACTERS=10**6):
        yield


@pytest.fixture(autouse=True)
def no_wait_for_a_search(monkeypatch):
    """A subscription to an unknown progress key waits this long for the search to begin."""
    monkeypatch.setattr(progress, "SILENCE", timedelta())


def held(holding, slot, kinds):
    """The ids of a holding that fit a slot."""
    if (kind := slot.kind(kinds)) == ANY:
        by_prefix = {each.partition("_")[0]: each for each in sorted(holding.public_ids)}
        return [each for prefix, each in by_prefix.items() if prefix in NODE_TYPES]
    return [holding.ids[kind]] if kind in holding.ids else []


def targets(world, stranger, slot):
    kinds = world.kinds
    found = [each for holding in stranger.hidden for each in held(holding, slot, kinds)]
    if "choices" in slot.path and world.office in stranger.holdings:
        return []  # an erasure's preview is the one way into members' memory, and is audited
    if slot.kind(kinds) == "endUserRef" and slot.field.is_mutation and stranger.names_end_users:
        return []  # any ref is theirs to take, and makes an end user of their own
    return [each for each in found if each not in stranger.ids.values()]


def plain(answer, given):
    """Without what differs between any two answers."""
    return CHANGING.sub("…", json.dumps(answer, sort_keys=True).replace(given, "…"))


def leaks(stranger, answer, given=""):
    text = json.dumps(answer).replace(given, "") if given else json.dumps(answer)
    ids = set(ID.findall(text))
    markers = {holding.marker for holding in stranger.hidden if holding.marker in text.lower()}
    return markers.union(*(ids & holding.public_ids for holding in stranger.hidden))


def refusal(answer):
    """The code of its first error, if it has one."""
    found = re.search(r'"code": "(\w+)"', json.dumps([each.get("errors", each) for each in answer]))
    return found and found[1]


def senders(slot, person, socket=None):
    """By transport, functions that send the slot's request with a given id in it."""
    field = slot.field
    if isinstance(field, Tool):
        return {"MCP": lambda given: field.call(person, {slot.path[0]: given})}

    def by(send, through):
        return lambda given: send(through, field.document(1), field.variables(person, slot.path, given))

    if socket is None or takes_upload(field.variables(person)):
        return {"HTTP": by(over_http, person.client)}
    return {"WebSocket": by(over_socket, socket), "HTTP": by(over_http, person.client)}


async def all_slots(world):
    """Reads come first."""
    tools = await Tool.all(world.owners[0].client)
    return sorted([*SLOTS, *(slot for tool in tools for slot in tool.slots)], key=lambda slot: slot.field.is_mutation)


async def test_somebody_holds_an_id_for_every_slot_and_every_type_of_node(world):
    holdings = world.strangers[STRANGERS[0]].hidden
    for slot in await all_slots(world):
        assert any(held(holding, slot, world.kinds) for holding in holdings), (
            f"Nobody holds an id for `{slot}`. Make one in world.py, or say in KINDS which kind it takes."
        )
        assert isinstance(slot.field, Tool) or slot.field.parent in ROOTS or NODE in slot.field.parent.interfaces, (
            f"`{slot}` is a field of {slot.field.parent}, which is no Node. Teach `Field.document` a way to it."
        )
    missing = set(NODE_TYPES) - {each.partition("_")[0] for holding in holdings for each in holding.public_ids}
    assert not missing, f"Make a row in world.py for each of these prefixes: {missing}."


@as_each_stranger
async def test_someone_elses_id_answers_as_one_that_never_existed(world, who, record_property):
    stranger, faults, tried, not_found = world.strangers[who], [], Counter(), Counter()
    before = await world.rows_touching(stranger.hidden)

    async with open_socket(stranger.client) as socket:
        for turn, slot in enumerate(await all_slots(world), STRANGERS.index(who)):
            transports, usual = senders(slot, stranger, socket), {}
            if len(transports) > 1 and not IN_FULL:
                del transports["HTTP" if turn % 3 else "WebSocket"]  # a socket is the quicker
            aimed_at = targets(world, stranger, slot)
            if "organization" in who and slot.kind(world.kinds) != ANY and not IN_FULL:
                aimed_at = aimed_at[:1]
            for given in aimed_at:
                for transport, send in transports.items():
                    if (form := given[:4]) not in usual:
                        usual[form] = plain(await send(invented := unheard_of(given)), invented)
                    answer = await send(given)
                    tried[transport] += 1
                    not_found[transport] += "NOT_FOUND" in str(answer)
                    if leaked := leaks(stranger, answer, given):
                        faults.append(f"{slot} over {transport} shows {leaked}")
                    elif plain(answer, given) != usual[form] or refusal(answer) in PROVE_NOTHING:
                        faults.append(f"{slot} over {transport} answers {plain(answer, given)}, not {usual[form]}")

    record_property("attempts", dict(tried))
    assert not faults, "\n".join(faults)
    assert set(+not_found) == {"HTTP", "WebSocket", "MCP"}, "A transport's requests never got as far as a look-up."
    assert await world.rows_touching(stranger.hidden) == before


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from objects_in(part)


async def crawl(person, queries, scopes, words):
    """Yields the answer of each query and each tool that reads, and then of `node` for what they only mention."""
    seen, whole = set(), set()

    for field in queries:
        arguments = field.definition.args
        given = field.variables(person) | {name: words for name in ("query",) if name in arguments}
        variants = [given | {"scope": scope} for scope in scopes] if "scope" in arguments else []
        for variables in variants if "scope" in given else [given, *variants]:
            answer = await over_http(person.client, field.document(2), variables)
            assert "data" in answer[0], f"`{field.name}` was not run: {answer}"
            for node in objects_in(answer):
                if ID.fullmatch(str(node.get("id"))):
                    (whole if "whole" in node else seen).add(node["id"])
            yield field.name, answer
    for each in sorted(seen - whole):
        kind = schema.type_map[NODE_TYPES[each.partition("_")[0]].__strawberry_definition__.name]
        document = f"query($id: ID!) {{ node(id: $id) {{ ... on {kind} {selection(kind, 2)} }} }}"
        yield kind.name, await over_http(person.client, document, {"id": each})
    for tool in await Tool.all(person.client):
        for scope in scopes if not tool.is_mutation else ():
            yield (
                tool.name,
                await tool.call(person, {name: scope[name] for name in {"agentId", "endUserRef"} & {*scope}}, words),
            )


@as_each_stranger
async def test_no_list_or_nested_field_shows_anything_of_someone_elses(world, who):
    stranger, faults, shows_own = world.strangers[who], [], False
    # Deleting an agent is an erasure, whose preview is the one way into members' memory.
    queries = [each for each in QUERIES if each.name != "agentDeletePreview" or world.office not in stranger.holdings]
    words = " ".join(holding.marker for holding in stranger.hidden)

    async for name, answer in crawl(stranger, queries, [stranger.scope, *stranger.shared_scopes, *world.aims], words):
        assert refusal(answer) not in PROVE_NOTHING, (name, answer)
        shows_own |= stranger.marker in json.dumps(answer)
        leaked = leaks(stranger, answer)
        if name == "auditEvents" and world.office in stranger.holdings:  # it has the ids of members' connections
            leaked = {each for each in leaked if not each.startswith("con_")}
        if leaked:
            faults.append(f"{name} shows {leaked}")
        for page in objects_in(answer):
            if "totalCount" in page and len(page["nodes"]) < min(page["totalCount"], PAGE):
                faults.append(f"{name} counts more than it shows")

    assert not faults, "\n".join(faults)
    assert shows_own


async def test_a_link_opens_only_what_it_was_made_for(world):
    http, routes = world.server.http, build_routes(world.server.runtime.settings)
    routes = [route for route in routes if route.param_convertors.keys() - {"path"}]
    ours, theirs = [await links_of(admin, routes) for admin in (world.owners[1], world.strangers[STRANGERS[0]])]

    for route in routes:
        assert route.path in ours, f"Teach `links_of` to fetch a link to {route.path}."
        token, foreign = ours[route.path], theirs[route.path]
        assert (await http.get(route.path.format(token=token))).status_code == 200
        usual = await http.get(route.path.format(token=unheard_of(token)))
        ids = [each for holding in world.owners[1].holdings for each in holding.ids.values() if ID.fullmatch(each)]
        spliced = [token[:32] + foreign[32:], foreign[:32] + token[32:], *(token[:32] + each[4:] for each in ids)]
        for given in [*spliced, *ids, *set(ours.values()) - {token}]:
            answer = await http.get(route.path.format(token=given))
            assert (answer.status_code, answer.text) == (404, usual.text)


async def links_of(admin, routes):
    """A token for each route's path."""
    document = """{ files { nodes { downloadUrl } } dataExports { nodes { downloadUrl } }
        erasureReceipts { nodes { json: downloadUrl(format: JSON) html: downloadUrl(format: HTML) } } }"""
    paths = re.findall(r'"(/[^"]+)"', (await admin.client.post(document)).text)
    found = [(route.path, route.path_regex.match(path)) for route in routes for path in paths]
    return {path: match["token"] for path, match in found if match}


@asynccontextmanager
async def saved(server, postgres):
    """Yields a function that puts every row back as it is now."""
    superuser = await asyncpg.connect(postgres, database=(await server.sql("SELECT current_database()"))[0][0])
    await superuser.execute("SET session_replication_role = replica")  # no triggers, so the order does not matter
    await superuser.execute("".join(f"CREATE TEMP TABLE saved_{name} AS TABLE {name};" for name in STORES))

    async def wind_back():
        await server.idle()
        await superuser.execute(
            "".join(f"DELETE FROM {name}; INSERT INTO {name} TABLE saved_{name};" for name in STORES)
        )

    try:
        yield wind_back
    finally:
        await superuser.close()


async def outcome(send, given, *, any_will_do):
    usual = await send(invented := unheard_of(given))
    answer = await send(given)
    if refusal(answer) == "FORBIDDEN":
        return "forbidden"
    if refusal(answer) != "NOT_FOUND" and plain(answer, given) != plain(usual, invented):
        return "differs" if refusal(answer) else "succeeds"
    return "succeeds" if any_will_do and not refusal(answer) else plain(answer, given)[:300]


async def test_the_same_requests_work_for_the_owner(world, postgres, record_property):
    """Or the strangers' refusals would prove nothing. It comes last, since it ends by deleting the organization."""
    faults, tally = [], Counter()

    async def try_as(owner, slot, given):
        send, is_ref = next(iter(senders(slot, owner).values())), slot.kind(world.kinds) == "endUserRef"
        found = await outcome(send, given, any_will_do=is_ref)
        if found not in ("succeeds", "forbidden") and slot.field.is_mutation:  # an earlier one may be the cause
            await wind_back()
            return await outcome(send, given, any_will_do=is_ref)
        return found

    async with saved(world.server, postgres) as wind_back:
        for slot in sorted(await all_slots(world), key=lambda slot: slot.field.name == "organizationDelete"):
            if str(slot) in ALWAYS_REFUSED:
                continue
            best = {}  # by owner and form of id
            for owner in world.owners[: 1 if isinstance(slot.field, Tool) else None]:
                if "succeeds" in best.values() and slot.kind(world.kinds) != ANY and not IN_FULL:
                    break
                if not isinstance(slot.field, Tool) and NOT_HELD in str(slot.field.variables(owner, slot.path, "")):
                    continue
                for given in (each for holding in owner.holdings for each in held(holding, slot, world.kinds)):
                    if best.get(key := (owner.marker, given[:4])) not in ("succeeds", "forbidden"):
                        found = await try_as(owner, slot, given)
                        best[key] = found if found == "succeeds" or best.get(key) != "differs" else "differs"
            works = {*best.values()} & {"succeeds", "differs"}
            tally[max(works, default=None)] += 1
            if not works or {*best.values()} - {*works, "forbidden"}:
                faults.append(f"{slot}: {best}")

    record_property("slots", dict(tally))
    assert not faults, "Add what these need to EXAMPLES, or data for them to find to world.py:\n" + "\n".join(faults)
