"""Limits the answers to one person. Anyone can comment, and each answer uses up the forge's limit on writes."""

from collections import Counter

from pullwright.model.pull import CommentLink
from pullwright.rules.memory import Memory, fingerprint
from pullwright.rules.restraint import WINDOW
from pullwright.rules.situation import Situation

MAX_ANSWERS = 10
"""Answers to one person's commands on one pull request within an hour. Further commands get none."""
LAST_ANSWER = f"That makes {MAX_ANSWERS} answers to you here within an hour. Until it is over, you get no more."


class Answers:
    """Counts the answers that each person has had on one pull request, and those that the plan adds."""

    def __init__(self, memory: Memory, situation: Situation) -> None:
        now = situation.facts.now
        recent = (
            answer for answer in memory.of_kind("answer") if answer.created_at and now - answer.created_at < WINDOW
        )
        self._counts = Counter(str(answer.marker.get("by")) for answer in recent)
        self._comments = {comment.id: comment for comment in memory.others}

    def with_author(self, link: CommentLink) -> CommentLink:
        """Fills in who wrote what for a comment that no event told of. That is good enough to limit by."""
        comment = None if link.in_review or link.sender else self._comments.get(link.id)
        return CommentLink(link.id, False, comment.login, comment.body) if comment else link

    def count(self, sender: str | None) -> int:
        """Counts one more answer to this person, and gives how many that makes."""
        self._counts[fingerprint(sender)] += 1
        return self._counts[fingerprint(sender)]
