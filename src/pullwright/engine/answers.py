"""Looks up what a plan asked."""

from datetime import datetime
from typing import NamedTuple

from pullwright.config.rulefile import FindExtended, load
from pullwright.engine.rulefiles import merged_result, source_at
from pullwright.forge.address import is_repository_name
from pullwright.forge.base import Forge, Overview, ends_of
from pullwright.forge.connect import history_of
from pullwright.forge.errors import Refused
from pullwright.model import questions
from pullwright.model.finding import InvalidFile
from pullwright.model.pull import Pull
from pullwright.model.verdict import Unknown
from pullwright.rules.expected_checks import expected_on
from pullwright.rules.situation import Identity


class Asker(NamedTuple):
    """Who asks, when, and about which pull request."""

    forge: Forge
    overview: Overview
    pull: Pull
    find_extended: FindExtended
    me: Identity
    now: datetime


def answer(question: object, asker: Asker) -> object:
    try:
        return _look_up(question, asker)
    except Refused as refusal:
        return Unknown(str(refusal))


def _look_up(question: object, asker: Asker) -> object:
    forge, overview, pull, find_extended, me, now = asker
    match question:
        case questions.ChangesSince(comment_id, in_review):
            return history_of(forge).changes_since(pull, comment_id, in_review)
        case questions.ChecksExpected():
            earlier = history_of(forge).earlier_checks(pull)
            return earlier if isinstance(earlier, Unknown) else expected_on(pull, earlier, me, now)
        case questions.OtherCheckRuns():
            return history_of(forge).other_check_runs(pull)
        case questions.UseOfBranch(branch):
            return history_of(forge).branch_use(branch)
        case questions.UnresolvedPaths(base_sha, head_sha):
            with forge.rewriting(ends_of(pull)) as rewriter:
                return rewriter.unresolved(base_sha, head_sha)
        case questions.SameHead(head_sha):
            return [
                each.number for each in forge.open_pulls() if each.head_sha == head_sha and each.number != pull.number
            ]
        case questions.Team(name):
            organisation, _, slug = name.removeprefix("@").rpartition("/")
            if organisation.casefold() not in ("", forge.address.owner.casefold()):
                return Unknown(f"{name} is a team of another organisation")
            return forge.team(slug)
        case questions.Permission(login):
            return forge.permission(login)
        case questions.DefaultBranch():
            return overview.default_branch
        case questions.MergeMethods():
            return overview.merge_methods
        case questions.Branches():
            return forge.branches()
        case questions.BranchTip(branch):
            return forge.branch_tip(branch)
        case questions.PullsFrom(branch, base):
            return forge.pulls_from(branch, base)
        case questions.OpenPulls():
            return forge.open_pulls()
        case questions.CurrentComment(comment_id, in_review):
            return forge.read_comment(pull.number, comment_id, in_review)
        case questions.IsMerged(repository, number):
            return _is_merged(forge, repository, number)
        case questions.RuleFileErrors():
            return _errors_after_merge(forge, pull, find_extended)
        case questions.IsSameChange(before):
            return _is_same_change(forge, pull, before)
    raise AssertionError(f"nothing answers {question}")


def _is_merged(forge: Forge, repository: str, number: int) -> bool | Unknown:
    # Anyone can write `Depends-On:`, and must not learn through us about another owner's private repository.
    if repository.partition("/")[0].casefold() != forge.address.owner.casefold():
        return Unknown("it belongs to another owner")
    merged = forge.for_repository(repository).is_merged(number) if is_repository_name(repository) else None
    return Unknown("there is no such pull request, or the token may not read it") if merged is None else merged


def _is_same_change(forge: Forge, pull: Pull, before: str) -> bool:
    try:
        with forge.rewriting({**ends_of(pull), f"reviewed-{pull.number}": before}) as rewriter:
            return rewriter.is_same_change(before, pull.head_sha, pull.base_sha)
    except Refused as refusal:
        if refusal.status == 403:
            raise
        return False  # the reviewed commit is gone for good, or has nothing in common with this one


def _errors_after_merge(forge: Forge, pull: Pull, find_extended: FindExtended) -> int:
    try:
        if source := source_at(forge, merged_result(forge, pull)):
            load(source, find_extended, acting=True)
    except InvalidFile as invalid:
        return len(invalid.errors)
    return 0
