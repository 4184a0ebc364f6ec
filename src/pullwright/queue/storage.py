"""A state as JSON.

A new field with a default needs nothing here. Any other change raises `VERSION`, and converts older data in `load`.
"""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter, ValidationError

from pullwright.model.errors import PullwrightError
from pullwright.queue.state import State

VERSION = 1


@dataclass
class _Stored:
    version: int
    state: State


@dataclass
class _Header:
    version: int


@cache
def _adapters() -> tuple[TypeAdapter[_Header], TypeAdapter[_Stored]]:
    return TypeAdapter(_Header), TypeAdapter(_Stored)


def dump(state: State) -> str:
    return _adapters()[1].dump_json(_Stored(VERSION, state)).decode()


def load(text: str) -> State:
    header, whole = _adapters()
    try:
        if header.validate_json(text).version > VERSION:
            raise PullwrightError("This merge queue was stored by a newer Pullwright. Upgrade this one.")
        return whole.validate_json(text).state
    except ValidationError as error:
        raise PullwrightError("The stored state of this merge queue is damaged.") from error
