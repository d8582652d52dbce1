import json
import shlex
import tomllib
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

OTHER_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
DEMO_POLICIES = {
    "gate": {"policy": "demo:trained", "baseline": "demo:early"},
    "study": {"policy": "demo:trained"},
    "push": {},
}


def init(
    folder: Annotated[Path, typer.Argument(help="The project's folder")] = Path(),
    template: Annotated[
        Literal["gate", "study", "push"],
        typer.Option(
            help="gate: ship or hold against a baseline. study: five seeds under the reference "
            "and one shift, report only. push: a task and a policy of your own."
        ),
    ] = "gate",
    policy: Annotated[str | None, typer.Option(help="The candidate (default: a demo)")] = None,
    baseline: Annotated[str | None, typer.Option(help="The last release, to compare with")] = None,
    github: Annotated[
        bool, typer.Option("--github", help="Also gate each pull request, with GitHub Actions")
    ] = False,
) -> None:
    """Write a runnable suite into FOLDER/eval_suites. Nothing is overwritten."""
    suite = folder / "eval_suites" / f"test_{template}.py"
    copies = {suite: f"{template}.py"}
    if github:
        copies[folder / ".github" / "workflows" / "rollout.yml"] = "workflow.yml"
    if all(path.exists() for path in copies):
        raise typer.BadParameter(f"{suite} already exists. Move it, or choose another folder.")
    if template == "push" and policy:
        raise typer.BadParameter("The push suite brings its own policy. Leave out --policy.")
    # A checkpoint of the user's must not seem to have passed against the demo's baseline.
    options = {"policy": policy} if policy else dict(DEMO_POLICIES[template])
    options |= {"baseline": baseline} if baseline else {}
    try:
        for path, name in copies.items():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes((files(__package__) / "templates" / name).read_bytes())
                typer.echo(f"Wrote {path}")
        is_configured = not options or _configure(folder, options)
    except OSError as error:
        raise typer.BadParameter(f"Cannot write {error.filename}: {error.strerror}.") from error
    flags = [] if is_configured else [f"--rollout-{key}={value}" for key, value in options.items()]
    if flags:
        typer.echo(
            f"To save typing, add this to pytest's configuration:\n{_keys(options)}", nl=False
        )
    if github:
        typer.echo("The workflow installs requirements.txt, so list pytest-rollout[all] there.")
    typer.echo(f"Next: {shlex.join(['pytest', f'{suite.parent}/', *flags])}")


def _configure(folder: Path, options: dict[str, str]) -> bool:
    """Name the policies in pyproject.toml, unless pytest is already configured somewhere."""
    path = folder / "pyproject.toml"
    if any((folder / name).exists() for name in OTHER_CONFIGURATIONS):
        return False
    before = path.read_bytes() if path.exists() else b""
    added = ("\n" if before else "") + f"[tool.pytest]\n{_keys(options)}"
    with suppress(ValueError):
        if "pytest" not in tomllib.loads(before.decode()).get("tool", {}):
            tomllib.loads(before.decode() + added)  # An inline `tool` table takes no additions.
            with path.open("ab") as file:
                file.write(added.encode())
            typer.echo(f"Named the {' and the '.join(options)} in {path}")
            return True
    return False


def _keys(options: dict[str, str]) -> str:
    quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in options.items()}
    return "".join(f"rollout_{key} = {value}\n" for key, value in quoted.items())
