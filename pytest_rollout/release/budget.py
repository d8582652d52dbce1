"""What advantage a number of episodes can switch a task on, and the episodes that one takes."""

import scipy

from pytest_rollout.records.release import Budget, Target
from pytest_rollout.stats.paired import mcnemar, pairs_needed
from pytest_rollout.stats.search import least

TARGETS = (0.05, 0.10, 0.15, 0.20)
STEPS = 1000


def budget(candidates: int, tasks: int, episodes: int, discordance: float, alpha: float) -> Budget:
    """`discordance` is the share of episodes on which two candidates disagree."""
    level = alpha / (candidates - 1)
    z = float(-scipy.special.ndtri(level))

    def needed(advantage: float) -> int:
        # An exact test sees only the flips, whose variance an advantage does not lessen. The
        # second term is the correction for continuity.
        flips = max(discordance, advantage) + advantage**2
        return round(pairs_needed(flips, advantage, 0, z) + 2 / advantage)

    def switches(lead: int) -> bool:
        lost = max(0, discordance * episodes - lead) / 2
        return bool(mcnemar(lead + lost, lost) <= level)

    lead = least(switches, 1, episodes + 1)
    step = least(lambda step: needed(step / STEPS) <= episodes, 1, STEPS + 1)
    return Budget(
        candidates=candidates,
        tasks=tasks,
        episodes=episodes,
        discordance=discordance,
        alpha=alpha,
        threshold=lead / episodes if lead <= episodes else None,
        detectable=step / STEPS if step <= STEPS else None,
        false_switches=alpha * tasks,
        targets=[
            Target(
                advantage=advantage,
                episodes=needed(advantage),
                extra_episodes=max(0, needed(advantage) - episodes) * candidates * tasks,
            )
            for advantage in TARGETS
        ],
    )
