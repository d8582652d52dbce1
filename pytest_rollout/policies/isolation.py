"""Gives each episode its own copy of a stateful policy, and its own global random streams."""

import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Context
from pytest_rollout.randomness import borrowed_streams


class Snapshot:
    """An object as it was before any episode. Copies share network weights, and nothing else.

    Unlike `copy.deepcopy`, this also copies what a closure holds. No file is involved.
    """

    def __init__(self, original: object) -> None:
        self._weights: list[object] = []
        buffer = io.BytesIO()
        pickler = cloudpickle.Pickler(buffer)
        pickler.persistent_id = self._share
        try:
            pickler.dump(original)
        except (TypeError, pickle.PicklingError) as error:
            raise SetupError(
                f"Each episode needs its own copy of the policy, but copying failed ({error}). "
                "Subclass pytest_rollout.Policy, and keep each episode's state in context.memory."
            ) from error
        self._pickled = buffer.getvalue()

    def copy(self) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(self._pickled))
        unpickler.persistent_load = self._weights.__getitem__  # type: ignore[method-assign]
        return unpickler.load()

    def _share(self, value: object) -> int | None:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.nn.Parameter):
            return None
        self._weights.append(value)
        return len(self._weights) - 1


@contextmanager
def own_randomness(context: Context) -> Iterator[None]:
    """Inside, Python, NumPy and torch draw as if seeded with the episode's seed at its start."""
    saved = context.memory.get("random states", [])
    with borrowed_streams() as streams:
        for stream, state in zip(streams, saved, strict=False):
            stream.set(state)
        for stream in streams[len(saved) :]:
            stream.seed(context.seed)
        yield
        context.memory["random states"] = [stream.get() for stream in streams]
