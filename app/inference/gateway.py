"""The one way to a model.

Every call, in a request or in a job, passes the same chain. Retries are outermost, so the binding, the policy and
the spending cap are read again for each attempt, just before it is sent. Call it outside any transaction.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol, Self
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from app.audit.origin import Origin
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx
from app.core.outbound import Outbound
from app.inference.bindings import Binding, Platform
from app.inference.calls import Answer, Call, Handler, T
from app.inference.chat import ChatRequest, OutputSchema, Reply, RequestedCall, ToolSpec
from app.inference.client import ProviderClient
from app.inference.evidence import Endpoint
from app.inference.headroom import Headroom
from app.inference.local import LocalEmbedder
from app.inference.middleware import admit, with_metrics, with_policy, with_retries, with_usage
from app.inference.models import Capability, Provider
from app.inference.policy import EvidenceState, judge
from app.inference.remote import RemoteEmbedder
from app.inference.routing import read_setup
from app.inference.stream import Relay
from app.settings import Settings

__all__ = ["Capability", "Embedder", "Gateway", "Origin", "OutputSchema", "Reply", "RequestedCall", "ToolSpec"]


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """Names the vector space. Vectors from two models are never compared."""

    def working_for(self, origin: Origin) -> Self:
        """The same embedder, with its calls put down to `origin` in usage."""

    async def embed_query(self, text: str, *, asker_id: UUID | None = None) -> NDArray[np.float32]:
        """A unit vector. Raises `AppError` when the model fails or the policy refuses it.

        It is recorded as sent for the origin's end user, or for `asker_id` when that has none.
        """

    async def embed_documents(
        self, texts: Sequence[str], *, record_ids: Sequence[UUID]
    ) -> Sequence[NDArray[np.float32] | None]:
        """Each text's unit vectors, one row a chunk, or None if the model rejected it. Each text has its row's id."""


class Gateway:
    def __init__(self, settings: Settings, outbound: Outbound, local: LocalEmbedder | None) -> None:
        self.local = local
        self.platform = Platform(settings, outbound, local.model if local else None)
        self._client = ProviderClient(outbound, self.platform)
        self._headroom = Headroom()

    async def check(self, tx: Tx, capability: Capability, *, model: str | None = None) -> None:
        """Raise `MODEL_NOT_BOUND`, `INFERENCE_POLICY_UNSATISFIED` or `LIMIT_EXCEEDED` if a call would now."""
        await admit(tx, self.platform, capability, model)

    async def chat(
        self,
        ctx: Context,
        messages: Sequence[Mapping[str, Any]],
        *,
        record_ids: Collection[UUID],
        capability: Capability = Capability.CHAT,
        model: str | None = None,
        tools: Sequence[ToolSpec] = (),
        max_output_tokens: int | None = None,
        output: OutputSchema | None = None,
        on_text: Callable[[str], None] | None = None,
        origin: Origin | None = None,
    ) -> Reply:
        """Takes OpenAI-shaped messages. Raises as `check` does, or `PROVIDER_FAILED`.

        `record_ids` are the rows, of any table, whose text the messages hold: an erasure's receipt will say that
        they were sent. Set `ctx.before_sending` to refuse an attempt once one of them is gone.

        The pieces given to `on_text` add up to the reply's text. After the first, a failure is not retried.
        """
        request = ChatRequest(messages, tools, max_output_tokens, output)
        relay = Relay(on_text) if on_text else None
        answer = await self._call(Call(ctx, capability, request, record_ids, model=model, origin=origin, relay=relay))
        if relay:
            relay.finish(answer.value.text)
        return Reply(**vars(answer.value), model=answer.model, usage=answer.usage)

    def embeds_in_process(self, caller: Caller) -> bool:
        """Known without a statement, as of when the caller was identified. If so, the embedder is `local`."""
        return not caller.binds_embedder and self.platform.embeds_in_process

    async def find_embedder(self, ctx: Context, tx: Tx) -> Embedder | None:
        """The organization's embedder, to be called after `tx` has ended. None when no retry could make one work."""
        binding, policy = await read_setup(tx, self.platform, Capability.EMBEDDINGS)
        verdict = judge(self.platform, binding, policy, evidence=None)
        if binding is None or verdict.state is EvidenceState.PROVIDER_UNCONSTRAINABLE:
            return None
        return self._embedder_for(ctx, binding)

    async def try_embedder(self, ctx: Context, text: str) -> None:
        """Embeds it with the bound model, or raises what a real call would."""
        async with ctx.read() as tx:
            binding = (await admit(tx, self.platform, Capability.EMBEDDINGS, None)).binding
        if embedder := self._embedder_for(ctx, binding):
            await embedder.embed_query(text)

    async def list_zdr_endpoints(self, binding: Binding) -> dict[str, list[Endpoint]]:
        """The one request that needs no leave from the policy, as it carries no text."""
        return await self._client.list_zdr_endpoints(binding)

    async def close(self) -> None:
        if self.local:
            self.local.close()

    def local_for(self, ctx: Context) -> LocalEmbedder | None:
        return self.local and self.local.for_organization(ctx.caller.org_id)

    def _embedder_for(self, ctx: Context, binding: Binding) -> Embedder | None:
        return self.local_for(ctx) if binding.provider is Provider.LOCAL else RemoteEmbedder(ctx, binding, self._call)

    async def _call(self, call: Call[T]) -> Answer[T]:
        attempt: Handler[T] = with_policy(self.platform, with_usage(self.platform, self._headroom, self._client.send))
        return await with_retries(self._headroom.with_turns(with_metrics(attempt)))(call)
