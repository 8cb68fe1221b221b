"""Checks on the size and shape of input, shared by every interface."""

import json
from collections.abc import Sized

from app.core.errors import AppError, ErrorCode, invalid
from app.settings import PREFIX, Settings

MAX_JSON_DEPTH = 32


class Limits:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def check(self, what: str, amount: int, setting: str) -> None:
        """Refuse an amount above the named setting."""
        limit = getattr(self.settings, setting)
        if amount > limit:
            name = PREFIX + setting.upper()
            message = f"{what} is over the limit of {limit:,} ({name}). Send less at a time, or raise the limit."
            raise AppError(ErrorCode.LIMIT_EXCEEDED, message, limit=name)

    def check_batch(self, field: str, items: Sized) -> None:
        if not items:
            raise invalid(f"`{field}` is empty. Send at least one item.")
        self.check(f"The number of `{field}`", len(items), "max_write_items")

    def check_limit(self, limit: int) -> None:
        self.check("`limit`", limit, "max_page_items")
        if limit < 1:
            raise invalid("`limit` must be at least 1.")

    def check_text(self, field: str, text: str, setting: str = "max_text_characters") -> None:
        self.check(f"The length of `{field}`", len(text), setting)
        if not text or text.isspace():
            raise invalid(f"`{field}` is blank. Give it some text.")

    def check_label(self, field: str, label: str | None) -> None:
        """For short text, such as a name or a title."""
        if label is not None:
            self.check_text(field, label, "max_label_characters")

    def check_metadata(self, field: str, value: object) -> None:
        if value is None:
            return
        try:
            encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError):
            raise invalid(
                f"`{field}` holds a value that JSON cannot carry, such as infinity or an unsent variable."
            ) from None
        self.check(f"The length of `{field}` as JSON", len(encoded), "max_metadata_characters")
        self.check_depth(field, value)

    def check_depth(self, field: str, value: object) -> None:
        if _nests_deeper(value, MAX_JSON_DEPTH):
            raise AppError(
                ErrorCode.LIMIT_EXCEEDED, f"`{field}` nests deeper than {MAX_JSON_DEPTH} levels. Flatten it."
            )


def _nests_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_deeper(child, levels - 1) for child in children)
