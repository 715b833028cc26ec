"""The tour that `tadoru demo` runs."""

from collections.abc import Iterator

from tadoru.ahc003.generator import generate
from tadoru.ahc003.judge import ACCEPTED, judge
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, strategy_command, warm_strategy

SEEDS = (0, 1, 2)
_PATIENCE_S = 60.0  # the tour shows times, and does not fail a slow machine for them


class DemoError(Exception):
    """The built-in solver failed."""


def prepare() -> None:
    warm_strategy(DEFAULT_STRATEGY)


def tour() -> Iterator[str]:
    """Play official AHC003 cases, and yield the lines to show as they become known."""
    yield "AHC003: find 1,000 short paths across a grid, told only each path's noisy length."
    yield f"Strategy: {DEFAULT_STRATEGY}. A player who knew every edge would score 1,000,000,000.\n"
    yield "seed     D  M        score  time"
    for seed in SEEDS:
        case, (spread, levels) = generate(seed)
        game = judge(case, strategy_command(), time_limit=_PATIENCE_S)
        if game.verdict != ACCEPTED:
            raise DemoError(f"seed {seed}: {game.verdict}, {game.reason}")
        yield f"{seed:4}  {spread:4}  {levels}  {game.score:11,}  {game.time_s:.2f} s"
    yield "\nNext: tadoru ahc003 bench 0-99 --out run.csv"
