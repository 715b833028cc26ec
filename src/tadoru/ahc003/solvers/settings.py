"""How much work each strategy does, and how it explores."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tadoru.ahc003.contest.rules import QUERIES, TIME_LIMIT, check_time_limit
from tadoru.errors import InputError, quoted

# On the machine in docs/benchmarks.md, start-up, pipes and choosing paths take _FIXED_S, and the
# default refits take _REFITS_S. The rest of the limit is left for a slower or busier machine.
_FIXED_S, _REFITS_S = 1.0, 0.5
_USED_SHARE = (_FIXED_S + _REFITS_S) / TIME_LIMIT
_LEAST_WORK, _MOST_WORK = 0.15, 100.0
# Refit k comes after (k / refits)^this of the game, since early totals say most.
_REFIT_SPACING = 1.7
_DRAWS_FADE_OVER, _RESTRAINT_FADES_OVER = 300, 100  # queries


class Settings(NamedTuple):
    """Of `best`. The defaults were chosen on seeds from 100,000 up."""

    refits: int = 18
    first_draws: int = 320  # at the first refit, since draws are worth most while little is known
    last_draws: int = 50  # what that fades towards
    revision: float = 0.9  # how far a refit moves each old total's site towards its best fit
    trials: int = 60  # posterior draws that are searched for close calls, at each refit
    candidates: int = 8  # routes appraised for each query
    curious_until: int = 800  # from this query on, only the confidence bound acts
    optimism: float = 0.62  # sds taken off an edge's mean, times the share of the game that is left
    early_restraint: float = 0.25  # the share of that held back at first, when curiosity does more
    kept_optimism: float = 0.97  # the share of it that still counts when candidates are compared
    curiosity: float = 450.0  # the weight on the value of information, in queries' regret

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


class ArticleSettings(NamedTuple):
    first_sweeps: int = 20  # after the first query, falling geometrically
    last_sweeps: int = 4
    optimism: float = 1.5  # sds taken off an edge's mean, times the square of the share left
    # The article averages "the draws so far". Weighted equally, the many draws made while little
    # was known cost 20 million points, so older draws fade out over about this many sweeps.
    memory: int = 50


DEFAULTS: dict[str, Settings | ArticleSettings] = {"article": ArticleSettings(), "best": Settings()}
_ALLOWED = {
    **dict.fromkeys(["first_draws", "last_draws"], (2, 10_000)),
    **dict.fromkeys(["refits", "trials", "candidates", "first_sweeps", "last_sweeps"], (1, 1000)),
    **dict.fromkeys(["revision", "early_restraint"], (0, 1)),
    **dict.fromkeys(["optimism", "kept_optimism"], (0, 10)),
    "curious_until": (0, QUERIES),
    "curiosity": (0, 100_000),
    "memory": (1, 100_000),
}


def checked_settings(strategy: str, settings: Mapping[str, object]) -> dict[str, float]:
    """Those that differ from the strategy's defaults."""
    defaults, changes = DEFAULTS[strategy]._asdict(), {}
    for name, value in settings.items():
        if name not in defaults:
            known = ", ".join(defaults)
            raise InputError(f"{strategy} has no setting {quoted(name)}; it has {known}")
        (low, high), kind = _ALLOWED[name], type(defaults[name])
        if not (isinstance(value, int | float) and low <= value <= high and kind(value) == value):
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {wanted} from {low} to {high}, not {value!r}")
        if value != defaults[name]:
            changes[name] = kind(value)
    return changes


def settings_for(time_limit: float, usual: Settings | None = None) -> Settings:
    """Settings for the contest's limit, with the work scaled to fit another."""
    work = (_USED_SHARE * check_time_limit(time_limit) - _FIXED_S) / _REFITS_S
    root, usual = math.sqrt(min(max(work, _LEAST_WORK), _MOST_WORK)), usual or Settings()
    # Part of a refit's time does not depend on its draws, so more of both costs less than `work`.
    return usual._replace(
        refits=max(round(usual.refits * root), 1),
        first_draws=max(round(usual.first_draws * root), 2),
        last_draws=max(round(usual.last_draws * root), 2),
        trials=max(round(usual.trials * root), 1),
    )
