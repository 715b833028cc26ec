"""The terms so far, with a point that they all allow and, for a small model, a normal fit."""

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints, Rows
from tadoru.errors import InputError
from tadoru.sums.factors import HIGH, LOW, PRECISION
from tadoru.sums.noisy.correlated import MOST_CORRELATED
from tadoru.sums.noisy.feasible import find_feasible
from tadoru.sums.noisy.fit import Fit, extended, fit_to_priors, merge, move_inside, refresh, take_in
from tadoru.sums.noisy.inputs import PriorTerms
from tadoru.sums.noisy.ranges import KnownRanges
from tadoru.sums.noisy.terms import END, Terms, TermStore, first_broken, first_too_thin

MOST_FITTED = 500  # unknowns; each match of a site costs their square

_MOST_ROUNDS = 8  # of all the sites, for one reading
_MOST_PASSES = 30  # for the fit to settle, or to get inside the bounds
_DRIFT_TIMES_REVISITS = 4.0  # how many sds a sum may drift before its site is matched again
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
        self.touched = np.zeros(len(priors), np.bool_)  # by a term besides the unknown's prior
        self._ranges, self._ranged = KnownRanges(len(priors)), 0
        self.couplings = sum(len(factors) for _, factors in prior.couplings)
        # Correlated unknowns cost their square by any method, and the fit is the best for them.
        fitted = len(priors) <= MOST_FITTED + min(self.couplings, MOST_CORRELATED)
        self._fit = fit_to_priors(self.terms) if fitted else None
        self._visits_owed = self._next_visit = 0
        for sums, factors in prior.couplings:
            self.add(sums, factors)

    def add(self, sums: Rows, factors: Floats) -> None:
        """Add every one of these terms; or, if that raises, none."""
        first, entries = self.store.count, self.store.entries
        self.store.add(sums, factors)
        try:
            terms = self.store.terms
            self._refuse_too_thin(terms, first)
            self._fit, self.inside = self._taken_in(terms, first)
        except BaseException:
            self.store.keep_first(first)
            raise
        self.terms = terms
        self.normal = self.normal and bool(factors[:, PRECISION].all())
        self.touched[terms.sums.columns[entries : self.store.entries]] = True
        self._visits_owed += self._revisits * len(factors)

    def _refuse_too_thin(self, terms: Terms, first: int) -> None:
        term = first_too_thin(terms, terms.prior_means, terms.prior_sds, first)
        if term != END and (fit := self._fit):  # the unknowns may be known to be smaller by now
            term = first_too_thin(terms, fit.means, np.linalg.norm(fit.root, axis=1), term)
        if term != END:
            width = terms.factors[term, HIGH] - terms.factors[term, LOW]
            raise InputError(
                f"a range of {width:g} is lost in the rounding of its sum: widen it to over "
                "1e-15 of the size that its unknowns may have"
            )

    def _taken_in(self, terms: Terms, first: int) -> tuple[Fit | None, Floats]:
        ruled_out, fit = first_broken(terms, self.inside, first) != END, self._fit
        if fit is None:
            return None, self._feasible(terms, first) if ruled_out else self.inside
        fit = extended(fit, terms, first)
        stages = range(first, len(terms.factors), _TERMS_AT_ONCE)
        if ruled_out or len(stages) > 1:  # the terms may yet be refused, or the call interrupted
            fit = Fit(fit.means.copy(), fit.root.copy(), fit.sites.copy(), fit.factors)
        for stage in stages:
            take_in(terms, fit, stage, min(stage + _TERMS_AT_ONCE, stages.stop))
        if not ruled_out:
            return fit, self.inside
        if move_inside(terms, fit, _MOST_PASSES):
            return fit, fit.means.copy()
        return fit, self._feasible(terms, first)

    def _feasible(self, terms: Terms, first: int) -> Floats:
        return find_feasible(terms, self.inside, first, self.couplings)

    def ranges(self) -> KnownRanges:
        """Brought up to date. The fit is told of each sum that has been bounded again."""
        if self._ranged < self.store.count:
            for repeat in self._ranges.add(self.terms, self._ranged):
                if self._fit:
                    merge(self._fit, repeat)
            self._ranged = self.store.count
        return self._ranges

    def fitted(self) -> Fit | None:
        """The normal fit, brought up to date.

        Some sites are matched again in turn. Then so is any whose sum has drifted, until none has.
        """
        if (fit := self._fit) and self._visits_owed and not self.normal:
            self.ranges()
            factors = fit.factors[: self.store.count]
            inexact = np.isfinite(factors[:, LOW]) | np.isfinite(factors[:, HIGH])
            inexact[: len(self.touched)] &= self.touched
            if len(sites := inexact.nonzero()[0]):
                end = self._next_visit + min(self._visits_owed, _MOST_ROUNDS * len(sites))
                self._refresh(fit, sites[np.arange(self._next_visit, end) % len(sites)], 0.0)
                self._next_visit = end % len(sites)
                for _ in range(_MOST_PASSES):
                    if not self._refresh(fit, sites, _DRIFT_TIMES_REVISITS / self._revisits):
                        break
            self._visits_owed = 0
        return self._fit

    def _refresh(self, fit: Fit, sites: Ints, drift: float) -> int:
        stages = range(0, len(sites), _TERMS_AT_ONCE)
        return sum(refresh(self.terms, fit, sites[k : k + _TERMS_AT_ONCE], drift) for k in stages)

    def fitted_inside(self) -> Fit | None:
        """The fit, if its means can be brought within every bound."""
        if (fit := self.fitted()) and move_inside(self.terms, fit, _MOST_PASSES):
            self.inside = fit.means.copy()
            return fit
        return None
