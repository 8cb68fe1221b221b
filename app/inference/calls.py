"""What passes along the gateway's chain of middleware."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.inference.models import Capability
from app.inference.policy import Route
from app.inference.stream import Relay

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Request(Protocol[T_co]):
    """One kind of request in the OpenAI wire format."""

    @property
    def path(self) -> str: ...

    def body(self, route: Route) -> dict[str, Any]:
        """Everything but the model and the routing terms, which the client adds."""

    def parse(self, body: dict[str, Any]) -> T_co:
        """Raises `ProviderError`."""


@dataclass(frozen=True, slots=True)
class Origin:
    """What a call is made for."""

    agent_id: UUID | None = None
    run_id: UUID | None = None


@dataclass(frozen=True)
class Call(Generic[T]):
    ctx: Context
    capability: Capability
    request: Request[T]
    attempts: int = 3
    target: str | None = None
    """When set, the call is refused if the binding has moved on to another model."""
    model: str | None = None
    """Another model at the binding's provider."""
    origin: Origin | None = None
    relay: Relay | None = None
    """When set, the reply is asked for as a stream."""


@dataclass(frozen=True, slots=True)
class Usage:
    """As far as the provider reports it. Only OpenRouter gives a cost, in its credits."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    model: str
    usage: Usage
    served_by: frozenset[str]
    """The case-folded names of the providers that OpenRouter says saw the request."""


Handler = Callable[[Call[T]], Awaitable[Answer[T]]]
Sender = Callable[[Call[T], Route], Awaitable[Answer[T]]]
"""A step past the policy check, which alone hands out a `Route`."""


class ProviderError(AppError):
    """Names the cause in our own words. A provider's error body can quote the prompt or the key."""

    def __init__(
        self, cause: str, *, status: int | None = None, transient: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(ErrorCode.PROVIDER_FAILED, f"The request to the model's provider {cause}.")
        self.status = status
        self.transient = transient
        self.retry_after = retry_after
        self.served_by: frozenset[str] = frozenset()
