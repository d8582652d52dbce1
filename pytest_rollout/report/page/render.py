"""Fills the templates. Both escape every value, since names and notes are users' text."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.report import markdown, terminal
from pytest_rollout.report.page import chain, commands, failures, grids, rates
from pytest_rollout.report.page.board import boards, flip_counts
from pytest_rollout.report.page.cards import Cards
from pytest_rollout.report.page.conclusion import HEADINGS, Conclusion
from pytest_rollout.report.page.subject import Subject
from pytest_rollout.text import count, number_list, percent, points

MOST_CARDS = 30
MOST_LINES = 500
MOST_GROUPS = 20


def render(subject: Subject, out: Path, conclusion: Conclusion) -> tuple[str, str, list[str]]:
    """The HTML, the Markdown down to the user's own part, and what could not be included."""
    problems: list[str] = []
    run, cards, links = subject.run, Cards(subject, out, problems), chain.links(subject)
    shown, lines = list(boards(subject)), list(rates.lines(subject))
    context = {
        "subject": subject,
        **_head(subject),
        "versions": list(rates.version_lines(subject))[-MOST_LINES:],
        "differences": rates.differences(subject),
        "lines": _within_room(lines),
        "all_lines": len(lines),
        "interval": "95% sequential" if run.protocol.plan.stop_early else "95% Wilson",
        "boards": shown,
        "grids": grids.grids(shown, cards),
        "any_seed": grids.ANY_SEED,
        "cards": [each for each in cards.most_telling(shown, MOST_CARDS) if each.has_details],
        "most_cards": MOST_CARDS,
        "flips": flip_counts(shown),
        "is_paired": any(board.other for board in shown),
        "repeats": list(terminal.repeat_lines(run, subject.tasks)),
        "groups": list(failures.groups(subject)),
        "is_derived": any(run.episodes["stage"]) or any(run.episodes["category"]),
        "most_groups": MOST_GROUPS,
        "labelled": list(cards.labelled(shown)),
        "chain": links,
        "gaps": [link.name for link in links if link.gaps],
        "claim": chain.claim(subject, links),
        "limits": list(chain.limits(subject, links)),
        "steps": list(commands.reproduction(subject)),
        "unnamed": commands.unnamed_policies(subject),
        "own": conclusion.parts,
        "headings": HEADINGS,
        "problems": problems,
    }
    html, text = (_template(name).render(context) for name in ("report.html", "report.md"))
    return _encodable(html), _encodable(text), problems


def evidence(subject: Subject) -> str:
    """A few words that change whenever the verdict or an outcome does."""
    outcomes = subject.run.episodes["success"]
    digest = hashlib.sha256(outcomes.tobytes()).hexdigest()[:6]
    verdict = subject.decision.verdict or "no verdict"
    return f"{verdict} on {count(len(outcomes), 'episode')}, {digest}"


def _head(subject: Subject) -> dict[str, Any]:
    run, decision = subject.run, subject.decision
    first, *reasons = terminal.conclusion(decision)
    verdict, _, reason = first.partition(": ")
    if run.source and decision.verdict is None:
        reason = "These are the results of one version. To judge it, give a baseline or --min-rate."
    has_failed = subject.exit_code or any(map(subject.breaks_its_rule, subject.tasks))
    is_overruled = bool(has_failed) and decision.verdict in (Verdict.SHIP, None)
    return {
        "verdict": verdict,
        "reason": reason,
        "reasons": reasons,
        "is_overruled": is_overruled,
        "question": list(terminal.question_lines(run)) if decision.gates else [],
        "policies": {
            a: text for a in subject.arms if (text := terminal.policy_names(subject.tasks, a))
        },
    }


def _within_room(lines: list[rates.Line]) -> list[rates.Line]:
    if len(lines) <= MOST_LINES:
        return lines
    tasks = (line for line in lines if not line.is_variant)
    return sorted(tasks, key=lambda line: not line.is_alarming)[:MOST_LINES]


def _encodable(text: str) -> str:
    """A file name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=name.endswith(".html"),
        finalize=None if name.endswith(".html") else _as_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "counted": count,
        "percent": percent,
        "points": points,
        "number_list": number_list,
        "shell": lambda text: Markup(markdown.fenced(text, "sh")),
    }
    return environment.get_template(name)


def _as_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else markdown.escaped(str(value))
