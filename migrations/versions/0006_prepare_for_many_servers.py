"""Prepare for many servers"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade():
    op.create_table(
        "installation",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("wrapped_ledger_key", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("installation_pkey")),
    )
    op.create_table(
        "sign_in_attempts",
        sa.Column("subject", sa.LargeBinary(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("subject", "id", name=op.f("sign_in_attempts_pkey")),
    )
    op.create_index(op.f("sign_in_attempts_ends_at_idx"), "sign_in_attempts", ["ends_at"], unique=False)
    op.add_column("spaces", sa.Column("given_up_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(op.f("usage_records_org_id_key_id_idx"), "usage_records", ["org_id", "key_id"], unique=False)
