"""Whether a queue tests each pull request in place, on its own branch, or in a draft."""

from pullwright.config import schema
from pullwright.language.conditions import Condition, Group, Node


def lands_branch(merge_method: str | None) -> bool:
    """Whether this method merges the build's own commit, and not each pull request in turn."""
    return merge_method in ("fast-forward", "merge-batch")


def update_method_of(queue: schema.QueueDefaults, merge_method: str | None) -> str:
    """Returns how a pull request that is tested in place is brought up to date."""
    return queue.update_method or ("rebase" if merge_method == "fast-forward" else "merge")


def is_tested_in_place(
    queue: schema.QueueDefaults, merge_method: str | None, file: schema.Settings, must_be_up_to_date: bool
) -> bool:
    """Whether this queue, which merges by `merge_method`, tests in place."""
    if must_be_up_to_date and not lands_branch(merge_method):
        # A pull request that passed in a draft would still be behind, and the forge would refuse it.
        return queue.allow_inplace_checks
    return all_test_in_place(file, must_be_up_to_date)


def all_test_in_place(file: schema.Settings, must_be_up_to_date: bool) -> bool:
    """Whether one build runs at a time, and no queue's settings call for a draft."""
    is_one_at_a_time = must_be_up_to_date or (
        file.merge_queue is not None and file.merge_queue.max_parallel_checks == 1
    )
    return is_one_at_a_time and not file.retry_rules and all(map(_needs_no_draft, file.queues.values()))


def _needs_no_draft(queue: schema.QueueDefaults) -> bool:
    size = queue.batch_size if isinstance(queue.batch_size, int) else queue.batch_size.max
    is_single_step = _condition_keys(queue.merge_conditions) <= _condition_keys(queue.queue_conditions)
    needs_draft = size > 1 or queue.max_checks_retries > 0 or queue.method == "merge-batch"
    return queue.allow_inplace_checks and is_single_step and not needs_draft


def _condition_keys(group: Group | None) -> frozenset[object]:
    return frozenset(map(_condition_key, group.members if group else ()))


def _condition_key(node: Node) -> object:
    """Returns a key that is equal for conditions that differ only in spelling, order or position in the file."""
    if isinstance(node, Condition):
        test = node.comparison
        field_of_commit = test.commit_field, test.commit_index
        return test.attribute.name, test.negated, test.counted, test.operator, test.operand, field_of_commit
    return node.word, _condition_keys(node)
