"""`pullwright init`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from pullwright.authoring.init.draft import NewRuleFile
from pullwright.authoring.init.labeler import LabelerOptions, convert
from pullwright.authoring.init.layout import from_layout
from pullwright.authoring.init.workflow import find_labeler
from pullwright.authoring.replay.history import History
from pullwright.cli.inputs import FILE, Inputs, read_source, repo_option
from pullwright.cli.output.terminal import InvalidInput, show, show_findings, styled
from pullwright.git.repository import LocalRepository
from pullwright.language.facts import RULE_FILES
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import InvalidFile
from pullwright.model.text import counted, listed

_MAX_PULLS_READ = 4000
_LABELS_SHOWN = 15


@click.command("init")
@repo_option()
@click.option("--rev", metavar="REV", help="The revision to read. Default: the work tree.")
@click.option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="The rule file. Default: .pullwright.yml."
)
@click.option("--print", "only_print", is_flag=True, help="Print the file and write nothing.")
@click.option("--labeler", type=FILE, help="The labeler file to convert. Default: the repository's own.")
@click.option("--no-labeler", is_flag=True, help="Start from the layout and history, even if there is a labeler file.")
@click.option("--exact", is_flag=True, help="Match just what the labeler did, even with dot files and a leading `./`.")
@click.option("--workflow", is_flag=True, help="Write the GitHub Actions workflows that run the rule file.")
@click.option("--uses", metavar="OWNER/NAME@REF", help="With --workflow: where the Action is hosted.")
@click.option(
    "--pull-request-target/--relay",
    default=None,
    help="With --workflow: start on `pull_request_target`, which is quicker but may be blocked. Default: the relay.",
)
@click.option(
    "--push-commands/--no-push-commands",
    default=None,
    help="With --workflow: grant `contents: write` for commands such as `rebase`, even if no rule needs it.",
)
@click.option("--extends", type=FILE, help="With --workflow: the rule file that `extends` stands for.")
def command(
    repo: Path | None,
    rev: str | None,
    config: Path | None,
    only_print: bool,
    labeler: Path | None,
    no_labeler: bool,
    exact: bool,
    workflow: bool,
    uses: str | None,
    pull_request_target: bool | None,
    push_commands: bool | None,
    extends: Path | None,
) -> None:
    """Write a first rule file: converted from .github/labeler.yml, or else from the layout and history.

    It never overwrites a rule file. With --workflow, it reads the rule file and writes the workflows that run it, or
    updates those that it wrote before.
    """
    if workflow:
        from pullwright.cli.init_workflow import write_workflows

        if labeler or no_labeler or exact:
            raise click.UsageError("`--workflow` reads a rule file. Write that first, with `pullwright init` alone.")
        write_workflows(Inputs(repo, rev, config, extends), only_print, uses, pull_request_target, push_commands)
        return
    if uses or extends or pull_request_target is not None or push_commands is not None:
        raise click.UsageError("That option is about the workflows. Add `--workflow`.")
    if labeler and no_labeler:
        raise click.UsageError("Give either `--labeler` or `--no-labeler`.")
    inputs = Inputs(repo, rev)
    target = None if only_print else _target(inputs, config)
    try:
        draft = (None if no_labeler else _converted(inputs, labeler, exact)) or _from_layout(inputs.repository)
    except InvalidFile as error:
        raise InvalidInput(error.findings) from None
    show_findings(draft.remarks, err=True)
    if target is None:
        click.echo(draft.text, nl=False)
        return
    with target.open("x", encoding="utf-8", newline="\n") as file:
        file.write(draft.text)
    options = {"--repo": repo, "--rev": rev, "--config": target if config or rev else None}
    show(_report(draft, target, shlex.join(str(part) for pair in options.items() if pair[1] for part in pair)))


def _target(inputs: Inputs, config: Path | None) -> Path:
    if config:
        candidates = [config]
    elif inputs.repository.has_work_tree:
        candidates = [inputs.repository.root / name for name in RULE_FILES]
    else:
        raise PullwrightError("A bare repository has no place for the file. Use `--config FILE` or `--print`.")
    if existing := next(filter(os.path.lexists, candidates), None):
        raise PullwrightError(f"{existing} exists already, so nothing was written. `--print` shows a new file.")
    return candidates[0]


def _converted(inputs: Inputs, labeler: Path | None, exact: bool) -> NewRuleFile | None:
    repository = inputs.optional_repository if labeler else inputs.repository
    source, options = find_labeler(repository) if repository else (None, LabelerOptions())
    source = read_source(labeler) if labeler else source
    return convert(source, options, repository.paths if repository else (), exact) if source else None


def _from_layout(repository: LocalRepository) -> NewRuleFile:
    if repository.is_empty:
        return from_layout(repository.paths if repository.rev is None else [], [])
    with closing(History(repository, _MAX_PULLS_READ)) as history:
        return from_layout(repository.paths, history.pulls)


def _report(draft: NewRuleFile, target: Path, options: str) -> Iterator[str]:
    labels = [rule.label for rule in draft.rules]
    if len(labels) > _LABELS_SHOWN:
        labels[_LABELS_SHOWN - 1 :] = [f"{len(labels) - _LABELS_SHOWN + 1} more"]
    yield styled(f"Wrote {target}: {counted(len(draft.rules), 'rule')}, from {draft.origin}.", bold=True)
    yield styled(f"Labels: {listed(labels)}.")
    if draft.remarks:
        yield "What was left out or changed is listed at the top of the file."
    yield from ("", "Next, see how they would have labelled past pull requests:")
    yield styled(f"  pullwright replay {options}".rstrip(), "cyan")
