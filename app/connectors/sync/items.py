"""Finding the items in a tool's result, and putting one into words."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

from app.connectors.errors import Refused
from app.connectors.results import ID_FIELDS, find_records
from app.connectors.sync.sources import Source
from app.core.errors import AppError
from app.core.limits import Limits
from app.core.models import now
from app.core.text.json_text import mended, texts_in_json
from app.core.text.stretches import stretches
from app.files.reading.passages import PASSAGE_CHARACTERS

_TITLES = ("title", "subject", "name")
_CURSORS = ("nextCursor", "next_cursor", "nextPageToken", "next_page_token")
_TITLE_CHARACTERS = 200


@dataclass(frozen=True)
class Item:
    id: str | None
    """The source's. An item with none is known by its content."""
    title: str | None = None
    data: Any = None
    """Text or JSON. None if it could not be read."""
    occurred_at: datetime | None = None
    content: str = ""
    """What its fingerprint is taken of."""
    arguments: Any = None
    """Of the call that returned it. A person's notes often name them nowhere else."""

    @classmethod
    def of(cls, limits: Limits, item_id: str | None, title: str | None, data: Any, time: object = None) -> Self:
        with suppress(AppError, RecursionError):
            limits.check_depth("item", data)
            item_id, title, data = mended([item_id, title, data])
            content = json.dumps([item_id, title, data], sort_keys=True, ensure_ascii=False)
            if sum(map(len, filter(None, (item_id, title, *_lines(data))))) <= limits.settings.max_text_characters:
                return cls(item_id, title, data if any(_lines(data)) else None, _parse_time(time), content)
        return cls(mended(item_id))

    @property
    def key(self) -> str:
        return self.content if self.id is None else self.id

    def texts(self) -> list[str]:
        """All that an erasure would search, were it stored."""
        return texts_in_json([self.id, self.title, self.data, self.arguments]) + self.passages()

    def passages(self) -> list[str]:
        """Each has the title, so that it can be understood alone."""
        text, title = "\n".join(_lines(self.data)), (self.title or "")[:_TITLE_CHARACTERS]
        pieces = filter(None, (text[start:stop].strip() for start, stop in stretches(text, PASSAGE_CHARACTERS)))
        return [piece if title in piece else f"{title}\n{piece}" for piece in pieces]


def _lines(value: Any, label: str = "") -> Iterator[str]:
    match value:
        case dict():
            for name, child in value.items():
                yield from _lines(child, f"{label} {name}".lstrip())
        case list():
            for child in value:
                yield from _lines(child, label)
        case _ if text := "" if value is None else str(value).strip():
            yield f"{label}: {text}" if label else text


def _parse_time(given: object) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(given))
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return min(moment, now()) if moment.year > 1 else None
    return None


def dig(value: Any, path: str) -> Any:
    """What lies at a path such as `data.contacts`, or None."""
    if isinstance(value, dict) and path in value:  # a name may have a dot in it
        return value[path]
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _label(value: Any, path: str | None, usual: Sequence[str]) -> str | None:
    found = (dig(value, each) for each in ([path] if path else usual))
    return next((str(each) for each in found if type(each) in (str, int) and each != ""), None)


def next_cursor(source: Source, result: Any) -> str | None:
    """As JSON, so that a number goes back as a number."""
    found = (dig(result, path) for path in ([source.next_cursor_path] if source.next_cursor_path else _CURSORS))
    return next((json.dumps(each) for each in found if each), None)


def records_in(source: Source, result: Any) -> list[Any] | None:
    """None if the result is one thing, rather than a list of them."""
    if source.items_path:
        found = dig(result, source.items_path)
        if not isinstance(found, list):  # taking it for an empty list would retire every item
            raise Refused("A tool's result has no list at its `itemsPath`.")
        return found
    return None if source.id_path and _label(result, source.id_path, ()) else find_records(result)


def item_of(limits: Limits, source: Source, record: Any, default_id: str | None = None) -> Item:
    data = {path: dig(record, path) for path in source.fields} if source.fields and type(record) is dict else record
    item_id = _label(record, source.id_path, ID_FIELDS) or default_id
    title = _label(record, source.title_path, ()) or _label(data, None, _TITLES)
    item = Item.of(limits, item_id, title, data, source.time_path and dig(record, source.time_path))
    return replace(item, arguments=source.arguments)
