"""Deleting the rows of short-lived stores."""

from sqlalchemy import delete

from app.core.context import Context
from app.core.jobs import chore
from app.core.models import now
from app.core.registry import STORES


@chore("expire_rows")
async def expire_rows(ctx: Context) -> None:
    async with ctx.write() as tx:
        for store in STORES.values():
            if store.lifetime:
                await tx.execute(delete(store.table).where(store.table.c.created_at <= now() - store.lifetime))
