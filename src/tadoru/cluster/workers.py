"""The map itself, wherever its tasks run."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any, NamedTuple

Task = Callable[[Any], Any]

_LONGEST_WAIT_S = 0.5  # before asking again whether there are still workers


class Workers(NamedTuple):
    submit: Callable[..., Future[Any]]  # takes a task and an item, as an executor's does
    capacity: Callable[[], int]  # raises an error once the workers are lost
    # Gives a stand-in for a task that holds much data, which a cluster is then sent only once.
    shared: Callable[[Task], AbstractContextManager[Task]] = nullcontext

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Results as they finish. No item is queued, so that `items` can end at short notice.

        An error is raised only after every result that had arrived.
        """
        waiting = iter(items)
        running: set[Future[Result]] = set()
        try:
            while True:
                free = max(self.capacity(), 1) - len(running)
                for item in islice(waiting, max(free, 0)):
                    running.add(self.submit(task, item))
                if not running:
                    return
                for future in wait(running, _LONGEST_WAIT_S, FIRST_COMPLETED).done:
                    running.remove(future)
                    yield future.result()
        except Exception:
            yield from (future.result() for future in running if _succeeded(future))
            raise


def _succeeded(future: Future[Any]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None
