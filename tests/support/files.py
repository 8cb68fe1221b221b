"""Shorthand for files, and samples of each format."""

import io
import json
import struct
import zlib
from email.message import EmailMessage

import docx

from tests.support.client import scope_of, value_of

FILE = "id name mediaType size problem problemMessage passageCount observedAt endUserRef downloadUrl"
UPLOAD = f"""mutation($input: FileUploadInput!) {{
    fileUpload(input: $input) {{ file {{ {FILE} }} observeErrorCode observeErrorMessage }} }}"""
BOUNDARY = "cut-here-7f3a"
END = f"\r\n--{BOUNDARY}--\r\n".encode()


def part(name, value="", *, filename=None, content_type="application/octet-stream"):
    about = "" if filename is None else f'; filename="{filename}"\r\nContent-Type: {content_type}'
    return f'\r\n--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{about}\r\n\r\n{value}'.encode()


def opening(who, name, *, mutation=UPLOAD, content_type="application/octet-stream", **options):
    """An upload's body, up to the file's first byte."""
    operation = {"query": mutation, "variables": {"input": {"scope": scope_of(who), "file": None, **options}}}
    fields = part("operations", json.dumps(operation)) + part("map", '{"0": ["variables.input.file"]}')
    return fields + part("0", filename=name, content_type=content_type)


async def post_form(client, body, **headers):
    kind = f"multipart/form-data; boundary={BOUNDARY}"
    headers = {"Authorization": f"Bearer {client.key}", "Content-Type": kind, **client.headers, **headers}
    return await client.http.post("/graphql", content=body, headers=headers)


async def send(client, body):
    """The payload of an upload. Raises `ApiError`."""
    return value_of((await post_form(client, body)).json())


async def upload(client, who, name, content, **options):
    data = content.encode() if isinstance(content, str) else content
    return (await send(client, opening(who, name, **options) + data + END))["file"]


async def get_file(client, file):
    return await client.call(f"query($id: ID!) {{ file(id: $id) {{ {FILE} }} }}", id=file["id"])


async def observe_file(client, file):
    return (await client.mutate("fileObserve", f"file {{ {FILE} }}", id=file["id"]))["file"]


async def names(client, ref=None):
    listed = await client.call("query($ref: String) { files(endUserRef: $ref) { nodes { name } } }", ref=ref)
    return [file["name"] for file in listed["nodes"]]


def pdf(*pages, annotation="", author="", trailer="", catalog="", extra=(), drawing=""):
    """A page is its lines of text, or None for one that only has a drawing. `extra` objects count from 100."""
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", ""]
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for page in pages:
        shown = page and "".join(f"({line}) '" for line in page.split("\n"))
        stream = "0 0 99 99 re f" if page is None else f"{drawing} BT /F 11 Tf 14 TL 50 750 Td {shown} ET"
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
        about = f"/MediaBox[0 0 612 792]/Resources{font}/Annots[{annotation}]"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects)} 0 R{about}>>")
    kids = " ".join(f"{number} 0 R" for number in range(4, len(objects) + 1, 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    objects.append(f"<</Author({author})>>")
    body = "".join(
        f"{number} 0 obj\n{each}\nendobj\n" for number, each in [*enumerate(objects, 1), *enumerate(extra, 100)]
    )
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info {len(objects)} 0 R{trailer}>>\n%%EOF".encode()


def word(*paragraphs, change=lambda document: None):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    change(document)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def mail(body, *, subject="Hello", attachment=None, **options):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body, **options)
    if attachment:
        message.add_attachment(attachment, maintype="image", subtype="png", filename="a.png")
    return bytes(message)


def png(width=3):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(width + 1))) + chunk(b"IEND", b"")
