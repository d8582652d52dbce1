"""Runs each guide's commands as they are printed, in an empty folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from results import eval_info, rollout, write

from pytest_rollout import demo

pytestmark = pytest.mark.usefixtures("here")
ROOT = Path(__file__).parent.parent


def follow(guide, **environment):
    """Each command must exit 0, or as its comment says. Returns all that they printed."""
    text, printed = (ROOT / "docs/guides" / guide).read_text(), ""
    for line in "".join(re.findall(r"```sh\n(.*?) *```", text, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == int(line.partition("# exits")[2] or 0), done.stdout
        printed += done.stdout
    return printed


@pytest.mark.simulator
def test_gating_pull_requests():
    shutil.copytree(demo.FOLDER / "checkpoints/trained", "checkpoints/candidate")
    shutil.copytree(demo.FOLDER / "checkpoints/early", "checkpoints/released")
    shutil.copytree(demo.FOLDER / "dataset", "dataset")
    printed = follow("pull-requests.md", PYTEST_ADDOPTS="--rollout-video=none")
    assert "SHIP: The candidate is shown to be no more than 10 pp worse" in printed
    assert "pytest eval_suites/" in Path(".github/workflows/rollout.yml").read_text()


@pytest.mark.simulator
def test_adding_a_task():
    printed = follow("own-task.md", PYTEST_ADDOPTS="--rollout-video=none")
    assert re.search(r"test_cube_reaches_mark +1[456]/16", printed)


@pytest.mark.simulator
def test_finding_out_why_it_held():
    follow("why-it-held.md")
    assert "closed early" in Path("rollout-results/latest/report.html").read_text()
    assert len(list(Path("rollout-results/latest/videos").glob("*.mp4"))) >= 3
    assert '"seed"' in Path("rollout-cases.json").read_text()


def test_choosing_among_checkpoints():
    rates = {"released": 30, "step-20000": 15, "step-40000": 33, "step-60000": 42}
    for name, rate in rates.items():
        outcomes = "".join(str(int(place * 7 % 50 < rate)) for place in range(50))
        write(f"outputs/eval/{name}/eval_info.json", eval_info({0: outcomes, 1: outcomes}))
    assert "It was the best of 3" in follow("choosing.md")


def test_init_adds_to_a_project_and_changes_nothing_in_it():
    write("pyproject.toml", '[project]\nname = "arm"')
    assert rollout("init", "--policy", 'runs/"a"').stdout.endswith("Next: pytest eval_suites/\n")
    configured = Path("pyproject.toml").read_text()
    assert tomllib.loads(configured) == {
        "project": {"name": "arm"},
        "tool": {"pytest": {"rollout_policy": 'runs/"a"'}},
    }
    assert rollout("init").exit_code == 2
    assert "--rollout-policy=demo:trained" in rollout("init", "--template", "study").stdout
    assert Path("pyproject.toml").read_text() == configured


def test_every_link_in_the_docs_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{page.name} links to {file}#{anchor}"
