from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import Kept, TenantRow, belongs_to, index
from app.core.registry import Acts, Erasure, Store
from app.core.sealing import Sealed, SealedJson

OF_MEMBER_OR_ORGANIZATION: dict[str, Any] = {
    "client": "client_id",
    "end_user": "end_user_id",
    "shared_when_unowned": True,
    "members_see": "end_user_id IS NULL",
}
"""The client is always the members' own, so no API client sees such a row."""


class ConnectionAuth(StrEnum):
    NONE = "NONE"
    BEARER = "BEARER"
    OAUTH = "OAUTH"


class ConnectionHealth(StrEnum):
    UNTESTED = "UNTESTED"
    HEALTHY = "HEALTHY"
    FAILING = "FAILING"
    UNAUTHORIZED = "UNAUTHORIZED"


class Connection(Kept, TenantRow):
    """A remote MCP server. It is a setting, so an erasure by name reports it and leaves it."""

    __tablename__ = "connections"
    __store__ = Store(
        "connection",
        "con",
        Erasure.FLAG,
        **OF_MEMBER_OR_ORGANIZATION,
        readable=("auth", "health", "problem"),
        # A personal one stops when its member leaves, and is nobody else's to take over.
        acts=Acts("app.connectors.service:pause_connection", "name", only="end_user_id IS NULL AND paused_at IS NULL"),
    )
    __table_args__ = (belongs_to("end_users", "end_user_id"), index("end_user_id"))

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    """The member whose own it is. None for the organization's."""
    name: Mapped[str] = mapped_column(Sealed)
    url: Mapped[str] = mapped_column(Sealed)
    """For showing, and so without its path and query, which may hold a secret. One from format 0005 has its path."""
    auth: Mapped[str]
    paused_at: Mapped[datetime | None]
    health: Mapped[str]
    problem: Mapped[str | None]
    """In our own words, never the server's."""
    checked_at: Mapped[datetime | None]
    target_id: Mapped[UUID | None]
    """The space that it syncs into, which may have been deleted."""
    sources: Mapped[list[dict[str, Any]] | None] = mapped_column(SealedJson)
    next_sync_at: Mapped[datetime | None]


class Credential(TenantRow):
    """A connection's secrets, with the one URL that they are for. Apart from it, so that no export can hold them."""

    __tablename__ = "connection_credentials"
    __store__ = Store(
        "connection",
        erasure=Erasure.BOOKKEEPING,
        unsearched="Tokens, and the URLs that they go to.",
        part_of=("connection_id", "connections"),
    )
    __table_args__ = (belongs_to("connections", "connection_id"), index("connection_id", unique=True))

    connection_id: Mapped[UUID]
    url: Mapped[str] = mapped_column(Sealed)
    access_token: Mapped[str | None] = mapped_column(Sealed)
    expires_at: Mapped[datetime | None]
    refresh_token: Mapped[str | None] = mapped_column(Sealed)
    refreshing_until: Mapped[datetime | None]
    """A lease: until then, some process is spending the refresh token."""
    oauth_client: Mapped[dict[str, Any] | None] = mapped_column(SealedJson)
    """The `OAuthClient` that the tokens were issued to, or what the owner gave of one."""
    pending: Mapped[dict[str, Any] | None] = mapped_column(SealedJson)
    """An authorization that has begun."""
