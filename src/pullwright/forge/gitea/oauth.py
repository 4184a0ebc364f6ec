"""The OAuth endpoints and scopes of Gitea and Forgejo."""

from pullwright.forge.oauth import OAuthProvider

OAUTH = OAuthProvider(
    authorize_path="/login/oauth/authorize",
    token_path="/login/oauth/access_token",
    # Gitea treats a request without scopes as a request for all of them.
    scopes="read:user read:organization read:issue write:repository",
)
