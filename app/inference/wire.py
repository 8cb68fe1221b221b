"""Reading a provider's JSON, in which anything may be missing or of another type."""

import json
from contextlib import suppress
from typing import Any


def decode(content: bytes) -> dict[str, Any]:
    """Empty for anything but a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(content), dict):
            return body
    return {}


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
