"""Wrong files and files past a limit."""

import asyncio
import io
import json
import zipfile

import pytest

from app.files.models import CHUNK_BYTES
from tests.support.client import failure
from tests.support.exports import chatgpt, imported, opening, reasons, send, start_import, tally, zipped
from tests.support.files import END, pdf, post_form, word

CHAT = [chatgpt("Bees", "I keep bees.")]
ZIP = zipped({"conversations.json": CHAT})


def with_directory(archive, offset, value):
    """Overwrites a field of the first member's entry in the zip's directory."""
    at = archive.index(b"PK\1\2") + offset
    return archive[:at] + value + archive[at + len(value) :]


def bomb():
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("conversations.json", "w") as file:
        for _ in range(65):
            file.write(b" " * 2**20)
    return saved.getvalue()


WRONG = {
    "empty": (b"", "is empty"),
    "a PDF": (pdf("Hello."), "neither a zip nor JSON"),
    "a Word file": (word("Hello."), "holds no conversations"),
    "other JSON": ({"name": "left-pad"}, "holds no conversations"),
    "Python's repr": (b"{'results': [{'memory': 'x'}]}", "not valid JSON"),
    "Latin-1": ('[{"text": "café"}]'.encode("latin-1"), "not UTF-8"),
    "Claude's manifest": ({"data_files": [{"category": "conversations", "export_url": "x"}]}, "Claude's manifest"),
    "Claude's login history": (zipped({"light_metadata/users.json": [{"text": "x"}]}), "holds no conversations"),
    "a truncated zip": (ZIP[:-30], "cut short"),
    "a truncated inner zip": (zipped({"Conversations_1.zip": ZIP[:-30]}), "cut short"),
    "an encrypted zip": (with_directory(ZIP, 8, b"\1"), "password"),
    "a zip that understates its size": (with_directory(ZIP, 24, b"\5\0\0\0"), "damaged"),
    "bzip2": (zipped({"conversations.json": CHAT}, zipfile.ZIP_BZIP2), "Deflate"),
}


@pytest.mark.parametrize("kind", WRONG)
async def test_a_wrong_file_is_refused_with_its_cause_and_nothing_is_kept(server, acme, kind):
    content, cause = WRONG[kind]

    error = await failure(start_import(acme.client, "u1", content))

    assert (error.code, cause in error.message) == ("INVALID_INPUT", True), error.message
    assert await server.sql("SELECT FROM imports WHERE org_id = $1", acme.id) == []


async def test_a_zip_bomb_is_refused_even_inside_another_zip(acme):
    for content in (packed := bomb(), zipped({"Conversations_1.zip": packed})):
        error = await failure(start_import(acme.client, "u1", content))

        assert error.extensions["limit"] == "FORGETWELL_MAX_IMPORT_ZIP_RATIO"


@pytest.mark.parametrize(
    ("start", "seconds", "refusal"),
    [(b"%PDF", 60, b"neither a zip nor JSON"), (b"[", 0.2, b"FORGETWELL_MAX_IMPORT_UPLOAD_SECONDS")],
)
async def test_a_wrong_or_stalled_file_is_refused_before_its_end(server, acme, monkeypatch, start, seconds, refusal):
    monkeypatch.setattr(server.runtime.settings, "max_import_upload_seconds", seconds)
    body = opening("u1") + start + bytes(2 * CHUNK_BYTES)
    head = (
        f"POST /graphql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {acme.client.key}\r\n"
        f"Content-Type: multipart/form-data; boundary={END[4:-4].decode()}\r\nContent-Length: {10**9}\r\n\r\n"
    )
    reader, writer = await asyncio.open_connection(server.http.base_url.host, server.http.base_url.port)
    writer.write(head.encode() + body)

    await asyncio.wait_for(reader.readuntil(refusal), 30)
    writer.close()


async def test_each_limit_is_named_when_it_is_passed(start_server):
    limits = {"bytes": 3 * CHUNK_BYTES, "item_bytes": 2_000, "members": 3, "unpacked_bytes": 500_000}
    server = await start_server(max_file_bytes=10, **{f"max_import_{name}": value for name, value in limits.items()})
    client = (await server.new_org()).client

    async def undeclared():
        yield opening("u1") + b"[" + bytes(3 * CHUNK_BYTES) + END

    async def limit_of(call):
        return (await failure(call)).extensions["limit"].removeprefix("FORGETWELL_MAX_IMPORT_")

    assert (await post_form(client, opening("u1") + bytes(4 * CHUNK_BYTES) + END)).status_code == 413
    assert await limit_of(send(client, undeclared())) == "BYTES"
    for limit, content in [
        ("MEMBERS", zipped({"a.zip": zipped(dict.fromkeys("abc", b""))})),
        ("MEMBERS", zipped({name * 60_000: b"" for name in "abcdefghijklmnopqrst"})),
        ("UNPACKED_BYTES", zipped({"conversations.json": bytes(500_001)})),
        ("ZIP_DEPTH", zipped({"a.zip": zipped({"b.zip": ZIP})})),
        ("ITEM_BYTES", [{"text": "x" * 200_000}]),
    ]:
        assert await limit_of(start_import(client, "u1", content)) == limit

    deep = b'{"mapping": ' + b"[" * 30_000 + b"]" * 30_000 + b"}"
    large = json.dumps(chatgpt("Large", *["Chatter."] * 50)).encode()
    ended = await imported(client, "u1", b"[" + b",".join([large, deep, json.dumps(CHAT[0]).encode()]) + b"]")
    assert (tally(ended), reasons(ended)) == ({"imported": 1, "failed": 2}, ["TOO_LARGE"] * 2)
