"""Receipts: signed statements of what an erasure did, with keyed hashes in place of names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from sqlalchemy import Select, select

from app.agents.models import Run
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx, narrowed
from app.core.errors import invalid
from app.core.keys.keyring import Keyring
from app.core.registry import STORES, Store
from app.inference.transmissions import stand_in_id
from app.privacy.models import Preview, Receipt, ReceiptKind
from app.privacy.people.finding import about
from app.privacy.people.subject import Subject
from app.privacy.receipts.chain import issue
from app.privacy.receipts.signing import hash_of, read_claims, sign
from app.privacy.search.reach import Reach
from app.tenancy.models import Agent, ApiClient, EndUser, Member

MAX_LISTED_IDS = 1_000

ALWAYS_OUT_OF_REACH = {
    "providers": "Text that was already sent to a model provider is kept under that provider's terms.",
    "backups": "Backups made before the erasure still hold the records, sealed.",
    "bytes": "Deleted rows stay, sealed, in the database's files and write-ahead log until they are overwritten.",
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    preview_id: UUID
    subject: Subject
    reach: Reach
    deleted: Mapping[str, int]
    complete: bool
    rows_read: int
    kept_ids: list[str]
    reader_ids: list[UUID]
    unsearchable: Mapping[Store, Sequence[UUID]]
    new_identifiers: int
    """Learned since the preview, and not used."""
    spared_records: int
    """Those that hold an identifier, and stay because it means someone else there."""
    providers: list[dict[str, Any]]
    requests: list[dict[str, Any]]
    """The requests that it answers."""


async def issue_receipt(ctx: Context, tx: Tx, outcome: Outcome) -> Receipt:
    return await issue(ctx, tx, ReceiptKind.ERASURE, _claims(tx.caller, outcome))


async def find_sent_ids(tx: Tx, subject: Subject, reach: Reach) -> tuple[list[UUID], list[UUID]]:
    """The ids of the records, and of the people, under which a subject's text may have gone to a provider."""
    person_ids = [*{*reach.rows.get(EndUser.__store__, ()), *reach.subject_ids}]
    if subject.ref is not None:
        client_ids = subject.client_ids or await tx.scalars(select(ApiClient.id))
        person_ids += [stand_in_id(tx.caller, client_id, subject.ref) for client_id in client_ids]
    return reach.record_ids, person_ids


def _claims(caller: Caller, outcome: Outcome) -> dict[str, Any]:
    reach, by_name = outcome.reach, bool(outcome.subject.identifiers)
    member_id = outcome.subject.member_id
    unsearchable_ids = (store.format_id(row_id) for store, ids in outcome.unsearchable.items() for row_id in ids)
    return {
        "previewId": Preview.format_id(outcome.preview_id),
        "subject": {
            "hashes": [digest.hex() for digest in outcome.subject.hashes(caller)],
            "apiClientIds": [] if member_id else sorted(map(ApiClient.format_id, outcome.subject.client_ids)),
            "endUserIds": sorted(map(EndUser.format_id, set(reach.subject_ids) - outcome.subject.member_ids)),
            "agentId": outcome.subject.agent_id and Agent.format_id(outcome.subject.agent_id),
            **({"memberId": Member.format_id(member_id)} if member_id else {}),
            "wasMember": bool(outcome.subject.member_ids),
        },
        "deleted": dict(outcome.deleted),
        "deletedTotal": sum(outcome.deleted.values()),
        "othersAffected": reach.others_affected,
        "othersRecordIds": sorted(reach.others_record_ids)[:MAX_LISTED_IDS],
        "leftOut": {
            "identifiers": outcome.subject.aliases.left_out + outcome.new_identifiers,
            "learnedSincePreview": outcome.new_identifiers,
            "entities": len(outcome.subject.people.unticked_ids),
            "records": outcome.spared_records,
        },
        "complete": outcome.complete,
        "check": {
            "method": "With all writers held back, the search was run again after the deletion and before "
            "the commit, over every row that had matched or changed.",
            "byRef": outcome.subject.ref is not None,
            "byName": by_name,
            "storesSearched": sorted(store.name for store in STORES.values() if store.content and by_name),
            "rowsRead": outcome.rows_read,
        },
        "outOfReach": {
            "keptIds": outcome.kept_ids,
            "runsThatReadErasedRecords": len(outcome.reader_ids),
            "runIds": [Run.format_id(run_id) for run_id in outcome.reader_ids[:MAX_LISTED_IDS]],
            "stillInUse": {store.name: len(ids) for store, ids in reach.spared.items()},
            "stillInUseIds": reach.spared_ids[:MAX_LISTED_IDS],
            "unsearchable": {store.name: len(ids) for store, ids in outcome.unsearchable.items()},
            "unsearchableIds": list(islice(unsearchable_ids, MAX_LISTED_IDS)),
            **ALWAYS_OUT_OF_REACH,
        },
        "providers": outcome.providers,
        "requests": outcome.requests,
    }


def select_receipts(ctx: Context, subject: Subject | None, kind: ReceiptKind | None) -> Select[Receipt]:
    ctx.caller.require_eraser()
    return narrowed(select(Receipt), kind=kind).where(*about(ctx, Receipt, subject))


def reissue(ctx: Context, jws: str, subject: Subject) -> str:
    """The receipt again, with the names that the asker supplied. It vouches only for names that were erased."""
    subject.check(ctx.limits)
    claims, names = read_claims(jws), subject.hashes(ctx.caller)
    if not {digest.hex() for digest in names} <= set(claims["subject"]["hashes"]):
        raise invalid("This erasure did not search for all of those names. Give only the ones that it was run with.")
    if not set(map(ApiClient.format_id, subject.client_ids)) <= set(claims["subject"]["apiClientIds"]):
        raise invalid(
            "This erasure did not cover that client's user. The same ref under another client is another person."
        )
    claims["subject"]["names"] = list(names.values())
    return sign(claims | {"copyOf": hash_of(jws)}, ctx.use(Keyring).signing_key)
