"""What a server's tool answered, and how much of it a model may see."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from app.connectors.errors import Refused
from app.connectors.results import find_records, value_of
from app.core.errors import AppError
from app.core.limits import Limits
from app.core.suppression import Suppressions
from app.core.text.json_text import mended, texts_in_json

if TYPE_CHECKING:
    from mcp_types import CallToolResult

SHOWN_CHARACTERS = 40_000


@dataclass(frozen=True)
class Answer:
    value: Any
    """Text or JSON."""
    is_error: bool = False

    @classmethod
    def of(cls, limits: Limits, result: "CallToolResult") -> Self:
        value = value_of(result)
        try:
            limits.check_depth("result", value)
        except AppError:
            raise Refused("The tool ran, but its result nests too deeply to be read.") from None
        return cls(mended(value), result.is_error)

    def screened(self, suppressions: Suppressions, arguments: dict[str, Any]) -> tuple[str, str]:
        """The text to keep, which names nobody who was erased, and a note for the model on what it lacks."""
        notes = ["The tool reported an error."] if self.is_error else []
        value = self.value
        if suppressions.names_someone(*texts_in_json([arguments, value])):
            records = find_records(value) or []
            # With the name outside them, or in a bare list, the rest may be that person's own details.
            outside = texts_in_json([arguments, _envelope(value, records)])
            if not all(isinstance(each, dict) for each in records) or suppressions.names_someone(*outside):
                records = []
            value = [each for each in records if not suppressions.names_someone(*texts_in_json(each))] or ""
            notes.append(
                f"{'Part of the' if value else 'The'} result is withheld, as it is about someone who was erased."
            )
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if len(text) > SHOWN_CHARACTERS:
            notes.append(f"The result is cut off at {SHOWN_CHARACTERS:,} characters. Ask for less.")
        return text[:SHOWN_CHARACTERS].strip(), " ".join(notes) or ("" if text.strip() else "It returned nothing.")


def _envelope(value: Any, records: list[Any]) -> dict[str, Any]:
    return {name: each for name, each in value.items() if each is not records} if isinstance(value, dict) else {}
