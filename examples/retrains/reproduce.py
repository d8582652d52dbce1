"""Retrains the demo's ACT with eight seeds, and evaluates each on the three fruits.

Usage, from the project's root: python examples/retrains/reproduce.py
It keeps whatever it has already made, so delete runs/ and others/ to evaluate again.
"""

import json
import shutil
from pathlib import Path

import pytest

from pytest_rollout.demo.recipe import record_fruits, train_small_act

HERE = Path("examples/retrains")
WORK = Path("build/retrains")
TRAINING_SEEDS = range(1, 9)
STEPS = 500


def evaluate(policy: str, result: Path, *options: str) -> None:
    if result.exists():
        return
    out = WORK / "results" / result.parent.name
    shutil.rmtree(out, ignore_errors=True)
    options += (f"--rollout-policy={policy}", f"--rollout-out={out}", "--rollout-video=none")
    # In this process, so that torch, Genesis and LeRobot start only once.
    pytest.main([str(HERE / "test_fruits.py"), "-q", "--rollout-device=cpu", *options])
    text = (out / "run.json").read_text()
    if problems := json.loads(text)["problems"]:
        raise SystemExit("\n".join(problems))
    result.parent.mkdir(parents=True, exist_ok=True)
    result.write_text(text.replace(f"{Path.cwd()}/", ""))


def main() -> None:
    if not (WORK / "dataset").exists():
        record_fruits(WORK)
    for seed in TRAINING_SEEDS:
        name = f"seed{seed}"
        if not (WORK / name).exists():
            train_small_act(WORK, STEPS, seed=seed, output_dir=name)
        evaluate(str(WORK / name), HERE / "runs" / name / "run.json")
    for name in ("early", "trained"):
        evaluate(f"demo:{name}", HERE / "others" / name / "run.json")


if __name__ == "__main__":
    main()
