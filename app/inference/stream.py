"""A streamed chat completion, put back together as the body that it would have been if sent whole."""

from collections.abc import Callable, Iterator
from io import StringIO
from typing import Any

from app.inference.text import Cleaner
from app.inference.wire import decode, dig, objects

_DONE = b"[DONE]"
_BROKEN: dict[str, Any] = {"error": {}}
_LAST_ONE_STANDS = ("model", "provider", "usage", "openrouter_metadata", "error")
_REASONING_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Relay:
    """Passes a reply's text on, so that the pieces add up to it."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self.passed = 0

    def add(self, piece: str) -> None:
        if piece:
            self.passed += len(piece)
            self._on_text(piece)

    def finish(self, text: str) -> None:
        """The rest: what was held back, a refusal, or all of a reply that came whole."""
        self.add(text[self.passed :])


class Events:
    """Splits server-sent events at CR and LF bytes only. A text decoder would also split at U+2028 inside JSON."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, part: bytes) -> Iterator[bytes]:
        """The data of each event that `part` completes."""
        lines = part.removeprefix(b"\n" if self._after_cr else b"").splitlines(keepends=True)
        self._after_cr = part.endswith(b"\r") if part else self._after_cr
        for piece in lines:
            self._line += piece
            if not piece.endswith((b"\r", b"\n")):
                break
            line, self._line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf"), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:"))
            elif not line:
                data, self._data = b"\n".join(self._data).strip(), []
                if data:
                    yield data


class Assembly:
    """Fed one attempt's bytes. They may be a stream or plain JSON, whichever was asked for."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.ended = False
        self._on_text = on_text
        self._events, self._cleaner = Events(), Cleaner()
        self._plain: bytearray | None = bytearray()
        self._body: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._message: dict[str, Any] = {"tool_calls": [], "reasoning_details": []}
        self._calls: dict[int | str, dict[str, Any]] = {}

    @property
    def complete(self) -> bool:
        """The reply is all here, though its usage may be still to come."""
        return self.ended or "finish_reason" in self._choice

    def feed(self, part: bytes) -> None:
        if self._plain is not None:
            self._plain += part
        for data in self._events.feed(part):
            self._plain = None
            if not self.ended:
                self._add_chunk({} if data == _DONE else decode(data) or _BROKEN)
                self.ended = data == _DONE or "error" in self._body or "error" in self._choice

    def finish(self) -> dict[str, Any]:
        self.feed(b"\n\n")  # the last event may lack its blank line
        if self._plain is not None and not self._plain.startswith(b":"):
            return decode(bytes(self._plain))
        message = _written(self._message) | {
            "tool_calls": [call | {"function": _written(call["function"])} for call in self._message["tool_calls"]],
            "reasoning_details": [*map(_written, self._message["reasoning_details"])],
        }
        choice = {"finish_reason": "stop" if self.ended else "error", **self._choice, "message": message}
        return self._body | {"choices": [choice]}

    def _add_chunk(self, chunk: dict[str, Any]) -> None:
        self._body |= {key: chunk[key] for key in _LAST_ONE_STANDS if chunk.get(key) not in (None, "")}
        for choice in objects(chunk.get("choices"))[:1]:
            self._choice |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
            delta = choice.get("delta")
            for key in ("content", "refusal"):
                if isinstance(piece := dig(delta, key), str):
                    _append(self._message, key, piece)
                    if key == "content" and self._on_text:
                        self._on_text(self._cleaner.feed(piece))
            for detail in objects(dig(delta, "reasoning_details")):
                self._add_reasoning(detail)
            for call in objects(dig(delta, "tool_calls")):
                self._add_call(call)

    def _add_reasoning(self, piece: dict[str, Any]) -> None:
        """A block's text comes in pieces, and then its signature, which is over the whole."""
        details = self._message["reasoning_details"]
        key = _REASONING_TEXT.get(str(piece.get("type")))
        if not (key and details and all(details[-1].get(name) == piece.get(name) for name in ("type", "index"))):
            details.append({})
        for name, value in piece.items():
            if name == key:
                _append(details[-1], name, value if isinstance(value, str) else "")
            elif not details[-1].get(name):
                details[-1][name] = value

    def _add_call(self, piece: dict[str, Any]) -> None:
        call = self._find_call(piece)
        call |= {key: piece[key] for key in ("id", "type", "extra_content") if piece.get(key) and key not in call}
        if name := dig(piece, "function", "name"):
            call["function"]["name"] = name
        if isinstance(arguments := dig(piece, "function", "arguments"), str):
            _append(call["function"], "arguments", arguments)
        elif arguments:
            call["function"]["arguments"] = arguments

    def _find_call(self, piece: dict[str, Any]) -> dict[str, Any]:
        """By index, else by id. Some servers give every call index 0, so a name under a new id starts a call too."""
        calls: list[dict[str, Any]] = self._message["tool_calls"]
        call_id, named = piece.get("id"), bool(dig(piece, "function", "name"))
        key = next((each for each in (piece.get("index"), call_id or None) if isinstance(each, int | str)), None)
        continued = calls[-1] if calls and not named else None
        call = continued if key is None else self._calls.get(key)
        if call is None or (named and call_id and call.get("id", call_id) != call_id):
            calls.append(call := {"function": {}})
            if key is not None:
                self._calls[key] = call
        return call


def _append(fields: dict[str, Any], key: str, piece: str) -> None:
    """Adding to a string would copy it for each piece."""
    if piece:
        if not isinstance(fields.get(key), StringIO):
            fields[key] = StringIO(newline="")
        fields[key].write(piece)


def _written(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value.getvalue() if isinstance(value, StringIO) else value for key, value in fields.items()}
