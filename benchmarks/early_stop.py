"""Pairs that the early stop uses, beside orbit-eval 0.17.0's `seq`, at margin 0 and alpha 0.05.

Our figures are exact: every sequence of pairs is counted through the installed gate. The peer's,
in `orbit_eval_seq.csv`, were counted in the same way through its stopping boundary.

Usage: python -m benchmarks.early_stop
"""

import csv
import json
from functools import cache
from pathlib import Path

import numpy as np

from pytest_rollout.gates.look import Look
from pytest_rollout.gates.paired import Flips
from pytest_rollout.gates.stream import pair_gates
from pytest_rollout.records.protocol import Plan
from pytest_rollout.stats.sequential import count_exits, exit_chances


@cache
def stops(total):
    def verdict(pairs, broke, fixed):
        look = Look(Plan(margin=0, stop_early=True), total)
        return pair_gates(look, Flips(pairs + 0 * broke, broke, fixed)).verdict

    exits = count_exits(total, lambda *counts: verdict(*counts) != "COLLECT-MORE")
    return exits, verdict(*exits[:3])


def measure(cell):
    exits, verdicts = stops(int(cell["total"]))
    chances = exit_chances(exits, cell["breaking"], cell["fixing"])
    right = "SHIP" if cell["difference_pp"] > 0 else "HOLD"
    return {
        "pairs": chances @ exits[0],
        "power": chances[verdicts == right].sum(),
        "peer_pairs": cell["pairs"],
        "peer_power": cell[right.lower()],
        "equal": cell["difference_pp"] == 0,
    }


def summary():
    rows = csv.DictReader(Path(__file__).with_name("orbit_eval_seq.csv").read_text().splitlines())
    cells = [measure({key: float(value) for key, value in row.items()}) for row in rows]
    column = {key: np.array([cell[key] for cell in cells]) for key in cells[0]}
    equal = column["equal"]
    return {
        "pairs": column["pairs"].mean(),
        "peer_pairs": column["peer_pairs"].mean(),
        "ratio": column["peer_pairs"].sum() / column["pairs"].sum(),
        "ratio_for_equal_policies": column["peer_pairs"][equal].sum()
        / column["pairs"][equal].sum(),
        "power": column["power"][~equal].mean(),
        "peer_power": column["peer_power"][~equal].mean(),
    }


if __name__ == "__main__":
    print(json.dumps({key: round(value, 3) for key, value in summary().items()}, indent=2))
