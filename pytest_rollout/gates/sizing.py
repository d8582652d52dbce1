"""How much evidence a question takes, and what a given amount can detect. Rates are fractions."""

import math
from typing import Any

import scipy

from pytest_rollout.errors import SetupError
from pytest_rollout.records.protocol import Plan
from pytest_rollout.stats import retrain
from pytest_rollout.stats.paired import Z_POWER, pairs_needed
from pytest_rollout.stats.search import least
from pytest_rollout.text import count, percent, points

Answer = tuple[list[str], dict[str, Any]]
"""Sentences, and the figures in them."""


def size_episodes(
    plan: Plan, discordance: float, effect: float | None, pairs: int | None
) -> Answer:
    z = float(-scipy.special.ndtri(plan.alpha))
    lines = [
        f"Is this checkpoint better? With a margin of {points(plan.margin)}, one look, and "
        f"{percent(discordance)} of seeds flipping:"
    ]
    figures: dict[str, Any] = {"question": "checkpoint"}

    def needed(effect: float) -> float:
        # The observed difference must also clear the minimum effect, as often.
        if (room := effect - plan.least_difference) <= 0 or abs(effect) > discordance:
            return math.inf
        to_clear = math.ceil(Z_POWER**2 * (discordance - effect**2) / room**2)
        return max(pairs_needed(discordance, effect, plan.margin, z), to_clear)

    if effect is not None:
        if needed(effect) == math.inf:
            raise SetupError(
                f"No number of pairs ships that. The effect must be above the minimum of "
                f"{points(plan.least_difference, True)}, and no larger than --discordance."
            )
        figures["pairs"] = int(needed(effect))
        lines.append(
            f"A true difference of {points(effect, True)} ships 4 times in 5 on about "
            f"{count(figures['pairs'], 'pair')}."
        )
    if pairs:
        low, high = math.ceil(-plan.margin * 1e4), math.floor(discordance * 1e4) + 1
        step = least(lambda step: needed(step / 1e4) <= pairs, low, high)
        figures["detectable"] = None if step == high else step / 1e4
        shown = "no true difference" if step == high else f"{points(step / 1e4, True)} or better"
        lines.append(f"On {count(pairs, 'pair')}, {shown} ships 4 times in 5.")
    return lines, figures


def size_retrains(sigma: float, df: int, effect: float | None, retrains: int | None) -> Answer:
    constant = retrain.t_constant(df)
    lines = [f"Is this training recipe better? With sigma {points(sigma)}, at a two-sided 5%:"]
    figures: dict[str, Any] = {"question": "recipe", "sigma": sigma, "df": df}
    for key, factor, freedom, label in [
        ("normal", retrain.NORMAL_CONSTANT, None, "If sigma is exact"),
        ("t", constant, df, f"Allowing for its uncertainty ({df} df)"),
    ]:
        found: dict[str, Any] = figures.setdefault(key, {})
        if effect:
            needed = found["retrains"] = retrain.retrains_needed(sigma, abs(effect), factor)
            found["power"] = retrain.power(sigma, abs(effect), needed, freedom)
            lines.append(
                f"{label}: {points(effect)} takes {count(needed, 'retrain')} per arm, "
                f"at {found['power']:.0%} power."
            )
        if retrains:
            found["detectable"] = retrain.detectable_effect(sigma, retrains, factor)
            lines.append(
                f"{label}: {count(retrains, 'retrain')} per arm can detect "
                f"{points(found['detectable'])} at 80% power."
            )
    return lines, figures
