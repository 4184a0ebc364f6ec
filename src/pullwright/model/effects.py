"""What a plan asks the engine to do. Each effect can say what it is, for people and for JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

from pullwright.model.permits import Permit
from pullwright.model.pull import CommentRef
from pullwright.model.text import listed, shorten


def internal(default: Any = None) -> Any:
    """A field that is left out of JSON results."""
    return field(default=default, metadata={"internal": True})


@dataclass(frozen=True)
class Effect(ABC):
    as_login: str | None = field(default=None, kw_only=True, metadata={"internal": True})
    """The `bot_account` to act as."""

    ends_plan: ClassVar[bool] = False
    """It moves the head, merges or closes, so nothing that was decided before it still holds."""

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def subject(self) -> str:
        """Of several effects with the same subject, only the first is carried out."""
        return repr(self)

    @property
    def long_text(self) -> str:
        """The message that it writes, unless `describe` gives all of it."""
        message = (getattr(self, "message", None) or "").strip()
        return "" if message in self.describe() else message

    def as_json(self) -> dict[str, Any]:
        values = {part.name: getattr(self, part.name) for part in fields(self) if not part.metadata.get("internal")}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


@dataclass(frozen=True)
class ChangeLabels(Effect):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def describe(self) -> str:
        return _both("add label", self.add, "remove label", self.remove)


@dataclass(frozen=True)
class ChangeAssignees(Effect):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def describe(self) -> str:
        return _both("assign", self.add, "unassign", self.remove)


def _both(adding: str, add: tuple[str, ...], removing: str, remove: tuple[str, ...]) -> str:
    return "; ".join(f"{verb} {listed(names)}" for verb, names in ((adding, add), (removing, remove)) if names)


@dataclass(frozen=True)
class PostComment(Effect):
    message: str
    marker: Mapping[str, Any] = internal()
    replaces: int | None = internal()
    """The comment of ours to rewrite, in place of posting a new one."""

    @property
    def subject(self) -> str:
        return f"say {self.message}" if self.marker.get("kind") in ("comment", "close") else repr(self)

    @property
    def is_failure_report(self) -> bool:
        return self.marker.get("kind") == "refusal"

    def describe(self) -> str:
        return f"{'rewrite the comment' if self.replaces else 'comment'}: {shorten(' '.join(self.message.split()))}"


@dataclass(frozen=True)
class GiveCommand(PostComment):
    """A rule's comment that is a command to us. The command runs before the rest of the plan."""

    ends_plan = True


@dataclass(frozen=True)
class Alarm(PostComment):
    """A comment on something that has gone wrong, of which the operator has to hear too."""


@dataclass(frozen=True)
class DeleteComment(Effect):
    """Removes the second of two comments that two runs posted at the same moment."""

    id: int

    def describe(self) -> str:
        return "delete a comment that was posted twice"


@dataclass(frozen=True)
class React(Effect):
    reaction: str
    comment: CommentRef = internal()

    def describe(self) -> str:
        return f"react with :{self.reaction}:"


@dataclass(frozen=True)
class MoveHead(Effect):
    ends_plan = True


@dataclass(frozen=True)
class Rebase(MoveHead):
    autosquash: bool = internal(False)

    def describe(self) -> str:
        return "rebase the head branch"


@dataclass(frozen=True)
class Update(MoveHead):
    def describe(self) -> str:
        return "merge the base branch into the head branch"


@dataclass(frozen=True)
class Squash(MoveHead):
    message: str

    def describe(self) -> str:
        return "squash the commits into one"


@dataclass(frozen=True)
class Merge(Effect):
    method: str
    title: str | None = None
    """None leaves it to the forge, as for `body`."""
    body: str | None = None
    permit: Permit = field(kw_only=True, repr=False, metadata={"internal": True})
    ends_plan = True

    def describe(self) -> str:
        return f"merge ({self.method})"


@dataclass(frozen=True)
class MarkMerged(Effect):
    """Tells the forge of a merge that reached the base branch and that it has not recorded."""

    commit: str

    def describe(self) -> str:
        return f"ask the forge to mark it as merged in {self.commit[:10]}"


