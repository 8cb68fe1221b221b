"""Choosing which of a connection's tools an agent may call."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID

from sqlalchemy import delete, func, select

from app.agents.models import ApprovalLevel
from app.connectors.client import connect, is_read_only, list_tools
from app.connectors.models import Connection
from app.connectors.service import get_managed
from app.connectors.tools.models import LentTool
from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx, among, grouped
from app.core.errors import invalid
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.text.json_text import mended
from app.tenancy.models import Agent

if TYPE_CHECKING:
    from mcp_types import Tool


async def lend_tools(
    ctx: Context, connection_id: UUID, agent_id: UUID, levels: Mapping[str, ApprovalLevel], *, to_end_users: bool
) -> list[LentTool]:
    """In place of those that the agent had from this connection. With none, the server is not asked."""
    levels = {name: level for name, level in levels.items() if level is not ApprovalLevel.OFF}
    async with ctx.read() as tx:
        connection = await _check_lending(tx, connection_id, agent_id, len(levels), to_end_users=to_end_users)
    definitions = await _fetch_definitions(ctx, connection, list(levels)) if levels else {}
    async with ctx.write() as tx:
        await tx.get_row(Connection, connection_id, lock=True)
        lent = (await tx.scalars(select(LentTool).filter_by(connection_id=connection_id, agent_id=agent_id))).all()
        wanted = {"client_id": None if to_end_users else connection.client_id}
        rows = []
        for name, level in levels.items():
            values = {**wanted, "definition": definitions[name], "level": level}
            # A tool that changed becomes another, which no approval of the old one covers.
            same = (row for row in lent if all(getattr(row, column) == value for column, value in values.items()))
            owners = {"connection_id": connection_id, "agent_id": agent_id, "end_user_id": connection.end_user_id}
            rows.append(next(same, None) or await tx.insert(LentTool(**owners, **values)))
        if ids := [row.id for row in lent if row not in rows]:
            await tx.execute(delete(LentTool).where(among(LentTool.id, ids)))
            await _withdrawal.note(tx, tool_ids=[each.hex for each in ids])
        await record(
            tx, AuditAction.CONNECTION_TOOLS_SET, Connection.format_id(connection_id), Agent.format_id(agent_id)
        )
    return rows


@lasting("tools_withdrawn")
async def _withdrawal(tx: Tx, entry: LedgerEntry) -> None:
    await tx.execute(delete(LentTool).where(among(LentTool.id, map(UUID, entry.facts["tool_ids"]))))


async def _check_lending(tx: Tx, connection_id: UUID, agent_id: UUID, count: int, *, to_end_users: bool) -> Connection:
    connection, agent = await get_managed(tx, connection_id), await tx.get_row(Agent, agent_id)
    if to_end_users:
        tx.caller.require_admin()
        if connection.end_user_id:
            raise invalid("A personal connection serves only its member's runs. Leave out `forEndUsers`.")
    elif agent.client_id and count:
        raise invalid("This agent is a client's, so only end users run it. It needs `forEndUsers: true`.")
    others = select(func.count(LentTool.id)).where(
        LentTool.agent_id == agent_id, LentTool.connection_id != connection_id
    )
    tx.limits.check(
        "The agent's tools from connections", count + (await tx.scalar(others) or 0), "max_connection_tools"
    )
    return connection


async def _fetch_definitions(ctx: Context, connection: Connection, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    async with connect(ctx, connection) as client:
        tools = {tool.name: tool for tool in await list_tools(ctx, client)}
    if missing := [name for name in names if name not in tools]:
        raise invalid(f"The server has no tool `{missing[0]}`. `remoteTools` lists those that it has.")
    definitions = {name: _definition_of(tools[name]) for name in names}
    for name, definition in definitions.items():
        ctx.limits.check_metadata(f"the definition of {name}", definition)
    return {name: mended(definition) for name, definition in definitions.items()}


def _definition_of(tool: "Tool") -> dict[str, Any]:
    described = {"description": tool.description or "", "parameters": tool.input_schema}
    return {"name": tool.name, "read_only": is_read_only(tool), **described}


async def tools_by(tx: Tx, ids: Sequence[UUID], column: str) -> dict[UUID, list[LentTool]]:
    """By `agent_id` or `connection_id`."""
    tx.caller.require_member()
    key = getattr(LentTool, column)
    return await grouped(tx, select(key, LentTool).where(among(key, ids)).order_by(LentTool.id))
