import asyncio
import io
import re
import zipfile
from contextlib import suppress

import psutil
import pytest
from docx.oxml import OxmlElement
from hypothesis import given
from hypothesis import strategies as st

from app.core.text.matching import Matcher, parse_identifiers
from app.files.reading.html import read_html
from app.files.reading.mail import read_mail
from app.files.reading.passages import passages_of
from app.files.reading.table import read_table
from app.files.reading.text import Text
from tests.support.client import eventually, failure
from tests.support.exports import zipped
from tests.support.files import END, mail, observe_file, opening, pdf, png, send, upload, word
from tests.support.usage import activities, records

RECALL = """query($query: String!) { recall(scope: {endUserRef: "u1"}, query: $query, limit: 1) {
    context hits { memory { kind text page file { id } } } } }"""


def table(document):
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Rent", "900"), strict=True):
        cell.text = text


def bomb():
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(130 * 2**20))
    return saved.getvalue()


def as_strict(document):
    usual = rb"schemas.openxmlformats.org/(officeDocument|wordprocessingml)/2006"
    parts = zipfile.ZipFile(io.BytesIO(document))
    return zipped({name: re.sub(usual, rb"purl.oclc.org/ooxml/\1", parts.read(name)) for name in parts.namelist()})


READABLE = {
    "a.docx": (word("The lease.", change=table), "The lease.\nRent | 900"),
    "a.md": ("\ufeff# Lease\r\n\r\n- Ends\r\n  - in *May*", "# Lease\n\n- Ends\n  - in *May*"),
    "a.html": (
        "<style>p {}</style><script>go()</script><h1>Caf&eacute;</h1><table><tr><td>Rent<td>9<b>00</table>",
        "Café\n\nRent | 900",
    ),
    "a.csv": ('item;price\n"Rent, monthly";900\n', 'item,price\n"Rent, monthly",900'),
    "a.eml": (mail("<p>Café</p>", subtype="html", cte="base64"), "Subject: Hello\n\nCafé"),
    "notepad.eml": (mail("Café", cte="base64").decode().encode("utf-8-sig"), "Subject: Hello\nCafé"),
    "resaved.eml": (
        mail("Søren", charset="latin-1", cte="8bit").decode("latin-1").encode("utf-16"),
        "Subject: Hello\nSøren",
    ),
    "pasted.eml": (b"\r\n" + mail("Café", cte="base64"), "Subject: Hello\nCafé"),
    "two.mbox": (
        b"From a@example.com Fri May  2 09:00:00 2025\r\n".join([b"", mail("From here"), mail("Café", cte="base64")]),
        "Subject: Hello\nFrom here\n\nSubject: Hello\nCafé",
    ),
    "strict.docx": (as_strict(word("The lease.")), "The lease."),
    "excel.tsv": ("item\tprice\r\nCafé\t900\r\n".encode("utf-16"), "item,price\nCafé,900"),
    "no ending": ("GIFT list", "GIFT list"),
}


@pytest.mark.parametrize("name", READABLE)
async def test_each_format_gives_its_text(acme, name):
    content, text = READABLE[name]

    file = await upload(acme.client, "u1", name, content, observe=True)

    assert (file["problem"], await acme.client.texts("u1")) == (None, [text])


async def test_a_passage_is_linked_to_its_file_and_page_is_added_once_and_goes_with_the_file(acme):
    file = await upload(acme.client, "u1", "lease", pdf("The rent is 900.", "", "Ferrets are forbidden."))
    assert (file["mediaType"], file["observedAt"], await acme.client.texts("u1")) == ("application/pdf", None, [])

    await asyncio.gather(observe_file(acme.client, file), observe_file(acme.client, file))

    recalled = await acme.client.call(RECALL, query="ferrets")
    passage = {"kind": "PASSAGE", "text": "Ferrets are forbidden.", "page": 3, "file": {"id": file["id"]}}
    assert (recalled["hits"], f"{file['id']}, page 3" in recalled["context"]) == ([{"memory": passage}], True)
    assert (len(await acme.client.texts("u1")), await acme.client.texts("u2")) == (2, [])
    await acme.client.mutate("fileDelete", "deletedId", id=file["id"])
    assert await acme.client.recalled("u1", "ferrets") == []


