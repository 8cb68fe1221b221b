"""Moving what a member's, a team's or the organization's space holds to another. Rows keep their ids and vectors.

The tables come from the registry, so one that gains a `space_id` moves with no code of its own.
"""

from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import ColumnElement, case, delete, func, select, true, update

from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import not_found
from app.core.registry import Store, sources_first
from app.memory.models import Memory, Space
from app.memory.spaces import open_shared_space, owners_of, take_versions
from app.tenancy.models import MemberTeam, Organization

Moving = Mapping[Store, ColumnElement[bool]]
"""By store, which of a space's rows."""


def all_shareable() -> dict[Store, ColumnElement[bool]]:
    """A message is part of a private conversation, and a short-lived row, such as a suggestion, stays too."""
    return {
        store: Memory.conversation_id.is_(None) if store is Memory.__store__ else true()
        for store in sources_first()
        if "space_id" in store.table.c and store.shared_when_unowned and not store.lifetime
    }


async def count_rows(tx: Tx, space: Space, rows: Moving) -> dict[Store, int]:
    counts = (select(func.count()).where(store.table.c.space_id == space.id, only) for store, only in rows.items())
    found = await tx.execute(select(*(count.scalar_subquery() for count in counts)))
    return {store: count for store, count in zip(rows, found.one(), strict=True) if count}


async def move_rows(tx: Tx, source: Space, target: Space, rows: Moving) -> dict[Store, int]:
    """Between two spaces that were just locked, for a caller who sees both."""
    counts = await count_rows(tx, source, rows)
    if not counts:
        return {}
    # Past the source's versions too, or a vector that is on its way would take a moved row for the one that it left.
    lead, memories = max(source.version - target.version, 0), counts.get(Memory.__store__, 0)
    numbered = sum(count for store, count in counts.items() if "version" in store.table.c)
    last = (await take_versions(tx, target, changed=lead + numbered, added=memories)).start + lead - 1
    for store, count in counts.items():
        await _move(tx, store, (store.table.c.space_id == source.id) & rows[store], target, after=last)
        last += count if "version" in store.table.c else 0
    for store in sources_first():
        if store.lifetime and store.content and "space_id" in store.table.c:  # it may repeat what has just left
            await tx.execute(delete(store.table).where(store.table.c.space_id == source.id))
    shrunk = update(Space).where(Space.id == source.id)
    await tx.execute(shrunk.values(size=Space.size - memories, deletions=Space.deletions + 1))
    return counts


async def _move(tx: Tx, store: Store, only: ColumnElement[bool], target: Space, *, after: int) -> None:
    column = store.table.c
    place = func.row_number().over(order_by=column.get("position", column.id))
    moving = select(column.id, (after + place).label("version")).where(only).subquery()
    values: dict[str, object] = {name: value for name, value in owners_of(target).items() if name in column}
    if store.author and store.end_user:  # only a shared row has one
        author = func.coalesce(column[store.author], column[store.end_user])
        values[store.author] = None if target.end_user_id else author
    if "version" in column:
        values["version"] = case((column.version.is_not(None), moving.c.version))
    if store is Memory.__store__:
        values["position"] = moving.c.version
    await tx.execute(update(store.table).where(column.id == moving.c.id).values(values))


async def delete_team(ctx: Context, team_id: UUID, *, keep_memory: bool) -> int:
    """Returns how many memories went to the organization's space, or else went for good."""
    ctx.caller.require_admin()
    async with ctx.over_organization().write() as tx:
        # This waits for a first write to the team, which would be creating its space.
        if not await tx.scalar(select(MemberTeam.id).where(MemberTeam.id == team_id).with_for_update()):
            raise not_found(MemberTeam.__store__.noun)
        target = await open_shared_space(tx, None) if keep_memory else None
        space = await open_shared_space(tx, team_id)
        if target:
            await move_rows(tx, space, target, all_shareable())
        await tx.delete_row(MemberTeam, team_id)
        heirs = [Organization.format_id(tx.caller.org_id)] if keep_memory else []
        await record(tx, AuditAction.MEMBER_TEAM_DELETED, MemberTeam.format_id(team_id), *heirs)
    return space.size
