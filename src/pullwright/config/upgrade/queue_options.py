"""Moves options from the `queue` action to its queue, and from a queue to `merge_queue`."""

import re
from dataclasses import dataclass
from typing import Any

from pullwright.config.upgrade.draft import EditableFile, MappingCopy, texts
from pullwright.config.upgrade.priorities import Priorities
from pullwright.config.upgrade.renames import injection_mode
from pullwright.config.yaml.emit import unused_name
from pullwright.model.text import listed

# Each old option's name in the queue. If an action has two with the same new name, the later here wins.
MOVED = {
    "method": "merge_method",
    "merge_method": "merge_method",
    "update_method": "update_method",
    "commit_message_format": "commit_message_format",
    "commit_message_template": "commit_message_template",
    "merge_bot_account": "merge_bot_account",
    "bot_account": "update_bot_account",
    "update_bot_account": "update_bot_account",
    "autosquash": "autosquash",
    "require_branch_protection": "branch_protection_injection_mode",
}


@dataclass
class _QueueAction:
    """A rule's `queue` action."""

    rule: MappingCopy
    action: MappingCopy
    options: dict[str, Any]
    """The options that the action sets for its queue, under their new names."""
    queues: list[MappingCopy]
    """The queues that the action may use. Empty if they are not in this file."""


def move_action_options(draft: EditableFile, priorities: Priorities) -> None:
    """Moves each `queue` action's options to its queue, copying a queue for actions that disagree."""
    defaults = draft.action_defaults("queue")
    actions = list(draft.uses("queue"))
    if draft.file.get("queue_rules") in (None, []) and not draft.extends:
        asking = [action for _, action in actions if _moved_options(action)]
        if any((defaults | action).get("name") in (None, "default") for action in asking):
            draft.file.add("queue_rules", MappingCopy({"name": "default"}, draft.file.place))
    queues = _Queues(draft, priorities)
    uses = [
        _QueueAction(rule, action, _moved_options(defaults) | _moved_options(action), queues.targets(defaults | action))
        for rule, action in actions
    ]
    _move_defaults(draft, defaults)
    # The first action keeps the original queue: one that cannot use a copy, or else one with no options.
    for use in sorted(uses, key=lambda use: (len(use.queues) < 2, bool(use.options))):
        if use.queues and not queues.apply_options(use):
            use.action.update({key: value for key, value in use.options.items() if key in MOVED} | use.action)
    for use in uses:
        name = (defaults | use.action).get("name")
        place = (use.action if "priority" in use.action else defaults).where("priority")
        if priorities.of_rule(use.rule, (defaults | use.action).get("priority"), place, name):
            use.action.pop("priority", None)
    draft.drop(defaults, "priority", "The rules that it applied to are in `priority_rules`.")


def _moved_options(action: MappingCopy) -> dict[str, Any]:
    options = {}
    for old, new in MOVED.items():
        if old == "require_branch_protection" and old in action:
            options[new] = injection_mode(action[old]) or action[old]
        elif old in action and (action[old] is not None or new == "commit_message_template"):
            options[new] = action[old]
    return options


def _take_options(draft: EditableFile, action: MappingCopy, where_to: str) -> None:
    if keys := [key for key in action if key in MOVED]:
        draft.note(action.where(keys[0]), f"Moved {listed(f'`{key}`' for key in keys)} to {where_to}")
    for key in keys:
        del action[key]


def _move_defaults(draft: EditableFile, defaults: MappingCopy) -> None:
    if options := _moved_options(defaults):
        draft.file.part("defaults").part("queue_rule", create=True).update(options)
    caveat = " A queue of the extended file that has its own setting now keeps it." if draft.extends else ""
    _take_options(draft, defaults, f"`defaults.queue_rule`.{caveat}")


