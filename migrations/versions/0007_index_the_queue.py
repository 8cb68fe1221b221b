"""Index the queue by kind of job and organization"""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade():
    op.execute("""
        CREATE INDEX pgqueuer_lines ON pgqueuer (entrypoint, (substring(payload FOR 16)), execute_after)
        WHERE status = 'queued'
    """)
