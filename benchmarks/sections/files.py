"""What a 100 MB file costs the server in memory, on its way in and out.

The serving process and the readers that it starts are sampled together. Postgres is apart.
"""

import hashlib
import io
import random
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from itertools import accumulate

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part

from benchmarks.bench import Bench
from benchmarks.client import Api
from benchmarks.results import Row, Unit
from benchmarks.server import Server, start_server
from benchmarks.system import T

MEGABYTES = 100
TARGET_MB = 50


def _noise(megabytes: int) -> Iterator[bytes]:
    chance = random.Random(1)
    return (chance.randbytes(10**6) for _ in range(megabytes))


def _pdf(megabytes: int) -> Iterator[bytes]:
    """Each page has a line of text and a picture of one megabyte."""
    kids = b" ".join(b"%d 0 R" % (5 + 2 * page) for page in range(megabytes))
    drawing = b"/P Do BT /F 11 Tf 50 750 Td (A page.) Tj ET"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%b]/MediaBox[0 0 612 792]>>" % (megabytes, kids),
        b"<</Length %d>>stream\n%b\nendstream" % (len(drawing), drawing),
    ]
    picture = b"/Subtype/Image/Width 1000/Height 1000/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1000000"
    for pixels in _noise(megabytes):
        objects.append(b"<<%b>>stream\n%b\nendstream" % (picture, pixels))
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents 3 0 R/Resources<</XObject<</P %d 0 R>>>>>>" % len(objects))
    pieces = [b"%PDF-1.4\n", *(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1))]
    *starts, end = accumulate(map(len, pieces))
    yield from pieces
    yield b"xref\n0 %d\n0000000000 65535 f \n" % len(pieces) + b"".join(b"%010d 00000 n \n" % at for at in starts)
    yield b"trailer<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF" % (len(pieces), end)


def _word(megabytes: int) -> Iterator[bytes]:
    document = docx.Document()
    for number, pixels in enumerate(_noise(megabytes)):
        document.add_paragraph("A paragraph.")
        picture = Part(PackURI(f"/word/media/{number}.png"), "image/png", pixels)
        document.part.relate_to(picture, RELATIONSHIP_TYPE.IMAGE)
    document.save(saved := io.BytesIO())
    saved.seek(0)
    yield from iter(lambda: saved.read(10**6), b"")


async def measure(bench: Bench) -> list[Row]:
    rows = []
    async with start_server() as server:
        api = (await server.create_organization()).client
        await _upload(api, "warm-up.bin", _noise(1))
        for kind, name, pieces in (("binary file", "a.bin", _noise), ("Word", "a.docx", _word), ("PDF", "a.pdf", _pdf)):
            (path, sent), costs = await _watch(server, f"Upload, {kind}", _upload(api, name, list(pieces(MEGABYTES))))
            rows += costs
        received, costs = await _watch(server, "Download", _download(server, path))
        if received != sent:
            raise RuntimeError("The download differs from the upload.")
    return rows + costs


async def _upload(api: Api, name: str, pieces: Iterable[bytes]) -> tuple[str, bytes]:
    digest = hashlib.sha256()

    async def body() -> AsyncIterator[bytes]:
        for piece in pieces:
            digest.update(piece)
            yield piece

    file = await api.upload("owner", name, body())
    if not name.endswith(".bin") and file["problem"]:
        raise RuntimeError(f"{name} was not read ({file['problem']}), so its figures would mean nothing.")
    return file["downloadUrl"], digest.digest()


async def _download(server: Server, path: str) -> bytes:
    digest = hashlib.sha256()
    async with server.http.get(path, raise_for_status=True) as response:
        async for piece in response.content.iter_any():
            digest.update(piece)
    return digest.digest()


async def _watch(server: Server, what: str, work: Awaitable[T]) -> tuple[T, list[Row]]:
    cost = await server.watch(work)
    return cost.result, [
        Row(f"{what}: memory added by {MEGABYTES} MB", Unit.MB, {"Forgetwell": cost.added_mb}, target=TARGET_MB),
        Row(f"{what}: time", Unit.MS, {"Forgetwell": cost.ms}),
    ]
