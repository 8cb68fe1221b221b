"""A relay in front of Postgres, which learns the steps of some work by watching, and breaks the work at each once.

A step is a statement, known by its text and that of the one before, so a new step needs no new test. Postgres undoes
an open transaction wherever it is broken. A statement that commits is therefore two steps: one where it does not
arrive, and one where its answer does not.
"""

import asyncio
import re
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import NamedTuple

_SOCKET = ".s.PGSQL.5432"
_VALUE = re.compile(r"'[^']*'|\d+")
_NO_STEP = re.compile(rb"typeinfo_tree|'jit'")
"""How asyncpg learns about types on a new connection."""


class Step(NamedTuple):
    earlier: tuple[str, ...]
    """Its transaction's statements so far."""
    statement: str
    fate: str
    """`answered` within a transaction. `unsent` or `unanswered` if it commits."""

    @property
    def commits(self):
        return self.fate != "answered"

    @property
    def name(self):
        return self.earlier[-1:], self.statement, self.fate

    def follows(self, pattern):
        return any(re.search(pattern, text) for text in (*self.earlier, self.statement))


@dataclass
class Ambush:
    org_id: object
    strike: object
    name: object
    struck: set = field(default_factory=set)
    is_armed: bool = True

    def concerns(self, message):
        return self.org_id is None or self.org_id.bytes in message or str(self.org_id).encode() in message

    def springs(self, step):
        if springs := self.is_armed and (name := self.name(step)) and name not in self.struck:
            self.struck.add(name)
            self.strike(step)
        return springs


class Relay:
    def __init__(self, url, folder):
        before, _, self.target = url.partition("host=")
        self.direct_url = url
        self.url = f"{before}host={folder}"
        self.ambush = None

    @contextmanager
    def breaking(self, org_id=None, *, strike=lambda _: None, name=lambda step: step.name):
        """At each new step of that organization's, or of anyone's, calls `strike` and cuts the connection.

        Steps of one name count as one, and those with none are let through.
        """
        self.ambush = Ambush(org_id, strike, name)
        try:
            yield self.ambush
        finally:
            self.ambush = None


class _Session:
    def __init__(self, relay):
        self._relay = relay
        self._prepared = {}
        self._earlier, self._statement = (), ""
        self._is_watched = False

    async def carry(self, client_reader, client):
        postgres_reader, postgres = await asyncio.open_unix_connection(f"{self._relay.target}/{_SOCKET}")
        ways = [
            asyncio.create_task(self._send(client_reader, postgres)),
            asyncio.create_task(self._answer(postgres_reader, client)),
        ]
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                await next(asyncio.as_completed(ways))
        finally:
            client.close()
            postgres.close()
            await asyncio.gather(*ways, return_exceptions=True)

    async def _send(self, reader, postgres):
        length = await reader.readexactly(4)  # of the greeting, which has no tag
        postgres.write(length + await reader.readexactly(int.from_bytes(length) - 4))
        async for messages in _batches(reader):
            if any(map(self._is_lost, messages)):
                return
            postgres.write(b"".join(messages))

    def _is_lost(self, message):
        kind, fields = message[:1], message[5:].split(b"\0", 2)
        self._is_watched |= bool(self._relay.ambush and self._relay.ambush.concerns(message))
        if kind == b"P":
            self._prepared[fields[0]] = fields[1]
        elif kind in b"QB" and not self._statement:
            text = fields[0] if kind == b"Q" else self._prepared[fields[1]]
            if not _NO_STEP.search(text):
                self._statement = _VALUE.sub("?", " ".join(text.decode().split()))
                return self._commits and self._springs("unsent")
        return False

    async def _answer(self, reader, client):
        async for messages in _batches(reader):
            ready = next((each for each in messages if each[:1] == b"Z"), None) if self._statement else None
            if ready and self._commits and self._springs("unanswered"):
                return
            client.write(b"".join(messages))
            if ready:
                if not self._commits and self._springs("answered"):
                    return
                if ready[5:] == b"I":  # idle: no transaction is open
                    self._earlier, self._is_watched = (), False
                else:
                    self._earlier += (self._statement,)
                self._statement = ""

    @property
    def _commits(self):
        if self._earlier:
            return self._statement.startswith("COMMIT")
        return not self._statement.upper().startswith(("BEGIN", "SELECT", "SHOW"))

    def _springs(self, fate):
        ambush = self._relay.ambush
        is_step = ambush and self._is_watched and not self._statement.startswith("ROLLBACK")
        return is_step and ambush.springs(Step(self._earlier, self._statement, fate))


async def _batches(reader):
    """The whole messages that have arrived."""
    waiting = bytearray()
    while part := await reader.read(2**20):
        waiting += part
        messages = []
        while len(waiting) > 4 and len(waiting) >= (size := 1 + int.from_bytes(waiting[1:5])):
            messages.append(bytes(waiting[:size]))
            del waiting[:size]
        yield messages


@asynccontextmanager
async def run_relay(url):
    with TemporaryDirectory() as folder:
        relay = Relay(url, folder)
        async with await asyncio.start_unix_server(lambda *ends: _Session(relay).carry(*ends), f"{folder}/{_SOCKET}"):
            yield relay
