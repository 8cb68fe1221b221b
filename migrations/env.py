"""Run by `app.core.migrate`, which supplies the connection and owns the transaction."""

from alembic import context
from sqlalchemy.dialects.postgresql.base import ischema_names

import app.server  # noqa: F401  (every store, or a command that loaded only some would leave tables with no policy)
from app.core.models import Base, Xid8
from app.core.sealing import Sealed
from app.memory.models import HalfVec

ischema_names.update(xid8=Xid8, halfvec=HalfVec)  # so that these can be reflected


def render_type(kind, item, drafting):
    if isinstance(item, Sealed):
        return "sa.LargeBinary()"
    if isinstance(item, Xid8 | HalfVec):
        drafting.imports.add(f"from {type(item).__module__} import {type(item).__name__}")
        return f"{type(item).__name__}()"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    include_name=lambda name, kind, _: kind != "table" or not name.startswith("pgqueuer"),
    render_item=render_type,
)
context.run_migrations()
