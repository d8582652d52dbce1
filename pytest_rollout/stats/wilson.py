"""Wilson's interval. It stands alone so that a summary need not import SciPy."""

from pytest_rollout.stats.search import Numbers

Z_95 = 1.959963984540054


def wilson(successes: Numbers, episodes: Numbers, z: float = Z_95) -> tuple[Numbers, Numbers]:
    """Wilson's score interval, two-sided 95% by default."""
    failures = episodes - successes
    centre = (successes + z * z / 2) / (episodes + z * z)
    half = z * (successes * failures / (episodes + (episodes == 0)) + z * z / 4) ** 0.5
    half = half / (episodes + z * z)
    # The ends are exactly 0 and 1 where they should be, and not a rounding away.
    return (centre - half) * (successes > 0), 1 - (1 - centre - half) * (failures > 0)
