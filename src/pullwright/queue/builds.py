"""The life of a build (one run of CI on a batch): it is composed, published and checked, and gets a verdict."""

from dataclasses import replace
from hashlib import sha256

from pullwright.model.text import listed
from pullwright.queue import observations, reruns
from pullwright.queue.effects import pending_merge
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import Batch, Build, Head, QueueState
from pullwright.queue.timing import format_duration, note_duration, timeout_of
from pullwright.queue.transitions import close_build, dequeue, put_back, report_status, reset, stop_landing
from pullwright.queue.warnings import advice_if_idle

_PASSES_KEPT = 100
_BUILDS_REMEMBERED = 5
_FAILURES = {"failed": "CHECKS_FAILED", "interrupted": "CHECKS_INTERRUPTED"}


def start(state: QueueState, batch: Batch) -> None:
    """Starts a new build of the batch, on top of the base branch and the batch's parents."""
    assert state.base
    ahead: list[Head] = []
    for parent in state.parents_of(batch):
        if lands_branch(parent.merge_method) and parent.build and parent.build.commit:
            ahead.append(Head(parent.pulls[-1], parent.build.commit))
        else:
            ahead += state.heads(parent)
    settings = state.settings
    commits = " ".join([head.commit for head in (*ahead, *state.heads(batch))])
    # The time makes the name unique even after the state was lost.
    identity = f"{state.base} {commits} {batch.pulls} {settings.rules} {state.next_serial()} {state.now}"
    name = sha256(identity.encode()).hexdigest()[:10]
    queue = settings.queues[batch.queue]
    branch = None if settings.in_place or queue.in_place else queue.branch_prefix + name
    batch.build = Build(name, state.base, tuple(ahead), branch)


def on_build(state: QueueState, observation: observations.BuildObservation, read_at: float) -> None:
    """Applies an observation of a build. One for a finished build or stage is late or repeated, and is ignored."""
    for batch in state.batches:
        if (build := batch.build) and build.id == observation.build_id:
            break
    else:
        return
    is_open = build.stage == "checking" and build.draft is not None
    match observation:
        case observations.Checked() if build.stage == "checking" and observation.commit == build.commit:
            if read_at >= build.read_at and not build.failure:
                _on_checked(state, batch, build, observation, read_at)
        case observations.Composed() if build.stage == "composing":
            _on_composed(state, batch, build, observation)
        case observations.Published() if build.stage == "publishing":
            build.draft = observation.draft
            _begin_checks(state, batch, build, is_new_run=True)
        case observations.Conflicted() if build.stage == "composing":
            _on_conflict(state, batch, observation)
        case observations.DraftEdited() if is_open and observation.commit != build.commit and read_at >= build.read_at:
            _on_edit(state, batch, build, observation, read_at)
        case observations.DraftClosed() if is_open and batch.id != state.merging and not batch.landing:
            dequeue(state, batch.pulls, "BATCH_PULL_REQUEST_CLOSED", f"#{build.draft}, which tested it, was closed")
        case observations.Outdated() if build.stage != "closed":
            reset(state, [batch], "MERGE_QUEUE_RESET")
        case observations.PassRevoked() if batch.id == state.merging or not batch.parents:
            state.passed = [result for result in state.passed if result[1] != build.trees[-1]]
            reset(state, [batch], "MERGE_QUEUE_RESET")
        case observations.PassRevoked():
            build.cannot_cover = True
            stop_landing(state)
        case observations.RerunAsked() | observations.RerunPutOff() | observations.RerunRefused():
            reruns.on_answer(state, batch, observation)
        case observations.Stalled():
            build.stall = observation.detail
        case observations.ForgeRefused() if batch.id == state.merging and (merge := pending_merge(state)):
            numbers = [head.number for head in merge.pulls]
            dequeue(state, numbers, observation.reason or "PR_UNEXPECTEDLY_FAILED_TO_MERGE", observation.detail)
        case observations.ForgeRefused() if build.stage in ("composing", "publishing"):
            default_reason = "DRAFT_PULL_REQUEST_CREATION_FAILED" if build.branch else "BRANCH_UPDATE_FAILED"
            dequeue(state, batch.pulls, observation.reason or default_reason, observation.detail)


