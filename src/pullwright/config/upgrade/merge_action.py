"""Upgrades the removed options of the `merge` action, and those that the `queue` action shared with it."""

from typing import Any

from pullwright.config.upgrade.draft import (
    EditableFile,
    MappingCopy,
    as_list,
    boolean,
    is_conditions,
    split_ci,
)
from pullwright.config.upgrade.priorities import Priorities
from pullwright.config.yaml.emit import unused_name

_SMART = ("smart", "smart+ordered", "smart+fasttrack", "smart+fastpath")
_ONLY_IF_STRICT = ("strict_method", "update_bot_account", "bot_account", "priority")
_CARRIED_OVER = ("commit_message_format", "commit_message_template", "merge_bot_account", "update_bot_account")
_KNOWN = {"strict", "method", *_ONLY_IF_STRICT, *_CARRIED_OVER}
_MESSAGES = {"title+body": {"title": "pr-title", "body": "pr-body"}, "default": {"title": "inherit", "body": "inherit"}}
# What a strict merge did, where `defaults.queue_rule` might say otherwise.
_NEUTRAL = {"autoqueue": "false", "branch_protection_injection_mode": "queue", **dict.fromkeys(_CARRIED_OVER[1:])}
_CONFIGURATION = "allow_merging_configuration_change"
_GUARD = "-mergify-configuration-changed"


def upgrade_common_options(draft: EditableFile, action: str) -> None:
    """Upgrades `allow_merging_configuration_change`, `rebase_fallback` and `commit_message` of an action."""
    defaults = draft.action_defaults(action)
    for rule, options in draft.uses(action):
        if boolean((defaults | options).get(_CONFIGURATION)) is False:
            if not is_conditions(rule.get("conditions")):
                continue
            if _GUARD not in rule["conditions"]:
                rule.add("conditions", _GUARD)
            place = (options if _CONFIGURATION in options else defaults).where(_CONFIGURATION)
            draft.note(place, f"Replaced `{_CONFIGURATION}` with the condition `{_GUARD}`.")
            options.pop(_CONFIGURATION, None)
        _upgrade_options(draft, options, defaults)
    if boolean(defaults.get(_CONFIGURATION)) is False and not draft.extends:
        draft.drop(defaults, _CONFIGURATION, "The rules that it applied to have a condition in its place.")
    _upgrade_options(draft, defaults, {})


def _upgrade_options(draft: EditableFile, options: MappingCopy, defaults: dict[str, Any]) -> None:
    if boolean(options.get(_CONFIGURATION)) is not False:
        draft.drop(options, _CONFIGURATION, "A pull request may now change the rule file, if the new one is valid.")
    settings = defaults | options
    rebases = "rebase" in (settings.get("method"), settings.get("merge_method"))
    if rebases and options.get("rebase_fallback") in ("merge", "squash"):
        draft.drop(options, "rebase_fallback", "A pull request that cannot be rebased is now left unmerged.")
    draft.drop(options, "rebase_fallback", "It has no effect here.")
    message = options.get("commit_message")
    if settings.get("commit_message_template") or options.get("commit_message_format"):
        if message == "default" or options.get("commit_message_template") or options.get("commit_message_format"):
            draft.drop(options, "commit_message", "The commit message is already set.")
            return
        if message == "title+body":
            options["commit_message_template"] = None
    if message == "title+body" or (message == "default" and defaults.get("commit_message") == "title+body"):
        options["commit_message"] = _MESSAGES[message]
        options.rename("commit_message", "commit_message_format")
        draft.note(options.where("commit_message"), "Replaced `commit_message` with `commit_message_format`.")
    elif message in ("default", None):
        draft.drop(options, "commit_message", "The forge's own message is the default.")


def upgrade_strict(draft: EditableFile, priorities: Priorities) -> None:
    """Replaces each `merge` action that has `strict` with a `queue` action, and a queue that merges the same way."""
    defaults = draft.action_defaults("merge")
    if draft.extends and _is_strict(defaults) is not False:
        # The extended file's rules rely on this default, and would merge without being strict.
        return
    queues = _StrictQueues(draft)
    for rule, options in list(draft.uses("merge")):
        settings = defaults | options
        strict = _is_strict(defaults | options)
        place = (options if "strict" in options else defaults).where("strict")
        if strict is False:
            _drop_strictness(draft, options, "It has no effect on a merge that does not wait in a queue.")
        elif strict and settings.keys() <= _KNOWN and queues.can_take(rule):
            name = queues.name_for(rule, settings)
            priorities.of_rule(rule, settings.get("priority"), options.where("priority"), name)
            rule["actions"].rename("merge", "queue")
            rule["actions"]["queue"] = {"name": name}
            draft.note(place, _strict_note(settings, name, bool(split_ci(rule["conditions"])[0])))
        else:
            # This rule cannot be upgraded. It must stay an error, so it keeps what `defaults` is about to lose.
            options.update({key: settings[key] for key in ("strict", *_ONLY_IF_STRICT) if key in settings})
    if _is_strict(defaults) is not None:
        _drop_strictness(draft, defaults, "The rules that it applied to no longer need it.")
    queues.finish()


