"""Random histories of writes, erasures and restores, compared at each step with a simple model.

The steps are drawn by a seeded driver, since hypothesis's state machine cannot await. For more seeds:

    TEST_MODEL_SEEDS=50 pytest tests/isolation/test_model.py
"""

import os
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import replace
from itertools import count, product
from random import Random

import pytest

from tests.isolation.model import SHARED, Erasure, Fact, Message, Model, Place
from tests.support.client import failure
from tests.support.erasure import erase

ORGS, CLIENTS, AGENTS, REFS = ("acme", "globex"), ("shop", "kiosk"), ("default", SHARED), ("ada", "bob")
PLACES = [Place(*each) for each in product(ORGS, CLIENTS, AGENTS, (*REFS, None)) if each[3] or each[2] == SHARED]
NAMES = ("Pell Varrow", "Ines Okafor", "Tom Quill")
WRITES = {"observe": 8, "add": 8, "update": 5, "delete_fact": 1, "forget": 1, "delete_message": 2, "delete_thread": 2}
WRITES_PER_STRETCH = 20

READ = """query($scope: ScopeInput!, $query: String!) {
    memories(scope: $scope, first: 250) { totalCount nodes { id text } }
    recall(scope: $scope, query: $query, limit: 100) { hits { memory { text } } } }"""
THREADS = """query($ref: String, $agent: ID) {
    conversations(endUserRef: $ref, agentId: $agent) { nodes { id messages { nodes { text } } } } }"""


