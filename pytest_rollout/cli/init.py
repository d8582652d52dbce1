from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

CONFIGURATION_FILES = ("pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")


def init(
    folder: Annotated[Path, typer.Argument(help="The project's folder")] = Path(),
    template: Annotated[
        Literal["gate", "study", "push"],
        typer.Option(
            help="gate: ship or hold against a baseline. study: five seeds under the reference "
            "and one shift, report only. push: a task and a policy of your own."
        ),
    ] = "gate",
) -> None:
    """Write a runnable suite into FOLDER/eval_suites. Nothing is overwritten."""
    suite = folder / "eval_suites" / f"test_{template}.py"
    if suite.exists():
        raise typer.BadParameter(f"{suite} already exists. Move it, or choose another folder.")
    suite.parent.mkdir(parents=True, exist_ok=True)
    suite.write_bytes((files(__package__) / "templates" / f"{template}.py").read_bytes())
    typer.echo(f"Wrote {suite}")

    policies = {"gate": ["demo:trained", "demo:early"], "study": ["demo:trained"], "push": []}
    options = dict(zip(("policy", "baseline"), policies[template], strict=False))
    if options and not any((folder / name).exists() for name in CONFIGURATION_FILES):
        keys = "".join(f'rollout_{key} = "{value}"\n' for key, value in options.items())
        (folder / "pyproject.toml").write_text(f"[tool.pytest]\n{keys}", encoding="utf-8")
        typer.echo(f"Wrote {folder / 'pyproject.toml'}; name your own checkpoints there")
        options = {}
    flags = "".join(f" --rollout-{key} {value}" for key, value in options.items())
    typer.echo(f"Next: pytest {suite.parent}/{flags}")
