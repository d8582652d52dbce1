"""Verdicts on 100,000 stored episodes, as whole processes, beside orbit-eval's."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import command
from benchmarks.rows import first_seeds, scaled, times

TASKS = 20
REGRESSED = 3
VERDICTS = (0, 11, 13, 14)
RESAMPLES = 1000
"""For the peer's interval. Its default takes ten times as many, and ten times as long."""


def compare(scale):
    outcomes = _outcomes(scale)
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{arm}.json") for arm in ("baseline", "candidate")]
        for file, arm in zip(files, outcomes, strict=True):
            file.write_text(json.dumps(eval_info(arm)))
        ours, said = _least(3, "rollout", "compare", *files, cwd=folder, codes=VERDICTS)
        options = "--assume-crn", f"--n-boot={RESAMPLES}"
        peer, theirs = _least(1, "orbit", "compare", *files, *options, cwd=folder)
    baseline, candidate = outcomes
    flips = (baseline & ~candidate).sum(), (candidate & ~baseline).sum()
    assert (said["broke"], said["fixed"]) == (theirs["n10"], theirs["n01"]) == flips
    setup = f"orbit compare --n-boot={RESAMPLES}"
    return times({"rollout compare": ours}, {setup: peer}, episodes=outcomes.size)


def release(scale):
    outcomes = _outcomes(scale)
    lines = [
        f"v{arm + 1},task{task},{n},{n},{success:d}"
        for (arm, task, n), success in np.ndenumerate(outcomes.astype(int))
    ]
    with TemporaryDirectory() as folder:
        Path(folder, "log.csv").write_text(
            "\n".join(["version,task,episode,seed,success", *lines, ""])
        )
        ours, said = _least(3, "rollout", "release", "log.csv", cwd=folder, codes=VERDICTS)
        peer, theirs = _least(1, "orbit", "release", "log.csv", cwd=folder, codes=(0, 1))
    tasks = said["gates"][0]["tasks"]
    assert (
        [task["task"] for task in tasks if task["label"] == "REGRESSED"]
        == [row["skill"] for row in theirs["latest"]["rows"] if row["verdict"] == "REGRESSED"]
        == [f"task{REGRESSED}"]
    )
    return times({"rollout release": ours}, {"orbit release": peer}, episodes=outcomes.size)


def _least(tries, *words, **options):
    seconds, said = min(command(*words, "--json", **options) for _ in range(tries))
    return seconds, json.loads(said)


def _outcomes(scale):
    """By arm, task and seed. A tenth of the seeds are drawn again, and one task gets worse."""
    rng = np.random.default_rng(0)
    baseline, again, choice = rng.random((3, TASKS, scaled(2500, scale)))
    candidate = np.where(choice < 0.1, again, baseline)
    candidate[REGRESSED] += 0.2
    return np.array([baseline, candidate]) < 0.7


def eval_info(outcomes):
    """As `lerobot-eval` writes it."""
    tasks = []
    for task, successes in enumerate(outcomes.tolist()):
        rewards = list(map(float, successes))
        episodes = [
            {"episode_ix": n, "sum_reward": r, "max_reward": r, "success": bool(r), "seed": seed}
            for n, (r, seed) in enumerate(zip(rewards, first_seeds(len(rewards)), strict=True))
        ]
        metrics = {"successes": successes, "sum_rewards": rewards, "max_rewards": rewards}
        metrics["per_episode"] = episodes
        tasks.append({"task_group": "suite", "task_id": task, "metrics": metrics})
    overall = {"n_episodes": outcomes.size, "pc_success": 100 * outcomes.mean()}
    return {"per_task": tasks, "overall": overall}
