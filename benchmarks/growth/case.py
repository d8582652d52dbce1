from collections.abc import Callable
from typing import NamedTuple

VERDICTS = (0, 11, 13, 14)


class Case(NamedTuple):
    unit: str
    sizes: tuple[int, ...]
    prepare: Callable
    """Writes an input of a size into a folder, and gives the shell line to time there."""
    codes: tuple[int, ...] = VERDICTS


def on(write, line):
    """`line` may name the `{size}`."""

    def prepare(folder, size):
        write(folder, size)
        return line.format(size=size)

    return prepare


def nothing(folder, size):
    pass


def sizes(small, large):
    return small, large, 10 * large
