"""The built-in solvers, by name. Nothing heavy is imported until one is made."""

import re
import sys
from collections.abc import Sequence

from tadoru.ahc003.deadline import Deadline
from tadoru.ahc003.protocol import Solver
from tadoru.ahc003.rules import TIME_LIMIT, Query
from tadoru.ahc003.settings import Settings, settings_for
from tadoru.errors import InputError

STRATEGIES = ("article", "best")
DEFAULT_STRATEGY = "best"


def check_strategy(strategy: str) -> str:
    if strategy not in STRATEGIES:
        raise InputError(f"the strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}")
    return strategy


def make_solver(
    strategy: str = DEFAULT_STRATEGY,
    *,
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    spent: float | None = None,
) -> Solver:
    """A solver for one game. `best` sizes its work by the time limit.

    Given the seconds already `spent` of that limit, it also watches the clock.
    """
    if check_strategy(strategy) == "article":
        from tadoru.ahc003.article import ArticleSolver

        return ArticleSolver(seed)
    settings = settings_for(time_limit)
    deadline = None if spent is None else Deadline(time_limit, settings.refit_turns(), spent=spent)
    from tadoru.ahc003.best import BestSolver  # slow, so only once the clock is running

    return BestSolver(seed, settings, deadline)


def strategy_command(strategy: str = DEFAULT_STRATEGY, time_limit: float = TIME_LIMIT) -> list[str]:
    """The command that runs a built-in solver with this installation."""
    options = ["--strategy", check_strategy(strategy), "--time-limit", str(time_limit)]
    return [sys.executable, "-P", "-m", "tadoru", "ahc003", "solve", *options]


def warm_strategy(strategy: str) -> None:
    """Compile a solver's kernels, by playing as far as its first refit."""
    from tadoru.ahc003.grid import grid_network
    from tadoru.compiled.cache import require_writable_cache
    from tadoru.graph.shortest import shortest_path

    require_writable_cache()
    solver = make_solver(strategy)
    for _ in range(Settings().refit_turns()[0] + 1):
        solver.learn(5000 * len(solver.answer(Query(0, 0, 20, 20))))
    shortest_path(grid_network(), 1.0, 0, 1)  # which `best` needs only when time runs out


def warm_for(command: Sequence[str]) -> None:
    """If a command runs a built-in solver, compile now, so that it is not timed doing so."""
    words = " ".join(command)
    if re.search(r"\bahc003\s+solve\b", words):
        named = re.search(rf"--strategy[= ]({'|'.join(STRATEGIES)})\b", words)
        warm_strategy(named[1] if named else DEFAULT_STRATEGY)
