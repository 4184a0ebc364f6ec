"""What a branch's protection asks for, in the same words for every forge."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Protection:
    """What branch protection and rulesets ask of a pull request."""

    checks: tuple[str, ...] = ()
    """The required checks: names, or globs if `checks_are_globs`."""
    checks_are_globs: bool = False
    up_to_date: bool = False
    approvals: int = 0
    code_owners: bool = False
    resolved_threads: bool = False
    linear_history: bool = False
    signed_commits: bool = False
    is_protected: bool = False
    """Whether any protection rule covers the branch, even one that asks for none of the above."""
