from datetime import datetime

import strawberry
from strawberry.scalars import JSON

from app.audit.meter import Meter
from app.audit.models import UsageKind
from app.audit.origin import Origin
from app.conversations import models as threads
from app.conversations.graphql import Conversation, Message
from app.conversations.models import Role
from app.conversations.service import NewMessage
from app.core.fairness.pacing import paced
from app.core.graphql import Info, changes_in, described, parse_optional_id
from app.memory import metered, models
from app.memory.changes import delete_memory, update_memory
from app.memory.facts import NewFact
from app.memory.graphql.types import Memory
from app.memory.messages import delete_conversation, delete_message, observe
from app.tenancy.graphql.types import ScopeInput

CONVERSATION_KEY = (
    "Your own name for a thread, unique within one client, agent and end user. Without it, each call starts a new one."
)


@strawberry.input(description="A fact to remember.")
class MemoryInput:
    text: str = described("The fact. It is found best when it stands by itself.")
    occurred_at: datetime | None = described(
        "The time that it refers to: by default its source's, or now.", default=None
    )
    tags: list[str] | None = described("Labels to filter by.", default=None)
    metadata: JSON | None = described("Your own data, returned unchanged.", default=None)
    source_message_id: strawberry.ID | None = described(
        "The same end user's message that it came from. Deleting or erasing that message takes the fact too.",
        default=None,
    )
    valid_from: datetime | None = described(
        "When it became true: by default `occurredAt`, unless that is later than it was said.", default=None
    )
    valid_to: datetime | None = described("When it stopped being true, or will.", default=None)
    supersedes: list[strawberry.ID] | None = described(
        "Facts in the same space that cannot be true at the same time. Whichever has the earlier `validFrom` becomes "
        "history. Someone else's shared fact is contradicted instead.",
        default=None,
    )
    contradicts: list[strawberry.ID] | None = described(
        "Facts in the same space that it is at odds with. Both stay current, and `contradictions` lists the pair.",
        default=None,
    )

    def parse(self) -> NewFact:
        return NewFact(
            self.text,
            self.occurred_at,
            self.tags,
            self.metadata,
            parse_optional_id(threads.Message, self.source_message_id),
            self.valid_from,
            self.valid_to,
            [models.Memory.parse_id(given) for given in self.supersedes or ()],
            [models.Memory.parse_id(given) for given in self.contradicts or ()],
        )


@strawberry.input(description="Facts to remember. All are stored, or none.")
class MemoryAddInput:
    scope: ScopeInput = described("Whose memories.")
    memories: list[MemoryInput] = described("The facts.")
    idempotency_key: str | None = described(
        "For 24 hours, the same batch with this key in this scope returns the first answer and stores nothing.",
        default=None,
    )


@strawberry.type(description="Stored facts.")
class MemoryAddPayload:
    memories: list[Memory] = described("One per input, in order.")


@strawberry.input(description="Changes to a memory. A field that is left out stays as it is.")
class MemoryUpdateInput:
    id: strawberry.ID = described("The memory.")
    text: str | None = described("New text, for a `FACT`.", default=strawberry.UNSET)
    occurred_at: datetime | None = described("A new time, for a `FACT`.", default=strawberry.UNSET)
    valid_from: datetime | None = described(
        "When a `FACT` became true. Unless it has ended, one that was the same as `occurredAt` follows that.",
        default=strawberry.UNSET,
    )
    tags: list[str] | None = described("Replaces the tags. Null clears them.", default=strawberry.UNSET)
    metadata: JSON | None = described("Replaces the metadata whole. Null clears it.", default=strawberry.UNSET)


@strawberry.type(description="An updated memory.")
class MemoryUpdatePayload:
    memory: Memory = described("As it now is.")


@strawberry.input(description="A memory to delete.")
class MemoryDeleteInput:
    id: strawberry.ID = described("The memory.")


@strawberry.type(description="A deleted memory.")
class MemoryDeletePayload:
    deleted_id: strawberry.ID = described("The id that it had.")


@strawberry.input(description="Something that was said.")
class MessageInput:
    role: Role = described("Who it is from.", default=Role.USER)
    speaker: str | None = described("Their name. Recall favours a speaker whom the question names.", default=None)
    text: str = described("What was said.")
    occurred_at: datetime | None = described("When it was said; by default, now.", default=None)


