"""Prepare the database"""

from alembic import op
from pgqueuer import Queries

revision = "0001"
down_revision = None


def upgrade():
    op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.get_bind().connection.run_async(lambda driver: Queries.from_asyncpg_connection(driver).install())
