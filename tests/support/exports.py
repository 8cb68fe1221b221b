"""Exports in the shapes that ChatGPT and Claude write, and shorthand for importing them."""

import io
import json
import zipfile
from contextlib import asynccontextmanager
from uuid import NAMESPACE_OID, uuid5

import asyncpg

from app.imports.batches import BATCH_ROWS
from tests.support import files
from tests.support.client import eventually

COUNTS = ("imported", "unchanged", "skipped", "failed", "suppressed")
IMPORT = f"id status progress {' '.join(COUNTS)} messages error errorCode problems {{ reason record sourceId }}"
CREATE = f"mutation($input: ImportCreateInput!) {{ importCreate(input: $input) {{ import {{ {IMPORT} }} }} }}"
THREADS = """query($ref: String) { conversations(endUserRef: $ref, first: 250) {
    nodes { id key title createdAt messages(first: 50) { nodes { id role text occurredAt } } } } }"""
STARTED = 1_700_000_000.5


def uuid(name):
    return str(uuid5(NAMESPACE_OID, name))


def node(parent, role, text=None, *, at=None, **fields):
    """One of ChatGPT's, with no `children` and no `metadata`, as in recent exports."""
    content = {"content_type": "text", "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": at, "content": content, **fields}}


def chatgpt(title, *texts, nodes=None, **fields):
    """The user and the assistant take turns, in the nodes `0`, `1` and so on."""
    mapping = {"-1": {"parent": None, "message": None}}
    for number, text in enumerate(texts):
        mapping[str(number)] = node(str(number - 1), ("user", "assistant")[number % 2], text, at=STARTED + number)
    about = {"id": uuid(title), "title": title, "create_time": STARTED, "current_node": str(len(texts) - 1)}
    return about | {"mapping": mapping | (nodes or {})} | fields


def said(name, sender, text, minute=0, **fields):
    """One of Claude's messages."""
    content, at = [{"type": "text", "text": text}], f"2025-03-01T09:{minute:02}:00.000000Z"
    return {"uuid": name, "sender": sender, "text": text, "content": content, "created_at": at, **fields}


def claude(name, *messages, **fields):
    about = {"uuid": uuid(name), "name": name, "created_at": "2025-03-01T09:00:00.000000Z"}
    return about | {"chat_messages": list(messages)} | fields


def batch(name):
    """Fills one transaction, with records that are quickly skipped."""
    return [chatgpt(name, f"In {name}."), *[claude("Empty")] * (BATCH_ROWS - 1)]


def encoded(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def lines(*records):
    return b"".join(encoded(record) + b"\n" for record in records)


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, encoded(content))
    return saved.getvalue()


def opening(who, name="export", **options):
    return files.opening(who, name, mutation=CREATE, **options)


async def send(client, body):
    return (await files.send(client, body))["import"]


async def start_import(client, who, content, name="export", **options):
    return await send(client, opening(who, name, **options) + encoded(content) + files.END)


async def get_import(client, started):
    return await client.call(f"query($id: ID!) {{ import(id: $id) {{ {IMPORT} }} }}", id=started["id"])


async def settled(client, started):
    async def read():
        found = await get_import(client, started)
        return found["status"] not in ("QUEUED", "RUNNING", "UNDOING") and found

    return await eventually(read)


async def imported(client, who, content, name="export", **options):
    return await settled(client, await start_import(client, who, content, name, **options))


async def undo(client, started):
    await client.mutate("importUndo", "import { id }", id=started["id"])
    return await settled(client, started)


def tally(ended):
    """The counts that are not zero."""
    return {name: ended[name] for name in COUNTS if ended[name]}


def reasons(ended):
    return [problem["reason"] for problem in ended["problems"]]


async def threads(client, ref="u1"):
    """Each conversation by its title, with its messages as a list."""
    found = (await client.call(THREADS, ref=ref))["nodes"]
    return {each["title"]: each | {"messages": each["messages"]["nodes"]} for each in found}


async def texts_by_title(client, ref="u1"):
    return {title: [said["text"] for said in each["messages"]] for title, each in (await threads(client, ref)).items()}


async def chunks(server, org):
    return await server.sql("SELECT FROM import_chunks WHERE org_id = $1", org.id)


@asynccontextmanager
async def holding_at(database_url, client, title):
    """Keeps u1's import waiting in the transaction that stores this conversation. Yields a wait for that moment."""
    observed = await client.observe("u1", "Said here.", key=f"chatgpt:{uuid(title)}")
    holder = await asyncpg.connect(database_url)
    try:
        await holder.execute("BEGIN")
        await holder.execute("SELECT FROM conversations WHERE id = $1 FOR UPDATE", observed["conversation"]["id"][4:])
        blocked = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        yield lambda: eventually(lambda: holder.fetch(blocked))
    finally:
        await holder.close()
