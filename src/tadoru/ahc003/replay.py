"""Go over a game again from its paths, to show what happened and what a solver made of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tadoru.ahc003.case import Case
from tadoru.ahc003.contest.grid import grid_network
from tadoru.ahc003.contest.rules import QUERIES, TIME_LIMIT, score
from tadoru.ahc003.referee import Referee, WrongAnswerError, follow_path
from tadoru.ahc003.solvers.belief import Belief
from tadoru.ahc003.strategies import Strategy, make_solver
from tadoru.errors import InputError
from tadoru.files.text import numbered_lines
from tadoru.graph.shortest import shortest_path
from tadoru.progress import announcing, long_call

BELIEF_EVERY = 10  # queries
_FILE_LIMIT_MIB = 2


class Replay(NamedTuple):
    """Each list but the last has an entry for each legal answer. Paths are lists of edges."""

    case: Case
    chosen: list[list[int]]
    shortest: list[list[int]]
    totals: list[int]  # as the judge reported them
    ratios: list[float]
    score: int
    failure: str  # why the game ended early, if it did
    beliefs: list[Belief]  # after 0, 10, 20, ... totals


def read_paths(path: Path) -> list[str]:
    """What `judge` printed: a path on each line."""
    lines = numbered_lines(path, _FILE_LIMIT_MIB)
    if len(lines) > QUERIES:
        raise InputError(f"{path}, line {lines[QUERIES][0]}: a game has only {QUERIES} paths")
    return [line for _, line in lines]


@long_call
@announcing("Replaying the game")
def replay(
    case: Case,
    paths: Sequence[str],
    strategy: str | Strategy | None = None,
    *,
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    progress: bool = True,
) -> Replay:
    """A `strategy` is told these paths' totals. If they are its own, it believes as it did."""
    referee, costs = Referee(case), np.array(case.edges, np.float64)
    solver = None if strategy is None else make_solver(strategy, seed=seed, time_limit=time_limit)
    chosen, shortest, totals = [], [], []
    beliefs = [solver.belief()] if solver else []
    failure = f"query {len(paths) + 1}: there is no answer" if len(paths) < len(case.turns) else ""
    for number, ((query, _, _), path) in enumerate(zip(case.turns, paths, strict=False), 1):
        try:
            totals.append(referee.measure(path))
        except WrongAnswerError as error:
            failure = f"query {number}: {error}"
            break
        chosen.append(follow_path(query, path))
        best = shortest_path(grid_network(), costs, query.source, query.target)
        shortest.append(best.links.tolist())
        if solver:
            solver.path = np.array(chosen[-1])
            solver.learn(totals[-1])
            if number % BELIEF_EVERY == 0:
                beliefs.append(solver.belief())
    if not chosen:
        raise InputError(f"there is no game to show; are these this case's paths? At {failure}")
    points = 0 if failure else score(referee.ratios)
    return Replay(case, chosen, shortest, totals, referee.ratios, points, failure, beliefs)
