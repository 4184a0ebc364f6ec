"""`pullwright queue`. Each subcommand has a module of its own."""

import click

from pullwright.cli import queue_simulate


@click.group("queue")
def command() -> None:
    """Look at and steer the merge queue, or compare its settings on history."""


command.add_command(queue_simulate.command)
