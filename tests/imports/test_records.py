"""The streaming reader against the standard library's, and the vendors' readers against any JSON at all."""

import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.text.json_text import mend_json
from app.imports.reading import records
from app.imports.reading.export import Export, check_start
from app.settings import Settings

TEXT = st.text(st.sampled_from(["a", "u", "d", "8", "\\", '"', "\0", "\n", "é", "🪁", "\ud83e", "\udc3e"]), max_size=12)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
FIELDS = """mapping current_node parent message author role content parts text create_time chat_messages uuid sender
    parent_message_uuid attachments docs memory_files project_memories memory tags metadata created_at user_id"""
SETTINGS = Settings()


def values(keys):
    return st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4))


@settings(max_examples=60)
@given(st.lists(values(TEXT), max_size=3), st.integers(40, 60), st.booleans())
def test_records_are_the_same_wherever_the_file_is_cut(items, piece, by_line):
    items = [{"text": item} for item in items] or [{}]
    source = "\n".join(map(json.dumps, items)) if by_line else json.dumps(items)

    with patch.object(records, "PIECE_CHARACTERS", piece):
        found = list(records.read_records(io.BytesIO(source.encode()), 10**6, by_line=by_line))

    assert [record.value for record in found] == json.loads(mend_json(json.dumps(items)))


def test_a_pair_of_escapes_survives_a_cut_at_each_place():
    for padding in range(30):
        text = "x" * (records.PIECE_CHARACTERS - padding) + "\\🪁🪁\n"

        [record] = records.read_records(io.BytesIO(json.dumps([text]).encode()), 10**6, by_line=False)

        assert record.value == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_says_how_a_file_is_read(encoding):
    source = ("\ufeff" * ("16" in encoding) + '{"text": "Zoë"}\r\n{"text": "🪁"}\r\n').encode(encoding)

    check_start(source)
    export = Export(SETTINGS, len(source), lambda _: source, by_line=True, facts_only=False, is_wanted=None)

    assert [entry.item.text for entry in export.entries()] == ["Zoë", "🪁"]


def test_an_endless_number_costs_only_its_line():
    source = b'{"a": 1}\n{"a": %b}\n{"a": 3}' % (b"2" * 5_000)

    found = records.read_records(io.BytesIO(source), 10**6, by_line=True)

    assert [record.value for record in found] == [{"a": 1}, "MALFORMED", {"a": 3}]


@settings(max_examples=60)
@given(st.dictionaries(keys := st.sampled_from(FIELDS.split()), values(keys), max_size=5))
def test_no_record_stops_the_reading(record):
    source = json.dumps([record]).encode()

    export = Export(SETTINGS, len(source), lambda _: source, by_line=False, facts_only=False, is_wanted=None)

    assert list(export.entries())
