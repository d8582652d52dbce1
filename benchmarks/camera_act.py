"""Trains a small camera ACT, then evaluates it as it is and with its images mixed up.

Random weights act alike on any image, so only a trained policy shows that frames arrive as they
were recorded. ACT gives its cameras no identity, so swapping the two hardly changes its rate.

Usage: python -m benchmarks.camera_act WORK_FOLDER
"""

import sys
from collections import deque
from dataclasses import replace
from pathlib import Path

from pytest_rollout import Engine, Job, PickPlace, Policy, open_policy
from pytest_rollout.demo.recipe import SMALL_ACT, record, train
from pytest_rollout.scenes.base import Observation

SCENE = PickPlace(pick="lemon", spread=0.04, camera_size=(108, 192), shadows=False, max_seconds=8)
FPS = 5
WORLD, WRIST = SCENE.interface.cameras
MIX_UPS = {
    "as recorded": lambda seen: {},
    "cameras swapped": lambda seen: {WORLD: seen[WRIST], WRIST: seen[WORLD]},
    "red and blue swapped": lambda seen: {k: seen[k][..., ::-1].copy() for k in (WORLD, WRIST)},
}


class MixedUp(Policy):
    fps = FPS

    def __init__(self, policy, mix_up):
        self.policy, self.mix_up = policy, mix_up

    def load(self, device):
        self.policy.load(device)

    def plan(self, contexts):
        mixed = [Observation({**c.observation, **self.mix_up(c.observation)}) for c in contexts]
        pairs = zip(contexts, mixed, strict=True)
        return self.policy.plan([replace(c, observations=deque([seen])) for c, seen in pairs])


def main(work):
    if not (work / "dataset").exists():
        record(work / "dataset", [replace(SCENE, dwell_seconds=0.8)], range(160), FPS, (36, 64))
    if not (work / "run").exists():
        settings = {"chunk_size": 15, "n_action_steps": 5, "pretrained_backbone_weights": "null"}
        train(work, SMALL_ACT | settings, steps=2000, rate=5e-4, batch_size=16, save_freq=1000)
    trained, engine = open_policy(work / "run"), Engine("cpu")
    policies = {name: MixedUp(trained, mix_up) for name, mix_up in MIX_UPS.items()}
    for name, policy in (policies | {"demo:blind": open_policy("demo:blind", fps=FPS)}).items():
        episodes = engine.run([Job(SCENE, policy, seed) for seed in range(1000, 1032)])
        print(f"{name}: {sum(episode.success for episode in episodes)}/32", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
