import csv
import json
import shutil
import subprocess
import weakref
from pathlib import Path

import pytest
import toy
from PIL import Image
from typer.testing import CliRunner

import pytest_rollout.plugin.sweep
import pytest_rollout.report.curve  # noqa: F401 (pytester would forget it, with Matplotlib.)
from pytest_rollout import Job, PickPlace, open_policy, wilson
from pytest_rollout.cli import app
from pytest_rollout.demo import FOLDER
from pytest_rollout.plugin import binding
from pytest_rollout.readers import read

SUITE = """
@pytest.mark.rollout(seeds=32, min_rate=0.7)
def test_reach(episode):
    assert episode.success
"""
DEMO = {"60": "early", "3000": "trained"}
MISSES = {
    100: lambda scene, seed: seed % 8 != 0,
    200: lambda scene, seed: seed % 16 == 0,
    1000: lambda scene, seed: seed % 2 == 0,
}


class Sweeps:
    """Runs the real command, with its pytest in this process."""

    def __init__(self, project):
        self.project = project
        self.loaded = []

    def train(self, misses):
        self.misses = misses
        for step in misses:
            folder = self.project.path / f"run/checkpoints/{step:06d}/pretrained_model"
            shutil.copytree(FOLDER / "checkpoints/early", folder)

    def open_policy(self, source, *options):
        if not isinstance(source, str) or "checkpoints" not in source:
            return open_policy(source, *options)
        step = int(Path(source).parent.name)
        policy = toy.Solver(self.misses[step], str(step))
        self.loaded.append((weakref.ref(policy), sum(bool(ref()) for ref, _ in self.loaded)))
        return policy

    def pytest(self, command, cwd, stdout):
        # pytester would record every hook's arguments, and so keep each checkpoint in memory.
        return int(pytest.main(command[3:]))

    def __call__(self, *arguments):
        return CliRunner().invoke(app, ["sweep", "run", *arguments], catch_exceptions=False)

    @property
    def folder(self):
        return self.project.path / "rollout-results/sweeps/latest"

    @property
    def record(self):
        return json.loads((self.folder / "sweep.json").read_text())

    @property
    def counts(self):
        return {c["step"]: (c["successes"], c["episodes"]) for c in self.record["checkpoints"]}


@pytest.fixture
def bare(project, monkeypatch):
    sweeps = Sweeps(project)
    monkeypatch.setattr(subprocess, "call", sweeps.pytest)
    return sweeps


@pytest.fixture
def sweep(bare, monkeypatch):
    monkeypatch.setattr(binding, "open_policy", bare.open_policy)
    bare.project.suite(SUITE)
    bare.train(MISSES)
    return bare


def test_the_last_runs_xml_is_not_replaced_by_a_green_one(sweep):
    sweep.project.pytester.makeini("[pytest]\naddopts = --junitxml=junit.xml")
    Path("junit.xml").write_text(held := '<property name="rollout.verdict" value="HOLD"/>')
    assert sweep("--steps=100", "--rollout-seeds=2").exit_code == 0
    assert Path("junit.xml").read_text() == held


def test_every_checkpoint_runs_the_same_seeds_in_one_build(sweep):
    (sweep.project.path / "run/checkpoints/last").symlink_to("001000")
    result = sweep()
    assert result.exit_code == 0
    assert sweep.counts == {100: (4, 32), 200: (30, 32), 1000: (16, 32)}
    assert Path("toy.log").read_text().count("build") == 1
    assert max(alive for _, alive in sweep.loaded) == 0, "two checkpoints were in memory at once"
    starts = {(row["seed"], row["start"]) for row in sweep.record["episodes"]}
    assert sorted(seed for seed, _ in starts) == list(range(1000, 1032))

    fresh = sweep.record["fresh_episodes"]
    assert {row["version"] for row in fresh} == {"200", "1000"}
    assert not {row["start"] for row in fresh} & {start for _, start in starts}
    assert "That confirms it is better than step 1000" in result.stdout
    policy = "run/checkpoints/000200/pretrained_model"
    assert f"pytest . --rollout-policy={policy} --rollout-best-of=3" in result.stdout

    with (sweep.folder / "sweep.csv").open() as file:
        header, _, best, _ = csv.reader(file)
    assert header[:6] == ["step", "success_rate", "ci_lo", "ci_hi", "n_success", "episodes"]
    assert list(map(float, best[:6])) == pytest.approx([200, 30 / 32, *wilson(30, 32), 30, 32])
    assert Image.open(sweep.folder / "success_curve.png").format == "PNG"
    runs = read(sweep.folder / "sweep.json")
    assert {name: run.episodes.successes for name, run in runs.items()} == {
        "100": 4,
        "200": 30,
        "1000": 16,
    }
    assert runs["200"].protocol.plan.best_of == 3


def test_bodies_count_and_conditions_and_reports_do_not_rank(sweep):
    sweep.project.suite("""
        from pytest_rollout import Shift

        @pytest.fixture(scope="session")
        def policy(policy):
            return toy.Solver(policy.misses)

        @pytest.mark.rollout(seeds=16, min_rate=0.5, conditions={"icy": Shift(friction=0.5)})
        def test_reach(episode, subtests):
            with subtests.test():
                assert episode.seed != 1001
            assert episode.seed != 1003

        @pytest.mark.rollout(seeds=4, gate=False)
        def test_report(episode):
            pass

        @pytest.mark.parametrize("policy", ["toy:perfect"])
        @pytest.mark.rollout(seeds=4)
        def test_expert(episode):
            pass
    """)
    result = sweep("--steps", "200", "1000", "--no-confirm", "--json")
    summary = json.loads(result.stdout.splitlines()[-1])
    assert sweep.counts == {200: (13, 16), 1000: (6, 16)}
    assert summary["winner"]["step"] == 200
    assert summary["winner"]["fresh"] is None
    assert list(summary["checkpoints"][0]["tasks"]) == [
        "test_reach",
        "test_reach (icy)",
        "test_report",
    ]
    assert "test_expert" in summary["notices"][0]


