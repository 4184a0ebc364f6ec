"""Commit signatures: the accounts' signing keys, and what a branch that requires signatures lets in."""

import tempfile
from weakref import WeakKeyDictionary

_keys = WeakKeyDictionary()


def keys_of(hub):
    """The lines of git's allowed-signers file: an address and a public key."""
    return _keys.setdefault(hub, [])


def add_key(hub, login, public_key):
    """Registers an SSH signing key for an account, whose verified address is LOGIN@example.com."""
    keys_of(hub).append(f"{hub.user(login).login}@example.com {public_key.strip()}\n")


def record(repo, oid, is_valid):
    """A fork and its parent share their commits, and so what is known of their signatures."""
    root = repo.parent or repo
    for each in repo.hub.repos.values():
        if root in (each, each.parent):
            each.signatures[oid] = is_valid


def verify_new(repo, tip):
    """Checks the real signatures of pushed commits. The key must be one of the committer's account [spec: `reason`]."""
    if not keys_of(repo.hub):
        return
    with tempfile.NamedTemporaryFile("w") as signers:
        signers.writelines(keys_of(repo.hub))
        signers.flush()
        setting = f"gpg.ssh.allowedSignersFile={signers.name}"
        log = repo.git.text("-c", setting, "log", "--format=%H %G? %ce %GS", tip, "--not", "--branches")
    for oid, state, committer, signer in (line.split(" ", 3) for line in log.splitlines()):
        if state != "N":
            record(repo, oid, state == "G" and signer == committer)


def reason_of(repo, oid):
    """REST's `verification.reason`, of which the stand-in tells three apart."""
    if oid in repo.signatures:
        return "valid" if repo.signatures[oid] else "unknown_key"
    return "unknown_key" if b"\ngpgsig " in repo.git.read(oid)[2].partition(b"\n\n")[0] else "unsigned"


def push_refusal(repo, branch, new):
    """Why the branch does not take these commits, or None.

    An update has its whole range checked. A new branch is checked only by rulesets, and only for the commits that no
    other branch has [docs: available rules for rulesets].
    """
    rules = [rule for rule in repo.protections_of(branch) if rule.signed and (rule.ruleset or branch in repo.branches)]
    if not rules or branch.startswith("refs/"):
        return None
    commits = repo.git.text("rev-list", new, "--not", repo.branches.get(branch, "--branches")).split()
    if all(map(repo.signatures.get, commits)):
        return None
    if rules[0].ruleset:  # [github/gh-aw#29301]
        return (
            f"GH013: Repository rule violations found for refs/heads/{branch}. - Commits must have verified signatures."
        )
    return "Commits must have valid signatures."  # [sustainable-computing-io/kepler#240]