class _Queues:
    """The file's queues, and the copies that are made of them for actions that merge differently."""

    def __init__(self, draft: EditableFile, priorities: Priorities) -> None:
        self.draft = draft
        self.priorities = priorities
        self.by_name = {queue["name"]: queue for queue in draft.queues if isinstance(queue.get("name"), str)}
        self.before = {name: dict(queue) for name, queue in self.by_name.items()}
        self.variants: dict[str, dict[str, MappingCopy]] = {name: {} for name in self.by_name}
        """For each queue, the variant for each merge style: the queue itself for the first, and then copies."""
        self.names_matter = any(re.match(r"[-+¬\s]*queue-name", text) for text in texts(draft.file))

    def targets(self, action: dict[str, Any]) -> list[MappingCopy]:
        """Returns the queues that an action with these options may put a pull request in."""
        if (name := action.get("name")) is not None:
            return [self.by_name[name]] if isinstance(name, str) and name in self.by_name else []
        if self.draft.extends:
            return []
        reachable = []
        for queue in self.by_name.values():
            reachable.append(queue)
            if not (self.draft.queue_defaults | queue).get("queue_conditions"):
                break
        # Before queues had `queue_conditions`, an action without a name meant the queue called `default`.
        if len(reachable) == 1 and "default" in self.by_name and action.keys() & MOVED.keys():
            return [self.by_name["default"]]
        return reachable

    def apply_options(self, use: _QueueAction) -> bool:
        """Moves an action's options to its queues. Returns False if that would change how another rule merges."""
        styles = [(queue, self.variants[queue["name"]], self._merge_style(queue, use.options)) for queue in use.queues]
        taken = any(variants and variants.get(style) is not queue for queue, variants, style in styles)
        if taken and (len(styles) > 1 or self.names_matter):
            return False
        for queue, variants, style in styles:
            if style not in variants:
                variants[style] = self._copy(queue, use.options) if variants else queue
            settings = self.draft.queue_defaults | variants[style]
            variants[style].update({key: value for key, value in use.options.items() if settings.get(key) != value})
        names = [variants[style]["name"] for _, variants, style in styles]
        noun = "queues" if len(names) > 1 else "queue"
        where_to = f"the {noun} {listed(f'`{name}`' for name in names)}"
        if taken:
            where_to += f", a copy of `{use.queues[0]['name']}`, since rules that merge differently need a queue each"
        implied = (self.draft.action_defaults("queue") | use.action).get("name") or next(iter(self.by_name))
        if len(names) == 1 and names[0] != implied:
            use.action["name"] = names[0]
        _take_options(self.draft, use.action, f"{where_to}.")
        return True

    def _merge_style(self, queue: MappingCopy, options: dict[str, Any]) -> str:
        """Returns a key that is equal for options that make this queue merge in the same way."""
        settings = self.draft.queue_defaults | self.before[queue["name"]] | options
        usual = {
            "merge_method": "merge",
            "update_method": "rebase" if settings.get("merge_method") == "fast-forward" else "merge",
            "branch_protection_injection_mode": "queue",
        }
        return repr([settings.get(key) or usual.get(key) for key in MOVED.values()])

    def _copy(self, queue: MappingCopy, options: dict[str, Any]) -> MappingCopy:
        original = self.before[queue["name"]]
        mine = self.draft.queue_defaults | queue
        differing = [key for key in ("merge_method", "update_method") if options.get(key) not in (None, mine.get(key))]
        name = "-".join([queue["name"], *(str(options[key]) for key in differing[:1])])
        name = unused_name(name, {each.get("name") for each in self.draft.queues if isinstance(each.get("name"), str)})
        copy = MappingCopy(original | {"name": name}, queue.place)
        self.draft.file.add("queue_rules", copy)
        self.priorities.copied(queue["name"], name)
        return copy


def move_speculative_checks(draft: EditableFile) -> None:
    """Replaces the queues' `speculative_checks` with one `max_parallel_checks`, the largest of them."""
    parts = [part for part in (draft.queue_defaults, *draft.queues) if "speculative_checks" in part]
    values = [str(part["speculative_checks"] or 1) for part in parts]
    if not parts or not all(re.fullmatch("[0-9]{1,3}", value) for value in values):
        return
    limit = draft.file.part("merge_queue", create=True).setdefault("max_parallel_checks", str(max(map(int, values))))
    for part in parts:
        why = f"`max_parallel_checks: {limit}` under `merge_queue` stands for it, and holds for all queues together."
        draft.drop(part, "speculative_checks", why)
