"""A hash of what a user's function or class does, which survives changes to comments and layout."""

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from logging import Logger
from pathlib import Path
from types import ModuleType
from typing import Any


def fingerprint(*definitions: Any, values: Iterable[object] = ()) -> str:
    """`values` are constants that reach the code by other ways than their names."""
    seen: set[object] = set()
    parts = [part for definition in definitions for part in _parts(definition, seen)]
    parts += [part for value in values for part in _literal(value)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    return hashlib.sha256(ast.unparse(ast.parse(path.read_bytes())).encode()).hexdigest()[:16]


def numbers_fingerprint(root: object) -> str:
    """Of the floats and arrays that an object holds. Ports, ids and paths differ harmlessly."""
    digest, seen, stack = hashlib.sha256(), {}, [root]
    while stack:
        value: Any = stack.pop()
        if isinstance(value, float):
            digest.update(value.hex().encode())
        elif id(value) in seen or isinstance(value, type | ModuleType | Logger):
            continue
        elif _is_array(value):
            array = value.detach().float().cpu().numpy() if hasattr(value, "detach") else value
            digest.update(b"" if array.dtype == object else array.tobytes())
        else:
            seen[id(value)] = value
            stack += _held_by(value)
    return digest.hexdigest()[:16]


def _held_by(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if inspect.isfunction(value):
        return [inspect.getclosurevars(value).nonlocals, value.__defaults__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    return (
        [value.__self__]
        if inspect.ismethod(value)
        else list(getattr(value, "__dict__", {}).values())
    )


def _is_array(value: object) -> bool:
    return (
        hasattr(type(value), "__array__") and hasattr(value, "dtype") and hasattr(value, "tolist")
    )


def _parts(definition: Any, seen: set[object]) -> Iterator[str]:
    """The body, then the constants it names and the helpers it uses from its own module."""
    definition = inspect.unwrap(definition)
    seen.add(definition)
    try:
        lines, names = (_class_body if inspect.isclass(definition) else _body)(definition)
    except (OSError, TypeError, SyntaxError):  # Compiled, typed at a prompt, or a stray lambda.
        yield definition.__qualname__
        return
    yield from lines
    if inspect.isfunction(definition):
        yield from _literal(definition.__defaults__)
        known = definition.__globals__ | dict(inspect.getclosurevars(definition).nonlocals)
    else:
        known = vars(sys.modules[definition.__module__])
    for value in (known[name] for name in sorted(names & known.keys())):
        if not (inspect.isfunction(value) or inspect.isclass(value)):
            yield from _literal(value)
        elif value.__module__ == definition.__module__ and value not in seen:
            yield from _parts(value, seen)


def _body(definition: Any) -> tuple[list[str], set[str]]:
    """Its statements without docstrings, and the names in them."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    body = tree.body if isinstance(tree, ast.FunctionDef | ast.ClassDef) else [tree]
    names = {node.id for line in body for node in ast.walk(line) if isinstance(node, ast.Name)}
    return list(map(ast.unparse, body)), names


# Finding a class parses its whole file. A function is not kept, since it may hold a network.
_class_body = lru_cache(_body)


def _literal(value: Any) -> Iterator[str]:
    """Plain data only: other objects print their address, which differs from run to run."""
    with suppress(ValueError, SyntaxError):
        plain = ast.literal_eval(repr(value.tolist() if _is_array(value) else value))
        yield repr(sorted(map(repr, plain)) if isinstance(plain, set) else plain)
