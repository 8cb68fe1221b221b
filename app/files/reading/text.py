"""What reading a file comes to."""

import io
import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import IO


class FileProblem(StrEnum):
    ENCRYPTED = "ENCRYPTED"
    SCANNED = "SCANNED"
    PARTLY_SCANNED = "PARTLY_SCANNED"
    PARTLY_READ = "PARTLY_READ"
    DAMAGED = "DAMAGED"
    NOT_UTF8 = "NOT_UTF8"
    UNSUPPORTED = "UNSUPPORTED"
    TOO_MUCH_TEXT = "TOO_MUCH_TEXT"
    TOO_COSTLY = "TOO_COSTLY"
    IMAGE_NOT_DESCRIBED = "IMAGE_NOT_DESCRIBED"


EXPLANATIONS = {
    FileProblem.ENCRYPTED: "It is protected by a password. Upload a copy without one.",
    FileProblem.SCANNED: "It holds pictures and no text. Run it through OCR, or upload its pages as images.",
    FileProblem.PARTLY_SCANNED: "Some of its pages hold pictures and little or no text. Only its text was read.",
    FileProblem.PARTLY_READ: "It holds an attachment or another document that was not read in full. "
    "Upload that by itself.",
    FileProblem.DAMAGED: "It is damaged, or is not what its name says. Save it again from the program that made it.",
    FileProblem.NOT_UTF8: "Its text is not UTF-8, or UTF-16 with a byte-order mark. Save it as UTF-8.",
    FileProblem.UNSUPPORTED: "Only PDF, Word (.docx), mail (.eml, .mbox), text other than RTF, "
    "and PNG, JPEG, GIF and WebP images can be read.",
    FileProblem.TOO_MUCH_TEXT: "It holds more text than FORGETWELL_MAX_FILE_CHARACTERS. Split it.",
    FileProblem.TOO_COSTLY: "It unpacks to more than FORGETWELL_MAX_FILE_READING_MB allows, or takes longer to read "
    "than FORGETWELL_MAX_FILE_READING_SECONDS. Split it.",
    FileProblem.IMAGE_NOT_DESCRIBED: "An image has no text until a VISION model describes it. "
    "With one bound, observe the image or attach it to a run.",
}


def encoding_of(head: bytes) -> str:
    """What a byte-order mark declares, or else UTF-8. Given only three bytes, `detect_encoding` does not guess."""
    return json.detect_encoding(head[:3])


def as_text(file: IO[bytes], newline: str | None = None) -> IO[str]:
    encoding = encoding_of(file.read(3))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, newline=newline)


class Unreadable(Exception):
    def __init__(self, problem: FileProblem) -> None:
        self.problem = problem


@dataclass
class Text:
    pages: list[str]
    is_paged: bool = False
    table_header: str = ""
    """If set, each line is a row that makes sense only under this one."""
    hidden: list[str] = field(default_factory=list)
    """What a reader does not see but may name someone: authors, comments, link targets."""
    rejoined: list[str] = field(default_factory=list)
    """Hidden too: its own values again, side by side, in case they make a name. It counts towards no limit."""
    problem: FileProblem | None = None

    def check_length(self, max_characters: int) -> None:
        if sum(map(len, (*self.pages, *self.hidden))) > max_characters:
            raise Unreadable(FileProblem.TOO_MUCH_TEXT)
