"""Creating and changing agents. Deleting one is an erasure, with a preview and a receipt."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from sqlalchemy import Select, select

from app.agents.tools import TOOLS
from app.core.audit_trail import AuditAction, record
from app.core.caller import Caller
from app.core.database import Tx
from app.core.errors import invalid
from app.inference.bindings import MODEL_NAME
from app.tenancy.models import Agent, MemorySharing

_BLANK = dict.fromkeys(("instructions", "meta", "model"))


async def create_agent(tx: Tx, sharing: MemorySharing, fields: Mapping[str, Any]) -> Agent:
    """Its sharing is for good, since a change would show one user's facts to all, or hide everyone's."""
    tx.caller.require_end_user_access()
    tx.caller.require_unpinned()
    _check(tx, fields)
    agent = await tx.insert(Agent(**{**_BLANK, **fields}, client_id=tx.caller.client_id, memory_sharing=sharing))
    await record(tx, AuditAction.AGENT_CREATED, Agent.format_id(agent.id))
    return agent


async def update_agent(tx: Tx, agent_id: UUID, changes: Mapping[str, Any]) -> Agent:
    """`tool_levels` is merged into the agent's own."""
    tx.caller.require_unpinned()
    agent = await tx.get_row(Agent, agent_id, lock=True)
    if agent.client_id is None:
        tx.caller.require_admin()
    _check(tx, changes)
    agent.assign({**changes, "tool_levels": agent.tool_levels | changes.get("tool_levels", {})})
    await record(tx, AuditAction.AGENT_UPDATED, Agent.format_id(agent.id))
    return agent


def select_agents(caller: Caller) -> Select[Agent]:
    caller.require_unpinned()
    return select(Agent)


def _check(tx: Tx, fields: Mapping[str, Any]) -> None:
    if None in (fields.get("name", ""), fields.get("learns_from_runs", "")):
        raise invalid("`name` and `learnsFromRuns` cannot be null. Leave them out to keep them.")
    tx.limits.check_label("name", fields.get("name"))
    tx.limits.check_metadata("metadata", fields.get("meta"))
    tx.limits.check("The length of `instructions`", len(fields.get("instructions") or ""), "max_text_characters")
    if fields.get("model") is not None and not MODEL_NAME.fullmatch(fields["model"]):
        raise invalid("`model` must name a model in 1 to 300 printable ASCII characters.")
    if not fields.get("tool_levels", {}).keys() <= TOOLS.keys():
        raise invalid(f"`tools` names a tool that does not exist. Choose from {', '.join(TOOLS)}.")
