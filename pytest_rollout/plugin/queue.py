"""The test items that this process will run next, so that the engine can work ahead on them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pytest


class Queue:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session

    def after(self, item: pytest.Item) -> Iterator[pytest.Item]:
        items = self._session.items
        if self._worker is None:
            yield from (items[i] for i in range(self._places[item] + 1, len(items)))
            return
        # Private to xdist. Reading what this worker was handed means that no two workers
        # simulate one episode, whichever scheduler did the handing out.
        with self._worker.torun.lock() as handed:
            indices = [self._worker.nextitem_index, *handed]
        yield from (items[index] for index in indices if isinstance(index, int))

    @cached_property
    def _places(self) -> dict[pytest.Item, int]:
        return {item: place for place, item in enumerate(self._session.items)}

    @cached_property
    def _worker(self) -> Any:
        plugins = self._session.config.pluginmanager.get_plugins()
        return next((p for p in plugins if type(p).__name__ == "WorkerInteractor"), None)
