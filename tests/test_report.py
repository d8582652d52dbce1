"""What the reports say, the commands that they offer, and what they keep."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from reports import WORSE, detailed_run, rollout, store, written

from pytest_rollout.records.labels import Label, add_label, read_labels
from pytest_rollout.records.videos import video_path
from pytest_rollout.report import page

SUITE = """
from pytest_rollout import Shift

class TestReach:
    @pytest.mark.parametrize("limit", ["it's $HOME"])
    @pytest.mark.rollout(seeds=2, conditions={"heavy": Shift(mass=(2, 3))})
    def test_fast(self, episode, limit):
        pass

@pytest.mark.rollout(seeds=2, baseline=False, gate=False)
def test_alone(episode):
    pass
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store(detailed_run(WORSE), tmp_path / "run")
    return tmp_path / "run"


def markdown(folder):
    return (folder / "report.md").read_text()


def commands(text, program):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith(f"{program} ")]


def test_it_says_what_the_terminal_says(tmp_path):
    outcome = store(detailed_run(WORSE), tmp_path)
    text = markdown(tmp_path)
    assert text.startswith(f"# HOLD\n\n- {outcome.decision.reasons[0]}\n")
    assert "3/16 19% [7, 43]  14/16 88% [64, 97]" in "\n".join(outcome.results)
    assert "| task0 | 14/16, 88% (64 to 97) | 3/16, 19% (7 to 43) |" in text
    assert "Broke in task0, against the baseline: seeds 1001-1012" in text
    stages = "| start | 0 | 0 |\n| reached | 0 | 13 |\n| grasped | 0 | 0 |\n| lifted | 2 | 0 |"
    assert stages in text
    assert "| failed grasp | 0 | 13 |\n| dropped | 2 | 0 |" in text


def test_its_commands_all_run_from_one_folder_when_pytests_root_is_another(tmp_path, here):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_it.py").touch()
    store(detailed_run(WORSE), tmp_path / "suite/run")
    text = markdown(tmp_path / "suite/run")
    assert {each[0].partition("::")[0] for each in commands(text, "pytest")} == {"suite/test_it.py"}
    assert {each[1] for each in commands(text, "rollout")} == {"suite/run"}


def test_its_commands_reach_the_seeds_that_a_resume_added(tmp_path):
    run = detailed_run(WORSE)
    tasks = [task.model_copy(update={"first_look": 8}) for task in run.protocol.tasks]
    protocol = run.protocol.model_copy(update={"tasks": tasks, "runtime": {"options": {}}})
    store(replace(run, protocol=protocol), tmp_path)
    assert {each[-1] for each in commands(markdown(tmp_path), "pytest")} == {"--rollout-seeds=16"}


def test_its_commands_rerun_just_those_episodes_and_the_whole_suite(project):
    project.suite(SUITE)
    options = "--rollout-policy=toy:half", "--rollout-seeds=4", "--rollout-out=my run"
    first = project.run(*options, policy=None, baseline="toy:perfect")
    assert "Report: my run/report.html" in first.text
    text = markdown(project.path / "my run")
    *reruns, whole = commands(text, "pytest")
    fast = "TestReach::test_fast[it's $HOME]"
    for mark, expected in {
        "seed01003-heavy]": {(fast, "heavy", "candidate", 1003), (fast, "heavy", "baseline", 1003)},
        "alone[seed01003]": {("test_alone", "reference", "candidate", 1003)},
    }.items():
        episodes = project.rerun(*next(each for each in reruns if mark in each[0])).episodes
        assert {(e["task"], e["condition"], e["arm"], e["seed"]) for e in episodes} == expected
        assert all(e["success"] == (e["arm"] == "baseline") for e in episodes)
    stored = json.loads((project.path / "my run/run.json").read_text())
    assert project.rerun(*whole).episodes == stored["episodes"]
    assert ["replay", "my run", "--seed", "1001", "--task", fast] in commands(text, "rollout")
    assert "the same starts, but shift.mass was 1.0 and is now &#91;2.0, 3.0&#93;" in text
    assert "training data is unknown" in text
    assert "Missing evidence weakens that: environment, dataset, rollouts." in text