class Driver:
    """Does each step to the server and to the model. A step returns the place that it changed."""

    def __init__(self, site, seed):
        self.site, self.random, self.model = site, Random(seed), Model()
        self.running, self.serials, self.backups = AsyncExitStack(), count(), []
        self.keys, self.ids, self.made = {}, {}, {"fact": [], "message": [], "thread": []}

    async def start(self):
        self.server = await self.running.enter_async_context(self.site.serving())

    async def found(self, name):
        org = await self.server.new_org(name)
        self.keys[name] = org.admin.key
        self.ids[name, "default"] = (await org.admin.call("{ agents { nodes { id } } }"))["nodes"][0]["id"]
        self.ids[name, SHARED] = await org.admin.new_agent(memorySharing="SHARED")
        for each in CLIENTS:
            client, self.ids[name, each] = await org.new_client()
            self.keys[name, each] = client.key

    def client(self, place):
        return self.server.client(self.keys[place[:2]])

    def either_way(self, place):
        """A client and a scope, with the ref in the header or in the scope."""
        client, scope = self.client(place), {"agentId": self.ids[place.org, place.agent]}
        if place.ref and self.random.random() < 0.5:
            return client.pinned(place.ref), scope
        return client, scope | {"endUserRef": place.ref}

    def text(self):
        name = self.random.choice([*NAMES, *["nobody"] * 4])
        return f"Note {next(self.serials)} is about {self.random.choice([name, name.upper()])}."

    async def observe(self):
        place, key = self.random.choice([each for each in PLACES if each.ref]), self.random.choice(["a", "b", None])
        client, scope = self.either_way(place)
        observed = await client.observe(scope, *(self.text() for _ in range(self.random.randint(1, 2))), key=key)
        thread, known = observed["conversation"]["id"], self.model.conversations
        assert [id for id in known if key and known[id] == (place, key)] == ([thread] if thread in known else [])
        known[thread] = place, key
        self.made["thread"].append((thread, place))
        for said in observed["messages"]:
            self.model.messages[said["id"]] = Message(thread, said["text"])
            self.made["message"].append((said["id"], place))
        return place

    async def add(self):
        place = self.random.choice(PLACES)
        fact = Fact(place, self.text(), self.random.choice([None, *self.model.said(place)]))
        client, scope = self.either_way(place)
        [added] = await client.add(scope, {"text": fact.text, "sourceMessageId": fact.source})
        self.model.facts[added["id"]] = fact
        self.made["fact"].append((added["id"], place))
        return place

    async def change(self, kind, mutation, apply, **fields):
        """Of something that may be long gone, and half of the time by someone with no right to."""
        if not self.made[kind]:
            return await self.observe()
        id, place = self.random.choice(self.made[kind])
        actor = self.random.choice(
            [place, place, place._replace(ref=self.random.choice([*REFS, None])), self.random.choice(PLACES)]
        )
        client = self.client(actor).pinned(actor.ref) if actor.ref else self.client(actor)
        call = client.mutate(mutation, "__typename", id=id, **fields)
        if code := self.model.refusal(actor, id):
            assert (await failure(call)).code == code
        else:
            await call
            apply(id)
        return place

    async def update(self):
        text = self.text()
        return await self.change(
            "fact", "memoryUpdate", lambda id: setattr(self.model.facts[id], "text", text), text=text
        )

    async def delete_fact(self):
        return await self.change("fact", "memoryDelete", self.model.facts.pop)

    async def delete_message(self):
        return await self.change("message", "messageDelete", self.model.delete_message)

    async def delete_thread(self):
        forget = self.random.random() < 0.5
        return await self.change(
            "thread",
            "conversationDelete",
            lambda id: self.model.delete_conversation(id, forget_facts=forget),
            forgetFacts=forget,
        )

    async def forget(self):
        """A message's memory, which leaves the message."""
        remembered = [each for each in self.model.messages.values() if each.is_remembered]
        if not remembered:
            return await self.observe()
        message = self.random.choice(remembered)
        place, _ = self.model.conversations[message.conversation]
        client, scope = self.either_way(place)
        listed = (await client.post(READ, scope=scope, query="note")).json()["data"]["memories"]["nodes"]
        await client.mutate("memoryDelete", "deletedId", id=next(m["id"] for m in listed if m["text"] == message.text))
        message.is_remembered = False
        return place

    async def erase(self, *, by_name):
        org, client, _, ref = self.random.choice([each for each in PLACES if each.ref])
        erasure = Erasure(org, self.random.choice(NAMES)) if by_name else Erasure(org, None, client, ref)
        subject = (
            {"identifiers": [erasure.name]} if by_name else {"endUserRef": ref, "apiClientIds": [self.ids[org, client]]}
        )
        assert (await erase(self.server.client(self.keys[org]), **subject))["complete"]
        self.model.erase(erasure)
        print(erasure)

    async def back_up(self):
        site = replace(self.site, file=self.site.file.with_name(f"backup-{len(self.backups)}"))
        await site.back_up()
        self.backups.append((site, deepcopy(self.model)))

    async def restore(self):
        """Any of the backups, even one from a history that an earlier restore abandoned."""
        site, backup = self.random.choice(self.backups)
        await self.running.aclose()
        await site.restore()
        await self.start()
        self.model = self.model.restored(backup)
        print("restored", site.file.name)

    async def write(self):
        for step in self.random.choices(list(WRITES), list(WRITES.values()), k=WRITES_PER_STRETCH):
            place = await getattr(self, step)()
            print(step, place)  # pytest shows the history of a seed that fails
            await self.compare(place)

    async def compare(self, *places):
        for place in places:
            expected, (client, scope) = self.model.memories(place), self.either_way(place)
            query = self.random.choice(expected or ["Note"])
            read = (await client.post(READ, scope=scope, query=query)).json()["data"]
            hits = [hit["memory"]["text"] for hit in read["recall"]["hits"]]
            assert sorted(node["text"] for node in read["memories"]["nodes"]) == expected, place
            assert (sorted(hits), read["memories"]["totalCount"]) == (expected, len(expected)), place
            assert hits[:1] == [query][: len(expected)], place
            if place.ref:
                threads = (await client.call(THREADS, ref=place.ref, agent=scope["agentId"]))["nodes"]
                found = {each["id"]: [said["text"] for said in each["messages"]["nodes"]] for each in threads}
                assert found == self.model.threads(place), place


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_MODEL_SEEDS", 1))))
async def test_any_history_leaves_what_the_model_says(site, seed):
    driver = Driver(site, seed)
    async with driver.running:
        await driver.start()
        for name in ORGS:
            await driver.found(name)
        for _ in range(1 + seed % 3):
            await driver.write()
            events = [driver.back_up, lambda: driver.erase(by_name=True), lambda: driver.erase(by_name=False)]
            await driver.back_up()
            for event in driver.random.sample(events, len(events)):
                await driver.write()
                await event()
                await driver.compare(*PLACES)
            await driver.restore()
            await driver.compare(*PLACES)
