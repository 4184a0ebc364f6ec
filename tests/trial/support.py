"""Runs `pullwright doctor --trial` against a test forge."""

from tests.support import pullwright


def environment(forge):
    return {"PULLWRIGHT_FORGE_URL": forge.url, "PULLWRIGHT_TOKEN": forge.token}


def trial(repo, *options, status, env=None):
    env = environment(repo.forge) | (env or {})
    return pullwright("doctor", "--trial", repo.full_name, *options, env=env, status=status)


def steps_of(repo, status, env=None):
    """Each step's result, by its name."""
    return {step["step"]: step for step in trial(repo, "--format", "json", status=status, env=env).json["steps"]}


def having(result, steps):
    return {name for name, step in steps.items() if step["result"] == result}


def state_of(repo):
    """All that a trial must leave as it was."""
    return repo.branches(), repo.labels(), [pull.number for pull in repo.pulls("open")]
