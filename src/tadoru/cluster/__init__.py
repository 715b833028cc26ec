"""A map over this machine's processes or threads, or over a Dask cluster."""

import sys
from contextlib import AbstractContextManager

from tadoru.cluster.processes import local_workers
from tadoru.cluster.remote import dask_workers
from tadoru.cluster.threads import thread_workers
from tadoru.cluster.workers import Workers
from tadoru.cores import usable_cores
from tadoru.errors import InputError

__all__ = ["Workers", "open_workers"]


def open_workers(
    jobs: int | None, scheduler: str | None, *, threads: bool = False
) -> AbstractContextManager[Workers]:
    """Up to `jobs` tasks at once; by default one for each core, or each thread of a cluster.

    `scheduler` is a Dask cluster's address. Tasks and items are pickled. Losing the workers
    raises ChildProcessError, or ConnectionError on a cluster. With `threads` and no cluster, the
    workers are threads: nothing is pickled, and the caller's script is not imported again.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None:
        return (thread_workers if threads else local_workers)(jobs or usable_cores())
    return dask_workers(scheduler, jobs or sys.maxsize)
