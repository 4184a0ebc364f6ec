"""The git database's commits."""

from ..git import Person
from . import signatures
from .model import Refusal, found, timestamp
from .rest import PREFIX, REPO, route


@route("POST", REPO + "/git/commits", "write", 201)
def create_commit(call, message, tree, parents=(), author=None, committer=None):
    """Signed only for a bot that names no author or committer [docs: about commit signature verification]."""
    repo = call.repo
    for oid, kind in [(tree, "tree"), *((parent, "commit") for parent in parents)]:
        if (repo.git.read(oid) or (None, None))[:2] != (oid, kind):
            raise Refusal(422, f"{'Tree' if kind == 'tree' else 'Parent'} SHA does not exist")
    caller = Person.of(call.user.login)
    is_signed = call.user.type == "Bot" and not author and not committer
    written_by = Person(author["name"], author["email"], caller.time) if author else caller
    committed_by = Person(committer["name"], committer["email"], caller.time) if committer else written_by
    committed_by = Person.of("GitHub") if is_signed else committed_by
    oid = repo.git.commit(list(parents), message, written_by, committer=committed_by, tree=tree)
    if is_signed:
        signatures.record(repo, oid, True)
    return _commit(repo, oid)


@route("GET", REPO + "/git/commits/{commit_sha}")
def get_commit(call):
    return _commit(call.repo, found(call.repo.commit_of(call.path["commit_sha"])))


def _commit(repo, oid):
    (commit,) = repo.git.log("-1", oid)
    api = f"{repo.hub.url}{PREFIX}/repos/{repo.full_name}/git"
    reason = signatures.reason_of(repo, oid)

    def links(sha):
        return {"sha": sha, "url": f"{api}/commits/{sha}", "html_url": f"{repo.url}/commit/{sha}"}

    def person(who):
        return {"name": who.name, "email": who.email, "date": timestamp(who.time)}

    return {
        **links(oid),
        "node_id": f"Commit_{oid}",
        "author": person(commit.author),
        "committer": person(commit.committer),
        "message": commit.message,
        "tree": {"sha": commit.tree, "url": f"{api}/trees/{commit.tree}"},
        "parents": [links(parent) for parent in commit.parents],
        "verification": {
            "verified": reason == "valid",
            "reason": reason,
            **dict.fromkeys(("signature", "payload", "verified_at")),
        },
    }
