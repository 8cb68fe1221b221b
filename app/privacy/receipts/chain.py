"""An organization's receipts, of every kind, form one chain: each signs its number and the hash of the one before.

The chain's head is a row of its own. Writing it makes issuers take turns, and it shows when the newest receipt is gone.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import bindparam, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from app.core.context import Context
from app.core.database import Tx
from app.core.keys.keyring import Keyring
from app.core.ledger.changes import lasting, note
from app.core.ledger.models import LedgerEntry
from app.core.models import new_id, now
from app.core.prepared import Inserter, Prepared
from app.privacy.models import ChainHead, Receipt, ReceiptKind
from app.privacy.receipts.continuity import Break, Link, find_breaks
from app.privacy.receipts.signing import check_signature, hash_of, read_claims, sign
from app.privacy.requests.closing import close_requests
from app.privacy.requests.models import PrivacyRequest, PrivacyRequestState
from app.tenancy.models import ApiClient, ApiKey, Member, Organization

FORMAT_VERSION = 1
BATCH_RECEIPTS = 100

_NEW_HEAD = insert(ChainHead).values(
    org_id=bindparam("org"),
    id=bindparam("org"),
    created_at=bindparam("now"),
    sequence=bindparam("number"),
    receipt_hash=bindparam("digest"),
)
_LOCK_HEAD = Prepared(
    _NEW_HEAD.on_conflict_do_update(index_elements=["org_id", "id"], set_={"sequence": ChainHead.sequence}).returning(
        ChainHead.sequence, ChainHead.receipt_hash
    )
)
_ADVANCE_HEAD = Prepared(
    _NEW_HEAD.on_conflict_do_update(
        index_elements=["org_id", "id"],
        set_={name: _NEW_HEAD.excluded[name] for name in ("sequence", "receipt_hash")},
        where=ChainHead.sequence < _NEW_HEAD.excluded.sequence,
    )
)
_HEAD = Prepared(select(ChainHead.sequence, ChainHead.receipt_hash))
_NEXT_RECEIPTS = Prepared(
    select(Receipt.sequence, Receipt.id, Receipt.jws)
    .where(tuple_(Receipt.sequence, Receipt.id) > tuple_(bindparam("number"), bindparam("after")))
    .order_by(Receipt.sequence, Receipt.id)
    .limit(bindparam("most"))
)
_insert_receipts = Inserter(Receipt)


@dataclass(frozen=True)
class Checked:
    length: int
    head_hash: str | None
    breaks: list[Break]


async def issue(ctx: Context, tx: Tx, kind: ReceiptKind, statement: Mapping[str, Any]) -> Receipt:
    """Sign a statement, which must hold no name, as the organization's next receipt. Call it late: it takes a lock.

    The receipt is found by the `hashes` and `apiClientIds` of the statement's `subject`, if it has them.
    """
    caller = tx.caller
    head = await _LOCK_HEAD.first(tx, org=caller.org_id, now=now(), number=0, digest=None)
    claims = {
        "version": FORMAT_VERSION,
        "id": Receipt.format_id(new_id()),
        "kind": kind,
        "organizationId": Organization.format_id(caller.org_id),
        "chain": {"sequence": head.sequence + 1, "previousHash": head.receipt_hash and head.receipt_hash.hex()},
        "executedAt": now().isoformat(),
        "executedBy": {
            "memberId": caller.member_id and Member.format_id(caller.member_id),
            "keyId": caller.key_id and ApiKey.format_id(caller.key_id),
        },
        "deleted": {},
        "deletedTotal": 0,
        "othersAffected": 0,
        "complete": True,
        **statement,
        "subject": {"hashes": [], "apiClientIds": [], **statement.get("subject", {})},
    }
    receipt = await _store(tx, sign(claims, ctx.use(Keyring).signing_key), claims)
    await note(tx, _issuing.kind, {"jws": receipt.jws}, id=receipt.id)
    return receipt


@lasting("receipt_issued")
async def _issuing(tx: Tx, entry: LedgerEntry) -> None:
    await put_back(tx, entry.facts["jws"])


async def put_back(tx: Tx, jws: str) -> Receipt | None:
    """Store a receipt that a restore lost, exactly as it was issued, in any order. None if it is there already."""
    claims = read_claims(jws)
    return None if await tx.existing(Receipt, [Receipt.parse_id(claims["id"])]) else await _store(tx, jws, claims)


async def _store(tx: Tx, jws: str, claims: Mapping[str, Any]) -> Receipt:
    """Every column comes from what was signed, so the JWS alone is a whole copy."""
    sequence, subject = claims["chain"]["sequence"], claims["subject"]
    row = {
        "id": Receipt.parse_id(claims["id"]),
        "created_at": datetime.fromisoformat(claims["executedAt"]),
        "client_ids": list(map(ApiClient.parse_id, subject["apiClientIds"])),
        "subject_hashes": list(map(bytes.fromhex, subject["hashes"])),
    }
    await _ADVANCE_HEAD.all(tx, org=tx.caller.org_id, now=now(), number=sequence, digest=bytes.fromhex(hash_of(jws)))
    receipt: Receipt = (await _insert_receipts(tx, [row], jws=jws, kind=claims["kind"], sequence=sequence))[0]
    # Here, so that a request which a restore opened again is closed again when its receipt is put back.
    answered = [PrivacyRequest.parse_id(request["id"]) for request in claims.get("requests", ())]
    await close_requests(tx, answered, PrivacyRequestState.COMPLETED, receipt.created_at, receipt_id=receipt.id)
    return receipt


async def count_issued(tx: Tx) -> int:
    head = await _HEAD.first(tx)
    return int(head.sequence) if head else 0


async def check_chain(ctx: Context) -> Checked:
    """Checks every stored receipt's signature, and its place."""
    ctx.caller.require_eraser()
    async with ctx.read() as tx:
        head = await _HEAD.first(tx)
    links: list[Link] = []
    number, after = -1, UUID(int=0)
    while True:
        async with ctx.read() as tx:
            rows = await _NEXT_RECEIPTS.all(tx, number=number, after=after, most=BATCH_RECEIPTS)
        await ctx.use(Keyring).refresh(ctx.runtime.db)  # another process may have heard of a rotation first
        links += await asyncio.to_thread(_links_of, ctx, rows)
        if len(rows) < BATCH_RECEIPTS:
            break
        number, after, _ = rows[-1]
    length, head_hash = (head.sequence, head.receipt_hash.hex()) if head else (0, None)
    return Checked(length, head_hash, find_breaks(links, first=1, head=(length, head_hash)))


def _links_of(ctx: Context, rows: Sequence[Any]) -> list[Link]:
    keys, links = ctx.use(Keyring).verifying_keys(), []
    for sequence, row_id, jws in rows:
        claims = check_signature(jws, keys)
        place = (Organization.format_id(ctx.caller.org_id), Receipt.format_id(row_id), sequence)
        is_genuine = claims and (claims["organizationId"], claims["id"], claims["chain"]["sequence"]) == place
        links.append(Link.of(jws, claims) if is_genuine else Link(sequence, None, None))
    return links
