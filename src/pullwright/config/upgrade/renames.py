"""Upgrades the keys and values that have changed only in name or spelling."""

import re
from typing import Any

from pullwright.config.upgrade import time_conditions
from pullwright.config.upgrade.draft import EditableFile, MappingCopy, as_list, boolean, is_conditions
from pullwright.config.yaml.emit import unused_name
from pullwright.config.yaml.tree import Text

RENAMED = {
    "merge": "queue",
    "commit_message": "commit_message_format",
    "conditions": "merge_conditions",
    "routing_conditions": "queue_conditions",
    "allow_inplace_speculative_checks": "allow_inplace_checks",
    "require_branch_protection": "branch_protection_injection_mode",
    "unqueue": "dequeue",
}
"""The new name of each renamed key. A key that is replaced by its new name keeps its place in the text."""


def upgrade_conditions(draft: EditableFile, value: Any, key: str = "") -> Any:
    """Returns `value` with its removed time conditions rewritten, or `value` itself if it has none."""
    if isinstance(value, Text) and (key.endswith("conditions") or key in ("if", "and", "or", "not")):
        if (new := time_conditions.upgrade_condition(value)) is None:
            return value
        edge = " It may switch up to a minute apart." if re.search(r"current-time\b", value) else ""
        draft.note(value.place, f"Rewrote `{value}` as `{new}`.{edge}")
        return new
    if isinstance(value, list):
        items = [upgrade_conditions(draft, item, key) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if isinstance(value, dict):
        free = ("shared", "inputs")
        entries = {name: upgrade_conditions(draft, each, name) for name, each in value.items() if name not in free}
        if any(new is not value[name] for name, new in entries.items()):
            if not isinstance(value, MappingCopy):
                value = MappingCopy(value, value.place)  # type: ignore[attr-defined]
            value.update(entries)
    return value


def upgrade_queue(draft: EditableFile, queue: MappingCopy) -> None:
    """Renames a queue's old keys, and gives a unit to durations that are bare numbers."""
    for old in ("conditions", "routing_conditions"):
        new = RENAMED[old]
        if is_conditions(queue.get(old)) and is_conditions(queue.get(new)):
            queue[new] = [*as_list(queue[new]), *as_list(queue.pop(old))]
            draft.note(queue.where(old), f"Added `{old}` to `{new}`.")
        elif queue.get(new) is None:
            _rename(draft, queue, old)
        elif queue.get(old) is None:
            draft.drop(queue, old, "It was empty.")
    _rename(draft, queue, "allow_inplace_speculative_checks")
    if mode := injection_mode(queue.get("require_branch_protection")):
        if "branch_protection_injection_mode" in queue:
            draft.drop(queue, "require_branch_protection", "`branch_protection_injection_mode` decides.")
        else:
            queue["require_branch_protection"] = mode
            _rename(draft, queue, "require_branch_protection")
    for key in ("batch_max_wait_time", "checks_timeout"):
        if isinstance(seconds := queue.get(key), Text) and re.fullmatch("[0-9]{1,9}", seconds):
            queue[key] = f"{seconds} seconds"
            draft.note(seconds.place, f"Rewrote `{seconds}` as `{queue[key]}`.")


def injection_mode(require_branch_protection: Any) -> str | None:
    """Returns the `branch_protection_injection_mode` for a `require_branch_protection`, or None if invalid."""
    return {True: "queue", False: "merge", None: None}[boolean(require_branch_protection)]


def upgrade_commands(draft: EditableFile) -> None:
    """Renames `unqueue` to `dequeue` under `commands_restrictions`, unless the two disagree."""
    commands = draft.file.part("commands_restrictions")
    if commands.get("dequeue") in (None, commands.get("unqueue")):
        _rename(draft, commands, "unqueue")


def number_rules(draft: EditableFile) -> None:
    """Numbers the rules that share a name, which old files were allowed to do."""
    named = [rule for rule in draft.rules if isinstance(rule.get("name"), str)]
    taken = {rule["name"] for rule in named}
    seen = set()
    for rule in named:
        if rule["name"] in seen:
            rule["name"] = unused_name(rule["name"], taken, " #")
            taken.add(rule["name"])
            draft.note(rule.where("name"), f"Renamed this rule to `{rule['name']}`, since names must now differ.")
        seen.add(rule["name"])


def _rename(draft: EditableFile, part: MappingCopy, old: str) -> None:
    if old in part:
        part.rename(old, RENAMED[old])
        draft.note(part.where(old), f"Replaced `{old}` with `{RENAMED[old]}`.")
