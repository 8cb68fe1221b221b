"""Every argument of every query and mutation, given values that nobody meant it to have."""

import random

from graphql import get_named_type, is_leaf_type

from app.api.schema import schema
from tests.support import desk, graph, schedules
from tests.support.awkward import as_variables, awkward, required
from tests.support.erasure import erase, preview

SHARE_TRIED = 0.3
"""Of the values, apart from the huge one, which each place gets."""
IGNORED = {"memberRemove.input.confirm", "invitationAccept.input.email"}
"""Unread when they are not needed, so they may be of any length."""


async def furnish(org, provider, remote):
    """Sound values by field name, and the ids of what an operation may change, by how its name starts."""
    await provider.bind(org)
    remote.add_tool("Ada", lambda: [{"id": 1}])
    observed, [memory] = await org.client.observe("u1", "Hello."), await org.client.add("u1", "Keeps bees.")
    subject, ada = {"endUserRef": "u1"}, {"name": "Ada Finch", "kind": "PERSON"}
    entity = (await org.client.mutate("entityCreate", "entity { id }", scope=subject, **ada))["entity"]
    request = await org.admin.mutate("privacyRequestCreate", "request { id }", kind="ERASURE", subject=subject)
    ids = {
        "memory": memory["id"],
        "conversation": observed["conversation"]["id"],
        "entity": entity["id"],
        "recordedValue": (await graph.measure(org.client, subject, entity, "age", {"count": 1}))["id"],
        "commitment": (await graph.promise(org.client, subject, entity, "To call."))["id"],
        "agent": await org.client.new_agent(),
        "scheduledJob": (await schedules.new_job(org.client, subject))["id"],
        "connection": await remote.connect(org.admin),
        "privacyRequest": request["request"]["id"],
    }
    known = {"scope": subject, "SubjectInput": subject, "EntityRefInput": ada, "ValueInput": {"count": 1}}
    known |= {"entityId": entity["id"], "agentId": ids["agent"], "cron": "@yearly", "provider": "OPENROUTER"}
    known |= {
        "url": remote.url,
        "connectionId": ids["connection"],
        "events": ["ROUTE_VIOLATED"],
        "PrivacyRequestKind": "ERASURE",
    }
    return known | {"previewToken": (await preview(org.admin, **subject))["token"]}, ids


def requests(known, ids):
    """Each (place, label, document, variables). A place within an input that many operations share comes once."""
    chance, seen = random.Random(1), set()
    for kind, root in (("query", schema.query_type), ("mutation", schema.mutation_type)):
        for name, field in root.fields.items():
            ends_it = name.endswith(("Delete", "Remove"))
            own = {"id": next((ids[noun] for noun in ids if name.startswith(noun) and not ends_it), None)}
            own |= {"scope": {"personal": True}} if name == "connectionSyncSet" else {}
            selection = "" if is_leaf_type(get_named_type(field.type)) else "{ __typename }"
            declared, passed = as_variables(field.args)
            document = f"{kind}{declared} {{ {name}{passed} {selection} }}"
            for path, label, variables in awkward(field.args, required(field.args, known | own), known | own):
                is_shared = path[-1] in ("first", "after", "last", "before") or "scope" in path
                key = (kind if is_shared else name, path[-2:], label)
                if key not in seen and (label == "huge" or chance.random() < SHARE_TRIED):
                    seen.add(key)
                    yield ".".join((name, *path)), label, document, variables


async def test_no_argument_breaks_the_server_or_what_reads_it_later(start_server, provider, remote, caplog):
    server = await start_server(outbound_allow=[provider.address, remote.host])
    org, faults, taken = await server.new_org(), [], set()

    for place, label, document, variables in requests(*await furnish(org, provider, remote)):
        [error, *_] = (await org.admin.post(document, **variables)).json().get("errors", [None])
        if error is None:
            taken.add(place.partition(".")[0])
            if label == "huge" and document.startswith("mutation") and place not in IGNORED:
                faults.append(f"{place} has no limit")
        elif error["extensions"]["code"] == "INTERNAL" or len(error["message"]) > 1_000:
            faults.append(f"{place}, {label}: {error['message'][:100]}")

    assert faults == []
    assert taken >= {"memoryAdd", "observe", "memoryUpdate", "runCreate", "commitmentCreate", "connectionSyncSet"}
    await desk.export(org.admin, await preview(org.admin, endUserRef="u1"))
    assert (await erase(org.admin, endUserRef="u1", identifiers=["Ada Finch", "415 555 0100"]))["complete"]
    assert [each.message for each in caplog.records if (each.name, each.levelname) == ("forgetwell", "ERROR")] == []
