"""A hash of what a user's function or class does, which survives changes to comments and layout."""

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def fingerprint(*definitions: Any) -> str:
    seen: set[object] = set()
    parts = [part for definition in definitions for part in _parts(definition, seen)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _parts(definition: Any, seen: set[object]) -> Iterator[str]:
    """The body, then the constants it names and the helpers it uses from its own module."""
    definition = inspect.unwrap(definition)
    seen.add(definition)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]
    except (OSError, TypeError, SyntaxError):  # Compiled, typed at a prompt, or a stray lambda.
        yield definition.__qualname__
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    body = tree.body if isinstance(tree, ast.FunctionDef | ast.ClassDef) else [tree]
    yield from map(ast.unparse, body)
    if inspect.isfunction(definition):
        yield from _literal(definition.__defaults__)
        known = definition.__globals__ | dict(inspect.getclosurevars(definition).nonlocals)
    else:
        known = vars(sys.modules[definition.__module__])
    names = {node.id for line in body for node in ast.walk(line) if isinstance(node, ast.Name)}
    for value in (known[name] for name in sorted(names & known.keys())):
        if not (inspect.isfunction(value) or inspect.isclass(value)):
            yield from _literal(value)
        elif value.__module__ == definition.__module__ and value not in seen:
            yield from _parts(value, seen)


def _literal(value: object) -> Iterator[str]:
    """Plain data only: other objects print their address, which differs from run to run."""
    with suppress(ValueError, SyntaxError):
        plain = ast.literal_eval(repr(value))
        yield repr(sorted(map(repr, plain)) if isinstance(plain, set) else plain)
