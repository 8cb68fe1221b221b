"""Recalled memories as text for a prompt."""

import json
import re
from collections.abc import Iterable, Sequence

from app.core.errors import invalid
from app.core.models import now
from app.core.text.words import count_tokens
from app.files.models import File
from app.memory.models import Memory
from app.memory.recall import Hit

_LINE_BREAK = re.compile("[\x85\u2028\u2029]")  # those that JSON leaves as they are


def quote(text: str) -> str:
    """On one line and with no closing tag, so that it cannot pose as another memory or as an instruction."""
    return _LINE_BREAK.sub(" ", json.dumps(text, ensure_ascii=False)).replace("</", "<\\/")


def _line(memory: Memory) -> str:
    source = f"said by {quote(memory.speaker)}" if memory.speaker else memory.kind.lower()
    if memory.valid_from and memory.valid_from > now():
        source += f" from {memory.valid_from.date()}"
    if memory.valid_to:
        source += f" until {memory.valid_to.date()}"
    if memory.file_id:
        source += f" of {File.format_id(memory.file_id)}" + (f", page {memory.page}" if memory.page else "")
    return f"- [{memory.occurred_at.date()}, {source}, {Memory.format_id(memory.id)}] {quote(memory.text)}\n"


def within_budget(hits: Sequence[Hit], max_tokens: int | None) -> Sequence[Hit]:
    """The best hits whose lines fit. One that is too long is passed over, never cut."""
    if max_tokens is None:
        return hits
    if max_tokens < 1:
        raise invalid("`maxTokens` must be at least 1.")
    kept = []
    for hit in hits:
        if (cost := count_tokens(_line(hit.memory))) <= max_tokens:
            kept.append(hit)
            max_tokens -= cost
    return kept


def context_block(memories: Iterable[Memory]) -> str:
    """Oldest first, so that a model reads a change of mind in the order that it happened."""
    memories = sorted(memories, key=lambda memory: (memory.occurred_at, memory.id))
    return "".join(map(_line, memories))