def test_a_clearly_worse_checkpoint_is_dropped_and_a_close_one_is_not(sweep):
    sweep.misses = MISSES | {1000: lambda scene, seed: False}
    assert "dropped: clearly worse than step 1000" in sweep("--drop-early").stdout
    assert sweep.counts == {100: (1, 8), 200: (30, 32), 1000: (32, 32)}
    assert sweep.record["winner"]["standing"] == "level"


def test_a_winner_that_only_suits_the_suites_seeds_is_not_confirmed(sweep):
    sweep.misses = MISSES | {200: lambda scene, seed: seed > 2000}
    result = sweep()
    assert "On fresh seeds it scored 0/32" in result.stdout
    assert "the pick is not confirmed" in result.stdout


def test_two_tests_of_one_scene_are_no_more_evidence_than_one(sweep):
    sweep.project.suite(SUITE + SUITE.replace("test_reach", "test_again"))
    sweep("--steps=1000", "--no-confirm")
    assert sweep.counts == {1000: (32, 64)}
    assert sweep.record["checkpoints"][0]["wilson"] == pytest.approx(wilson(16, 32))


def test_there_is_no_winner_when_nothing_succeeds_and_no_sweep_is_overwritten(sweep):
    sweep.misses = {100: lambda scene, seed: True}
    assert "none is the best" in sweep("--steps=100", "--out=kept").stdout
    before = Path("kept/sweep.json").read_text()
    result = sweep("--out=kept")
    assert result.exit_code == 12
    assert "never overwritten" in result.stdout
    assert Path("kept/sweep.json").read_text() == before


def test_a_checkpoint_that_raises_is_no_low_score_and_the_rest_is_kept(sweep):
    sweep.misses = MISSES | {200: lambda scene, seed: 1 / 0}
    result = sweep()
    assert result.exit_code == 12
    assert "ZeroDivisionError" in result.stdout
    assert sweep.counts == {1000: (16, 32)}
    assert sweep.record["winner"] is None


@pytest.mark.parametrize(
    ("suite", "arguments", "message"),
    [
        (SUITE, ["--steps=100,150"], "has no step 150. Give --steps some of: 100, 200, 1000"),
        (SUITE, ["--rollout-baseline=toy:half"], "--rollout-baseline has no meaning"),
        (SUITE, ["-k", "nothing"], "No rollout test was selected"),
        (SUITE, ["--no-such-option"], "pytest ended with code 4"),
        (SUITE + "def broken(", [], "failed to load"),
        (SUITE + "    episode.typo", [], "raised AttributeError"),
        (SUITE + "    pytest.skip()", [], "neither a success nor a miss"),
        (SUITE + "@pytest.fixture\ndef policy(): return 'toy:half'", [], "ignores the checkpoints"),
    ],
    ids=range(8),
)
def test_a_broken_sweep_is_invalid(sweep, suite, arguments, message):
    sweep.project.suite(suite)
    result = sweep(*arguments)
    assert result.exit_code == 12
    assert message in result.stdout


def test_a_half_written_checkpoint_is_refused_before_any_episode(sweep):
    Path("run/checkpoints/000100/pretrained_model/model.safetensors").write_bytes(b"")
    result = sweep("--json")
    assert result.exit_code == 12
    assert "000100/pretrained_model/model.safetensors is empty" in result.stdout
    assert not sweep.loaded


@pytest.fixture(scope="module")
def trajectories(engine):
    """Made before pytester starts, which would otherwise forget torch and Genesis afterwards."""
    policies = {step: open_policy(f"demo:{name}") for step, name in DEMO.items()}
    keys = [(step, seed) for step in DEMO for seed in (1000, 1001)]
    jobs = [Job(PickPlace(max_seconds=6), policies[step], seed) for step, seed in keys]
    return {key: episode.trajectory for key, episode in zip(keys, engine.run(jobs), strict=True)}


@pytest.mark.simulator
def test_real_checkpoints_give_the_episodes_of_a_plain_run(trajectories, bare):
    for step, name in DEMO.items():
        shutil.copytree(FOLDER / "checkpoints" / name, f"run/checkpoints/{step}/pretrained_model")
    shutil.copytree(FOLDER / "dataset", "run/dataset")
    bare.project.suite(
        """
        import weakref
        from pytest_rollout import PickPlace

        networks = []

        @pytest.fixture(scope="session")
        def scene(policy):
            if any(network() for network in networks):
                raise MemoryError("The last checkpoint is still loaded.")
            yield PickPlace(max_seconds=6)
            networks.append(weakref.ref(policy._inference.network.policy))

        @pytest.mark.rollout(seeds=2, min_rate=0.5)
        def test_banana(episode):
            pass
        """,
        header="import pytest\n",
    )
    result = bare("--no-confirm", "--rollout-device=cpu")
    assert result.exit_code == 0, result.stdout
    found = {(row["version"], row["seed"]): row["trajectory"] for row in bare.record["episodes"]}
    assert found == trajectories
