"""Draft the next migration from the models, against a scratch database: `make migration NAME="Add labels"`."""

import asyncio
import sys
import tempfile

from alembic import command

import app.server  # noqa: F401  (imports every model)
from app.core.migrate import MIGRATIONS, alembic_config, with_connection
from app.core.postgres.cluster import database_url
from app.settings import Settings


def draft(connection):
    number = len(list(MIGRATIONS.glob("versions/*.py"))) + 1
    command.upgrade(alembic_config(connection), "head")
    command.revision(alembic_config(connection), sys.argv[1], autogenerate=True, rev_id=f"{number:04}")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with database_url(Settings(data_dir=folder, database_url=None)) as url:
            await with_connection(url, draft)


if __name__ == "__main__":
    asyncio.run(main())
