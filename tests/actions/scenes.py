"""Repositories in the states that several actions' tests start from, and ways to read their history."""

from tests.engine.bot import repo_with, summary

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def changed(text, line, new):
    return text.replace(f"line {line}\n", f"{new}\n")


def two_commits(repo, **options):
    pull = repo.open({"a.txt": "a\n"}, title="Add letters", message="Add a", **options)
    pull.push({"b.txt": "b\n"}, message="Add b")
    return pull


def behind(forge, *rules, settings=None, **options):
    """A pull request of two commits, whose base has moved on."""
    repo = repo_with(forge, *rules, **(settings or {}))
    pull = two_commits(repo, **options)
    repo.commit({"base.txt": "base\n"}, message="Move on")
    pull.settle()
    return pull


def with_release(forge, *rules, branch="release/1.0", **settings):
    repo = repo_with(forge, *rules, files={"code.txt": LINES}, **settings)
    repo.commit({"VERSION": "1.0\n"}, branch=branch, message="Release")
    return repo


def subjects(repo, revisions):
    """Oldest first, along first parents."""
    return repo.git("log", "--first-parent", "--reverse", "--format=%s", revisions, "--").splitlines()


def files(repo, revision):
    return set(repo.git("ls-tree", "-r", "--name-only", revision).splitlines()) - {".github/mergify.yml", "README.md"}


def branch_subjects(pull):
    return subjects(pull.head_repo, f"refs/heads/{pull.branch}")


def copies(pull):
    return [other for other in pull.repo.pulls() if other.branch.endswith(f"/pr-{pull.number}")]


def unmet(pull):
    """The Summary's unticked conditions."""
    return [line.strip()[6:] for line in summary(pull).splitlines() if line.strip().startswith("- [ ] ")]


def as_account(repo, login, permission="write"):
    """The environment that lets rules act as this login."""
    repo.add_user(login, permission)
    return {"PULLWRIGHT_BOT_TOKENS": f"{login}={repo.forge.token_of(login)}"}


def may_dismiss(repo):
    """Gitea lets only admins."""
    if repo.forge.kind == "gitea":
        repo.add_user(repo.forge.bot_login, "admin")
    return repo