@dataclass(frozen=True)
class Enqueue(Effect):
    """Only ever listed. The server's queue is told of a pull request in another way: see `rules.queueing`."""

    name: str

    def describe(self) -> str:
        return f"add to the merge queue {self.name}"


@dataclass(frozen=True)
class Close(Effect):
    ends_plan = True

    def describe(self) -> str:
        return "close the pull request"


@dataclass(frozen=True)
class Copy(Effect):
    """Cherry-picks the commits onto `branch` and opens a pull request from `head`."""

    branch: str
    head: str
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    conflict_label: str | None = internal()
    """None if a conflict is a failure."""
    conflict_style: str = internal("merge")
    onto: str = internal("")
    texts: Callable[[str, str], tuple[str, str]] = field(kw_only=True, repr=False, metadata={"internal": True})
    """The title and description, given `cherry_pick_error` and `cherry_picked_commits`."""

    @property
    def subject(self) -> str:
        return f"copy to {self.head}"

    def describe(self) -> str:
        return f"open a pull request with these commits on {self.branch}"


@dataclass(frozen=True)
class FinishCopy(Effect):
    """Gives a copy the labels and assignees that a crash kept from it."""

    number: int
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    body: str = internal("")

    @property
    def subject(self) -> str:
        return f"finish #{self.number}"

    def describe(self) -> str:
        return f"label and assign #{self.number}"


@dataclass(frozen=True)
class PostReview(Effect):
    type: str
    message: str

    @property
    def subject(self) -> str:
        return repr(self) if self.type == "COMMENT" else f"{self.type} as {self.as_login}"

    def describe(self) -> str:
        return {"APPROVE": "approve", "REQUEST_CHANGES": "request changes"}.get(self.type, "review with a comment")


@dataclass(frozen=True)
class RequestReviews(Effect):
    users: tuple[str, ...]
    teams: tuple[str, ...]

    def describe(self) -> str:
        return f"ask {listed([*self.users, *(f'@{team}' for team in self.teams)])} for a review"


@dataclass(frozen=True)
class DismissReview(Effect):
    reviewer: str
    message: str
    id: int = internal(0)

    @property
    def subject(self) -> str:
        return f"dismiss {self.reviewer}"

    def describe(self) -> str:
        return f"dismiss the review of {self.reviewer}"


@dataclass(frozen=True)
class SetDraft(Effect):
    draft: bool

    def describe(self) -> str:
        return "turn it into a draft" if self.draft else "mark it as ready for review"


@dataclass(frozen=True)
class DeleteBranch(Effect):
    branch: str

    def describe(self) -> str:
        return f"delete the branch {self.branch}".rstrip()


@dataclass(frozen=True)
class PostCheck(Effect):
    name: str
    state: str
    title: str
    summary: str

    def describe(self) -> str:
        return f"post the check {self.name}: {self.state}"


@dataclass(frozen=True)
class Dispatch(Effect):
    workflow: str
    ref: str
    inputs: Mapping[str, str]
    note: str = internal("")
    """Recorded once it has been sent."""
    intent: str = field(default="", repr=False, metadata={"internal": True})
    """Recorded before it is sent, because nothing tells afterwards whether a dispatch happened."""
    is_in_doubt: bool = field(default=False, repr=False, metadata={"internal": True})
    """An earlier try was recorded, and its outcome was not."""

    def describe(self) -> str:
        return f"start the workflow {self.workflow} on {self.ref}"


@dataclass(frozen=True)
class Step:
    rule: str
    """The rule's name, or the command's."""
    action: str
    effect: Effect
    needs_labels: bool = field(default=False, repr=False)
    """Its rule matches only once this plan's labels and assignees are written."""
    follows_ending: bool = field(default=False, repr=False)
    """It follows its own rule's merge, close or push, after which the rule may no longer match."""
    attempt: str | None = field(default=None, repr=False)
    """If set, a refusal is remembered under it, and the step is not tried again until it changes."""

    @property
    def key(self) -> str:
        """The same for the same step in another plan."""
        return repr(self)

    def as_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "action": self.action, **self.effect.as_json()}


class Failure(NamedTuple):
    step: Step
    reason: str
    """Markdown that ends with a full stop."""
    is_refusal: bool = False
    """Trying again would fail again."""
