"""Looking suppressions up, and lifting one."""

from uuid import UUID

from sqlalchemy import Select, false, or_, select, update

from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx, narrowed
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.core.suppression import Suppression, hash_erased_ref
from app.privacy.people.subject import Subject


def select_suppressions(
    ctx: Context, subject: Subject | None, receipt_id: UUID | None, *, include_lifted: bool
) -> Select[Suppression]:
    ctx.caller.require_eraser()
    query = narrowed(select(Suppression).where(Suppression.is_standing), receipt_id=receipt_id)
    if not include_lifted:
        query = query.where(Suppression.lifted_at.is_(None))
    if subject is None:
        return query
    subject.check(ctx.limits)
    forms = [form for identifier in subject.identifiers for form in identifier.hash_forms(ctx.caller.keys)]
    by_ref = false() if subject.ref is None else Suppression.ref_hash == hash_erased_ref(ctx.caller, subject.ref)
    if subject.client_ids:
        by_ref &= Suppression.client_id.in_(subject.client_ids) | Suppression.client_id.is_(None)
    return query.where(or_(by_ref, Suppression.form_hashes.overlap(forms)))


async def lift_suppression(tx: Tx, suppression_id: UUID) -> Suppression:
    tx.caller.require_eraser()
    row = await tx.get_row(Suppression, suppression_id, lock=True)
    if row.lifted_at is None:
        row.lifted_at = now()
        await record(tx, AuditAction.SUPPRESSION_LIFTED, Suppression.format_id(row.id))
        await _lifting.note(tx, suppression_id=row.id)
    return row


@lasting("suppression_lifted")
async def _lifting(tx: Tx, entry: LedgerEntry) -> None:
    lifted = update(Suppression).where(Suppression.id == UUID(entry.facts["suppression_id"]))
    await tx.execute(lifted.values(lifted_at=entry.created_at))
