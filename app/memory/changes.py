"""Changing or deleting one memory, and who may."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from uuid import UUID

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid, not_found
from app.core.models import now
from app.memory import history, observers
from app.memory.models import Memory, MemoryKind, Space
from app.memory.spaces import list_space_ids, take_versions
from app.memory.storing import check_fields, search_columns
from app.tenancy.models import EndUser
from app.tenancy.scope import Scope

ON_REWRITE: list[Callable[[Tx, UUID], Awaitable[None]]] = []
"""How the folders above this one drop what they read from a fact, when its text changes."""

_OF_FACTS = {"text", "occurred_at", "valid_from"}
"""The columns that only a fact may change."""


async def update_memory(tx: Tx, memory_id: UUID, changes: Mapping[str, Any], *, keep_derived: bool = False) -> Memory:
    """`changes` may hold `text`, `occurred_at`, `valid_from`, `tags` and `meta`."""
    if any(changes.get(name, "") is None for name in _OF_FACTS):
        raise invalid("`text`, `occurredAt` and `validFrom` cannot be null. Leave them out to keep them.")
    check_fields(tx.limits, "", changes)
    space = await begin_change(tx, memory_id, ActivityKind.MEMORY_UPDATED)
    memory = await tx.get_row(Memory, memory_id, lock=True)
    if memory.kind != MemoryKind.FACT and changes.keys() & _OF_FACTS:
        raise invalid(f"A {memory.kind} memory stays as it came. Change only its tags and metadata, or delete it.")
    if memory.valid_from == memory.occurred_at and not memory.valid_to and "occurred_at" in changes:
        changes = {"valid_from": min(changes["occurred_at"], now()), **changes}  # it was the default, and follows
    if "valid_from" in changes:
        await history.move_start(tx, memory, changes["valid_from"])
    [version] = await take_versions(tx, space, changed=1, added=0)
    values = {
        **changes,
        **await search_columns(tx, {**vars(memory), **changes}),
        "version": version,
        "updated_at": now(),
    }
    if changes.get("text", memory.text) != memory.text:
        values |= {"vectors": None, "embedding_model": None, "rewritten_at": now()}
        for drop in () if keep_derived else ON_REWRITE:
            await drop(tx, memory_id)
    memory.assign(values)
    return memory


async def delete_memory(tx: Tx, memory_id: UUID) -> None:
    await begin_change(tx, memory_id, ActivityKind.MEMORY_DELETED)
    memory = await tx.get_row(Memory, memory_id)
    await tx.delete_row(Memory, memory_id)
    for tell in observers.OF_DELETED_MEMORY:
        await tell(tx, memory)


async def delete_in_scope(tx: Tx, scope: Scope, memory_id: UUID) -> None:
    """For a model's tool. The end user may see their memories with every agent, but one agent may not."""
    space_ids = await list_space_ids(tx, scope)
    if (await tx.get_row(Memory, memory_id)).space_id not in space_ids:
        raise not_found(Memory.__store__.noun)
    await delete_memory(tx, memory_id)


async def begin_change(tx: Tx, memory_id: UUID, kind: ActivityKind) -> Space:
    """Check that the caller may change the memory, lock its space, and note the activity."""
    memory = await tx.get_row(Memory, memory_id)
    space = await tx.get_row(Space, memory.space_id, lock=True)
    authors = set() if memory.end_user_id else await history.authors_of(tx, memory_id)
    author_id = authors.pop() if len(authors) == 1 else None
    await require_changeable(tx, memory.end_user_id, author_id)
    await note(tx, kind, Origin.of(memory, agent_id=space.agent_id, end_user_id=memory.end_user_id or author_id))
    return space


async def require_changeable(tx: Tx, end_user_id: UUID | None, author_id: UUID | None) -> None:
    """A shared row is its author's to change, and its client's or an admin's."""
    caller = tx.caller
    is_one_person = caller.pinned_ref is not None or (caller.member_id is not None and not caller.is_admin)
    if end_user_id is None and is_one_person and not await tx.existing(EndUser, [author_id] if author_id else []):
        others = "an admin" if caller.self_id else "a request that is not pinned"
        raise AppError(
            ErrorCode.FORBIDDEN, f"Someone else added this shared fact. Only they or {others} can change it."
        )