async def test_a_long_table_has_its_header_in_every_passage_and_whole_rows(acme):
    rows = [f"{number},A row with some words in it" for number in range(2_300)]

    file = await upload(acme.client, "u1", "long.csv", "\n".join(["id,note", *rows]), observe=True)

    passages = [text.split("\n") for text in await acme.client.texts("u1")]
    assert (len(passages), {lines[0] for lines in passages}) == (file["passageCount"], {"id,note"})
    assert [row for lines in passages for row in lines[1:]] == rows


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("name\tcity\nAda\tLeeds, UK\n", "name,city"),
        ("sep=;\nname;city\nAda;Leeds, UK\n", "name,city"),
        ('\n,,\nname,city,\n,,\nAda,"Leeds,\nUK",\n', "name,city"),
        ("Staff, May;\n\nname;city\nAda;Leeds, UK\n", '"Staff, May"\nname,city'),
    ],
)
def test_a_table_is_read_however_a_spreadsheet_saved_it(source, header):
    text = read_table(source)

    assert (text.table_header, text.pages) == (header, ['Ada,"Leeds, UK"'])


def test_a_malformed_header_costs_a_mail_nothing():
    source = b"From: a:b:;; (Pell Varrow\nMessage-ID: <\nContent-Transfer-Encoding: base64 \n\nQ2Fmw6k="

    assert read_mail(io.BytesIO(source)).pages == ["From: a:b:;; (Pell Varrow\nCafé"]


@given(st.lists(st.sampled_from(["<", "<![", "<!", "<?", "x", "CDATA[", "]]>", "</", "&#", "&", '"', "<td", ">", " "])))
def test_no_markup_stops_the_reading_of_a_page(pieces):
    assert "Before" in read_html("<p>Before</p>" + "".join(pieces)).pages[0]


