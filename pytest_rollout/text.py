"""Numbers and lists as they appear in sentences."""

from collections.abc import Iterator, Sequence
from itertools import groupby


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float) -> str:
    return f"{fraction * 100:.4g}%"


def points(fraction: float, signed: bool = False) -> str:
    """A difference of rates, in percentage points."""
    return f"{fraction * 100:+.1f} pp" if signed else f"{fraction * 100:.3g} pp"


def some(items: Sequence[str], separator: str = ", ", most: int = 6) -> str:
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])


def seed_list(seeds: Sequence[int], most: int = 6) -> str:
    """Such as "seeds 1000-1007, 1012"."""
    spans = []
    for _, group in groupby(enumerate(seeds), lambda pair: pair[1] - pair[0]):
        span = [str(seed) for _, seed in group]
        spans += span if len(span) < 3 else [f"{span[0]}-{span[-1]}"]
    listed = ", ".join(spans[:most]) + (f", ... ({len(seeds)} in all)" if spans[most:] else "")
    return f"seed {listed}" if len(seeds) == 1 else f"seeds {listed}"


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
