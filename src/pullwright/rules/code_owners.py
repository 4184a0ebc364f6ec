"""Works out whether the owners in `CODEOWNERS` have approved a pull request."""

import re
from collections.abc import Iterator, Sequence

from pullwright.language import globs
from pullwright.language.patterns import TimeBudget, TooSlow
from pullwright.model.lookups import Team
from pullwright.model.text import listed
from pullwright.model.verdict import Incomplete, Truth, Unknown, Verdict, all_of, any_of
from pullwright.rules.plan_input import PlanInput


def owners_have_approved(inputs: PlanInput) -> Verdict:
    """Returns whether each owned file has an owner's approval. The evidence names a file that lacks one."""
    facts = inputs.facts
    text = inputs.pull.code_owners
    # GitHub's own decision covers owners whom we cannot resolve, such as teams that the token may not read.
    if facts["github-review-decision"] == "APPROVED":
        return Verdict(True)
    for part in (text, facts["files"], facts["approved-reviews-by"]):
        if isinstance(part, Unknown | Incomplete):
            return Verdict(part if isinstance(part, Unknown) else part.why)
    try:
        groups = _owners_by_file(str(text), facts["files"])
    except TooSlow:
        return Verdict(Unknown("a pattern in CODEOWNERS took too long to match"))
    approvers = {login.casefold() for login in facts["approved-reviews-by"]}
    truths = {owners: any_of(_approved(owner, approvers, inputs) for owner in owners) for owners in groups}
    missing = next((owners for owners, truth in truths.items() if truth is False), None)
    evidence = f"{listed(missing, 'or')} must approve {groups[missing]}" if missing else None
    return Verdict(all_of(truths.values()), evidence)


def _approved(owner: str, approvers: set[str], inputs: PlanInput) -> Truth:
    if not approvers:
        return False
    if not owner.startswith("@"):
        return Unknown(f"only GitHub knows whose address {owner} is")
    members = inputs.ask(Team(owner)) if "/" in owner else (owner[1:],)
    return members if isinstance(members, Unknown) else any(login.casefold() in approvers for login in members)


def _owners_by_file(text: str, paths: Sequence[str]) -> dict[tuple[str, ...], str]:
    """Returns each set of owners, with one of its files. The last line that matches a file decides."""
    groups: dict[tuple[str, ...], str] = {}
    left = list(paths)
    budget = TimeBudget()
    for pattern, owners in reversed(list(_lines(text))):
        try:
            owned = list(globs.glob(pattern).select(left, budget))
        except ValueError:
            continue  # GitHub skips a line that it cannot read
        if owned and owners:
            groups.setdefault(owners, owned[0])
        if owned:
            left = sorted(set(left).difference(owned))
    return groups


def _lines(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields each line's pattern as a glob, with its owners.

    Patterns are as in .gitignore, but with no `[…]`, and `dir/*` takes no subdirectories.
    """
    for line in text.splitlines():
        if words := re.findall(r"(?:\\.|\S)+", re.sub(r"(^|\s)#.*", "", line)):
            written = re.sub(r"[\[\]{},]", r"\\\g<0>", words[0])
            stem = written.strip("/") if "/" in written.rstrip("/") else "**/" + written.rstrip("/")
            below = [] if written.endswith("/*") else [f"{stem}/**"]
            yield "{" + ",".join(below if written.endswith("/") else [stem, *below]) + "}", tuple(words[1:])
