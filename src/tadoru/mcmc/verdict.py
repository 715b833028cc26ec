"""Whether draws can be trusted, from the R-hat and effective sample size of several chains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Ints
from tadoru.mcmc.diagnostics import Diagnostics

_MOST_NAMED = 6


class ConvergenceWarning(UserWarning):
    """A posterior could not be sampled within the budget, so an answer may be too sure."""


class Standard(NamedTuple):
    """The effective sample size that draws must reach."""

    least_ess: float  # for every parameter, in the bulk and in the tails
    median_ess: float = 0.0  # over the parameters
    chains: int = 4
    median_over: Ints | slice = slice(None)

    @property
    def highest_r_hat(self) -> float:
        """What the chains with just that least size show on average."""
        return 1 + self.chains / self.least_ess


FOR_SUMMARIES = Standard(400)  # and so an R-hat of 1.01, as Vehtari and others (2021) advise


class Verdict(NamedTuple):
    problems: list[str]
    median_ess: float
    shortfall: float  # how many times as long the chains seem to need to be

    @property
    def converged(self) -> bool:
        return not self.problems


UNTESTED = Verdict(["there are too few draws to tell"], 0.0, 1.0)


def judge(found: Diagnostics, standard: Standard, label: Callable[[int], str]) -> Verdict:
    """`label` names a parameter, given its number."""
    if np.isnan(found.ess_bulk).all() and not any(found.stuck):
        return UNTESTED
    problems = []
    if stuck := [k for k, chains in enumerate(found.stuck) if chains]:
        named = some_of(stuck, lambda k: f"{label(k)} (chains {found.stuck[k]})")
        problems.append(f"stuck, never moving: {named}")
    if apart := np.flatnonzero(found.r_hat >= standard.highest_r_hat).tolist():
        problems.append(
            f"the chains disagree (R-hat of {standard.highest_r_hat:g} or more) on "
            f"{some_of(apart, label)}"
        )
    median_ess = float(np.median(np.nan_to_num(found.ess_bulk[standard.median_over])))
    ess = np.fmin(found.ess_bulk, found.ess_tail)
    if few := np.flatnonzero(ess < standard.least_ess).tolist():
        problems.append(f"under {standard.least_ess:g} effective draws of {some_of(few, label)}")
    elif median_ess < standard.median_ess:
        problems.append(f"under {standard.median_ess:g} effective draws of most parameters")
    least_ess = np.nan_to_num(ess).min()
    shortfall = max(
        standard.least_ess / max(least_ess, 1), standard.median_ess / max(median_ess, 1)
    )
    return Verdict(problems, median_ess, float(shortfall))


def some_of[Item](items: Sequence[Item], label: Callable[[Item], str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(map(label, items[:_MOST_NAMED])) + more
