"""What an attempt used and cost, as a usage record."""

from collections.abc import Sequence
from typing import Any

from app.audit.meter import new_record
from app.audit.models import UsageKind
from app.audit.origin import Origin
from app.core.text.words import count_tokens, count_words
from app.inference.bindings import Binding, Platform
from app.inference.calls import Attempt, Call, T


def account_for(platform: Platform, call: Call[T], binding: Binding, attempt: Attempt) -> dict[str, Any]:
    """A provider may charge for a reply that breaks off and so reports nothing. An estimate stands in for it."""
    sent, usage = () if attempt.declined else call.request.texts, attempt.usage
    input_tokens, output_tokens = (
        usage.input_tokens or _estimate(sent),
        usage.output_tokens or _estimate(attempt.written),
    )
    cost = usage.cost
    if cost is None and binding.prices:
        cost = binding.prices.cost_of(input_tokens, output_tokens)
    elif cost is None and (attempt.declined or platform.is_local(binding)):
        cost = 0
    return new_record(call.ctx.caller, UsageKind.MODEL_CALL, call.origin or Origin()) | {
        "input_words": sum(map(count_words, sent)),
        "output_words": sum(map(count_words, attempt.written)),
        "capability": call.capability,
        "provider": binding.provider,
        "model": attempt.model,
        "succeeded": attempt.answered,
        "duration_ms": attempt.duration_ms,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "estimated": (input_tokens, output_tokens) != (usage.input_tokens or 0, usage.output_tokens or 0),
        "cost": cost,
    }


def _estimate(texts: Sequence[str]) -> int:
    return sum(map(count_tokens, texts))
