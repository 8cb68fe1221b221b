"""Read the queue by organization"""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade():
    # For `app.core.queue.claiming`, which reads the queue by kind of job and organization.
    op.execute("""
        CREATE INDEX pgqueuer_lines ON pgqueuer (entrypoint, (substring(payload FOR 16)), execute_after)
        WHERE status = 'queued'
    """)
    # Each run and erasure leaves a job for later. Workers look every 5 s anyway, so that need not wake them all.
    op.execute("""
        CREATE OR REPLACE TRIGGER tg_pgqueuer_changed AFTER UPDATE OR DELETE OR TRUNCATE ON pgqueuer
        EXECUTE FUNCTION fn_pgqueuer_changed()
    """)
    op.execute("""
        CREATE OR REPLACE TRIGGER job_is_due_soon AFTER INSERT ON pgqueuer FOR EACH ROW
        WHEN (NEW.execute_after < clock_timestamp() + interval '8 s') EXECUTE FUNCTION fn_pgqueuer_changed()
    """)