def _is_strict(options: dict[str, Any]) -> bool | None:
    """Whether these options ask for a strict merge. None if `strict` has an invalid value."""
    value = options.get("strict")
    return False if value is None else value in _SMART or boolean(value)


def _drop_strictness(draft: EditableFile, options: MappingCopy, why: str) -> None:
    for key in ("strict", *_ONLY_IF_STRICT):
        draft.drop(options, key, why)


def _strict_note(settings: dict[str, Any], name: str, has_ci: bool) -> str:
    note = f"Replaced the strict merge with the queue `{name}`, which updates and tests a pull request before merging."
    if settings["strict"] not in _SMART:
        note += " Pull requests now take turns, and are no longer all updated at once."
    elif "fast" in settings["strict"]:
        note += " One that is already up to date no longer skips the line."
    if not has_ci:
        note += " This rule names no check, so the queue waits only for those that branch protection requires."
    return note


class _StrictQueues:
    """Creates the queues that replace strict merges: one for each combination of merge options and checks."""

    def __init__(self, draft: EditableFile) -> None:
        self.draft = draft
        self.made: dict[str, str] = {}
        self.names = {str(queue.get("name")) for queue in draft.queues}
        self.first = not self.names and not draft.extends
        self.used = any(draft.uses("queue"))
        # Where a pull request goes to the first queue that takes it, a new queue must take only what its rule would.
        self.routed = (
            draft.extends
            or any(key.startswith("auto_merge") for key in draft.file.part("merge_protections_settings"))
            or any("name" not in options for _, options in draft.uses("queue"))
        )

    def can_take(self, rule: MappingCopy) -> bool:
        """Whether this rule's `merge` action can be turned into a `queue` action."""
        return (
            "queue" not in rule["actions"]
            and is_conditions(rule.get("conditions"))
            and isinstance(self.draft.file.get("queue_rules"), list | None)
        )

    def name_for(self, rule: MappingCopy, settings: dict[str, Any]) -> str:
        """Returns the name of the queue for this rule, and creates the queue if it is new."""
        ci = split_ci(rule["conditions"])[0]
        settings = settings | {"update_bot_account": settings.get("update_bot_account") or settings.get("bot_account")}
        if settings.get("commit_message_template"):
            settings.pop("commit_message_format", None)
        entry = as_list(rule["conditions"]) if self.routed else ci
        queue = {
            "merge_method": settings.get("method") or "merge",
            "update_method": settings.get("strict_method") or "merge",
            **{key: value for key, value in _NEUTRAL.items() if key in self.draft.queue_defaults},
            **{key: settings[key] for key in _CARRIED_OVER if settings.get(key)},
        }
        # With the same checks in both lists, a pull request is tested on its own branch, as a strict merge did.
        if entry:
            queue["queue_conditions"] = entry
        if ci:
            queue["merge_conditions"] = ci
        if repr(queue) not in self.made:
            if self.first and self.used and not self.made:
                # Other rules use the implicit default queue, which is gone once the file defines any queue.
                self._add({"name": "default"})
            name = f"strict-{queue['merge_method']}" if self.names or self.draft.extends else "default"
            self.made[repr(queue)] = self._add({"name": unused_name(name, self.names), **queue})
        return self.made[repr(queue)]

    def _add(self, queue: dict[str, Any]) -> str:
        self.draft.file.add("queue_rules", MappingCopy(queue, self.draft.file.place))
        self.names.add(queue["name"])
        return str(queue["name"])

    def finish(self) -> None:
        """Tests one pull request at a time, as strict merges did, if the file has no other use for queues."""
        if self.made and self.first and not self.used:
            self.draft.file.part("merge_queue", create=True).setdefault("max_parallel_checks", "1")
