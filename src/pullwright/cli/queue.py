"""`pullwright queue`."""

import click

from pullwright.cli import queue_control, queue_simulate


@click.group("queue")
def command() -> None:
    """Look at and steer the merge queue, or compare its settings on history."""


for subcommand in (*queue_control.COMMANDS, queue_simulate.command):
    command.add_command(subcommand)
