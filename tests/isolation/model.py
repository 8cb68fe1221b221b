"""What the docs say that a store of memories holds, in dicts. It shares no code with the product."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

SHARED = "shared"


class Place(NamedTuple):
    org: str
    client: str
    agent: str
    ref: str | None


@dataclass
class Fact:
    place: Place
    text: str
    source: str | None = None


@dataclass
class Message:
    conversation: str
    text: str
    is_remembered: bool = True


@dataclass
class Erasure:
    org: str
    name: str | None = None
    client: str | None = None
    ref: str | None = None
    took: set = field(default_factory=set)

    def reaches(self, place, text=""):
        is_named = self.name is not None and self.name.lower() in text.lower()
        return place.org == self.org and (is_named or (place.client, place.ref) == (self.client, self.ref))


@dataclass
class Model:
    """Its dicts are by id, oldest first."""

    facts: dict = field(default_factory=dict)
    messages: dict = field(default_factory=dict)
    conversations: dict = field(default_factory=dict)
    """The place and the key of each."""
    ledger: list = field(default_factory=list)

    def memories(self, place):
        facts = [fact.text for fact in self.facts.values() if self.reads(place, fact)]
        return sorted(facts + [self.messages[id].text for id in self.said(place) if self.messages[id].is_remembered])

    def reads(self, place, fact):
        return fact.place == place or (place.agent == SHARED and fact.place[:3] == place[:3])

    def said(self, place):
        return [id for id, each in self.messages.items() if self.conversations[each.conversation][0] == place]

    def threads(self, place):
        """Each conversation's texts, by its id."""
        return {
            id: [each.text for each in self.messages.values() if each.conversation == id]
            for id, (where, _) in self.conversations.items()
            if where == place
        }

    def refusal(self, actor, id):
        """The error for changing something as a client, who is pinned unless the ref is None."""
        fact, message = self.facts.get(id), self.messages.get(id)
        thread = self.conversations.get(message.conversation if message else id)
        place = fact.place if fact else thread and thread[0]
        if place is None or place[:2] != actor[:2]:
            return "NOT_FOUND"
        if actor.ref in (None, place.ref):
            return None
        return "FORBIDDEN" if fact and place.agent == SHARED else "NOT_FOUND"

    def delete_message(self, id, *, forget_facts=True):
        del self.messages[id]
        for fact_id, fact in list(self.facts.items()):
            if fact.source == id and forget_facts:
                del self.facts[fact_id]

    def delete_conversation(self, id, *, forget_facts):
        for message_id in [each for each, message in self.messages.items() if message.conversation == id]:
            self.delete_message(message_id, forget_facts=forget_facts)
        del self.conversations[id]

    def erase(self, erasure):
        before = {*self.facts, *self.conversations}
        self._apply(erasure)
        erasure.took = before - {*self.facts, *self.conversations}

    def restored(self, backup):
        """A backup, with each erasure that it has not seen made again."""
        model = deepcopy(backup)
        for erasure in self.ledger[len(backup.ledger) :]:
            model._apply(erasure)
        return model

    def _apply(self, erasure):
        for id, (place, _) in list(self.conversations.items()):
            if id in erasure.took or erasure.reaches(place, "\n".join(self.threads(place)[id])):
                self.delete_conversation(id, forget_facts=True)
        for id, fact in list(self.facts.items()):
            if id in erasure.took or erasure.reaches(fact.place, fact.text):
                del self.facts[id]
        self.ledger.append(erasure)
