"""`pullwright doctor`."""

import sys

import click

from pullwright.cli.inputs import format_option
from pullwright.cli.output.terminal import show, show_json, styled
from pullwright.cli.serve import needing_the_extra
from pullwright.model.text import counted

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("doctor")
@click.argument("repositories", metavar="[OWNER/NAME]...", nargs=-1)
@format_option("json")
def command(repositories: tuple[str, ...], output: str) -> None:
    """Check the server's credentials, permissions, webhook and rule files. Run it with the server's settings."""
    with needing_the_extra():
        from pullwright.server import credentials
        from pullwright.server.doctor import examine
        from pullwright.server.settings import ServerSettings, repository_names

    settings = ServerSettings.from_environment()
    names = repository_names(" ".join(repositories), "the arguments")
    results = []
    heading = None
    for result in examine(settings, credentials.load(settings.data_dir), names):
        results.append(result)
        if output == "json":
            continue
        if result.repository != heading:
            heading = result.repository
            show(["", styled(heading or "The server", bold=True)])
        lines = [f"{styled(f'{result.status:<7}', _COLOURS[result.status])} {result.subject}: {styled(result.message)}"]
        if result.advice:
            lines.append(f"{'':<7} {styled(result.advice, dim=True)}")
        show(lines)
    errors = sum(result.status == "error" for result in results)
    warnings = sum(result.status == "warning" for result in results)
    if output == "json":
        show_json({"results": [result._asdict() for result in results]})
    else:
        show(["", f"{counted(errors, 'error')}, {counted(warnings, 'warning')}."])
    sys.exit(1 if errors else 0)
