"""A solver and its time limit, in a form that can be sent to another machine."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from tadoru.ahc003.contest.rules import TIME_LIMIT
from tadoru.ahc003.judge import judge
from tadoru.ahc003.results import Result
from tadoru.ahc003.strategies import Strategy, strategy_command
from tadoru.errors import quoted

_KEPT_STDERR_CHARACTERS = 200


class Entrant(NamedTuple):
    solver: str | Strategy | Sequence[str]  # a strategy, or a command as a list of words
    time_limit: float = TIME_LIMIT

    def command(self) -> Sequence[str]:
        if isinstance(self.solver, str | Strategy):
            return strategy_command(self.solver, self.time_limit)
        return self.solver

    def label(self) -> str:
        solver = self.solver
        name = str(solver) if isinstance(solver, str | Strategy) else shlex.join(solver)
        return f"{name!r} in {self.time_limit:g} s"

    def play(self, seed: int) -> Result:
        """Generate a case, and judge the solver on it."""
        from tadoru.ahc003.generator import generate  # and so Numba, which only a worker needs

        case, parameters = generate(seed)
        game = judge(case, self.command(), time_limit=self.time_limit, keep_stderr=True)
        return Result(
            seed,
            *parameters,
            game.score,
            game.verdict,
            round(game.time_s, 3),
            round(game.cpu_s, 3),
            game.reason,
            quoted(game.stderr, _KEPT_STDERR_CHARACTERS) if game.stderr else "",
            self.label(),
        )
