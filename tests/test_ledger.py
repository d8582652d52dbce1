"""The ledger: what goes in, what tampering shows, and what a crash leaves."""

import hashlib
import json
import multiprocessing
import shutil
import time

import pytest
from past import RETRAINS, solved, write_training
from test_gate_commands import as_json, rollout
from test_plugin import GATED

from pytest_rollout import SetupError
from pytest_rollout.release.ledger import Ledger


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Ledger(tmp_path / "ledger.jsonl")


@pytest.fixture
def lines(ledger):
    ledger.append({"kind": "note", "text": f"entry {number}"} for number in range(1, 6))
    return ledger.path.read_bytes().splitlines(keepends=True)


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def hashed_anew(line):
    body = line.rpartition(b',"hash":')[0]
    return body + b',"hash":"' + hashlib.sha256(body).hexdigest().encode() + b'"}\n'


def test_pytest_and_the_command_line_append_to_one_chain(project):
    project.suite(GATED)
    run = project.run("--rollout-ledger=ledger.jsonl", baseline="toy:half")
    rollout("compare", "rollout-results/latest", "--margin=0.2", "--ledger=ledger.jsonl")
    first, second = entries(project.path / "ledger.jsonl")
    digest = hashlib.sha256((project.path / "rollout-results/latest/run.json").read_bytes())
    assert first["inputs"][0]["sha256"] == second["inputs"][0]["sha256"] == digest.hexdigest()
    assert (first["verdict"], first["statistics"]) == ("SHIP", run.record["gates"])
    assert (first["settings"]["margin"], second["settings"]["margin"]) == (0.1, 0.2)
    assert "not the plan that the run was made with" in second["assumptions"][-1]
    assert first["hash"] in run.text
    assert as_json("ledger", "verify", "ledger.jsonl")["head"] == second["hash"]


def test_a_ship_in_a_run_that_failed_has_its_exit_code(project):
    project.suite(GATED + "\ndef test_other():\n    assert False")
    project.run("--rollout-ledger=ledger.jsonl", baseline="toy:half")
    [entry] = entries(project.path / "ledger.jsonl")
    assert (entry["verdict"], entry["exit_code"]) == ("SHIP", 1)


def test_capture_marks_a_shard_and_pools_no_condition(project):
    project.suite("""
        from pytest_rollout import Shift

        @pytest.mark.rollout(seeds=4, gate=False, conditions={"heavy": Shift(mass=2)})
        def test_reach(episode):
            pass
    """)
    project.run("--rollout-shard=1/2")
    said = rollout("ledger", "capture", "rollout-results", "--ledger=ledger.jsonl").output
    assert " 2/2 " in said
    assert "A shard is only part of a run" in said


def test_a_tilde_in_an_option_is_the_home_folder(ledger, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for seed, name in enumerate("ab"):
        write_training(tmp_path / name, {100: solved(38 - seed, 40)}, seed)
    shadow = as_json("ledger", "shadow", "a", "--min-rate=0.5", "--ledger=~/ledger.jsonl")
    assert shadow["verdict"] == "SHIP"
    rollout("route", "build", "a", "b", "--incumbent=a", "--out=~/release.json")
    rollout("backtest", "a", "b", "--out=~/backtest")
    rollout("report", "a", "--out=~/report")
    written = {"ledger.jsonl", "release.json", "backtest", "report"}
    assert written <= {path.name for path in home.iterdir()}


@pytest.mark.parametrize(
    ("tamper", "line", "fault"),
    [
        (lambda a, b, c, d, e: [a, b, c.replace(b"entry", b"Entry"), d, e], 3, "was altered"),
        (lambda a, b, c, d, e: [a, b, c, d, e.replace(b"entry", b"x").strip()], 5, "was altered"),
        (lambda a, b, c, d, e: [a, hashed_anew(b.replace(b"entry", b"x")), c], 2, "hashed anew"),
        (lambda a, b, c, d, e: [a, b, d, e], 3, "was removed"),
        (lambda a, b, c, d, e: [b, c, d, e], 1, "was removed"),
        (lambda a, b, c, d, e: [a, d, c, b, e], 2, "was reordered: it is now line 4"),
        (lambda a, b, c, d, e: [a, b, b, c, d, e], 3, "was inserted"),
        (lambda a, b, c, d, e: [a, b[:150] + b"\n", c], 2, "was altered"),
        (lambda a, b, c, d, e: [a, b.replace(b"ledger/1", b"ledger/2")], 2, "a newer version"),
    ],
)
def test_verify_names_the_first_line_at_fault(ledger, lines, tamper, line, fault):
    ledger.path.write_bytes(b"".join(tamper(*lines)))
    result = rollout("ledger", "verify", ledger.path, "--json")
    found = json.loads(result.output)
    assert (result.exit_code, found["line"]) == (12, line)
    assert fault in found["reasons"][0]


def test_no_byte_can_change_unnoticed(ledger, lines):
    whole, head = b"".join(lines[:2]), json.loads(lines[1])["hash"]
    for place, byte in enumerate(whole):
        ledger.path.write_bytes(whole[:place] + bytes([byte ^ 1]) + whole[place + 1 :])
        with pytest.raises(SetupError):
            ledger.verify(head)


def test_only_a_known_head_shows_a_cut_tail(ledger, lines):
    earlier, last = (json.loads(lines[place])["hash"] for place in (1, 4))
    ledger.path.write_bytes(b"".join(lines[:4]))
    assert "cut off its end would not show" in rollout("ledger", "verify", ledger.path).output
    assert as_json("ledger", "verify", ledger.path, "--head", earlier)["known_line"] == 2
    assert rollout("ledger", "verify", ledger.path, "--head", last).exit_code == 12
    assert rollout("ledger", "verify", ledger.path, "--head", "").exit_code == 2


def test_a_writer_stopped_at_any_byte_leaves_the_ledger_whole(ledger, lines):
    whole = b"".join(lines[:2])
    for size in range(len(whole) + 1):
        ledger.path.write_bytes(whole[:size])
        finished = whole[: size + 1].count(b"\n")
        assert ledger.verify().head.line == finished
        assert ledger.append([{"kind": "note"}]) == ledger.verify().head
        assert len(entries(ledger.path)) == finished + 1


def append_many(path, writer, times, size):
    for number in range(times):
        Ledger(path).append([{"kind": "note", "id": [writer, number], "text": "x" * size}])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_processes_append_at_once_while_others_are_killed(ledger):
    def started(*arguments):
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=append_many, args=(ledger.path, *arguments))).start()
        return process

    writers = [started(writer, 20, 10_000) for writer in range(3)]
    for delay in (0.02, 0.05, 0.1):
        victim = started(-1, 20, 500_000)
        time.sleep(delay)
        victim.kill()
        victim.join()
    for writer in writers:
        writer.join()
    ledger.append([])
    ids = [tuple(entry["id"]) for entry in entries(ledger.path)]
    assert ledger.verify().head.line == len(ids)
    assert sorted(i for i in ids if i[0] >= 0) == [(w, n) for w in range(3) for n in range(20)]


