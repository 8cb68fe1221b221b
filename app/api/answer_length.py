"""How long an answer may be, on any interface."""

from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.tenancy.signin.service import Visitor

KEYLESS_CHARACTERS = 1_000_000
"""Enough for the whole schema. Such an answer is in nobody's room."""


def longest_answer(ctx: Context | Visitor | None) -> int:
    return getattr(ctx.settings, _setting(ctx)) if isinstance(ctx, Context) else KEYLESS_CHARACTERS


def check_length(ctx: Context | Visitor | None, characters: int) -> None:
    if isinstance(ctx, Context):
        ctx.limits.check("The answer's length", characters, _setting(ctx))
    elif characters > KEYLESS_CHARACTERS:
        message = f"With no key, an answer may have {KEYLESS_CHARACTERS:,} characters. Select less, or send a key."
        raise AppError(ErrorCode.LIMIT_EXCEEDED, message)


def _setting(ctx: Context) -> str:
    is_lower = ctx.caller.token and ctx.settings.max_end_user_answer_characters < ctx.settings.max_answer_characters
    return "max_end_user_answer_characters" if is_lower else "max_answer_characters"
