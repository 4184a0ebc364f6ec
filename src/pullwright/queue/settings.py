"""The settings that the state machine needs from a rule file, as plain values."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from pullwright.config import schema
from pullwright.rules.queue.in_place import all_test_in_place, is_tested_in_place, update_method_of
from pullwright.rules.queue.in_place import lands_branch as lands_branch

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
    in_place: bool = False
    """Whether this queue tests in place because pull requests must be up to date, whatever the others do."""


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
    has_retry_rules: bool = False
    """Whether failed checks are run again and weighed (see `evidence`), and batches sized to suit (see `sizing`)."""


def settings_of(
    file: schema.Settings,
    rules: str,
    *,
    must_be_up_to_date: bool = False,
    reuse_results: bool = True,
    default_method: str | None = None,
) -> QueueSettings:
    """Returns the queue settings of a rule file whose hash is `rules`.

    The keyword arguments come from branch protection. Turn `reuse_results` off if it requires checks on the very commit
    that is merged. `default_method` is for the queues that name no merge method.
    """
    shared = file.merge_queue or schema.MergeQueue.model_validate({})
    queues = file.queues
    parallel = 1 if must_be_up_to_date else shared.max_parallel_checks
    scopes = file.scopes if shared.mode != "serial" else None
    return QueueSettings(
        rules=rules,
        queues={name: _named_queue(queue, file, must_be_up_to_date, default_method) for name, queue in queues.items()},
        mode=shared.mode,
        max_parallel_checks=parallel,
        in_place=all_test_in_place(file, must_be_up_to_date),
        reset_on_external_merge=shared.reset_on_external_merge == "always",
        skip_intermediate_results=shared.skip_intermediate_results and shared.mode != "isolated",
        capacities=dict(scopes.capacities) if scopes else {},
        default_capacity=scopes.default_capacity if scopes else None,
        reuse_results=reuse_results,
        has_retry_rules=bool(file.retry_rules),
    )


def _named_queue(
    rule: schema.QueueDefaults, file: schema.Settings, must_be_up_to_date: bool, default_method: str | None
) -> NamedQueue:
    method = rule.method or default_method
    in_place = is_tested_in_place(rule, method, file, must_be_up_to_date)
    size = 1 if in_place else rule.batch_size
    timeout = rule.checks_timeout
    seconds = max(timeout.total_seconds(), _SHORTEST_TIMEOUT) if isinstance(timeout, timedelta) else None
    return NamedQueue(
        min_batch=size if isinstance(size, int) else size.min,
        max_batch=size if isinstance(size, int) else size.max,
        batch_wait=rule.batch_max_wait_time.total_seconds(),
        max_splits=rule.batch_max_failure_resolution_attempts,
        timeout="auto" if timeout == "auto" else seconds,
        retries=0 if in_place else rule.max_checks_retries,
        merge_method=method,
        update_method=update_method_of(rule, method),
        branch_prefix=rule.queue_branch_prefix,
        allow_branch_edit=rule.allow_queue_branch_edit and lands_branch(method),
        in_place=in_place and must_be_up_to_date,
    )
