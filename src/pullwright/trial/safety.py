"""Makes sure, by reading alone, that a repository is one that a trial may write in."""

import re
from typing import NamedTuple

from pullwright.forge.interface import Forge
from pullwright.forge.scratch import Scratch
from pullwright.model.errors import PullwrightError
from pullwright.model.text import in_code, some
from pullwright.trial.names import is_trial_branch, is_trial_file

_is_readme = re.compile(r"readme(\.(md|markdown|txt|rst|adoc|org))?", re.IGNORECASE).fullmatch


class NotScratch(PullwrightError):
    """The repository may matter to somebody, so no trial runs in it."""

    def __init__(self, forge: Forge, why: str) -> None:
        super().__init__(
            f"{forge.address.full_name} is not a scratch repository: {why}. Nothing was written."
            " Make a new repository that is empty or has only a README, and run the trial there."
        )


class Contents(NamedTuple):
    """What a scratch repository holds before a trial."""

    tip: str | None
    """The commit of the default branch. None in an empty repository."""
    left_over: frozenset[str]
    """The branches that an earlier trial did not get to delete."""


def examine(forge: Forge, scratch: Scratch) -> Contents:
    """Returns what a scratch repository holds. Raises NotScratch for any other repository."""
    address = forge.address
    state = forge.repository_state()
    if state.full_name.casefold() != address.full_name.casefold():
        raise NotScratch(forge, f"that name now leads to {state.full_name}")
    if state.is_archived:
        raise NotScratch(forge, "it is archived")
    if scratch.is_copy:
        raise NotScratch(forge, "it is a fork or a mirror")
    if address.name.casefold() in (address.owner.casefold(), ".profile"):
        raise NotScratch(forge, "a repository of that name holds its owner's profile")
    branches = _branches_alone(forge, scratch.default_branch)
    pulls = []
    # Gitea lists no pull requests for an empty repository.
    if branches:
        _check_files(forge, branches, scratch.default_branch)
        pulls = forge.open_pulls()
    for pull in pulls:
        if pull.from_fork or not is_trial_branch(pull.head):
            raise NotScratch(forge, f"pull request #{pull.number} is open")
    if issue := scratch.open_issue(len(pulls)):
        raise NotScratch(forge, f"issue #{issue} is open")
    return Contents(branches.get(scratch.default_branch), frozenset(branches) - {scratch.default_branch})


def list_refs(forge: Forge, kind: str) -> dict[str, str]:
    """Returns the `heads` or the `tags`, by name. It asks git, since the API's lists can lag behind a push."""
    with forge.clone.in_use():
        lines = forge.clone.git()("ls-remote", "--refs", f"--{kind}", "origin").split("\n")
    rows = (line.split("\t") for line in lines if line)
    return {ref.removeprefix(f"refs/{kind}/"): commit for commit, ref in rows}


def _branches_alone(forge: Forge, default: str) -> dict[str, str]:
    """Returns the branches, if there is no tag and no branch but the default one and those of trials."""
    branches = list_refs(forge, "heads")
    if others := [name for name in branches if name != default and not is_trial_branch(name)]:
        raise NotScratch(forge, f"it has other branches than {in_code(default)}: {some(others)}")
    if tags := list_refs(forge, "tags"):
        raise NotScratch(forge, f"it has tags: {some(tags)}")
    if branches and (default not in branches or is_trial_branch(default)):
        raise NotScratch(forge, "it has no default branch of its own")
    return branches


def _check_files(forge: Forge, branches: dict[str, str], default: str) -> None:
    with forge.rewriting({f"trial-{index}": commit for index, commit in enumerate(branches.values())}):
        git = forge.clone.git()

        def ever_in(commit: str) -> list[str]:
            listing = git("log", "-z", "-m", "--root", "--no-renames", "--name-only", "--format=", commit)
            return [path for path in dict.fromkeys(listing.split("\0")) if path and not _is_readme(path)]

        present = git("ls-tree", "-r", "-z", "--name-only", branches[default]).split("\0")[:-1]
        if others := [path for path in present if not _is_readme(path)] or present[1:]:
            raise NotScratch(forge, f"it holds {some(others)}")
        if earlier := ever_in(branches[default]):
            raise NotScratch(forge, f"its history holds {some(earlier)}")
        for name, commit in branches.items():
            if others := [path for path in ever_in(commit) if not is_trial_file(path)]:
                raise NotScratch(forge, f"its branch {in_code(name)} holds {some(others)}, which no trial made")
