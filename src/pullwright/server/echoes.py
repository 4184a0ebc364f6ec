"""The deliveries that a write of ours will cause."""

from pullwright.forge.address import ForgeKind
from pullwright.forge.deliveries import assignee_echo, label_echo, labels_echo
from pullwright.model.effects import ChangeAssignees, ChangeLabels, Step
from pullwright.rules.plan import Plan


def echoes_of(step: Step, plan: Plan, kind: ForgeKind) -> list[str]:
    """Comments need none, since their markers tell them."""
    effect = step.effect
    if not isinstance(effect, ChangeLabels | ChangeAssignees):
        return []
    names = (*effect.add, *effect.remove)
    if isinstance(effect, ChangeAssignees):
        return [assignee_echo(name if kind == "github" else None, name in effect.add) for name in names]
    if kind == "github":
        return [label_echo(name, name in effect.add) for name in names]
    changes = [each.effect for each in plan.steps if isinstance(each.effect, ChangeLabels)]
    return _of_gitea(changes, plan.situation.pull.labels) if changes and effect is changes[0] else []


def _of_gitea(changes: list[ChangeLabels], before: tuple[str, ...]) -> list[str]:
    """One for all that a plan adds, and then one for each removal."""
    added = {name.casefold() for change in changes for name in change.add}
    labels = added | {name.casefold() for name in before}
    echoes = [labels_echo(labels)] if added else []
    for name in (name for change in changes for name in change.remove):
        labels.discard(name.casefold())
        echoes.append(labels_echo(labels))
    return echoes
