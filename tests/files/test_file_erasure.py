import asyncio

import pytest

from app.agents.attachments import discard_unused_files
from app.core.registry import STORES
from app.files.models import CHUNK_BYTES
from tests.support.client import eventually, failure
from tests.support.erasure import counts, erase, execute, preview
from tests.support.files import END, get_file, mail, names, opening, pdf, png, send, upload, word

PELL = {"identifiers": ["Pell Varrow", "pv@example.com"]}
FILE_STORES = ("files", "file_chunks", "file_passages", "attachments")


async def has_no_files(server, org):
    dump = await server.dump(org)
    return not any(dump[store] for store in FILE_STORES)


async def write_file(client, provider, ref, message, name, text):
    provider.call_tools(("file_write", {"name": name, "text": text}))
    return await client.decide((await client.run(ref, message))["pendingApprovals"][0])


async def test_erasing_an_end_user_takes_their_files_attached_or_not_and_those_that_their_runs_wrote(
    server, acme, client, provider
):
    attached = await upload(client, "u1", "attached.txt", "I breed newts.", observe=True)
    await upload(client, "u1", "loose.bin", b"\xff newts")
    await client.run("u1", "Look.", fileIds=[attached["id"]])
    await write_file(client, provider, "u1", "Write.", "made.md", "More newts.")
    await upload(client, "u2", "other.txt", "Stays.")

    shown = await preview(acme.admin, endUserRef="u1")
    receipt = await execute(acme.admin, shown)

    assert (receipt["complete"], receipt["othersAffected"], shown["othersRecords"]) == (True, 0, 0)
    assert (counts(receipt["deleted"])["files"], counts(receipt["deleted"])) == (3, counts(shown["stores"]))
    assert await names(client) == ["other.txt"]
    assert "newts" not in repr(await server.dump(acme))
    assert (await server.http.get(attached["downloadUrl"])).status_code == 404


async def test_a_file_that_anothers_run_uses_stays_without_its_owner_until_that_run_is_erased(server, acme, client):
    lent = await upload(client, "owner", "plan.txt", "The plan.", observe=True)
    for ref in ("owner", "u2", "u3"):
        await client.run(ref, "Look.", fileIds=[lent["id"]])
    owner_id = (await server.dump(acme))["files"][0]["end_user_id"]

    shown = await acme.admin.call('{ erasurePreview(subject: {endUserRef: "owner"}) { token stillInUseIds } }')
    receipt = await execute(acme.admin, shown)

    kept = await get_file(client.pinned("u2"), lent)
    assert (shown["stillInUseIds"], receipt["claims"]["outOfReach"]["stillInUse"]) == ([lent["id"]], {"files": 1})
    assert (receipt["complete"], "files" in counts(receipt["deleted"])) == (True, False)
    assert (await server.http.get(kept["downloadUrl"])).text == "The plan."
    personal = [rows for store, rows in (await server.dump(acme)).items() if not STORES[store].impersonal]
    assert str(owner_id) not in repr(personal)
    assert (await failure(get_file(client.pinned("owner"), lent))).code == "NOT_FOUND"
    assert (await failure(client.run("u4", "Look.", fileIds=[lent["id"]]))).code == "NOT_FOUND"
    await erase(acme.admin, endUserRef="u2")
    assert await names(client) == ["plan.txt"]
    await erase(acme.admin, endUserRef="u3")
    assert await has_no_files(server, acme)


async def test_a_spared_file_is_discarded_once_no_run_uses_it(server, acme, client):
    run = await client.run("u2", "Look.", fileIds=[(await upload(client, "owner", "plan.txt", "The plan."))["id"]])
    await erase(acme.admin, endUserRef="owner")
    await discard_unused_files.run(await server.context(acme), acme.id)
    assert await names(client) == ["plan.txt"]

    await client.mutate("conversationDelete", "deletedId", id=run["conversation"]["id"])
    await discard_unused_files.run(await server.context(acme), acme.id)

    assert await has_no_files(server, acme)


