"""Telling when a recalled message says nothing that the facts learned from it do not.

Such a message would only repeat a hit, or, once its facts have ended, bring back what is no longer true.

In doubt the message stays: a wasted hit costs less than a lost detail.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.core.database import Tx
from app.core.prepared import Prepared, any_of
from app.core.text.words import words
from app.memory.filters import MemoryFilter
from app.memory.models import FactSource, Memory, MemoryKind
from app.memory.ranking.dates import periods
from app.memory.ranking.stems import STOP_WORDS, stem

_LONGEST_ECHO = 1_000
"""In characters. A longer message says more than a few short facts do, and is not worth reading to make sure."""

_EMPTY = STOP_WORDS | frozenset(
    words(
        "hi hey hello oh well so ok okay yeah btw fyi anyway actually really just also please remember thanks now "
        "im ive mine myself ours got still currently"
    )
)
# A fact gives the date that these stood for.
_RELATIVE = frozenset(
    words("yesterday today tonight tomorrow ago last next day days week weeks month months year years")
)

_LEARNED = Prepared(
    select(FactSource.message_id, Memory.id, Memory.text, Memory.valid_to, Memory.retired_at)
    .join(Memory, Memory.id == FactSource.memory_id)
    .where(FactSource.message_id == any_of("messages"), Memory.learned.is_(True))
)


async def find_echoes(tx: Tx, memories: Sequence[Memory], only: MemoryFilter) -> set[UUID]:
    """Costs a statement only when there are messages, and facts are being learned and are wanted."""
    hit_ids = {memory.id for memory in memories if memory.learned}
    said = [each for each in memories if each.source_message_id and len(each.text) <= _LONGEST_ECHO]
    wants_facts = only.kind in (None, MemoryKind.FACT) and only.learned is not False
    if not (said and wants_facts and (hit_ids or tx.caller.has_chat_model)):
        return set()
    learned: defaultdict[UUID | None, list[Any]] = defaultdict(list)
    for fact in await _LEARNED.all(tx, messages=[each.source_message_id for each in said]):
        learned[fact.message_id].append(fact)
    # A message that is sent again teaches nothing, and so shares the facts of its first copy.
    of_copies = {_wording(each): facts for each in said if (facts := learned[each.source_message_id])}

    def is_echo(message: Memory) -> bool:
        facts = learned[message.source_message_id] or of_copies.get(_wording(message), [])
        told = [fact.text for fact in facts if fact.id in hit_ids or only.moment.leaves_out_as_ended(fact)]
        return bool(told) and _adds_nothing(message, " ".join(told))

    return {message.id for message in said if is_echo(message)}


def _wording(message: Memory) -> tuple[object, ...]:
    return message.text, message.speaker, message.occurred_at.date()


def _adds_nothing(message: Memory, facts: str) -> bool:
    told = words(facts)
    rest = set(words(message.text)) - _EMPTY
    if periods(told, message.occurred_at.date()):
        rest -= _RELATIVE
    return set(map(stem, rest)) <= set(map(stem, told))
