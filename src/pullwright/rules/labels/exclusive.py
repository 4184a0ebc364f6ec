"""Gitea's exclusive labels: a pull request has one label of a scope at most, and adding one takes off the other."""

from collections.abc import Sequence

from pullwright.model.pull import Event
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.labels.fixed_point import settle
from pullwright.rules.ruleset import Ruleset


def holder_of(scope: str, history: Sequence[Event], labels: Sequence[str]) -> Event | None:
    """Returns the addition of the label that the pull request now has in this scope, if it has one."""
    additions = (event for event in reversed(history) if event.added and event.exclusive_scope == scope)
    return next((event for event in additions if event.name in labels), None)


def would_be_displaced(label: Event, holder: Event, history: Sequence[Event], rules: Ruleset, now: Evaluation) -> bool:
    """Whether the rules might add another label of the scope, were this one put back in the holder's place."""
    rivals = {event.name.casefold() for event in history if event.exclusive_scope == label.exclusive_scope}
    rivals.discard(label.name.casefold())
    labels = (*(name for name in now.facts["label"] if name != holder.name), label.name)
    settled = settle(rules, now.after({"label": labels}))
    return any(
        settled.ever(rule) is not False
        for rule in rules.rules
        if "label" in rule.actions and rivals.intersection(map(str.casefold, rule.actions["label"].added))
    )
