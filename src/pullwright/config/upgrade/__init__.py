"""Rewrites the options that Mergify has removed to today's form.

The changes are worked out on the file's data, and `rewriting` then makes the text say the same. Whatever cannot be
rewritten without changing what merges is left as it is, and so stays an error.
"""

from dataclasses import dataclass

from pullwright.config.document import Table, parse
from pullwright.config.upgrade import merging, queueing, spellings
from pullwright.config.upgrade.draft import Draft
from pullwright.config.upgrade.priorities import Priorities
from pullwright.config.upgrade.rewriting import rewrite
from pullwright.model.finding import Finding, InvalidFile, Source, in_file_order


@dataclass(frozen=True)
class Upgraded:
    source: Source
    notes: list[Finding]
    """What was changed, and what differs as a result. Their places are in the file as it was."""


def upgrade(source: Source) -> Upgraded:
    """Gives `source` itself if nothing in it can be rewritten, as when it is not valid YAML."""
    mistakes: list[Finding] = []
    try:
        document = parse(source, mistakes)
    except InvalidFile:
        document = None
    if mistakes or not isinstance(document, Table):
        return Upgraded(source, [])
    draft = Draft(document)
    _revise(draft)
    rewritten = rewrite(source, draft.file, spellings.RENAMED) if draft.notes else None
    return Upgraded(rewritten, in_file_order(draft.notes)) if rewritten else Upgraded(source, [])


def _revise(draft: Draft) -> None:
    spellings.respell_conditions(draft, draft.file)
    spellings.respell_commands(draft)
    for queue in (draft.queue_defaults, *draft.queues):
        spellings.respell_queue(draft, queue)
    if not draft.file.get("partition_rules"):
        draft.drop(draft.file, "partition_rules", "It was empty.")
    priorities = Priorities(draft)
    priorities.take_from_queues()
    queueing.move_speculative_checks(draft)
    for action in ("merge", "queue"):
        merging.upgrade_common_options(draft, action)
    queueing.move_action_options(draft, priorities)
    merging.upgrade_strict(draft, priorities)
    if draft.notes:
        spellings.number_rules(draft)
        priorities.write()
        _drop_emptied_defaults(draft)


def _drop_emptied_defaults(draft: Draft) -> None:
    defaults = draft.file.part("defaults")
    actions = defaults.part("actions")
    for part, key in ((actions, "merge"), (actions, "queue"), (defaults, "actions"), (defaults, "queue_rule")):
        if part.get(key) == {} and part.part(key).places:
            del part[key]
    if defaults.places and not defaults:
        del draft.file["defaults"]
