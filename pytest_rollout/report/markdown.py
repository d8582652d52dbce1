"""The summary for a pull request or a CI job's page."""

import re
from collections.abc import Sequence

# An underscore inside a word, and a colon before a space, mean nothing to Markdown.
MARKUP = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")


def summary(results: Sequence[str], conclusion: Sequence[str]) -> str:
    """Task names are users' text, so they are escaped or fenced."""
    verdict, _, first = conclusion[0].partition(": ")
    reasons = (" ".join(line.split()) for line in (first, *conclusion[1:]))
    # As numeric references, these also start no mention, emoji or link.
    bullets = "\n".join("- " + MARKUP.sub(lambda m: f"&#{ord(m[0])};", line) for line in reasons)
    body = "\n".join(results).strip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"## Rollout: {verdict}\n\n{bullets}\n" + (
        f"\n{fence}text\n{body}\n{fence}\n" if body else ""
    )
