"""Camera policies in Genesis, beside LeRobot's `eval_policy`. Both are timed after a warm-up.

The networks have random weights, and their families' usual ResNet-18 or a tiny language model.
"""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from checkpoints import CAMERAS, save_checkpoint

from benchmarks.peer import ALONE, APART, agreeing_rates, run_peer
from benchmarks.rows import first_seeds, rates, scaled
from benchmarks.workers import CORES, on_each_core
from pytest_rollout import Engine, Job, PickPlace, open_policy

SIZE = (180, 320)
FPS = 30
SLOTS = 8
_engine, _policy = cache(Engine), cache(open_policy)


def act(scale):
    return _compare(scale, "act", 150, 16, chunk_size=50, n_action_steps=50)


def smolvla(scale):
    return _compare(scale, "smolvla", 50, 8, chunk_size=50, n_action_steps=50, num_steps=10)


def diffusion(scale):
    return _compare(scale, "diffusion", 64, 8, horizon=64, n_action_steps=32)


def every_step(scale):
    return _compare(scale, "ensembled", 15, 2, chunk_size=50)


def _compare(scale, recipe, steps, episodes, **settings):
    steps, seeds = scaled(steps, scale), first_seeds(scaled(episodes, scale, CORES))
    scene = PickPlace(pick="lemon", camera_size=SIZE, max_seconds=steps / FPS, dwell_seconds=0)
    with TemporaryDirectory() as folder:
        images = dict.fromkeys(CAMERAS, SIZE)
        source = str(save_checkpoint(Path(folder), recipe, images, fps=FPS, **settings))
        warm_up = replace(scene, max_seconds=1 / FPS), source, seeds[:1]
        _run_ours(*warm_up)
        on_each_core(_run_ours, [warm_up] * CORES)
        began = time.perf_counter()
        outcomes = _run_ours(scene, source, seeds)
        between = time.perf_counter()
        shares = on_each_core(_run_ours, [(scene, source, seeds[n::CORES]) for n in range(CORES)])
        ours = {
            "one process": len(seeds) / (between - began),
            f"{CORES} processes": len(seeds) / (time.perf_counter() - between),
        }
        assert {seed: each for share in shares for seed, each in share.items()} == outcomes
        # Frames are drawn one by one, so a larger batch has only physics and inference to gain on.
        peer = {
            ALONE: run_peer(scene, source, 1, 1),
            "batch 2": run_peer(scene, source, 2, 2),
            APART: run_peer(scene, source, CORES, APART),
        }
    return rates(ours, agreeing_rates(outcomes, peer), episodes=len(seeds), steps=steps)


def _run_ours(scene, source, seeds):
    engine, policy = _engine("cpu", SLOTS), _policy(source)
    engine.prepare({(scene, policy): SLOTS})
    episodes = engine.run([Job(scene, policy, seed) for seed in seeds])
    return {episode.seed: (episode.success, episode.trajectory) for episode in episodes}
