"""A point on a line that must reach the origin. Cheap enough for tests of the plugin alone."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pytest_rollout import Policy, Shift
from pytest_rollout.scenes.base import STATE, Interface, Observation, Scene


def log(line):
    """Tell the test what happened, from whichever process it happened in."""
    if path := os.environ.get("TOY_LOG"):
        with Path(path).open("a") as file:
            file.write(f"{line}\n")


def strike(seed):
    """Fail as TOY_FAULTS says: a list such as "segfault:1007:2", for the first two tries."""
    for fault in os.environ.get("TOY_FAULTS", "").split():
        kind, target, times = fault.split(":")
        tally = Path(f"struck-{kind}-{target}")
        if int(target) != seed or (tally.exists() and tally.stat().st_size >= int(times)):
            continue
        with tally.open("a") as file:
            file.write("x")
        if kind == "segfault":
            ctypes.string_at(0)
        elif kind == "hang":
            ctypes.PyDLL(None).sleep(3600)  # In native code, holding the GIL.
        else:
            os.killpg(0, getattr(signal, kind))
            time.sleep(5)


@dataclass(frozen=True, kw_only=True)
class Line(Scene):
    name: str = "line"
    max_seconds: float = 1.0
    dwell_seconds: float = 0.2
    control_hz: float = 10
    settle_steps: int = 0
    fixed_start: float | None = None
    shift: Shift = field(default_factory=Shift)

    @property
    def shift_applied(self):
        return self.shift

    def shifted(self, shift):
        return replace(self, shift=shift)

    @cached_property
    def interface(self):
        return Interface({STATE: ("x",)}, ("x",), self.control_hz, settle_steps=self.settle_steps)

    @property
    def world_key(self):
        return "line"

    def build(self, slots, device):
        log(f"build {os.getpid()}")
        return LineWorld(slots)


class LineWorld:
    """The point jumps to its target. A target beyond 100 diverges."""

    def __init__(self, slots):
        self.x = np.ones(slots)
        self.target = np.ones(slots)
        self.scenery = np.zeros(slots)
        self.steps = 0
        self.diverged = set()

    def reset(self, slot, scene, seed):
        strike(seed)
        log(f"reset {scene.name} {seed}")
        drawn = np.random.default_rng([seed, *scene.name.encode()]).uniform(1, 90, 2)
        start, self.scenery[slot] = drawn if scene.fixed_start is None else (scene.fixed_start, 0)
        self.x[slot] = self.target[slot] = start

    def clear(self, slot):
        self.x[slot] = self.target[slot] = 1
        self.diverged.discard(slot)

    def command(self, slot, action):
        self.target[slot] = action[0]

    def step(self):
        assert not self.diverged, "a diverged slot was not cleared"
        self.steps += 1
        self.x = self.target.copy()
        self.diverged = set(np.flatnonzero(np.abs(self.x) > 100).tolist())
        return sorted(self.diverged)

    def state(self, slot):
        return np.array([self.x[slot], self.scenery[slot]])

    def observe(self, slot):
        return Observation({STATE: self.x[slot : slot + 1].copy()})

    def is_solved(self, slot):
        return abs(self.x[slot]) < 0.1

    def is_over(self, slot):
        return False

    def measure(self, slot):
        return {"x": float(self.x[slot])}


@dataclass(frozen=True, kw_only=True)
class FilmedLine(Line):
    can_be_drawn = True

    def film(self, height, shadows):
        return LineFilm(height)


class LineFilm:
    """One square panel, as red as the point is far from the origin, with a white foot."""

    def __init__(self, height):
        self.height = height

    def load(self, scene, seed):
        log(f"film {scene.name} {seed}")

    def panels(self, state):
        panel = np.full((self.height, self.height, 3), 255, np.uint8)
        panel[: self.height * 3 // 4] = (min(state[0] * 20, 240), 0, 0)
        return {"line": panel}

    def is_solved(self, state):
        return abs(state[0]) < 0.1

    def hold(self, state, action, steps):
        log(f"hold {action[0]} {steps}")
        return np.array([[action[0], state[1]]] * steps)


class Solver(Policy):
    """Goes to the origin, except on the seeds for which `misses(scene, seed)` is true."""

    fps = 10

    def __init__(self, misses=lambda scene, seed: False, label="solver"):
        self.misses = misses
        self.label = label

    @property
    def name(self):
        return self.label

    def plan(self, contexts):
        return [[[5.0 if self.misses(c.scene, c.seed) else 0.0]] * 3 for c in contexts]


class Replay(Policy):
    """Plays `actions[seed]` as one chunk, then repeats its last action."""

    def __init__(self, actions, fps=10):
        self.actions = actions
        self.fps = fps
        self.asked = []

    def plan(self, contexts):
        self.asked += [(c.seed, c.step) for c in contexts]
        plans = [np.reshape(self.actions[c.seed], (-1, 1)) for c in contexts]
        return [plan[-1] if c.step else plan for c, plan in zip(contexts, plans, strict=True)]


def perfect():
    return Solver(label="perfect")


def half():
    return Solver(lambda scene, seed: seed % 2, "half")


def mostly():
    return Solver(lambda scene, seed: seed % 5 == 0, "mostly")


def hopeless():
    return Solver(lambda scene, seed: True, "hopeless")
