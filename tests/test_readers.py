"""LeRobot's files, the course's, and the folders that they come in."""

import json

import pytest
from results import (
    as_json,
    bits,
    counts,
    course_report,
    course_rows,
    eval_info,
    first_eval_info,
    rollout,
    write,
)

from pytest_rollout import read

pytestmark = pytest.mark.usefixtures("here")
TASKS = {0: "1101", 1: "0010"}
COUNTS = {"shelf/0": (3, 4), "shelf/1": (1, 4)}


def training_output(folder, evaluations, last=2000, planned=2000, seed=1):
    config = {"steps": planned, "seed": seed, "dataset": {"repo_id": "lab/shelf"}}
    write(f"{folder}/checkpoints/{last:06d}/pretrained_model/train_config.json", config)
    for place, text in evaluations.items():
        write(f"{folder}/{place}/eval_info.json", first_eval_info(text))


@pytest.mark.parametrize(
    ("document", "expected", "seeds"),
    [
        (first_eval_info("1101"), {"all": (3, 4)}, "recorded"),
        (eval_info(TASKS), COUNTS, "none"),
        (eval_info(TASKS, first_seed=5), COUNTS, "recorded"),
        (eval_info(TASKS) | {"seed": 5}, COUNTS, "sidecar"),
        ({"overall": {"pc_success": 75.0, "n_episodes": 4}}, {"all": (3, 4)}, "none"),
        (
            {"shelf": first_eval_info("1101"), "overall": {"aggregated": {"pc_success": 75.0}}},
            {"shelf": (3, 4)},
            "recorded",
        ),
    ],
)
def test_each_generation_of_eval_info(document, expected, seeds):
    path = write("act/eval_info.json", document)
    assert counts(path) == {"act": expected}
    assert read(path)["act"].source.seeds == seeds


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file["overall"].update(pc_success=90.0),
        lambda file: file["overall"].update(n_episodes=80),
        lambda file: file["per_group"]["shelf"].update(n_episodes=9),
        lambda file: file["per_task"][0].update(n_success=4),
        lambda file: file["per_task"].pop(),
        lambda file: file["per_task"][0]["metrics"].update(successes=bits("1110")),
    ],
)
def test_a_header_that_contradicts_its_episodes_is_invalid(damage):
    write("old.json", document := eval_info(TASKS, 1000))
    damage(document)
    write("new.json", document)
    for command in (["summary"], ["audit"], ["compare", "old.json"]):
        assert rollout(*command, "new.json").exit_code == 12


def test_an_unmeasured_success_is_not_a_failure():
    document = first_eval_info("00")
    for episode in document["per_episode"]:
        episode["success"] = None
    result = rollout("summary", write("eval_info.json", document))
    assert (result.exit_code, "measured success" in result.stdout) == (12, True)


def test_a_run_split_over_folders_is_one_run_and_two_are_two():
    for version in ("base", "tuned"):
        for task, text in TASKS.items():
            write(f"all/{version}/task_{task}/eval_info.json", eval_info({task: text}))
    assert counts("all/base") == {"base": COUNTS}
    assert counts("all") == {"base": COUNTS, "tuned": COUNTS}
    assert "--baseline one of: base, tuned" in rollout("compare", "all", "all/base").stdout


def test_shards_of_one_task_join_only_when_they_are_named_so():
    for kind in ("shard", "seed"):
        write(f"{kind}s/{kind}_0/eval_info.json", first_eval_info("11", 0))
        write(f"{kind}s/{kind}_1/eval_info.json", first_eval_info("10", 2))
    write("shards/shard_2/videos/0.mp4", "")
    assert "shards/shard_2" in read("shards")["shards"].gaps[0]
    assert counts("shards") == {"shards": {"all": (3, 4)}}
    assert list(counts("seeds")) == ["seed_0", "seed_1"]


def test_a_training_output_is_compared_by_its_last_evaluation():
    training_output("old", {"eval_900": "0000", "eval_2000": "1100"})
    training_output("new", {"checkpoints/001000": "0000", "eval_final": "1110"})
    assert list(counts("old")) == ["eval_900", "eval_2000"]
    found = as_json("compare", "old", "new")
    assert (found["pairs"], found["broke"], found["fixed"]) == (4, 0, 1)


