"""Deleting the rows of short-lived stores."""

from sqlalchemy import ColumnElement, Table, delete, select

from app.core.context import Context
from app.core.models import now
from app.core.queue.chores import chore
from app.core.registry import STORES


def _expired() -> dict[Table, ColumnElement[bool]]:
    return {
        store.table: store.table.c.created_at <= now() - store.lifetime for store in STORES.values() if store.lifetime
    }


@chore("expire_rows", lambda _: [select(table.c.org_id).where(is_old) for table, is_old in _expired().items()])
async def expire_rows(ctx: Context) -> None:
    async with ctx.write() as tx:
        for table, is_old in _expired().items():
            await tx.execute(delete(table).where(is_old))
