"""Lets one action of one rule plan its effects."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pullwright.language.filters import TemplateFailed
from pullwright.model.effects import Effect, Step
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, plain
from pullwright.rules.actions.base import ActionFailed, Turn, Undecided


@dataclass
class Acted:
    steps: list[Step] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    waiting: Unknown | None = None


def act(name: str, plan: Callable[[Any, Turn], Iterable[Effect]], turn: Turn) -> Acted:
    try:
        effects = list(plan(turn.rule.actions[name], turn))
    except Undecided as undecided:
        return Acted(waiting=undecided.why)
    except TemplateFailed as error:
        return Acted(failures=[f"{plain(str(error))}."])
    except ActionFailed as error:
        return Acted(failures=[str(error)])
    situation = turn.situation
    strangers = [e.as_login for e in effects if e.as_login and situation.lookups and not situation.me.owns(e.as_login)]
    if strangers:
        missing = f"there is no token for the `bot_account` {code(strangers[0])}."
        return Acted(failures=[f"{missing} The operator sets it in `PULLWRIGHT_BOT_TOKENS`."])
    return Acted([Step(turn.rule.name, name, effect) for effect in effects], turn.failures)
