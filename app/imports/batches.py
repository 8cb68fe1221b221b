"""Getting an export's items ready to store. None of this needs the database."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from app.conversations.service import NewMessage
from app.core.context import Context
from app.core.errors import AppError
from app.core.fairness.pacing import share_interpreter
from app.core.suppression import Suppressions
from app.core.text.json_text import texts_in_json
from app.core.text.stretches import breaks_after, stretches
from app.imports.analysis import Analysis, ItemTexts, Texts
from app.imports.models import Import
from app.imports.reading.export import Entry, Export
from app.imports.reading.items import LeftOut, Note, Reason, Thread
from app.memory.storing import check_fields

BATCH_ROWS = 500
BATCH_BYTES = 2**22
"""A transaction's worth. The space's other writers, and an erasure, wait for one."""

_GAPS = breaks_after(r"\n", r"\s", r"\W")
_PLAIN_ID = re.compile(r"[!-~]{1,100}")


@dataclass
class ReadyMessage:
    message: NewMessage
    said_at: datetime
    hash: bytes
    terms: list[int] = field(default_factory=list)
    words: int = 0


@dataclass
class Ready:
    """An entry and its fate so far: it is to be stored unless it has a `reason` or `is_suppressed`."""

    entry: Entry
    reason: Reason | None = None
    is_suppressed: bool = False
    hash: bytes = b""
    key: str = ""
    title: str | None = None
    messages: list[ReadyMessage] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    entries_before: int
    items: list[Ready]
    progress: float
    checked_against: Suppressions
    texts: Texts

    def complete(self, analyses: list[Analysis]) -> None:
        """With the analysis of its `texts`."""
        for ready, analysis in zip(self.items, analyses, strict=True):
            ready.is_suppressed |= analysis.names_someone
            for message, terms, words in zip(ready.messages, analysis.terms, analysis.words, strict=True):
                message.terms, message.words = terms, words


class Batcher:
    """Blocks. It takes up after the entries that the import has counted."""

    def __init__(self, ctx: Context, row: Import, ref: str | None, export: Export) -> None:
        self._settings, self._limits, self._keys = ctx.settings, ctx.limits, ctx.caller.keys
        self._row, self._ref, self._export = row, ref, export
        self._taken = row.entries_done
        self._entries = islice(export.entries(), self._taken, None)

    def take(self, suppressions: Suppressions) -> Batch | None:
        items, rows, size = [], 0, 0
        for entry in self._entries:
            items.append(ready := self._prepare(entry))
            rows, size = rows + max(1, len(ready.messages)), size + entry.size
            if rows >= BATCH_ROWS or size >= BATCH_BYTES:
                break
        self._taken += len(items)
        return self._batch(self._taken - len(items), items, self._export.progress, suppressions) if items else None

    def check_again(self, batch: Batch, suppressions: Suppressions) -> Batch:
        return self._batch(batch.entries_before, batch.items, batch.progress, suppressions)

    def _batch(self, entries_before: int, items: list[Ready], progress: float, suppressions: Suppressions) -> Batch:
        texts = []
        for ready in items:
            said = [(each.message.text, each.said_at) for each in ready.messages]
            searched = set[str]()
            if not isinstance(item := ready.entry.item, Reason):
                ready.is_suppressed = self._predates_erasure(item, suppressions)
                searched = self._searched(item, ready) if suppressions.hashed_forms else searched
            texts.append(ItemTexts(said, searched))
        return Batch(entries_before, items, progress, suppressions, Texts(texts, suppressions.hashed_forms))

    def _predates_erasure(self, item: Thread | Note, suppressions: Suppressions) -> bool:
        return bool(self._ref and suppressions.predates_erasure(self._row.client_id, self._ref, item.occurred_at))

    def _searched(self, item: Thread | Note, ready: Ready) -> set[str]:
        """All that would be stored, as an erasure's search would see it."""
        share_interpreter()
        stored = item.raw if isinstance(item, Thread) else [item.text, item.tags, item.meta]
        said = (each.message.text for each in ready.messages)
        return {self._ref or "", ready.title or "", *said, *texts_in_json(stored)}

    def _prepare(self, entry: Entry) -> Ready:
        try:
            if isinstance(entry.item, Reason):
                raise LeftOut(entry.item)
            return self._thread(entry, entry.item) if isinstance(entry.item, Thread) else self._note(entry, entry.item)
        except LeftOut as left_out:
            return Ready(entry, left_out.reason)

    def _thread(self, entry: Entry, thread: Thread) -> Ready:
        if not (messages := list(self._messages(thread))):
            raise LeftOut(Reason.MALFORMED if thread.has_unknown_parts else Reason.EMPTY)
        source_id = thread.source_id if _PLAIN_ID.fullmatch(thread.source_id) else None
        key = f"{thread.vendor}:{source_id or self._hash(thread.source_id, thread.occurred_at, messages[0].hash).hex()}"
        title = next(_pieces(thread.title.strip(), self._settings.max_label_characters), None)
        return Ready(entry, hash=self._hash(self._row.own_space_id, key), key=key, title=title, messages=messages)

    def _messages(self, thread: Thread) -> Iterator[ReadyMessage]:
        times = (turn.occurred_at for turn in thread.turns)
        said_at: datetime = thread.occurred_at or next(filter(None, times), self._row.created_at)
        for place, turn in enumerate(thread.turns):
            said_at = turn.occurred_at or said_at
            for number, text in enumerate(_pieces(turn.text, self._settings.max_text_characters)):
                share_interpreter()
                yield ReadyMessage(
                    NewMessage(text, turn.role, occurred_at=said_at),
                    said_at,
                    self._keys.hash("imported message", f"{turn.source_id or place}\0{number}\0{text}"),
                )

    def _note(self, entry: Entry, note: Note) -> Ready:
        try:
            check_fields(self._limits, "", vars(note))
        except AppError:
            raise LeftOut(Reason.TOO_LARGE) from None
        space_id = self._row.own_space_id if note.is_personal else self._row.space_id
        identity = note.source_id or [note.occurred_at, note.tags, note.meta]
        return Ready(entry, hash=self._hash(space_id, self._row.end_user_id, note.text, identity))

    def _hash(self, *identity: object) -> bytes:
        return self._keys.hash("imported item", json.dumps(identity, sort_keys=True, default=str))


def _pieces(text: str, longest: int) -> Iterator[str]:
    """Cut between lines where it can be, and else between words. None is blank."""
    return (piece for start, stop in stretches(text, longest, _GAPS) if (piece := text[start:stop]).strip())
