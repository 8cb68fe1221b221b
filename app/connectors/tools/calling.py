"""A run's call to a connection's tool."""

import asyncio
import json
import re
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from pydantic import PrivateAttr
from sqlalchemy import bindparam, delete, select

from app.agents.models import ApprovalLevel
from app.agents.tools.base import Result
from app.agents.tools.offers import LENDERS, Offer
from app.agents.tools.outside import OutsideTool
from app.agents.turn import Turn
from app.connectors.client import connect
from app.connectors.errors import ConnectionFailed
from app.connectors.models import Connection
from app.connectors.tools.answers import Answer
from app.connectors.tools.models import CACHE_LIFETIME, CachedResult, LentTool
from app.conversations.models import Message
from app.core.database import Tx
from app.core.errors import invalid
from app.core.models import now
from app.core.prepared import Prepared, columns_of
from app.core.suppression import load_suppressions
from app.inference.gateway import ToolSpec
from app.tenancy.models import Agent

_LENT = Prepared(select(*columns_of(LentTool)).where(LentTool.agent_id == bindparam("agent")).order_by(LentTool.id))


def name_for_model(tool: LentTool) -> str:
    """In the characters that every provider takes, and apart from our own tools' and other connections'."""
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', tool.definition['name'])[:50]}_{tool.id.hex[-8:]}"


async def _lend(tx: Tx, agent: Agent) -> list[Offer]:
    return [
        Offer(
            ToolSpec(name_for_model(tool), tool.definition["description"], tool.definition["parameters"]),
            ApprovalLevel(tool.level),
            partial(RemoteCall.parse, tool),
        )
        for tool in await _LENT.all(tx, agent=agent.id)
    ]


LENDERS.append(_lend)


class RemoteCall(OutsideTool):
    tool_id: UUID
    connection_id: UUID
    name: str
    read_only: bool
    arguments: dict[str, Any]

    _began_at: datetime = PrivateAttr(default_factory=now)
    _answer: Answer = PrivateAttr()
    _is_fresh: bool = PrivateAttr(False)

    @classmethod
    def parse(cls, tool: LentTool, arguments: Any) -> "RemoteCall":
        """The server checks them against its own schema."""
        if not isinstance(arguments, dict):
            raise invalid("The arguments must be a JSON object.")
        name, read_only = tool.definition["name"], tool.definition["read_only"]
        return cls(
            tool_id=tool.id, connection_id=tool.connection_id, name=name, read_only=read_only, arguments=arguments
        )

    @property
    def reaches_out(self) -> bool:
        return not self.read_only

    async def look(self, turn: Turn) -> None:
        # The caller sees the tool, which is their leave to use a connection that they may not see.
        ctx = turn.ctx.over_organization()
        async with ctx.read() as tx:
            connection = await tx.get_row(Connection, self.connection_id)
            cached = await self._find_cached(tx, turn)
        if connection.paused_at:
            raise ConnectionFailed("Its connection is paused.")
        if cached is not None:
            self._answer = Answer(cached)
            return
        try:
            async with connect(ctx, connection) as client:
                self._answer = Answer.of(ctx.limits, await client.call_tool(self.name, self.arguments))
                self._is_fresh = True
        finally:
            if not self.read_only:  # even one that failed may have changed what the others would say
                async with ctx.write() as tx:
                    tool_ids = select(LentTool.id).filter_by(connection_id=self.connection_id)
                    await tx.execute(delete(CachedResult).where(CachedResult.tool_id.in_(tool_ids)))

    async def act(self, tx: Tx, turn: Turn) -> Result:
        suppressions = await load_suppressions(tx, since=self._began_at)
        text, note = await asyncio.to_thread(self._answer.screened, suppressions, self.arguments)  # it may be megabytes
        succeeded = not self._answer.is_error
        if not text:
            return Result(note, succeeded=succeeded)
        message = await self.keep(tx, turn, text)
        if self.read_only and self._is_fresh and not note and await tx.existing(LentTool, [self.tool_id]):
            owners = {"client_id": message.client_id, "end_user_id": message.end_user_id}
            await tx.insert(CachedResult(**owners, **self._key(turn), message_id=message.id))
        return Result(note, [message.id], succeeded)

    def _key(self, turn: Turn) -> dict[str, Any]:
        call = f"{turn.run.end_user_id} {json.dumps(self.arguments, sort_keys=True)}"
        return {"tool_id": self.tool_id, "call_hash": turn.ctx.caller.keys.hash("tool call", call)}

    async def _find_cached(self, tx: Tx, turn: Turn) -> str | None:
        fresh = select(CachedResult.message_id).filter_by(**self._key(turn))
        fresh = fresh.where(CachedResult.created_at > now() - CACHE_LIFETIME)
        return await tx.scalar(select(Message.text).where(Message.id.in_(fresh)).limit(1))
