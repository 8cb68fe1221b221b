from datetime import datetime
from typing import Self

import strawberry

from app.connectors import service
from app.connectors.models import Connection, ConnectionAuth, ConnectionHealth
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.memory.graphql.spaces import MemorySpace
from app.memory.models import Space
from app.tenancy.graphql.types import Member

publish_enum(
    ConnectionAuth,
    "How a connection signs in to its server.",
    NONE="It sends no token.",
    BEARER="With a token that its owner gave.",
    OAUTH="With OAuth's authorization code flow, and refresh.",
)
publish_enum(
    ConnectionHealth,
    "How a connection's last test or sync went.",
    UNTESTED="There has been none with its present credentials.",
    HEALTHY="It worked.",
    FAILING="It failed, and `problem` says why.",
    UNAUTHORIZED="It needs another token, or `connectionAuthorize`.",
)


@strawberry.type(description="A connection to a remote MCP server. Its secrets cannot be read.")
class McpConnection(Node):
    model = Connection

    name: str = described("Its owner's name for it.")
    personal: bool = described("Whether it is one member's own, rather than the organization's.")
    auth: ConnectionAuth = described("How it signs in.")
    paused_at: datetime | None = described("Set while it is paused.")
    health: ConnectionHealth = described("How its last test or sync went.")
    problem: str | None = described("Why it is not healthy, and the remedy.")
    checked_at: datetime | None = described("When `health` was found.")
    created_at: datetime = described("When it was added.")
    row: strawberry.Private[Connection]

    @classmethod
    def of(cls, row: Connection) -> Self:
        return cls(
            id=public_id(Connection, row.id),
            name=row.name,
            personal=row.end_user_id is not None,
            auth=ConnectionAuth(row.auth),
            paused_at=row.paused_at,
            health=ConnectionHealth(row.health),
            problem=row.problem,
            checked_at=row.checked_at,
            created_at=row.created_at,
            row=row,
        )

    @strawberry.field(description="Whether the caller may test, change, sync and remove it.")
    def may_manage(self, info: Info) -> bool:
        return service.may_manage(info.context.caller, self.row)

    @strawberry.field(description="The server's scheme, host and port. Null unless the caller may manage it.")
    def url(self, info: Info) -> str | None:
        return service.origin_of(self.row.url) if service.may_manage(info.context.caller, self.row) else None

    @strawberry.field(description="The member who answers for it, if the caller may see them.")
    async def keeper(self, info: Info) -> Member | None:
        return await Member.find(info.context, self.row.keeper_id)

    @strawberry.field(description="The space that it syncs into, if there is one and the caller reads it.")
    async def space(self, info: Info) -> MemorySpace | None:
        space = await info.context.find(Space, self.row.target_id)
        return MemorySpace.of(space) if space else None


@strawberry.type(description="A connection that was acted on.")
class ConnectionPayload:
    connection: McpConnection = described("As it now is.")
