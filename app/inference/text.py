"""Turning what a model wrote into a reply's text, with the same result however it is cut into pieces."""

import re

# Left in the text by servers that have no parser for a model's reasoning.
_OPEN, _CLOSE = "<think>", "</think>"
_THOUGHTS = re.compile(rf"\s*(?:{_OPEN}.*?{_CLOSE}\s*)*", re.DOTALL)


class Cleaner:
    """Drops the blanks and thoughts that a text opens with, and holds back whatever the next piece could change."""

    def __init__(self) -> None:
        self._held = ""
        self._begun = False

    def feed(self, piece: str, *, last: bool = False) -> str:
        text, self._held = self._held + piece, ""
        if not self._begun:
            text = _THOUGHTS.sub("", text, count=1)
            if text.startswith(_OPEN):
                self._held = _OPEN + text.removeprefix(_OPEN)[-len(_CLOSE) :]
                return ""
            if _OPEN.startswith(text) and not last:
                self._held = text
                return ""
            self._begun = True
        if "\ud800" <= text[-1:] <= "\udbff" and not last:  # the first half of a surrogate pair
            text, self._held = text[:-1], text[-1]
        return storable(text)


def clean(text: str) -> str:
    return Cleaner().feed(text, last=True)


def storable(text: str) -> str:
    """Joins surrogate pairs, and replaces what Postgres refuses: NUL and lone surrogates."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").replace("\0", "\ufffd")
