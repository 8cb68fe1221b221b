"""An erased person is not learned again from old material.

An erasure leaves keyed hashes of the identifiers that it searched for and of the ref that it erased. Whatever brings
in the past, such as an import, asks here before it stores an item. A live message is new data, and does not ask.
"""

from collections.abc import Container, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import LargeBinary, bindparam, or_, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from app.core.caller import Caller
from app.core.database import Tx
from app.core.models import TenantRow, index
from app.core.prepared import Inserter, Prepared
from app.core.registry import Store
from app.core.text.matching import HashedMatcher, Identifier

REF = "ref"
"""The kind of a ref's suppression. The others have their identifier's."""

_NEVER = datetime.max.replace(tzinfo=UTC)


class Suppression(TenantRow):
    """One identifier, or one client's ref. It was created when its erasure ran."""

    __tablename__ = "suppressions"
    __store__ = Store("suppression", "sup", impersonal="Keyed hashes in place of names.", readable=("kind",))
    __table_args__ = (index("receipt_id"),)

    receipt_id: Mapped[UUID]
    kind: Mapped[str]
    form_hashes: Mapped[list[bytes]] = mapped_column(ARRAY(LargeBinary))
    ref_hash: Mapped[bytes | None]
    client_id: Mapped[UUID | None]
    """Whose ref it is. None if no client had it, and then it holds for each."""
    is_standing: Mapped[bool]
    """False for one person's alias, or a single word that nobody asked to suppress. It stops only work in flight."""
    lifted_at: Mapped[datetime | None]


_insert_suppressions = Inserter(Suppression)
_IN_FORCE = Prepared(
    select(
        Suppression.id, Suppression.created_at, Suppression.form_hashes, Suppression.ref_hash, Suppression.client_id
    ).where(Suppression.lifted_at.is_(None), or_(Suppression.is_standing, Suppression.created_at >= bindparam("since")))
)


def hash_erased_ref(caller: Caller, ref: str) -> bytes:
    """Not the end user's own hash, which would tie this to their row in an old dump, or to a later user's."""
    return caller.keys.hash("erased ref", ref)


class Suppressions:
    """An organization's, as they were when loaded. It needs no transaction, and any thread may use it."""

    def __init__(self, caller: Caller, rows: Sequence[Any], since: datetime) -> None:
        self.ids = {row.id for row in rows}
        """Tells whether any has come or gone between two loads."""
        self._caller = caller
        self.hashed_forms = [each for row in rows for each in row.form_hashes]
        self._matcher = HashedMatcher(caller.keys, self.hashed_forms)
        self._erased_at = {
            (row.client_id, row.ref_hash): _NEVER if row.created_at >= since else row.created_at
            for row in sorted(rows, key=lambda row: row.created_at)
            if row.ref_hash
        }

    def __bool__(self) -> bool:
        return bool(self.hashed_forms or self._erased_at)

    def names_someone(self, *texts: str | None) -> bool:
        """Whether any of the texts names an erased person."""
        return bool(self.hashed_forms) and any(self._matcher.find(text) for text in texts if text)

    def predates_erasure(self, client_id: UUID, ref: str, dated: datetime | None) -> bool:
        """Whether this client's end user was erased after an item's date. An item with no date may be of any age."""
        ref_hash = hash_erased_ref(self._caller, ref)
        times = (self._erased_at.get((whose, ref_hash)) for whose in (client_id, None))
        return any(erased_at and (dated is None or dated <= erased_at) for erased_at in times)


async def load_suppressions(tx: Tx, since: datetime | None = None) -> Suppressions:
    """`since` is when some work began. Every later erasure then counts in full: single words, and a ref at any date.

    What is loaded in a writing transaction stays true until that commits, because the fence keeps erasures out.
    """
    return Suppressions(tx.caller, await _IN_FORCE.all(tx, since=since or _NEVER), since or _NEVER)


async def suppress(
    tx: Tx,
    receipt_id: UUID,
    erased_at: datetime,
    *,
    identifiers: Iterable[Identifier],
    single_words: bool,
    doubted_forms: Container[str] = (),
    ref: str | None,
    client_ids: Sequence[UUID],
) -> list[Suppression]:
    rows: list[dict[str, Any]] = [
        {
            "kind": each.kind,
            "form_hashes": each.hash_forms(tx.caller.keys),
            "is_standing": each.forms[0] not in doubted_forms and (single_words or not each.is_single_word),
        }
        for each in identifiers
    ]
    if ref is not None:
        by_ref = {"kind": REF, "form_hashes": [], "ref_hash": hash_erased_ref(tx.caller, ref), "is_standing": True}
        rows += [by_ref | {"client_id": client_id} for client_id in dict.fromkeys(client_ids)] or [by_ref]
    return await _insert_suppressions(tx, rows, receipt_id=receipt_id, created_at=erased_at)
