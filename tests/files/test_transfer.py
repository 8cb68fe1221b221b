import asyncio
import json
import random
import tempfile
from datetime import timedelta
from urllib.parse import unquote

import httpx
import pytest
import time_machine

from app.core.models import now
from app.files.models import CHUNK_BYTES
from app.files.service import begin_file
from app.files.uploads import discard_uploads
from app.tenancy.scope import Scope
from tests.support.client import eventually, failure
from tests.support.files import END, UPLOAD, get_file, names, opening, part, png, post_form, send, upload

BIG = random.Random(5).randbytes(2 * CHUNK_BYTES + 17)


async def stored(server, org):
    return await server.sql("SELECT FROM files WHERE org_id = $1", org.id)


@pytest.mark.parametrize("content", [b"", b"\r\n--cut-here\r\n", BIG[:CHUNK_BYTES], BIG], ids=len)
async def test_the_bytes_come_back_exactly_and_pass_through_no_temporary_file(server, acme, monkeypatch, content):
    monkeypatch.delattr(tempfile, "TemporaryFile")

    file = await upload(acme.client, "u1", "data.bin", content)

    assert (file["size"], (await server.http.get(file["downloadUrl"])).content) == (len(content), content)
    assert (await server.http.head(file["downloadUrl"])).headers["content-length"] == str(len(content))


async def test_nothing_of_a_file_is_readable_in_the_database_the_link_or_the_log(server, acme, logs):
    file = await upload(acme.client, "u1", "quillport.txt", "Brenn visited Quillport.", observe=True)

    rows = [await server.sql(f"TABLE {table}") for table in ("files", "file_chunks", "file_passages")]
    seen = repr([[tuple(row) for row in table] for table in rows]) + file["downloadUrl"] + logs.getvalue()
    assert "uillport" not in seen
    assert file["id"][4:] not in file["downloadUrl"]


async def test_a_file_is_one_end_users(client):
    await upload(client, "u1", "mine.txt", "Private.")

    assert (await failure(upload(client, {}, "whose.txt", "x"))).code == "END_USER_REQUIRED"
    assert await names(client, "u1") == await names(client.pinned("u1")) == ["mine.txt"]


async def test_a_link_dies_with_time_with_its_key_and_with_its_file(server, acme):
    async def status(path):
        return (await server.http.get(path)).status_code

    file = await upload(acme.client, "u1", "a.png", png())
    path = file["downloadUrl"]
    client_id = (await acme.client.call("{ viewer { apiClient { id } } }"))["apiClient"]["id"]
    spare = await acme.admin.mutate("apiKeyCreate", "key apiKey { id }", apiClientId=client_id)
    spare_path = (await get_file(acme.client.with_key(spare["key"]), file))["downloadUrl"]
    assert [await status(each) for each in (path, spare_path)] == [200, 200]

    altered = [path[:-1] + ("0" if path[-1] != "0" else "1"), path[:41], "/files/x", f"/files/{'0' * 32}{path[39:]}"]
    assert {await status(each) for each in altered} == {404}
    with time_machine.travel(now() + timedelta(seconds=301)):
        assert await status(path) == 404
    await acme.admin.mutate("apiKeyRevoke", "__typename", id=spare["apiKey"]["id"])
    assert [await status(each) for each in (path, spare_path)] == [200, 404]
    await acme.client.mutate("fileDelete", "deletedId", id=file["id"])
    assert await status(path) == 404


async def test_a_download_that_loses_its_file_part_way_is_not_taken_for_whole(server, acme, logs):
    file = await upload(acme.client, "u1", "a.bin", BIG)
    await server.sql("DELETE FROM file_chunks WHERE org_id = $1 AND number > 0", acme.id)

    with pytest.raises(httpx.RemoteProtocolError):
        await server.http.get(file["downloadUrl"])
    assert "error" not in logs.getvalue()


