"""The script that takes the place of Gitea's git hooks lets through and refuses what they do."""

import base64

from tests.forges.git import Person


def push(repo, ref):
    """Pushes a new commit over HTTP, as the product does. Returns the commit and git's result."""
    commit = repo.storage.commit([repo.branches()["main"]], "Pushed", Person.of("bot"), files={"new": ref})
    credentials = base64.b64encode(f"{repo.forge.bot_login}:{repo.forge.token}".encode()).decode()
    header = f"http.extraHeader=Authorization: Basic {credentials}"
    return commit, repo.storage.call("-c", header, "push", repo.clone_url, f"{commit}:{ref}", check=False)


def test_gitea_hears_of_a_push(gitea):
    repo = gitea.repo()
    commit, done = push(repo, 'refs/heads/é"')
    assert done.returncode == 0, done.stderr
    # Gitea lists branches from its database, which only the hook fills.
    assert {row["name"]: row["commit"]["id"] for row in repo.pages("/branches")}['é"'] == commit


def test_a_protected_branch_refuses_a_push_in_giteas_words(gitea):
    repo = gitea.repo()
    repo.protect()
    commit, done = push(repo, "refs/heads/main")
    assert b"Not allowed to push to protected branch main" in done.stderr
    assert repo.branches()["main"] != commit


def test_the_ref_of_a_pull_request_refuses_a_push(gitea):
    repo = gitea.repo()
    _, done = push(repo, "refs/pull/1/head")
    assert b"hook declined" in done.stderr
    assert repo.storage.resolve("refs/pull/1/head") is None
