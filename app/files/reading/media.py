"""What kind of file something is. Its first bytes count for most, then its name, then what the sender claimed."""

import mimetypes
import re
from functools import cache
from pathlib import PurePosixPath

PDF = "application/pdf"
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
HTML, CSV, TSV, MARKDOWN, PLAIN = "text/html", "text/csv", "text/tab-separated-values", "text/markdown", "text/plain"
MAIL, MAILBOX = "message/rfc822", "application/mbox"
UNKNOWN = "application/octet-stream"

_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n....IHDR",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBPVP8",
}
IMAGES = frozenset(_IMAGE_SIGNATURES)
"""A file has one of these types only if its bytes say so."""

_SIGNATURES = {**_IMAGE_SIGNATURES, PDF: rb"%PDF-\d"}


@cache
def _types_by_suffix() -> dict[str, str]:
    # A new table holds Python's own entries alone, so that every server agrees.
    ours = {".docx": WORD, ".md": MARKDOWN, ".markdown": MARKDOWN, ".xhtml": HTML, ".mbox": MAILBOX}
    return mimetypes.MimeTypes().types_map[True] | ours


def media_type_of(name: str, head: bytes = b"", claimed: str = "") -> str:
    """Always one from our own table: it is stored unsealed, and erasure does not search it."""
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return media_type
    said = _types_by_suffix().get(PurePosixPath(name).suffix.lower()) or claimed.partition(";")[0].strip().lower()
    if said in _types_by_suffix().values() and said not in IMAGES:
        return said
    return PLAIN if said.startswith("text/") else UNKNOWN
