"""An attempt's life, from its start to its verdict."""

from dataclasses import replace
from hashlib import sha256

from pullwright.model.wording import listed
from pullwright.queue import observations as seen
from pullwright.queue.effects import owed_merge
from pullwright.queue.moves import announce, close_attempt, dequeue, put_back, stop_landing, void
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import Attempt, Batch, Head, State
from pullwright.queue.timing import note_duration, spoken, timeout_of
from pullwright.queue.warnings import advice_if_idle

_PASSES_KEPT = 100
_BUILDS_REMEMBERED = 5
_FAILURES = {"failed": "CHECKS_FAILED", "interrupted": "CHECKS_INTERRUPTED"}


def start(state: State, batch: Batch) -> None:
    assert state.base
    ahead: list[Head] = []
    for parent in state.parents_of(batch):
        if lands_branch(parent.merge_method) and parent.attempt and parent.attempt.commit:
            ahead.append(Head(parent.pulls[-1], parent.attempt.commit))
        else:
            ahead += state.heads(parent)
    settings, commits = state.settings, " ".join([head.commit for head in (*ahead, *state.heads(batch))])
    # With the time in it, a name is new even after the state was lost.
    identity = f"{state.base} {commits} {batch.pulls} {settings.rules} {state.next_serial()} {state.now}"
    name = sha256(identity.encode()).hexdigest()[:10]
    branch = None if settings.in_place else settings.queues[batch.queue].branch_prefix + name
    batch.attempt = Attempt(name, state.base, tuple(ahead), branch)


def on_attempt(state: State, fact: seen.AttemptFact, read_at: float) -> None:
    """News of an attempt that is over, or past that stage, is late or doubled."""
    for batch in state.batches:
        if (attempt := batch.attempt) and attempt.id == fact.attempt:
            break
    else:
        return
    is_open = attempt.stage == "checking" and attempt.draft is not None
    match fact:
        case seen.Checked() if attempt.stage == "checking" and fact.commit == attempt.commit:
            if read_at >= attempt.read_at and not attempt.failure:
                _on_checked(state, batch, attempt, fact, read_at)
        case seen.Composed() if attempt.stage == "composing":
            _on_composed(state, batch, attempt, fact)
        case seen.Published() if attempt.stage == "publishing":
            attempt.draft = fact.draft
            _begin_checks(state, batch, attempt, is_new_run=True)
        case seen.Conflicted() if attempt.stage == "composing":
            _on_conflict(state, batch, fact)
        case seen.DraftEdited() if is_open and fact.commit != attempt.commit and read_at >= attempt.read_at:
            _on_edit(state, batch, attempt, fact, read_at)
        case seen.DraftClosed() if is_open and batch.id != state.merging and not batch.landing:
            dequeue(state, batch.pulls, "BATCH_PULL_REQUEST_CLOSED", f"#{attempt.draft}, which tested it, was closed")
        case seen.Outdated() if attempt.stage != "closed":
            void(state, [batch], "MERGE_QUEUE_RESET")
        case seen.Unproven() if batch.id == state.merging or not batch.parents:
            state.passed = [result for result in state.passed if result[1] != attempt.trees[-1]]
            void(state, [batch], "MERGE_QUEUE_RESET")
        case seen.Unproven():
            attempt.cannot_vouch = True
            stop_landing(state)
        case seen.Stalled():
            attempt.stall = fact.detail
        case seen.Refused() if batch.id == state.merging and (merge := owed_merge(state)):
            numbers = [head.number for head in merge.pulls]
            dequeue(state, numbers, fact.reason or "PR_UNEXPECTEDLY_FAILED_TO_MERGE", fact.detail)
        case seen.Refused() if attempt.stage in ("composing", "publishing"):
            usual = "DRAFT_PULL_REQUEST_CREATION_FAILED" if attempt.branch else "BRANCH_UPDATE_FAILED"
            dequeue(state, batch.pulls, fact.reason or usual, fact.detail)


def _on_composed(state: State, batch: Batch, attempt: Attempt, fact: seen.Composed) -> None:
    if len(fact.trees) != len(batch.pulls) + 1:
        raise ValueError("`Composed` needs the tree beneath the batch, and one for each of its pull requests")
    attempt.commit, attempt.trees = fact.commit, fact.trees
    can_reuse = state.settings.reuse_results and batch.merge_method != "merge-batch"
    if attempt.branch is None:
        entry = state.entries[batch.pulls[0]]
        pull = replace(entry.pull, head=fact.commit, up_to_date_with=attempt.base)
        state.entries[pull.number] = replace(entry, pull=pull, read_at=state.now)
        _begin_checks(state, batch, attempt, is_new_run=fact.commit != entry.pull.head)
    elif can_reuse and (batch.queue, fact.trees[-1]) in state.passed and fact.trees[-1] in state.passed_in:
        _begin_checks(state, batch, attempt, is_new_run=False)
        attempt.passed_in = state.passed_in[fact.trees[-1]]
        attempt.verdict, attempt.has_passed = "passed", True
    else:
        attempt.stage = "publishing"


def _begin_checks(state: State, batch: Batch, attempt: Attempt, is_new_run: bool) -> None:
    attempt.stage, attempt.verdict, attempt.has_passed = "checking", "pending", False
    attempt.started_at = state.now if is_new_run else None
    attempt.idle_since = attempt.stall = None
    _set_deadline(state, batch, attempt)
    detail = f"attempt {batch.retried + 1}/{batch.retried + batch.retries_left + 1}" if batch.retried else ""
    for number in batch.pulls:
        announce(state, number, "checking", "CHECKS_RETRIED" if batch.retried else "NONE", detail, attempt.draft)


