"""The cached clone, and what reaches git."""

import base64
import os
import shutil
import subprocess
from pathlib import Path

from tests.actions.scenes import behind, branch_subjects, copies, files, two_commits, with_release
from tests.engine.bot import command, repo_with, run
from tests.support import rule, write

BACKPORT = rule("backport", ["base=main"], backport={"branches": ["release/1.0"]})


def cache():
    (path,) = Path(os.environ["PULLWRIGHT_DATA_DIR"]).glob("git/*/*/*.git")
    return path


def in_cache(*arguments):
    return subprocess.run(["git", "-C", cache(), *arguments], capture_output=True, text=True, check=True).stdout


def test_the_token_is_in_no_argument_and_no_file(forge, tmp_path):
    repo = forge.repo({".mergify.yml": "pull_request_rules: []\n"}, private=True)
    repo.branch("stable")
    pull = two_commits(repo)
    # Every git process, those that git starts included, writes its arguments there.
    command(pull, "@pullwright copy stable", env={"GIT_TRACE": str(tmp_path / "trace")})
    assert len(copies(pull)) == 1 and "remote-http" in (tmp_path / "trace").read_text()
    secrets = [forge.token.encode(), base64.b64encode(f"x-access-token:{forge.token}".encode())]
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert not any(secret in path.read_bytes() for secret in secrets), path


def test_the_clone_is_bare_partial_and_used_again(github):
    repo = with_release(github, BACKPORT)
    repo.commit({"large.bin": b"unrelated"})
    first, second = repo.open(), repo.open()
    first.merge()
    run(first)
    packs = set(cache().glob("objects/pack/*.pack"))
    second.merge()
    run(second)
    assert len(copies(second)) == 1 and packs < set(cache().glob("objects/pack/*.pack"))
    stored = in_cache("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert repo.git("rev-parse", "main:large.bin") not in stored
    assert in_cache("rev-parse", "--is-bare-repository") == "true\n"
    first_commit = repo.git("rev-list", "--max-parents=0", "main")
    listings = [in_cache("verify-pack", "-v", pack) for pack in cache().glob("objects/pack/*.idx")]
    assert sum(f"{first_commit} commit" in listing for listing in listings) == 1


def test_a_cache_that_was_deleted_is_made_again(github):
    repo = with_release(github, BACKPORT)
    for pull in (repo.open(), repo.open()):
        pull.merge()
        run(pull)
        assert len(copies(pull)) == 1
        shutil.rmtree(cache())


def test_no_hook_runs_and_the_users_settings_change_nothing(github, tmp_path):
    for name in ("pre-push", "reference-transaction"):
        write(f"hooks/{name}", f"#!/bin/sh\ntouch {tmp_path}/ran\n").chmod(0o755)
    settings = f"[core]\nhooksPath = {tmp_path}/hooks\n[commit]\ngpgSign = true\n[push]\nfollowTags = true\n"
    settings += "[i18n]\ncommitEncoding = latin1\n[user]\nuseConfigOnly = true\n"
    settings += f'[url "{tmp_path}/elsewhere"]\ninsteadOf = {github.url}\n'
    pull = repo_with(github, rule("squash", [], squash={})).open(title="Größe")
    pull.push({"b.txt": "b\n"})
    run(pull, env={"GIT_CONFIG_GLOBAL": str(write("gitconfig", settings).absolute())})
    assert branch_subjects(pull) == ["Start", "Größe (#1)"] and not (tmp_path / "ran").exists()


def test_a_branch_name_is_never_an_option(github):
    repo = repo_with(github, rule("it", [], squash={}, copy={"regexes": ["--m"]}, delete_head_branch={}))
    repo.branch("--mirror")
    pull = two_commits(repo, head="--delete")
    run(pull, status=None)
    assert len(repo.git("rev-list", "refs/heads/--delete").split()) == 2
    pull.close()
    run(pull, status=None)
    assert "--delete" not in repo.branches() and {"main", "--mirror"} <= set(repo.branches())


def test_odd_branch_names(forge):
    pull = behind(forge, rule("it", [], rebase={"autosquash": True}), head="ü/$(x)'\"#%2F+{a};b")
    run(pull)
    assert files(pull.repo, f"refs/heads/{pull.branch}") == {"a.txt", "b.txt", "base.txt"}
