import ctypes
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from app.files.reading.passages import around
from app.files.reading.text import FileProblem, Text, Unreadable

# What PDFium puts for a hyphen at the end of a line, which may or may not belong to the word.
_BROKEN_WORD = re.compile("[\x02\ufffe]")
_BROKEN_WORD_REACH = 60
_BYTES_AT_ONCE = 4 * 2**20


def read_pdf(file: BinaryIO, max_characters: int) -> Text:
    document = _open(file)
    about = [document.get_metadata_value(key) for key in ("Title", "Author", "Subject", "Keywords")]
    text, has_scans = Text([], is_paged=True, hidden=about), False
    # PDFium keeps every picture that it has met until the document is closed.
    pages_at_once = max(1, len(document) * _BYTES_AT_ONCE // file.seek(0, os.SEEK_END))
    for number in range(len(document)):
        if number and number % pages_at_once == 0:
            document.close()
            document = _open(file)
        page = document[number]
        words = page.get_textpage().get_text_range()
        text.pages.append(_BROKEN_WORD.sub("", words))
        hyphenated = _BROKEN_WORD.sub("-", words)
        text.hidden += [around(hyphenated, each.start(), _BROKEN_WORD_REACH) for each in _BROKEN_WORD.finditer(words)]
        text.hidden += filter(None, _annotations(document, page))
        has_scans = has_scans or (not words.strip() and raw.FPDFPage_CountObjects(page) > 0)
        text.check_length(max_characters)
        page.close()
    if has_scans:
        text.problem = FileProblem.PARTLY_SCANNED if any(map(str.strip, text.pages)) else FileProblem.SCANNED
    return text


def _open(file: BinaryIO) -> Any:
    try:
        return pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(FileProblem.ENCRYPTED if is_locked else FileProblem.DAMAGED) from None


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """Comments and their authors, what was typed into a form, and where links lead."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        for key in (b"Contents", b"T", b"V"):
            yield _string(partial(raw.FPDFAnnot_GetStringValue, annotation, key), raw.FPDF_WCHAR, "utf-16-le")
        if action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation)):
            yield _string(partial(raw.FPDFAction_GetURIPath, document, action), ctypes.c_char, "utf-8")
        raw.FPDFPage_CloseAnnot(annotation)


def _string(get: Callable[[Any, int], int], unit: Any, encoding: str) -> str:
    """PDFium is asked once for a string's size, and again for the string."""
    buffer = ctypes.create_string_buffer(get(None, 0))
    get(ctypes.cast(buffer, ctypes.POINTER(unit)), len(buffer))
    return buffer.raw.decode(encoding, "replace").rstrip("\0")
