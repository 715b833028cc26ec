"""The one-file submission."""

from pathlib import Path

from tadoru.ahc003.contest.rules import TIME_LIMIT, check_time_limit
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, Strategy, as_strategy
from tadoru.compiled.bundle import bundle
from tadoru.files.atomic import write_text

_SCRIPT = """import sys

from tadoru.ahc003.strategies import Strategy, solve_and_exit, warm_strategy

if sys.argv[1:] == ["ONLINE_JUDGE"]:  # AtCoder's compile phase
    warm_strategy({strategy.name!r})
else:
    solve_and_exit({strategy!r}, time_limit=float("{time_limit}"))
"""


def write_submission(
    path: Path, strategy: str | Strategy = DEFAULT_STRATEGY, time_limit: float = TIME_LIMIT
) -> None:
    """Write a file for AtCoder's CPython that plays as `tadoru ahc003 solve` does."""
    script = _SCRIPT.format(strategy=as_strategy(strategy), time_limit=check_time_limit(time_limit))
    write_text(path, bundle(script))
