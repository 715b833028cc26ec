"""Shed work when the machine is too slow to finish a game in time."""

import sys
import time
from collections.abc import Callable

from tadoru.ahc003.contest.rules import QUERIES

_SAFE_SHARE = 0.94  # of the limit
_COASTING_COST = 0.5  # of a full query's time; what is left is pipes and one shortest path
_RECENT = 101  # queries that set the pace; a median, so that one stall sheds nothing
# When learning may stop. Any later would save little time, and often leave no trace in the paths.
STOPPING_TURNS = range(110, 901, 10)
_TRUSTED_FORECAST_AT = 500  # queries


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]  # `statistics` takes 10 ms to import


class Deadline:
    """First skips refits, evenly; then, as a last resort, stops learning and exploring."""

    def __init__(
        self,
        limit: float,
        refit_turns: list[int],
        clock: Callable[[], float] = time.perf_counter,
        spent: float = 0.0,
    ) -> None:
        self._clock, self._end = clock, clock() - spent + _SAFE_SHARE * limit
        self._refit_turns = refit_turns
        self._query_times: list[float] = []
        self._refit_paces: list[float] = []
        self._mark: float | None = None  # None until a query is over, since the first loads kernels
        self._credit = 0.0
        self._warned = self.coasting = False

    def _lap(self) -> float | None:
        last, self._mark = self._mark, self._clock()
        return None if last is None else self._mark - last

    def _spare(self, turn: int, cost: float = 1.0) -> float:
        """The time that would be left over by the remaining queries."""
        pace = _median(self._query_times[-_RECENT:] or [0.0])
        return self._end - self._clock() - cost * pace * (QUERIES - turn)

    def query_done(self, turn: int) -> None:
        if (lap := self._lap()) is not None:
            self._query_times.append(lap)
        if turn in STOPPING_TURNS and not self.coasting:
            self.coasting = self._spare(turn, _COASTING_COST) < 0
            if self.coasting:
                self._warn(f"learning stops after query {turn}")

    def allows_refit(self, turn: int) -> bool:
        if self.coasting:
            return False
        pace = _median(self._refit_paces[-5:]) if len(self._refit_paces) >= 3 else 0.0
        planned = pace * sum(later >= turn for later in self._refit_turns)
        # Early refits are worth most, and an early forecast is a poor one.
        planned *= min(turn / _TRUSTED_FORECAST_AT, 1.0)
        spare = self._spare(turn)
        self._credit += 1.0 if spare >= planned or not planned else max(spare / planned, 0.0)
        if self._credit >= 1:
            self._credit -= 1
            return True
        if not self._warned:
            self._warn(f"refits are thinned out from query {turn}")
        return False

    def refit_done(self) -> None:
        self._refit_paces.append(self._lap() or 0.0)

    def _warn(self, what: str) -> None:
        self._warned = True
        print(f"warning: too slow for the time limit, so {what}", file=sys.stderr, flush=True)
