"""Numbers and lists as they appear in sentences."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float) -> str:
    return f"{fraction * 100:.4g}%"


def points(fraction: float, signed: bool = False) -> str:
    """A difference of rates, in percentage points."""
    return f"{fraction * 100:+.1f} pp" if signed else f"{fraction * 100:.3g} pp"


def rate_with_interval(successes: int, episodes: int, interval: tuple[float, float]) -> str:
    """Such as "30/32 94% [80, 98]"."""
    low, high = (f"{end * 100:.0f}" for end in interval)
    return f"{successes}/{episodes} {successes / episodes:.0%} [{low}, {high}]" if episodes else "-"


def one_line(name: str) -> str:
    """A name from a file, with nothing in it that a terminal or a CI log would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(name.split()))


def some(items: Sequence[str], separator: str = ", ", most: int = 6) -> str:
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])


def seed_list(seeds: Sequence[int], most: int = 6) -> str:
    return number_list("seed", seeds, most)


def number_list(noun: str, numbers: Sequence[int], most: int = 6) -> str:
    """Such as "seeds 1000-1007, 1012"."""
    spans: list[str] = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        span = [number for _, number in group]
        spans += map(str, span) if len(span) < 3 else [f"{span[0]}-{span[-1]}"]
        if len(spans) > most:
            break
    listed = ", ".join(spans[:most]) + (f", ... ({len(numbers)} in all)" if spans[most:] else "")
    return f"{noun} {listed}" if len(numbers) == 1 else f"{noun}s {listed}"


def natural(name: str) -> list[tuple[int, str]]:
    """A key that sorts v2 before v10."""
    parts = re.split(r"0*(\d+)", name.casefold())
    return [(len(part) * (place % 2), part) for place, part in enumerate(parts)]


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
