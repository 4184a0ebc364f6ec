"""What the machine asks for. Any effect on an attempt may also be answered with `Refused` or `Outdated`."""

from itertools import pairwise
from typing import NamedTuple

from pullwright.queue.settings import lands_branch
from pullwright.queue.state import Batch, Build, Head, QueueState, Remove, ReportStatus


class Compose(NamedTuple):
    """Merge `ahead` and then `pulls` onto `base`, in order, writing nothing to the forge.

    Put the attempt's id in the last commit's message, so that a retry has no old checks. Answer `Composed` or
    `Conflicted`. Where a batch ahead will land as a branch, `ahead` has its commit, under its last number.
    """

    build_id: str
    queue: str
    base: str
    ahead: tuple[Head, ...]
    pulls: tuple[Head, ...]


class Publish(NamedTuple):
    """Push the commit as a new branch and open a draft from it, each unless done already.

    Answer `Published`, or `Outdated` if the commit is neither in the clone nor on that branch.
    """

    build_id: str
    queue: str
    branch: str
    commit: str
    pulls: tuple[int, ...]
    ahead: tuple[int, ...]


class UpdateInPlace(NamedTuple):
    """Test in place: bring the pull request up to date with `base`, with a lease on its head.

    Answer `Composed` with the new head, also if the head is already that update, or `Conflicted`. If someone else has
    moved the head, answer `Outdated` and then the pull request's own fact.
    """

    build_id: str
    queue: str
    base: str
    pull: Head
    method: str
    is_up_to_date: bool
    """It is known to need no write."""


class MergeBuild(NamedTuple):
    """Merge one pull request at its head; or with `fast-forward` and `merge-batch`, `commit` for all of `pulls`.

    In this order: if it is merged already, answer `Merged`. If the base's tip is not `base`, answer `Base` with
    `stopped_merge`. Read the verdict of `proof` and `pulls` afresh, and unless `landing`, also `following`; if any
    has changed, answer with that. If `commit` cannot be fast-forwarded to, answer `Outdated`.
    Then merge, and answer `Merged` with the tree that came of it.
    """

    build_id: str
    queue: str
    method: str | None
    pulls: tuple[Head, ...]
    base: str
    tree: str | None
    """What must come of it. None where the settings allow merging onto another tree than the tested one."""
    commit: str
    draft: int | None
    landing: bool
    """Some that were tested with it are merged already."""
    passing_build: str
    """The attempt whose pass allows this. With `skip_intermediate_results` it can be a later one."""
    following: tuple[Head, ...]
    """Those that must be merged next for the base to be a tree that passed."""


Work = Compose | Publish | UpdateInPlace | MergeBuild
QueueEffect = Work | Remove | ReportStatus


def pending_effects(state: QueueState) -> list[QueueEffect]:
    """Voided attempts are closed before new ones start, so that CI is never asked for more than its share."""
    todo = work(state)
    merges = 0 if state.merging is None else 1
    return [*todo[:merges], *state.to_remove.values(), *todo[merges:], *state.to_report.values()]


def work(state: QueueState) -> list[Work]:
    todo: list[Work] = []
    for batch in state.batches:
        if batch.id == state.merging:
            todo.insert(0, merge_of(state, batch))
        elif batch.build and batch.build.stage in ("composing", "publishing") and state.paused is None:
            todo.append(_preparation(state, batch, batch.build))
    return todo


def _preparation(state: QueueState, batch: Batch, build: Build) -> Work:
    if build.branch is None:
        method = state.settings.queues[batch.queue].update_method
        is_up_to_date = state.entries[batch.pulls[0]].pull.up_to_date_with == build.base
        return UpdateInPlace(build.id, batch.queue, build.base, state.heads(batch)[0], method, is_up_to_date)
    if build.commit is None:
        return Compose(build.id, batch.queue, build.base, build.ahead, state.heads(batch))
    ahead = tuple([number for parent in state.parents_of(batch) for number in parent.pulls])
    return Publish(build.id, batch.queue, build.branch, build.commit, batch.pulls, ahead)


def merge_of(state: QueueState, batch: Batch) -> MergeBuild:
    build = batch.build
    method = batch.merge_method
    passing_build = passing_build_of(state, batch)
    assert build and build.commit and state.base and passing_build and passing_build.build
    count = len(batch.pulls) if lands_branch(method) else 1
    tree = build.trees[count] if build.trees[0] == state.base_tree else None
    later = (
        head
        for part in (*state.parents_of(passing_build), passing_build)
        if part is not batch
        for head in state.heads(part)
    )
    heads = (*state.heads(batch), *later)
    what = (method, heads[:count], state.base, tree, build.commit, build.draft)
    return MergeBuild(build.id, batch.queue, *what, batch.landing, passing_build.build.id, heads[count:])


def passing_build_of(state: QueueState, batch: Batch) -> Batch | None:
    """The batch whose pass lets this one merge: itself, or a later one that can follow at once."""
    if batch.is_passed:
        return batch
    if state.settings.skip_intermediate_results or batch.landing:
        for other in state.stacked_on(batch):
            if other.is_passed and (other.landing or _covers_now(state, other)):
                return other
    return None


def may_cover(state: QueueState, batch: Batch) -> bool:
    """Whether, if it passes, those ahead and then itself could all be merged without a stop halfway."""
    if (
        not state.settings.skip_intermediate_results
        or batch.build is None
        or batch.has_failed
        or batch.build.cannot_cover
    ):
        return False
    for earlier, later in pairwise((*state.parents_of(batch), batch)):
        if not (earlier.build and later.build) or earlier.build.is_edited or later.build.is_edited:
            return False
        if later.merge_method == "fast-forward":
            is_built_on_it = any(head.commit == earlier.build.commit for head in later.build.ahead)
            if not (is_built_on_it and earlier.merge_method == "fast-forward"):
                return False
    return True


def _covers_now(state: QueueState, batch: Batch) -> bool:
    if not may_cover(state, batch):
        return False
    parents = state.parents_of(batch)
    are_ready = all(parent.build and parent.build.stage in ("checking", "closed") for parent in parents)
    return are_ready and not any(map(state.is_blocked, (*parents, batch)))


def pending_merge(state: QueueState) -> MergeBuild | None:
    """Within a step, an earlier fact may have taken away the pass that the merge was chosen on."""
    for batch in state.batches:
        if batch.id == state.merging and passing_build_of(state, batch):
            return merge_of(state, batch)
    return None
