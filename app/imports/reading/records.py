"""The records of a JSON or JSON Lines file of any size, one at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import ijson
import regex

from app.core.fairness.pacing import share_interpreter
from app.core.text.json_text import mend_json
from app.files.reading.text import as_text
from app.imports.reading.items import Reason

PIECE_CHARACTERS = 2**16
MAX_DEPTH = 100
VALUE_BYTES = 8
"""What each value adds to a record's size, beside its text."""

_LISTS = ("results", "memories", "conversations")
"""An object with an array under one of these keys is only a wrapper around the records."""
# The end of a piece, if it may hold the start of an escape or of a pair of them.
_OPEN_ESCAPE = regex.compile(r"(?:\\+ud[89ab]\w\w)?\\+[^\\]{0,5}", regex.REVERSE | regex.IGNORECASE)
_OPENING, _CLOSING = ("start_map", "start_array"), ("end_map", "end_array")

Events = Iterator[tuple[str, Any]]


class Record(NamedTuple):
    value: Any
    """A `Reason`, for one that could not be read."""
    size: int


class NotJson(Exception):
    """Raised in place of the parser's own error, which quotes the file."""


class EndlessValue(Exception):
    """A single value is larger than a whole record may be, and the parser cannot pass over one."""


def read_records(file: IO[bytes], max_bytes: int, *, by_line: bool) -> Iterator[Record]:
    """Raises `UnicodeDecodeError` too. Read `by_line`, a bad line costs only itself."""
    text = as_text(file, newline="\n")
    first = text.readline(PIECE_CHARACTERS)
    if not by_line or first.lstrip().startswith("["):  # an array spans lines, whatever its file is called
        pieces: Iterator[str] = chain([first], iter(partial(text.read, PIECE_CHARACTERS), ""))
        yield from _records(_events(pieces, max_bytes), max_bytes)
        return
    for start in chain([first], iter(partial(text.readline, PIECE_CHARACTERS), "")):
        if start.isspace():
            continue
        pieces = _line(start, partial(text.readline, PIECE_CHARACTERS))
        try:
            yield from _records(_events(pieces, max_bytes), max_bytes)
        except (NotJson, EndlessValue) as error:
            yield Record(Reason.MALFORMED if isinstance(error, NotJson) else Reason.TOO_LARGE, VALUE_BYTES)
            for _ in pieces:
                pass


def _line(piece: str, read_more: Callable[[], str]) -> Iterator[str]:
    yield piece
    while not piece.endswith("\n") and (piece := read_more()):
        yield piece


def _events(pieces: Iterable[str], max_bytes: int) -> Events:
    """Escapes are mended before parsing, because the parser garbles half a surrogate pair or stops at it."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    held, unparsed, pieces = "", 0, iter(pieces)
    try:
        for first in pieces:
            # The parser starts an unfinished value again with each piece, so the pieces of a long one grow.
            piece = first + "".join(islice(pieces, unparsed // (16 * PIECE_CHARACTERS)))
            text = held + piece
            cut = escape.start() if (escape := _OPEN_ESCAPE.match(text)) else len(text)
            held = text[cut:]
            if mended := mend_json(text[:cut]):  # sending nothing would mean the end
                parser.send(mended.encode())
            unparsed = 0 if events else unparsed + len(piece)
            if unparsed > max_bytes or len(held) > PIECE_CHARACTERS:
                raise EndlessValue
            yield from events
            events.clear()
            share_interpreter()
        if mended := mend_json(held):
            parser.send(mended.encode())
        parser.close()
    except UnicodeDecodeError:
        raise
    except SystemError:  # at an integer of thousands of digits, ijson leaves an event that is not safe to read
        yield from events[:-1]
        raise NotJson from None
    except (ijson.JSONError, ValueError, ArithmeticError):
        yield from events  # the records before the fault are sound
        raise NotJson from None
    yield from events


def _records(events: Events, max_bytes: int) -> Iterator[Record]:
    for kind, value in events:
        if kind == "start_array":
            yield from _elements(events, max_bytes)
        elif kind == "start_map":
            yield from _unwrapped(events, max_bytes)
        else:
            yield _build(kind, value, events, max_bytes)


def _elements(events: Events, max_bytes: int) -> Iterator[Record]:
    for kind, value in events:
        if kind == "end_array":
            return
        yield _build(kind, value, events, max_bytes)


def _unwrapped(events: Events, max_bytes: int) -> Iterator[Record]:
    fields: dict[str, Any] = {}
    size, is_wrapper = 0, False
    for kind, key in events:
        if kind == "end_map":
            break
        kind, value = next(events)
        if key in _LISTS and kind == "start_array":
            is_wrapper = True
            yield from _elements(events, max_bytes)
            continue
        field = _build(kind, value, events, max_bytes - size)
        size += field.size + len(key)
        if size <= max_bytes:
            fields[key] = field.value
    if not is_wrapper:
        yield Record(fields, size) if size <= max_bytes else Record(Reason.TOO_LARGE, size)


def _build(kind: str, value: Any, events: Events, max_bytes: int) -> Record:
    """The value that this event starts. ijson's own builder has no limits, and a deep value exhausts it."""
    outermost: list[Any] = []
    open_values: list[Any] = [outermost]
    key, size = None, 0
    while True:
        size += VALUE_BYTES + len(value) if type(value) is str else VALUE_BYTES
        if kind == "map_key":
            key = value
        elif kind in _CLOSING:
            open_values.pop()
        else:
            parent = open_values[-1]
            if kind in _OPENING:
                open_values.append(value := {} if kind == "start_map" else [])
            elif type(value) is Decimal:
                value = number if math.isfinite(number := float(value)) else None
            if type(parent) is dict:
                parent[key] = value
            else:
                parent.append(value)
        depth = len(open_values) - 1
        if size > max_bytes or depth > MAX_DEPTH:
            while depth:
                kind, _ = next(events)
                depth += (kind in _OPENING) - (kind in _CLOSING)
            return Record(Reason.TOO_LARGE, max(size, max_bytes + 1))
        if not depth:
            return Record(outermost[0], size)
        kind, value = next(events)
