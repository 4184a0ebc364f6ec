"""The settings that the state machine needs from a rule file, as plain values."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from pullwright.config import schema
from pullwright.language.conditions import Condition, Group, Node

_SHORTEST_TIMEOUT = 60.0


@dataclass(frozen=True, slots=True)
class NamedQueue:
    """The settings of one entry of `queue_rules`. Times are in seconds."""

    min_batch: int = 1
    max_batch: int = 1
    batch_wait: float = 30.0
    max_splits: int | None = None
    timeout: float | Literal["auto"] | None = "auto"
    retries: int = 0
    merge_method: str | None = None
    """How to merge. None means the first method that the repository allows."""
    update_method: str = "merge"
    branch_prefix: str = "mergify/merge-queue/"
    allow_branch_edit: bool = False


@dataclass(frozen=True, slots=True)
class QueueSettings:
    """The settings of a base branch's whole merge queue, with those of each named queue."""

    rules: str = ""
    """The rule file's hash."""
    queues: dict[str, NamedQueue] = field(default_factory=dict)
    mode: Literal["serial", "parallel", "isolated"] = "serial"
    max_parallel_checks: int = 5
    in_place: bool = False
    """Whether each pull request is tested on its own branch, with no draft."""
    reset_on_external_merge: bool = True
    skip_intermediate_results: bool = False
    capacities: dict[str, int] = field(default_factory=dict)
    """For each scope with a limit, how many of its batches may run at once."""
    default_capacity: int | None = None
    reuse_results: bool = True
    """Whether a tree that has already passed may merge without a new run of CI."""


def lands_branch(merge_method: str | None) -> bool:
    """Whether this method merges the build's own commit, and not each pull request in turn."""
    return merge_method in ("fast-forward", "merge-batch")


def settings_of(
    file: schema.Settings, rules: str, *, must_be_up_to_date: bool = False, reuse_results: bool = True
) -> QueueSettings:
    """Returns the queue settings of a rule file whose hash is `rules`.

    The keyword arguments come from branch protection. Turn `reuse_results` off if it requires checks on the very commit
    that is merged.
    """
    shared = file.merge_queue or schema.MergeQueue.model_validate({})
    queues = file.queues
    parallel = 1 if must_be_up_to_date else shared.max_parallel_checks
    scopes = file.scopes if shared.mode != "serial" else None
    return QueueSettings(
        rules=rules,
        queues={name: _named_queue(queue) for name, queue in queues.items()},
        mode=shared.mode,
        max_parallel_checks=parallel,
        in_place=parallel == 1 and all(map(_can_be_tested_in_place, queues.values())),
        reset_on_external_merge=shared.reset_on_external_merge == "always",
        skip_intermediate_results=shared.skip_intermediate_results and shared.mode != "isolated",
        capacities=dict(scopes.capacities) if scopes else {},
        default_capacity=scopes.default_capacity if scopes else None,
        reuse_results=reuse_results,
    )


def _named_queue(rule: schema.QueueDefaults) -> NamedQueue:
    size = rule.batch_size
    timeout = rule.checks_timeout
    method = rule.method
    seconds = max(timeout.total_seconds(), _SHORTEST_TIMEOUT) if isinstance(timeout, timedelta) else None
    return NamedQueue(
        min_batch=size if isinstance(size, int) else size.min,
        max_batch=size if isinstance(size, int) else size.max,
        batch_wait=rule.batch_max_wait_time.total_seconds(),
        max_splits=rule.batch_max_failure_resolution_attempts,
        timeout="auto" if timeout == "auto" else seconds,
        retries=rule.max_checks_retries,
        merge_method=method,
        update_method=rule.update_method or ("rebase" if method == "fast-forward" else "merge"),
        branch_prefix=rule.queue_branch_prefix,
        allow_branch_edit=rule.allow_queue_branch_edit and lands_branch(method),
    )


def _can_be_tested_in_place(rule: schema.QueueDefaults) -> bool:
    queue = _named_queue(rule)
    is_single_step = _condition_keys(rule.merge_conditions) <= _condition_keys(rule.queue_conditions)
    needs_draft = queue.max_batch > 1 or queue.retries > 0 or queue.merge_method == "merge-batch"
    return rule.allow_inplace_checks and is_single_step and not needs_draft


def _condition_keys(group: Group | None) -> frozenset[object]:
    return frozenset(map(_condition_key, group.members if group else ()))


def _condition_key(node: Node) -> object:
    """Returns a key that is equal for conditions that differ only in spelling, order or position in the file."""
    if isinstance(node, Condition):
        test = node.comparison
        field_of_commit = test.commit_field, test.commit_index
        return test.attribute.name, test.negated, test.counted, test.operator, test.operand, field_of_commit
    return node.word, _condition_keys(node)
