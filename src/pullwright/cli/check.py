"""`pullwright check`."""

import sys

import click

from pullwright.cli.inputs import Inputs, format_option, with_inputs
from pullwright.cli.terminal import show, show_findings, show_json, styled, tally
from pullwright.model.finding import InvalidFile
from pullwright.model.wording import counted


@click.command("check")
@with_inputs
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option("json")
def command(inputs: Inputs, strict: bool, output: str) -> None:
    """Find mistakes in the rule file."""
    try:
        file = inputs.load()
        findings, rules = file.warnings, len(file.settings.pull_request_rules)
    except InvalidFile as error:
        findings, rules = error.findings, 0
    if output == "json":
        show_json({"findings": [finding.as_json() for finding in findings]})
    elif findings:
        show_findings(findings)
        show([f"{tally(findings)}."])
    else:
        show([f"{styled('✓', 'green')} {styled(inputs.source.name)}: {counted(rules, 'rule')}, nothing wrong."])
    failing = ("error", "warning") if strict else ("error",)
    sys.exit(any(finding.severity in failing for finding in findings))
