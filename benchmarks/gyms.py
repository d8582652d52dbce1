"""A chunked ACT with random weights in gym-pusht and gym-aloha: pytest beside `lerobot-eval`.

Rates leave start-up out, as the peer's own `eval_s` does. It cannot be told to write no videos.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from checkpoints import save_checkpoint

from benchmarks.commands import command, evaluate
from benchmarks.rows import figure, first_seeds, rates, scaled
from benchmarks.workers import CORES

CHUNK = {"chunk_size": 50, "n_action_steps": 50}
ALOHA_HOME = (0, -0.96, 1.16, 0, -0.3, 0, 0.1) * 2


def pusht(scale):
    model = {"images": {"observation.image": (96, 96)}, "centre": (256, 256), "spread": 100}
    episodes = scaled(16, scale, CORES)
    batches = dict.fromkeys([(CORES, True), (min(8, episodes), True)])
    return _compare("pusht", model | {"fps": 10}, episodes, 300, batches)


def aloha(scale):
    model = {"images": {"observation.images.top": (480, 640)}, "centre": ALOHA_HOME, "fps": 50}
    return _compare("aloha", model, CORES, scaled(50, scale), [(1, False), (CORES, True)])


def _compare(env, model, episodes, steps, batches):
    imports = "from lerobot.envs.factory import make_env_config"
    scene = f"pytest_rollout.LeRobotScene(make_env_config({env!r}, episode_length={steps}))"
    peer, peer_seconds = {}, []
    with TemporaryDirectory() as folder:
        source = save_checkpoint(Path(folder), "act", **model, **CHUNK)
        ours = {
            name: evaluate(scene, source, episodes, workers, imports)
            for name, workers in [("one process", 0), (f"-n {CORES}", CORES)]
        }
        for batch, apart in batches:
            seconds, info = _lerobot_eval(env, source, episodes, steps, batch, apart)
            for run in ours.values():
                _check(run.episodes, info["per_task"][0]["metrics"])
            setup = f"batch {batch}" + ", a process each" * apart
            peer[setup] = episodes / info["overall"]["eval_s"]
            peer_seconds.append(seconds)
    whole = {"ours": min(run.seconds for run in ours.values()), "peer": min(peer_seconds)}
    return rates(
        {name: run.rate for name, run in ours.items()},
        peer,
        episodes=episodes,
        steps=steps,
        seconds_with_start_up={side: figure(seconds) for side, seconds in whole.items()},
    )


def _lerobot_eval(env, source, episodes, steps, batch, apart):
    with TemporaryDirectory() as folder:
        options = {
            "policy.path": source,
            "policy.device": "cpu",
            "env.type": env,
            "env.episode_length": steps,
            "eval.n_episodes": episodes,
            "eval.batch_size": batch,
            "eval.use_async_envs": str(apart).lower(),
            "output_dir": folder,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        seconds, _ = command("lerobot-eval", *flags, cwd=folder)
        return seconds, json.loads(Path(folder, "eval_info.json").read_text())


def _check(ours, theirs):
    episodes = [ours[seed] for seed in first_seeds(len(ours))]
    assert [each["success"] for each in episodes] == theirs["successes"]
    # Batched inference differs in its last bits, which contact can amplify in an odd episode.
    close = np.isclose([each["sum_reward"] for each in episodes], theirs["sum_rewards"], 0.01, 0.01)
    assert close.mean() >= 0.8, f"The rewards of {(~close).sum()} episodes differ."
