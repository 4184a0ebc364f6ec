"""Reads a base branch's protection from GitHub, which has two kinds: classic rules and rulesets."""

from typing import Any

from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import GraphQLReply, dig
from pullwright.model.protection import Protection
from pullwright.model.pull import Pull
from pullwright.model.verdict import Unknown

_PULL = ("repository", "pullRequest")
_RULE = "requiredApprovingReviewCount requiredStatusCheckContexts requiresCodeOwnerReviews"
_RULE += " requiresConversationResolution requiresLinearHistory"


def selection(lacking: frozenset[str]) -> str:
    """Returns the fields of a pull request's query that `read` needs."""
    # `refUpdateRule` shows what binds this token. `branchProtectionRule` shows an admin what it could bypass.
    return f"""mergeStateStatus protection: baseRef {{ refUpdateRule {{ {_RULE} requiresSignatures }}
        branchProtectionRule {{ {_RULE} requiresStrictStatusChecks }}
        rules(first: 100) {{ nodes {{ type parameters {{
            ... on RequiredStatusChecksParameters {{
                strictRequiredStatusChecksPolicy requiredStatusChecks {{ context }} }}
            ... on PullRequestParameters {{
                requiredApprovingReviewCount requireCodeOwnerReview requiredReviewThreadResolution }} }} }} }} }}"""


def read(forge: GitHubApi, reply: GraphQLReply, pull: Pull) -> Protection | Unknown:
    """Returns the protection of a pull request's base, from the reply to a query with `selection`."""
    if (failure := reply.failure(*_PULL, "protection", except_in=("branchProtectionRule",))) is not None:
        return failure
    data = dig(reply.data, *_PULL)
    return _combined(data["protection"] or {}, data.get("mergeStateStatus") == "BEHIND")


def _combined(ref: dict[str, Any], behind: bool) -> Protection:
    """Combines a branch's classic protection rules and its rulesets into one `Protection`."""
    classic = [rule for rule in (ref.get("refUpdateRule"), ref.get("branchProtectionRule")) if rule]
    rulesets = dig(ref, "rules", "nodes") or []
    rules = classic + [rule["parameters"] for rule in rulesets if rule["parameters"]]

    def asks(*names: str) -> bool:
        return any(rule.get(name) for rule in rules for name in names)

    checks = [name for rule in classic for name in rule["requiredStatusCheckContexts"] or ()]
    checks += [check["context"] for rule in rules for check in rule.get("requiredStatusChecks") or ()]
    return Protection(
        checks=tuple(dict.fromkeys(checks)),
        # Only an admin can read whether a classic rule is strict, but anyone sees its effect.
        up_to_date=behind or asks("requiresStrictStatusChecks", "strictRequiredStatusChecksPolicy"),
        approvals=max((rule.get("requiredApprovingReviewCount") or 0 for rule in rules), default=0),
        code_owners=asks("requiresCodeOwnerReviews", "requireCodeOwnerReview"),
        resolved_threads=asks("requiresConversationResolution", "requiredReviewThreadResolution"),
        linear_history=asks("requiresLinearHistory") or any(r["type"] == "REQUIRED_LINEAR_HISTORY" for r in rulesets),
        signed_commits=asks("requiresSignatures") or any(r["type"] == "REQUIRED_SIGNATURES" for r in rulesets),
        is_protected=bool(classic or rulesets),
    )
