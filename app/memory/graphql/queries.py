from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated

import strawberry

from app.core.graphql import After, Before, Connection, First, Info, Last, about, described, paginate, publish_enum
from app.memory.context_block import context_block
from app.memory.embedding import count_progress
from app.memory.filters import MemoryFilter, select_memories
from app.memory.graphql.types import Memory
from app.memory.history import Moment
from app.memory.metered import recall_within
from app.memory.models import MemoryKind
from app.memory.ranking import Signal
from app.memory.recall import Hit, RecallMode
from app.tenancy.graphql.types import ScopeInput

publish_enum(
    RecallMode,
    "How a recall searched.",
    HYBRID="By meaning and by words.",
    TEXT="By words alone, because no embedder was usable.",
)
publish_enum(Signal, "One reason for a hit's score.", **{signal.name: signal.value for signal in Signal})


@strawberry.input(name="MemoryFilter", description="Which memories to consider. All the given conditions must hold.")
class MemoryFilterInput:
    tags: list[str] | None = described("It has every one of these tags, compared exactly.", default=None)
    any_tags: list[str] | None = described("It has at least one of these tags.", default=None)
    kind: MemoryKind | None = described("It is of this kind.", default=None)
    learned: bool | None = described("It is, or is not, a fact that a model learned.", default=None)
    since: datetime | None = described("Its `occurredAt` is at or after this time.", default=None)
    until: datetime | None = described("Its `occurredAt` is before this time.", default=None)


Filter = Annotated[MemoryFilterInput | None, about("Consider only these memories.")]
ScopeArgument = Annotated[ScopeInput, about("Whose memories. An unknown ref has none.")]
AsOf = Annotated[
    datetime | None, about("Look at this time: the facts that were true then, and what had been said by then.")
]
KnownAt = Annotated[
    datetime | None, about("Go only by what had been stored by this time, as if the question were asked then.")
]
IncludeHistory = Annotated[bool, about("Also consider the facts that had ended or been superseded.")]


def _parse(given: MemoryFilterInput | None, moment: Moment) -> MemoryFilter:
    return MemoryFilter(**(vars(given) if given else {}), moment=moment)


@strawberry.type(description="What one signal added to a score.")
class SignalScore:
    signal: Signal = described("The reason.")
    score: float = described("Its share of the hit's score. It can be negative.")


@strawberry.type(description="A recalled memory.")
class RecallHit:
    score: float = described("Higher is better. Scores compare within one recall only.")
    memory: Memory = described("The memory.")
    by_signal: strawberry.Private[Mapping[Signal, float]]

    @strawberry.field(description="Why it ranked here. The parts add up to `score`.")
    def signals(self) -> list[SignalScore]:
        return [SignalScore(signal=signal, score=score) for signal, score in self.by_signal.items()]


@strawberry.type(description="The answer to a recall.")
class Recall:
    hits: list[RecallHit] = described("Best first.")
    mode: RecallMode = described("How it searched.")
    pending: int = described("Memories in this scope that still wait for an embedding. Text search already finds them.")
    found: strawberry.Private[Sequence[Hit]]

    @strawberry.field(description="The hits as lines for a prompt, oldest first, each with its date, speaker and id.")
    def context(self) -> str:
        return context_block(hit.memory for hit in self.found)


@strawberry.type(description="How far embedding has come, as after a bulk write or a change of model.")
class EmbeddingProgress:
    memories: int = described("All the memories that the key reaches.")
    pending: int = described("Those with no vector from the current model. Recall finds them by their words meanwhile.")


@strawberry.type
class MemoryQueries:
    @strawberry.field(description="One memory, or `NOT_FOUND`.")
    async def memory(self, info: Info, id: strawberry.ID) -> Memory | None:
        return await Memory.fetch(info.context, id)

    @strawberry.field(description="A scope's current memories in the order stored, oldest first.")
    async def memories(
        self,
        info: Info,
        scope: ScopeArgument,
        filter: Filter = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Memory] | None:
        only = _parse(filter, Moment(as_of, known_at, include_history))
        async with info.context.read() as tx:
            query, key = await select_memories(tx, scope.parse(), only)
        return await paginate(info.context, Memory, query, (first, after, last, before), key=key)

    @strawberry.field(description="The memories that best answer a question, by meaning, words, speaker and date.")
    async def recall(
        self,
        info: Info,
        scope: ScopeArgument,
        query: Annotated[str, about("A question or a message, in any wording.")],
        limit: Annotated[int, about("The most hits to return.")] = 10,
        filter: Filter = None,
        max_tokens: Annotated[
            int | None, about("Return only the best hits whose `context` fits, at an estimated 3 bytes a token.")
        ] = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
    ) -> Recall | None:
        only = _parse(filter, Moment(as_of, known_at, include_history))
        recalled = await recall_within(
            info.context, scope.parse(), query, limit=limit, only=only, max_tokens=max_tokens
        )
        found = recalled.hits
        hits = [RecallHit(score=hit.score, memory=Memory.of(hit.memory), by_signal=hit.signals) for hit in found]
        return Recall(hits=hits, mode=recalled.mode, pending=recalled.pending, found=found)

    @strawberry.field(description="How far embedding has come, over all the memories that the key reaches.")
    async def embedding_progress(self, info: Info) -> EmbeddingProgress | None:
        memories, pending = await count_progress(info.context)
        return EmbeddingProgress(memories=memories, pending=pending)
