"""Erasures racing writers, learning jobs and imports, and a judge of the outcome. A test runs this too, small.

Every write carries a mark of its own, which the stub model copies into the facts that it learns. The judge uses
neither the registry nor the matcher: it opens every value in the database that the organization's key opens, and looks
for marks and names as plain substrings.
"""

import asyncio
import json
import random
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, Protocol
from uuid import UUID, uuid4

import asyncpg
from cryptography.exceptions import InvalidTag

from app.core.keys.ciphers import Cipher, OrgKeys, derive_key

ADD = "mutation($input: MemoryAddInput!) { memoryAdd(input: $input) { __typename } }"
OBSERVE = "mutation($input: ObserveInput!) { observe(input: $input) { __typename } }"
PREVIEW = "query($subject: SubjectInput!) { erasurePreview(subject: $subject) { token } }"
EXECUTE = "mutation($input: ErasureExecuteInput!) { erasureExecute(input: $input) { receipt { id complete } } }"
LEARNING = "{ learningProgress { queued running } }"

USERS, CONVERSATIONS_PER_IMPORT = 8, 10
FACT = "The user noted"
_MARK, _NAME = re.compile(r"mark\d+x"), re.compile(r"Pell\d+(?:by)? Varrow")


class Caller(Protocol):
    async def call(self, document: str, /, **variables: Any) -> Any: ...


class Held(NamedTuple):
    """One opened value."""

    table: str
    text: str
    xid: int
    """The transaction that wrote its row."""


@dataclass
class Write:
    mark: str
    kind: str
    subject: int | None
    """Whom it names or belongs to. None for an innocent write."""
    must_go: bool = False
    must_stay: bool = False
    """Neither, if it overlapped its subject's erasure."""


def name_of(subject: int) -> str:
    return f"Pell{subject} Varrow"


def learn_from(asked: str, question: Any) -> dict[str, Any]:
    """As a model would: a fact for each line, with the people in it. No fact bears on another."""
    facts = [
        {
            "text": f"{FACT}: {line['text']}",
            "line": line["line"],
            "entities": [{"name": name, "kind": "person"} for name in _NAME.findall(line["text"])],
        }
        for line in (question["lines"] if asked == "facts" else ())
        if line["learn"]
    ]
    return {asked: facts}


@dataclass
class Race:
    client: Caller
    admin: Caller
    run_import: Callable[[bytes], Awaitable[object]]
    """Returns once the export is imported."""
    erasures: int
    most_rest_seconds: float
    """Between one writer's writes. With no rest they would fill the server, and leave few erasures to race."""
    writes: list[Write] = field(default_factory=list)
    receipts: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._chance, self._marks, self._executions_sent = random.Random(7), count(), 0

    async def run(self, writers: int) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(writers):
                group.create_task(self._keep_writing())
            group.create_task(self._keep_importing())
            for subject in range(self.erasures):
                await self._erase(subject)
        while any((await self.admin.call(LEARNING)).values()):
            await asyncio.sleep(0.05)

    async def _erase(self, subject: int) -> None:
        sought = {"endUserRef": f"subject-{subject}", "identifiers": [name_of(subject)]}
        token = (await self.admin.call(PREVIEW, subject=sought))["token"]
        self._executions_sent += 1
        order = {"previewToken": token, "confirm": "ERASE", "includeNewMatches": True, "leaveOutNewIdentifiers": True}
        self.receipts.append((await self.admin.call(EXECUTE, input=order))["receipt"])

    def _draft(self, kind: str) -> tuple[Write, str]:
        """About the subject being erased, the last or the next, or else about someone of almost the same name."""
        near = min(max(len(self.receipts) + self._chance.choice([-1, 0, 0, 1, 1, 2]), 0), self.erasures - 1)
        is_innocent = self._chance.random() < 0.3
        self.writes.append(write := Write(f"mark{next(self._marks)}x", kind, None if is_innocent else near))
        return write, f"Pell{near}by Varrow" if is_innocent else name_of(near)

    async def _keep_writing(self) -> None:
        while len(self.receipts) < self.erasures:
            await asyncio.sleep(self._chance.uniform(0, self.most_rest_seconds))
            write, name = self._draft(self._chance.choice(["add", "add", "observe"]))
            user = f"user-{self._chance.randrange(USERS)}"
            if write.subject is not None and self._chance.random() < 0.2:
                user, name = f"subject-{write.subject}", "Nobody"
            write.must_stay = write.subject is None or write.subject < len(self.receipts)
            if write.kind == "add":
                given = {"memories": [{"text": f"{name} owes {write.mark}."}]}
            else:  # the mark is in a message that names nobody
                given = {"messages": [{"text": f"{name} called."}, {"text": f"The parcel is {write.mark}."}]}
            await self.client.call(
                ADD if write.kind == "add" else OBSERVE, input={"scope": {"endUserRef": user}, **given}
            )
            write.must_go = write.subject is not None and write.subject >= self._executions_sent

    async def _keep_importing(self) -> None:
        """What is imported is from the past, so it must go whether it arrives before its erasure or after."""
        while len(self.receipts) < self.erasures:
            await asyncio.sleep(self._chance.uniform(0, self.most_rest_seconds))
            drafts = [self._draft("import") for _ in range(CONVERSATIONS_PER_IMPORT)]
            export = [_conversation(f"{name} called.", f"The parcel is {write.mark}.") for write, name in drafts]
            await self.run_import(json.dumps(export).encode())
            for write, _ in drafts:
                write.must_go, write.must_stay = write.subject is not None, write.subject is None


