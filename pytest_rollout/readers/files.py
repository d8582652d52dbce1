"""Bytes, text and JSON, with one message for each way in which they cannot be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from pydantic import ValidationError
from pydantic_core import from_json

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.readers.reading import MAX_BYTES, check_size

LFS_POINTER = b"version https://git-lfs"


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_utf8(path: Path) -> bytes:
    """The file's text as UTF-8, from any encoding that Excel or PowerShell saves."""
    content = read_bytes(path)
    if content.startswith(LFS_POINTER):
        raise SetupError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    # Only these are told apart reliably in a short file, and no text is too odd to be a name.
    text = from_bytes(content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=9)
    if (best := text.best()) is None or "\0" in str(best):
        raise SetupError(f"{path} is not text that can be read. Save it as CSV UTF-8, or as xlsx.")
    if not str(best) or str(best).isspace():
        raise SetupError(f"{path} is empty. Check that the evaluation finished writing it.")
    return content if best.encoding == "ascii" else str(best).encode()


def parse_json(text: bytes | str, where: object) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "it nests more than 200 deep")
        raise SetupError(
            f"{where} is not whole JSON ({cause}). Check that it was written to the end."
        ) from error


def read_json(path: Path) -> Any:
    return parse_json(read_utf8(path), path)


@contextmanager
def expecting(kind: str, where: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise SetupError(
            f"{where} looks like {kind}, but is damaged ({first_complaint(error)}). Restore it."
        ) from error
