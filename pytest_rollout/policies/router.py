"""Finds an episode's task in a release, from its scene alone. It never guesses."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from pytest_rollout.errors import SetupError
from pytest_rollout.records.release import Route, without_shift
from pytest_rollout.scenes.base import Scene
from pytest_rollout.text import some


class Router:
    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._entered: dict[Scene, Route] = {}

    @property
    def entered(self) -> list[str]:
        """The candidates that the scenes so far need."""
        return list(dict.fromkeys(route.candidate for route in self._entered.values()))

    def enter(self, scene: Scene) -> list[Route]:
        """Route a task's scene. Its episodes will show only the variant that their seed takes."""
        whole = self._find(scene) if len(scene.variants) > 1 else None
        routes = [whole or self._find(each) or self._uncovered(each) for each in scene.variants]
        for variant, route in zip(scene.variants, routes, strict=True):
            if (other := self._entered.setdefault(variant, route)).candidate != route.candidate:
                raise _ambiguous([other, route])
        return routes

    def route(self, variant: Scene) -> Route:
        return self._entered.get(variant) or self.enter(variant)[0]

    def named(self, task: str) -> Route:
        found = self._first(lambda r: r.task == task, lambda r: r.instruction == task != "")
        if found is None:
            raise SetupError(f"The release has no task {task!r}. It has: {self._tasks}.")
        return found

    def notices(self, scene: Scene) -> Iterator[str]:
        same = [_described(each) for each in (scene, *scene.variants)]
        for route in self.enter(scene):
            if route.scene and route.scene not in same:
                yield f"The route of {route.task} was chosen in another scene with its instruction."

    def _find(self, scene: Scene) -> Route | None:
        described, instruction = _described(scene), scene.interface.instruction
        names = _names(scene)
        return self._first(
            lambda route: route.scene == described,
            lambda route: route.instruction == instruction != "",
            lambda route: route.scene is None and route.task in names,
        )

    def _first(self, *rules: Callable[[Route], bool]) -> Route | None:
        """By the first rule that any route meets."""
        for rule in rules:
            if found := list(filter(rule, self._routes)):
                if len({route.candidate for route in found}) > 1:
                    raise _ambiguous(found)
                return found[0]
        return None

    def _uncovered(self, scene: Scene) -> Route:
        known_as = f" ({' or '.join(map(repr, _names(scene)))})" if _names(scene) else ""
        raise SetupError(
            f"The release has no route for this {type(scene).__name__} scene{known_as}. It has: "
            f"{self._tasks}. Evaluate the candidates on that task too, and build it again."
        )

    @property
    def _tasks(self) -> str:
        return some([route.task for route in self._routes])


def _described(scene: Scene) -> dict[str, Any]:
    return without_shift(to_jsonable_python(scene.describe(), serialize_unknown=True))


def _names(scene: Scene) -> list[str]:
    """What another tool's results may call this task."""
    described = scene.describe()
    names = [scene.interface.instruction, scene.variant_name, described.get("name")]
    if described.get("task_group"):
        names.append(f"{described['task_group']}/{described.get('task_id') or 0}")
    return [name for name in names if name]


def _ambiguous(routes: Sequence[Route]) -> SetupError:
    listed = some([f"{route.task} goes to {route.candidate}" for route in routes])
    return SetupError(
        f"An episode could belong to several of the release's tasks: {listed}. "
        "Give each task a scene or an instruction of its own, and build it again."
    )
