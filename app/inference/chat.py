"""Chat completions, on the wire."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from app.core.errors import invalid
from app.inference.calls import ProviderError, Usage
from app.inference.models import Provider
from app.inference.policy import Route

# Left in the text by servers that have no parser for a model's reasoning.
_THINKING = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NO_TEXT = {"length": "used up the model's output limit", "content_filter": "was stopped by a content filter"}


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class RequestedCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tool_calls: Sequence[RequestedCall] = ()
    echo: Any = None
    """What must go back, as the `echo` of the assistant's message, with the results of its tool calls."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    tool_calls: Sequence[RequestedCall]
    echo: Any
    model: str
    usage: Usage


class ChatRequest:
    path = "chat/completions"

    def __init__(
        self, messages: Sequence[Mapping[str, Any]], tools: Sequence[ToolSpec], max_output_tokens: int | None
    ) -> None:
        self._messages = [_rebuild_message(message) for message in messages]
        self._tools = tools
        self._max_output_tokens = max_output_tokens

    def body(self, route: Route) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": self._messages}
        is_openai = route.binding.provider is Provider.OPENAI
        if self._tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
                }
                for tool in self._tools
            ]
        if self._max_output_tokens:
            body["max_completion_tokens" if is_openai else "max_tokens"] = self._max_output_tokens
        if is_openai:
            body["store"] = False  # left out, the account decides; sent to Google, it is an error
        if route.denies_collection:
            body["plugins"] = [{"id": "web", "enabled": False}]  # an account can have it on by default
        return body

    def parse(self, body: dict[str, Any]) -> Completion:
        match body.get("choices"):
            case [{"finish_reason": "error"}, *_] | [{"error": dict()}, *_]:
                raise ProviderError("failed part-way through the reply", transient=True)
            case [{"message": {"tool_calls": [_, *_] as calls} as message}, *_]:
                content = message.get("content")
                return Completion(_clean(content) if isinstance(content, str) else "", [*map(_parse_call, calls)])
            case [{"message": {"content": str(content)}}, *_] if (text := _clean(content)).strip():
                return Completion(text)
            case [{"message": {"refusal": str(text)}}, *_] if text.strip():
                return Completion(_clean(text))
            case [{"finish_reason": str(reason)}, *_] if reason in _NO_TEXT:
                raise ProviderError(f"{_NO_TEXT[reason]} before any text came")
        raise ProviderError("was answered with no text", transient=True)


def _parse_call(call: object) -> RequestedCall:
    match call:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": str(arguments)}}:
            return RequestedCall(*(_UNSTORABLE.sub("\ufffd", part) for part in (call_id, name, arguments)))
    raise ProviderError("was answered with a malformed tool call", transient=True)


def _clean(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", _THINKING.sub("", text))


def _rebuild_message(message: Mapping[str, Any]) -> dict[str, Any]:
    """Only known keys are copied, so nothing can ride along that the policy does not cover."""
    content = message["content"]
    rebuilt = {
        "role": message["role"],
        "content": content if isinstance(content, str) else [*map(_rebuild_part, content)],
    }
    if "tool_call_id" in message:
        rebuilt["tool_call_id"] = message["tool_call_id"]
    if calls := message.get("tool_calls"):
        rebuilt["content"] = content or None
        rebuilt["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["arguments"]}}
            for call in calls
        ]
    return rebuilt


def _rebuild_part(part: Mapping[str, Any]) -> dict[str, Any]:
    match part:
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": {"url": str(url)}} if url.startswith("data:image/"):
            return {"type": "image_url", "image_url": {"url": url}}
    # A model server would fetch a remote image itself, and OpenRouter gives files to a third party to parse.
    raise invalid("A message to a model can hold only text, and images as data URLs.")
