"""Keys, and branches that require signed commits."""

import subprocess
from pathlib import Path

import httpx2
import pytest

from tests.actions.scenes import two_commits, with_release
from tests.forges import tools
from tests.forges.driver import MAINTAINER
from tests.forges.gitea_server import PASSWORD
from tests.forges.github import signatures
from tests.support import rule

RELEASE = "release/1.0"
BACKPORT = rule("backport", ["base=main"], backport={"branches": [RELEASE]})


def new_key(name="key", passphrase=""):
    tools.require(tools.SSH_KEYGEN)
    path = Path(name).absolute()
    subprocess.run([tools.SSH_KEYGEN, "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


def signing_with(key, login="release-bot"):
    return {"PULLWRIGHT_SIGNING_KEY_FILE": str(key), "PULLWRIGHT_COMMITTER": f"Release Bot <{login}@example.com>"}


def registered_key(github):
    """The environment for a key that the stand-in knows."""
    key = new_key()
    signatures.add_key(github.hub, "release-bot", key.with_suffix(".pub").read_text())
    return signing_with(key)


def register_on_gitea(gitea, key):
    """Gitea counts a key only once its owner has signed a token with it, which only its web page takes."""
    public = key.with_suffix(".pub").read_text()
    row = gitea.api("POST", "/user/keys", {"title": public.split()[1][-20:], "key": public})
    token = httpx2.get(f"{gitea.url}/api/v1/user/gpg_key_token", auth=(MAINTAINER, PASSWORD), trust_env=False).text
    sign = [tools.SSH_KEYGEN, "-Y", "sign", "-n", "gitea", "-f", key]
    signature = subprocess.run(sign, input=token, capture_output=True, text=True, check=True).stdout
    form = {"type": "verify_ssh", "title": "none", "content": public, "fingerprint": row["fingerprint"]}
    with pytest.raises(httpx2.HTTPStatusError, match="303 See Other"):  # the page's answer to a form that it accepts
        gitea.server.submit_form("/user/settings/keys", form | {"signature": signature})


def to_backport(forge, **protection):
    """A merged pull request of two commits by alice. With `protection`, the release branch requires signatures."""
    repo = with_release(forge, BACKPORT)
    if protection:
        repo.protect(RELEASE, signed=True, **protection)
    pull = two_commits(repo)
    pull.merge()
    return pull


def verified(repo, revisions):
    """Whether the stand-in verifies each commit, oldest first."""
    return [bool(repo.model.signatures.get(oid)) for oid in repo.git("rev-list", "--reverse", revisions).split()]


def signing_requests(github):
    return [request for request in github.traffic.requests if "/git/commits" in request.path]
