"""The built-in solvers, by name. Nothing heavy is imported until one is made."""

import gc
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from tadoru.ahc003.contest.rules import TIME_LIMIT, Query
from tadoru.ahc003.protocol import serve
from tadoru.ahc003.solvers.deadline import Deadline
from tadoru.ahc003.solvers.settings import (
    DEFAULTS,
    ArticleSettings,
    Settings,
    checked_settings,
    settings_for,
)
from tadoru.errors import InputError
from tadoru.interrupts import safe_interrupts

if TYPE_CHECKING:
    from tadoru.ahc003.solvers.belief import OpenSolver

STRATEGIES = tuple(DEFAULTS)
DEFAULT_STRATEGY = "best"
# Read when NumPy is first imported. The contest allows one core.
ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


@dataclass
class Strategy:
    """A built-in solver. `settings` keeps only those that differ from its defaults."""

    name: str = DEFAULT_STRATEGY
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in STRATEGIES:
            names = ", ".join(STRATEGIES)
            raise InputError(f"the strategy must be one of {names}, not {self.name!r}")
        self.settings = checked_settings(self.name, self.settings)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{name}={value}" for name, value in self.settings.items())])


def as_strategy(strategy: str | Strategy) -> Strategy:
    return strategy if isinstance(strategy, Strategy) else Strategy(strategy)


def make_solver(
    strategy: str | Strategy = DEFAULT_STRATEGY,
    *,
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    spent: float | None = None,
) -> "OpenSolver":
    """A solver for one game. `best` sizes its work by the time limit.

    Given the seconds already `spent` of that limit, it also watches the clock.
    """
    strategy = as_strategy(strategy)
    if strategy.name == "article":
        from tadoru.ahc003.solvers.article import ArticleSolver

        return ArticleSolver(seed, ArticleSettings(**strategy.settings))
    settings = settings_for(time_limit, Settings(**strategy.settings))
    deadline = None if spent is None else Deadline(time_limit, settings.refit_turns(), spent=spent)
    from tadoru.ahc003.solvers.best import BestSolver  # slow, so only once the clock is running

    return BestSolver(seed, settings, deadline)


@safe_interrupts()  # once, rather than in each call
def solve_and_exit(
    strategy: str | Strategy = DEFAULT_STRATEGY,
    *,
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    guard: bool = True,
) -> NoReturn:
    """Play a game on standard input and output, as a process whose start and exit are timed too.

    With no `guard`, it does all the work that the limit calls for, however long that takes.
    """
    os.environ.update(ONE_BLAS_THREAD)
    gc.disable()  # a game makes no cycles, and the imports make many objects to scan
    spent = time.process_time() if guard else None
    solver = make_solver(strategy, seed=seed, time_limit=time_limit, spent=spent)
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as judge:
        serve(solver, judge, sys.stdout)
    sys.stderr.flush()
    os._exit(0)  # tearing Numba down takes a tenth of a second


def strategy_command(
    strategy: str | Strategy = DEFAULT_STRATEGY, time_limit: float = TIME_LIMIT, guard: bool = True
) -> list[str]:
    """The command that runs a built-in solver with this installation."""
    strategy = as_strategy(strategy)
    options = ["--strategy", strategy.name, "--time-limit", str(time_limit)]
    options += [f"--set={name}={value}" for name, value in strategy.settings.items()]
    options += [] if guard else ["--no-guard"]
    return [sys.executable, "-P", "-m", "tadoru", "ahc003", "solve", *options]


def warm_strategy(name: str) -> None:
    """Compile a solver's kernels, for child processes too, by playing to its first refit."""
    from tadoru.ahc003.contest.grid import grid_network
    from tadoru.compiled.store import share_unsaved
    from tadoru.graph.shortest import shortest_path

    solver = make_solver(name)
    for _ in range(Settings().refit_turns()[0] + 1):
        solver.learn(5000 * len(solver.answer(Query(0, 0, 20, 20))))
    shortest_path(grid_network(), 1.0, 0, 1)  # which `best` needs only when time runs out
    share_unsaved()


def warm_for(command: Sequence[str]) -> None:
    """If a command runs a built-in solver, compile now, so that it is not timed doing so."""
    words = " ".join(command)
    if re.search(r"\bahc003\s+solve\b", words):
        named = re.findall(rf"--strategy[= ]({'|'.join(STRATEGIES)})\b", words)
        for name in named or (STRATEGIES if "--settings" in words else [DEFAULT_STRATEGY]):
            warm_strategy(name)