async def test_a_name_is_safe_in_the_header(server, acme):
    file = await upload(acme.client, "u1", '../up/résumé\u202e\\"; x=%0d%0a 森.png', png())

    plain, exact = (await server.http.get(file["downloadUrl"])).headers["content-disposition"].split("; filename*=")

    assert file["name"] == unquote(exact.removeprefix("UTF-8''")) == 'résumé"; x=%0d%0a 森.png'
    assert plain == 'inline; filename="r_sum___ x__0d_0a _.png"'


async def test_a_browser_shows_a_real_image_and_runs_nothing(browser, server, acme):
    script = "<script>localStorage.ran = 'yes'</script>"
    page_source, svg = f"<!doctype html>{script}", f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>'
    sent = [("a.html", page_source, "text/html"), ("a.svg", svg, "image/svg+xml"), ("a.png", page_source, "image/png")]
    sent += [("a.js", "localStorage.ran = 'yes'", "text/javascript")]
    files = [await upload(acme.client, "u1", name, text, content_type=kind) for name, text, kind in sent]
    image = await upload(acme.client, "u1", "b.html", png(width=7) + script.encode(), content_type="text/html")

    async with await browser.new_page(base_url=server.url) as page:
        await page.goto("/healthz")
        for file in files:
            async with page.expect_download() as download:
                await page.evaluate("path => { location = path }", file["downloadUrl"])
            assert (await download.value).suggested_filename == file["name"]
        load = """([tag, src]) => new Promise(done => document.body.append(Object.assign(document.createElement(tag),
            {src, onload: event => done(event.target.naturalWidth ?? "loaded"), onerror: () => done("refused")})))"""
        assert await page.evaluate(load, ["script", files[-1]["downloadUrl"]]) == "refused"
        assert await page.evaluate(load, ["img", image["downloadUrl"]]) == 7
        await page.goto(image["downloadUrl"])
        assert await page.evaluate("[origin, document.contentType]") == ["null", "image/png"]
        await page.goto("/healthz")
        assert await page.evaluate("localStorage.ran") is None


async def test_an_upload_past_a_limit_is_refused_and_leaves_nothing(start_server):
    server = await start_server(max_file_bytes=CHUNK_BYTES + 1, max_upload_seconds=3)
    org = await server.new_org()

    async def stream(*pieces, then=lambda: asyncio.sleep(0)):
        for piece in pieces:
            yield piece
        await then()

    declared = await post_form(org.client, opening("u1", "a.bin") + BIG + END)
    assert (declared.status_code, await server.sql("TABLE end_users")) == (413, [])
    undeclared = await failure(send(org.client, stream(opening("u1", "a.bin"), BIG[: CHUNK_BYTES + 2], END)))
    assert (undeclared.extensions["limit"], await stored(server, org)) == ("FORGETWELL_MAX_FILE_BYTES", [])

    async def stall():
        await eventually(lambda: stored(server, org))
        await eventually(lambda: server.sql("SELECT WHERE NOT EXISTS (TABLE files)"))

    stalled = await failure(send(org.client, stream(opening("u1", "a.bin") + b"x", then=stall)))
    assert stalled.extensions["limit"] == "FORGETWELL_MAX_UPLOAD_SECONDS"
    assert (await upload(org.client, "u1", "a.png", png().ljust(CHUNK_BYTES + 1)))["size"] == CHUNK_BYTES + 1


async def test_an_upload_under_way_holds_no_transaction_and_one_that_is_abandoned_goes(server, acme):
    async def body():
        yield opening("u1", "a.bin") + BIG
        await asyncio.Event().wait()

    uploading = asyncio.create_task(send(acme.client, body()))
    await eventually(lambda: server.sql("SELECT FROM file_chunks WHERE org_id = $1 AND number = 1", acme.id))
    open_ones = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
    await eventually(lambda: server.sql(f"SELECT WHERE NOT EXISTS ({open_ones})"))
    [(row_id,)] = await server.sql("SELECT id FROM files WHERE org_id = $1", acme.id)
    assert (await failure(get_file(acme.client, {"id": f"fil_{row_id.hex}"}))).code == "NOT_FOUND"

    uploading.cancel()

    await eventually(lambda: server.sql("SELECT WHERE NOT EXISTS (SELECT FROM files WHERE org_id = $1)", acme.id))


