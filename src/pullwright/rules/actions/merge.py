"""`merge`: all that must hold first, as conditions that the Summary shows, and the commit message."""

import fnmatch
import re
from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Group, Node, decided_requirement, named_requirement, requirement
from pullwright.language.times import parse_timestamp
from pullwright.model.effects import Effect, Merge
from pullwright.model.pull import Need, Protection
from pullwright.model.questions import DefaultBranch, IsMerged, MergeMethods, RuleFileErrors
from pullwright.model.verdict import Incomplete, Truth, Unknown, Verdict
from pullwright.model.wording import counted, shorten
from pullwright.rules.actions.base import Action, ActionFailed, Turn, known
from pullwright.rules.checks import is_glob
from pullwright.rules.code_owners import owners_have_approved
from pullwright.rules.situation import Situation

MAX_DEPENDENCIES = 50
_MERGE_AFTER = re.compile(r"^[ \t]*Merge-After:[ \t]*(.*\S)", re.IGNORECASE | re.MULTILINE)
_PASSING = ("check-success", "check-neutral", "check-skipped")


def _requires(options: actions.Merge, situation: Situation) -> Iterator[Node]:
    yield from (requirement("merge", text) for text in ("-closed", "-draft", "-conflict"))
    protection = situation.pull.protection
    if isinstance(protection, Unknown):
        yield decided_requirement("merge", "base", "the branch's protection is met", Verdict(protection))
    else:
        yield from required_checks("merge", protection)
        yield from required_reviews("merge", protection, situation)
    if options.method == "fast-forward" or (isinstance(protection, Protection) and protection.up_to_date):
        yield requirement("merge", "#commits-behind = 0")
    yield from built_in_protections("merge", situation)


def required_checks(action: str, protection: Protection) -> Iterator[Node]:
    # The Summary is posted just before the merge, and would otherwise wait for itself.
    for name in (name for name in protection.checks if name != "Summary"):
        if is_glob(name, protection):
            pattern = "^" + fnmatch.translate(name)
            yield Group("or", tuple(requirement(action, f"{state} ~= {pattern}") for state in _PASSING))
            yield from (requirement(action, f"-{state} ~= {pattern}") for state in ("check-failure", "check-pending"))
        else:
            yield Group("or", tuple(named_requirement(action, state, name) for state in _PASSING))


def required_reviews(action: str, protection: Protection, situation: Situation) -> Iterator[Node]:
    if protection.approvals:
        yield requirement(action, f"#approved-reviews-by >= {protection.approvals}")
        yield requirement(action, "#changes-requested-reviews-by = 0")
    if protection.code_owners:
        verdict = owners_have_approved(situation)
        yield decided_requirement(action, "approved-reviews-by", "github-code-owner-review-satisfied", verdict)
    if protection.approvals or protection.code_owners:
        decision = situation.facts["github-review-decision"]
        truth = decision if isinstance(decision, Unknown) else decision in ("APPROVED", None)
        yield decided_requirement(action, "github-review-decision", "github-review-approved", Verdict(truth))
    if protection.resolved_threads:
        yield requirement(action, "#review-threads-unresolved = 0")


def built_in_protections(action: str, situation: Situation) -> Iterator[Node]:
    """`Depends-On:`, `Merge-After:` and a valid rule file."""
    facts = situation.facts
    if isinstance(body := facts["body"], Unknown):
        yield decided_requirement(action, "body", "the description asks for no wait", Verdict(body))
    else:
        yield from _dependencies(action, situation)
        yield from (_merge_after(action, text) for text in dict.fromkeys(_MERGE_AFTER.findall(body)))
    if (changed := facts["mergify-configuration-changed"]) is not False:
        verdict = _rule_file_is_valid(situation, changed)
        yield decided_requirement(action, "mergify-configuration-changed", "the rule file stays valid", verdict)


