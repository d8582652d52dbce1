"""An episode's member of `states.npz`: its states and then its last action, as two `.npy` arrays.

`numpy.load` gives the first alone, which is what the episode's `trajectory` is the hash of.
"""

import base64
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.records.folder import STATES_FILE, Entry

UNREADABLE = (OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)


def pack(states: NDArray[Any], actions: NDArray[Any]) -> str:
    """As an `Entry` carries it."""
    arrays = (states, *actions[-1:])
    member = b"".join(_header(array.dtype, array.shape) + array.tobytes() for array in arrays)
    return base64.b64encode(member).decode()


@lru_cache(maxsize=4096)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """Formatting one takes `numpy.save` longer than all else, and episodes share their shapes."""
    header = io.BytesIO()
    described = np.lib.format.header_data_from_array_1_0(np.empty(shape, dtype))
    np.lib.format.write_array_header_1_0(header, described)
    return header.getvalue()


def unpack(member: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The states, and the last action if there is one."""
    content = base64.b64decode(member)
    file = io.BytesIO(content)
    return np.load(file), np.load(file) if file.tell() < len(content) else None


def stored_entries(folder: Path, rows: Iterable[Mapping[str, Any]]) -> Iterator[Entry]:
    """Those of `rows` whose states the folder has. A `run.json` is often kept without them."""
    with suppress(*UNREADABLE), zipfile.ZipFile(folder / STATES_FILE) as archive:
        for row in rows:
            with suppress(*UNREADABLE):
                member = archive.read(f"{row['trajectory']}.npy")
                yield Entry(dict(row), base64.b64encode(member).decode(), is_repeat=False)
