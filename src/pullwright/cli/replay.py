"""`pullwright replay`."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from pullwright.authoring.history import History
from pullwright.cli.inputs import Inputs, format_option, with_inputs
from pullwright.cli.terminal import show, show_json, styled, with_progress
from pullwright.model.wording import counted, listed, shorten

if TYPE_CHECKING:
    from pullwright.authoring.replay import Replay

_BAR_WIDTH = 24


@click.command("replay")
@click.option("--last", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Only the newest N pull requests.")
@with_inputs
@format_option("json")
def command(inputs: Inputs, last: int | None, output: str) -> None:
    """Run the rules over the pull requests in git history: one for each first-parent commit, as if just opened."""
    with closing(History(inputs.repository, last)) as history:
        # Imported here, while git is already at work.
        from pullwright.authoring.replay import Columns, Replay

        ruleset = inputs.ruleset()
        history.require_whole()
        replay = Replay(ruleset, Columns(history), lambda nodes: with_progress(nodes, "Replaying"))
    if output == "json":
        show_json(_as_json(replay))
    else:
        show(_lines(replay))


def _as_json(replay: "Replay") -> dict[str, Any]:
    from pullwright.authoring.replay import beyond_git

    matched, undecided = replay.count(lambda result: result.matched), replay.count(lambda result: result.undecided)
    looping = replay.count(lambda result: result.looping)
    rules = []
    for rule in replay.ruleset.rules:
        extras = {"undecided": undecided[rule], "looping": looping[rule], "assumes": beyond_git(rule)}
        rules.append(
            {"name": rule.name, "matched": matched[rule]} | {key: value for key, value in extras.items() if value}
        )
    labels = sorted(replay.count(lambda result: result.labels).items(), key=lambda pair: (-pair[1], pair[0]))
    return {"pull_requests": len(replay.pulls), "labels": dict(labels), "rules": rules}


def _lines(replay: "Replay") -> Iterator[str]:
    data, pulls = _as_json(replay), replay.pulls
    yield styled(
        f"{counted(len(pulls), 'pull request')}, {pulls[-1].time:%Y-%m-%d} to {pulls[0].time:%Y-%m-%d}", bold=True
    )
    if labels := data["labels"]:
        yield from ("", styled("Labels", bold=True))
        width, most = min(40, max(map(len, labels))), max(labels.values())
        for label, count in labels.items():
            bar = styled("█" * round(_BAR_WIDTH * count / most) or "▏", "cyan")
            yield f"  {styled(shorten(label, 40).ljust(width))} {count:>8,} {count / len(pulls):>6.1%}  {bar}"
        bare = replay.count(lambda result: [not result.labels])[True]
        yield styled(f"  {'(no label)':<{width}} {bare:>8,} {bare / len(pulls):>6.1%}", dim=True)
    yield from ("", styled("Rules", bold=True))
    width = min(50, max((len(rule["name"]) for rule in data["rules"]), default=0))
    for rule in data["rules"]:
        notes = [styled(f"{rule[key]:,} {key}", "yellow") for key in ("undecided", "looping") if key in rule]
        if "assumes" in rule:
            notes.append(styled(f"* {listed(rule['assumes'])}", dim=True))
        yield f"  {styled(shorten(rule['name'], 50).ljust(width))} {rule['matched']:>8,}  {'  '.join(notes)}".rstrip()
    if any("assumes" in rule for rule in data["rules"]):
        yield from (
            "",
            styled("* git cannot tell these, so they are taken as on a pull request just opened.", dim=True),
        )
