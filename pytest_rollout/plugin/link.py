"""How a runner calls the controller: directly, or from an xdist worker over a channel of its own.

Reports leave a worker only between tests, which is too late for progress and for the protocol.
"""

import threading
from typing import TYPE_CHECKING, Any, cast

import pytest

from pytest_rollout.errors import SetupError

if TYPE_CHECKING:
    from pytest_rollout.plugin.controller import Controller

CHANNEL = "rollout_channel"
CONTROLLER = "rollout-controller"
GATED_FILES = "rollout/gated_files"
"""The key in pytest's cache for the files that had gates in earlier runs."""
SHARE_CORES = "import os; os.environ.setdefault('OMP_WAIT_POLICY', 'PASSIVE')"
"""Each worker keeps all of torch's threads, since their number can change a result's last bit.
Waiting ones must then sleep and not spin, which torch reads before any test file can import it."""
# Each worker's calls arrive on a thread of their own.
_lock = threading.RLock()


def controller(config: pytest.Config) -> "Controller | None":
    """The controller, once a rollout test has been collected."""
    return cast("Controller | None", config.pluginmanager.get_plugin(CONTROLLER))


def call(config: pytest.Config, method: str, **arguments: Any) -> Any:
    """Call a method of the controller. Arguments and results are plain data."""
    channel = getattr(config, "workerinput", {}).get(CHANNEL)
    if channel:
        channel.send((method, arguments))
        result, error = channel.receive()
    else:
        result, error = _answer(config, method, arguments)
    if error:
        raise SetupError(error)
    return result


def serve(node: Any) -> None:
    if node.config.getoption("rollout_policy") or node.config.getini("rollout_policy"):
        node.gateway.remote_exec(SHARE_CORES).waitclose()
    channel = node.workerinput[CHANNEL] = node.gateway.newchannel()
    channel.setcallback(lambda request: channel.send(_answer(node.config, *request)))


def _answer(config: pytest.Config, method: str, arguments: dict[str, Any]) -> tuple[Any, str]:
    with _lock:
        if not (found := controller(config)):
            from pytest_rollout.plugin.controller import Controller

            config.pluginmanager.register(found := Controller(config), CONTROLLER)
        try:
            return getattr(found, method)(**arguments), ""
        except SetupError as error:
            return None, str(error)
