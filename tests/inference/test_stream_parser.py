import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.inference.calls import ProviderError
from app.inference.chat import ChatRequest
from app.inference.stream import Assembly, Relay
from app.inference.text import clean
from tests.support.provider import DONE, delta, event

AWKWARD = [
    "<think>",
    "</think>",
    "<thi",
    " ",
    "\n",
    "\r",
    "a",
    "é",
    "\u2028",
    "\x85",
    "\0",
    "\ud83d",
    "\ude00",
    "data:",
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join)


def cut(draw, whole):
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=12)))
    return [whole[start:end] for start, end in pairwise([0, *cuts, len(whole)])]


def read(parts):
    """The completion, or None if it failed, and the pieces that were passed on."""
    pieces = []
    relay = Relay(pieces.append)
    assembly = Assembly(relay.add)
    for part in parts:
        assembly.feed(part)
    try:
        completion = ChatRequest([], (), None).parse(assembly.finish())
    except ProviderError:
        return None, pieces
    relay.finish(completion.text)
    return completion, pieces


@given(texts, st.lists(texts, max_size=3), st.sampled_from(["\n", "\r", "\r\n"]), st.data())
def test_any_chunking_gives_the_reply_that_would_have_come_whole(text, arguments, newline, data):
    calls = [{"id": f"c{n}", "function": {"name": "f", "arguments": each}} for n, each in enumerate(arguments)]
    chunks = [delta(content=piece) for piece in cut(data.draw, text)]
    chunks += [delta(tool_calls=[{"index": n, "id": f"c{n}", "function": {"name": "f"}}]) for n in range(len(calls))]
    for n in data.draw(st.permutations(range(len(calls)))):
        pieces = cut(data.draw, arguments[n])
        chunks += [delta(tool_calls=[{"index": n, "function": {"arguments": piece}}]) for piece in pieces]
    lines = [json.dumps(chunk, ensure_ascii=False, indent=0).replace("\n", "\ndata:") for chunk in chunks]
    stream = "\ufeff" + "".join(f"data: {line}\n: ping\n\n" for line in [*lines, "[DONE]"])

    streamed, pieces = read(cut(data.draw, stream.replace("\n", newline).encode(errors="backslashreplace")))

    whole, _ = read([json.dumps({"choices": [{"message": {"content": text, "tool_calls": calls}}]}).encode()])
    assert streamed == whole
    assert "".join(pieces) == (whole.text if whole else "")


KEYS = "choices delta content refusal tool_calls index id type function name arguments reasoning_details text error"
junk = st.recursive(
    st.none() | st.integers(0, 1) | st.floats() | st.sampled_from(["", "x", "reasoning.text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)


@given(st.lists(junk | st.builds(delta, content=junk, tool_calls=st.lists(junk), reasoning_details=st.lists(junk))))
def test_chunks_of_any_shape_give_a_reply_or_a_provider_error(chunks):
    completion, pieces = read([*map(event, chunks), DONE])
    assert completion is None or "".join(pieces) == completion.text


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (" <think>Hmm.</think>\nYes <think>", "Yes <think>"),
        ("<think>Cut off", ""),
        ("<thi", "<thi"),
        ("\ud83d\ude00 \ud83da\ude00\0\ud83d", "😀 \ufffda\ufffd\ufffd\ufffd"),
    ],
)
def test_thoughts_and_unstorable_characters_are_taken_out(written, text):
    assert clean(written) == text


@pytest.mark.parametrize(
    "marks",
    [
        [{"id": "a"}, {"id": "a"}, {"id": "b"}],
        [{"id": "a"}, {}, {"id": "b"}],
        [{"index": 0, "id": "a"}, {"index": 0, "id": ""}, {"index": 0, "id": "b"}],
        [{}, {}, {}],
    ],
)
def test_calls_are_told_apart_without_a_useful_index(marks):
    pieces = [{"name": "f", "arguments": '{"x"'}, {"arguments": ": 1}"}, {"name": "g", "arguments": {"y": 2}}]
    chunks = [delta(tool_calls=[{**mark, "function": piece}]) for mark, piece in zip(marks, pieces, strict=True)]

    calls = read([*map(event, chunks), DONE])[0].tool_calls

    assert [(call.name, call.arguments) for call in calls] == [("f", '{"x": 1}'), ("g", '{"y": 2}')]
    assert len({call.id for call in calls if call.id}) == 2
