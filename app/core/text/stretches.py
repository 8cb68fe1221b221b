"""Cutting a long text where it hurts least."""

import re
from collections.abc import Iterator, Sequence


def breaks_after(*marks: str) -> list[re.Pattern[str]]:
    """From regular expressions, the best place to cut first."""
    return [re.compile(f".*{mark}", re.DOTALL) for mark in marks]


_SENTENCES = breaks_after(r"\n", r"\. ", "。", r"\? ", "! ", " ")


def stretches(text: str, longest: int, breaks: Sequence[re.Pattern[str]] = _SENTENCES) -> Iterator[tuple[int, int]]:
    """Starts and stops that cover the text. Each stretch ends at the last of the best breaks in its second half."""
    start = 0
    while (end := start + longest) < len(text):
        stop = next((found.end() for each in breaks if (found := each.match(text, start + longest // 2, end))), end)
        yield start, stop
        start = stop
    yield start, len(text)
