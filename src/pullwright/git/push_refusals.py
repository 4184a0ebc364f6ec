"""Reads why a forge refused a push from git's output, and adds what to change."""

import re

from pullwright.git.committer import COMMITTER_VARIABLE, KEY_VARIABLE
from pullwright.model.forge_errors import Refused
from pullwright.model.text import shorten

_WORKFLOW = re.compile(r"refusing to allow (.+?) to create or update workflow (?:`(.+?)` )?without")
_UNSIGNED = re.compile(r"must have (?:verified|valid) signatures|protected from unverified commit")
"""Matches the words of GitHub's rulesets, of its classic protection, and of Gitea."""


class UnsignedCommits(Refused):
    """A branch takes only signed commits, and the forge could not verify one of those that were pushed."""


def refusal_of(repository: str, output: str, errors: str) -> Refused | None:
    """Returns the refusal that a failed `git push --porcelain` reports, or None if it failed for another reason."""
    if "error: 403" in errors:
        return Refused(
            f"the token may not push to {repository}. It needs the permission contents: write, and its account needs"
            " write access there",
            403,
        )
    report = output + errors
    if "remote rejected" not in report:
        return None
    if workflow := _WORKFLOW.search(report):
        return _workflow_refusal(workflow[2] or "a workflow file", is_app=workflow[1] == "a GitHub App")
    lines = [line[7:].strip() for line in errors.splitlines() if line.startswith("remote:") and line[7:].strip()]
    reason = " ".join(lines or [report.partition("remote rejected]")[2].partition("\n")[0]])[:400]
    if _UNSIGNED.search(report):
        return UnsignedCommits(
            f"{reason.rstrip('.')}. For Pullwright's own commits, the operator sets {KEY_VARIABLE} to an SSH key that"
            f" the forge knows for the address in {COMMITTER_VARIABLE}"
        )
    return Refused(reason)


def _workflow_refusal(path: str, is_app: bool) -> Refused:
    if is_app:
        advice = (
            "Give the App the permission workflows: write. GITHUB_TOKEN can never have it, so in Actions pass an App's"
            " token or a personal one"
        )
    else:
        advice = "Give the token the scope workflow or, if it is fine-grained, the permission workflows: write"
    return Refused(f"the commits change {shorten(path, 120)}, and this token may not push a workflow. {advice}", 403)
