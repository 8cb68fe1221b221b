"""Finding by name what holds no name."""

from sqlalchemy import ColumnElement

from app.core.context import Context
from app.privacy.models import AboutSubject
from app.privacy.people.subject import Subject


def about(ctx: Context, model: type[AboutSubject], subject: Subject | None) -> list[ColumnElement[bool]]:
    """The conditions for the rows that were made for any of the subject's ref and identifiers."""
    if subject is None:
        return []
    subject.check(ctx.limits)
    named = model.subject_hashes.overlap(list(subject.hashes(ctx.caller)))
    return [named, model.client_ids.overlap(subject.client_ids)] if subject.client_ids else [named]
