"""Workers that are threads of this process, for tasks that spend their time in kernels."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tadoru.cluster.workers import Workers


@contextmanager
def thread_workers(count: int) -> Iterator[Workers]:
    """A thread cannot be stopped, so Ctrl-C waits for the tasks in hand. Keep them short."""
    with ThreadPoolExecutor(count) as pool:
        yield Workers(pool.submit, lambda: count)
