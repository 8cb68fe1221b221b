"""Who is acting."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self
from uuid import UUID

from app.core.errors import AppError, ErrorCode
from app.core.keys.ciphers import OrgKeys
from app.core.registry import STORES


@dataclass(frozen=True, slots=True)
class Token:
    """The end-user token that a request came with."""

    end_user_id: UUID
    expires_at: datetime


@dataclass(frozen=True, slots=True)
class Caller:
    """A client, a member, or (with no key) the server itself, acting in one organization."""

    org_id: UUID
    keys: OrgKeys
    default_agent_id: UUID
    binds_embedder: bool = False
    has_chat_model: bool = False
    key_id: UUID | None = None
    client_id: UUID | None = None
    member_id: UUID | None = None
    is_admin: bool = False
    may_erase: bool = False
    sees_all: bool = False
    """Members' private rows too, which no key sees. For the server's own work, and for an erasure."""
    pinned_ref: str | None = None
    token: Token | None = None
    session_ends_at: datetime | None = None
    """Set when the key is a session of the console."""

    @property
    def members_client_id(self) -> UUID:
        """The hidden client whose end users are the members. It has the organization's id, and they have their own."""
        return self.org_id

    @property
    def self_id(self) -> UUID | None:
        """The member whose own memory is in sight. A request that is pinned to an end user has none."""
        return self.member_id if self.pinned_ref is None else None

    def hash_ref(self, ref: str) -> bytes:
        return self.keys.hash("ref", ref)

    def require_admin(self) -> None:
        self._require(self.is_admin, "an admin's key")

    def require_eraser(self) -> None:
        self._require(self.is_admin or self.may_erase, "the key of an admin, or of a member who may erase")

    def require_end_user_access(self) -> None:
        if not self.is_admin and self.client_id is None:
            raise AppError(ErrorCode.FORBIDDEN, "End users' data needs a client's key or an admin's key.")

    def require_member(self) -> UUID:
        self._require(self.member_id is not None, "a member's key")
        assert self.member_id
        return self.member_id

    def require_unpinned(self) -> None:
        if self.pinned_ref is not None:
            remedy = "from your backend, with a key" if self.token else "without X-End-User"
            raise AppError(ErrorCode.FORBIDDEN, f"This is not one end user's to do. Send it {remedy}.")

    def over_organization(self) -> Self:
        """The same actor with every row of the organization in sight, once a service has checked that they may."""
        return replace(self, is_admin=True, sees_all=True, pinned_ref=None)

    def as_end_user(self, client_id: UUID, ref: str, token: Token | None = None) -> Self:
        """Work on one end user's behalf sees no more than their own pinned request would."""
        plain = replace(self, is_admin=False, may_erase=False, sees_all=False, token=token)
        if client_id == self.members_client_id:
            return replace(plain, client_id=None, member_id=STORES["members"].parse_id(ref), pinned_ref=None)
        return replace(plain, client_id=client_id, member_id=None, pinned_ref=ref)

    def _require(self, allowed: bool, needs: str) -> None:
        if not allowed:
            raise AppError(ErrorCode.FORBIDDEN, f"This needs {needs}.")
        self.require_unpinned()
