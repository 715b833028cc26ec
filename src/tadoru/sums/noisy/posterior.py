"""The terms so far, with a point that they all allow and, for a small model, a normal fit."""

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Rows, with_room
from tadoru.sums.factors import HIGH, LOW, PRECISION
from tadoru.sums.noisy.correlated import MOST_CORRELATED
from tadoru.sums.noisy.feasible import find_feasible
from tadoru.sums.noisy.fit import Fit, fit_to_priors, move_inside, revisit, take_in
from tadoru.sums.noisy.inputs import PriorTerms
from tadoru.sums.noisy.terms import END, Terms, TermStore, first_broken

MOST_FITTED = 500  # unknowns; each match of a site costs their square

_MOST_PASSES = 8  # over all the sites, for one reading
_PASSES_TO_GET_INSIDE = 30
_TERMS_AT_ONCE = 2000  # Ctrl-C is seen between calls


class SumsPosterior:
    def __init__(self, prior: PriorTerms, rng: Generator, revisits: int) -> None:
        """`revisits` is how many of the fit's sites are matched again for each new term."""
        priors, self._revisits = prior.factors, revisits
        self.store = TermStore(priors)
        self.terms: Terms = self.store.terms
        # The means themselves tie in every even comparison, a corner that is hard to leave.
        offsets = self.terms.prior_sds * rng.uniform(-0.5, 0.5, len(priors))
        self.inside: Floats = self.terms.prior_means + offsets
        self.normal = bool(np.isinf(priors[:, [LOW, HIGH]]).all())
        self.couplings = sum(len(factors) for _, factors in prior.couplings)
        # Correlated unknowns cost their square by any method, and the fit is the best for them.
        fitted = len(priors) <= MOST_FITTED + min(self.couplings, MOST_CORRELATED)
        self._fit = fit_to_priors(self.terms) if fitted else None
        self._visits_owed = self._next_visit = 0
        for sums, factors in prior.couplings:
            self.add(sums, factors)

    def add(self, sums: Rows, factors: Floats) -> None:
        """Add every one of these terms; or, if that raises, none."""
        first = self.store.count
        self.store.add(sums, factors)
        try:
            terms = self.store.terms
            self._fit, self.inside = self._taken_in(terms, first)
        except BaseException:
            self.store.keep_first(first)
            raise
        self.terms = terms
        self.normal = self.normal and bool(factors[:, PRECISION].all())
        self._visits_owed += self._revisits * len(factors)

    def _taken_in(self, terms: Terms, first: int) -> tuple[Fit | None, Floats]:
        ruled_out, fit = first_broken(terms, self.inside, first) != END, self._fit
        if fit is None:
            return None, self._feasible(terms, first) if ruled_out else self.inside
        old = fit = fit._replace(sites=with_room(fit.sites, len(terms.factors), 0))
        stages = range(first, len(terms.factors), _TERMS_AT_ONCE)
        if ruled_out or len(stages) > 1:  # the terms may yet be refused, or the call interrupted
            fit = Fit(*map(np.copy, old))
        for stage in stages:
            take_in(terms, fit, stage, min(stage + _TERMS_AT_ONCE, stages.stop))
        if not ruled_out:
            return fit, self.inside
        if move_inside(terms, fit, _PASSES_TO_GET_INSIDE):
            return fit, fit.means.copy()
        return fit, self._feasible(terms, first)

    def _feasible(self, terms: Terms, first: int) -> Floats:
        return find_feasible(terms, self.inside, first, self.couplings)

    def fitted(self) -> Fit | None:
        """The normal fit, brought up to date."""
        if self._fit and self._visits_owed and not self.normal:
            visits = min(self._visits_owed, _MOST_PASSES * self.store.count)
            for done in range(0, visits, _TERMS_AT_ONCE):
                count = min(_TERMS_AT_ONCE, visits - done)
                revisit(self.terms, self._fit, self._next_visit + done, count)
            self._next_visit, self._visits_owed = (self._next_visit + visits) % self.store.count, 0
        return self._fit

    def fitted_inside(self) -> Fit | None:
        """The fit, if its means can be brought within every bound."""
        if (fit := self.fitted()) and move_inside(self.terms, fit, _PASSES_TO_GET_INSIDE):
            self.inside = fit.means.copy()
            return fit
        return None
