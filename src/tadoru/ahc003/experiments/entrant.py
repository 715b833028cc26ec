"""A solver and its time limit, in a form that can be sent to another machine."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from tadoru.ahc003.contest.rules import TIME_LIMIT
from tadoru.ahc003.judge import ACCEPTED, judge
from tadoru.ahc003.results import Result
from tadoru.ahc003.strategies import Strategy, strategy_command
from tadoru.errors import InputError, quoted

_LAST_LINE_CHARACTERS = 200
# A game with no guard is taken to have hung after both this many time limits and this long.
_HUNG_LIMITS, _HUNG_S = 30, 60.0


class Entrant(NamedTuple):
    solver: str | Strategy | Sequence[str]  # a strategy, or a command as a list of words
    time_limit: float = TIME_LIMIT
    guard: bool = True  # without it, the limit only sizes a strategy's work

    def command(self) -> Sequence[str]:
        if isinstance(self.solver, str | Strategy):
            return strategy_command(self.solver, self.time_limit, self.guard)
        if not self.guard:
            raise InputError("only a built-in strategy has a guard; give a longer time limit")
        return self.solver

    def label(self) -> str:
        solver = self.solver
        name = str(solver) if isinstance(solver, str | Strategy) else shlex.join(solver)
        return f"{name!r} in {self.time_limit:g} s" + ("" if self.guard else " with no guard")

    def play(self, seed: int) -> Result:
        """Generate a case, and judge the solver on it."""
        from tadoru.ahc003.generator import generate  # and so Numba, which only a worker needs

        case, parameters = generate(seed)
        allowed = self.time_limit if self.guard else max(_HUNG_LIMITS * self.time_limit, _HUNG_S)
        game = judge(case, self.command(), time_limit=allowed, keep_stderr=True)
        said = repr(game.stderr)
        if game.verdict == ACCEPTED:
            said = quoted(game.stderr.rpartition("\n")[2], _LAST_LINE_CHARACTERS)
        return Result(
            seed,
            *parameters,
            game.score,
            game.verdict,
            round(game.time_s, 3),
            round(game.cpu_s, 3),
            game.reason,
            said if game.stderr else "",
            self.label(),
        )
