"""Recover what a built-in solver believed in a game, from the game's paths and totals.

A solver's choices follow from its seed, its settings and the totals, and from what its guard did.
The guard went by the clock, but what it did shows in the paths. So the solver plays again, and
its beliefs count as the game's only if it gives every one of those paths.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tadoru.ahc003.contest.rules import Query
from tadoru.ahc003.solvers.belief import Belief, OpenSolver
from tadoru.ahc003.solvers.best import BestSolver, greedy_path
from tadoru.ahc003.solvers.deadline import STOPPING_TURNS
from tadoru.ahc003.strategies import ONE_BLAS_THREAD, Strategy, make_solver, warm_strategy
from tadoru.cluster.calls import ProcessCalls
from tadoru.errors import WorkerLost

# A wrong guess at the guard is taken to show within this many paths, or this many more guesses.
# Each guess that may yet be undone holds a copy of the solver.
_LUCKY_PATHS, _LUCKY_GUESSES = 100, 6


class Exchange(NamedTuple):
    query: Query
    path: list[int]  # edges
    total: int


class Player(NamedTuple):
    """All that fixes a solver's choices, but for its guard."""

    strategy: Strategy
    seed: int
    time_limit: float

    def solver(self) -> OpenSolver:
        return make_solver(self.strategy, seed=self.seed, time_limit=self.time_limit)


class Trace(NamedTuple):
    player: Player
    beliefs: list[Belief]  # before each query, and after the last
    own: bool  # whether it gives these paths; if not, it was only told their totals
    skipped_refits: Sequence[int] = ()  # each by the number of totals before it
    stopped: int | None = None  # totals after which it learnt no more
    # Totals after which the paths cannot tell what the guard did. Later beliefs repeat that one.
    unsure_after: int | None = None


def trace_beliefs(player: Player, game: Sequence[Exchange]) -> Trace:
    """The player's own beliefs if the paths are its own, and otherwise an onlooker's."""
    if not game:
        return _look_on(player, game)
    # Rounding depends on the number of BLAS threads, and a chain magnifies it. `solve` has one
    # thread, which only a new process can be given; `play` has as many as its caller.
    return _retrace_as_solve(player, game) or retrace(player, game) or _look_on(player, game)


def retrace(player: Player, game: Sequence[Exchange]) -> Trace | None:
    """In this process. None unless some course of the guard makes the solver give every path.

    The search is depth first, with each refit made and then skipped. Where neither gives the
    paths, the guard must have stopped the learning.
    """
    solver, refit_turns = player.solver(), list[int]()
    if isinstance(solver, BestSolver):
        refit_turns = sorted(turn for turn in solver.refit_turns if turn < len(game))
        solver.refit_turns.clear()  # they are made or skipped here
    ends = dict(pairwise([0, *refit_turns, len(game)]))
    untried = [(solver, Trace(player, [], True))]
    fitting: dict[int, Trace] = {}  # by its last belief, as two branches may find the same stop
    while untried:
        solver, trace = untried.pop()
        end = ends[len(trace.beliefs)]
        followed, agrees = _follow(solver, game[len(trace.beliefs) : end])
        trace = trace._replace(beliefs=[*trace.beliefs, *followed])
        if agrees and end < len(game) and isinstance(solver, BestSolver):
            recent = untried[-_LUCKY_GUESSES:]
            untried = [one for one in recent if end - len(one[1].beliefs) < _LUCKY_PATHS]
            skipping = trace._replace(skipped_refits=[*trace.skipped_refits, end])
            untried += [(deepcopy(solver), skipping), (solver, trace)]
            solver.refit()
            continue
        whole = [trace._replace(beliefs=[*trace.beliefs, solver.belief()])] if agrees else []
        whole += _with_learning_stopped(trace, game) if isinstance(solver, BestSolver) else []
        fitting |= {id(one.beliefs[-1]): one for one in whole}
    return _common_part([*fitting.values()]) if fitting else None


def _follow(solver: OpenSolver, stretch: Sequence[Exchange]) -> tuple[list[Belief], bool]:
    """The belief before each query, up to the first that it answers otherwise, if there is one."""
    beliefs = []
    for query, path, total in stretch:
        beliefs.append(solver.belief())
        solver.answer(query)
        if solver.path.tolist() != path:
            return beliefs, False
        solver.learn(total)
    return beliefs, True


def _with_learning_stopped(trace: Trace, game: Sequence[Exchange]) -> Iterator[Trace]:
    """A whole trace for each belief under which all the later paths are shortest."""
    for turn in (turn for turn in STOPPING_TURNS if turn < len(trace.beliefs)):
        means = trace.beliefs[turn].means
        if all(greedy_path(means, one.query).links.tolist() == one.path for one in game[turn:]):
            skipped = [refit for refit in trace.skipped_refits if refit < turn]
            beliefs = _held_from(turn, trace.beliefs, len(game) + 1)
            yield trace._replace(beliefs=beliefs, skipped_refits=skipped, stopped=turn)


def _held_from(turn: int, beliefs: list[Belief], length: int) -> list[Belief]:
    return beliefs[:turn] + [beliefs[turn]] * (length - turn)


def _common_part(traces: list[Trace]) -> Trace:
    """Of several that all give the game's paths."""
    first = traces[0]
    if len(traces) == 1:
        return first
    columns = zip(*(trace.beliefs for trace in traces), strict=True)
    last = [len(set(map(id, column))) > 1 for column in columns].index(True) - 1
    return first._replace(
        beliefs=_held_from(last, first.beliefs, len(first.beliefs)),
        skipped_refits=[refit for refit in first.skipped_refits if refit <= last],
        stopped=last if all(trace.stopped for trace in traces) else None,
        unsure_after=last,
    )


def _retrace_as_solve(player: Player, game: Sequence[Exchange]) -> Trace | None:
    warm_strategy(player.strategy.name)  # here, where a wait can be explained or kept quiet
    with closing(ProcessCalls(1, ONE_BLAS_THREAD)) as worker:
        try:
            trace: Trace | None = worker.remote(retrace, ())(player, game)
        except WorkerLost as lost:
            raise ChildProcessError(str(lost)) from None
    return trace


def _look_on(player: Player, game: Sequence[Exchange]) -> Trace:
    solver = player.solver()
    beliefs = [solver.belief()]
    for _, path, total in game:
        solver.path = np.array(path)
        solver.learn(total)
        beliefs.append(solver.belief())
    return Trace(player, beliefs, False)
