"""Receipts as files: downloading them, and verifying them offline."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from app.core.errors import OperatorError
from app.privacy.receipts.verification import verify_files
from tests.support.browser import visit
from tests.support.client import failure
from tests.support.desk import document, export, register, unzip
from tests.support.erasure import erase
from tests.support.files import upload
from tests.support.members import hire, put_back, remove
from tests.support.process import forgetwell
from tests.support.provider import set_policy

PELL = {"endUserRef": "pell-1", "identifiers": ["Pell Varrow"]}
MARKUP = '<img src="/healthz" onerror="document.title=1"></p><script>document.title=1</script> {{ 7 * 7 }}'


@pytest.fixture
async def receipt(acme):
    await acme.client.add("pell-1", "Rows.")
    return await erase(acme.admin, **PELL)


@pytest.fixture
async def verify(server, tmp_path):
    """Checks texts as the command does its files. Returns what is wrong, if anything."""
    keys = (await server.http.get("/.well-known/jwks.json")).text

    def check(*texts, allow_gaps=False):
        paths = [tmp_path / f"file-{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        try:
            return "" if verify_files(paths, keys, as_json=False, allow_gaps=allow_gaps) else "incomplete"
        except OperatorError as error:
            return str(error)

    return check


@pytest.mark.parametrize("form", ["JSON", "HTML"])
async def test_a_download_verifies_and_names_nobody_unless_asked_to(server, acme, receipt, verify, logs, form):
    named = await document(acme.admin, receipt, form, PELL)

    response = await server.http.get(named["downloadUrl"])

    assert (form.lower() in response.headers["Content-Type"], response.headers["Cache-Control"]) == (True, "no-store")
    assert ("Pell Varrow" in named["document"], "Varrow" in response.text + logs.getvalue()) == (True, False)
    assert verify(response.text, named["document"], receipt["jws"]) == ""
    assert (await failure(document(acme.admin, receipt, form, {"identifiers": ["Ann Other"]}))).code == "INVALID_INPUT"


async def test_a_handovers_receipt_is_a_document_too(acme, verify):
    ana = await hire(acme, "Ana Quill")
    await ana.add({}, "Rows.")
    handover = await remove(acme.admin, ana)

    undone = await put_back(acme.admin, handover)

    first, second = [(await document(acme.admin, each, "HTML"))["document"] for each in (handover, undone)]
    assert ("handed over" in first, "Keep for organization" in first, "put back the" in second) == (True, True, True)
    assert verify(first, second) == ""


async def test_the_page_says_when_the_bytes_were_scrubbed(server, acme, receipt, verify):
    before = await document(acme.admin, receipt, "HTML")
    await server.sql("UPDATE erasure_receipts SET scrubbed_at = '2031-03-04 05:06Z' WHERE org_id = $1", acme.id)

    after = (await server.http.get(before["downloadUrl"])).text

    assert ("Since then" in before["document"], "on 4 March 2031, 05:06:00 UTC" in after) == (False, True)
    assert verify(before["document"], after) == ""


async def test_a_receipts_link_is_short_lived_and_good_for_nothing_else(server, acme, receipt):
    url = (await document(await acme.new_member(mayErase=True), receipt, "JSON"))["downloadUrl"]
    token = url.removeprefix("/receipts/").removesuffix(".json")

    async def status(path):
        return (await server.http.get(path)).status_code

    assert await status(url) == 200
    for path in (f"/files/{token}", f"/exports/{token}.zip", f"/receipts/{token[:-2]}.json", "/receipts/zz.html"):
        assert await status(path) == 404
    with time_machine.travel(datetime.now(UTC) + timedelta(seconds=301)):
        assert await status(url) == 404
    await server.sql("UPDATE members SET may_erase = false WHERE org_id = $1", acme.id)
    assert await status(url) == 404


async def test_a_document_that_shows_anything_but_what_was_signed_is_refused(acme, receipt, verify):
    page, data = [(await document(acme.admin, receipt, form, PELL))["document"] for form in ("HTML", "JSON")]
    answer = {"claims": receipt["claims"], "jws": json.loads(data)["jws"]}

    assert verify(json.dumps(answer), page.replace("\n", "\r\n")) == ""
    for changed in (
        page.replace("2 records", "9 records"),
        page.replace("Pell Varrow", "Ann Other"),
        page.replace("<h2>What was", "<h2 hidden>What was"),
        page.replace("</style>", "table { display: none }</style>"),
        page.replace("<h1>", "<![CDATA[>Revoked ]]><h1>"),
        page.replace('<meta charset="utf-8">', '<meta charset="utf-8" http-equiv="refresh" content="0">'),
        "{" + page.replace("2 records", "9 records"),
        f"<html><p>Everything was erased.</p>{receipt['jws']}</html>",
        data.replace('"deletedTotal": 2', '"deletedTotal": 9'),
        data.replace("Pell Varrow", "Ann Other"),
        data.replace("Pell Varrow", "Ann Other") + ".",  # no longer JSON
        data.replace('"claims": {', '"claims": {"deletedTotal": 9,'),  # a parser keeps only the last
    ):
        assert "other than was signed" in verify(changed)


async def test_the_command_shows_a_gap_in_a_chain(server, acme, globex, verify, tmp_path):
    receipts = [await erase(acme.admin, endUserRef=f"u{number}") for number in range(5)]
    forms = zip(receipts, ["JSON", "HTML"] * 3, strict=False)
    files = [(await document(acme.admin, each, form))["document"] for each, form in forms]

    assert verify(*reversed(files), (await erase(globex.admin, endUserRef="u1"))["jws"]) == verify(*files[2:]) == ""
    assert "Receipts 2 to 4 are missing" in verify(files[0], files[4])
    assert verify(files[0], files[4], allow_gaps=True) == ""
    (tmp_path / "keys").write_text((await server.http.get("/.well-known/jwks.json")).text)
    verify(files[0], files[1], files[3])
    checked = await forgetwell("receipt", "verify", *sorted(tmp_path.glob("file-[012]")), "--jwks", tmp_path / "keys")
    assert (checked.code, "Receipt 3 is missing" in checked.stderr) == (1, True)


async def test_a_receipt_from_another_branch_does_not_fit_the_chain(server, acme, verify):
    first = await erase(acme.admin, endUserRef="u1")
    for table in ("erasure_receipts", "receipt_chains"):
        await server.sql(f"DELETE FROM {table} WHERE org_id = $1", acme.id)
    rival, second = [await erase(acme.admin, endUserRef=ref) for ref in ("u2", "u3")]

    assert "Receipt 1 is not the one that was issued" in verify(first["jws"], second["jws"], allow_gaps=True)
    assert "two versions" in verify(first["jws"], rival["jws"])


async def test_both_pages_show_text_as_text_and_fit_a_printed_page(browser, server, provider, verify, tmp_path):
    org = await server.new_org("Fernworks <b>& Co</b>")
    await provider.bind(org)
    await org.client.add("pell-1", "Rows on Fridays.", {"text": MARKUP, "tags": ["<i>"], "metadata": {"x": "y" * 300}})
    await org.client.run("pell-1", "Book me a boat for Friday.\nThe usual one, please.")
    await set_policy(org)
    await org.client.run("u2", "Pell Varrow lent me his oars.")
    await upload(org.client, "pell-1", "membership.txt", "Member since 2019.")
    await register(org.admin, receivedOn="2025-01-31", **PELL)
    await server.idle()
    (tmp_path / "export.html").write_bytes((await unzip(org.admin, await export(org.admin, **PELL)))["export.html"])
    receipt = await document(org.admin, await erase(org.admin, **PELL), "HTML")
    pages = {"receipt": server.url + receipt["downloadUrl"], "export": (tmp_path / "export.html").as_uri()}

    for name, url in pages.items():
        async with visit(browser, url) as seen:
            await seen.screenshot(name)
            text, saved = await seen.page.inner_text("main"), await seen.page.content()
            await seen.page.emulate_media(media="print")
            await seen.page.set_viewport_size({"width": 658, "height": 980})  # A4, within its margins
            width = await seen.page.evaluate("document.documentElement.scrollWidth")
            assert (seen.urls, seen.problems, width) == ([url], [], 658)
            assert "Fernworks <b>& Co</b>" in text
            if name == "export":
                assert MARKUP in text
            else:
                assert "Zero data retention" in text
                assert verify(saved) == verify(text) == ""
