"""What an owner picks to sync: a server's resources, or the results of one tool call."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from app.connectors.models import Connection
from app.core.errors import invalid
from app.core.keys.ciphers import OrgKeys
from app.core.limits import Limits


class WhenGone(StrEnum):
    KEEP = "KEEP"
    END = "END"
    DELETE = "DELETE"


@dataclass(frozen=True)
class Source:
    name: str
    """With an item's id, its identity. So the rest can change, and what was deleted here still stays out."""
    when_gone: str
    uri_prefixes: list[str] | None = None
    tool: str | None = None
    arguments: Any = None
    items_path: str | None = None
    id_path: str | None = None
    title_path: str | None = None
    time_path: str | None = None
    fields: list[str] | None = None
    cursor_argument: str | None = None
    next_cursor_path: str | None = None
    page_argument: str | None = None

    def hash(self, keys: OrgKeys) -> bytes:
        return keys.hash("sync source", self.name)

    def hash_item(self, keys: OrgKeys, item_id: str) -> bytes:
        return keys.hash("sync item", repr((self.name, item_id)))


def sources_of(connection: Connection) -> list[Source]:
    return [Source(**each) for each in connection.sources or ()]


def check_sources(limits: Limits, sources: Sequence[Source]) -> None:
    limits.check("The number of `sources`", len(sources), "max_sync_sources")
    if len({source.name for source in sources}) < len(sources):
        raise invalid("Two of the `sources` have the same name. Give each a `name` of its own.")
    for number, source in enumerate(sources):
        field = f"sources[{number}]"
        limits.check_label(f"{field}.name", source.name)
        limits.check_metadata(field, vars(source))
        if not isinstance(source.arguments, dict | None):
            raise invalid(f"`{field}.tool.arguments` must be a JSON object.")
        if source.page_argument and (source.cursor_argument or source.next_cursor_path):
            raise invalid(f"`{field}` pages by number or by cursor, not both.")
        if source.page_argument and type((source.arguments or {}).get(source.page_argument, 1)) is not int:
            raise invalid(f"In `{field}.tool.arguments`, the first page must be a whole number.")
