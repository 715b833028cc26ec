"""The built-in solvers, by name. Nothing heavy is imported until one is made."""

import re
import sys
from collections.abc import Sequence

from tadoru.ahc003.protocol import Solver
from tadoru.ahc003.rules import Query
from tadoru.errors import InputError

STRATEGIES = ("article",)
DEFAULT_STRATEGY = "article"


def make_solver(strategy: str = DEFAULT_STRATEGY, *, seed: int = 0) -> Solver:
    """A solver for one game."""
    if strategy == "article":
        from tadoru.ahc003.article import ArticleSolver

        return ArticleSolver(seed)
    raise InputError(f"the strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}")


def strategy_command(strategy: str = DEFAULT_STRATEGY) -> list[str]:
    """The command that runs a built-in solver with this installation."""
    return [sys.executable, "-P", "-m", "tadoru", "ahc003", "solve", "--strategy", strategy]


def warm_strategy(strategy: str) -> None:
    """Compile a solver's kernels, by playing a few queries."""
    solver = make_solver(strategy)
    for row in range(3):
        solver.learn(5000 * len(solver.answer(Query(row, 0, 20, 20))))


def warm_for(command: Sequence[str]) -> None:
    """If a command runs a built-in solver, compile now, so that it is not timed doing so."""
    words = " ".join(command)
    if re.search(r"\bahc003\s+solve\b", words):
        named = re.search(rf"--strategy[= ]({'|'.join(STRATEGIES)})\b", words)
        warm_strategy(named[1] if named else DEFAULT_STRATEGY)
