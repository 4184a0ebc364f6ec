"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "branches",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tip", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "name"),
    )
    op.create_table(
        "commands",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("comment", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("in_review", sa.Boolean(), nullable=False),
        sa.Column("sender", sa.Text()),
        sa.Column("body", sa.Text()),
        sa.Column("is_done", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "number", "comment", "in_review"),
    )
    op.create_table(
        "effects",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("effects_by_pull", "effects", ["repository", "number", "id"])
    op.create_index("effects_by_repository", "effects", ["repository", "id"])
    op.create_index("effects_by_rule", "effects", ["repository", "rule", "id"])
    op.create_index("effects_by_time", "effects", ["at"])
    op.create_table(
        "matches",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "number", "rule"),
    )
    op.create_index("matches_by_rule", "matches", ["repository", "rule", "at"])
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("beats", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "pulls",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("head_sha", sa.Text()),
        sa.Column("told_sha", sa.Text()),
        sa.Column("base", sa.Text()),
        sa.Column("is_open", sa.Boolean()),
        sa.Column("title", sa.Text()),
        sa.Column("author", sa.Text()),
        sa.Column("url", sa.Text()),
        sa.Column("looked_at", sa.Double()),
        sa.Column("digest", sa.Text()),
        sa.Column("mark", sa.Text()),
        sa.Column("timer", sa.Double()),
        sa.Column("waits", sa.Integer()),
        sa.Column("watch", sa.JSON()),
        sa.Column("base_moved_at", sa.Double()),
        sa.Column("written", sa.JSON()),
        sa.PrimaryKeyConstraint("repository", "number"),
    )
    op.create_index("pulls_by_head", "pulls", ["repository", "head_sha"])
    op.create_index("pulls_by_state", "pulls", ["repository", "is_open", "base"])
    op.create_index("pulls_by_told_head", "pulls", ["repository", "told_sha"])
    op.create_table(
        "repositories",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("installation", sa.BigInteger()),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("swept_at", sa.Double(), nullable=False),
        sa.Column("login", sa.Text()),
        sa.Column("default_branch", sa.Text()),
        sa.Column("rules", sa.Text()),
        sa.Column("problem", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("extends", sa.Text()),
        sa.Column("interest", sa.JSON()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "shadow",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("deed", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text()),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "number", "deed"),
    )
    op.create_table(
        "state",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "verdicts",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("explained", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "number"),
    )
    op.create_table(
        "wakes",
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("causes", sa.Text(), nullable=False),
        sa.Column("taken", sa.Text(), nullable=False),
        sa.Column("job", sa.Text()),
        sa.Column("node", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("repository", "kind", "subject"),
    )
    op.create_index("wakes_by_time", "wakes", ["job", "due_at", "not_before", "repository", "priority"])
    op.create_index("wakes_in_turn", "wakes", ["repository", "priority", "due_at"])
