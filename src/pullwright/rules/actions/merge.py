"""The `merge` action: the requirements that it adds to its rule, its merge method and its commit message.

Whether a merge is allowed is decided in `rules.merge_decision`.
"""

import re
from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.attributes import Trigger
from pullwright.language.conditions import Node, decided_requirement, requirement
from pullwright.model.effects import Effect, Merge
from pullwright.model.protection import Protection
from pullwright.model.pull import PullFields
from pullwright.model.verdict import Unknown, Verdict
from pullwright.rules import merge_methods
from pullwright.rules.actions.base import MOVES_CODE, Action, ActionContext, require_known
from pullwright.rules.merge_requirements import built_in_protections, required_checks, required_reviews
from pullwright.rules.plan_input import PlanInput


def _requires(options: actions.MergeOptions, inputs: PlanInput) -> Iterator[Node]:
    yield from (requirement("merge", text) for text in ("-closed", "-draft", "-conflict"))
    protection = inputs.pull.protection
    if isinstance(protection, Unknown):
        yield decided_requirement("merge", "base", "the branch's protection is met", Verdict(protection))
    else:
        yield from required_checks("merge", protection)
        yield from required_reviews("merge", protection, inputs)
    methods = (options.method,) if options.method else merge_methods.usable(inputs)
    is_fast_forward = not isinstance(methods, Unknown) and methods[:1] == ("fast-forward",)
    if is_fast_forward or (isinstance(protection, Protection) and protection.up_to_date):
        yield requirement("merge", "#commits-behind = 0")
    yield from built_in_protections("merge", inputs)


def _plan(options: actions.MergeOptions, context: ActionContext) -> Iterator[Effect]:
    yield merge_effect(options, options.method, context)


def merge_effect(options: actions.CommonMergeOptions, method: str | None, context: ActionContext) -> Merge:
    """Returns the merge, for this action or for the queue. With no `method`, it takes the first that is allowed."""
    assert context.permit, "only `rules.merge_decision` allows a merge"
    if method is None:
        require_known(context.pull.protection)
        method = require_known(merge_methods.usable(context.inputs))[0]
    title, body = _message(options, context) if method in ("merge", "rebase-merge", "squash") else (None, None)
    return Merge(method, title, body, permit=context.permit, as_login=context.login(options.merge_bot_account))


def _message(options: actions.CommonMergeOptions, context: ActionContext) -> tuple[str | None, str | None]:
    """Returns the commit's title and body. None leaves that part to the forge."""
    if options.commit_message_template:
        title, _, body = context.text(options.commit_message_template).strip().partition("\n")
        return title.strip() or None, body.strip()
    form = options.commit_message_format
    if form is None:
        return None, None
    title_line = f"{context.fact('title')} (#{context.fact('number')})" if form.title == "pr-title" else None
    if form.body == "inherit":
        return title_line, None
    trailers = "\n".join(line for kind in form.trailers for line in _trailers(kind, context))
    description = context.fact("body").strip()
    paragraphs = [description, trailers] if form.body == "pr-body" else [trailers]
    return title_line, "\n\n".join(filter(None, paragraphs))


def _trailers(kind: str, context: ActionContext) -> list[str]:
    if kind == "co-authored-by":
        return [f"Co-authored-by: {person} <{person.email}>" for person in context.fact("co-authors") if person.email]
    host = re.sub(r"^\w+://|[:/].*", "", context.pull.url) or "github.com"
    logins = context.fact("approved-reviews-by") if kind == "approved-by" else [context.inputs.me.login or "pullwright"]
    return [f"{kind.capitalize()}: {login} <{login}@users.noreply.{host}>" for login in logins]


NEEDS = (
    PullFields.CONFLICT
    | PullFields.BEHIND
    | PullFields.FILES
    | PullFields.CHECKS
    | PullFields.PROTECTION
    | PullFields.CODE_OWNERS
    | PullFields.COMMITS
    | PullFields.REVIEWS
    | PullFields.REVIEW_DECISION
    | PullFields.THREADS
    | PullFields.SAME_HEAD
)
TRIGGERS = Trigger.CHECK | Trigger.REVIEW | Trigger.EDIT | Trigger.BASE_PUSH
"""The events that can change what branch protection and `Depends-On:` ask for."""
PERMISSIONS = (*MOVES_CODE, "administration:read")
ACTION = Action(
    _plan,
    requires=_requires,
    needs=NEEDS,
    description="**merges it**",
    permissions=PERMISSIONS,
    ends_with="merge",
    triggers=TRIGGERS,
    depends_on_base=True,
)
