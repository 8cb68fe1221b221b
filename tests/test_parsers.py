"""Our readers of bytes, each given sound input that has been damaged: it is read or refused, and never crashes."""

import io
import json
from contextlib import suppress
from uuid import UUID

from hypothesis import given, settings
from hypothesis import strategies as st
from joserfc.jwk import KeySet, OKPKey
from starlette.requests import Request

from app.api.documents import InvalidDocument, prepare
from app.api.multipart import Form
from app.core.errors import AppError, OperatorError
from app.core.ledger.lines import Lines
from app.core.ledger.service import deletion_of
from app.core.limits import Limits
from app.core.models import now
from app.core.paging import decode_cursor, encode_cursor
from app.files.reading.table import read_table
from app.imports.reading.export import Export
from app.privacy.receipts.signing import sign, verify_all
from app.settings import Settings
from tests.support.exports import claude, zipped
from tests.support.files import BOUNDARY, END, opening, part

SETTINGS = Settings()
quick = settings(max_examples=60)


@st.composite
def damaged(draw, sound):
    """With a few stretches replaced by other bytes, or by another stretch of it."""
    places = st.sampled_from(range(len(sound)))
    for start, other, length in draw(st.lists(st.tuples(places, places, st.integers(0, 8)), min_size=1, max_size=3)):
        new = draw(st.binary(max_size=length + 1) | st.just(sound[other : other + length]))
        sound = sound[:start] + new + sound[start + length :]
    return sound


async def parts_of(body, piece_bytes):
    pieces = iter([body[at : at + piece_bytes] for at in range(0, len(body), piece_bytes)])

    async def receive():
        return {"type": "http.request", "body": (piece := next(pieces, b"")), "more_body": bool(piece)}

    kind = f"multipart/form-data; boundary={BOUNDARY}".encode()
    form, found = Form(Request({"type": "http", "headers": [(b"content-type", kind)]}, receive)), []
    while await form.next_part():
        found.append(b"".join([piece async for piece in form.data()]))
    return found


@quick
@given(st.lists(st.sampled_from([b"\r\n", b"--", BOUNDARY[:-1].encode(), b"\0"])).map(b"".join), st.integers(1, 40))
async def test_a_file_arrives_whole_wherever_its_body_is_cut(content, piece_bytes):
    assert await parts_of(part("0", filename="a") + content + END, piece_bytes) == [content]


@quick
@given(damaged(opening("u1", "a.txt") + b"Hello." + END))
async def test_a_damaged_form_is_read_or_refused(body):
    with suppress(AppError):
        await parts_of(body, 50)


@quick
@given(damaged(b"query($n: Int = 3) { a: runs(first: $n) { edges { node { ...F } } } } fragment F on Run { id }"))
async def test_a_damaged_query_is_priced_or_refused(source):
    with suppress(AppError, InvalidDocument):
        await prepare(Limits(SETTINGS), source.decode(errors="replace"), None, {"n": [{}]})


@quick
@given(st.integers(0, 2**63 - 1) | st.uuids(), st.data())
def test_a_cursor_gives_its_key_back(key, data):
    cursor = encode_cursor(key)

    assert decode_cursor(cursor, type(key)) == key
    with suppress(AppError):
        decode_cursor(data.draw(damaged(cursor.encode())).decode(errors="replace"), type(key))


@quick
@given(damaged(zipped({"inner.zip": zipped({"conversations.json": [claude("Empty")]}, 0)}, 0)))
def test_a_damaged_zip_is_read_or_refused(source):
    with suppress(AppError):
        list(Export(SETTINGS, len(source), lambda _: source, by_line=False, facts_only=False, is_wanted=None).entries())


@quick
@given(damaged(b'Prices\nitem;cost\n"Rent;\nmonthly";900\n'))
def test_a_damaged_table_loses_no_letter(source):
    text = read_table(source := io.TextIOWrapper(io.BytesIO(source), "latin-1").read())

    assert [*filter(str.isalnum, text.table_header + text.pages[0])] == [*filter(str.isalnum, source)]


LINES, ENTRY = Lines(b"a secret"), deletion_of(UUID(int=1), now())


@quick
@given(damaged(LINES.write(ENTRY)))
def test_a_damaged_line_of_the_ledger_never_says_something_else(line):
    with suppress(OperatorError):
        assert LINES.write(LINES.read(line, "Line 1")) == LINES.write(ENTRY)


KEY, CLAIMS = OKPKey.generate_key("Ed25519", auto_kid=True), {"complete": False}


@quick
@given(damaged(json.dumps({"jws": sign(CLAIMS, KEY)}).encode()))
def test_a_damaged_receipt_never_says_something_else(source):
    with suppress(OperatorError):
        assert list(verify_all(source.decode(errors="replace"), KeySet([KEY])).values()) == [CLAIMS]
