"""A plain callable as a policy: an observation in, an action or a chunk of them out."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.policies.isolation import Snapshot, own_randomness
from pytest_rollout.scenes.base import Observation


class FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Observation], ArrayLike], fps: float | None) -> None:
        if hasattr(function, "select_action") or inspect.isclass(function):
            raise SetupError(
                f"{getattr(function, '__name__', type(function).__name__)} cannot be called with "
                "an observation. Give a checkpoint's path, a function, or an instance."
            )
        self.fps = getattr(function, "fps", None) or fps
        self._function = function

    @property
    def code(self) -> Any:
        function = self._function.func if isinstance(self._function, partial) else self._function
        return function if inspect.isroutine(function) else type(function)

    def load(self, device: str) -> None:
        self._snapshot = Snapshot(self._function)

    def plan(self, contexts: Sequence[Context]) -> list[ArrayLike]:
        return [self._plan_one(context) for context in contexts]

    def _plan_one(self, context: Context) -> Any:
        with own_randomness(context):
            if context.step == 0:
                own = context.memory["function"] = self._snapshot.copy()
                getattr(getattr(own, "__self__", own), "reset", lambda: None)()
            action = context.memory["function"](context.observation)
        # NumPy cannot read a tensor that is on a GPU or tracks gradients.
        return action.detach().cpu() if hasattr(action, "detach") else action