def _set_deadline(state: State, batch: Batch, attempt: Attempt) -> None:
    timeout = timeout_of(state, batch.queue)
    attempt.waiting_since = state.now
    attempt.deadline = None if timeout is None else state.now + timeout


def _on_checked(state: State, batch: Batch, attempt: Attempt, fact: seen.Checked, read_at: float) -> None:
    was_passed, result = attempt.verdict == "passed", (batch.queue, attempt.trees[-1])
    # What a pass left untested is not expected at the next reading, and is still to be told.
    detail = fact.detail or (attempt.detail if was_passed and fact.verdict == "passed" else "")
    attempt.verdict, attempt.detail, attempt.read_at = fact.verdict, detail, read_at
    is_idle = fact.verdict == "unknown" or (fact.verdict == "pending" and not fact.is_running)
    attempt.idle_since = (attempt.idle_since or state.now) if is_idle else None
    if fact.verdict == "passed":
        if not was_passed and attempt.draft:
            state.passed = [*state.passed[1 - _PASSES_KEPT :], result]
            drafts = {**state.passed_in, result[1]: Head(attempt.draft, fact.commit)}
            state.passed_in = {tree: drafts[tree] for _, tree in state.passed if tree in drafts}
        # A build without any check teaches nothing: CI may have been down.
        if not attempt.has_passed and attempt.draft and fact.checks:
            state.recent_checks = (*state.recent_checks[1 - _BUILDS_REMEMBERED :], fact.checks)
            state.absent_checks = tuple(sorted({*state.absent_checks, *fact.dropped} - set(fact.checks)))
        if not attempt.has_passed and attempt.started_at is not None:
            note_duration(state, batch.queue, state.now - attempt.started_at)
        attempt.has_passed = True
        return
    if fact.verdict != "unknown" and result in state.passed:
        state.passed = [other for other in state.passed if other != result]
    if was_passed:
        _set_deadline(state, batch, attempt)  # A check that is run again gets its full time.
    if fact.verdict in _FAILURES:
        _fail(state, batch, attempt, _FAILURES[fact.verdict])
    elif fact.verdict == "pending" and attempt.deadline is not None and read_at >= attempt.deadline:
        timeout = timeout_of(state, batch.queue) or 0
        attempt.detail = f"the checks did not pass within {spoken(timeout)}"
        attempt.detail += fact.detail and f": it waited for {fact.detail}"
        attempt.detail += f". {advice_if_idle(attempt)}" if is_idle else ""
        batch.retries_left = 0
        # Otherwise `auto` could never catch up with a CI that has become slower.
        if not is_idle:
            note_duration(state, batch.queue, timeout)
        _fail(state, batch, attempt, "CHECKS_TIMEOUT")


def _fail(state: State, batch: Batch, attempt: Attempt, reason: str) -> None:
    attempt.failure = reason
    # A later batch may still vouch for it, and then its branch is what lands.
    if not (state.settings.skip_intermediate_results and lands_branch(batch.merge_method)):
        close_attempt(state, batch, reason)


def _on_conflict(state: State, batch: Batch, fact: seen.Conflicted) -> None:
    number = fact.number
    order = [other for part in (*state.parents_of(batch), batch) for other in part.pulls]
    ahead = order[: order.index(number)] if number in order else []
    if number not in order or (number not in batch.pulls and fact.with_base):
        # The base has moved under one ahead. Composing that again finds the cause.
        void(state, [state.batch_of(number) or batch, batch], "MERGE_QUEUE_RESET")
    elif number not in batch.pulls:
        # Two ahead, in different scopes, conflict with each other. Only one of them can merge.
        void(state, [batch], "CONFLICT_WITH_PULL_AHEAD")
        for other in batch.pulls:
            _hold(state, other, (number,))
    elif fact.with_base or not ahead:
        dequeue(state, [number], "CONFLICT_WITH_BASE_BRANCH", "it conflicts with the base branch")
    else:
        void(state, state.stacked_on(batch), "CONFLICT_WITH_PULL_AHEAD")
        leaving = [number]
        for other in batch.pulls:
            if any(dependency in leaving for dependency in state.entries[other].pull.depends_on):
                leaving.append(other)
        batch.pulls, batch.attempt = tuple(other for other in batch.pulls if other not in leaving), None
        if not batch.pulls:
            state.batches.remove(batch)
        put_back(state, leaving, "CONFLICT_WITH_PULL_AHEAD")
        _hold(state, number, tuple(other for other in ahead if other in fact.against) or tuple(ahead))


def _hold(state: State, number: int, ahead: tuple[int, ...]) -> None:
    state.held[number] = ahead
    announce(state, number, "held", "CONFLICT_WITH_PULL_AHEAD", why_held(state, number))


def why_held(state: State, number: int) -> str:
    return f"it waits because of a conflict with {listed((f'#{other}' for other in state.held[number]), 'or')}"


def _on_edit(state: State, batch: Batch, attempt: Attempt, fact: seen.DraftEdited, read_at: float) -> None:
    queue = state.settings.queues.get(batch.queue)
    if not (queue and queue.allow_branch_edit):
        dequeue(state, batch.pulls, "DRAFT_PULL_REQUEST_CHANGED", f"someone pushed to {attempt.branch}")
        return
    void(state, state.stacked_on(batch), "BATCH_AHEAD_BRANCH_EDITED")
    attempt.commit, attempt.trees = fact.commit, (*attempt.trees[:-1], fact.tree)
    attempt.failure, attempt.read_at, attempt.is_edited, batch.landing = None, read_at, True, False
    _begin_checks(state, batch, attempt, is_new_run=True)
