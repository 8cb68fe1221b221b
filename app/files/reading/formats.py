"""Choosing a file's reader. Each is imported where it is used, since a process reads one file."""

from typing import BinaryIO

from app.files.reading import media
from app.files.reading.fields import join_values
from app.files.reading.text import FileProblem, Text, Unreadable, as_text


def read(file: BinaryIO, media_type: str, *, max_characters: int, max_unpacked_bytes: int) -> Text:
    match media_type:
        case media.PDF:
            from app.files.reading.pdf import read_pdf

            return read_pdf(file, max_characters)
        case media.WORD:
            from app.files.reading.word import read_word

            return read_word(file, max_unpacked_bytes)
        case media.MAIL:
            from app.files.reading.mail import read_mail

            return read_mail(file)
        case media.MAILBOX:
            from app.files.reading.mail import read_mailbox

            return read_mailbox(file)
    source = _decode(file, media_type, max_characters)
    if source.startswith("{\\rtf"):  # its markup can split or encode a name, but one in plain sight is still found
        return Text([], hidden=[source], problem=FileProblem.UNSUPPORTED)
    match media_type:
        case media.HTML:
            from app.files.reading.html import read_html

            return read_html(source)
        case media.CSV | media.TSV:
            from app.files.reading.table import read_table

            return read_table(source)
    return Text([source], rejoined=join_values(source))


def _decode(file: BinaryIO, media_type: str, max_characters: int) -> str:
    not_text = Unreadable(FileProblem.NOT_UTF8 if media_type.startswith("text/") else FileProblem.UNSUPPORTED)
    try:
        source = as_text(file).read(max_characters + 1)
    except UnicodeDecodeError:
        raise not_text from None
    if source.count("\0") > max(1, len(source) // 100):  # UTF-16 and binary files can be valid UTF-8
        raise not_text
    Text([source]).check_length(max_characters)
    return source
