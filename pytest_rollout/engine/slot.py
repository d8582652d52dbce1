"""One episode in progress: its action queue, its dwell streak and how it ends."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pytest_rollout.engine.clock import Clock
from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import BadStart, SetupError
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.records.run import Ending
from pytest_rollout.scenes.base import Array, Scene, World


@dataclass(frozen=True)
class Job:
    """An episode is a function of the scene, the policy and the seed, and of nothing else."""

    scene: Scene
    policy: Policy
    seed: int
    repeat: bool = False
    """Sets a job apart from its twin, so that both are simulated."""


class Slot:
    def __init__(self, world: World, index: int, job: Job) -> None:
        scene = job.scene.for_seed(job.seed)
        self.job = job
        self.context = Context(scene, job.seed, deque(maxlen=job.policy.history))
        self.ending: Ending | None = None
        self.wait = job.scene.interface.settle_steps
        """Control steps until this episode next needs attention."""
        self._world = world
        self._index = index
        self._clock = Clock.of(job.scene, job.policy.fps)
        self._queue: deque[Array] = deque()
        self._streak = 0
        self._solved: list[bool] = []
        self._actions: list[Array] = []
        world.reset(index, scene, job.seed)
        self._states: list[Array] = []

    def note_start(self) -> None:
        self._states.append(self._world.state(self._index))

    @property
    def needs_plan(self) -> bool:
        return self.ending is None and not self._queue

    def check(self) -> None:
        """Judge the state that the last action led to, and look if the policy will use the view."""
        self._states.append(self._world.state(self._index))
        solved = self._world.is_solved(self._index)
        if not isinstance(solved, bool | np.bool_):
            raise SetupError(f"The scene's success rule gave {solved!r}. It must be True or False.")
        if solved and not self._actions:
            raise BadStart(
                f"Seed {self.job.seed} is solved before the policy acts, so doing nothing would "
                "succeed. Change the scene's starts or its success rule."
            )
        self._solved.append(solved)
        self._streak = self._streak + 1 if solved else 0
        if self._streak >= self._clock.dwell_checks:
            self.ending = "success"
        elif len(self._actions) >= self._clock.max_steps or self._world.is_over(self._index):
            self.ending = "timeout"
        elif len(self._queue) < self.job.policy.history:
            observation = self._world.observe(self._index)
            observation.is_first = not self._actions
            # The first observation also stands in for the history that does not exist yet.
            copies = self.job.policy.history if observation.is_first else 1
            self.context.observations.extend([observation] * copies)

    def accept(self, plan: ArrayLike) -> None:
        try:
            with np.errstate(over="ignore"):
                chunk = np.array(plan, np.float32, ndmin=2)
        except (TypeError, ValueError):
            chunk = np.empty(0, np.float32)
        if chunk.size and chunk.shape[1:] == (len(self.job.scene.interface.action),):
            self._queue.extend(chunk)
        else:
            self.ending = "invalid_action"

    def act(self) -> None:
        action = self._queue.popleft()
        if not np.isfinite(action).all():
            self.ending = "invalid_action"
            return
        self._world.command(self._index, action)
        self.wait = self._clock.hold(len(self._actions))
        self._actions.append(action)
        self.context.step += 1

    def diverge(self) -> None:
        if not self._actions:
            raise BadStart(
                f"The physics diverged on seed {self.job.seed} before the policy acted. "
                "Check the scene for objects that start inside each other."
            )
        self.ending = "diverged"

    def episode(self) -> Episode:
        assert self.ending is not None
        measures = self._world.measure(self._index)
        if self.ending == "diverged":
            measures = dict.fromkeys(measures, math.nan)
        states = np.array(self._states)
        # The record's hash is taken from this array, after the test's body has had it.
        states.flags.writeable = False
        return Episode(
            seed=self.job.seed,
            scene=self.context.scene,
            ending=self.ending,
            steps=len(self._actions),
            seconds=len(self._actions) / self._clock.fps,
            measures=measures,
            states=states,
            actions=np.reshape(self._actions, (-1, len(self.job.scene.interface.action))),
            solved=np.array(self._solved, bool),
        )
