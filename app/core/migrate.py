"""Bringing a database up to this release's schema."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, NullPool, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from app.core.errors import OperatorError
from app.core.policies import apply_policies
from app.core.postgres.connections import connect

if TYPE_CHECKING:
    from alembic.config import Config

_MIGRATION_LOCK = 0x46570000
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout has them beside it.
MIGRATIONS = next(path for path in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if path.is_dir())


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def head_revision() -> str:
    """A migration's file name begins with its revision number."""
    return max(path.name for path in MIGRATIONS.glob("versions/[0-9]*.py")).partition("_")[0]


def _is_at_head(connection: Connection) -> bool:
    """Spares most starts the import of Alembic."""
    if not connection.scalar(text("SELECT to_regclass('alembic_version')")):
        return False
    return connection.scalars(text("SELECT version_num FROM alembic_version")).all() == [head_revision()]


def run_migrations(connection: Connection, revision: str = "head") -> None:
    from alembic import command, util

    try:
        command.upgrade(alembic_config(connection), revision)
    except util.CommandError as error:
        raise OperatorError(f"A newer Forgetwell has migrated this database ({error}). Upgrade this one.") from None


def upgrade(connection: Connection) -> None:
    if not _is_at_head(connection):
        run_migrations(connection)
    apply_policies(connection)


async def with_connection(url: str, work: Callable[[Connection], object]) -> None:
    """Alembic is synchronous. This runs it as the owner, in one transaction."""
    engine = create_async_engine("postgresql+asyncpg://", async_creator=partial(connect, url), poolclass=NullPool)
    async with engine.begin() as connection:
        await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        await connection.run_sync(work)


async def migrate(url: str) -> None:
    """Servers that start together take turns, and all but the first find nothing to do."""
    try:
        await with_connection(url, upgrade)
    except DBAPIError as error:
        raise OperatorError(
            f"Could not migrate the database: {error.orig}\nIt needs Postgres 15 or later with pgvector 0.7 or later. "
            "An owner who is no superuser needs CREATEROLE, and `CREATE EXTENSION vector` run for them first."
        ) from None