def _on_composed(state: QueueState, batch: Batch, build: Build, observation: observations.Composed) -> None:
    if len(observation.trees) != len(batch.pulls) + 1:
        raise ValueError("`Composed` needs the tree beneath the batch, and one for each of its pull requests")
    build.commit = observation.commit
    build.trees = observation.trees
    can_reuse = state.settings.reuse_results and batch.merge_method != "merge-batch"
    if build.branch is None:
        entry = state.entries[batch.pulls[0]]
        pull = replace(entry.pull, head=observation.commit, up_to_date_with=build.base)
        state.entries[pull.number] = replace(entry, pull=pull, read_at=state.now)
        _begin_checks(state, batch, build, is_new_run=observation.commit != entry.pull.head)
    elif (
        can_reuse and (batch.queue, observation.trees[-1]) in state.passed and observation.trees[-1] in state.passed_in
    ):
        _begin_checks(state, batch, build, is_new_run=False)
        build.passed_in = state.passed_in[observation.trees[-1]]
        build.verdict = "passed"
        build.has_passed = True
    else:
        build.stage = "publishing"


def _begin_checks(state: QueueState, batch: Batch, build: Build, is_new_run: bool) -> None:
    build.stage = "checking"
    build.verdict = "pending"
    build.has_passed = False
    build.started_at = state.now if is_new_run else None
    build.idle_since = None
    build.stall = None
    build.passed_checks = ()
    batch.failures = {name: replace(failure, stage="running") for name, failure in batch.failures.items()}
    set_deadline(state, batch, build)
    detail = f"attempt {batch.retried + 1}/{batch.retried + batch.retries_left + 1}" if batch.retried else ""
    if batch.retried and batch.open_failures:
        detail = f"{listed(map(reruns.named, batch.open_failures))} failed, so this new draft runs the checks again"
        if refusal := next((each.refusal for each in batch.failures.values() if each.refusal), None):
            detail += f". It could not be run again by itself: {refusal}"
    for number in batch.pulls:
        report_status(state, number, "checking", "CHECKS_RETRIED" if batch.retried else "NONE", detail, build.draft)


def set_deadline(state: QueueState, batch: Batch, build: Build) -> None:
    timeout = timeout_of(state, batch.queue)
    build.waiting_since = state.now
    build.deadline = None if timeout is None else state.now + timeout


def _with_reruns(
    state: QueueState, batch: Batch, build: Build, observation: observations.Checked, read_at: float
) -> observations.Checked:
    """Records each check's result, and returns the verdict as pending for as long as `evidence` has the case."""
    reruns.note_results(state, batch, build, observation)
    if observation.verdict not in _FAILURES:
        return observation
    if reruns.is_too_early(batch, observation, read_at):
        awaited = f"a re-run or more evidence, since {observation.detail}"
        return observation._replace(verdict="pending", detail=awaited, is_running=True)
    if batch.failures and build.branch and not (batch.retried or batch.is_aside):
        # The re-run did not bring back the jobs that the failure had skipped or cancelled. A new draft will.
        batch.retries_left = max(batch.retries_left, 1)
    return observation


def _on_checked(
    state: QueueState, batch: Batch, build: Build, observation: observations.Checked, read_at: float
) -> None:
    if state.settings.has_retry_rules:
        observation = _with_reruns(state, batch, build, observation, read_at)
    was_passed = build.verdict == "passed"
    result = (batch.queue, build.trees[-1])
    # A later reading does not repeat what a pass left untested, so keep that text until it is reported.
    detail = observation.detail or (build.detail if was_passed and observation.verdict == "passed" else "")
    build.verdict = observation.verdict
    build.detail = detail
    build.read_at = read_at
    is_idle = observation.verdict == "unknown" or (observation.verdict == "pending" and not observation.is_running)
    build.idle_since = (build.idle_since or state.now) if is_idle else None
    if observation.verdict == "passed":
        if not was_passed and build.draft:
            state.passed = [*state.passed[1 - _PASSES_KEPT :], result]
            drafts = {**state.passed_in, result[1]: Head(build.draft, observation.commit)}
            state.passed_in = {tree: drafts[tree] for _, tree in state.passed if tree in drafts}
        # A build without any check teaches nothing: CI may have been down.
        if not build.has_passed and build.draft and observation.checks:
            state.recent_checks = (*state.recent_checks[1 - _BUILDS_REMEMBERED :], observation.checks)
            state.absent_checks = tuple(sorted({*state.absent_checks, *observation.dropped} - set(observation.checks)))
        if not build.has_passed and build.started_at is not None:
            note_duration(state, batch.queue, state.now - build.started_at)
        build.has_passed = True
        return
    if observation.verdict != "unknown" and result in state.passed:
        state.passed = [other for other in state.passed if other != result]
    if was_passed:
        set_deadline(state, batch, build)  # A check that is run again gets its full time.
    if observation.verdict in _FAILURES:
        fail(state, batch, build, _FAILURES[observation.verdict])
    elif observation.verdict == "pending" and build.deadline is not None and read_at >= build.deadline:
        timeout = timeout_of(state, batch.queue) or 0
        build.detail = f"the checks did not pass within {format_duration(timeout)}"
        if observation.detail:
            build.detail += f": it waited for {observation.detail}"
        if is_idle:
            build.detail += f". {advice_if_idle(build)}"
        batch.retries_left = 0
        # Otherwise `auto` could never catch up with a CI that has become slower.
        if not is_idle:
            note_duration(state, batch.queue, timeout)
        fail(state, batch, build, "CHECKS_TIMEOUT")


