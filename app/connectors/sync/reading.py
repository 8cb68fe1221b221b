"""Reading a source from its server, a page at a time."""

import asyncio
import json
from base64 import b64decode
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from app.connectors.client import explained, follow_pages, is_read_only, list_resources, list_tools
from app.connectors.errors import Refused
from app.connectors.results import decode, value_of
from app.connectors.sync.items import Item, item_of, next_cursor, records_in
from app.connectors.sync.sources import Source
from app.core.context import Context
from app.core.fairness.pacing import paced

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import Resource

READS_AT_ONCE = 8


@dataclass(frozen=True)
class Entry:
    """An item as a page lists it. A resource has yet to be read."""

    listed: Item
    resource: "Resource | None" = None


async def find_unusable(ctx: Context, client: "Client", sources: Sequence[Source]) -> list[Source]:
    """Those whose tool the server does not list as read-only."""
    by_tool = [source for source in sources if source.tool is not None]
    usable = {tool.name for tool in await list_tools(ctx, client) if is_read_only(tool)} if by_tool else set()
    return [source for source in by_tool if source.tool not in usable]


class Reader:
    def __init__(self, ctx: Context, client: "Client", source: Source) -> None:
        self._ctx, self._client, self._source = ctx, client, source
        self._turns = asyncio.Semaphore(READS_AT_ONCE)
        self._last_records: list[Any] | None = None

    async def pages(self, cursor: str | None = None) -> AsyncIterator[tuple[list[Entry], str | None]]:
        if await find_unusable(self._ctx, self._client, [self._source]):
            raise Refused("The server no longer lists one of the chosen tools as read-only, so it was not called.")
        async for page in follow_pages(self._ctx, self._call if self._source.tool else self._list, cursor):
            yield page

    async def read(self, entries: Sequence[Entry]) -> list[Item]:
        if self._source.tool:
            return [entry.listed for entry in entries]
        # No `TaskGroup`: after a failure it leaves this task marked as cancelled, which the SDK's scopes then act on.
        reads = [asyncio.create_task(self._read(entry.resource)) for entry in entries if entry.resource]
        try:
            return await asyncio.gather(*reads)
        finally:
            for read in reads:
                read.cancel()

    async def _list(self, cursor: str | None) -> tuple[list[Entry], str | None]:
        resources, cursor = await list_resources(self._client, cursor)
        wanted = (each for each in resources if each.uri.startswith(tuple(self._source.uri_prefixes or [""])))
        return [
            Entry(Item.of(self._ctx.limits, each.uri, each.title or each.name, None), each)
            async for each in paced(wanted)
        ], cursor

    async def _read(self, resource: "Resource") -> Item:
        texts = []
        async with self._turns:
            with suppress(Refused), explained():
                for part in (await self._client.read_resource(resource.uri)).contents:
                    with suppress(ValueError):  # bytes that are not text
                        texts.append(part.text if hasattr(part, "text") else b64decode(part.blob).decode())
        modified = resource.annotations and resource.annotations.last_modified
        data = decode("\n\n".join(texts))
        return Item.of(self._ctx.limits, resource.uri, resource.title or resource.name, data, modified)

    async def _call(self, cursor: str | None) -> tuple[list[Entry], str | None]:
        source, limits = self._source, self._ctx.limits
        assert source.tool
        arguments = dict(source.arguments or {})
        if cursor:
            arguments[source.page_argument or source.cursor_argument or "cursor"] = json.loads(cursor)
        elif source.page_argument:
            arguments.setdefault(source.page_argument, 1)
        answer = await self._client.call_tool(source.tool, arguments)
        if answer.is_error:
            raise Refused("A chosen tool answered with an error. Check its `arguments`, and the access given.")
        result = value_of(answer)
        records = records_in(source, result)
        if records is None:
            items = [item_of(limits, source, result, default_id=f"page {cursor or 1}")]
        else:
            items = [item_of(limits, source, record) async for record in paced(records)]
        if source.page_argument:
            # Past its end, a list may give its last page again.
            has_more, self._last_records = records and records != self._last_records, records
            return list(map(Entry, items)), str(arguments[source.page_argument] + 1) if has_more else None
        return list(map(Entry, items)), next_cursor(source, result)