def _conversation(*texts: str) -> dict[str, Any]:
    """As Claude exports one."""
    at = {"created_at": "2020-01-01T00:00:00Z"}
    messages = [{"uuid": str(uuid4()), "sender": "human", "text": text, **at} for text in texts]
    return {"uuid": str(uuid4()), "name": "Call", "chat_messages": messages, **at}


async def open_everything(database: asyncpg.Connection, master_key: str, org_id: UUID) -> list[Held]:
    wrapped = await database.fetchval("SELECT wrapped_key FROM organizations WHERE id = $1", org_id)
    keys = OrgKeys(org_id, Cipher(derive_key(master_key.encode(), "master")).open(wrapped, org_id.bytes))
    columns = """SELECT table_name, column_name FROM information_schema.columns WHERE data_type = 'bytea'
        AND table_name IN (SELECT table_name FROM information_schema.columns WHERE column_name = 'org_id')"""
    held = []
    for table, column in await database.fetch(columns):
        values = f"SELECT {column}, xmin::text::bigint FROM {table} WHERE org_id = $1 AND {column} IS NOT NULL"
        for sealed, xid in await database.fetch(values, org_id):
            with suppress(InvalidTag, ValueError):  # a keyed hash
                held.append(Held(table, keys.open(sealed, f"{table}.{column}".encode()).decode(errors="replace"), xid))
    return held


async def find_erasure_xids(database: asyncpg.Connection, receipts: Iterable[Mapping[str, Any]]) -> list[int]:
    """A writer takes its transaction id inside the fence, so these say which side of an erasure a row is on."""
    query = "SELECT xmin::text::bigint FROM erasure_receipts WHERE id = $1"
    return [await database.fetchval(query, UUID(receipt["id"].partition("_")[2])) for receipt in receipts]


class Verdict(NamedTuple):
    left_behind: list[str]
    taken_extra: list[str]


def judge(writes: Iterable[Write], held: Iterable[Held], erasure_xids: Sequence[int]) -> Verdict:
    holders: defaultdict[str, list[Held]] = defaultdict(list)
    for value in held:
        for found in {*_MARK.findall(value.text), *_NAME.findall(value.text)}:
            holders[found].append(value)
    verdict = Verdict([], [])
    for subject, erased in enumerate(erasure_xids):
        verdict.left_behind.extend(f"{it.text} in {it.table}" for it in holders[name_of(subject)] if it.xid < erased)
    for write in writes:
        values = holders[write.mark]
        tables = {value.table for value in values}
        is_whole = tables >= ({"memories"} if write.kind == "add" else {"memories", "messages"})
        is_older = write.subject is not None and any(value.xid < erasure_xids[write.subject] for value in values)
        is_learned = any(value.table == "memories" and value.text.startswith(FACT) for value in values)
        if values and write.subject is not None and (write.must_go or is_older or not is_whole):
            verdict.left_behind.append(f"{write} in {sorted(tables)}")
        elif write.must_stay and not (
            is_whole and (is_learned or write.kind != "observe" or write.subject is not None)
        ):
            verdict.taken_extra.append(f"{write} is only in {sorted(tables)}")
    return verdict
