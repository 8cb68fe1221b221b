"""A leaver's personal records: finding them, and handing over those that can be shared. For a caller who sees all."""

from uuid import UUID

from sqlalchemy import select, update

from app.core.database import Tx
from app.core.registry import STORES, Store
from app.knowledge.graph.models import Mention
from app.memory.models import FactSource, Memory
from app.memory.moving import all_shareable, count_rows, move_rows
from app.memory.spaces import list_spaces, open_shared_space, open_space
from app.privacy.leavers.models import Handover
from app.privacy.people.members import find_request_logs
from app.privacy.search.reach import Reach, find_reach
from app.tenancy.models import EndUser, Member, MemberTeam, SpaceKind
from app.tenancy.scope import Place, Scope, resolve_scope


async def personal_place(tx: Tx, member_id: UUID) -> Place:
    scope = Scope(Member.format_id(member_id), client_id=tx.caller.members_client_id, only=SpaceKind.PERSONAL)
    return await resolve_scope(tx, scope, writing=False)


async def count_shareable(tx: Tx, member_id: UUID) -> dict[Store, int]:
    spaces = await list_spaces(tx, await personal_place(tx, member_id))
    return await count_rows(tx, spaces[0], all_shareable()) if spaces else {}


async def hand_over(tx: Tx, member_id: UUID, team_id: UUID | None) -> tuple[Handover, dict[Store, int]]:
    """To a team, or else to the organization. The handover has yet to be given its receipt, and stored."""
    source = await open_space(tx, await personal_place(tx, member_id))
    rows = all_shareable()
    memories = select(Memory.id).where(Memory.space_id == source.id, rows[Memory.__store__])
    mentions = select(Mention.id).where(Mention.space_id == source.id, Mention.fact_id.is_(None))
    handover = Handover(
        client_id=source.client_id,
        end_user_id=member_id,
        memory_ids=list(await tx.scalars(memories)),
        mention_ids=list(await tx.scalars(mentions)),
    )
    if team_id and not await tx.existing(MemberTeam, [team_id]):  # in a backup from before the team, it stays private
        handover.memory_ids = handover.mention_ids = []
        return handover, {}
    return handover, await move_rows(tx, source, await open_shared_space(tx, team_id), rows)


async def release_shared(tx: Tx, member_id: UUID) -> None:
    """Let what they authored in shared spaces outlive the conversations and files that it came from."""
    await tx.execute(update(FactSource).filter_by(author_id=member_id).values(message_id=None, file_id=None))
    await tx.execute(update(Memory).filter_by(author_id=member_id).values(file_id=None))


async def find_personal(tx: Tx, member_id: UUID) -> Reach:
    """All that they own. Not their end user itself, which would also take what they only authored."""
    seeds = await find_request_logs(tx, [member_id])
    stores = [
        store
        for store in STORES.values()
        if any(source is EndUser.__store__ and column.name == store.end_user for column, source in store.sources)
    ]
    owned = ", ".join(f"ARRAY(SELECT id FROM {store.name} WHERE {store.end_user} = $1)" for store in stores)
    [found] = await tx.driver.fetch(f"SELECT {owned}", member_id)
    return await find_reach(tx, (), seeds | dict(zip(stores, found, strict=True)))
