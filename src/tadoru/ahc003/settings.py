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
_REFIT_SPACING = 1.7
_DRAWS_FADE_OVER, _RESTRAINT_FADES_OVER = 300, 100  # queries


class Settings(NamedTuple):
    """The defaults were chosen on seeds from 100,000 up."""

    refits: int = 18
    first_draws: int = 240  # at the first refit, since draws are worth most while little is known
    last_draws: int = 50  # what that fades towards
    revision: float = 0.9  # how far a refit moves each old total's stand-in towards its best fit
    trials: int = 60  # posterior draws that are searched for close calls, at each refit
    candidates: int = 8  # routes appraised for each query
    curious_until: int = 800  # from this query on, only the confidence bound acts
    optimism: float = 0.7  # sds taken off an edge's mean, times the share of the game that is left
    early_restraint: float = 0.45  # the share of that held back at first, when curiosity does more
    kept_optimism: float = 0.85  # the share of it that still counts when candidates are compared
    curiosity: float = 200.0  # later queries' worth of regret that a lesson is credited with

    def draws_at(self, turn: int) -> int:
        extra = (self.first_draws - self.last_draws) * math.exp(-turn / _DRAWS_FADE_OVER)
        return int(self.last_draws + extra)

    def optimism_at(self, turn: int) -> float:
        restraint = self.early_restraint * math.exp(-turn / _RESTRAINT_FADES_OVER)
        return self.optimism * (1 - turn / QUERIES) * (1 - restraint)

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
        first_draws=round(usual.first_draws * root),
        last_draws=round(usual.last_draws * root),
        trials=round(usual.trials * root),
    )
