"""The merge queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "merge_queues",
        sa.Column("repository", sa.Text(), primary_key=True),
        sa.Column("base", sa.Text(), primary_key=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("is_strict", sa.Boolean(), nullable=False),
        sa.Column("watched", sa.JSON(), nullable=False),
        sa.Column("runs", sa.JSON(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("stalled_at", sa.Double()),
    )
    op.create_table(
        "queue_pulls",
        sa.Column("repository", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("base", sa.Text()),
        sa.Column("command", sa.Text()),
        sa.Column("queue", sa.Text()),
        sa.Column("request", sa.BigInteger()),
        sa.Column("comment", sa.Text()),
        sa.Column("scopes", sa.JSON()),
        sa.Column("notice", sa.JSON()),
        sa.Column("untold", sa.BigInteger()),
    )
    op.create_table(
        "queue_wishes",
        sa.Column("repository", sa.Text(), primary_key=True),
        sa.Column("base", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("wish", sa.Text(), nullable=False),
        sa.Column("read_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "queue_history",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("base", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("left_at", sa.Double(), nullable=False),
        sa.Column("is_merged", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("run_share", sa.Double(), nullable=False),
    )
    op.create_index("queue_history_by_time", "queue_history", ["repository", "left_at"])
    op.create_table(
        "freezes",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("starts_at", sa.Double(), nullable=False),
        sa.Column("ends_at", sa.Double()),
        sa.Column("conditions", sa.JSON(), nullable=False),
        sa.Column("exclude", sa.JSON(), nullable=False),
    )