@pytest.mark.parametrize("by_sidecar", [False, True])
def test_training_that_stopped_short_is_invalid_unless_allowed(by_sidecar):
    training_output("old", {"eval_final": "1" * 60})
    if by_sidecar:
        write("new/eval_info.json", first_eval_info("1" * 60))
        write("new/model_result.json", {"sr": 100, "final_step": 500, "design_steps": 2000})
    else:
        training_output("new", {"eval_final": "1" * 60}, last=500)
    result = rollout("compare", "old", "new")
    assert (result.exit_code, "step 500 of 2000" in result.stdout) == (12, True)
    assert rollout("audit", "new").exit_code == 12
    allowed = as_json("compare", "old", "new", "--allow", "truncated")
    assert allowed["verdict"] == "SHIP"
    assert any("step 500 of 2000" in notice for notice in allowed["notices"])


def test_model_results_alone_and_as_lines():
    write("a/model_result.json", {"mask_id": "m1", "sr": 62.5, "n_eval": 200, "seed": 1000})
    assert counts("a") == {"m1": {"all": (125, 200)}}
    lines = [{"run_id": run, "suite": "s", "task": 3, "successes": "0110"} for run in "ab"]
    write("corpus.jsonl", "\n".join(map(json.dumps, lines)))
    assert counts("corpus.jsonl") == {"a": {"s/3": (2, 4)}, "b": {"s/3": (2, 4)}}


def test_course_reports_pair_on_seed_and_object():
    write("a.json", course_report("1100" * 5, ("lemon", "plum")))
    write("b.json", course_report("1110" * 5, ("lemon", "plum")))
    write("swapped.json", course_report("1110" * 5, ("plum", "lemon")))
    assert counts("a.json") == {"a": {"lemon": (5, 10), "plum": (5, 10)}}
    assert [as_json("compare", "a.json", "b.json")[key] for key in ("pairs", "fixed")] == [20, 5]
    assert not as_json("compare", "a.json", "swapped.json")["paired"]


@pytest.mark.parametrize(
    ("change", "field"), [({"friction": 0.3}, "condition"), ({"max_seconds": 30}, "timing")]
)
def test_course_reports_of_different_protocols_are_refused_by_field(change, field):
    files = write("a.json", course_report("1101")), write("b.json", course_report("1001", **change))
    result = rollout("compare", *files)
    assert (result.exit_code, f"--allow {field}" in result.stdout) == (12, True)
    assert as_json("compare", *files, "--allow", field)["broke"] == 1


def test_a_course_sweep_has_a_version_for_each_step():
    evaluations = [
        {"step": step, "episodes": 4, "n_success": text.count("1")}
        | {"episodes_detail": course_rows(text, ["plum"])}
        for step, text in {2000: "1110", 500: "0100"}.items()
    ]
    write("s/sweep.json", {"meta": {}, "aggregate": [], "evaluations": evaluations})
    write("s/sweep.csv", "step,success_rate,n_success,episodes\n500,0.25,1,4\n2000,0.75,3,4\n")
    assert counts("s") == {"500": {"plum": (1, 4)}, "2000": {"plum": (3, 4)}}
    assert counts("s/sweep.csv") == {"500": {"all": (1, 4)}, "2000": {"all": (3, 4)}}


def test_the_audit_of_results_lists_everything_at_once():
    training_output("runs/a", {"eval_final": "10" * 20}, seed=1)
    training_output("runs/b", {"eval_final": "10" * 20}, seed=2)
    write("runs/tiny/eval_info.json", eval_info({0: "11100"}))
    write("runs/cut/eval_info.json", '{"per_task": [')
    found = as_json("audit", "runs")
    assert ["not whole JSON" in error for error in found["errors"]] == [True]
    for words in (
        "No seeds are recorded in tiny",
        "start at 1000",
        "3/5 fits any rate from 23% to 88%",
        "may be duplicates",
        "are a replicate set",
    ):
        assert words in " ".join(found["notices"])


@pytest.mark.parametrize(
    "place", [".", "results", "eval/2027-01-02/10-00/x", "checkpoints/000500/pretrained_model/eval"]
)
def test_truncated_training_is_seen_wherever_the_evaluation_lies(place):
    training_output("run", {place: "11"}, last=500)
    assert "stopped at step 500" in read("run")["run"].gaps[0]


def test_an_evaluation_of_no_known_step_is_not_passed_over():
    training_output("run", {"eval_2000": "11", "eval_last": "00"})
    assert "more than one version" in rollout("compare", "run/eval_2000", "run").stdout