async def test_an_upload_that_a_dead_server_left_is_discarded(server, acme):
    ctx = await server.context(acme)
    await upload(acme.client, "u1", "whole.png", png())
    async with ctx.write() as tx:
        await begin_file(tx, Scope("u1"), "half.bin")

    await discard_uploads.run(ctx, acme.id)
    assert len(await stored(server, acme)) == 2
    with time_machine.travel(now() + timedelta(minutes=16)):
        await discard_uploads.run(ctx, acme.id)

    assert (len(await stored(server, acme)), await names(acme.client)) == (1, ["whole.png"])


OPERATIONS = part("operations", json.dumps({"query": UPLOAD, "variables": {"input": {"scope": {"endUserRef": "u1"}}}}))
MAP, DATA = part("map", '{"0": ["variables.input.file"]}'), part("0", "Hello.", filename="a.txt")
MALFORMED = {
    "not multipart": b"Hello.",
    "cut short": OPERATIONS + MAP + DATA,
    "file first": DATA + OPERATIONS + MAP + END,
    "no file": OPERATIONS + MAP + END,
    "no filename": OPERATIONS + MAP + part("0", "Hello.") + END,
    "empty map": OPERATIONS + part("map", "{}") + DATA + END,
    "map is a list": OPERATIONS + part("map", "[]") + DATA + END,
    "two paths": OPERATIONS + part("map", '{"0": ["variables.input.file", "variables.again"]}') + DATA + END,
    "path to nowhere": OPERATIONS + part("map", '{"0": ["variables.none.file"]}') + DATA + END,
    "path to the query": OPERATIONS + part("map", '{"0": ["query"]}') + DATA + END,
    "path to text": OPERATIONS + part("map", '{"0": ["variables.input.scope.agentId"]}') + DATA + END,
    "batch": part("operations", "[{}]") + part("map", '{"0": ["0.variables.file"]}') + DATA + END,
}


@pytest.mark.parametrize("kind", MALFORMED)
async def test_a_malformed_upload_is_refused_and_leaves_nothing(server, acme, kind):
    assert (await failure(send(acme.client, MALFORMED[kind]))).code == "INVALID_INPUT"
    assert await stored(server, acme) == []


async def test_an_upload_needs_a_key_and_a_real_part(acme):
    in_json = acme.client.call(UPLOAD, input={"scope": {"endUserRef": "u1"}, "file": "Hello."})

    assert (await failure(in_json)).code == "INVALID_INPUT"
    assert (await post_form(acme.client, OPERATIONS + MAP + DATA + END, Authorization="")).status_code == 401


async def test_a_request_may_carry_several_files_and_use_each_once(acme):
    fields = " ".join(
        f"{alias}: fileUpload(input: {{scope: {{}}, file: ${file}}}) {{ file {{ name }} }}"
        for alias, file in ("xa", "ya", "zb")
    )
    operation = {"query": f"mutation($a: Upload!, $b: Upload!) {{ {fields} }}", "variables": {"a": None, "b": None}}
    body = part("operations", json.dumps(operation)) + part("map", '{"0": ["variables.a"], "1": ["variables.b"]}')

    answer = await post_form(acme.client.pinned("u1"), body + DATA + part("1", "Bye.", filename="b.txt") + END)

    assert [(error["path"], error["extensions"]["code"]) for error in answer.json()["errors"]] == [
        (["y"], "INVALID_INPUT")
    ]
    assert await names(acme.client) == ["a.txt", "b.txt"]
