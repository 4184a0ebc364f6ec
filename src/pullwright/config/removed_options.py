"""The options that Mergify has removed, each with advice on what to write now."""

_IN_QUEUE_RULE = "Set `{}` in the queue's entry of `queue_rules`."
_CONFIGURATION = "Delete it. To hold back changes to the rule file, add the condition `-mergify-configuration-changed`."
_PRIORITY = "Use the top-level `priority_rules`."
_MESSAGE = "Use `commit_message_format` or `commit_message_template`."
_QUEUE_RULE = {
    "conditions": "Rename it to `merge_conditions`.",
    "routing_conditions": "Rename it to `queue_conditions`.",
    "speculative_checks": "Use `max_parallel_checks` under the top-level `merge_queue`.",
    "allow_checks_interruption": "Set `allow_checks_interruption` in the top-level `priority_rules`.",
    "disallow_checks_interruption_from_queues": "Set `allow_checks_interruption` in the top-level `priority_rules`.",
    "allow_speculative_checks_interruption": "Set `allow_checks_interruption` in the top-level `priority_rules`.",
    "allow_inplace_speculative_checks": "Rename it to `allow_inplace_checks`.",
    "priority_rules": _PRIORITY,
    "require_branch_protection": "Use `branch_protection_injection_mode`: `queue` for true, `merge` for false.",
}

# By the name of the model that used to have the option.
REMOVED_OPTIONS: dict[str, dict[str, str]] = {
    "Settings": {"partition_rules": "Use `scopes`, with `mode: parallel` under `merge_queue`."},
    "Merge": {
        "strict": "Use the `queue` action with `queue_rules`: it updates and tests a pull request before merging it.",
        "strict_method": "Use the `queue` action, and set `update_method` in `queue_rules`.",
        "update_bot_account": "Use the `queue` action, and set `update_bot_account` in `queue_rules`.",
        "bot_account": "Use the `queue` action, and set `update_bot_account` in `queue_rules`.",
        "rebase_fallback": "Nothing replaces it: delete it. `method` alone decides how to merge.",
        "commit_message": _MESSAGE,
        "priority": _PRIORITY,
        "allow_merging_configuration_change": _CONFIGURATION,
    },
    "Queue": {
        "method": _IN_QUEUE_RULE.format("merge_method"),
        **{
            name: _IN_QUEUE_RULE.format(name)
            for name in (
                "merge_method",
                "update_method",
                "commit_message_template",
                "merge_bot_account",
                "update_bot_account",
                "autosquash",
            )
        },
        "bot_account": _IN_QUEUE_RULE.format("update_bot_account"),
        "require_branch_protection": _IN_QUEUE_RULE.format("branch_protection_injection_mode"),
        "commit_message": _IN_QUEUE_RULE.format("commit_message_format"),
        "rebase_fallback": "Nothing replaces it: delete it. `merge_method` in `queue_rules` decides how to merge.",
        "priority": _PRIORITY,
        "allow_merging_configuration_change": _CONFIGURATION,
    },
    "QueueRule": _QUEUE_RULE,
    "QueueDefaults": _QUEUE_RULE,
    "CommandsRestrictions": {"unqueue": "Rename it to `dequeue`."},
}
