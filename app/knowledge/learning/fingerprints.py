"""Knowing what was learned before by a keyed hash, as when a client retries, or sends a whole thread each time."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from sqlalchemy import select, update

from app.core.database import Tx
from app.core.keys.ciphers import OrgKeys
from app.core.text.words import words
from app.knowledge.learning.models import Exchange, ExchangePart
from app.knowledge.learning.transcript import Line
from app.memory.models import FactSource, Memory

_FEW_WORDS = 3
_POINTERS = frozenset(words("he she it they him her them his their that this there those these yes no"))


def fingerprints_of(keys: OrgKeys, exchange: Exchange, lines: Sequence[Line]) -> dict[UUID, bytes]:
    """By part. The day counts, since "yesterday" does, and so does what a line such as "yes" is an answer to."""
    found = {}
    for place, line in enumerate(lines):
        if line.part and line.voice.teaches:
            said = words(line.text)
            leans = line.message and (len(said) <= _FEW_WORDS or not _POINTERS.isdisjoint(said))
            # Its own copies are passed over, or a retry would seem to answer the first try.
            own = {each.text for each in lines[place:]}
            before = [each.text for each in lines[:place] if each.text not in own][-1:] if leans else []
            day = line.said_at.date() if line.message else None
            found[line.part.id] = keys.hash("exchange", repr((exchange.space_id, day, line.speaker, line.text, before)))
    return found


async def mark_known(tx: Tx, exchange: Exchange, lines: Sequence[Line], fingerprints: dict[UUID, bytes]) -> list[Line]:
    """A line whose facts have ended since is news again: people change their minds back."""
    twins = select(ExchangePart.fingerprint).where(
        ExchangePart.end_user_id == exchange.end_user_id, ExchangePart.fingerprint.in_(fingerprints.values())
    )
    if known := set(await tx.scalars(twins)):
        ended = twins.join(FactSource, FactSource.message_id == ExchangePart.message_id).join(
            Memory, Memory.id == FactSource.memory_id
        )
        known -= set(await tx.scalars(ended.where(Memory.superseded_by_id.is_not(None))))
    return [replace(line, is_known=bool(line.part and fingerprints.get(line.part.id) in known)) for line in lines]


async def store_fingerprints(tx: Tx, fingerprints: dict[UUID, bytes]) -> None:
    rows = [{"org_id": tx.caller.org_id, "id": part_id, "fingerprint": each} for part_id, each in fingerprints.items()]
    if rows:
        await tx.execute(update(ExchangePart), rows)
