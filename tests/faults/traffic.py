"""A mixed load from several organizations, which remembers what it was told and holds the server to it."""

import asyncio
import os
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count, cycle

import httpx

from tests.support.client import ApiError, eventually
from tests.support.erasure import execute, preview
from tests.support.exports import chatgpt, start_import
from tests.support.files import upload
from tests.support.server import Org

THOROUGH = bool(os.environ.get("TEST_FAULTS_THOROUGHLY"))
"""Kill at every step, and after a crash wait for jobs as long as they really take."""
PAUSE_SECONDS = 0.1 if THOROUGH else 0.3
NO_ANSWER = "NO_ANSWER"

_numbers = count()
_PNG = b"\x89PNG\r\n\x1a\n....IHDR"
_DUE = "UPDATE pgqueuer SET execute_after = now() WHERE status = 'queued' AND execute_after > now() RETURNING id"
_ORPHANED = "UPDATE pgqueuer SET heartbeat = heartbeat - interval '1 hour' WHERE status = 'picked' RETURNING id"
_UNFINISHED = """
    SELECT work FROM (
        SELECT encode(substring(payload FOR 16), 'hex')::uuid, entrypoint || ' ' || status FROM pgqueuer
        WHERE execute_after < now() + interval '10 minutes'  -- not a preview's expiry
        UNION ALL SELECT org_id, 'an import' FROM imports WHERE status IN ('QUEUED', 'RUNNING')
        UNION ALL SELECT org_id, 'a run' FROM runs WHERE ended_at IS NULL
        UNION ALL SELECT org_id, 'an exchange' FROM exchanges WHERE status IN ('QUEUED', 'RUNNING')
        UNION ALL SELECT org_id, 'an embedding' FROM spaces WHERE backlog_after IS NOT NULL
        UNION ALL SELECT org_id, 'a ledger entry' FROM ledger_entries WHERE NOT is_appended
    ) AS unfinished (org_id, work) WHERE org_id = ANY($1)
"""


def new_word():
    return f"n{next(_numbers)}x"


async def hurry(server, *, orphans=False):
    """As if time had passed: each retry is due, and each job of a dead process has been silent for long enough."""
    if await server.sql(_DUE) + (await server.sql(_ORPHANED) if orphans else []):
        await server.sql("DELETE FROM pgqueuer WHERE false")  # wakes the workers, which an update does not


async def finish_jobs(server, tenants, *, in_real_time=False):
    left = None

    async def is_done():
        nonlocal left
        if not in_real_time:
            await hurry(server, orphans=left is None)
        left = Counter(row[0] for row in await server.sql(_UNFINISHED, [each.org.id for each in tenants]))
        return not left

    try:
        await eventually(is_done, 90)
    except TimeoutError:
        raise AssertionError(f"Stuck: {left}") from None


@dataclass
class Person:
    """Named in a memory of one end user, and in a message of another."""

    org: Org
    name: str
    previewed: dict | None = None
    is_erased: bool = False

    async def preview(self):
        self.previewed = await preview(self.org.admin, identifiers=[self.name])

    async def erase(self):
        if not self.previewed:
            await self.preview()
        await execute(self.org.admin, self.previewed, includeNewMatches=True)
        self.is_erased = True


