"""Our scene as a batched Gymnasium vector environment, which is LeRobot's fastest set-up for it."""

import gymnasium as gym
import numpy as np
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts.lerobot_eval import eval_policy

from pytest_rollout.engine.clock import Clock
from pytest_rollout.policies.lerobot_loading import load_network


class VectorScene(gym.vector.VectorEnv):
    """Finished episodes freeze until the whole batch is done, as in LeRobot's own environments."""

    def __init__(self, scene, policy, num_envs):
        self.inputs = [wire.source for wire in policy.wires]
        self.scene, self.num_envs = scene, num_envs
        self.clock = Clock.of(scene, policy.fps)
        self.world = scene.build(num_envs, "cpu")
        self.final_states = {}
        self.metadata = {"render_fps": policy.fps, "canonical_observations": True}

    def call(self, name):
        values = {"_max_episode_steps": self.clock.max_steps}
        return [values.get(name, self.scene.interface.instruction)] * self.num_envs

    get_attr = call

    def reset(self, *, seed, options=None):
        for slot, one in enumerate(seed):
            self.world.reset(slot, self.scene, one)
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
        for slot in np.flatnonzero(~self.done):
            self.streak[slot] = self.streak[slot] + 1 if self.world.is_solved(slot) else 0
            if self.streak[slot] >= self.clock.dwell_checks or self.steps == self.clock.max_steps:
                self._end(slot)
        info = {"is_success": self.streak >= self.clock.dwell_checks}
        return self._observe(), np.zeros(self.num_envs), self.done.copy(), self.done & False, info

    def _advance(self, control_steps):
        for _ in range(control_steps):
            for slot in self.world.step():
                self._end(slot)

    def _end(self, slot):
        self.done[slot] = True
        self.final_states[self.seeds[slot]] = self.world.state(slot)
        self.world.clear(slot)

    def _observe(self):
        for slot in np.flatnonzero(~self.done):
            seen = self.world.observe(slot)
            self.seen[slot] = {key: seen[key] for key in self.inputs}
        return {key: np.stack([seen[key] for seen in self.seen]) for key in self.inputs}


class Peer:
    def __init__(self, scene, policy, batch):
        self.env = VectorScene(scene, policy, batch)
        self.policy, self.pre, self.post = load_network(policy.checkpoint, "cpu")

    def run(self, seeds, max_steps=None):
        """Each episode's outcome and final state."""
        nothing = PolicyProcessorPipeline(steps=[])
        info = eval_policy(
            self.env,
            self.policy,
            nothing,
            nothing,
            self.pre,
            self.post,
            len(seeds),
            start_seed=seeds[0],
            max_episode_steps=max_steps,
        )
        return [(e["success"], self.env.final_states.get(e["seed"])) for e in info["per_episode"]]
