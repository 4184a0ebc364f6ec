"""Finds the commands among a pull request's comments that are ours to run."""

import math
from collections.abc import Iterable

from pullwright.model.pull import Comment, CommentRef
from pullwright.model.verdict import Unknown
from pullwright.rules.commands.parser import parse_command
from pullwright.rules.commands.replies import answers_in
from pullwright.rules.plan import Plan
from pullwright.store.repositories import RepositoryRow


def undelivered_commands(repository: RepositoryRow, plan: Plan, stored: Iterable[CommentRef]) -> list[Comment]:
    """Returns the commands among a pull request's comments that no delivery has named, and that have no answer."""
    markers = plan.inputs.markers
    if isinstance(markers, Unknown):
        return []
    known = {link.id for link in (*stored, *answers_in(markers))}
    unseen = (comment for comment in markers.others if comment.id not in known)
    return [comment for comment in unseen if is_new_command(repository, comment.body, comment.created_at.timestamp())]


def is_new_command(repository: RepositoryRow, body: str, made_at: float) -> bool:
    # A forge's times are whole seconds.
    return made_at >= math.floor(repository.first_seen) and parse_command(body) is not None
