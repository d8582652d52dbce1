"""The commands that a report offers, quoted for a POSIX shell."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pytest_rollout.errors import SetupError
from pytest_rollout.records.paths import project_root, short
from pytest_rollout.records.protocol import REFERENCE, Arm, Task
from pytest_rollout.records.videos import episode_command
from pytest_rollout.report.page.subject import Subject

OPTIONS: dict[Arm, str] = {"candidate": "policy", "baseline": "baseline"}


def rerun(subject: Subject, task: Task, seed: int) -> str | None:
    """Simulates one seed again, with each policy that can be opened."""
    if subject.run.source or not task.file:
        return None
    options = _options(subject, [task])
    arms: list[Arm] = ["candidate", "baseline"]
    if options.get("baseline") == "none" or "baseline" not in task.policies:
        arms.remove("baseline")
    return _pytest(
        [f"{_file(subject, task.file)}::{_item(task, seed, arm)}" for arm in arms], options
    )


def on_episode(subject: Subject, verb: str, task: Task, seed: int, *more: str) -> str | None:
    folder = subject.folders.get("candidate")
    return episode_command(verb, folder, task, seed, *more) if folder else None


def reproduction(subject: Subject) -> Iterator[tuple[str, str]]:
    """Each step, and its command."""
    protocol = subject.run.protocol
    named = dict.fromkeys(task.file for task in protocol.tasks if task.file)
    if files := [_file(subject, file) for file in named]:
        if (code := protocol.runtime.get("code", "unknown")) != "unknown":
            yield "Check out the code", shlex.join(["git", "checkout", code.removesuffix("-dirty")])
        options = _options(subject, protocol.tasks)
        if stored := _stored_baseline(protocol.tasks):
            options["baseline"] = stored
        if protocol.shard:
            options["shard"] = "{}/{}".format(*protocol.shard)
        yield "Run the suite again", _pytest(files, options)
    folder = subject.folders.get("candidate")
    if command := subject.command or (folder and ["rollout", "report", str(short(folder))]):
        yield "Write this report again, with no new rollouts", shlex.join(command)


def unnamed_policies(subject: Subject) -> list[str]:
    """The options that the commands lack, because the run did not record their values."""
    if subject.run.source or "options" in subject.run.protocol.runtime:
        return []
    options = _options(subject, subject.tasks)
    return [f"--rollout-{OPTIONS[arm]}" for arm in subject.arms if OPTIONS[arm] not in options]


def _file(subject: Subject, file: str) -> str:
    """From here, like the commands' other paths. The record names it from pytest's root."""
    if folder := subject.folders.get("candidate"):
        with suppress(SetupError):
            return str(short(project_root(folder, [file]) / file))
    return file


def _item(task: Task, seed: int, arm: Arm) -> str:
    parts = [f"seed{seed:05d}", task.condition, arm]
    case = "-".join(part for part in parts if part not in (REFERENCE, "candidate"))
    test = task.name.removeprefix(f"{task.file}::")
    return f"{test[:-1]}-{case}]" if "[" in test else f"{test}[{case}]"


def _options(subject: Subject, tasks: Sequence[Task]) -> dict[str, object]:
    """Those that the run was given or, in a record without them, those that can be told."""
    given = subject.run.protocol.runtime.get("options")
    options = dict(given) if given is not None else dict(_named_policies(tasks))
    if _stored_baseline(tasks):
        options["baseline"] = "none"
    elif not any(task.paired for task in tasks) and options.get("baseline") != "none":
        options.pop("baseline", None)
    seeds = {task.seeds for task in tasks}
    has_grown = any(task.seeds != task.first_look for task in tasks)
    if len(seeds) == 1 and (given is None or "seeds" in given or has_grown):
        options["seeds"] = seeds.pop()
    return options


def _named_policies(tasks: Sequence[Task]) -> Iterator[tuple[str, str]]:
    """A checkpoint's or a demo's name opens it again. The name of other policies does not."""
    for arm, option in OPTIONS.items():
        policies = [task.policies[arm] for task in tasks if arm in task.policies]
        names = {policy["name"] for policy in policies}
        if len(names) == 1 and ("weights" in policies[0] or min(names).startswith("demo:")):
            yield option, names.pop()


def _stored_baseline(tasks: Sequence[Task]) -> str | None:
    found = (task.policies.get("baseline", {}).get("stored_in") for task in tasks)
    return next(filter(None, found), None)


def _pytest(selection: Sequence[str], options: dict[str, object]) -> str:
    flags = (
        f"--rollout-{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    )
    return shlex.join(["pytest", *selection, *flags])
