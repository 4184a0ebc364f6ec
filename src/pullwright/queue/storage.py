"""A state as JSON.

A new field with a default needs nothing here. Any other change raises `VERSION`, and converts older data in `load`.
"""

from functools import cache

from pydantic import TypeAdapter
from pydantic_core import from_json

from pullwright.model.errors import PullwrightError
from pullwright.queue.state import State

VERSION = 1


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def dump(state: State) -> str:
    return f'{{"version":{VERSION},"state":{_adapter().dump_json(state).decode()}}}'


def load(text: str) -> State:
    try:
        stored = from_json(text)
        if stored["version"] > VERSION:
            raise PullwrightError("This merge queue was stored by a newer Pullwright. Upgrade this one.")
        return _adapter().validate_python(stored["state"])
    except (ValueError, KeyError, TypeError) as error:
        raise PullwrightError("The stored state of this merge queue is damaged.") from error
