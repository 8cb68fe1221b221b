"""Cutting what was said into exchanges that a small model can read at one go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from app.core.text.stretches import stretches
from app.knowledge.learning.models import Voice

MOST_PARTS = 20
CONTEXT_CHARACTERS = 600
"""How much a model is shown of a text that only gives context."""


@dataclass(frozen=True)
class Piece:
    """A text, and the one row that holds it."""

    voice: Voice
    text: str
    message_id: UUID | None = None
    memory_id: UUID | None = None
    passage_id: UUID | None = None
    tool: str | None = None


def cut(pieces: Iterable[Piece], characters: int) -> Iterator[list[dict[str, Any]]]:
    """The columns of each exchange's parts. A stretch with nothing to learn from makes no exchange."""
    parts: list[dict[str, Any]] = []
    size = count = 0
    for piece in pieces:
        columns = {name: value for name, value in vars(piece).items() if name != "text"}
        for start, stop in stretches(piece.text, characters) if piece.voice.teaches else [(0, None)]:
            if piece.voice is not Voice.RECALLED:  # kept, but never sent
                length = min(len(piece.text), CONTEXT_CHARACTERS) if stop is None else stop - start
                if count and (size + length > characters or count == MOST_PARTS):
                    yield from _if_it_teaches(parts)
                    parts, size, count = [], 0, 0
                size, count = size + length, count + 1
            parts.append(columns | {"position": len(parts), "start": start, "stop": stop})
    yield from _if_it_teaches(parts)


def _if_it_teaches(parts: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    if any(part["voice"].teaches for part in parts):
        yield parts
