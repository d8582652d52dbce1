"""The pytest entry point. Every run imports it, so the rest loads at the first rollout test."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

from pytest_rollout.plugin import link, options
from pytest_rollout.plugin.search_summary import SearchSummary

if TYPE_CHECKING:
    from pytest_rollout.engine.episode import Episode
    from pytest_rollout.plugin.runner import Runner
    from pytest_rollout.policies.base import Policy
    from pytest_rollout.scenes.base import Scene

RUNNER = "rollout-runner"


def _runner(config: pytest.Config) -> "Runner":
    if not config.pluginmanager.has_plugin(RUNNER):
        from pytest_rollout.plugin.locks import LockWriter
        from pytest_rollout.plugin.trial_runner import FullRunner

        kind = LockWriter if config.getoption("rollout_write_lock") else FullRunner
        config.pluginmanager.register(kind(config), RUNNER)
    return cast("Runner", config.pluginmanager.get_plugin(RUNNER))


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.pluginmanager.hasplugin("_cov"):
        # Genesis's compiler would otherwise compile every kernel again, to measure its coverage.
        os.environ.setdefault("QD_KERNEL_COVERAGE", "0")
    is_shard = config.getoption("rollout_shard") or config.getini("rollout_shard")
    if is_shard and not config.getoption("xmlpath", True):
        from tempfile import TemporaryDirectory

        # A merge needs each shard's XML.
        scratch = TemporaryDirectory()
        config.add_cleanup(scratch.cleanup)
        config.option.xmlpath = str(Path(scratch.name, "junit.xml"))
    config.addinivalue_line(
        "markers",
        "rollout(seeds=32, min_rate=None, gate=True, baseline=True, conditions={}): run the test "
        "once for each seed, on the `episode` that the policy produced. min_rate is a floor on "
        "the success rate; gate=False only reports.",
    )
    config.addinivalue_line(
        "markers",
        "rollout_search(seeds=8, examples=48, **ranges): fail with the smallest change to the "
        "scene that fails the test, within ranges such as friction=(0.2, 1), mass=(1, 5), "
        "banana_x=(-0.05, 0.05), banana_yaw_degrees=(-30, 30) or camera_z=(0, 0.1).",
    )
    config.pluginmanager.register(SearchSummary())
    if config.getoption("rollout_write_lock"):
        _runner(config)
    # If this run crashes, even while collecting, the last run's verdict must not be read for it.
    if (xml := options.xml_path(config)) and xml.is_file() and not hasattr(config, "workerinput"):
        with xml.open("rb") as file:
            has_verdict = b'"rollout.verdict"' in file.read(4096)
        if has_verdict:
            xml.unlink()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> None:
    config = parent.config
    # A lock must be noticed even when every test that it covers has been deleted.
    if file_path.name == "rollout.lock":
        _runner(config).suite.locks.add(file_path)
    # --lf leaves whole files out before their tests can be seen.
    elif config.getoption("lf", False) and str(file_path) in config.cache.get(link.GATED_FILES, []):
        _runner(config).suite.gated_before.add(file_path)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    is_skipped_file = report.skipped and isinstance(collector, pytest.Module)
    if is_skipped_file and b"mark.rollout" in collector.path.read_bytes():
        _runner(collector.config).suite.skipped_files.add(collector.path)
    return report


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if any(map(metafunc.definition.get_closest_marker, ("rollout", "rollout_search"))):
        _runner(metafunc.config).suite.parametrize(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    # No selection has happened yet, so the gate learns here what a whole run would hold.
    made = yield
    if isinstance(made, list) and collector.config.pluginmanager.has_plugin(RUNNER):
        _runner(collector.config).suite.note(made)
    return made


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(session: pytest.Session) -> None:
    if session.config.pluginmanager.has_plugin(RUNNER):
        _runner(session.config).suite.check_trials(session)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    link.serve(node)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> Any:
    if config.getvalue("dist") != "load":
        return None
    from pytest_rollout.plugin.scheduler import RoundScheduling

    return RoundScheduling(config, log)


@pytest.fixture(scope="session")
def scene() -> "Scene":
    """The task to attempt. Override it; the default is PickPlace()."""
    from pytest_rollout.scenes.pick_place import PickPlace

    return PickPlace()


@pytest.fixture(scope="session")
def policy(pytestconfig: pytest.Config) -> "Policy":
    """The candidate, from --rollout-policy."""
    return _runner(pytestconfig).configured("candidate")


@pytest.fixture(scope="session")
def baseline(pytestconfig: pytest.Config) -> "Policy | None":
    """The policy to compare with, from --rollout-baseline. None without a live one."""
    runner = _runner(pytestconfig)
    return runner.configured("baseline") if runner.suite.has_live_baseline else None


@pytest.fixture
def episode(
    request: pytest.FixtureRequest, scene: object, policy: object, baseline: object
) -> "Episode":
    """One closed-loop episode, in a test marked `rollout` or `rollout_search`."""
    if not hasattr(request, "param"):
        pytest.fail("The `episode` fixture needs @pytest.mark.rollout on its test.", pytrace=False)
    return _runner(request.config).episode(request.node, scene, policy, baseline)