def fail(state: QueueState, batch: Batch, build: Build, reason: str) -> None:
    build.failure = reason
    # A later batch may still cover this one, and this build's branch is then needed for the merge.
    if not (state.settings.skip_intermediate_results and lands_branch(batch.merge_method)):
        close_build(state, batch, reason)


def _on_conflict(state: QueueState, batch: Batch, observation: observations.Conflicted) -> None:
    """Handles a merge conflict in a build: dequeues the pull request, holds it, or resets the batches involved."""
    number = observation.number
    order = [other for part in (*state.parents_of(batch), batch) for other in part.pulls]
    ahead = order[: order.index(number)] if number in order else []
    if number not in order or (number not in batch.pulls and observation.with_base):
        # The base has moved under a batch ahead. Composing that batch again finds the cause.
        reset(state, [state.batch_of(number) or batch, batch], "MERGE_QUEUE_RESET")
    elif number not in batch.pulls:
        # Two pull requests ahead, in different scopes, conflict with each other. Only one of them can merge.
        reset(state, [batch], "CONFLICT_WITH_PULL_AHEAD")
        for other in batch.pulls:
            _hold(state, other, (number,))
    elif observation.with_base or not ahead:
        dequeue(state, [number], "CONFLICT_WITH_BASE_BRANCH", "it conflicts with the base branch")
    else:
        reset(state, state.stacked_on(batch), "CONFLICT_WITH_PULL_AHEAD")
        leaving = [number]
        for other in batch.pulls:
            if any(dependency in leaving for dependency in state.entries[other].pull.depends_on):
                leaving.append(other)
        batch.pulls = tuple(other for other in batch.pulls if other not in leaving)
        batch.build = None
        if not batch.pulls:
            state.batches.remove(batch)
        put_back(state, leaving, "CONFLICT_WITH_PULL_AHEAD")
        _hold(state, number, tuple(other for other in ahead if other in observation.against) or tuple(ahead))


def _hold(state: QueueState, number: int, ahead: tuple[int, ...]) -> None:
    state.held[number] = ahead
    report_status(state, number, "held", "CONFLICT_WITH_PULL_AHEAD", why_held(state, number))


def why_held(state: QueueState, number: int) -> str:
    if check := state.held_for_base.get(number):
        if state.base_checks and check in state.base_checks.pending:
            return f"{reruns.named(check)} failed, and it waits to see whether that check passes on the base branch"
        return (
            f"it waits because {reruns.named(check)} fails on the base branch too, which is not this change's fault."
            " It is tested again when the base moves, or when that check passes there"
        )
    return f"it waits because of a conflict with {listed((f'#{other}' for other in state.held[number]), 'or')}"


def _on_edit(
    state: QueueState, batch: Batch, build: Build, observation: observations.DraftEdited, read_at: float
) -> None:
    """Handles someone's push to a build's branch: tests the new commit if that is allowed, and else dequeues."""
    queue = state.settings.queues.get(batch.queue)
    if not (queue and queue.allow_branch_edit):
        dequeue(state, batch.pulls, "DRAFT_PULL_REQUEST_CHANGED", f"someone pushed to {build.branch}")
        return
    reset(state, state.stacked_on(batch), "BATCH_AHEAD_BRANCH_EDITED")
    build.commit = observation.commit
    build.trees = (*build.trees[:-1], observation.tree)
    build.failure = None
    build.read_at = read_at
    build.is_edited = True
    batch.landing = False
    _begin_checks(state, batch, build, is_new_run=True)
