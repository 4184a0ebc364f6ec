"""Repositories' ids, what a `queue` command covers, the merges that were sent, and turns for merging."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    # The id is filled in when the forge is next asked. These repositories have their state, so none is searched.
    op.add_column("repositories", sa.Column("forge_id", sa.Text()))
    op.add_column("repositories", sa.Column("is_searched", sa.Boolean()))
    op.execute(sa.text("UPDATE repositories SET is_searched = :yes").bindparams(yes=True))
    op.add_column("pulls", sa.Column("waiting_since", sa.Double()))
    op.add_column("pulls", sa.Column("sent_merge", sa.JSON()))
    op.add_column("commands", sa.Column("head", sa.Text()))
    op.add_column("queue_pulls", sa.Column("head", sa.Text()))
    op.add_column("queue_pulls", sa.Column("covers", sa.Text()))
    op.execute(
        "UPDATE queue_pulls SET head = (SELECT head_sha FROM pulls"
        " WHERE pulls.repository = queue_pulls.repository AND pulls.number = queue_pulls.number)"
    )
    op.add_column("freezes", sa.Column("set_at", sa.Double()))
    op.add_column("freezes", sa.Column("is_lifted", sa.Boolean()))
    op.add_column("freezes", sa.Column("is_for_lost_state", sa.Boolean()))
    # Earlier releases could end a job and leave its request claimed. A job whose claim is gone does nothing.
    op.execute("UPDATE wakes SET job = NULL, node = NULL, taken = '', causes = '*', due_at = 0 WHERE job IS NOT NULL")
    op.create_table(
        "merge_turns",
        sa.Column("repository", sa.Text(), primary_key=True),
        sa.Column("base", sa.Text(), primary_key=True),
        sa.Column("holder", sa.Text(), nullable=False),
    )
