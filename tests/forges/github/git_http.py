"""Git's smart HTTP protocol, served by git's own upload-pack and receive-pack."""

import base64
import gzip
import re

from ..git import NO_COMMIT
from ..loopback import Reply
from . import credentials, lifecycle, protection, signatures

SETTINGS = ("uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true", "receive.hideRefs=refs/pull")

# $REFUSALS has one line for each refused ref: the ref, a space and the reason.
UPDATE_HOOK = """\
#!/bin/sh
echo "$REFUSALS" | while read -r ref reason; do
    if [ "$ref" = "$1" ]; then echo "error: $reason" >&2; exit 1; fi
done
"""


def install_hook(folder):
    (folder / "hooks").mkdir()
    (folder / "hooks/update").write_text(UPDATE_HOOK)
    (folder / "hooks/update").chmod(0o755)


def answer(hub, request):
    owner, name, *_, last = request.path.strip("/").split("/")
    service = request.query.get("service") if last == "refs" else last
    if service not in ("git-upload-pack", "git-receive-pack"):
        return Reply(403, b"Only the smart protocol is served.")
    pushing = service == "git-receive-pack"
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    password = base64.b64decode(encoded).decode().partition(":")[2] if scheme.lower() == "basic" else None
    user = hub.user_of(password)
    repo = hub.visible_repo(owner, name.removesuffix(".git"), user)
    if user is None and (scheme or pushing or repo is None):
        return Reply(401, b"Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'})
    if repo is None:
        return Reply(404, b"Repository not found.", {"Content-Type": "text/plain"})
    hub.credential = credentials.of(hub, password)
    if pushing and (repo.archived or not protection.may_push(repo, user) or not hub.credential.has("contents:write")):
        denial = f"Permission to {repo.full_name}.git denied to {user.login}."
        return Reply(403, denial.encode(), {"Content-Type": "text/plain"})
    return _serve(repo, user, service, request)


def _serve(repo, user, service, request):
    settings = [word for setting in (*SETTINGS, f"core.hooksPath={repo.hub.folder}/hooks") for word in ("-c", setting)]
    command = [*settings, service.removeprefix("git-"), "--stateless-rpc", str(repo.git.path)]
    env = {"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
    if request.method == "GET":
        banner = f"# service={service}\n".encode()
        refs = repo.git.call(*command, "--advertise-refs", env=env).stdout
        headers = {"Content-Type": f"application/x-{service}-advertisement"}
        return Reply(200, b"%04x%s0000%s" % (len(banner) + 4, banner, refs), headers)
    body = gzip.decompress(request.body) if request.headers["Content-Encoding"] == "gzip" else request.body
    if request.is_write:
        env["REFUSALS"] = "\n".join(_refusals(repo, user, body))
    output = repo.git.call(*command, stdin=body, env=env, check=False).stdout
    if request.is_write:
        lifecycle.notice_pushes(repo, user)
        repo.hub.hooks.notice(user, repo)
    return Reply(200, output, {"Content-Type": f"application/x-{service}-result"})


def _refusals(repo, user, body):
    updates, pack = _parse_push(body)
    may_push_workflows = repo.hub.credential.has("workflows:write")
    if pack and (repo.protections or not may_push_workflows or signatures.keys_of(repo.hub)):
        # Those rules look at the commits. What a refused push leaves behind is on no ref.
        repo.git.call("unpack-objects", "-q", stdin=pack)
    for ref, new in updates:
        branch = ref.removeprefix("refs/heads/")
        reasons = [protection.push_refusal(repo, user, branch, new)]
        if new:
            signatures.verify_new(repo, new)
            reasons += [signatures.push_refusal(repo, branch, new), not may_push_workflows and _workflows(repo, new)]
        if any(reasons):
            yield " ".join([ref, *filter(None, reasons)])


def _parse_push(body):
    """Each ref with its new commit (None deletes it), and the pack."""
    updates, position = [], 0
    while length := int(body[position : position + 4] or b"0", 16):
        line = body[position + 4 : position + length].partition(b"\0")[0].decode().strip()
        position += length
        if update := re.fullmatch(r"\w{40} (\w{40}) (\S+)", line):
            updates.append((update[2], None if update[1] == NO_COMMIT else update[1]))
    return updates, body[position + 4 :]


def _workflows(repo, new):
    """Why a token without the permission may not push this commit, or None.

    A workflow file passes if some branch has it at the same path with the same content [docs: scopes for OAuth apps].
    The words are those of [peter-evans/create-pull-request#1713] and of many reports about personal tokens.
    """

    def files(commit):
        return set(repo.git.text("ls-tree", "-r", "-z", commit, "--", ".github/workflows").split("\0")[:-1])

    pushed = files(new)
    if not pushed or not (changed := pushed.difference(*map(files, set(repo.branches.values())))):
        return None
    path = min(entry.partition("\t")[2] for entry in changed)
    if repo.hub.credential.kind in ("app", "actions"):
        return f"refusing to allow a GitHub App to create or update workflow `{path}` without `workflows` permission"
    return f"refusing to allow a Personal Access Token to create or update workflow `{path}` without `workflow` scope"
