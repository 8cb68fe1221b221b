"""Every limit, with a request of a given size that meets it. A new `max_*` setting adds a line here."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any
from uuid import uuid4

from benchmarks.client import scope
from benchmarks.entries import AdminCall, Call, Entry, Upload
from benchmarks.fixture import USER, Fixture, agents, kept, new_text, outside, privacy
from benchmarks.fixture.agents import YEARLY_JOB
from benchmarks.fixture.graph import ADA
from tests.support.exports import claude, zipped

OWNER = scope("limits")
MB = 2**20


@dataclass(frozen=True)
class Limit:
    setting: str
    shape: str
    entry: Callable[[int], Entry]
    """The request of a size."""
    most: int | None = None
    """The size that just fits, if that is not the setting's value."""
    far_over: int | None = None
    """If not ten times as much."""


@dataclass(frozen=True)
class Quota:
    """A limit on how many there may be, or how often: the request is repeated until it is refused."""

    setting: str
    entry: Entry


def add(*memories: dict[str, Any]) -> Call:
    return Call("memoryAdd", "__typename", input={"scope": OWNER, "memories": list(memories)})


def text(unit: str, start: str = "") -> Callable[[int], Call]:
    return lambda size: add({"text": (start + unit * (size // len(unit)))[:size]})


def query(write: Callable[[int], str]) -> Callable[[int], Upload]:
    return lambda size: Upload("query", lambda fixture: fixture.client.call(write(size)))


def upload(name: str, write: Callable[[int], bytes]) -> Callable[[int], Upload]:
    def entry(size: int) -> Upload:
        async def send(fixture: Fixture) -> object:
            return (await fixture.client.upload("limits", name, io.BytesIO(content)))["problem"]

        content = write(size)
        return Upload("fileUpload", send)

    return entry


def imported(write: Callable[[int], bytes]) -> Callable[[int], Upload]:
    def entry(size: int) -> Upload:
        async def send(fixture: Fixture) -> None:
            client = fixture.client
            await client.until_imported(await client.start_import("limits", io.BytesIO(content)), 0.05)

        content = write(size)
        return Upload("importCreate", send)

    return entry


def names(count: int) -> list[str]:
    return [f"name{number}" for number in range(count)]


def ids(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{uuid4().hex}" for _ in range(count)]


def preview(*identifiers: str) -> Call:
    return AdminCall("erasurePreview", "total", subject={"identifiers": list(identifiers)})


def nested(levels: int) -> str:
    inner = reduce(lambda it, _: f"messages(first: 1) {{ nodes {{ conversation {{ {it} }} }} }}", range(levels), "id")
    return f"{{ conversations(first: 1) {{ nodes {{ {inner} }} }} }}"


def fragments(count: int) -> str:
    written = " ".join(f"fragment {name} on Viewer {{ __typename }}" for name in names(count))
    return f"{{ viewer {{ ...{' ...'.join(names(count))} }} }} {written}"


def aliases(count: int, field: str = "__typename") -> str:
    return " ".join(f"{name}: {field}" for name in names(count))


def pages(size: int) -> str:
    return "{ conversations(first: 250) { nodes { messages(first: %d) { nodes { conversation { id } } } } } }" % size  # noqa: UP031


def long_texts(copies: int) -> str:
    """Each copy is of the texts at their limit, which come before it."""
    return f'{{ memories(scope: {{endUserRef: "limits"}}, last: 7) {{ nodes {{ {aliases(copies, "text")} }} }} }}'


def for_a_token(copies: int) -> Upload:
    async def send(fixture: Fixture) -> object:
        token = await fixture.client.mutate("endUserTokenCreate", "token", endUserRef="limits")
        return await fixture.client.with_key(token).call(long_texts(copies))

    return Upload("query", send)


async def newest_request(fixture: Fixture) -> str:
    return await fixture.admin.fetch("privacyRequests(first: 1)", "nodes.id")


def over_socket(size: int) -> Upload:
    async def send(fixture: Fixture) -> str:
        async with fixture.client.socket() as socket:
            try:
                await anext(socket.results("{ __typename }", padding="x" * (size - 200)))
            except (TypeError, ConnectionError):  # what came was no message
                return "closed"
        return "taken"

    return Upload("query", send)


def export(padding: int = 0, others: int = 0, depth: int = 1) -> bytes:
    chats = json.dumps([claude("Empty")]).encode()
    innermost = zipped({"conversations.json": chats + b" " * padding} | dict.fromkeys(names(others), b""))
    return reduce(lambda inner, _: zipped({"inner.zip": inner}), range(depth - 1), innermost)


TEXT = "max_text_characters"
LIMITS: list[Limit | Quota] = [
    Limit("max_document_characters", "blanks", query(lambda n: "{ __typename }".ljust(n))),
    # Validation has a budget of its own for comparing fields, which these two exhaust.
    Limit("max_query_fields", "one field again", query(lambda n: f"{{ viewer {{ {'__typename ' * (n - 1)} }} }}")),
    Limit("max_query_fields", "fragments", query(fragments), most=999),
    Limit("max_query_aliases", "aliases", query(lambda n: f"{{ viewer {{ {aliases(n)} }} }}")),
    Limit("max_query_depth", "three levels at a time", query(nested), most=4),
    Limit("max_query_nodes", "pages of pages", query(pages), most=190, far_over=250),
    Limit("max_socket_message_bytes", "an unused variable", over_socket),
    Limit("max_page_items", "a page", lambda n: Call("memories", "nodes { text }", scope=scope(USER), first=n)),
    Limit("max_graph_hops", "hops", lambda n: Call("neighbourhood", "__typename", entityId=kept("Ada"), hops=n)),
    Limit("max_label_characters", "a tag", lambda n: add({"text": "Tagged.", "tags": ["x" * n]}), far_over=10**7),
    Limit("max_tags", "tags", lambda n: add({"text": "Tagged.", "tags": names(n)})),
    Limit(
        "max_metadata_characters", "wide", lambda n: add({"text": "A.", "metadata": [0] * (n // 2 - 1)}), None, 10**7
    ),
    Limit(
        "max_metadata_characters",
        "deep",
        lambda n: add({"text": "Deep.", "metadata": reduce(lambda inner, _: [inner], range(n), 0)}),
        most=32,
    ),
    Limit("max_rival_facts", "unknown ids", lambda n: add({"text": "New.", "supersedes": ids("mem", n)}), None, 1_000),
    Limit(
        "max_entity_aliases",
        "aliases",
        lambda n: Call(
            "entityCreate", "__typename", input={"scope": OWNER, **ADA, "aliases": [{"text": it} for it in names(n)]}
        ),
    ),
    Limit(
        "max_token_seconds",
        "seconds",
        lambda n: Call("endUserTokenCreate", "token", input={"endUserRef": USER, "expiresInSeconds": n}),
    ),
    Limit(
        "max_origins",
        "origins",
        lambda n: AdminCall(
            "apiClientUpdate",
            "__typename",
            input={"id": kept("client"), "allowedOrigins": [f"https://{name}.example" for name in names(n)]},
        ),
    ),
    Limit(
        "max_request_note_characters",
        "a note",
        lambda n: AdminCall("privacyRequestUpdate", "__typename", input={"id": privacy.new_request, "note": "x" * n}),
    ),
    Limit(
        "max_reviewed_records",
        "unknown ids",
        lambda n: AdminCall(
            "dataExportCreate", "__typename", input={"previewToken": kept("preview"), "leaveOutIds": ids("mem", n)}
        ),
        far_over=400_000,
    ),
    Limit(
        "max_run_files",
        "unknown ids",
        lambda n: Call("runCreate", "__typename", input={"scope": OWNER, "message": "Hi", "fileIds": ids("fil", n)}),
    ),
    Limit(
        "max_team_steps",
        "a plan",
        lambda n: Call(
            "teamRunCreate",
            "__typename",
            input={
                "scope": OWNER,
                "goal": "Go.",
                "agentIds": [agents.agent],
                "plan": [{"agentId": agents.agent, "task": "Go."}] * n,
            },
        ),
    ),
    Limit(
        "max_sync_sources",
        "sources",
        lambda n: AdminCall(
            "connectionSyncSet",
            "__typename",
            input={"id": outside.new_connection, "scope": {}, "sources": [{"name": name} for name in names(n)]},
        ),
    ),
    Quota(
        "max_connections", AdminCall("connectionCreate", "__typename", input={"name": "A", "url": outside.remote_url})
    ),
    Quota(
        "max_webhook_endpoints",
        AdminCall("webhookEndpointCreate", "secret", input={"url": outside.webhook_url, "events": ["ROUTE_VIOLATED"]}),
    ),
    Quota("max_scheduled_jobs", Call("scheduledJobCreate", "__typename", input={"scope": OWNER, **YEARLY_JOB})),
    Quota(
        "max_request_notes", AdminCall("privacyRequestUpdate", "__typename", input={"id": newest_request, "note": "A"})
    ),
    Quota("max_member_teams", AdminCall("memberTeamCreate", "__typename", input={"name": new_text})),
    Quota("max_sign_in_failures", Call("signIn", "__typename", input={"email": "a@example.com", "password": "wrong"})),
    Limit("max_file_bytes", "zeros", upload("a.bin", bytes), far_over=200 * MB),
    Limit("max_file_characters", "one word", upload("a.txt", lambda n: b"x" * n)),
    Limit("max_file_reading_mb", "a Word bomb", upload("a.docx", lambda n: zipped({"a.xml": bytes(n * MB)})), 250, 400),
    Limit("max_import_members", "empty files", imported(lambda n: export(others=n - 1)), far_over=200_000),
    Limit("max_import_zip_depth", "zips in zips", imported(lambda n: export(depth=n))),
    Limit("max_import_zip_ratio", "megabytes of blanks", imported(lambda n: export(padding=n * MB)), 30, 300),
    Limit(
        "max_import_item_bytes",
        "one value",
        imported(lambda n: json.dumps([claude("Empty", summary="x" * (n - 1_000))]).encode()),
        far_over=100 * MB,
    ),
    # Last, since what these store is still being embedded during the next.
    Limit(TEXT, "a question", lambda n: Call("recall", "mode", scope=scope(USER), query="é " * (n // 2))),
    Limit(TEXT, "one word", text("x")),
    Limit(TEXT, "marks out of order", text("\u0f73")),
    Limit(TEXT, "letters that expand", text("\ufdfa")),
    Limit(TEXT, "backslashes", text("\\")),
    Limit(TEXT, "one entity", text("1", start="&#")),
    Limit(TEXT, "an address with no end", text("a.", start="@")),
    Limit(TEXT, "groups of digits", text("1 ")),
    Limit("max_answer_characters", "aliases of long texts", query(long_texts), most=85, far_over=100),
    Limit("max_end_user_answer_characters", "aliases of long texts", for_a_token, most=5),
    Limit("max_identifiers", "a search of those texts", lambda n: preview("a@a.co", "111 1112", *names(n - 2))),
    Limit("max_write_items", "short items", lambda n: add(*({"text": it} for it in names(n))), far_over=500_000),
    Limit(
        "max_body_bytes", "1,000 long items", lambda n: add(*[{"text": "word " * (n // 5_020)}] * 1_000), None, 64 * MB
    ),
]

NOT_TRIED = {
    "It bounds a time, which a run of this section would have to wait out.": """max_approval_hours max_run_seconds
        max_file_reading_seconds max_import_upload_seconds max_sync_seconds max_upload_seconds""",
    "Reaching its default takes gigabytes, or hundreds of thousands of rows.": """max_import_bytes max_sync_items
        max_import_unpacked_bytes max_erasure_matches max_counted_matches max_connection_pages""",
    "It bounds what is under way at once, or a rate.": """max_requests_per_second max_keyless_requests_per_second
        max_end_user_requests_per_second max_end_user_connections max_requests_mb max_streams max_runs_at_once
        max_socket_operations max_imports_under_way max_sign_in_failures_per_address""",
    "It bounds what a model or an MCP server is sent, or sends.": """max_exchange_characters max_learning_attempts
        max_learning_tokens max_history_runs max_history_characters max_run_steps max_run_tokens max_reply_tokens
        max_image_bytes max_connection_tools max_connection_reply_bytes""",
}
"""The settings with no entry above, by the reason."""
