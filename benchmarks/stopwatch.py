"""A pytest plugin that notes when a process simulates, for how long, and with what outcomes."""

import json
import os
import time
from pathlib import Path

from pytest_rollout.engine.batch import Batch
from pytest_rollout.engine.slot import Slot

notes = {"working": 0.0, "end": 0.0, "episodes": []}


def _working(function):
    def timed(*arguments):
        began = time.perf_counter()
        result = function(*arguments)
        notes["working"] += time.perf_counter() - began
        return result

    return timed


def _built(batch, world, *rest, build=Batch.__init__):
    world.step = _working(world.step)
    build(batch, world, *rest)


def _advance(batch, advance=Batch.advance):
    notes.setdefault("began", time.time())
    ended = advance(batch)
    notes.setdefault("first_step", time.time())
    return ended


def _ended(slot, end=Slot.episode):
    episode = end(slot)
    outcome = {name: getattr(episode, name) for name in ("seed", "success", "trajectory")}
    notes["episodes"].append({**outcome, **episode.measures})
    return episode


def pytest_configure():
    Batch.__init__, Batch.advance, Slot.episode = _built, _advance, _ended
    Batch._plan = _working(Batch._plan)  # Frames are drawn in here, when a policy reads them.


def pytest_runtest_logfinish():
    notes["end"] = time.time()


def pytest_unconfigure():
    Path(f"stopwatch-{os.getpid()}.json").write_text(json.dumps(notes))
