"""Hands episodes to xdist workers so that their batches stay full and rounds finish in order."""

from typing import Any

from xdist.scheduler import LoadScheduling

from pytest_rollout.plugin import link

BATCHES_AHEAD = 4
"""A timeout holds up its worker's queue while the other slots get through several successes."""


class RoundScheduling(LoadScheduling):  # type: ignore[misc]
    """xdist's default for other tests, which come first. Episodes are dealt in turn, in order."""

    def schedule(self) -> None:
        super().schedule()
        if self._only_episodes_left():
            for node in self.nodes:
                self.check_schedule(node)

    def remove_node(self, node: Any) -> str | None:
        if self.node2pending[node] and link.controller(self.config):
            # xdist would put what a crashed worker leaves after the last round.
            self.pending[:] = sorted(self.pending + self.node2pending[node][1:])
            del self.node2pending[node][1:]
        crashed: str | None = super().remove_node(node)
        return crashed

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        controller = link.controller(self.config)
        if not self._only_episodes_left():
            super().check_schedule(node, duration)
        if not controller or not self._only_episodes_left():
            return
        ready = [n for n in self.nodes if n in self.node2collection and not n.shutting_down]
        while self.pending and ready:
            node = min(ready, key=lambda node: len(self.node2pending[node]))
            if len(self.node2pending[node]) >= BATCHES_AHEAD * controller.capacity:
                return
            super()._send_tests(node, controller.hand_size)
        for node in ready:
            node.shutdown()

    def _send_tests(self, node: Any, num: int) -> None:
        if controller := link.controller(self.config):
            num = sum(index < controller.first_episode for index in self.pending[:num])
        super()._send_tests(node, num)

    def _only_episodes_left(self) -> bool:
        controller = link.controller(self.config)
        return bool(controller and self.pending and self.pending[0] >= controller.first_episode)
