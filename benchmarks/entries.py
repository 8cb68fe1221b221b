"""The kinds of entry that `operations` lists, and how each is timed."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from inspect import isawaitable
from pathlib import Path
from typing import Any, Protocol

from graphql import GraphQLField, build_schema

from benchmarks.fixture import USER, Fixture
from benchmarks.fixture.accounts import LOGIN

Action = Callable[[], Awaitable[object]]


class Entry(Protocol):
    name: str
    """What it times, which may go on with a comma and a remark."""
    repeats: int

    async def prepare(self, fixture: Fixture) -> Action:
        """Does what is not to be timed, and returns what is."""


class Call:
    """A root field of the API, called with the client's key. Its document is written from the schema."""

    repeats = 7
    as_admin = False

    def __init__(self, name: str, selection: str, /, **arguments: Any) -> None:
        self.name = name
        self._field = name.partition(",")[0]
        self._selection = selection
        self._arguments = arguments

    async def prepare(self, fixture: Fixture) -> Action:
        api = fixture.admin if self.as_admin else fixture.client
        variables = await _resolve(self._arguments, fixture)
        await fixture.ours.until_embedded(USER)  # what was made for this call must not compete with it
        is_stream = root_fields()[self._field][0] == "subscription"
        return partial(api.follow if is_stream else api.call, self._document(), **variables)

    def _document(self) -> str:
        kind, field = root_fields()[self._field]
        if not self._arguments:
            return f"{kind} {{ {self._field} {{ {self._selection} }} }}"
        declared = ", ".join(f"${name}: {field.args[name].type}" for name in self._arguments)
        passed = ", ".join(f"{name}: ${name}" for name in self._arguments)
        selection = self._selection and f"{{ {self._selection} }}"  # a scalar has none
        return f"{kind}({declared}) {{ {self._field}({passed}) {selection} }}"


class AdminCall(Call):
    as_admin = True


class SessionCall(Call):
    """With the cookie of a session that has just begun."""

    async def prepare(self, fixture: Fixture) -> Action:
        browser = await fixture.admin.sign_in(organizationId=fixture.ids["organization"], **LOGIN)
        return partial(browser.call, self._document(), **self._arguments)


class Upload(Call):
    """Its request is multipart, and not JSON, so a function of the fixture sends it."""

    def __init__(self, name: str, send: Callable[[Fixture], Awaitable[object]]) -> None:
        super().__init__(name, "")
        self._send = send

    async def prepare(self, fixture: Fixture) -> Action:
        return partial(self._send, fixture)


class OrganizationDelete(Call):
    """Of a new one beside the fixture's, with its own key."""

    repeats = 1

    async def prepare(self, fixture: Fixture) -> Action:
        admin = (await fixture.server.create_organization()).admin
        self._arguments = {"input": {"id": await admin.fetch("viewer", "organization.id"), "confirm": "DELETE"}}
        return partial(admin.call, self._document(), **self._arguments)


class Tool:
    """An MCP tool, called by a plain POST with the client's key."""

    repeats = Call.repeats

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.name = tool
        self._arguments = arguments

    async def prepare(self, fixture: Fixture) -> Action:
        arguments = await _resolve(self._arguments, fixture)
        await fixture.ours.until_embedded(USER)
        return partial(fixture.client.use_tool, USER, self.name, arguments)


class Command:
    """A run of the command line, beside the server."""

    repeats = 1
    remark = ""

    def __init__(self, subcommand: str, *arguments: Any) -> None:
        self.name = f"forgetwell {subcommand}{self.remark}"
        self._arguments = [*subcommand.split(), *arguments]

    async def prepare(self, fixture: Fixture) -> Action:
        return partial(fixture.server.command, *await _resolve(self._arguments, fixture))


class Restore(Command):
    """With the start that follows it, since the server must be stopped first."""

    remark = ", then serve until ready"

    async def prepare(self, fixture: Fixture) -> Action:
        await fixture.server.stop()
        restore = await super().prepare(fixture)

        async def restore_and_start() -> None:
            await restore()
            await fixture.server.start()

        return restore_and_start


class Start(Command):
    remark = ", until ready"

    async def prepare(self, fixture: Fixture) -> Action:
        await fixture.server.stop()
        return fixture.server.start


class Worker(Command):
    remark = ", until it runs jobs and has stopped again"

    async def prepare(self, fixture: Fixture) -> Action:
        return partial(fixture.server.command, *self._arguments, stop_at="running jobs")


@cache
def root_fields() -> dict[str, tuple[str, GraphQLField]]:
    schema = build_schema((Path(__file__).parents[1] / "schema.graphql").read_text(encoding="utf-8"))
    roots = {"query": schema.query_type, "mutation": schema.mutation_type, "subscription": schema.subscription_type}
    return {name: (kind, field) for kind, root in roots.items() if root for name, field in root.fields.items()}


async def _resolve(value: Any, fixture: Fixture) -> Any:
    match value:
        case dict():
            return {key: await _resolve(item, fixture) for key, item in value.items()}
        case list():
            return [await _resolve(item, fixture) for item in value]
    made = value(fixture) if callable(value) else value
    return await made if isawaitable(made) else made
