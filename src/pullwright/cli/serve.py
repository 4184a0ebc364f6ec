"""`pullwright serve`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from pullwright.model.errors import PullwrightError

if TYPE_CHECKING:
    from pullwright.server.app import Server


@contextmanager
def needing_the_extra() -> Iterator[None]:
    """Turns a failed import of `pullwright.server` or `pullwright.store` into advice to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PullwrightError(
            f"This command needs the server's packages, and `{error.name}` is missing."
            " Install the extra `pullwright[server]`: in Pullwright's checkout, `pip install '.[server]'`;"
            " otherwise `pip install 'pullwright[server] @ git+URL'`, with the URL that you installed from."
        ) from None


@click.command("serve")
@click.option("--host", default="127.0.0.1", help="The address to listen on. Default: 127.0.0.1, this machine only.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="PORT", help="Default: 8000.")
@click.option("--shadow", is_flag=True, help="Write nothing to the forge, and record what would have been done.")
def command(host: str, port: int, shadow: bool) -> None:
    """Run the rules on every event, for every repository that the App or the token serves.

    Settings come from the environment: PULLWRIGHT_FORGE_URL, PULLWRIGHT_TOKEN, PULLWRIGHT_WEBHOOK_SECRET and the
    others in docs/server.md. With none, it prints an address at which to create a GitHub App.
    """
    with needing_the_extra():
        from pullwright.server.main import serve
        from pullwright.server.settings import ServerSettings

    serve(ServerSettings.from_environment(shadow), host, port, _print_startup_message)


def _print_startup_message(server: "Server", url: str) -> None:
    credentials = server.credentials
    lines = [f"Listening on {url}"]
    if not credentials.is_complete:
        lines += [
            "No forge is connected yet. Set PULLWRIGHT_FORGE_URL and PULLWRIGHT_TOKEN, or add a token or an App at",
            f"  {server.settings.public_url or url}/setup?secret={server.secret}",
        ]
    else:
        lines.append(f"Serving {credentials.site} " + ("as an App." if credentials.app_id else "with a token."))
        if not credentials.webhook_secret:
            lines.append(
                "PULLWRIGHT_WEBHOOK_SECRET is not set, so every delivery is refused."
                f" The forge is polled every {server.sweep_seconds} s."
            )
            if credentials.token and not credentials.repositories:
                lines.append("Only repositories served before are polled. List others in PULLWRIGHT_REPOSITORIES.")
    if server.settings.shadow:
        lines.append("Shadow mode: nothing is written to the forge. `pullwright shadow` shows the differences.")
    click.echo("\n".join(lines), err=True)
