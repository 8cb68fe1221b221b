"""Reading and writing JSON, without the two things that text cannot hold: NUL, and half of a surrogate pair."""

import json
from typing import Any

import regex
from pydantic_core import to_json

from app.core.errors import invalid
from app.core.text.json_text import ESCAPES, mend_escape, mend_json

_IN_GRAPHQL = regex.compile(rf'"""(?:[^"\\]++|\\"""|\\|"(?!""))*+(?:""")?|{ESCAPES}', regex.IGNORECASE)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def read_json(text: str, what: str) -> Any:
    try:
        return json.loads(mend_json(text), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise invalid(f"{what} is not valid JSON: {error}.") from None


def write_json(value: Any) -> bytes:
    """Straight to bytes: as one string, an answer would take up to four times the memory."""
    return to_json(value)


def clean_document(source: str) -> str:
    return _IN_GRAPHQL.sub(mend_escape, source) if "\\u" in source else source
