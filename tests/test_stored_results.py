"""`rollout compare`, `rollout release` and the Python API, on other tools' results."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from results import as_json, eval_info, first_eval_info, log, rollout, write
from runs import make_run

import pytest_rollout
from pytest_rollout.gates.decision import decide
from pytest_rollout.records.store import write_run

pytestmark = pytest.mark.usefixtures("here")
GOOD, BAD = "1" * 44 + "0" * 6, "0" * 50


@pytest.mark.parametrize(
    "tasks", [["+" * 60], ["+b+f-" * 8, "bb+-b" * 8], ["b" * 9 + "+" * 11] * 3]
)
@pytest.mark.parametrize("pairing", ["auto", "none"])
def test_a_table_gets_the_verdict_that_the_same_episodes_get_from_pytest(tasks, pairing):
    run = replace(make_run(*tasks), unpaired=pairing == "none")
    rows = [f"{r['arm']},{r['task']},{r['seed']},{r['success']}" for r in run.episodes.rows()]
    versions = pytest_rollout.read(write("t.csv", "\n".join(["version,task,seed,success", *rows])))
    found = pytest_rollout.compare(versions["baseline"], versions["candidate"], pairing=pairing)
    assert found.decision == decide(run)
    flags = ["--unpaired"] * run.unpaired
    assert rollout("compare", "t.csv", *flags).exit_code == found.verdict.exit_code


def test_a_collapsed_task_holds_while_the_average_stands():
    write("t.csv", log(a={"x": GOOD, "y": BAD}, b={"x": BAD, "y": GOOD}))
    assert "--baseline and --candidate" in rollout("compare", "t.csv").stdout
    found = as_json("compare", "t.csv", "--baseline", "a")
    assert [found[key] for key in ("verdict", "pairs", "broke", "fixed")] == ["HOLD", 100, 44, 44]


def test_different_tasks_are_invalid():
    files = write("a.json", eval_info({1: "1" * 60})), write("b.json", eval_info({5: "1" * 60}))
    result = rollout("compare", *files)
    assert (result.exit_code, "only the candidate has shelf/5" in result.stdout) == (12, True)
    assert rollout("compare", *files, "--allow", "task").exit_code == 0


def test_seedless_files_pair_only_on_request_and_that_is_recorded():
    files = write("a.json", eval_info({0: "1101"})), write("b.json", eval_info({0: "0111"}))
    assert not as_json("compare", *files)["paired"]
    found = as_json("compare", *files, "--pair-by-position")
    assert (found["paired"], found["broke"], found["fixed"]) == (True, 1, 1)
    assert "assumes that both met the same starts" in found["notices"][-1]


@pytest.mark.parametrize(
    ("candidate", "says"),
    [
        (eval_info({0: "1" * 30 + "0" * 30}), "sorted by outcome"),
        (eval_info({0: "10"}), "cannot match"),
        ({"per_task": [{"task_group": "shelf/0", "n_episodes": 60, "n_success": 9}]}, "Counts"),
    ],
)
def test_positions_that_mean_nothing_do_not_pair(candidate, says):
    files = write("a.json", eval_info({0: "1" * 31 + "0" * 29})), write("b.json", candidate)
    result = rollout("compare", *files, "--pair-by-position")
    assert (result.exit_code, says in result.stdout) == (12, True)


def test_other_seeds_are_unpaired_and_a_shorter_run_pairs_on_what_it_has():
    write("a.json", first_eval_info("1" * 40))
    assert not as_json("compare", "a.json", write("b.json", first_eval_info("1" * 40, 0)))["paired"]
    found = as_json("compare", "a.json", write("b.json", first_eval_info("1" * 20)))
    assert found["pairs"] == 20
    assert "20 episodes of the baseline" in found["notices"][-1]


def test_one_seed_with_another_object_is_no_pair():
    rows = [
        f"{v},x,{seed},{'cup' if (v, seed) == ('v2', 0) else 'can'},1"
        for v in ("v1", "v2")
        for seed in range(20)
    ]
    assert (
        as_json("release", write("t.csv", "\n".join(["version,task,seed,object,success", *rows])))[
            "pairs"
        ]
        == 19
    )


def test_a_candidate_whose_failures_went_missing_cannot_ship():
    write("t.csv", log(v1={"x": "1" * 99}, v2={"x": "11 " * 33}))
    result = rollout("release", "t.csv")
    assert (result.exit_code, "lacks seeds 1002, 1005" in result.stdout) == (12, True)


@pytest.mark.parametrize("options", [[], ["--unpaired"]])
def test_a_log_that_ends_before_the_baselines_seeds_do_cannot_ship_unless_that_is_meant(options):
    write("t.csv", log(v1={"x": "1" * 99}, v2={"x": "1" * 60}))
    result = rollout("release", "t.csv", *options)
    assert (result.exit_code, "lacks seeds 1060" in result.stdout) == (12, True)
    assert rollout("release", "t.csv", "--allow", "missing", *options).exit_code == 0


@pytest.mark.parametrize(("header", "code"), [({}, 12), ({"n_episodes": 60}, 0)])
def test_a_shorter_list_is_whole_if_it_states_its_length(header, code):
    rows = [{"task": "x", "seed": 1000 + place, "success": True} for place in range(60)]
    files = write("a.csv", log(v1={"x": "1" * 99})), write("b.json", header | {"results": rows})
    assert rollout("compare", *files).exit_code == code


def test_a_past_release_with_fewer_seeds_still_shows_what_it_broke():
    write("t.csv", log(v1={"x": "1" * 99}, v2={"x": "10" * 30}, v3={"x": "10" * 30}))
    said = rollout("release", "t.csv").stdout
    assert ("v1 -> v2" in said, "not judged" in said) == (True, False)


@pytest.mark.parametrize("names", [("old", "new"), ("new", "old")])
def test_a_short_log_is_not_routed_wherever_it_is_listed(names):
    outcomes = {"old": "10" * 50, "new": "1" * 60}
    files = [write(f"{name}.csv", log(**{name: {"x": outcomes[name]}})) for name in names]
    result = rollout("route", "build", *files, "--incumbent", "old")
    assert (result.exit_code, "lacks seeds 1060" in result.output) == (12, True)


def test_one_file_is_not_its_own_baseline_but_can_meet_a_floor():
    path = write("a.json", first_eval_info("1" * 60))
    assert rollout("compare", path, path).exit_code == 12
    assert rollout("compare", path).exit_code == 2
    assert rollout("compare", path, "--min-rate", 0.8).exit_code == 0


def test_release_answers_first_and_counts_what_the_average_hid():
    versions = {
        "v10": {"x": GOOD, "y": BAD, "z": GOOD},
        "v9": {"x": GOOD, "y": GOOD, "z": GOOD, "w": GOOD},
        "v2": {"x": BAD, "y": GOOD, "z": GOOD},
        "v1": {"x": GOOD, "y": BAD, "z": GOOD},
    }
    result = rollout("release", write("t.csv", log(**versions)))
    assert result.exit_code == 11
    assert result.stdout.startswith("Against v9, v10 broke y; dropped w.")
    assert "Of 2 earlier releases, 1 broke or dropped a skill, 1 of them while" in result.stdout
    found = as_json("release", "t.csv", "--candidate", "v9")
    assert (found["verdict"], found["baseline"], found["skills"]["added"]) == ("SHIP", "v2", ["w"])


def test_a_dropped_skill_alone_holds():
    assert (
        rollout("release", write("t.csv", log(a={"x": GOOD, "y": GOOD}, b={"x": GOOD}))).exit_code
        == 11
    )


def test_dates_say_which_version_is_the_newest():
    rows = "model,date,n,successes\notter,2026-05-01,50,5\nheron,2026-03-01,50,45\n"
    assert rollout("release", write("t.csv", rows)).stdout.startswith("Against heron, otter broke")


def test_files_are_compared_with_no_simulator_loaded():
    write("t.csv", log(baseline={"x": GOOD}, candidate={"x": BAD}))
    program = (
        "import sys, pytest_rollout as r; runs = r.read('t.csv'); "
        "print(r.summarise(runs)['baseline'], r.compare(*runs.values()).verdict); "
        "assert not {'torch', 'genesis', 'lerobot', 'matplotlib', 'pytest'} & sys.modules.keys()"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "44/50 88% [76, 94] HOLD\n"


def test_another_tools_retrains_calibrate_the_recipe_gate():
    rates = {"a": 20, "b": 30, "c": 40, "d": 25}
    write("t.csv", log(**{name: {"x": "1" * k + "0" * (50 - k)} for name, k in rates.items()}))
    assert as_json("calibrate", "t.csv")["spread"] == pytest.approx(0.1708, abs=1e-4)
    pair = ["compare", "t.csv", "--baseline=a", "--candidate=c", "--margin=0"]
    assert rollout(*pair).exit_code == 0
    assert rollout(*pair, "--calibration=calibration.json").exit_code == 14


def counted(successes):
    return first_eval_info("".join(str(int(place * 7 % 100 < successes)) for place in range(100)))


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"v1/a": 80, "v1/b": 80, "v2/a": 5, "v2/b": 90}, "--column task=folder"),
        ({"500k": 90, "1M": 40}, "replaces which"),
        ({"v1.0-rc1": 90, "v1.0": 40}, "replaces which"),
        ({"v1": 80, "v2": 95, "v3/videos": None}, "No result was found in log/v3"),
    ],
)
def test_release_asks_when_a_folder_does_not_say_what_is_newest(files, says):
    for folder, rate in files.items():
        write(f"log/{folder}/{'eval_info.json' if rate else '0.mp4'}", counted(rate or 0))
    result = rollout("release", "log")
    assert (result.exit_code, says in result.stdout) == (12, True)


def test_folders_can_be_tasks_whichever_way_round():
    for version, rates in {"v1": (80, 80), "v2": (5, 90)}.items():
        for task, rate in enumerate(rates):
            write(f"plain/{version}/t{task}/eval_info.json", counted(rate))
            outcomes = "1" * rate + "0" * (100 - rate)
            write(f"turned/t{task}/{version}/eval_info.json", eval_info({task: outcomes}))
    assert as_json("release", "plain", "--column=task=folder")["skills"]["broke"] == ["t0"]
    assert as_json("release", "turned")["skills"]["broke"] == ["shelf/0"]


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ("version,successes,n\nv1,90,100\ncurrent,40,100", 11),
        ("version,successes,n\n28.11.2026,90,100\n03.12.2026,40,100", 11),
        ("version,date,successes,n\nc8,2026-11-01,90,100\nc2,2026-12-01,40,100", 12),
        ("version,task,condition,successes,n\nv1,x,hard,60,100\nv2,x,easy,95,100", 12),
        ("version,task_id,task_name,successes,n\nv1,0,open,60,100\nv2,0,pick,95,100", 12),
        ("version,task,successes,n\nv1,x,60,99\nv1,y,0,0\nv2,x,95,99\nv2,y,0,0", 12),
        ("version,episode,step,success\n" + "".join(f"v{i % 2},1,{i},1\n" for i in range(200)), 12),
    ],
)
def test_a_log_that_could_mislead_does_not_ship(rows, code):
    assert rollout("release", write("t.csv", rows)).exit_code == code


def test_two_spellings_of_a_path_or_a_task_are_one():
    write("a/eval_info.json", counted(90))
    assert rollout("compare", "a", "a/eval_info.json").exit_code == 12
    files = (write(f"{i}.csv", f"task,successes,n\n{t},99,99") for i, t in enumerate(["X", "x"]))
    assert rollout("compare", *files).exit_code == 0


@pytest.mark.parametrize("miss", ["a,\nb", 'x\n ],\n "repeats"', "caf\u00e9 \udc80"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text)),
        lambda text: json.dumps(json.loads(text), indent=1),
        lambda text: json.dumps(json.loads(text), indent=2),
    ],
)
def test_a_long_run_reads_whole_however_it_is_laid_out(miss, layout):
    def edit(row):
        return {"miss": miss if row["seed"] == 1500 else None, "position": (row["seed"], 0.5)}

    run, file = make_run("+bf-" * 200, edit=edit), Path("run.json")
    write_run(Path(), replace(run, repeats=run.episodes.take(slice(3))), {"exit_code": 13})
    file.write_bytes(layout(file.read_text()).encode())
    [found] = pytest_rollout.read(file).values()
    assert list(found.episodes.rows()) == list(run.episodes.rows())
    assert (len(found.repeats), found.exit_code) == (3, 13)


def test_damage_deep_in_a_long_run_is_named_by_its_place():
    write_run(Path(), make_run("+" * 800, edit=lambda row: {"steps": row["seed"]}), {})
    write("run.json", Path("run.json").read_text().replace('"steps": 1700', '"steps": "many"'))
    assert "episodes.1400.steps" in rollout("summary", "run.json").stdout


def test_damage_after_the_episodes_is_named_by_its_line():
    write_run(Path(), make_run("+" * 50), {})
    text = Path("run.json").read_text().removesuffix("}\n") + "?"
    assert f"line {len(text.splitlines())} " in rollout("summary", write("run.json", text)).stdout
