from typing import Annotated, Self, cast
from uuid import UUID

import strawberry

from app.audit import models
from app.audit.activity import Period, select_within
from app.audit.graphql.activity import Attributed, Since, Until
from app.audit.models import UsageKind
from app.audit.usage import require_reader
from app.core.context import Context
from app.core.graphql import (
    After,
    Before,
    Connection,
    First,
    Info,
    Last,
    Node,
    about,
    described,
    paginate,
    publish_enum,
)
from app.core.registry import id_in, parse_id_in
from app.tenancy import models as tenancy
from app.tenancy.graphql.types import AgentFilter, ClientFilter, EndUserFilter, Member, ScopeInput

publish_enum(
    UsageKind,
    "What a usage record counts: a model call, or one of the charged requests.",
    MODEL_CALL="One attempt at a call to a chat, vision or remote embedding model.",
    MEMORY_ADD="A `memoryAdd`. Its input is the facts.",
    OBSERVE="An `observe`. Its input is the messages.",
    RECALL="A `recall`. Its input is the question, and its output the hits.",
    RUN_CREATE="A `runCreate`, or a team run's step. Its input is the message; the reply is its model call's.",
    FILE_OBSERVE="A `fileObserve`, or the observing of a file as it is uploaded.",
    IMPORT="An import, counted when it ends. Its input is the messages and memories that it added.",
    SYNC="A batch of items that a connection's sync stored. Its input is those that were new or changed.",
    UPLOAD="A `fileUpload`. Its words are not counted.",
)

KindFilter = Annotated[UsageKind | None, about("Only usage of this kind.")]


@strawberry.type(description="What a model was asked to do, and what that cost.")
class ModelCall:
    capability: str = described("`CHAT`, `VISION` or `EMBEDDINGS`.")
    provider: str = described("The binding's `Provider`.")
    model: str = described("The model that the provider says answered, or else the one that was asked for.")
    succeeded: bool = described("False for an attempt that failed or was cancelled, and may still have been charged.")
    duration_ms: int = described("From sending to the end of the reply, in milliseconds.")
    input_tokens: int = described("Tokens sent.")
    output_tokens: int = described("Tokens written, with any reasoning.")
    estimated: bool = described(
        "Whether the provider did not count the tokens, so that they are estimated from the text."
    )
    cost: float | None = described("US dollars, as OpenRouter reports it or by the binding's prices. Null if unknown.")


@strawberry.type(
    description="One model call or charged request: who asked, and which model answered. It holds no text."
)
class UsageRecord(Attributed, Node):
    model = models.UsageRecord

    kind: UsageKind = described("What it counts.")
    api_key_id: strawberry.ID | None = described("The key that asked. Null for the server's background work.")
    input_words: int = described("Words sent.")
    output_words: int = described("Words returned.")
    model_call: ModelCall | None = described("Null for a request.")
    key_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: models.UsageRecord) -> Self:
        is_call = row.kind == UsageKind.MODEL_CALL
        return cls(
            **cls.columns_of(row),
            kind=UsageKind(row.kind),
            api_key_id=cast(strawberry.ID | None, id_in("api_keys", row.key_id)),
            input_words=row.input_words,
            output_words=row.output_words,
            model_call=ModelCall(**{name: getattr(row, name) for name in ModelCall.__annotations__})
            if is_call
            else None,
            key_id=row.key_id,
        )

    @classmethod
    async def fetch(cls, ctx: Context, given_id: str) -> Self:
        require_reader(ctx.caller)
        return await super().fetch(ctx, given_id)

    @strawberry.field(description="The member whose key asked. Shown to admins.")
    async def member(self, info: Info) -> Member | None:
        key = await info.context.find(tenancy.ApiKey, self.key_id)
        return await Member.find(info.context, key.member_id if key else None)


@strawberry.type
class UsageQueries:
    @strawberry.field(
        description="The request log: each model call and charged request, newest first. A request can take a second "
        "to appear. Not for a pinned request."
    )
    async def usage_records(
        self,
        info: Info,
        kind: KindFilter = None,
        end_user_ref: EndUserFilter = None,
        agent_id: AgentFilter = None,
        api_client_id: ClientFilter = None,
        run_id: Annotated[strawberry.ID | None, about("Only this run's.")] = None,
        since: Since = None,
        until: Until = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[UsageRecord] | None:
        require_reader(info.context.caller)
        query = select_within(
            info.context.caller,
            models.UsageRecord,
            ScopeInput(end_user_ref=end_user_ref, agent_id=agent_id, api_client_id=api_client_id).parse(),
            Period(since, until),
            kind=kind,
            run_id=parse_id_in("runs", run_id),
        )
        return await paginate(info.context, UsageRecord, query, (first, after, last, before), descending=True)