def _dependencies(action: str, situation: Situation) -> Iterator[Node]:
    facts = situation.facts
    dependencies, here = facts["depends-on"], facts["repository-full-name"]
    if isinstance(dependencies, Unknown | Incomplete) or len(dependencies) > MAX_DEPENDENCIES:
        why = Unknown(f"they cannot be told, or there are more than {MAX_DEPENDENCIES}")
        yield decided_requirement(action, "depends-on", "its dependencies are merged", Verdict(why))
        return
    for dependency in dependencies:
        repository, _, number = dependency.rpartition("#")
        if not number.isdecimal() or (repository.casefold(), int(number)) == (str(here).casefold(), facts["number"]):
            continue
        merged = situation.ask(IsMerged(repository, int(number)))
        yield decided_requirement(action, "depends-on", f"depends-on = {dependency}", Verdict(merged))


def _merge_after(action: str, text: str) -> Node:
    try:
        return requirement(action, f"current-datetime >= {parse_timestamp(text).isoformat()}")
    except ValueError:
        verdict = Verdict(False, "not a time such as 2027-04-05T14:00Z")
        return decided_requirement(action, "body", f"Merge-After: {shorten(text)}", verdict)


def _rule_file_is_valid(situation: Situation, changed: Truth) -> Verdict:
    if situation.facts["closed"] is True:
        return Verdict(True)
    default, base = situation.ask(DefaultBranch()), situation.facts["base"]
    if isinstance(default, str) and isinstance(base, str) and base != default:
        return Verdict(True)
    if isinstance(changed, Unknown) and changed.computing:
        return Verdict(changed)
    errors = situation.ask(RuleFileErrors(situation.pull.base_sha, situation.pull.head_sha))
    return (
        Verdict(errors)
        if isinstance(errors, Unknown)
        else Verdict(not errors, counted(errors, "error") if errors else None)
    )


def _plan(options: actions.Merge, turn: Turn) -> Iterator[Effect]:
    yield merge_effect(options, options.method, turn)


def merge_effect(options: actions.Merging, method: str | None, turn: Turn) -> Merge:
    if method is None:
        linear = known(turn.pull.protection).linear_history
        method = next((name for name in turn.ask(MergeMethods()) if name != "merge" or not linear), None)
    if method is None:
        raise ActionFailed("the repository allows no merge method. Enable one, or set `method: fast-forward`.")
    title, body = _message(options, turn) if method in ("merge", "squash") else (None, None)
    assert turn.permit, "only `rules.landing` allows a merge"
    return Merge(method, title, body, permit=turn.permit, as_login=turn.login(options.merge_bot_account))


def _message(options: actions.Merging, turn: Turn) -> tuple[str | None, str | None]:
    if options.commit_message_template:
        title, _, body = turn.text(options.commit_message_template).strip().partition("\n")
        return title.strip() or None, body.strip()
    form = options.commit_message_format
    if form is None:
        return None, None
    title_line = f"{turn.fact('title')} (#{turn.fact('number')})" if form.title == "pr-title" else None
    if form.body == "inherit":
        return title_line, None
    trailers = "\n".join(line for kind in form.trailers for line in _trailers(kind, turn))
    return title_line, "\n\n".join(filter(None, [turn.fact("body").strip() * (form.body == "pr-body"), trailers]))


def _trailers(kind: str, turn: Turn) -> list[str]:
    if kind == "co-authored-by":
        return [f"Co-authored-by: {person} <{person.email}>" for person in turn.fact("co-authors") if person.email]
    host = re.sub(r"^\w+://|[:/].*", "", turn.pull.url) or "github.com"
    logins = turn.fact("approved-reviews-by") if kind == "approved-by" else [turn.situation.me.login or "pullwright"]
    return [f"{kind.capitalize()}: {login} <{login}@users.noreply.{host}>" for login in logins]


NEEDS = Need.CONFLICT | Need.BEHIND | Need.FILES | Need.CHECKS | Need.PROTECTION | Need.CODE_OWNERS | Need.COMMITS
NEEDS |= Need.REVIEWS | Need.REVIEW_DECISION | Need.THREADS | Need.SAME_HEAD
ACTION = Action(_plan, requires=_requires, needs=NEEDS)
