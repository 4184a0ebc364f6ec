"""Tells GitHub's passing refusals of a merge from its final ones. They share a status, so only the message can."""

import re

from pullwright.model.forge_errors import ForgeError, PutOff, Refused, StaleHead

_NAMES = re.compile(r'"[^"]*"')
_PASSING = re.compile(
    r"not mergeable|base branch was modified|already in progress|try again|out of date|not up to date"
    r"|status checks? .*\b(expected|in progress|pending|queued)\b"
)
_FINAL = re.compile(r"\b(failing|errored|cancelled|approving review|not allowed)\b")
_BYPASS = "the bypass list of the ruleset"
_ADVICE = {
    "merge queue": f'Turn off "Require merge queue" for the branch, or add Pullwright\'s account to {_BYPASS}',
    "not authorized to push": 'Add Pullwright\'s account under "Restrict who can push to matching branches"',
    "protected ref": f'Add Pullwright\'s account to {_BYPASS} that has "Restrict updates"',
    "locked branch": 'Turn off "Lock branch" in the branch protection rule',
}


def error_for(refusal: Refused) -> ForgeError:
    """Returns the error to raise for a refused merge. A final one names the setting to change, where that is known."""
    # A check's name is its author's text, and says nothing of the refusal.
    message = _NAMES.sub("", str(refusal)).lower()
    if advice := next((advice for sign, advice in _ADVICE.items() if sign in message), None):
        return Refused(f"{str(refusal).rstrip('.')}. {advice}", refusal.status)
    if refusal.status == 409 or "head branch was modified" in message:
        return StaleHead(str(refusal))
    if _PASSING.search(message) and not _FINAL.search(message):
        return PutOff(f"GitHub answers: {str(refusal).rstrip('.')}")
    return refusal


def needs_async_merge(refusal: Refused) -> bool:
    """Whether the merge was refused because the pull request is in a stack: github.com/chdsbd/kodiak/issues/923"""
    return "asynchronous merge" in str(refusal)
