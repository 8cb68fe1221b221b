import io
from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import unquote
from zipfile import ZipFile

import docx
from docx.oxml.parser import parse_xml

from app.files.reading.text import FileProblem, Text, Unreadable

# Word's older container holds either a .doc, or a .docx with a password under this name.
_OLD_CONTAINER, _LOCKED = b"\xd0\xcf\x11\xe0", "EncryptedPackage".encode("utf-16-le")
_BLOCK_BYTES = 2**20  # a multiple of the container's sector, so that no name is split
_XML = (".xml", ".rels")
# Word's "Strict Open XML" names the links between parts otherwise, and python-docx follows only the usual ones.
_STRICT_LINK = b"http://purl.oclc.org/ooxml/officeDocument/relationships"
_USUAL_LINK = b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_AFTER = {"p": "\n", "br": "\n", "cr": "\n", "tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_NOT_SHOWN = {"del", "moveFrom", "Fallback", "pPr"}
_ABOUT_PEOPLE = {"author", "userId", "descr", "title", "instr"}
_NOT_PROSE = ("styles", "theme", "fontTable", "numbering", "settings", "extended-properties")


def read_word(file: BinaryIO, max_unpacked_bytes: int) -> Text:
    if file.read(len(_OLD_CONTAINER)) == _OLD_CONTAINER:
        file.seek(0)
        is_locked = any(_LOCKED in block for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
        raise Unreadable(FileProblem.ENCRYPTED if is_locked else FileProblem.UNSUPPORTED)
    document = docx.Document(_without_pictures(ZipFile(file), max_unpacked_bytes))
    text = Text([_shown(document.element)], hidden=list(dict.fromkeys(_hidden(document))))
    if document.element.find(".//{*}altChunk") is not None:  # a document in another format, shown in place
        text.problem = FileProblem.PARTLY_READ
    elif not text.pages[0].strip() and document.part.package.image_parts:
        text.problem = FileProblem.SCANNED
    return text


def _without_pictures(archive: ZipFile, max_unpacked_bytes: int) -> BinaryIO:
    """python-docx holds every part in memory, so it gets a copy in which all but the XML is empty."""
    wanted = {entry.filename: entry.file_size for entry in archive.infolist() if entry.filename.endswith(_XML)}
    if sum(wanted.values()) > max_unpacked_bytes:
        raise Unreadable(FileProblem.TOO_COSTLY)
    with ZipFile(copy := io.BytesIO(), "w") as slim:
        for name in archive.namelist():
            part = archive.read(name) if name in wanted else b""
            slim.writestr(name, part.replace(_STRICT_LINK, _USUAL_LINK) if name.endswith(".rels") else part)
    return copy


def _name(qualified: object) -> str:
    return str(qualified).rpartition("}")[2]


def _shown(element: Any) -> str:
    """python-docx's own `text` leaves out text boxes, content controls and tracked insertions."""
    name = _name(element.tag)
    if name == "t":
        return element.text or ""
    if name == "tr":
        return (
            " | ".join(" ".join(_shown(cell).split()) for cell in element if not _name(cell.tag).endswith("Pr")) + "\n"
        )
    inner = "".join(_shown(child) for child in element if _name(child.tag) not in _NOT_SHOWN)
    return f"\n{inner}" if name == "txbxContent" else inner + _AFTER.get(name, "")


def _hidden(document: Any) -> Iterator[str]:
    """Headers, footers, notes, comments, properties, deleted text, authors of changes, and where links lead."""
    for part in document.part.package.iter_parts():
        yield from (unquote(link.target_ref) for link in part.rels.values() if link.is_external)
        if part.partname.endswith(".xml") and not any(kind in part.content_type for kind in _NOT_PROSE):
            root = document.element if part is document.part else parse_xml(part.blob)
            if part is not document.part:
                yield _shown(root)
            for element in root.iter("{*}*"):
                yield from (value for key, value in element.items() if _name(key) in _ABOUT_PEOPLE)
                if _name(element.tag) == "p":
                    yield "".join(deleted.text or "" for deleted in element.iter("{*}delText"))
                elif _name(element.tag) not in ("t", "delText") and not (own := element.text or "").isdigit():
                    yield own
