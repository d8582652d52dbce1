"""Processes that last from row to row, since starting a simulator takes half a minute."""

import multiprocessing
import multiprocessing.util
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import cache

CORES = 2


class Worker(ProcessPoolExecutor):
    def __init__(self, **environment):
        spawn = multiprocessing.get_context("spawn")
        super().__init__(1, spawn, initializer=_start, initargs=(environment,))


def _start(environment):
    os.environ.update(environment)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent():
    """A worker whose parent has crashed would otherwise wait for work for ever."""
    multiprocessing.parent_process().join()
    os._exit(1)


@cache
def _one_for_each_core():
    workers = [Worker() for _ in range(CORES)]
    for worker in workers:
        # At its exit a process waits for its children, and this tells them to end first.
        multiprocessing.util.Finalize(worker, worker.shutdown, exitpriority=100)
    return workers


def on_each_core(function, arguments):
    """Call a function in each worker at once, with that worker's own tuple of arguments."""
    pairs = zip(_one_for_each_core(), arguments, strict=True)
    return [call.result() for call in [worker.submit(function, *own) for worker, own in pairs]]
