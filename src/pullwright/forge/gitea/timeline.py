"""Turns the rows of a timeline on Gitea or Forgejo into events."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

from pullwright.forge.gitea.api import login_of
from pullwright.model.pull import Event

_SAME_REQUEST = timedelta(seconds=1)


def events_in(rows: list[Any], owner: str) -> Iterator[Event]:
    """Converts the rows of a timeline. `owner` is the organisation to which any team belongs."""
    events = list(_converted(rows, owner))
    for event, following in zip_longest(events, events[1:]):
        yield replace(event, is_displaced=True) if following and _displaces(following, event) else event


def _converted(rows: list[Any], owner: str) -> Iterator[Event]:
    for row in rows:
        rest = login_of(row["user"]), datetime.fromisoformat(row["created_at"])
        if row["type"] == "label" and (label := row["label"]):
            yield Event(str(row["id"]), "label", label["name"], row["body"] == "1", *rest, exclusive_scope(label))
        elif row["type"] in ("assignees", "review_request"):
            name = f"@{owner}/{row['assignee_team']['name']}" if row["assignee_team"] else login_of(row["assignee"])
            kind: Any = "assignee" if row["type"] == "assignees" else "reviewer"
            yield Event(str(row["id"]), kind, name, not row["removed_assignee"], *rest)
        elif row["type"] == "close":
            yield Event(str(row["id"]), "closed", "", True, *rest)
        elif row["type"] == "change_target_branch":
            yield Event(str(row["id"]), "retargeted", "", True, *rest)


def exclusive_scope(label: Mapping[str, Any]) -> str:
    """Returns what an exclusive label's name has before its last slash. Empty for any other label."""
    scope, _, rest = label["name"].rpartition("/")
    return str(scope) if label.get("exclusive") and rest else ""


def _displaces(addition: Event, removal: Event) -> bool:
    """Whether two events in a row are one exclusive label taking the place of another.

    Gitea records that as an ordinary removal, by whoever adds the new label, just before the addition.
    """
    is_swap = addition.added and not removal.added and addition.name != removal.name
    is_one_request = addition.login == removal.login and addition.at - removal.at <= _SAME_REQUEST
    return is_swap and is_one_request and addition.exclusive_scope == removal.exclusive_scope != ""
