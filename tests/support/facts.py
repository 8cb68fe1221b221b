"""Shorthand for facts with times and sources. `learn` stores what an extractor would, with no model."""

from datetime import datetime

from app.conversations.models import Message
from app.memory.history import supersede
from app.memory.learned import LearnedFact, store_learned
from app.memory.models import Memory
from app.memory.sources import Source
from app.memory.spaces import open_space
from app.tenancy.models import Agent
from app.tenancy.scope import Scope, resolve_scope
from tests.support.client import scope_of
from tests.support.graph import AT, TIME

FACT = """id text learned validFrom validTo retiredAt createdAt supersededBy { text } history { text }
    sourceMessage { text } sources { message { text } file { name } page }"""
_WHEN, _AT = f"$scope: ScopeInput!, {TIME}", f"scope: $scope, {AT}"


async def add(client, who, text, since=None, **fields):
    """Returns the fact's id. `since` is a year."""
    [fact] = await client.add(who, {"text": text, "validFrom": since and f"{since}-01-01", **fields})
    return fact["id"]


async def read(client, fact_id):
    return await client.call(f"query($id: ID!) {{ memory(id: $id) {{ {FACT} }} }}", id=fact_id)


async def seen(client, who, query="lives", **moment):
    """The texts that are listed, having checked that recall finds the same."""
    given = {"scope": scope_of(who), **moment}
    listed = await client.call(f"query({_WHEN}) {{ memories({_AT}) {{ nodes {{ text }} }} }}", **given)
    recall = f"query({_WHEN}, $query: String!) {{ recall({_AT}, query: $query) {{ hits {{ memory {{ text }} }} }} }}"
    hits = (await client.call(recall, **given, query=query))["hits"]
    texts = [node["text"] for node in listed["nodes"]]
    assert sorted(hit["memory"]["text"] for hit in hits) == sorted(texts)
    return texts


async def say(client, who, text, at=None):
    """Returns the message's id."""
    return (await client.observe(who, {"text": text, "occurredAt": at}))["messages"][0]["id"]


async def in_space(server, org, who, work):
    """`work(tx, space)`, with the space that the scope's facts go to."""
    given = scope_of(who)
    scope = Scope(given["endUserRef"], Agent.parse_id(given["agentId"]) if "agentId" in given else None)
    async with (await server.context(org)).write() as tx:
        space = await open_space(tx, await resolve_scope(tx, scope, writing=True), for_facts=True)
        return await work(tx, space)


async def source_of(tx, message_id):
    return Source.of_message(await tx.get_row(Message, Message.parse_id(message_id)))


async def learn(server, org, who, text, message_id, *, supersedes=(), **times):
    """Returns the id of the fact that holds it."""

    async def store(tx, space):
        dated = {name: datetime.fromisoformat(f"{day}T00:00Z") for name, day in times.items()}
        source = await source_of(tx, message_id)
        [stored] = await store_learned(tx, space, [LearnedFact(text, source, **dated)])
        await supersede(tx, space, stored.id, list(map(Memory.parse_id, supersedes)), by=source.author_id)
        return Memory.format_id(stored.id)

    return await in_space(server, org, who, store)
