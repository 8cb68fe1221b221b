"""Nothing that was deleted is sent to a model, and nothing is stored that was learned from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self
from uuid import UUID

from sqlalchemy import select

from app.core.database import Tx
from app.knowledge.learning.models import Exchange, LearningStatus
from app.knowledge.learning.transcript import Line, read_transcript
from app.memory.models import Memory


class Overtaken(Exception):
    """Something that an attempt had read is gone. Another starts from what is left."""


@dataclass(frozen=True)
class Shown:
    exchange: Exchange
    lines: Sequence[Line]
    fact_ids: frozenset[UUID] = frozenset()

    @property
    def record_ids(self) -> set[UUID]:
        return {line.row.id for line in self.lines} | self.fact_ids

    def with_facts(self, ids: Iterable[UUID]) -> Self:
        return replace(self, fact_ids=frozenset(ids))

    async def require(self, tx: Tx) -> None:
        if await tx.scalar(select(Exchange.status).filter_by(id=self.exchange.id)) == LearningStatus.CANCELLED:
            raise Overtaken
        left = {line.row.id for line in await read_transcript(tx, self.exchange)}
        if not self.record_ids <= left | await tx.existing(Memory, self.fact_ids):
            raise Overtaken
