"""Any LeRobot environment as a scene, made from its config as `lerobot-eval` makes it."""

from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.scenes.base import ACTION, Array
from pytest_rollout.scenes.gym_scene import SteppedScene
from pytest_rollout.scenes.gym_shortcuts import take_shortcuts
from pytest_rollout.scenes.gym_world import Environment, Moment


@dataclass(frozen=True)
class LeRobotScene(SteppedScene):
    config: Any = field(hash=False)
    """An `EnvConfig`, such as `PushtEnvConfig()`."""
    task_group: str | None = None
    task_id: int | None = None

    def make(self) -> Environment:
        with needs_extra("lerobot"):
            from lerobot.envs import make_env

        try:
            suites = make_env(self.config)
        except ImportError as error:
            raise SetupError(f"Cannot make the {self.config.type} environment: {error}") from error
        tasks = {(group, id_): env for group in suites for id_, env in suites[group].items()}
        chosen = [
            t for t in tasks if self.task_group in (None, t[0]) and self.task_id in (None, t[1])
        ]
        for task in tasks.keys() - chosen[:1]:
            tasks[task].close()
        if len(chosen) != 1:
            raise SetupError(
                "A scene is one task. Parametrize it with a (task_group, task_id) from: "
                f"{', '.join(map(str, tasks))}."
            )
        return LeRobotEnvironment(tasks[chosen[0]], *self.config.get_env_processors())

    @property
    def simulator(self) -> str:
        return f"lerobot {version('lerobot')}"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"config": {"type": self.config.type, **asdict(self.config)}}


class LeRobotEnvironment:
    """A vector environment of one, with the config's own processors on both sides of it."""

    def __init__(self, env: Any, preprocess: Any, postprocess: Any) -> None:
        self._env, self._preprocess, self._postprocess = env, preprocess, postprocess
        self.fps = env.descriptor.fps
        self.max_steps = env.call("_max_episode_steps")[0]
        # Private to LeRobot. A served environment has none in this process.
        for local in getattr(env, "_envs", ()):
            take_shortcuts(local)
        self.names = {feature.name: tuple(feature.names) for feature in env.descriptor.features}
        self.action_names = tuple(env.descriptor.action_feature.names)

    @property
    def instruction(self) -> str:
        return str(self._env.call("task_description")[0])

    def reset(self, seed: int) -> Moment:
        observation, info = self._env.reset(seed=[seed])
        return Moment(self._features(observation), info["is_success"][0])

    def step(self, action: Array) -> Moment:
        import torch

        sent = self._postprocess({ACTION: torch.tensor(action[None])})[ACTION].numpy()
        observation, reward, terminated, truncated, info = self._env.step(sent)
        is_over = bool(terminated[0] or truncated[0])
        return Moment(self._features(observation), info["is_success"][0], is_over, float(reward[0]))

    def _features(self, observation: dict[str, Array]) -> dict[str, Array]:
        if not self._preprocess.steps:
            return {key: value[0] for key, value in observation.items()}
        import torch
        from lerobot.envs.utils import prepare_canonical_observation

        batch = self._preprocess(prepare_canonical_observation(observation))
        return {
            key: ((v[0].permute(1, 2, 0) * 255).round().byte() if v.ndim == 4 else v[0]).numpy()
            for key, v in batch.items()
            if key.startswith("observation.") and isinstance(v, torch.Tensor)
        }
