"""The measures and the training curves of Visual Pushing and Grasping sessions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.vpg import Session, Trials
from pytest_rollout.stats.wilson import wilson
from pytest_rollout.text import count, rate_with_interval, table

MEANS = {
    "grasp_success_pct": ("grasp success", "successful grasps / grasps"),
    "action_efficiency_pct": ("action efficiency", "objects needed / actions"),
    "grasp_to_push_pct": ("grasp-to-push ratio", "grasps / all actions"),
}


def vpg_json(trials: Trials) -> dict[str, Any]:
    measures = trials.measures()
    none = ["No trial was completed, so the means over completed trials are undefined."]
    return {
        **measures,
        "completion_wilson": wilson(measures["completed"], measures["trials"]),
        "method": trials.session.method,
        "num_obj_complete": trials.objects,
        "warnings": trials.warnings + ([] if measures["completed"] else none),
    }


def vpg_lines(found: dict[str, Any]) -> Iterator[str]:
    rate = rate_with_interval(found["completed"], found["trials"], found["completion_wilson"])
    rule = f"trials with {count(found['num_obj_complete'], 'successful grasp')} or more: {rate}"
    rows = [["completion (clearance)", f"{found['completion_pct']:.1f}%", rule]]
    for key, (name, meaning) in MEANS.items():
        value = "undefined" if found[key] is None else f"{found[key]:.1f}%"
        rows.append([name, value, f"{meaning}, as a mean over completed trials"])
    yield from table(rows)
    yield f"Rewards are read by the {found['method']} method. The interval is Wilson's, at 95%."
    yield from (f"Warning: {warning}" for warning in found["warnings"])


def plot_curves(sessions: Sequence[Session], window: int, most_steps: int, output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    solid = []
    for session in sessions:
        grasps, after_push = session.curves(window, most_steps)
        if not len(grasps):
            raise SetupError(f"{session.folder} has too few actions to plot. Train for longer.")
        solid += axes.plot(grasps, linewidth=2)
        axes.plot(after_push, linewidth=2, linestyle="--", color=solid[-1].get_color())
    axes.set(xlim=(0, most_steps), ylim=(0, 1), xlabel="Training steps")
    axes.set(ylabel=f"Success over the last {window} attempts")
    axes.set_title("Solid: all grasps. Dashed: grasps right after a push.")
    axes.grid(color="0.85")
    for text in axes.legend(solid, [str(s.folder) for s in sessions], loc="lower right").texts:
        text.set_parse_math(False)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(output, dpi=150, format=output.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot write {output}: {error}. Give another --output.") from error
