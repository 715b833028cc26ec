"""Go over a game again from its paths, to show what happened and what a solver made of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tadoru.ahc003.case import Case
from tadoru.ahc003.contest.grid import grid_network
from tadoru.ahc003.contest.rules import QUERIES, TIME_LIMIT, score
from tadoru.ahc003.judge import FAILURE_MARK
from tadoru.ahc003.referee import Referee, WrongAnswerError, follow_path
from tadoru.ahc003.retrace import Exchange, Player, Trace, trace_beliefs
from tadoru.ahc003.solvers.belief import Belief
from tadoru.ahc003.strategies import Strategy, as_strategy
from tadoru.errors import InputError, printable
from tadoru.files.text import numbered_lines
from tadoru.graph.shortest import shortest_path
from tadoru.progress import announcing, long_call

_FILE_LIMIT_MIB = 2


class Replay(NamedTuple):
    """Paths are lists of edges. A query that failed has paths, but no total or ratio."""

    case: Case
    chosen: list[list[int]]  # a wrong answer is followed as far as it is legal
    shortest: list[list[int]]
    totals: list[int]  # as the judge reported them
    ratios: list[float]
    score: int
    failure: str  # why the game scores 0, if it does
    trace: Trace | None  # if a strategy was named

    @property
    def beliefs(self) -> list[Belief]:
        """Before each query, and after the last total."""
        return self.trace.beliefs if self.trace else []


def read_paths(path: Path) -> list[str]:
    """What `judge` printed: a path on each line, and then its verdict if the game failed."""
    lines = numbered_lines(path, _FILE_LIMIT_MIB)
    most = QUERIES + any(line.startswith(FAILURE_MARK) for _, line in lines[-1:])
    if len(lines) > most:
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
    player = None if strategy is None else Player(as_strategy(strategy), seed, time_limit)
    answers, failure = _without_verdict(paths)
    referee, game, attempt = Referee(case), list[Exchange](), list[int]()
    for number, ((query, _, _), answer) in enumerate(zip(case.turns, answers, strict=False), 1):
        try:
            game.append(Exchange(query, follow_path(query, answer), referee.measure(answer)))
        except WrongAnswerError as error:
            failure, attempt = f"wrong, query {number}: {error}", error.legal_part
            break
    if not game and len(answers) > 1:  # a judge would have stopped at the first
        raise InputError(f"are these this case's paths? They go on after one that is {failure}")
    chosen = [one.path for one in game]
    if len(game) < len(case.turns):
        chosen.append(attempt)
        failure = failure or f"query {len(chosen)}: there is no answer"
    costs = np.array(case.edges, np.float64)
    shortest = [
        shortest_path(grid_network(), costs, query.source, query.target).links.tolist()
        for query, _, _ in case.turns[: len(chosen)]
    ]
    totals, points = [one.total for one in game], 0 if failure else score(referee.ratios)
    trace = trace_beliefs(player, game) if player else None
    return Replay(case, chosen, shortest, totals, referee.ratios, points, failure, trace)


def _without_verdict(lines: Sequence[str]) -> tuple[Sequence[str], str]:
    """The answers, and why the judge failed them, if it did."""
    marked = [at for at, line in enumerate(lines) if line.startswith(FAILURE_MARK)]
    if not marked:
        return lines, ""
    verdict = " ".join(lines[marked[-1] :]).removeprefix(FAILURE_MARK).strip()
    return lines[: marked[-1]], printable(verdict) or "the judge gave no reason"
