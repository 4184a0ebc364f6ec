"""The review of what a pull request does to the rules."""

from typing import TYPE_CHECKING

from pullwright.engine.writer import Writer
from pullwright.model.pull import Pull
from pullwright.rules.plan import Plan
from pullwright.rules.ruleset import Ruleset

if TYPE_CHECKING:
    from pullwright.engine.engine import Engine


def post_review(engine: "Engine", plan: Plan, writer: Writer) -> None: ...


def review_text(engine: "Engine", ruleset: Ruleset, pull: Pull) -> str:
    return ""