@pytest.mark.parametrize("text", ["notes", "notes\n", '{"format": "pytest-rollout.run/1"}'])
def test_another_file_is_left_as_it_is(ledger, text):
    ledger.path.write_text(text)
    with pytest.raises(SetupError, match="nothing was added"):
        ledger.append([{"kind": "note"}])
    assert ledger.path.read_text() == text


def test_100_000_lines_verify_within_5_seconds(ledger):
    ledger.append({"kind": "note", "text": "x" * 300} for _ in range(100_000))
    start = time.process_time()
    assert as_json("ledger", "verify", ledger.path)["lines"] == 100_000
    assert time.process_time() - start < 5


def capture(*trees):
    return as_json("ledger", "capture", *trees, "--ledger=ledger.jsonl")


def test_capture_adds_each_evaluation_once(ledger, tmp_path):
    steps = {100: solved(0, 10), 200: solved(0, 10)}
    write_training(tmp_path / "outputs/a", steps, seed=1)
    write_training(tmp_path / "outputs/b", steps, seed=2, with_seeds=False)
    assert len(capture("outputs")["added"]) == 4
    shutil.move("outputs", "moved")
    assert capture("moved/a", "moved/b")["added"] == []
    (tmp_path / "moved/b/eval_final").mkdir()
    info = {"seed": 7, "per_episode": [{"success": each} for each in solved(4, 10)]}
    (tmp_path / "moved/b/eval_final/eval_info.json").write_text(json.dumps(info))
    assert (capture("moved")["known"], ledger.verify().head.line) == (4, 5)
    found = [
        (e["training"]["step"], e["seeds_from"], (e["tasks"][0]["seeds"] or [None])[0])
        for e in entries(ledger.path)
    ]
    assert found[1:] == [
        (200, "recorded", 1000),
        (100, "none", None),
        (200, "none", None),
        (200, "sidecar", 7),
    ]


def test_capture_keeps_the_rest_when_one_file_is_broken(ledger, tmp_path):
    write_training(tmp_path / "a", {100: solved(3, 10), 200: solved(5, 10)})
    (tmp_path / "a/checkpoints/000200/eval_info.json").write_text('{"per_episode": [')
    result = rollout("ledger", "capture", "a", RETRAINS / "others", "--ledger=ledger.jsonl")
    assert (result.exit_code, ledger.verify().head.line) == (12, 3)
    assert "Not captured: " in result.output


def test_shadow_gating_never_blocks_and_tabulates_disagreements(ledger, tmp_path):
    for seed, (name, successes) in enumerate({"low": 20, "mid": 21, "high": 38}.items()):
        outcomes = solved(successes, 40)
        write_training(tmp_path / name, {100: outcomes[::-1] if name == "mid" else outcomes}, seed)
    decisions = [
        ("low", "high"),
        ("low", "high", "--decided=ship"),
        ("high", "low", "--decided=ship"),
        ("mid", "high", "--decided=hold"),
        ("low", "mid", "--decided=ship"),
        ("low", "gone", "--decided=ship"),
    ]
    for arguments in decisions:
        assert rollout("ledger", "shadow", *arguments, "--ledger=ledger.jsonl").exit_code == 0
    report = ["ledger", "shadow", "--report", "--ledger=ledger.jsonl"]
    kinds = ["agreed", "shipped_over_hold", "held_over_ship", "undecided", "invalid"]
    assert as_json(*report)["counts"] == dict.fromkeys(kinds, 1)
    assert "disagreed with 2 of 5 decisions" in rollout(*report).output
    ledger.path.write_text(ledger.path.read_text().replace("shipped_over_hold", "agreed"))
    assert "Line 3" in rollout(*report).output
