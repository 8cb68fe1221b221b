from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import Base, TenantRow, belongs_to, index
from app.core.registry import Erasure, Store


class Password(TenantRow):
    __tablename__ = "passwords"
    __store__ = Store("password", erasure=Erasure.BOOKKEEPING, member="member_id")
    __table_args__ = (
        belongs_to("members", "member_id"),
        index("member_id", unique=True),
        index("email_hash", unique=True),
    )

    member_id: Mapped[UUID]
    email_hash: Mapped[bytes | None]
    """Follows the member's address, by which they sign in."""
    sealed_hash: Mapped[bytes]
    """Argon2's, sealed, so that neither a dump nor the ledger is enough to start guessing."""


class Invitation(TenantRow):
    __tablename__ = "invitations"
    __store__ = Store(
        "invitation",
        erasure=Erasure.BOOKKEEPING,
        member="member_id",
        lifetime=timedelta(days=30),  # the longest that the setting lets one work
    )
    __table_args__ = (belongs_to("members", "member_id"), index("member_id"), index("secret_hash", unique=True))

    member_id: Mapped[UUID]
    inviter_id: Mapped[UUID | None]
    """None for the operator."""
    secret_hash: Mapped[bytes]
    expires_at: Mapped[datetime]


class SignInAttempt(Base):
    """One that failed, or is under way. It is no organization's, since a network address can try them all."""

    __tablename__ = "sign_in_attempts"

    subject: Mapped[bytes] = mapped_column(primary_key=True)
    """A keyed hash of the account or of the network address."""
    id: Mapped[UUID] = mapped_column(primary_key=True)
    ends_at: Mapped[datetime] = mapped_column(index=True)
