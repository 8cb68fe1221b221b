"""Count deleted memories"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade():
    # Memories also go by cascade, where no code of ours could tell the cached indexes.
    op.execute("""
        CREATE FUNCTION count_deleted_memories() RETURNS trigger
        LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
        BEGIN
            UPDATE spaces SET size = size - gone.count, deletions = deletions + 1
            FROM (SELECT org_id, space_id, count(*) FROM deleted GROUP BY org_id, space_id) AS gone
            WHERE spaces.org_id = gone.org_id AND spaces.id = gone.space_id;
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER count_deleted AFTER DELETE ON memories REFERENCING OLD TABLE AS deleted
        FOR EACH STATEMENT EXECUTE FUNCTION count_deleted_memories()
    """)
