import io
import re
from email import message_from_binary_file, policy
from email.headerregistry import ContentDispositionHeader, ContentTypeHeader, HeaderRegistry
from email.message import Message
from typing import BinaryIO

from app.files.reading import media
from app.files.reading.html import read_html
from app.files.reading.text import FileProblem, Text, as_text, encoding_of

_HEAD_BYTES = 100
# With its weekday and month, since not every program escapes a line of a body that starts with "From".
_ENVELOPE = re.compile(rb"^(From \S+ +[A-Z][a-z]{2} [A-Z][a-z]{2} .*)\n", re.MULTILINE)
_SHOWN_HEADERS = ("From", "To", "Cc", "Date", "Subject")
# Addresses, dates and ids stay as they were written: parsing them drops comments, and raises at some malformed ones.
_HEADERS = HeaderRegistry(use_default_map=False)
_HEADERS.map_to_type("content-type", ContentTypeHeader)  # type: ignore[arg-type]
_HEADERS.map_to_type("content-disposition", ContentDispositionHeader)  # type: ignore[arg-type]
_POLICY = policy.default.clone(header_factory=lambda name, value: _HEADERS(name, value.strip()))


def read_mail(file: BinaryIO) -> Text:
    return _read_mail(*_from_first_header(file))


def _read_mail(file: BinaryIO, is_resaved: bool) -> Text:
    """One body is shown. Every header and other part in text is hidden, and an attachment makes it partly read."""
    mail = message_from_binary_file(file, policy=_POLICY)
    body = mail.get_body(("plain", "html"))
    shown = [f"{name}: {mail[name]}" for name in _SHOWN_HEADERS if name in mail]
    text = Text([])
    for part in mail.walk():
        text.hidden += map(str, part.values())
        if part.is_multipart():
            continue
        read = _read_part(part, is_resaved)
        (shown if part is body else text.hidden).extend(read.pages)
        text.hidden += read.hidden
        if read.problem or part.is_attachment() or part.get_filename():
            text.problem = FileProblem.PARTLY_READ
    text.pages.append("\n".join(shown))
    return text


def read_mailbox(file: BinaryIO) -> Text:
    """Python's own reader of mailboxes needs a path, and so a plain copy on disk."""
    file, is_resaved = _from_first_header(file)
    parts = _ENVELOPE.split(file.read())
    mails = [_read_mail(io.BytesIO(source), is_resaved) for source in parts[::2] if source]
    return Text(
        ["\n\n".join(mail.pages[0] for mail in mails)],
        hidden=[line.decode(errors="replace") for line in parts[1::2]] + [it for mail in mails for it in mail.hidden],
        problem=next((mail.problem for mail in mails if mail.problem), None),
    )


def _from_first_header(file: BinaryIO) -> tuple[BinaryIO, bool]:
    """And whether it had a byte-order mark. After one, or a blank line, the parser would take it all for a body."""
    head = file.read(_HEAD_BYTES)
    if encoding_of(head) != "utf-8":
        file.seek(0)
        return io.BytesIO(as_text(file).read().lstrip().encode()), True
    file.seek(len(head) - len(head.lstrip()))
    return file, False


def _read_part(part: Message, is_resaved: bool) -> Text:
    data = part.get_payload(decode=True)
    if part.get_content_maintype() != "text" or not isinstance(data, bytes):
        return Text([], problem=FileProblem.PARTLY_READ)
    # An editor that saves a mail as Unicode converts its raw text, and leaves the declared charset as it was.
    is_raw = part.get("content-transfer-encoding", "").lower() not in ("base64", "quoted-printable")
    is_converted = is_resaved and is_raw and not data.isascii()
    try:
        source = data.decode("utf-8" if is_converted else part.get_content_charset("utf-8"))
    except (LookupError, UnicodeError):
        return Text([data.decode(errors="replace")], problem=FileProblem.PARTLY_READ)
    text = read_html(source) if part.get_content_type() == media.HTML else Text([source])
    if part.defects or part.get_content_type() not in (media.PLAIN, media.HTML):
        text.problem = FileProblem.PARTLY_READ
    return text
