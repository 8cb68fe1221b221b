"""A run as a stream of events.

Events are not stored. They are read off the run's trace, which only ever grows at its end, so the nth event is the
same on every server and a cursor is just a count, with an offset into text that is still growing.
"""

import re
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import bindparam, select

from app.agents.models import Run, ToolCall
from app.agents.trace import Trace, load_trace
from app.conversations.models import Message, Role
from app.core.bus import Bus
from app.core.context import Context
from app.core.errors import invalid, not_found
from app.core.prepared import Prepared, columns_of

_CURSOR = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})")
_RUN = Prepared(select(*columns_of(Run)).where(Run.id == bindparam("run")))
_REPLY = Prepared(select(Message.text).where(Message.run_id == bindparam("run"), Message.role == Role.ASSISTANT))


class Position(NamedTuple):
    number: int
    offset: int = 0

    @property
    def cursor(self) -> str:
        return f"{self.number}.{self.offset}"


_START = Position(0)
_END = Position(999_999_999)
"""Not a count, because deleting a run's message shortens its trace."""


class Kind(Enum):
    TEXT = auto()
    TOOL_CALLED = auto()
    APPROVAL_NEEDED = auto()
    TOOL_ENDED = auto()
    RUN_ENDED = auto()


@dataclass(frozen=True)
class Event:
    kind: Kind
    run: Run
    position: Position = _START
    step: int = 0
    text: str = ""
    call: ToolCall | None = None


async def follow_run(ctx: Context, run_id: UUID, after: str | None) -> AsyncGenerator[Event, None]:
    """Ends after the run's last event, or with `NOT_FOUND` once the run is deleted or erased."""
    if not (cursor := _CURSOR.fullmatch(_START.cursor if after is None else after)):
        raise invalid("`after` is not a cursor from this stream. Pass an event's `cursor` as it came.")
    position = Position(int(cursor[1]), int(cursor[2]))
    events = await _read(ctx, run_id)
    with ctx.use(Bus).listening(run_id, events[0].run.end_user_id) as changed:
        changed.set()  # nobody was listening during that first read
        while True:
            for event in _after(events, position):
                yield event
                position = event.position
                if changed.is_set():  # while a slow reader took that one, the rest may have been erased
                    break
            if position >= _END:
                return
            await changed.wait()
            changed.clear()
            events = await _read(ctx, run_id)


def _after(events: list[Event], seen: Position) -> Iterator[Event]:
    for number, event in enumerate(events):
        position = _END if event.kind is Kind.RUN_ENDED else Position(number, len(event.text))
        text = event.text[seen.offset :] if number == seen.number else event.text
        if position > seen and (text or event.kind is not Kind.TEXT):
            yield replace(event, position=position, text=text)


async def _read(ctx: Context, run_id: UUID) -> list[Event]:
    async with ctx.read() as tx:
        # The run first: if it has ended, the trace that is read after it is whole.
        run = await _RUN.first(tx, run=run_id)
        if run is None:
            raise not_found(Run.__store__.noun)
        trace = await load_trace(tx, run_id)
        reply = await _REPLY.first(tx, run=run_id) if any(step.text is None for step in trace.steps) else None
        tx.end_users_read.add(run.end_user_id)
    return list(_events(run, trace, reply.text if reply else ""))


def _events(run: Run, trace: Trace, reply: str) -> Iterator[Event]:
    yield Event(Kind.TEXT, run)  # nothing to send, but a place for the first cursor
    for step in trace.steps:
        yield Event(Kind.TEXT, run, step=step.number, text=reply if step.text is None else step.text)
        calls = trace.calls_of(step)
        yield from (Event(Kind.TOOL_CALLED, run, call=call) for call in calls)
        yield from (Event(Kind.APPROVAL_NEEDED, run, call=call) for call in calls if call.approval)
        yield from (Event(Kind.TOOL_ENDED, run, call=call) for call in calls if call.succeeded is not None)
    if run.ended_at:
        yield Event(Kind.RUN_ENDED, run)
