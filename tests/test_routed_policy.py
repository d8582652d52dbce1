"""A release, evaluated in closed loop like any other policy."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property

import pytest
import toy
from past import RETRAINS, paired_matrix, solved, write_matrix
from test_false_greens import assert_invalid
from test_gate_commands import rollout

from pytest_rollout import Engine, Job, PickPlace, SetupError, Shift, compare, demo, open_policy
from pytest_rollout.policies.routed import RoutedPolicy
from pytest_rollout.scenes.base import STATE

SPECIALISTS = """
import toy

class Specialist(toy.Solver):
    def __init__(self, name, weight=1.0):
        super().__init__(lambda scene, seed: scene.name != name and seed % 4, name)
        self.weight = weight

    def load(self, device):
        toy.log(f"load {self.name}")

def left(): return Specialist("left")
def right(): return Specialist("right")
"""
SUITE = """
@pytest.fixture(scope="session", params=["left", "right"])
def scene(request):
    return toy.Line(name=request.param)

@pytest.mark.rollout(seeds=12, min_rate=0.5)
def test_reach(episode):
    assert episode.success
"""


def build(*arguments):
    result = rollout("route", "build", *arguments)
    assert result.exit_code == 0, result.output
    return result.output


def trajectories(episodes, task):
    return [(e["seed"], e["success"], e["trajectory"]) for e in episodes if task in e["task"]]


@pytest.fixture
def specialists(project):
    """Evaluates both, and writes a release that gives each its own task."""

    def released(suite=SUITE):
        project.pytester.makepyfile(specialists=SPECIALISTS)
        project.suite(suite)
        for name in ("left", "right"):
            project.run(f"--rollout-out=runs/{name}", policy=f"specialists:{name}")
        return build("runs", "--incumbent=left", "--out=release.json")

    return released


def test_a_release_repeats_each_chosen_candidate_seed_for_seed(project, specialists):
    printed = specialists()
    run = project.run(policy="release.json")
    assert run.code == 0
    for name in ("left", "right"):
        alone = json.loads((project.path / "runs" / name / "run.json").read_text())["episodes"]
        assert trajectories(run.episodes, name) == trajectories(alone, name) != []
    assert run.record["protocol"]["plan"]["best_of"] == 4
    assert compare(None, "rollout-results/latest", best_of=1).run.protocol.plan.best_of == 4
    assert "seeds also picked" in build("runs/left", "rollout-results/latest", "--incumbent=left")
    command = printed.split("Evaluate it: pytest ")[-1].split()
    fresh = project.run(*command, policy=None, baseline="release.json")
    assert (fresh.episodes[0]["seed"], fresh.record["protocol"]["plan"]["best_of"]) == (10_000, 1)
    assert project.run("-k", "right", policy="release.json").logged("load") == ["load right"]


def test_a_task_with_no_route_is_invalid(project, specialists):
    specialists()
    project.edit("test_suite.py", '"right"]', '"right", "middle"]')
    assert_invalid(project.run(policy="release.json"), "no route for this Line scene ('middle')")


def test_a_candidate_with_other_weights_is_invalid(project, specialists):
    specialists()
    project.edit("specialists.py", 'Specialist("right")', 'Specialist("right", 2.0)')
    assert_invalid(project.run(policy="release.json"), "is not the right that was evaluated")


def test_a_candidate_that_cannot_be_found_names_the_option(tmp_path):
    release = release_of(tmp_path, {"a": "left", "b": "right"}, "--policy-path=left=toy:half")
    assert "NAME=CHECKPOINT for: right" in release.with_suffix(".md").read_text()
    with pytest.raises(SetupError, match="--policy-path right=CHECKPOINT"):
        open_policy(release)


def test_routes_that_were_chosen_on_unknown_seeds_say_so(tmp_path):
    outcomes = {"old": {"line": solved(2, 20)}, "new": {"line": solved(18, 20)}}
    matrix, path = write_matrix(tmp_path / "m.json", outcomes), tmp_path / "release.json"
    build(matrix, "--incumbent=old", f"--out={path}", "--policy-path=new=toy:perfect")
    assert "chosen on unrecorded seeds" in open_policy(path).notices(toy.Line(), range(8))[0]


def test_the_tests_and_conditions_of_one_scene_share_a_route(project, specialists):
    second = """
@pytest.mark.rollout(seeds=12, gate=False, conditions={"heavy": Shift(mass=2)})
def test_quickly(episode):
    assert episode.seed != 1001