@strawberry.input(description="Messages to add to a conversation. All are stored, or none.")
class ObserveInput:
    scope: ScopeInput = described("Whose conversation.")
    conversation_key: str | None = described(CONVERSATION_KEY, default=None)
    messages: list[MessageInput] = described("In the order said.")


@strawberry.type(description="Observed messages.")
class ObservePayload:
    conversation: Conversation = described("The thread that they are in.")
    messages: list[Message] = described("One per input, in order.")


@strawberry.input(description="A message to delete.")
class MessageDeleteInput:
    id: strawberry.ID = described("The message.")


@strawberry.type(description="A deleted message.")
class MessageDeletePayload:
    deleted_id: strawberry.ID = described("The id that it had.")


@strawberry.input(description="A conversation to delete.")
class ConversationDeleteInput:
    id: strawberry.ID = described("The conversation.")
    forget_facts: bool = described("Also delete the facts that came from its messages alone.", default=False)


@strawberry.type(description="A deleted conversation.")
class ConversationDeletePayload:
    deleted_id: strawberry.ID = described("The id that it had.")


@strawberry.type
class MemoryMutations:
    @strawberry.mutation(
        description="Remember facts. Recall finds them at once by words, and by meaning moments later."
    )
    async def memory_add(self, info: Info, input: MemoryAddInput) -> MemoryAddPayload | None:
        scope, facts = input.scope.parse(), [fact.parse() async for fact in paced(input.memories)]
        rows = await metered.add_facts(info.context, scope, facts, input.idempotency_key)
        return MemoryAddPayload(memories=[Memory.of(row) async for row in paced(rows)])

    @strawberry.mutation(description="Change a memory. It keeps its id and its owner.")
    async def memory_update(self, info: Info, input: MemoryUpdateInput) -> MemoryUpdatePayload | None:
        changes = changes_in(
            text=input.text,
            occurred_at=input.occurred_at,
            valid_from=input.valid_from,
            tags=input.tags,
            meta=input.metadata,
        )
        async with info.context.write() as tx:
            row = await update_memory(tx, models.Memory.parse_id(input.id), changes)
        return MemoryUpdatePayload(memory=Memory.of(row))

    @strawberry.mutation(
        description="Delete a memory for good. A `MESSAGE` memory's message stays in its conversation."
    )
    async def memory_delete(self, info: Info, input: MemoryDeleteInput) -> MemoryDeletePayload | None:
        async with info.context.write() as tx:
            await delete_memory(tx, models.Memory.parse_id(input.id))
        return MemoryDeletePayload(deleted_id=input.id)

    @strawberry.mutation(
        description="Store messages, and make each recallable as it was said. That needs no chat model. With one, "
        "facts are learned from them too, in the background."
    )
    async def observe(self, info: Info, input: ObserveInput) -> ObservePayload | None:
        new = [NewMessage(**vars(message)) for message in input.messages]
        async with info.context.write() as tx:
            conversation, messages = await observe(tx, input.scope.parse(), input.conversation_key, new)
        origin = Origin.of(conversation, conversation_id=conversation.id)
        await info.context.use(Meter).charge(
            info.context.caller, UsageKind.OBSERVE, origin, (said.text for said in new)
        )
        return ObservePayload(
            conversation=Conversation.of(conversation), messages=[Message.of(row) async for row in paced(messages)]
        )

    @strawberry.mutation(
        description="Delete a message for good, with its memory and each fact that has no other source."
    )
    async def message_delete(self, info: Info, input: MessageDeleteInput) -> MessageDeletePayload | None:
        async with info.context.write() as tx:
            await delete_message(tx, threads.Message.parse_id(input.id))
        return MessageDeletePayload(deleted_id=input.id)

    @strawberry.mutation(description="Delete a conversation for good, with its messages, runs and `MESSAGE` memories.")
    async def conversation_delete(self, info: Info, input: ConversationDeleteInput) -> ConversationDeletePayload | None:
        conversation_id = threads.Conversation.parse_id(input.id)
        async with info.context.write() as tx:
            await delete_conversation(tx, conversation_id, forget_facts=input.forget_facts)
        return ConversationDeletePayload(deleted_id=input.id)