def test_two_runs_show_each_one_s_clips_and_labels_and_keep_their_own_reports(project):
    project.suite("@pytest.mark.rollout(seeds=12, min_rate=0.1)\ndef test_it(episode): pass")
    for name, policy in (("old", "toy:perfect"), ("new", "toy:half")):
        project.run(f"--rollout-out={name}", policy=policy)
    clip = video_path(project.path / "old", "test_it", 1003)
    clip.parent.mkdir(exist_ok=True)
    clip.touch()
    rollout("label", "old", "--seed=1003", "lucky")
    found = written("old", "new/run.json")
    text = Path(found["markdown"]).read_text()
    assert (
        found["verdict"] == json.loads(rollout("compare", "old", "new", "--json").stdout)["verdict"]
    )
    assert f"[Video](../../old/videos/{clip.name}). From the baseline's run" in text
    assert "- Baseline: succeeded. Label: lucky\n- Candidate: timeout after 1 s\n" in text
    refused = rollout("report", "old", "new", "--out=new")
    assert (refused.exit_code, "holds a run" in refused.stdout) == (12, True)
    assert written("new", "--min-rate=0.9")["verdict"] == "HOLD"
    assert markdown(project.path / "new").startswith("# SHIP\n")


def test_a_merged_run_has_its_shards_clips(project):
    project.suite("@pytest.mark.rollout(seeds=4, min_rate=0.9)\ndef test_it(episode): pass")
    for part in (1, 2):
        project.run(f"--rollout-shard={part}/2", f"--rollout-out={part}", policy="toy:half")
    clip = video_path(project.path / "2", "test_it", 1003)
    clip.parent.mkdir(exist_ok=True)
    clip.touch()
    assert "--rollout-shard=2/2" in markdown(project.path / "2")
    assert "Report: all/report.html" in rollout("merge", "1", "2", "--out=all").stdout
    assert f"[Video](videos/{clip.name})" in markdown(project.path / "all")
    assert "--rollout-shard" not in markdown(project.path / "all")


def test_a_ship_beside_a_failed_test_is_not_shown_as_green(tmp_path):
    store(detailed_run("+" * 64), tmp_path, tests_exit_code=1)
    rollout("report", tmp_path)
    assert markdown(tmp_path).startswith("# SHIP, but the run failed")
    assert "That the candidate is better than the baseline" in markdown(tmp_path)


def test_a_broken_run_shows_no_rates_and_claims_nothing(tmp_path):
    store(replace(detailed_run("+" * 64), problems=["The camera is missing."]), tmp_path)
    assert rollout("report", tmp_path).exit_code == 12
    assert "supports no claim" in markdown(tmp_path)
    assert "64/64" not in markdown(tmp_path) + (tmp_path / "report.html").read_text()


def test_a_report_that_fails_costs_neither_the_verdict_nor_the_conclusion(folder, monkeypatch):
    (folder / "report.md").write_text(markdown(folder) + "Mine.")
    monkeypatch.setattr(page, "render", lambda *_: 1 / 0)
    outcome = store(detailed_run("+" * 64), folder)
    assert outcome.exit_code == json.loads((folder / "run.json").read_text())["exit_code"] == 0
    assert "The report was not written" in outcome.conclusion[-1]
    assert not (folder / "report.html").exists()
    assert markdown(folder).startswith("# No report")
    assert markdown(folder).endswith("Mine.")


def test_another_tool_s_page_is_left_alone(folder):
    (folder / "report.html").write_text("<p>pytest-html")
    assert "another tool's" in store(detailed_run(WORSE), folder).conclusion[-1]
    assert (folder / "report.html").read_text() == "<p>pytest-html"


def test_a_conclusion_is_kept_shown_and_flagged_once_the_evidence_changes(folder):
    mine = markdown(folder).replace(
        "### What it does not\n", "### What it does not\nWet <b>fruit\n"
    )
    (folder / "report.md").write_text(mine)
    rollout("report", folder)
    assert markdown(folder).partition("<!--")[2] == mine.partition("<!--")[2]
    assert "Wet &lt;b&gt;fruit" in (folder / "report.html").read_text()
    for _ in range(2):
        store(detailed_run("+" * 64), folder)
    assert markdown(folder).count("written for earlier evidence: HOLD on 32 episodes") == 1
    assert "Wet <b>fruit" in markdown(folder)
    assert not list(folder.glob("*kept*"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: b"Mine\n" + text,
        lambda text: re.sub(b"<!--.*", b"", text),
        lambda t: t + b"\xe9",
    ],
    ids=["above the mark", "no mark", "not UTF-8"],
)
def test_other_edits_are_kept_in_a_copy(folder, edit):
    mine = edit((folder / "report.md").read_bytes())
    (folder / "report.md").write_bytes(mine)
    assert "report.kept-1.md" in rollout("report", folder).stdout
    assert (folder / "report.kept-1.md").read_bytes() == mine


