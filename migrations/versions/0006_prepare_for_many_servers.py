"""Prepare for many servers"""

revision = "0006"
down_revision = "0005"


def upgrade():
    pass
