"""What the editor's buttons do. A button's value is a JSON list: the action's name, then its arguments."""

import json
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import islice

from pullwright.authoring.lint.fixing import fix
from pullwright.config.edits import replace_conditions
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import InvalidFile, Source
from pullwright.model.wording import code, counted, shorten
from pullwright.server.dashboard.access import Visitor
from pullwright.server.dashboard.editor import adding
from pullwright.server.dashboard.editor.feedback import Desk, Feedback, end_of_line
from pullwright.server.dashboard.editor.workspace import ChangedElsewhere

_OUT_OF_DATE = "The text has changed since that was offered, so nothing was done."
_MOST_DIFF_LINES = 200
_MOST_LINES_COMPARED = 5000


@dataclass(frozen=True)
class Done:
    desk: Desk
    message: str = ""
    tone: str = "good"
    link: str | None = None
    is_saved: bool = False
    conflict: ChangedElsewhere | None = None

    @property
    def differences(self) -> list[str]:
        """What saving would do to the version from elsewhere."""
        texts = (self.conflict.now.source.text, self.desk.text) if self.conflict else ("", "")
        theirs, ours = (text.splitlines()[:_MOST_LINES_COMPARED] for text in texts)
        return list(islice(unified_diff(theirs, ours, n=1, lineterm=""), 2, _MOST_DIFF_LINES))


def do(button: str, feedback: Feedback, visitor: Visitor) -> Done:
    """A refusal comes back with the text as it was."""
    try:
        action = json.loads(button or "[]")
    except (ValueError, RecursionError):
        action = None
    try:
        match action:
            # Without the lock, since saving may wait for a forge.
            case ["save"]:
                return _save(feedback, feedback.desk.version, visitor)
            case ["save", str(version)]:
                return _save(feedback, version, visitor)
        with feedback.study.lock:
            return _change(action, feedback)
    except ChangedElsewhere as conflict:
        return Done(feedback.desk, str(conflict), "warning", conflict=conflict)
    except PullwrightError as error:
        return Done(feedback.desk, str(error), "error")


def _change(action: object, feedback: Feedback) -> Done:
    desk, source = feedback.desk, feedback.checked.source
    match action:
        case []:
            return Done(desk)
        case ["pull", str(key)]:
            return Done(replace(desk, pull=key))
        case ["go", int(line)]:
            return Done(replace(desk, cursor=end_of_line(desk.text, line)))
        case ["fix", int(line), str(text)]:
            return _fix(feedback, line, text)
        case ["fix-all"]:
            return _fix_all(feedback)
        case ["path", str(rule), str(condition)]:
            return _add_path(feedback, rule, condition)
        case ["label"]:
            rule = adding.label_rule(desk.paths, desk.label, feedback.study.paths)
            return _added(replace(desk, paths="", label=""), adding.with_rule(source, rule), "Added the rule.")
        case ["recipe", str(name)] if name in adding.recipes():
            added = adding.with_rule(source, adding.recipes()[name].rule)
            return _added(desk, added, "Added the rule. Change its names to yours.")
    raise PullwrightError("The editor has no such button. Copy your text, and load the page again.")


def _added(desk: Desk, added: adding.Added, message: str) -> Done:
    return Done(replace(desk, text=added.source.text, cursor=added.cursor), message)


def _fix(feedback: Feedback, line: int, text: str) -> Done:
    source = feedback.checked.source
    found = [it for it in feedback.findings if (it.place.line, it.fix) == (line, text)][:1]
    mended = replace_conditions(source, found)
    if mended is source:
        raise PullwrightError(_OUT_OF_DATE)
    added = adding.Added(mended, feedback.span(found[0].place)[0])
    return _added(feedback.desk, added, f"Line {line} is now {code(shorten(text))}.")


def _fix_all(feedback: Feedback) -> Done:
    fixed = fix(feedback.checked.source, feedback.study.load, feedback.study.project)
    if not fixed.changes:
        return Done(feedback.desk, "Each of these needs your judgement, so nothing was changed.", "note")
    added = adding.Added(fixed.source, min(feedback.desk.cursor, len(fixed.source.text)))
    return _added(feedback.desk, added, f"Made {counted(len(fixed.changes), 'change')}.")


def _add_path(feedback: Feedback, name: str, condition: str) -> Done:
    ruleset = feedback.checked.ruleset
    offered = (
        it for rule in (ruleset.rules if ruleset else ()) if rule.name == name for it in feedback.suggestions(rule)
    )
    suggestion = next((it for it in offered if it.condition == condition), None)
    if ruleset is None or suggestion is None:
        raise PullwrightError(_OUT_OF_DATE)
    added = adding.with_path(ruleset.file, suggestion, feedback.study.load)
    return _added(feedback.desk, added, f"Added {code(shorten(condition))}.")


def _save(feedback: Feedback, version: str, visitor: Visitor) -> Done:
    if feedback.workspace.saving(visitor) is None:
        raise PullwrightError("You may not change this repository. Download the file instead.")
    saved = feedback.workspace.save(feedback.desk.text, version, visitor)
    done = Done(replace(feedback.desk, version=saved.version), saved.message, link=saved.link, is_saved=True)
    try:
        feedback.study.load(Source(feedback.study.name, feedback.desk.text))
    except InvalidFile:
        return replace(done, message=f"{saved.message} No rule will run until its errors are fixed.", tone="warning")
    return done
