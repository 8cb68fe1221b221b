"""An uploaded file of any of the kinds that can be imported. Records are told apart by their content."""

import io
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple
from zipfile import BadZipFile

from app.core.errors import AppError, ErrorCode, invalid
from app.files.models import CHUNK_BYTES
from app.files.reading.seekable import Seekable
from app.files.reading.text import encoding_of
from app.imports.reading import chatgpt, claude, memories
from app.imports.reading.items import Item, LeftOut, Reason, object_in, uuid_of
from app.imports.reading.records import EndlessValue, NotJson, Record, read_records
from app.imports.reading.zips import Member, Zips
from app.settings import PREFIX, Settings

LINES_SUFFIXES = (".jsonl", ".ndjson")
SAMPLED_RECORDS = 100

Reader = Callable[[dict[str, Any]], Iterator[Item]]

_READERS: dict[str, Reader] = {
    "mapping": chatgpt.read_conversation,
    "chat_messages": claude.read_conversation,
    "text": memories.read_memory,
    **dict.fromkeys(("prompt_template", "docs"), claude.read_project),
    **dict.fromkeys(("conversations_memory", "project_memories", "memory_files", "account_uuid"), claude.read_memories),
    "memory": memories.read_memory,
}
"""By the first of these fields that a record has."""

_ZIP = b"PK"
_WHAT_TO_SEND = (
    "Send a ChatGPT or Claude export (the zip as downloaded, or its conversations.json), "
    "JSON Lines of memories that each have a `text`, or the JSON that mem0's get_all returns."
)
_NOT_UTF8 = "The file's text is not UTF-8, or UTF-16 with a byte-order mark. Save it as UTF-8."
_ONE_PERSONS = (
    "A ChatGPT or Claude export is one person's, and this scope takes only shared facts. "
    "Give an `endUserRef`, or as a member leave `teamId` and `organization` out."
)
_MANIFEST = (
    "This is Claude's manifest, which only lists the export's files. Its links need your browser's login, so download "
    "the conversations, projects and memories zips from them, and import each. Leave out light_metadata."
)


class Damaged(AppError):
    """One of the export's files cannot be read to its end."""


class Entry(NamedTuple):
    """One item of the export, or why there is none."""

    item: Item | Reason
    record_number: int
    uuid: str | None
    size: int


def check_start(head: bytes) -> None:
    """Refuses a wrong file by its first bytes, before the rest has been sent."""
    if not (text := head.decode(encoding_of(head), "replace").lstrip()):
        raise invalid(f"The file is empty. {_WHAT_TO_SEND}")
    if not (head.startswith(_ZIP) or text.startswith(("[", "{"))):
        raise invalid(f"The file is neither a zip nor JSON. {_WHAT_TO_SEND}")


class Export:
    def __init__(
        self,
        settings: Settings,
        size: int,
        get_chunk: Callable[[int], bytes],
        *,
        by_line: bool,
        facts_only: bool,
        is_wanted: Callable[[str], bool] | None,
    ) -> None:
        """`is_wanted` chooses among the users of a file of memories. Without it the file may hold only one."""
        self._max_record_bytes = settings.max_import_item_bytes
        self._facts_only = facts_only
        self._is_wanted = is_wanted
        if get_chunk(0).startswith(_ZIP):
            with self._refusing_damage():
                self._members = Zips(settings, size).find_members(get_chunk)
        else:
            name = LINES_SUFFIXES[0] if by_line else ""
            self._members = [Member(name, size, lambda: io.BufferedReader(Seekable(size, CHUNK_BYTES, get_chunk)))]
        self.total_bytes = sum(member.size for member in self._members)
        self.progress = 0.0
        self.damage: Damaged | None = None
        """Set once `entries` has met a file that it could not finish. It goes on with the others."""

    def check(self) -> None:
        """Refuses a file in whose first records there is nothing to import."""
        if not self._members:
            raise invalid(f"The zip holds no conversations, projects or memories. {_WHAT_TO_SEND}")
        sampled = 0
        with closing(self._records()) as records:
            for record in islice(records, SAMPLED_RECORDS):
                if "data_files" in object_in(record.value):
                    raise invalid(_MANIFEST)
                if record.value is Reason.TOO_LARGE or self._reader_for(record):
                    return
                sampled += 1
        if self.damage:
            raise self.damage
        if sampled:
            raise invalid(f"The file holds no conversations or memories. {_WHAT_TO_SEND}")

    def entries(self) -> Iterator[Entry]:
        """The same, in the same order, each time. That is what lets an import resume."""
        is_wanted = self._is_wanted
        for number, record in enumerate(self._records(), 1):
            read, items = self._reader_for(record), list[Item | Reason]()
            try:
                if read is None:
                    raise LeftOut(record.value if isinstance(record.value, Reason) else Reason.MALFORMED)
                if read is memories.read_memory:
                    is_wanted = is_wanted or self._sole_user()
                    if not is_wanted(memories.user_of(record.value)):
                        raise LeftOut(Reason.OTHER_USER)
                items += read(record.value)
            except LeftOut as left_out:
                items = [left_out.reason]
            for item in items or [Reason.EMPTY]:
                yield Entry(item, number, uuid_of(record.value), record.size // max(len(items), 1))

    def _sole_user(self) -> Callable[[str], bool]:
        """Reads the whole file once more, so that two people's memories are refused before either's are stored."""
        first = ""
        for record in self._records():
            if self._reader_for(record) is memories.read_memory and (user := memories.user_of(record.value)):
                if first not in ("", user):
                    raise invalid(
                        "The file holds the memories of several users. Import it once for each, "
                        "with `sourceUserId` (--source-user) saying whose to take."
                    )
                first = user
        return lambda _: True

    def _records(self) -> Generator[Record, None, None]:
        bytes_before = 0
        for member in self._members:
            try:
                with self._refusing_damage(), member.open() as file:
                    by_line = member.name.endswith(LINES_SUFFIXES)
                    for record in read_records(file, self._max_record_bytes, by_line=by_line):
                        self.progress = (bytes_before + file.tell()) / self.total_bytes
                        yield record
            except Damaged as damage:
                self.damage = self.damage or damage
            bytes_before += member.size

    def _reader_for(self, record: Record) -> Reader | None:
        fields = object_in(record.value)
        read = next((read for field, read in _READERS.items() if field in fields), None)
        if self._facts_only and read not in (None, memories.read_memory):
            raise AppError(ErrorCode.END_USER_REQUIRED, _ONE_PERSONS)
        return read

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, EOFError, zlib.error, NotImplementedError, OverflowError):
            raise Damaged(ErrorCode.INVALID_INPUT, "The zip is damaged or cut short. Download it again.") from None
        except UnicodeDecodeError:
            raise Damaged(ErrorCode.INVALID_INPUT, _NOT_UTF8) from None
        except NotJson:
            message = "The file is not valid JSON, or is cut short. Download it again, or write it with json.dump."
            raise Damaged(ErrorCode.INVALID_INPUT, message) from None
        except EndlessValue:
            limit = f"{PREFIX}MAX_IMPORT_ITEM_BYTES"
            message = f"One value in the file is longer than {self._max_record_bytes:,} bytes ({limit})."
            raise Damaged(ErrorCode.LIMIT_EXCEEDED, message, limit=limit) from None
