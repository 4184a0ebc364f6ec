"""Reads whether the token's own account may bypass a branch's rules. Where GitHub does not tell, nothing is assumed."""

from typing import Any

from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import dig
from pullwright.model.forge_errors import Refused
from pullwright.model.text import in_code

ALLOWANCES = "(first: 100) { totalCount nodes { actor { __typename ... on App { slug } ... on User { login } } } }"
"""The arguments and fields of a classic rule's list of accounts, as `is_left_out` needs them."""


def ruleset_field(lacking: frozenset[str]) -> str:
    """Returns the selection of a rule's ruleset, unless the server lacks it."""
    return "" if "repositoryRuleset" in lacking else "repositoryRuleset { databaseId name }"


def may_bypass(forge: GitHubApi, ruleset: int) -> bool | None:
    """Whether the account may merge pull requests in spite of a ruleset. None if GitHub does not tell."""
    # Only those who may edit a ruleset see its bypass list, but everyone is told of their own bypass.
    try:
        mode = forge.http.get(f"{forge.path}/rulesets/{ruleset}").get("current_user_can_bypass")
    except Refused:
        return None
    return None if mode is None else mode != "never"


def is_left_out(login: str, allowances: dict[str, Any] | None) -> bool:
    """Whether a classic rule's list of accounts is known not to cover this login."""
    if not allowances or allowances["totalCount"] > len(allowances["nodes"]):
        return False
    for actor in (dig(node, "actor") for node in allowances["nodes"]):
        if actor is None or login in (actor.get("login"), f"{actor.get('slug')}[bot]"):
            return False
        if actor["__typename"] == "Team" and not login.endswith("[bot]"):
            return False
    return True


def binds(login: str, classic: dict[str, Any]) -> bool:
    """Whether a classic rule applies to an account that can read all of it, which is an App or an admin."""
    return login.endswith("[bot]") or bool(classic["isAdminEnforced"])


def missing_for_approvals(forge: GitHubApi, branch: str) -> str | None:
    """Returns a sentence on the bypass to add, if the account is known to need approvals to write to `branch`."""
    reply = forge.query_what_is_there(_approvals_query, branch=f"refs/heads/{branch}")
    ref = dig(reply.data, "repository", "ref")
    login = forge.login
    for rule in dig(ref, "rules", "nodes") or ():
        ruleset = dig(rule, "repositoryRuleset")
        needs_approvals = dig(rule, "parameters", "requiredApprovingReviewCount")
        if ruleset and needs_approvals and may_bypass(forge, ruleset["databaseId"]) is False:
            return f"Add {in_code(login)} to the bypass list of the ruleset {in_code(ruleset['name'])}."
    classic = dig(ref, "branchProtectionRule")
    needs_approvals = dig(classic, "requiredApprovingReviewCount") and binds(login, classic)
    if needs_approvals and is_left_out(login, classic["bypassPullRequestAllowances"]):
        setting = "Allow specified actors to bypass required pull requests"
        return f'Add {in_code(login)} under "{setting}" in the branch protection rule.'
    return None


def _approvals_query(lacking: frozenset[str]) -> str:
    rules = f"""rules(first: 100) {{ nodes {{ {ruleset_field(lacking)}
        parameters {{ ... on PullRequestParameters {{ requiredApprovingReviewCount }} }} }} }}"""
    return f"""query($owner: String!, $name: String!, $branch: String!) {{ repository(owner: $owner, name: $name) {{
        ref(qualifiedName: $branch) {{ {"" if "rules" in lacking else rules} branchProtectionRule {{
            requiredApprovingReviewCount isAdminEnforced bypassPullRequestAllowances{ALLOWANCES} }} }} }} }}"""