def test_names_stay_text_in_markdown(tmp_path):
    name = "a|b <img> [x](y) ```\n# c"
    store(detailed_run(WORSE, names=[name]), tmp_path)
    prose = re.sub(r"(?s)````sh.*?````", "", markdown(tmp_path))
    assert not re.search(r"a\|b|<img|\[x\]|\n# c", prose)
    assert shlex.split(re.search(r"(?s)````sh\n(.*?)\npytest", markdown(tmp_path))[1])[-1] == name


def test_a_table_with_several_versions(folder):
    rows = (f"v{v},{seed},{int(seed < 30 - 10 * v)}" for v in range(3) for seed in range(30))
    Path("all.csv").write_text("\n".join(["version,seed,success", *rows]))
    overview = Path(written("all.csv")["markdown"]).read_text()
    assert overview.startswith("# No verdict\n")
    assert re.findall(r"\| (v\d) \| (\d+)/30", overview) == [
        ("v0", "30"),
        ("v1", "20"),
        ("v2", "10"),
    ]
    found = written("all.csv", "--baseline", "v0", "--candidate", "v2")
    text = Path(found["markdown"]).read_text()
    assert (found["verdict"], "seeds 10-29" in text) == ("HOLD", True)
    assert "If the files are right" in text
    assert "No hash identifies the candidate" in text
    assert not commands(text, "pytest")
    assert written(*commands(text, "rollout")[0][1:]) == found


def test_totals_are_not_drawn_as_episodes(folder):
    Path("totals.csv").write_text("version,successes,episodes\nbaseline,40,50\ncandidate,20,50\n")
    html = Path(written("totals.csv")["html"]).read_text()
    assert "20/50" in html
    assert "only totals" in html
    assert 'id="seeds"' not in html


def test_a_label_is_stored_apart_and_shown_beside_the_derived_category(folder):
    record = (folder / "run.json").read_bytes()
    rollout("label", folder, "--seed=1001", "slipped")
    rollout("label", folder, "--seed=1001", "closed early", "--note=Two | cm short", "--by=lab")
    row = "| failed grasp, last stage: reached | closed early: Two &#124; cm short (lab) |"
    assert row in markdown(folder)
    assert "slipped" not in markdown(folder)
    rollout("label", folder, "--seed=1001", "--remove")
    assert "closed early" not in markdown(folder)
    stored = json.loads((folder / "labels.json").read_text())
    assert stored["format"] == "pytest-rollout.labels/1"
    assert [each["label"] for each in stored["labels"]] == ["slipped", "closed early", None]
    assert (folder / "run.json").read_bytes() == record


def test_a_label_does_not_pass_to_another_episode_of_its_seed(folder):
    row = next(detailed_run(WORSE).episodes.rows())
    add_label(folder, Label.on(row | {"trajectory": "an earlier one"}, "wobbled"))
    rollout("report", folder)
    assert "wobbled" not in markdown(folder)


def test_labels_that_are_written_at_once_are_all_kept(folder):
    labels = [Label.on(row, "seen") for row in detailed_run(WORSE).episodes.rows()][:12]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda label: add_label(folder, label), labels))
    assert set(read_labels(folder)) == set(labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seed=7", "x"], "no seed 7"),
        (["--seed=1001", "x"], "Give --task one of: task0, task1"),
        (["--seed=1001", "--task=task0", " "], "at least 1 character"),
        (["--seed=1001", "--task=task0", "--arm=baseline", "x"], "It has no episodes"),
    ],
)
def test_a_label_that_fits_no_one_episode_is_refused(tmp_path, arguments, message):
    store(detailed_run(WORSE, WORSE, paired=False, min_rate=0.5), tmp_path)
    result = rollout("label", tmp_path, *arguments)
    assert (result.exit_code, message in result.stdout) == (12, True)
    assert not (tmp_path / "labels.json").exists()


def test_labels_of_a_newer_format_are_never_overwritten(folder):
    newer = '{"format": "pytest-rollout.labels/2", "labels": []}'
    (folder / "labels.json").write_text(newer)
    assert rollout("label", folder, "--seed=1001", "x").exit_code == 12
    assert (folder / "labels.json").read_text() == newer
    assert rollout("report", folder).exit_code == 0
    assert "if a newer version wrote it" in markdown(folder)
