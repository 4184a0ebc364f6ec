"""GitHub's kinds of token, and what to change for each when GitHub refuses it something."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum

from pullwright.model.permissions import Permission, Shortfall
from pullwright.rules.plan_input import ACTIONS_LOGIN

NOT_FOR_ACTIONS = ("administration", "members", "workflows")
"""The permissions that a workflow cannot give its own token."""
_SCOPES = {"members": ("read:org", "write:org", "admin:org"), "workflows": ("workflow",)}
"""The scopes of a classic token that hold a permission, the narrowest first. All others are in `repo`."""
_OPEN_PULLS_SETTING = (
    'Switch on "Allow GitHub Actions to create and approve pull requests" under Settings, Actions, General,'
    " or pass an App's or a person's token"
)


class TokenKind(Enum):
    """A kind of token. Each value is its name for people."""

    APP = "an App's token"
    ACTIONS = "a workflow's GITHUB_TOKEN"
    INSTALLATION = "an App's token or GITHUB_TOKEN"
    """One of the two, while its login is not known."""
    CLASSIC = "a classic token"
    FINE_GRAINED = "a fine-grained token"


def kind_of_token(token: str, login: str = "") -> TokenKind:
    """Tells a token's kind from its prefix and its account."""
    if login.endswith("[bot]"):
        return TokenKind.ACTIONS if login == ACTIONS_LOGIN else TokenKind.APP
    if token.startswith("ghs_"):
        return TokenKind.INSTALLATION
    if token.startswith("ghu_"):
        return TokenKind.APP  # it acts for a person, within the App's permissions
    return TokenKind.FINE_GRAINED if token.startswith("github_pat_") else TokenKind.CLASSIC


def how_to_grant(kind: TokenKind, name: str, level: str) -> str:
    """Returns a sentence, without its full stop, on how this kind of token gets a permission."""
    of_app = f"`{name}: {level}`"
    of_workflow = of_app.replace("_", "-")
    if kind is TokenKind.CLASSIC:
        return f"Give the token the scope `{_SCOPES.get(name, ['repo'])[0]}`"
    if kind is TokenKind.FINE_GRAINED:
        if name == "checks":
            return "A fine-grained token has no Checks permission. Use a classic token or an App"
        return f"Give the token the permission {of_app}"
    if kind is TokenKind.APP:
        return f"Give the App the permission {of_app}"
    if name in NOT_FOR_ACTIONS:
        return f"GITHUB_TOKEN cannot have {of_app}. Use the token of an App or a person that has it"
    also = ", or to the App's" if kind is TokenKind.INSTALLATION else ""
    return f"Add {of_workflow} to the workflow's `permissions`{also}"


def advice_on_refusal(kind: TokenKind, message: str, headers: Mapping[str, str]) -> str | None:
    """Returns what to change after GitHub has refused a REST request, if the cause is a permission or a setting."""
    if "GitHub Actions is not permitted" in message:
        return _OPEN_PULLS_SETTING
    if "Could not resolve to a node with the global id of 'T_" in message:
        return how_to_grant(kind, "members", "read")  # `T_` starts a team's id
    if not message.startswith("Resource not accessible"):
        return None
    # The header has sets of permissions, of which one is enough: `issues=write; pull_requests=write,contents=read`.
    sets = [each.split(",") for each in headers.get("x-accepted-github-permissions", "").split(";") if "=" in each]
    # We need `pull_requests` in any case.
    chosen = min(sets, key=lambda names: "pull_requests" not in "".join(names), default=[])
    return ". ".join(how_to_grant(kind, *name.strip().split("=", 1)) for name in chosen if "=" in name) or None


def granted_by_scopes(scopes: Sequence[str], needed: Sequence[Permission]) -> dict[str, str]:
    """Returns those of the permissions that a classic token with these scopes has, with their levels."""
    holders = {each.name: _SCOPES.get(each.name, ("repo", "public_repo")) for each in needed}
    return {name: "write" for name, any_of in holders.items() if not set(scopes).isdisjoint(any_of)}


def shortfalls(kind: TokenKind, granted: Mapping[str, str], needed: Sequence[Permission]) -> Iterator[Shortfall]:
    """Yields a shortfall for each permission that is needed and not granted."""
    for each in needed:
        # Dismissing reviews is a part of `pull_requests`.
        if each.name != "dismissals" and granted.get(each.name) not in (each.level, "write", "admin"):
            problem = f"The token lacks `{each.name}: {each.level}`, which is needed for {each.use}."
            if each.without_it:
                problem += f" Without it, {each.without_it}."
            yield Shortfall(problem, f"{how_to_grant(kind, each.name, each.level)}.", each.without_it is None)
