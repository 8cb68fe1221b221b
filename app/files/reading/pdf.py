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
_STAMP_CHARACTERS = 300
"""As much text as a scanner or an archive may put on a scanned page."""
_BOOKMARK_DEPTH = 100


def read_pdf(file: BinaryIO, max_characters: int) -> Text:
    document = _open(file)
    about = [document.get_metadata_value(key) for key in ("Title", "Author", "Subject", "Keywords")]
    about += (bookmark.get_title() for bookmark in document.get_toc(_BOOKMARK_DEPTH))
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
        text.hidden += filter(None, _form_values(document, page))
        has_scans = has_scans or _is_scan(page, words.strip())
        text.check_length(max_characters)
        page.close()
    if has_scans:
        text.problem = FileProblem.PARTLY_SCANNED if any(map(str.strip, text.pages)) else FileProblem.SCANNED
    return text


def _open(file: BinaryIO) -> Any:
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(FileProblem.ENCRYPTED if is_locked else FileProblem.DAMAGED) from None
    document.init_forms()
    return document


def _is_scan(page: Any, words: str) -> bool:
    if not words:
        return bool(raw.FPDFPage_CountObjects(page) > 0)
    if len(words) > _STAMP_CHARACTERS:
        return False
    boxes = [each.get_bounds() for each in page.get_objects(max_depth=1) if _holds_picture(page, each)]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(2 * covered > page.get_width() * page.get_height())


def _holds_picture(page: Any, drawn: Any) -> bool:
    if drawn.type == raw.FPDF_PAGEOBJ_FORM:  # a group, whose members' bounds are not in the page's units
        return any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], form=drawn))
    return bool(drawn.type == raw.FPDF_PAGEOBJ_IMAGE)


def _each_annotation(page: Any) -> Iterator[Any]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        yield (annotation := raw.FPDFPage_GetAnnot(page, number))
        raw.FPDFPage_CloseAnnot(annotation)


def _form_values(document: Any, page: Any) -> Iterator[str]:
    """With nothing between them, as a name is often two fields. Only the form knows a value on a field's parent."""
    for annotation in _each_annotation(page):
        inherited = document.formenv and _wide(partial(raw.FPDFAnnot_GetFormFieldValue, document.formenv, annotation))
        yield inherited or _wide(partial(raw.FPDFAnnot_GetStringValue, annotation, b"V"))


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """Comments and their authors, the names of a form's fields, and where links lead."""
    for annotation in _each_annotation(page):
        for key in (b"Contents", b"T"):
            yield _wide(partial(raw.FPDFAnnot_GetStringValue, annotation, key))
        if action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation)):
            yield _string(partial(raw.FPDFAction_GetURIPath, document, action), ctypes.c_char, "utf-8")


def _wide(get: Callable[[Any, int], int]) -> str:
    return _string(get, raw.FPDF_WCHAR, "utf-16-le")


def _string(get: Callable[[Any, int], int], unit: Any, encoding: str) -> str:
    """PDFium is asked once for a string's size, and again for the string."""
    buffer = ctypes.create_string_buffer(get(None, 0))
    get(ctypes.cast(buffer, ctypes.POINTER(unit)), len(buffer))
    return buffer.raw.decode(encoding, "replace").rstrip("\0")
