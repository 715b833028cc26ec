"""How much work the `best` strategy does, and how it explores."""

import math
from typing import NamedTuple

from tadoru.ahc003.rules import QUERIES, TIME_LIMIT, check_time_limit

# On the machine in docs/benchmarks.md, start-up, pipes and choosing paths take _FIXED_S, and the
# default refits take _REFITS_S. The rest of the limit is left for a slower or busier machine.
_FIXED_S, _REFITS_S = 1.0, 0.5
_USED_SHARE = (_FIXED_S + _REFITS_S) / TIME_LIMIT
_LEAST_WORK, _MOST_WORK = 0.15, 100.0
# Refit k comes after (k / refits)^this of the game, since early totals say most.
_REFIT_SPACING = 1.6


class Settings(NamedTuple):
    """The defaults were chosen on seeds from 100,000 up."""

    refits: int = 18
    draws: int = 136  # at each refit
    trials: int = 42  # posterior draws that are searched for close calls, at each refit
    candidates: int = 8  # routes appraised for each query; with 1, only the confidence bound acts
    optimism: float = 0.8  # sds taken off an edge's mean at the first query; it falls to 0
    stake_power: float = 0.15  # how far that favours the edges that later queries depend on
    kept_optimism: float = 0.42  # the share of it that still counts when candidates are compared
    curiosity: float = 130.0  # later queries' worth of regret that a lesson is credited with

    def refit_turns(self) -> list[int]:
        """After how many totals each refit comes."""
        shares = [(k / (self.refits + 1)) ** _REFIT_SPACING for k in range(1, self.refits + 1)]
        return [max(int(QUERIES * share), k) for k, share in enumerate(shares, 1)]


def settings_for(time_limit: float) -> Settings:
    """The defaults, with the work scaled to fit another limit."""
    work = (_USED_SHARE * check_time_limit(time_limit) - _FIXED_S) / _REFITS_S
    root, usual = math.sqrt(min(max(work, _LEAST_WORK), _MOST_WORK)), Settings()
    # Part of a refit's time does not depend on its draws, so more of both costs less than `work`.
    return usual._replace(
        refits=round(usual.refits * root),
        draws=round(usual.draws * root),
        trials=round(usual.trials * root),
    )
