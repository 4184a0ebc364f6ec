"""Finds rules that comment on closed pull requests, or whose comments revive stale ones."""

from collections.abc import Iterator

from pullwright.authoring.lint.context import LintContext, LintResult, on_condition, on_list
from pullwright.authoring.lint.lists import ConditionList
from pullwright.model.text import in_code


def check(context: LintContext) -> Iterator[LintResult]:
    for owner in context.active:
        if "comment" not in owner.actions:
            continue
        if owner.tree.attributes.isdisjoint(("closed", "merged", "closed-at", "merged-at", "merged-by")):
            message = "This rule also comments on pull requests that are already closed. Add the condition `-closed`."
            yield on_list(owner, None, "comments-when-closed", message)
        yield from _revives_stale(context, owner)


def _revives_stale(context: LintContext, owner: ConditionList) -> Iterator[LintResult]:
    # Only these attributes can become true while nobody touches the pull request.
    triggers = [use for use in owner.uses if use.attribute in ("conflict", "commits-behind") and not use.excludes]
    if not triggers or not context.project or "close" in owner.actions:
        return
    guards = [use.comparison for use in owner.uses if use.attribute == "label" and use.names_values and use.excludes]
    for workflow in context.project.workflows:
        label = workflow.stale_label
        if label and not any(context.select(guard, (label, label.lower())) for guard in guards):
            message = (
                f"{in_code(workflow.path)} closes inactive pull requests, and this rule's comment counts as activity,"
                f" so it revives abandoned ones. Add the condition {in_code(f'label!={label}')}."
            )
            yield on_condition(triggers[0], "wakes-stale", message)
