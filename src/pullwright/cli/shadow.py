"""`pullwright shadow`."""

from itertools import groupby

import click

from pullwright.cli.inputs import format_option
from pullwright.cli.output.terminal import show, show_json, styled
from pullwright.cli.serve import needing_the_extra
from pullwright.model.text import counted


@click.command("shadow")
@click.argument("repository", metavar="[OWNER/NAME]", required=False)
@format_option("json")
def command(repository: str | None, output: str) -> None:
    """Show where `serve --shadow` would have acted otherwise than Mergify did. Run it with the server's settings."""
    with needing_the_extra():
        from pullwright.server.settings import ServerSettings
        from pullwright.store import shadow
        from pullwright.store.database import reading

    settings = ServerSettings.from_environment()
    name = repository and repository.lower()
    with reading(settings.database_url, settings.data_dir) as connection:
        differences = shadow.differences(connection, name)
        agreed = shadow.count(connection, "both", name)
        pending = shadow.pending(connection, name)
    if output == "json":
        rows = [
            {k: getattr(action, k) for k in ("repository", "number", "side", "rule", "what")} for action in differences
        ]
        show_json({"agreed": agreed, "pending": len(pending), "differences": rows})
        return
    if not (agreed or pending or differences):
        show(["Nothing has been recorded yet. Run `pullwright serve --shadow` beside Mergify for a while."])
        return
    recent = set(pending)
    for (where, number), actions in groupby(
        sorted(differences + pending, key=lambda action: action[:3]), lambda action: (action.repository, action.number)
    ):
        lines = [styled(f"{where}#{number}", bold=True)]
        for action in actions:
            if action in recent:
                who = "too early to compare; Pullwright would"
            elif action.side == "ours":
                who = "only Pullwright would"
            else:
                who = f"only {settings.shadow_login} did"
            rule = styled(f"  (rule: {action.rule})", dim=True) if action.rule else ""
            lines.append(f"  {styled(who, 'yellow')}: {styled(action.what)}{rule}")
        show([*lines, ""])
    waiting = f", {len(pending):,} that {settings.shadow_login} still has time to do" if pending else ""
    show([f"{counted(len(differences), 'difference')}, {counted(agreed, 'action')} in agreement{waiting}."])