@given(
    st.sampled_from(
        [("word ", "Pell van Varrow "), ("字", "森川葉月"), ("a,", "pv@example.com,"), ("x/", "415 555 0100/")]
    ),
    st.integers(0, 2_100),
)
def test_no_cut_hides_a_name(sample, place):
    filler, name = sample
    matcher = Matcher(parse_identifiers([name.strip(" ,/")]))

    passages = passages_of(Text([filler * (place // len(filler)) + name + filler * 900]))

    assert any(matcher.find(passage.text) or matcher.find(passage.seam or "") for passage in passages)


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
UNREADABLE = {
    "locked.pdf": (pdf("Secret.", trailer=LOCK), "ENCRYPTED"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le"), "ENCRYPTED"),
    "old.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "UNSUPPORTED"),
    "rich.txt": (rb"{\rtf1 Ren\'e9e}", "UNSUPPORTED"),
    "scan.pdf": (pdf(None), "SCANNED"),
    "scan.docx": (word(change=lambda document: document.add_picture(io.BytesIO(png()))), "SCANNED"),
    "cut.pdf": (pdf("Hello.")[:40], "DAMAGED"),
    "cut.docx": (word("Hello.")[:900], "DAMAGED"),
    "windows.csv": ("café".encode("cp1252"), "NOT_UTF8"),
    "wide.txt": ("Hello.".encode("utf-16-le"), "NOT_UTF8"),
    "sheet.xlsx": (word("A zip."), "UNSUPPORTED"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_a_file_that_cannot_be_read_says_why_and_is_kept(server, acme, name):
    content, problem = UNREADABLE[name]

    sent = await send(acme.client, opening("u1", name, observe=True) + content + END)

    file = sent["file"]
    assert (file["problem"], file["observedAt"], sent["observeErrorCode"]) == (problem, None, "INVALID_INPUT")
    assert file["problemMessage"] in (await failure(observe_file(acme.client, file))).message
    assert (await server.http.get(file["downloadUrl"])).content == content


def picture(width, height):
    return f"q {width} 0 0 {height} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def alt_chunk(document):
    document.element.body.insert(0, OxmlElement("w:altChunk"))


WITH_MORE_THAN_TEXT = {
    "attached.eml": (mail("Hello.", attachment=png()), "PARTLY_READ"),
    "charset.eml": (b"Content-Type: text/plain; charset=unheard-of\n\nHello.", "PARTLY_READ"),
    "chunk.docx": (word("Hello.", change=alt_chunk), "PARTLY_READ"),
    "footer.pdf": (pdf("Scanned in May", drawing=picture(612, 792)), "PARTLY_SCANNED"),
    "logo.pdf": (pdf("Hello.", drawing=picture(99, 99)), None),
    "recognized.pdf": (pdf("A line that OCR has read.\n" * 20, drawing=picture(612, 792)), None),
}


@pytest.mark.parametrize("name", WITH_MORE_THAN_TEXT)
async def test_a_file_that_is_read_in_part_says_so(acme, name):
    content, problem = WITH_MORE_THAN_TEXT[name]

    file = await upload(acme.client, "u1", name, content)

    assert (file["problem"], file["passageCount"]) == (problem, 1)


async def test_reading_is_bounded_in_text_memory_and_time(start_server):
    server = await start_server(max_file_characters=100, max_file_reading_mb=256)
    client = (await server.new_org()).client

    async def problem(name, content):
        return (await upload(client, "u1", name, content))["problem"]

    assert await problem("fits.txt", "x" * 100) is await problem("fits.json", f'["{"x" * 96}"]') is None
    assert await problem("long.txt", "x" * 101) == await problem("long.pdf", pdf(*["x" * 60] * 2)) == "TOO_MUCH_TEXT"
    assert await problem("bomb.docx", bomb()) == "TOO_COSTLY"
    server.runtime.settings.max_file_reading_seconds = 0.001
    assert await problem("slow.txt", "x") == "TOO_COSTLY"


async def test_a_reader_waits_for_the_next_file_and_one_that_died_waiting_is_replaced(acme):
    async def waiting():
        with suppress(psutil.Error):
            return [child for child in psutil.Process().children() if "app.files.reading" in child.cmdline()]

    async def are_gone():
        return not any(reader.is_running() for reader in readers)

    await upload(acme.client, "u1", "a.txt", "First.")
    for reader in (readers := await eventually(waiting)):
        reader.kill()
    await eventually(are_gone)

    assert (await upload(acme.client, "u1", "b.txt", "Second."))["problem"] is None


async def test_an_image_is_described_once_and_only_when_a_model_is_bound(acme, provider):
    sent = await send(acme.client, opening("u1", "photo", observe=True) + png() + END)
    file = sent["file"]
    assert (file["problem"], sent["observeErrorCode"]) == ("IMAGE_NOT_DESCRIBED", "MODEL_NOT_BOUND")
    await provider.bind(acme, "VISION")
    provider.reply("A ferret on a sofa.")

    for _ in range(2):
        assert (await observe_file(acme.client, file))["problem"] is None

    [[asked]] = provider.chats
    assert asked["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")
    assert await acme.client.texts("u1") == ["A ferret on a sofa."]


async def test_observing_is_charged_and_it_and_deleting_leave_activity(server, acme):
    file = await upload(acme.client, "u1", "a.txt", "The rent is due.")

    await observe_file(acme.client, file)
    await acme.client.mutate("fileDelete", "deletedId", id=file["id"])

    charged = [(record["kind"], record["inputWords"]) for record in await records(server, acme.client)]
    noted = [each["kind"] for each in await activities(server, acme.client, 'endUserRef: "u1"')]
    assert charged == [("UPLOAD", 0), ("FILE_OBSERVE", 4)]
    assert noted == ["FILE_UPLOADED", "FILE_OBSERVED", "FILE_DELETED"]
