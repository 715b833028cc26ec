"""Call a slow, uncompiled model's functions in worker processes.

The chains stay in the driver's threads, and keep their generators. Only the calls travel, so the
draws are those that one process would make.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any

from tadoru.arrays import whole_number
from tadoru.errors import InputError, WorkerLost
from tadoru.mcmc.density.functions import Function, Role

# Gives what a chain should call in place of a function, which takes these items of data.
Placement = Callable[[Role, Function, Sequence[Any]], Function]


def in_this_process(_role: Role, function: Function, _data: Sequence[Any]) -> Function:
    return function


def threads_for(processes: int) -> int:
    """With chains to spare, no process waits while a chain thinks, or when one ends its round."""
    return 1 if processes == 1 else 2 * processes


@contextmanager
def placement(processes: int, compiled: bool) -> Iterator[Placement]:
    """The workers last as long as this block, so they never hold stale code or data."""
    if whole_number(processes, "processes", 1) == 1:
        yield in_this_process
        return
    if compiled:
        raise InputError(
            "processes is for a density with compiled=False. A compiled one already uses every "
            "core, through threads"
        )
    # By name, so that a bundle does not take the whole of `cluster` with it.
    with closing(import_module("tadoru.cluster.calls").ProcessCalls(processes)) as calls:

        def place(role: Role, function: Function, data: Sequence[Any]) -> Function:
            return function if "rng" in role.arguments else calls.remote(function, data)

        try:
            yield place
        except WorkerLost as lost:
            raise ChildProcessError(str(lost)) from None
