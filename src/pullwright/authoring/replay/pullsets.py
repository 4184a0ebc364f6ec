"""Sets of past pull requests as integers, in which bit N stands for the Nth newest. `&`, `|` and counting are quick."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

PullSet = int


def where(values: Sequence[object], wanted: Collection[Any]) -> PullSet:
    """Returns the set of pull requests whose entry in `values` is in `wanted`."""
    if isinstance(values, bytes):
        table = bytearray(b"0" * 256)
        for byte in wanted:
            table[byte] = ord("1")
        digits = values.translate(table)
    else:
        digits = bytes(b"01"[value in wanted] for value in values)
    return int(digits[::-1] or b"0", 2)


def at_positions(positions: Iterable[int], size: int) -> PullSet:
    """Returns the set with these positions, in a history of `size` pull requests."""
    bits = bytearray(size // 8 + 1)
    for position in positions:
        bits[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(bits, "little")


def positions_in(pulls: PullSet) -> Iterator[int]:
    """Yields the positions in the set, newest first."""
    digits = f"{pulls:b}"[::-1]
    position = -1
    while (position := digits.find("1", position + 1)) >= 0:
        yield position


def union(sets: Iterable[PullSet]) -> PullSet:
    return reduce(or_, sets, 0)
