"""A hash of what a test's body demands, which survives changes to comments and layout."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any


def fingerprint(function: Callable[..., Any]) -> str:
    return hashlib.sha256("\n".join(_parts(function, set())).encode()).hexdigest()[:16]


def _parts(function: Callable[..., Any], seen: set[object]) -> Iterator[str]:
    """The body, then the constants it names and the helpers it calls from its own module."""
    function = inspect.unwrap(function)
    seen.add(function)
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    body = [definition]
    if isinstance(definition, ast.FunctionDef):
        body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    yield from map(ast.unparse, body)
    yield from _literal(function.__defaults__)
    known = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    names = {node.id for line in body for node in ast.walk(line) if isinstance(node, ast.Name)}
    for value in (known[name] for name in sorted(names & known.keys())):
        if not inspect.isfunction(value):
            yield from _literal(value)
        elif value.__module__ == function.__module__ and value not in seen:
            yield from _parts(value, seen)


def _literal(value: object) -> Iterator[str]:
    """Plain data only: other objects print their address, which differs from run to run."""
    with suppress(ValueError, SyntaxError):
        plain = ast.literal_eval(repr(value))
        yield repr(sorted(map(repr, plain)) if isinstance(plain, set) else plain)
