"""The global random streams of Python, NumPy and torch."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np


class Stream(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], Any]
    seed: Callable[[int], Any]


@contextmanager
def borrowed_streams() -> Iterator[list[Stream]]:
    """Whatever is drawn or seeded inside, the streams go on afterwards from where they were."""
    streams = [
        Stream(random.getstate, random.setstate, random.seed),
        Stream(np.random.get_state, np.random.set_state, np.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        generators = [torch.default_generator, *torch.cuda.default_generators]
        streams += [Stream(each.get_state, each.set_state, each.manual_seed) for each in generators]
    before = [stream.get() for stream in streams]
    try:
        yield streams
    finally:
        for stream, state in zip(streams, before, strict=True):
            stream.set(state)
