"""Reading JSON out of whatever a model wrote: with prose, fences or its thinking around it, or cut off."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from app.inference.text import storable

MOST_STARTS = 50
"""Bounds the work that a reply full of brackets can cause."""

_THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r"[{\[]")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\],]', re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
_CLOSING = {"{": "}", "[": "]"}


def find_list(reply: str, key: str) -> tuple[list[Any], bool] | None:
    """The list under `key`, or else a bare list of objects or texts, and whether it came whole.

    Of several the last counts, since a model may repeat the form that it was shown before it answers.
    """
    keyed, bare = None, None
    for value, is_whole in _values(_THINKING.sub("", reply)):
        match {name.lower(): each for name, each in value.items()} if isinstance(value, dict) else value:
            case dict(fields) if key in fields:
                items = fields[key] if isinstance(fields[key], list) else [fields[key]] if fields[key] else []
                keyed = (items, is_whole) if items or keyed is None else keyed
            case [dict() | str(), *_]:
                bare = value, is_whole
            case [] if reply.strip("`json \n") == "[]":
                bare = [], True
    return keyed or bare


def text_of(value: object) -> str:
    """On one line, or empty for anything but text and numbers."""
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    return " ".join(storable(str(value)).split()) if is_text else ""


def number_of(value: object) -> int | None:
    """Also from `"3"` and `"#3"`."""
    found = re.fullmatch(r"\D{0,8}([0-9]{1,4})(\.0)?\D?", text_of(value))
    return int(found[1]) if found else None


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _values(text: str) -> Iterator[tuple[Any, bool]]:
    at = 0
    for _ in range(MOST_STARTS):
        if not (opening := _OPENING.search(text, at)):
            return
        written, is_whole = _balanced(text, opening.start())
        at = opening.end()
        with suppress(ValueError, RecursionError):
            yield json.loads(_TRAILING_COMMA.sub(r"\1", written), strict=False), is_whole
            if not is_whole:
                return
            at = opening.start() + len(written)
            continue
        if written.startswith('{"') or written[1:].lstrip().startswith('"'):
            # Broken JSON, whose inner lists must not be taken for the answer.
            at = opening.start() + len(written) if is_whole else len(text)


def _balanced(text: str, start: int) -> tuple[str, bool]:
    """The value that opens at `start`. If the text ends first, as far as the last whole item of its first list."""
    open_ones: list[str] = []
    end, closing = len(text), ""
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark in _CLOSING:
            open_ones.append(_CLOSING[mark])
            continue
        if mark in ("}", "]"):
            open_ones.pop()
            if not open_ones:
                return text[start : token.end()], True
        ends_item = mark in ("}", "]") or (len(mark) > 1 and mark.endswith('"') and not mark.endswith('\\"'))
        if ends_item and (open_ones in (["]"], ["}", "]"]) or (open_ones == ["}"] and mark == "]")):
            end, closing = token.end(), "".join(reversed(open_ones))
    return text[start:end] + closing, False
