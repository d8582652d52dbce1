"""report.html, one page that opens offline, and report.md, which says the same."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision
from pytest_rollout.records.run import Run
from pytest_rollout.records.store import replacing
from pytest_rollout.report.page.conclusion import Conclusion
from pytest_rollout.report.page.render import evidence, render
from pytest_rollout.report.page.subject import Subject

HTML_FILE = "report.html"
MARKDOWN_FILE = "report.md"
SIGNATURE = b'<meta name="generator" content="pytest-rollout">'
WITHDRAWN = "# No report\n\nThe run has changed. Write this again with `rollout report`.\n\n"
WAIT_SECONDS = 120


def write_report(run: Run, decision: Decision, folder: Path) -> list[str]:
    """Write a stored run's report beside it. Never raises, and returns lines for the user."""
    try:
        return publish(Subject.stored(run, decision, folder), folder)
    except Exception as error:  # Whatever it was, the run and its verdict stand.
        with suppress(OSError):
            withdraw(folder)
        cause = error if isinstance(error, SetupError) else repr(error)
        return [f"The report was not written; `rollout report` tries again. {cause}"]


def publish(subject: Subject, out: Path) -> list[str]:
    out, page = out.resolve(), out / HTML_FILE
    try:
        out.mkdir(parents=True, exist_ok=True)
        # Labels are read under the lock, so the last writer's page has them all.
        with FileLock(out / ".report.lock", timeout=WAIT_SECONDS):
            if page.exists() and not _is_ours(page):
                raise SetupError(f"{page} is another tool's. Move it, or give another --out.")
            conclusion = Conclusion.read(out / MARKDOWN_FILE).about(evidence(subject))
            html, markdown, problems = render(subject, out, conclusion)
            with replacing(page) as partial:
                partial.write_text(html, encoding="utf-8")
            return problems + conclusion.write_under(markdown)
    except OSError as error:
        cause = error.strerror or "another command is still writing there"
        raise SetupError(f"Cannot write to {out}: {cause}. Give another --out.") from error


def withdraw(folder: Path) -> None:
    """Take away a report whose verdict may no longer be the run's, but not the user's words."""
    if (page := folder / HTML_FILE).exists() and _is_ours(page):
        page.unlink()
    if (conclusion := Conclusion.read(folder / MARKDOWN_FILE)).evidence:
        conclusion.write_under(WITHDRAWN)


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        return SIGNATURE in file.read(1024)
