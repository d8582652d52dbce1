"""`success_curve.png`: a sweep's success rate at each training step."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pytest_rollout.gates.selection import Pick, ranking
from pytest_rollout.records.store import replacing
from pytest_rollout.records.sweep import Entrant, Score, Sweep

MOST_TASK_LINES = 6
MOST_TICKS = 10
TASK_COLOURS = ("#e69f00", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#8c6bb1")


def draw_curve(sweep: Sweep, path: Path) -> None:
    figure = Figure(figsize=(8, 5), dpi=150, layout="constrained")
    axes = figure.subplots()
    whole = sorted(ranking(sweep.entrants), key=lambda each: each.step)
    label = f"{len(whole[0].selection.counted)} episodes each, with 95% intervals"
    _rates(axes, {each.step: each.selection for each in whole}, label, "o-", "#0b3c6f")
    if dropped := {e.step: e.selection for e in sweep.entrants if e.dropped_for is not None}:
        _rates(axes, dropped, "dropped early, on fewer episodes", "x", "#777777")
    steps = [each.step for each in sweep.entrants]
    # Beside its own step, so that the two intervals can both be read.
    gaps = [later - earlier for earlier, later in pairwise(steps)] or [1]
    aside = min(sum(gaps) / 70, min(gaps) / 3)
    if fresh := {e.step + aside: e.fresh for e in sweep.entrants if e.fresh.counted}:
        _rates(axes, fresh, "again, on fresh seeds", "D", "#009e73")
    _tasks(axes, whole)

    pick = Pick.of(sweep)
    best = f"step {pick.winner.step} is the best" if pick else "no checkpoint succeeded"
    axes.set_title(f"{Path(sweep.training_run).resolve().name}: {best}", parse_math=False)
    axes.set(xlabel="training step", ylabel="success rate", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(steps) <= MOST_TICKS:
        axes.set_xticks(steps)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    for text in figure.legend(loc="outside lower center", ncols=2, frameon=False).get_texts():
        text.set_parse_math(False)
    with replacing(path) as partial:
        figure.savefig(partial, format="png")


def _rates(axes: Axes, scores: dict[Any, Score], label: str, style: str, colour: str) -> None:
    rates = [score.rate for score in scores.values()]
    below = [max(score.rate - score.interval[0], 0) for score in scores.values()]
    above = [max(score.interval[1] - score.rate, 0) for score in scores.values()]
    axes.errorbar(
        list(scores), rates, [below, above], fmt=style, color=colour, capsize=3, label=label
    )


def _tasks(axes: Axes, entrants: Sequence[Entrant]) -> None:
    """One thin line for each task that counts, while they are few enough to tell apart."""
    counted = {attempt.task for attempt in entrants[0].selection.counted}
    if not 1 < len(counted) <= MOST_TASK_LINES:
        return
    rates = defaultdict(list)
    for entrant in entrants:
        for task, counts in entrant.selection.record()["tasks"].items():
            if task in counted:
                rates[task].append(counts["successes"] / counts["episodes"])
    steps = [each.step for each in entrants]
    for (task, line), colour in zip(rates.items(), TASK_COLOURS, strict=False):
        axes.plot(steps, line, ".:", color=colour, linewidth=1, label=task[-45:], zorder=1)
