"""The summary for a pull request or a CI job's page."""

import re
from collections.abc import Sequence

# An underscore inside a word, and a colon before a space, mean nothing to Markdown.
MARKUP = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")


def summary(results: Sequence[str], conclusion: Sequence[str]) -> str:
    """Task names are users' text, so they are escaped or fenced."""
    verdict, _, first = conclusion[0].partition(": ")
    bullets = "\n".join(f"- {escaped(line)}" for line in (first, *conclusion[1:]))
    body = "\n".join(results).strip()
    return f"## Rollout: {verdict}\n\n{bullets}\n" + (f"\n{fenced(body)}\n" if body else "")


def escaped(text: str) -> str:
    """On one line. As numeric references, its marks also start no mention, emoji or link."""
    return MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