class Tenant:
    """Each operation is given a text that no other has. Those in `kept` were acknowledged."""

    def __init__(self, org):
        self.org = org
        self.kept = []
        self.people = []

    async def add(self, text):
        await self.org.client.add("ada", text)
        self.kept.append(text)

    async def observe(self, text):
        await self.org.client.observe("bob", text)
        self.kept.append(text)

    async def recall(self, text):
        await self.add(text)
        assert text in await self.org.client.recalled("ada", text, limit=50)

    async def run(self, text):
        await self.org.client.run("cy", text)
        self.kept.append(text)

    async def upload(self, text):
        await upload(self.org.client, "dee", "note.png", _PNG + text.encode())  # no process starts to read an image
        self.kept.append(text)

    async def import_(self, text):
        """For a new user each time, since one may have only so many under way, and each kill leaves some."""
        await start_import(self.org.client, new_word(), [chatgpt(f"On {text}", text)])
        self.kept.append(text)

    async def erase(self, _text):
        await (await self.meet()).erase()

    async def erase_someone(self):
        """Returns whether the receipt is in the ledger."""
        await (await self.meet()).erase()
        return (await self.org.admin.call("{ erasureReceipts(first: 1) { nodes { inLedger } } }"))["nodes"][0][
            "inLedger"
        ]

    async def meet(self):
        person = Person(self.org, f"Pell {new_word()}")
        await self.org.client.add("ada", f"Owes {person.name} a book")
        await self.org.client.observe("bob", f"{person.name} keeps bees", key=person.name)
        self.people.append(person)
        return person

    async def check(self, server, ledger):
        rows = await server.dump(self.org)
        texts = Counter(row["text"] for row in rows["memories"] + rows["messages"])
        texts.update(bytes(row["data"]).removeprefix(_PNG).decode("latin-1") for row in rows["file_chunks"])
        assert [text for text in self.kept if text not in texts] == [], "Acknowledged, and lost"
        assert max(Counter(row["text"] for row in rows["messages"] if row["role"] == "USER").values(), default=1) == 1

        everything, gone = repr(rows | {"erasure_previews": None}), 0
        for person in self.people:
            if person.name in everything:
                assert not person.is_erased, "Erased, and back"
                assert (texts[f"Owes {person.name} a book"], texts[f"{person.name} keeps bees"]) == (1, 2), (
                    "Half erased"
                )
            else:
                assert person.previewed
                gone += 1
        assert await self.org.admin.call("{ receiptChain { length intact } }") == {"length": gone, "intact": True}
        assert sum(entry["kind"] == "erased" for entry in rows["ledger_entries"]) == gone
        assert all(str(entry["id"]) in ledger for entry in rows["ledger_entries"]), "Not in the ledger"

        assert not [row for row in rows["imports"] if row["status"] == "FAILED"]
        assert not [row for row in rows["runs"] + rows["exchanges"] if row["error_code"] == "INTERNAL"]
        assert all(row["embedding_model"] for row in rows["memories"])


class Traffic:
    OPERATIONS = (("add", "observe", "recall"), ("erase", "run", "import_", "upload"))
    """Each organization has a caller for each of these lists."""

    def __init__(self, tenants):
        self.failures = Counter()
        self._tenants = tenants
        self._successes = Counter()
        self._callers = []
        self._is_over = False

    @asynccontextmanager
    async def flowing(self):
        self._callers = [
            asyncio.create_task(self._call(tenant, operations[place:] + operations[:place]))
            for place, tenant in enumerate(self._tenants)
            for operations in self.OPERATIONS
        ]
        try:
            yield self
        finally:
            self._is_over = True
            await asyncio.gather(*self._callers)

    async def succeeds(self, *operations):
        """Waits until each of these, or else each kind of operation, has been done again."""
        before, wanted = self._successes.copy(), operations or sum(self.OPERATIONS, ())
        await self._until(lambda: all(self._successes[each] > before[each] for each in wanted))

    async def fails(self):
        before = self.failures.total()
        await self._until(lambda: self.failures.total() > before)

    async def _until(self, condition):
        async def holds():
            for caller in self._callers:
                if caller.done():
                    caller.result()
            return condition()

        await eventually(holds, 90)

    async def _call(self, tenant, operations):
        for operation in cycle(operations):
            if self._is_over:
                return
            if code := await outcome(getattr(tenant, operation)(f"Note {new_word()}")):
                self.failures[code] += 1
            else:
                self._successes[operation] += 1
            await asyncio.sleep(PAUSE_SECONDS)


async def outcome(call):
    """The error's code, or None. A call that is left waiting until its client gives up fails the test."""
    try:
        await call
    except ApiError as error:
        return error.code
    except (httpx.NetworkError, httpx.RemoteProtocolError):
        return NO_ANSWER
    return None
