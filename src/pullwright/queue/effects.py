"""Effects: the work that the state machine asks its executor to do, and how that work follows from the state.

Each effect names the observations that answer it. An effect on a build may also be answered with `ForgeRefused` or
`Outdated`. The effects `Remove` and `ReportStatus` are stored, so they are defined in `state`.
"""

from itertools import pairwise
from typing import NamedTuple

from pullwright.queue.observations import FailedCheck
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import Batch, Build, Head, QueueState, Remove, ReportStatus


class Compose(NamedTuple):
    """An effect: make a build's commit by merging `ahead` and then `pulls` onto `base`, writing nothing to the forge.

    Put the build's id in the last commit's message, so that a retry has no old checks. Answer `Composed` or
    `Conflicted`. If a batch ahead will be merged as a branch, `ahead` has that batch's commit, under the number of its
    last pull request.
    """

    build_id: str
    queue: str
    base: str
    ahead: tuple[Head, ...]
    pulls: tuple[Head, ...]


class Publish(NamedTuple):
    """An effect: push a build's commit as a new branch and open a draft from it, skipping what is already done.

    Answer `Published`, or `Outdated` if the commit is neither in the clone nor on that branch.
    """

    build_id: str
    queue: str
    branch: str
    commit: str
    pulls: tuple[int, ...]
    ahead: tuple[int, ...]


class UpdateInPlace(NamedTuple):
    """An effect: bring a pull request's own branch up to date with `base`, so that it is tested without a draft.

    Push with a lease on its head. Answer `Composed` with the new head (also if the head is already that update), or
    `Conflicted`. If someone else has moved the head, answer `Outdated` and then an observation of the pull request.
    """

    build_id: str
    queue: str
    base: str
    pull: Head
    method: str
    is_up_to_date: bool
    """Whether the head is known to contain `base` already, so that nothing need be written."""


class MergeBuild(NamedTuple):
    """An effect: merge one pull request at its head or, with `fast-forward` and `merge-batch`, merge `commit`.

    Follow this order. If it is merged already, answer `Merged`. If the base's tip is not `base`, answer `Base` with
    `stopped_merge`. Read again the verdict of `passing_build`, the pull requests in `pulls` and, unless `landing`,
    those in `following`; if any has changed, answer with that change. If `commit` cannot be fast-forwarded to, answer
    `Outdated`. Then merge, and answer `Merged` with the resulting tree.
    """

    build_id: str
    queue: str
    method: str | None
    pulls: tuple[Head, ...]
    base: str
    tree: str | None
    """The tree that the merge must produce. None if the settings allow merging onto an untested base."""
    commit: str
    draft: int | None
    landing: bool
    """Whether some pull requests that were tested with these are merged already."""
    passing_build: str
    """The id of the build whose pass allows this merge. With `skip_intermediate_results` it can be a later batch's."""
    following: tuple[Head, ...]
    """The pull requests that must be merged next, for the base branch to reach a tree that passed."""


class Rerun(NamedTuple):
    """An effect: ask CI to run one failed check of a build again, unless that has been asked for this very run.

    Answer `RerunAsked`, `RerunPutOff`, or `RerunRefused` if this CI cannot be asked.
    """

    build_id: str
    commit: str
    pull: int
    """The draft, or the pull request that is tested in place."""
    check: FailedCheck


Work = Compose | Publish | UpdateInPlace | MergeBuild | Rerun
QueueEffect = Work | Remove | ReportStatus


def pending_effects(state: QueueState) -> list[QueueEffect]:
    """Returns every effect that is still to be carried out, most urgent first.

    Builds that were reset are removed before new ones start, so that CI never runs more than its share.
    """
    todo = work(state)
    merges = 0 if state.merging is None else 1
    return [*todo[:merges], *state.to_remove.values(), *todo[merges:], *state.to_report.values()]


def work(state: QueueState) -> list[Work]:
    """Returns the pending effects on builds: the merge first, if there is one, and then the builds to prepare."""
    todo: list[Work] = []
    for batch in state.batches:
        if batch.id == state.merging:
            todo.insert(0, merge_of(state, batch))
        elif batch.build and batch.build.stage in ("composing", "publishing") and state.paused is None:
            todo.append(_preparation(state, batch, batch.build))
        elif batch.failures and (build := batch.build) and build.commit and build.stage == "checking":
            due = (failure.latest for failure in batch.failures.values() if failure.stage == "asking")
            todo += [Rerun(build.id, build.commit, build.draft or batch.pulls[0], check) for check in due]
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
    """Returns the effect for the next merge of a batch, which must have a passing build."""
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
    return MergeBuild(
        build_id=build.id,
        queue=batch.queue,
        method=method,
        pulls=heads[:count],
        base=state.base,
        tree=tree,
        commit=build.commit,
        draft=build.draft,
        landing=batch.landing,
        passing_build=passing_build.build.id,
        following=heads[count:],
    )


def passing_build_of(state: QueueState, batch: Batch) -> Batch | None:
    """Returns the batch whose passing build allows `batch` to merge: itself, or a later batch that covers it."""
    if batch.is_aside:
        return None
    if batch.is_passed:
        return batch
    if state.settings.skip_intermediate_results or batch.landing:
        for other in state.stacked_on(batch):
            if other.is_passed and (other.landing or _covers_now(state, other)):
                return other
    return None


def may_cover(state: QueueState, batch: Batch) -> bool:
    """Whether a pass of this batch would cover the batches ahead, so that all could merge without a stop halfway."""
    if (
        not state.settings.skip_intermediate_results
        or batch.build is None
        or batch.has_failed
        or batch.is_aside
        # Its check is not run again while a batch ahead has failed, so neither may wait for the other.
        or any(failure.stage == "failed" for failure in batch.failures.values())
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
    """Whether this batch may cover the batches ahead, and nothing holds any of their merges now."""
    if not may_cover(state, batch):
        return False
    parents = state.parents_of(batch)
    are_ready = all(parent.build and parent.build.stage in ("checking", "closed") for parent in parents)
    return are_ready and not any(map(state.is_blocked, (*parents, batch)))


def pending_merge(state: QueueState) -> MergeBuild | None:
    """Returns the merge that the executor has been asked for, if it is still allowed.

    Within a step, an earlier observation may have taken away the passing build that the merge relied on.
    """
    for batch in state.batches:
        if batch.id == state.merging and passing_build_of(state, batch):
            return merge_of(state, batch)
    return None
