"""The options. Each is also a key in pytest's configuration, with underscores."""

import os
from pathlib import Path
from typing import Literal

import pytest

OPTIONS: dict[str, tuple[str, Literal["string", "int", "float", "bool"], str]] = {
    "policy": (
        "P",
        "string",
        "The candidate: a LeRobot checkpoint folder, a training run, org/name@revision, "
        "a release.json, module:factory or demo:NAME",
    ),
    "baseline": ("P", "string", "The policy to compare with, an earlier run.json, or 'none'"),
    "dataset": ("D", "string", "The training dataset (default: the one the checkpoint names)"),
    "fps": ("N", "float", "The policy's rate, when there is no dataset to give it"),
    "seeds": ("N", "int", "Seeds for each task, in place of the marker's; 2x doubles them"),
    "first_seed": (
        "N",
        "int",
        "Where seeds count up from (default: 1000). Change it for fresh ones",
    ),
    "batch": ("N", "int", "Episodes simulated at once (default: chosen for the device)"),
    "device": ("D", "string", "auto (default), cpu or cuda. A named device never falls back"),
    "out": ("DIR", "string", "The run's folder (default: a new one under rollout-results/)"),
    "resume": ("", "bool", "Keep that folder's episodes, and run only the missing ones"),
    "repeat": ("", "bool", "Run the candidate twice on each seed, and report where it differs"),
    "video": ("W", "string", "flips (default: the first few flips and failures), all or none"),
    "ledger": ("FILE", "string", "Append the verdict to this hash-chained ledger"),
    "shard": ("I/N", "string", "Run part I of N, for `rollout merge`"),
    "timeout": ("S", "float", "Seconds with no step that count as a hang (default: 600; 0: never)"),
    "stop_early": ("", "bool", "Stop as soon as the verdict is settled"),
    "margin": ("F", "float", "How much worse than the baseline may still ship (default: 0.1)"),
    "alpha": ("F", "float", "The chance of shipping a candidate at the margin (default: 0.05)"),
    "min_effect": ("F", "float", "The least observed difference that ships (default: -margin/2)"),
    "min_rate": ("F", "float", "A floor on the success rate of all tasks together"),
    "looks": ("N", "int", "3 (default) allows doubling the seeds twice; 1 allows no more seeds"),
    "best_of": ("J", "int", "The candidate was the best of J checkpoints on these seeds"),
    "history": ("DIR", "string", "A folder with the runs of those checkpoints"),
    "calibration": ("C", "string", "Judge the training recipe, with this retraining noise"),
}


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("rollout", "closed-loop policy evaluation")
    for name, (metavar, kind, text) in OPTIONS.items():
        flag, key = f"--rollout-{name.replace('_', '-')}", f"rollout_{name}"
        if kind == "bool":
            group.addoption(flag, dest=key, action="store_true", default=None, help=text)
        else:
            group.addoption(flag, dest=key, metavar=metavar, help=text)
        parser.addini(key, text, type=kind, default=None)
    group.addoption("--rollout-write-lock", action="store_true", help="What `rollout lock` runs")


def xml_path(config: pytest.Config) -> Path | None:
    """Where pytest will write its JUnit XML."""
    path = config.getoption("xmlpath", None)
    return (
        config.invocation_params.dir / Path(os.path.expandvars(path)).expanduser() if path else None
    )
