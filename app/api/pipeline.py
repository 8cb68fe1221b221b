"""From a request's parameters to its answers: the same steps, whichever transport carried it."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, Self, cast

from graphql import ExecutionResult, OperationDefinitionNode, OperationType
from graphql.execution import create_source_event_stream, execute_subscription_event
from strawberry.execution import optimized_is_awaitable

from app.api.access import Credentials
from app.api.answer_length import check_length, longest_answer
from app.api.cleaning import clean_document
from app.api.documents import Document, InvalidDocument, prepare
from app.api.errors import format_error
from app.api.executor import FastExecutor
from app.api.schema import schema
from app.core.context import Context
from app.core.errors import AppError, ErrorCode, invalid
from app.core.fairness.pacing import rest
from app.core.fairness.rooms import Place, Rooms
from app.core.limits import Limits
from app.core.metrics import OPERATIONS
from app.settings import PREFIX
from app.tenancy.signin.service import Visitor

Answer = dict[str, Any]

ECHO = 4
"""A mutation's answer may be this many times its request's room for nothing, so that overload loses no new ids."""


@dataclass(frozen=True)
class Parameters:
    query: str
    operation_name: str | None
    variables: dict[str, Any]

    @classmethod
    def of(cls, given: Any) -> Self:
        if not isinstance(given, dict) or not isinstance(given.get("query"), str):
            raise invalid('Send one JSON object with a `query` string, such as {"query": "{ __typename }"}.')
        for name, kind in (("operationName", str), ("variables", dict), ("extensions", dict)):
            if not isinstance(given.get(name), kind | None):
                raise invalid(f"`{name}` must be {'a string' if kind is str else 'an object'}, or null.")
        return cls(clean_document(given["query"]), given.get("operationName") or None, given.get("variables") or {})


@dataclass(frozen=True)
class Operation:
    """Valid, and within the limits."""

    document: Document
    node: OperationDefinitionNode
    given: Parameters

    @classmethod
    async def prepare(cls, limits: Limits, given: Parameters) -> Self:
        started = time.perf_counter()
        prepared = await prepare(limits, given.query, given.operation_name, given.variables)
        await rest(started)
        return cls(*prepared, given)

    @property
    def is_subscription(self) -> bool:
        return self.node.operation == OperationType.SUBSCRIPTION

    async def answer(self, ctx: Context | Visitor | None, place: Place | None = None) -> Answer:
        """Runs a query or a mutation. The request's `place` grows to hold the answer."""
        started = time.perf_counter()
        executor = self._executor(ctx)
        await rest(started)
        if ctx is None:  # introspection, which is all work and no waiting
            result = await _settled(await asyncio.to_thread(executor.execute_operation))
        else:
            result = await _settled(executor.execute_operation())
            for field in self.document.root_fields(self.node):
                OPERATIONS.labels("graphql", field).observe(time.perf_counter() - started)
        check_length(ctx, characters := executor.length_with(result))
        if place:
            self._make_room(place, characters)
        return _format(result)

    def _make_room(self, place: Place, characters: int) -> None:
        if self.node.operation != OperationType.MUTATION:
            place.grow_to(characters)
        elif characters > ECHO * place.size:
            try:
                place.grow_to(characters)
            except AppError:  # which would ask the caller to do it again
                message = "The mutation took effect, but there is no room now for so long an answer. Select less."
                raise AppError(ErrorCode.LIMIT_EXCEEDED, message, limit=f"{PREFIX}MAX_REQUESTS_MB") from None

    async def answers(self, ctx: Context, credentials: Credentials) -> AsyncGenerator[Answer, None]:
        """Runs a subscription. An event is read only when the last was taken, so none pile up behind a slow reader."""
        with ctx.use(Rooms).streams.enter(ctx.caller):
            executor = self._executor(ctx)
            source = await _settled(create_source_event_stream(executor))
            if isinstance(source, ExecutionResult):
                raise InvalidDocument(source.errors or [])
            async with aclosing(source) as events:
                async for event in events:
                    await credentials.confirm(ctx)
                    ctx.forget_loaded()
                    of_event = cast("FastExecutor", executor.build_per_event_executor(event))
                    result = await _settled(execute_subscription_event(of_event))
                    check_length(ctx, characters := of_event.length_with(result))
                    with ctx.use(Rooms).sending(ctx.caller, characters):
                        yield _format(result)

    def _executor(self, ctx: Context | Visitor | None) -> FastExecutor:
        built = FastExecutor.build(
            schema,
            self.document.ast,
            context_value=ctx,
            raw_variable_values=self.given.variables,
            operation_name=self.given.operation_name,
            is_awaitable=optimized_is_awaitable,  # type: ignore[arg-type]
        )
        if isinstance(built, list):  # the variables did not fit
            raise InvalidDocument(built)
        assert isinstance(built, FastExecutor)
        built.most_characters = longest_answer(ctx)
        return built


async def _settled(value: Any) -> Any:
    return await value if isawaitable(value) else value


def _format(result: ExecutionResult) -> Answer:
    errors = {"errors": [format_error(error) for error in result.errors]} if result.errors else {}
    return {**errors, "data": result.data}