async def test_a_file_that_names_the_subject_goes_though_in_use_and_its_reader_is_cancelled(
    server, acme, client, provider
):
    lent = await upload(client, "owner", "plan.txt", "Signed, Pell Varrow.")
    hold = provider.hold()
    run = await client.run("u2", "Look.", fileIds=[lent["id"]], wait=False)
    await hold.reached()

    receipt = await erase(acme.admin, endUserRef="owner", **PELL)

    assert (await client.ended(run))["status"] == "CANCELLED"
    assert (receipt["claims"]["outOfReach"]["stillInUse"], await has_no_files(server, acme)) == ({}, True)


async def test_a_run_that_read_an_erased_file_is_cancelled(acme, client, provider):
    file = await upload(client, "u1", "plan.txt", "Signed, Pell Varrow.")
    provider.call_tools(("file_read", {"id": file["id"]}))
    provider.call_tools(("memory_save", {"text": "It is signed."}))
    run = await client.run("u1", "Who signed?")

    await erase(acme.admin, **PELL)

    assert (run["status"], (await client.ended(run))["status"]) == ("AWAITING_APPROVAL", "CANCELLED")


async def test_a_written_file_goes_with_an_erased_thread_but_outlives_a_deleted_one(acme, client, provider):
    await write_file(client, provider, "u1", "Write about Pell Varrow.", "ill.md", "He is ill.")
    run = await write_file(client, provider, "u1", "Write a list.", "list.md", "Milk.")
    await client.mutate("conversationDelete", "deletedId", id=run["conversation"]["id"])

    await erase(acme.admin, **PELL)

    assert await names(client) == ["list.md"]


async def test_deleting_an_agent_takes_its_files_even_those_in_use(acme, client):
    agent = await client.new_agent()
    lent = await upload(client, {"endUserRef": "u1", "agentId": agent}, "plan.txt", "The plan.", observe=True)
    await client.run({"endUserRef": "u2", "agentId": agent}, "Look.", fileIds=[lent["id"]])
    await upload(client, "u1", "other.txt", "Stays.")

    await execute(
        acme.admin, await acme.admin.call("query($id: ID!) { agentDeletePreview(id: $id) { token } }", id=agent)
    )

    assert await names(client) == ["other.txt"]


def header(document):
    document.sections[0].header.paragraphs[0].text = "For Pell Varrow"


def comment(document):
    document.add_comment(document.paragraphs[0].runs, "Fine.", author="Pell Varrow")


WIDGET = "/Subtype/Widget/Rect[0 0 9 9]"
NAMING = {
    "Pell Varrow.bin": b"\xff",
    "cut.txt": "word " * 198 + "Pell Varrow" + " word" * 200,
    "gap.txt": "Pell" + " \n" * 3_000 + "Varrow",
    "pages.pdf": pdf("It was signed by Pell", "", "Varrow in May."),
    "hyphen.pdf": pdf("It was signed by Pell Var-\nrow in May."),
    "author.pdf": pdf("Hello.", author="Pell Varrow"),
    "form.pdf": pdf("Name:", annotation="<</Subtype/Widget/FT/Tx/T(name)/V(Pell Varrow)/Rect[0 0 9 9]>>"),
    "link.pdf": pdf("Mail", annotation="<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(mailto:pv@example.com)>>>>"),
    "header.docx": word("Hello.", change=header),
    "comment.docx": word("Hello.", change=comment),
    "tags.html": "<p><b>P</b>ell&nbsp;Varrow</p>",
    "spans.html": "<span>Pell</span><span>Varrow</span>",
    "link.html": '<a href="mailto:pv%40example.com">Write</a>',
    "colours.log": "\x1b[32mPell Varrow\x1b[0m signed\0 in",
    "columns.csv": "first; last\nPell; Varrow\n",
    "kanji.csv": "姓,名\n森川,葉月\n",
    "base64.eml": mail("Pell Varrow is ill.", cte="base64"),
    "quoted.eml": mail("é " + "x" * 63 + " Pell Varrow is ill.", cte="quoted-printable"),
    "second.mbox": b"From - Fri May  2 09:00:00 2025\n".join([b"", mail("Hello."), mail("Pell Varrow", cte="base64")]),
    "subject.eml": b"Subject: =?utf-8?b?UGVsbCBWYXJyb3c=?=\n\nHello.",
    "plain.rtf": r"{\rtf1 Pell Varrow}",
    "fields.json": '{"first":"Pell","last":"Varrow"}',
    "fields.xml": "<p><first>Pell</first><last>Varrow</last></p>",
    "attributes.xml": '<p first="Pell" last="Varrow"/>',
    "fields.pdf": pdf("Name:", annotation=f"<<{WIDGET}/T(first)/V(Pell)>><<{WIDGET}/T(last)/V(Varrow)>>"),
    "parent.pdf": pdf(
        "Name:",
        annotation="101 0 R",
        catalog="/AcroForm<</Fields[100 0 R]>>",
        extra=["<</FT/Tx/T(name)/V(Pell Varrow)/Kids[101 0 R]>>", f"<<{WIDGET}/Parent 100 0 R>>"],
    ),
    "bookmark.pdf": pdf("Hello.", catalog="/Outlines<</First 100 0 R>>", extra=["<</Title(Pell Varrow)>>"]),
}


