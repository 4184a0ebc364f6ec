"""`pullwright init --workflow`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import click

from pullwright.authoring.action.files import Written, file_text, read_written, uses_in, with_uses
from pullwright.authoring.action.installed import action_jobs
from pullwright.authoring.action.needs import WorkflowNeeds, needs_of
from pullwright.authoring.action.text import MAIN_PATH, RELAY_PATH, Choices, drafts
from pullwright.authoring.workflows import Workflow, read_workflows
from pullwright.cli.inputs import Inputs
from pullwright.cli.output.terminal import InvalidInput, show, styled
from pullwright.cli.saving import replace_file
from pullwright.config.yaml.tree import decode
from pullwright.forge.address import parse_remote
from pullwright.git.repository import LocalRepository
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import InvalidFile, Source
from pullwright.model.text import in_code, some
from pullwright.rules.relay import REVIEW_RELAY
from pullwright.rules.ruleset import Ruleset

_USES = re.compile(r"\w[\w.-]*(/[\w.-]+)+@[\w./+-]+|\./[\w./-]*", re.ASCII)


def write_workflows(
    inputs: Inputs, only_print: bool, uses: str | None, pull_request_target: bool | None, push_commands: bool | None
) -> None:
    """Writes, updates or prints the workflows. An option that is None stays as an earlier run had it."""
    if uses is not None and not _USES.fullmatch(uses):
        raise PullwrightError(f"`--uses` takes OWNER/NAME@REF, as in `acme/pullwright@main`, not {in_code(uses)}.")
    repository = inputs.repository
    if not only_print and repository.rev is not None:
        raise PullwrightError("Workflows are written into a work tree. Run this in one without `--rev`, or `--print`.")
    try:
        ruleset = inputs.ruleset()
        workflows = read_workflows(repository)
        old = {path: decode(path, data) for path in (MAIN_PATH, RELAY_PATH) if (data := repository.read(path))}
        written = {path: found for path, source in old.items() if (found := read_written(source.text))}
        before = written[MAIN_PATH].choices if MAIN_PATH in written else Choices()
        choices = Choices(
            before.pull_request_target if pull_request_target is None else pull_request_target,
            before.push_commands if push_commands is None else push_commands,
        )
        needs = needs_of(ruleset, workflows, choices.push_commands)
        known_uses = uses or _uses_so_far(workflows)
        new = drafts(needs, choices, _default_branch(repository), known_uses or _usual_home(repository))
        texts = {
            path: file_text(draft._replace(rest=written[path].draft.rest) if path in written else draft, choices)
            for path, draft in new.items()
        }
        if uses:
            texts[MAIN_PATH] = with_uses(Source(MAIN_PATH, texts[MAIN_PATH]), uses)
        home = uses_in(Source(MAIN_PATH, texts[MAIN_PATH]))
    except InvalidFile as error:
        raise InvalidInput(error.findings) from None
    notes = [*_about_home(home, known_uses is None), *_about_token(ruleset, needs), *_about_setup(choices, workflows)]
    if only_print:
        click.echo("---\n".join(f"# {path}\n{text}" for path, text in texts.items()), nl=False)
        show(map(styled, notes), err=True)
        return
    _refuse_others_work(repository.root, workflows, written, {path: draft.top for path, draft in new.items()})
    done = [_save(repository.root / path, old.get(path), texts.get(path)) for path in dict.fromkeys([*texts, *written])]
    show([*(styled(line, bold=True) for line in done), "", *map(styled, notes)])


def _uses_so_far(workflows: list[Workflow]) -> str | None:
    values = (str(job.step["uses"]) for job in action_jobs(workflows))
    return next(filter(_USES.fullmatch, values), None)


def _usual_home(repository: LocalRepository) -> str:
    """Returns a copy of Pullwright beside the repository. Any other owner's could be a stranger's code."""
    try:
        owner = parse_remote(repository.remote_url or "").owner
    except PullwrightError:
        owner = "OWNER"
    return f"{owner}/pullwright@main"


def _default_branch(repository: LocalRepository) -> str:
    for remote in ("upstream", "origin"):
        status, output, _ = repository.git.attempt("symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD")
        if not status:
            return output.decode(errors="replace").strip().removeprefix(f"refs/remotes/{remote}/")
    if usual := next((name for name in ("main", "master") if repository.resolve(f"refs/heads/{name}")), None):
        return usual
    _, output, _ = repository.git.attempt("symbolic-ref", "-q", "--short", "HEAD")
    return output.decode(errors="replace").strip() or "main"


def _refuse_others_work(
    root: Path, workflows: list[Workflow], written: dict[str, Written], tops: dict[str, str]
) -> None:
    """Raises PullwrightError if writing would lose what a person wrote, or run the rules twice."""
    advice = "so nothing was written. Delete it and run this again, or compare it with `--print`."
    for path in (*tops, *written):
        if (root / path).is_symlink() or (path not in written and os.path.lexists(root / path)):
            raise PullwrightError(f"{path} was not written by `pullwright init --workflow`, {advice}")
        if path in written and (lost := written[path].lost_in(tops.get(path, ""))):
            raise PullwrightError(f"{path} was edited by hand and would lose {some(lost, most=2)}, {advice}")
    other = next((job.workflow.path for job in action_jobs(workflows) if job.workflow.path != MAIN_PATH), None)
    if other and MAIN_PATH not in written:
        raise PullwrightError(f"{other} runs the Action already, {advice}")


def _save(path: Path, old: Source | None, text: str | None) -> str:
    """Creates, updates or removes one workflow, and returns a sentence that says which."""
    if text is None:
        path.unlink()
        return f"Removed {path}, which is no longer needed."
    if old is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
        return f"Wrote {path}."
    if old.text == text:
        return f"{path} is up to date."
    replace_file(path, old, Source(old.name, text, old.encoding, old.newline))
    return f"Updated {path}."


def _about_home(home: str | None, is_guess: bool) -> Iterator[str]:
    if home and (is_guess or home.startswith("OWNER/")):
        yield (
            f"The workflow takes the Action from {in_code(home)}, which is a guess. Put a copy of Pullwright there,"
            " or name its place with `--uses OWNER/NAME@REF`."
        )
    elif home:
        yield f"The workflow takes the Action from {in_code(home)}. `--uses OWNER/NAME@REF` changes that."


def _about_token(ruleset: Ruleset, needs: WorkflowNeeds) -> Iterator[str]:
    for needed in needs.beyond_workflows:
        start = f"The job's own token cannot have `{needed.name}: {needed.level}`"
        if needed.without_it:
            yield f"{start}, so {needed.without_it}. An App's token, given as `token`, can."
        else:
            yield f"{start}, which is needed for {needed.use}. An App's token is needed: give it as `token`."
    if needs.permissions["contents"].level == "read":
        yield "Commands that push, such as `@pullwright rebase`, need `contents: write`. `--push-commands` grants it."
    if any({"backport", "copy", "review"} & rule.actions.keys() for rule in ruleset.rules):
        yield (
            'For backports, copies and approvals, turn on "Allow GitHub Actions to create and approve pull requests"'
            " in Settings > Actions > General."
        )
    if ruleset.has_queue:
        yield "The merge queue needs `pullwright serve`. The Action runs the other rules."


def _about_setup(choices: Choices, workflows: list[Workflow]) -> Iterator[str]:
    if choices.pull_request_target:
        yield "On a public repository, allow `pull_request_target` in the Actions policy, or go back with `--relay`."
    for workflow in workflows:
        if workflow.run_name == REVIEW_RELAY:
            yield f"These workflows do not use {workflow.path}, so it can be deleted."
    yield "The rules run once the workflows are on the default branch."
