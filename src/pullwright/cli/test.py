"""`pullwright test`."""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import click

from pullwright.authoring.replay.history import facts_of_commit
from pullwright.authoring.ruletests import Trial, names_in
from pullwright.cli.inputs import FILE, Inputs, read_source, with_inputs
from pullwright.cli.output.terminal import InvalidInput, show, styled, with_progress
from pullwright.cli.output.verdicts import mark, tree_lines
from pullwright.config.ruletests import beside, read_tests
from pullwright.config.yaml.tree import decode
from pullwright.language.facts import Facts
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import InvalidFile, Source
from pullwright.model.text import counted, unescaped
from pullwright.rules.plan import RuleOutcome

_MAX_RULES_SHOWN = 5


@click.command("test")
@click.argument("file", type=FILE, required=False)
@with_inputs
def command(inputs: Inputs, file: Path | None) -> None:
    """Run your own tests of the rules. FILE is by default beside the rule file, as in .github/mergify.test.yml."""
    ruleset = inputs.ruleset()

    @cache
    def of_commit(commit: str) -> Facts:
        given = facts_of_commit(inputs.repository.at(commit), ruleset.attributes)
        return Facts(given, given["created-at"])

    try:
        source = read_source(file) if file else _default_source(inputs)
        tests = read_tests(source, names_in(ruleset), datetime.now(UTC), of_commit)
    except InvalidFile as error:
        raise InvalidInput(error.findings) from None
    passes = []
    failures = []
    for test in with_progress(tests, "Testing"):
        trial = Trial(ruleset, test)
        if trial.failures:
            failures.append(list(_failure_lines(trial)))
        else:
            passes.append(f"{mark(True)} {styled(test.name)}")
    total = counted(len(tests), "test")
    summary = (
        styled(f"{len(failures):,} of {total} failed.", "red") if failures else styled(f"{total} passed.", "green")
    )
    show("\n".join(block) + "\n" for block in (passes, *failures) if block)
    show([summary])
    sys.exit(1 if failures else 0)


def _default_source(inputs: Inputs) -> Source:
    name = beside(inputs.source.name)
    if inputs.config and Path(name).is_file():
        return read_source(Path(name))
    if not inputs.config and (data := inputs.repository.read(name)) is not None:
        return decode(name, data)
    raise PullwrightError(f"There are no tests at {name}. Write them there, under `tests:`, or name their file.")


def _failure_lines(trial: Trial) -> Iterator[str]:
    yield f"{mark(False)} {styled(trial.test.name, bold=True)}"
    shown: list[RuleOutcome] = []
    for failure in trial.failures:
        yield f"  {styled(f'{failure.place}:', dim=True)} {styled(failure.message, 'red')}"
        fresh = [outcome for outcome in failure.responsible if outcome not in shown]
        for outcome in fresh[:_MAX_RULES_SHOWN]:
            shown.append(outcome)
            yield from _rule_lines(outcome, trial)
        if len(fresh) > _MAX_RULES_SHOWN:
            yield styled(f"    and {counted(len(fresh) - _MAX_RULES_SHOWN, 'more rule')}", dim=True)


def _rule_lines(outcome: RuleOutcome, trial: Trial) -> Iterator[str]:
    rule = outcome.rule
    yield f"    {mark(trial.truth(outcome))} {styled(rule.name, bold=True)}  {styled(str(rule.place or ''), dim=True)}"
    if rule.disabled is not None:
        yield styled(f"        disabled: {rule.disabled}", dim=True)
    else:
        yield from tree_lines(outcome.conditions, trial.evaluation(outcome), " " * 8)
    yield from (styled(f"        {unescaped(remark)}", "yellow") for remark in outcome.remarks)
