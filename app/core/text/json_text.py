"""The text inside JSON: finding all of it, and mending what text cannot hold: NUL, and half of a surrogate pair."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

import regex

from app.core.text.name_fields import full_names

ESCAPES = r"\\(?:(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w)(*SKIP)(*FAIL)|(?P<nul>u0000|u\{0+\})|(?P<half>ud[89a-f][0-9a-f]{2}))"
"""JSON and GraphQL spell these alike. Whole pairs and escaped backslashes match first, and are passed over."""

_IN_JSON = regex.compile(ESCAPES, regex.IGNORECASE)


def mend_escape(escape: regex.Match[str]) -> str:
    return {"nul": "", "half": "\ufffd", None: escape[0]}[escape.lastgroup]


def mend_json(source: str) -> str:
    return _IN_JSON.sub(mend_escape, source) if "\\u" in source else source


def mended(value: Any) -> Any:
    """Written as ASCII, NUL and half a surrogate pair are escapes, which can be mended."""
    return json.loads(mend_json(json.dumps(value)), parse_constant=str)


def texts_in_json(value: Any) -> list[str]:
    found: list[str] = []
    _gather([value], found)
    return found


def _gather(values: Iterable[Any], found: list[str]) -> None:
    for value in values:
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, dict):
            _gather(chain.from_iterable(value.items()), found)
            if len(strings := [child for child in value.values() if isinstance(child, str)]) > 1:
                found.append(" ".join(strings))  # a first and a last name are often two fields
                named = (f"{key}: {child}" for key, child in value.items() if _is_name(key, child))
                found += full_names("\n".join(named))
        elif isinstance(value, list):
            _gather(value, found)
        elif value is not None and not isinstance(value, bool):
            found.append(str(value))  # a phone number may be stored as a number


def _is_name(key: str, value: Any) -> bool:
    return isinstance(value, str) and key[-4:].lower() == "name"
