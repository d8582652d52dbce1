"""Lets numba find the render passes that it has compiled before, which saves a process 6 seconds.

numba files a closure under a pickle of its cells. In Genesis 1.7 two passes close over a compiled
helper, whose pickle holds a random id. So every process would compile and store them again.
"""

import inspect
from functools import cache
from typing import Any
from unittest.mock import patch

from genesis.ext.pyrender.jit_render import JITRenderer
from numba.core import serialize
from numba.core.dispatcher import Dispatcher


@cache
def reuse_render_passes() -> None:
    with_lasting_keys = patch("numba.core.caching.dumps", _dumps, create=True)
    JITRenderer.gen_func_ptr = with_lasting_keys(JITRenderer.gen_func_ptr)


def _dumps(value: object) -> Any:
    return serialize.dumps(tuple(map(_named, value)) if isinstance(value, tuple) else value)


def _named(cell: Any) -> object:
    """A name is enough for the code, since numba drops the cache of a file that has changed."""
    if not isinstance(cell, Dispatcher):
        return cell
    return cell.py_func.__qualname__, inspect.getclosurevars(cell.py_func).nonlocals
