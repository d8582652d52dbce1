"""A release as one policy: each task is served by the candidate that was chosen for it."""

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.policies.provenance import Provenance
from pytest_rollout.policies.router import Router
from pytest_rollout.records.protocol import MAX_BEST_OF
from pytest_rollout.records.release import Release
from pytest_rollout.scenes.base import Scene
from pytest_rollout.text import some

HASHES = ("weights", "settings", "code")


class RoutedPolicy(Policy):
    """Opens and loads a candidate only once a task needs it. Each keeps its own processors."""

    def __init__(self, path: Path, opener: Callable[[str], Policy]) -> None:
        self.path = path
        self.release = Release.read(path)
        self._router = Router(self.release.routes)
        self._opener = opener
        self._opened: dict[str, Policy] = {}
        self._loaded: set[str] = set()
        self._device: str | None = None
        rates = {name: identity.get("fps") for name, identity in self._identities.items()}
        if len(set(rates.values())) > 1:
            listed = some([f"{name} at {rate} FPS" for name, rate in rates.items()])
            raise SetupError(f"{path} mixes rates: {listed}. Route among candidates of one rate.")
        self.fps = next(iter(rates.values()))
        self.can_use_gpu = any(each.get("weights") for each in self._identities.values()) or any(
            policy.can_use_gpu for policy in self._opened.values()
        )

    @property
    def name(self) -> str:
        return str(self.path)

    def describe(self) -> dict[str, Any]:
        served = [
            [route.task, route.instruction, route.scene, self._identities[route.candidate]]
            for route in self.release.routes
        ]
        return {
            "type": "routed",
            "weights": hashlib.sha256(json.dumps(served, sort_keys=True).encode()).hexdigest(),
            "routes": {route.task: route.candidate for route in self.release.routes},
            "dataset": "unknown",
        }

    @property
    def provenance(self) -> Provenance:
        known = [policy.provenance for policy in self._opened.values()]
        agree = known and all(each.support == known[0].support for each in known)
        return known[0] if agree else Provenance()

    def problems(self, scene: Scene) -> list[str]:
        problems: list[str] = []
        with collect_into(problems):
            for name in dict.fromkeys(route.candidate for route in self._router.enter(scene)):
                problems += (f"{name}: {text}" for text in self._open(name).problems(scene))
                self._make_ready([name])
        return problems

    def notices(self, scene: Scene, seeds: range) -> list[str]:
        notices = list(self._router.notices(scene))
        if self.picked_from(seeds) > 1:
            notices.append(
                "These seeds also chose its routes, so its rate is optimistic and the gate is "
                "stricter. For fresh ones, give --rollout-first-seed."
            )
        if any(route.switches and not route.seeds for route in self.release.routes):
            notices.append(
                "Its routes were chosen on unrecorded seeds. If these are the same, its rate is "
                "optimistic: give --rollout-first-seed for fresh ones."
            )
        for name in dict.fromkeys(route.candidate for route in self._router.enter(scene)):
            notices += (f"{name}: {text}" for text in self._open(name).notices(scene, seeds))
            if not self.release.candidates[name].identity:
                notices.append(f"The results of {name} held no hash, so its weights are unchecked.")
        return notices

    def picked_from(self, seeds: range) -> int:
        """Any way of giving those tasks to the candidates could have been the lucky one."""
        spans = ((route, route.seeds or (0, -1)) for route in self.release.routes)
        seen = [route for route, (low, high) in spans if low < seeds.stop and seeds.start <= high]
        ways: int = len(self.release.candidates) ** len(seen)
        return min(ways, MAX_BEST_OF + 1) if any(route.switches for route in seen) else 1

    def load(self, device: str) -> None:
        self._device = device
        self._make_ready(self._router.entered)

    def has_changed(self) -> bool:
        try:
            is_rewritten = Release.read(self.path) != self.release
        except SetupError:
            return True
        return is_rewritten or any(policy.has_changed() for policy in self._opened.values())

    def for_task(self, task: str) -> Policy:
        """The loaded candidate for a task's name or instruction, for serving outside the engine."""
        name, self._device = self._router.named(task).candidate, self._device or "cpu"
        self._make_ready([name])
        return self._opened[name]

    def plan(self, contexts: Sequence[Context]) -> list[ArrayLike]:
        places = defaultdict(list)
        for place, context in enumerate(contexts):
            places[self._router.route(context.scene).candidate].append(place)
        self._make_ready(places)
        plans: dict[int, ArrayLike] = {}
        for name, own in places.items():
            policy = self._opened[name]
            asked = [_as_seen_by(policy, contexts[place]) for place in own]
            plans.update(zip(own, policy.plan(asked), strict=True))
        return [plans[place] for place in range(len(contexts))]

    @cached_property
    def _identities(self) -> dict[str, dict[str, Any]]:
        """As recorded. A candidate whose results did not identify it has to be opened for this."""
        return {
            name: candidate.identity or _identity(self._open(name))
            for name, candidate in self.release.serving.items()
        }

    def _open(self, name: str) -> Policy:
        if name not in self._opened:
            policy = self._opener(self._source(name))
            policy.fps = policy.fps or self.release.candidates[name].identity.get("fps")
            try:
                found = _identity(policy)
            except OSError as error:
                raise SetupError(f"Cannot read {name}: {error}. Copy it again.") from error
            self._check(name, policy, found)
            self._opened[name] = policy
        return self._opened[name]

    def _source(self, name: str) -> str:
        source = self.release.candidates[name].source
        beside = self.path.parent / (source or "")
        if not source or beside.resolve() == self.path.resolve():
            raise SetupError(
                f"{self.path} does not say where {name} is. Build it again with "
                f"--policy-path {name}=CHECKPOINT."
            )
        return str(beside) if beside.exists() else source

    def _make_ready(self, names: Iterable[str]) -> None:
        if self._device is None:  # `load` is still to come.
            return
        for name in names:
            if name not in self._loaded:
                policy = self._open(name)
                try:
                    policy.load(self._device if policy.can_use_gpu else "cpu")
                except SetupError as error:
                    raise SetupError(*(f"{name}: {text}" for text in error.problems)) from error
                if "state" in self.release.candidates[name].identity:
                    self._check(name, policy, {"state": policy.state_hash})
                self._loaded.add(name)
                self.history = max(self.history, policy.history)

    def _check(self, name: str, policy: Policy, found: dict[str, Any]) -> None:
        recorded = self.release.candidates[name].identity
        fields = recorded.keys() & found.keys()
        if changed := sorted(field for field in fields if recorded[field] != found[field]):
            raise SetupError(
                f"{policy.name} is not the {name} that was evaluated: it differs in its "
                f"{some(changed)}. Restore it, or evaluate it and build the release again."
            )


def _identity(policy: Policy) -> dict[str, Any]:
    described = policy.describe()
    return {field: described.get(field) for field in HASHES} | {"fps": policy.fps}


def _as_seen_by(policy: Policy, context: Context) -> Context:
    """The episode as the candidate would see it alone, though another needs a longer history."""
    own: Context = context.memory.setdefault(
        "candidate", Context(context.scene, context.seed, deque(maxlen=policy.history))
    )
    own.observations.extend(context.observations)
    own.step = context.step
    return own