async def test_a_name_is_found_wherever_a_file_holds_it_though_nobody_observed_it(acme):
    files = {**NAMING, "town.txt": "Pell Varrowby is a town. " * 200, "plain.docx": word("Hello.")}
    await asyncio.gather(*(upload(acme.client, "u1", name, content) for name, content in files.items()))

    receipt = await erase(acme.admin, identifiers=[*PELL["identifiers"], "森川葉月"])

    assert sorted(await names(acme.client)) == ["plain.docx", "town.txt"]
    assert receipt["complete"]
    assert receipt["claims"]["outOfReach"]["unsearchable"] == {"files": 0, "imports": 0}


async def test_the_receipt_counts_and_lists_the_files_that_could_not_be_searched(acme, globex):
    files = {"a.png": png(), "b.txt": b"Pell Varrow \xe9", "c.pdf": pdf("Text.", None)}
    ids = [(await upload(acme.client, "u1", name, content))["id"] for name, content in files.items()]
    await upload(acme.client, "u1", "read.txt", "Text.")
    await upload(globex.client, "u1", "a.png", png())

    receipt = await erase(acme.admin, **PELL)

    assert receipt["claims"]["outOfReach"]["unsearchable"] == {"files": 3, "imports": 0}
    assert receipt["claims"]["outOfReach"]["unsearchableIds"] == ids


async def test_a_media_type_is_not_searched_and_never_holds_the_senders_words(server, acme):
    await upload(acme.client, "u1", "a.txt", "Hello.")
    await upload(acme.client, "u1", "b", "Hello.", content_type="application/pell-varrow")

    await erase(acme.admin, identifiers=["Plain"])

    assert (await names(acme.client), "varrow" in repr(await server.dump(acme))) == (["a.txt", "b"], False)


@pytest.mark.parametrize("subject", [{"endUserRef": "u1"}, PELL])
async def test_an_erasure_during_an_upload_makes_it_fail(server, acme, subject):
    erased = asyncio.Event()

    async def body():
        yield opening("u1", "slow.txt") + b"Pell Varrow " * (CHUNK_BYTES // 10)
        await erased.wait()
        yield END

    uploading = asyncio.create_task(failure(send(acme.client, body())))
    await eventually(lambda: server.sql("SELECT FROM file_chunks WHERE org_id = $1", acme.id))
    assert await names(acme.client) == []

    receipt = await erase(acme.admin, **subject)

    assert (receipt["complete"], await has_no_files(server, acme)) == (True, True)
    erased.set()
    assert ((await uploading).code, await has_no_files(server, acme)) == ("UNAVAILABLE", True)
