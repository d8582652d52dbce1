"""What a single run would have left behind, made from its shards."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records import shards
from pytest_rollout.records.folder import RunFolder
from pytest_rollout.records.protocol import Protocol
from pytest_rollout.records.run import NO_EPISODES, Run
from pytest_rollout.records.store import RUN_FILE, read_run
from pytest_rollout.records.videos import VIDEO_FOLDER
from pytest_rollout.report import junit
from pytest_rollout.report.page import HTML_FILE
from pytest_rollout.report.publish import XML_FILE, Outcome


def publish_merge(paths: Sequence[Path], folder: RunFolder, xml: Path | None) -> Outcome:
    """Shards that do not fit together also get a record and an XML, which say INVALID."""
    try:
        parts = [(str(path), read_run(path)) for path in paths]
        run = shards.merge(parts)
        codes = {path: part.exit_code for path, (_, part) in zip(paths, parts, strict=True)}
        if unfinished := [str(p) for p in paths if codes[p] > 1 or not (p / XML_FILE).exists()]:
            raise SetupError(
                *run.problems, f"These shards did not finish: {', '.join(unfinished)}. Resume them."
            )
        outcome = Outcome.of(run, max(codes.values()))
    except SetupError as error:
        outcome, paths = Outcome.of(Run(Protocol(), NO_EPISODES, problems=[str(error)]), 0), []
    if outcome.decision.verdict is Verdict.COLLECT_MORE:
        outcome.conclusion.append("Resume each shard with twice the seeds, and merge again.")
    for path in paths:
        with suppress(OSError):  # A shard may have no clips, and `rollout replay` can draw any.
            shutil.copytree(path / VIDEO_FOLDER, folder.path / VIDEO_FOLDER, dirs_exist_ok=True)
    outcome.store(folder, paths)
    junit.join([path / XML_FILE for path in paths], folder.path / XML_FILE)
    junit.add_verdict(
        folder.path / XML_FILE, outcome.decision, outcome.results + outcome.conclusion
    )
    if xml:
        xml.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder.path / XML_FILE, xml)
    outcome.conclusion.append(f"Record: {folder.path / RUN_FILE}")
    if (folder.path / HTML_FILE).exists():
        outcome.conclusion.append(f"Report: {folder.path / HTML_FILE}")
    folder.release()
    return outcome