"""
    specialists(f"from pytest_rollout import Shift\n{SUITE}{second}")
    routes = json.loads((project.path / "release.json").read_text())["routes"]
    assert [route["successes"]["right"] for route in routes] == [3, 11]
    assert routes[1]["task"] == "test_reach[right] + test_quickly[right]"
    episodes = project.run(policy="release.json").episodes
    assert {e["ending"] for e in episodes if e["condition"] == "heavy"} == {"success"}


def release_of(folder, best, *options):
    """From a matrix in which each task has one candidate that is far the best."""
    outcomes = {
        name: {task: solved(18 if best[task] == name else 2, 20) for task in best}
        for name in best.values()
    }
    matrix, path = paired_matrix(folder / "m.json", outcomes), folder / "release.json"
    build(matrix, f"--incumbent={next(iter(outcomes))}", f"--out={path}", *options)
    return path


def routed(folder, policies):
    """Each policy is named after its task."""
    options = (f"--policy-path={name}={name}" for name in policies)
    return RoutedPolicy(release_of(folder, {n: n for n in policies}, *options), policies.get)


class Watcher(toy.Solver):
    def __init__(self, history):
        super().__init__()
        self.history, self.seen = history, []

    def plan(self, contexts):
        for c in contexts:
            self.seen.append((c.step, [float(o[STATE][0]) for o in c.observations], c.rng.random()))
        return [[[c.step + 1.0], [c.step + 2.0], [c.step + 3.0]] for c in contexts]


def test_each_candidate_sees_the_history_that_it_would_see_alone(tmp_path):
    together, alone = ({"a": Watcher(1), "b": Watcher(4)} for _ in range(2))
    release = routed(tmp_path, together)
    list(Engine("cpu").run([Job(toy.Line(name=name), release, 5) for name in together]))
    list(Engine("cpu").run([Job(toy.Line(name=name), alone[name], 5) for name in alone]))
    assert [each.seen for each in together.values()] == [each.seen for each in alone.values()]
    assert len(together["b"].seen[-1][1]) == 4


@dataclass(frozen=True, kw_only=True)
class Mixed(toy.Line):
    @cached_property
    def variants(self):
        return [toy.Line(name="a"), toy.Line(name="b")]


def test_each_variant_of_a_scene_finds_its_own_route(tmp_path):
    release = routed(tmp_path, {"a": toy.perfect(), "b": toy.hopeless()})
    episodes = Engine("cpu").run([Job(Mixed(name="mixed"), release, seed) for seed in range(4)])
    assert [episode.success for episode in episodes] == [True, False, True, False]


def test_a_variant_with_two_routes_is_refused(tmp_path):
    release = routed(tmp_path, {"a": toy.perfect(), "mixed": toy.hopeless()})
    with pytest.raises(SetupError, match="could belong to several"):
        Engine("cpu").audit(release, [toy.Line(name="a"), Mixed(name="mixed")])


def test_a_release_serves_a_task_by_name_and_refuses_mixed_rates(tmp_path):
    policies = {"a": toy.perfect(), "b": toy.hopeless()}
    release = routed(tmp_path, policies)
    assert release.for_task("b") is policies["b"]
    with pytest.raises(SetupError, match="It has: a, b"):
        release.for_task("c")
    policies["b"].fps = 5
    with pytest.raises(SetupError, match="a at 10 FPS, b at 5 FPS"):
        RoutedPolicy(release.path, policies.get)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "Cannot read"),
        ('{"format": "pytest-rollout.run/1"}', "`rollout route build` wrote"),
        ('{"format": "pytest-rollout.release/1"}', "is damaged"),
    ],
)
def test_a_file_that_is_no_release_is_refused(tmp_path, text, cause):
    (tmp_path / "release.json").write_text(text)
    with pytest.raises(SetupError, match=cause):
        open_policy(tmp_path / "release.json")


@pytest.mark.simulator
def test_a_release_of_checkpoints_repeats_them_in_genesis(tmp_path, engine):
    best = {"banana": "early", "lemon": "trained"}
    path = release_of(tmp_path, best, *(f"--policy-path={n}=demo:{n}" for n in best.values()))
    release, alone = open_policy(path), {n: open_policy(f"demo:{n}") for n in best.values()}
    jobs = [
        Job(PickPlace(pick=fruit, max_seconds=3), policy, seed)
        for fruit in best
        for seed in (1000, 1001)
        for policy in (release, alone[best[fruit]])
    ]
    hashes = [episode.trajectory for episode in engine.run(jobs)]
    assert hashes[::2] == hashes[1::2]
    assert len(set(hashes)) == 4


@pytest.mark.simulator
def test_a_release_moves_with_its_checkpoints_and_notices_a_swap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo.FOLDER / "checkpoints", "kit/weights")
    paths = (f"--policy-path={name}=kit/weights/{name}" for name in demo.CHECKPOINTS)
    build(RETRAINS / "others", "--incumbent=early", "--out=kit/release.json", *paths)
    shutil.move("kit", "moved")
    lemon = PickPlace(pick="lemon", shift=Shift(mass=2))
    release = open_policy("moved/release.json", str(demo.FOLDER / "dataset"))
    assert release.problems(lemon) == []
    assert "chosen in another scene with its instruction" in release.notices(lemon, range(3))[0]
    shutil.copy("moved/weights/early/model.safetensors", "moved/weights/trained")
    assert release.has_changed()
    [problem] = open_policy("moved/release.json", str(demo.FOLDER / "dataset")).problems(lemon)
    assert "differs in its weights" in problem
