"""LeRobot's `eval_policy`, on this project's Genesis world as a Gymnasium vector environment.

The peer gets all that the world can give: only its policy's cameras are drawn, they share a
shadow map, and a finished episode is parked, where it costs little physics and no frames.
"""

import os
import time
from functools import cache

import gymnasium as gym
import numpy as np
import torch
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts.lerobot_eval import eval_policy

from benchmarks.rows import first_seeds
from benchmarks.workers import CORES, on_each_core
from pytest_rollout import PickPlace, open_policy
from pytest_rollout.engine.clock import Clock
from pytest_rollout.engine.episode import digest
from pytest_rollout.policies.lerobot_loading import load_network

ALONE = "batch 1"
APART = f"one scene in each of {CORES} processes"
_own = {}


@cache
def _world(slots):
    return PickPlace().build(slots, "cpu")


class VectorScene(gym.vector.VectorEnv):
    def __init__(self, scene, source, num_envs):
        policy = open_policy(source)
        self.inputs = [wire.source for wire in policy.wires]
        self.scene, self.num_envs = scene, num_envs
        self.clock = Clock.of(scene, policy.fps)
        self.metadata = {"render_fps": policy.fps, "canonical_observations": True}

    def call(self, name):
        values = {"_max_episode_steps": self.clock.max_steps}
        return [values.get(name, self.scene.interface.instruction)] * self.num_envs

    get_attr = call


class Batched(VectorScene):
    """Finished episodes freeze until the whole batch is done, as in LeRobot's own environments."""

    def __init__(self, scene, source, num_envs):
        super().__init__(scene, source, num_envs)
        self.world = _world(num_envs)
        self.states = {}

    def reset(self, *, seed, options=None):
        torch.manual_seed(seed[0])  # A policy that samples then draws, at batch 1, what ours draws.
        for slot, one in enumerate(seed):
            self.world.reset(slot, self.scene, one)
        self.states |= {one: [self.world.state(slot)] for slot, one in enumerate(seed)}
        self.seeds, self.steps = seed, 0
        self.streak = np.zeros(self.num_envs, int)
        self.done = np.zeros(self.num_envs, bool)
        self.seen = [None] * self.num_envs
        self._advance(self.scene.interface.settle_steps)
        return self._observe(), {}

    def step(self, actions):
        for slot in np.flatnonzero(~self.done):
            self.world.command(slot, actions[slot])
        self._advance(self.clock.hold(self.steps))
        self.steps += 1
        running = np.flatnonzero(~self.done)
        for slot in running:
            self.streak[slot] = self.streak[slot] + 1 if self.world.is_solved(slot) else 0
        for slot in running:
            if self.streak[slot] >= self.clock.dwell_checks or self.steps == self.clock.max_steps:
                self._end(slot)
        info = {"is_success": self.streak >= self.clock.dwell_checks}
        return self._observe(), np.zeros(self.num_envs), self.done.copy(), self.done & False, info

    def trajectories(self):
        return {seed: digest(np.array(states)) for seed, states in self.states.items()}

    def _advance(self, control_steps):
        for _ in range(control_steps):
            for slot in self.world.step():
                self._end(slot)
        for slot in np.flatnonzero(~self.done):
            self.states[self.seeds[slot]].append(self.world.state(slot))

    def _end(self, slot):
        self.done[slot] = True
        self.world.clear(slot)

    def _observe(self):
        for slot in np.flatnonzero(~self.done):
            seen = self.world.observe(slot)
            self.seen[slot] = {key: seen[key] for key in self.inputs}
        return {key: np.stack([seen[key] for seen in self.seen]) for key in self.inputs}


class Apart(VectorScene):
    """One scene for each environment, each in a process, as LeRobot's `use_async_envs` has them."""

    def __init__(self, scene, source):
        super().__init__(scene, source, CORES)
        on_each_core(_make_own, [(scene, source)] * CORES)

    def reset(self, *, seed, options=None):
        return _joined(on_each_core(_reset_own, [(one,) for one in seed])), {}

    def step(self, actions):
        steps = on_each_core(_step_own, [(action,) for action in actions])
        return tuple(map(_joined, zip(*steps, strict=True)))

    def trajectories(self):
        return {}


def _make_own(scene, source):
    _own["env"] = Batched(scene, source, 1)


def _reset_own(seed):
    return _own["env"].reset(seed=[seed])[0]


def _step_own(action):
    return _own["env"].step(action[None])


def _joined(parts):
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)


def run_peer(scene, source, episodes, batch):
    """Episodes per second after a warm-up, and each seed's success and trajectory.

    `batch` is a number of environments in one scene, or APART.
    """
    os.environ["SLURM_JOB_ID"] = "0"  # LeRobot then draws no progress bars, which would slow it.
    policy, *processors = load_network(open_policy(source).checkpoint, "cpu")
    env = Apart(scene, source) if batch == APART else Batched(scene, source, batch)
    nothing = PolicyProcessorPipeline(steps=[])
    arguments, seeds = (env, policy, nothing, nothing, *processors), first_seeds(episodes)
    eval_policy(*arguments, 1, start_seed=seeds[0], max_episode_steps=1)
    began = time.perf_counter()
    info = eval_policy(*arguments, episodes, start_seed=seeds[0])
    rate, trajectories = episodes / (time.perf_counter() - began), env.trajectories()
    return rate, {
        e["seed"]: (e["success"], trajectories.get(e["seed"])) for e in info["per_episode"]
    }


def agreeing_rates(ours, runs):
    """Check each of the peer's runs against our outcomes, and give its rate."""
    for setup, (_, theirs) in runs.items():
        if setup == ALONE:
            assert theirs.items() <= ours.items(), f"{setup}: other outcomes or trajectories"
        # Batched inference and threaded physics differ in their last bits. Contact turns that into
        # another outcome for about one seed in ten, but as often one way as the other.
        changes = [success - ours[seed][0] for seed, (success, _) in theirs.items()]
        flips, net = sum(map(abs, changes)), sum(changes)
        is_chance = flips <= 1 + len(theirs) / 4 and abs(net) <= 3 * flips**0.5
        assert is_chance, f"{setup}: {flips} of {len(theirs)} outcomes differ, {net:+} in all"
    return {setup: rate for setup, (rate, _) in runs.items()}
