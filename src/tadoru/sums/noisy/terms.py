"""The posterior as a product of terms, each a factor of one weighted sum.

The first terms are the priors, whose sums are the unknowns themselves. Any couplings of a
correlated prior follow, and then the observations.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import NO_ROWS, Floats, Ints, Rows, identity_rows, with_room
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.sums.factors import BLUR, HIGH, LOW, PRECISION, SHIFT, moments_about
from tadoru.sums.vectors import row_dot

MOST_ENTRIES = 100_000_000  # non-zero weights, in all the sums: 2.4 GB
END = -1

_ROUNDING = 1e-15  # of a sum, as a share of the size of its parts


class Terms(NamedTuple):
    sums: Rows
    factors: Floats  # (terms, 6)
    prior_means: Floats
    prior_sds: Floats
    # For each unknown, a linked list of the entries of bounded sums that hold it.
    last_entry: Ints  # (unknowns,)
    links: Ints  # (entries, 2): the entry's term, and the entry before it or END


def as_matrix(terms: Terms) -> Any:
    """The sums, as SciPy's sparse matrix of (terms, unknowns)."""
    from scipy import sparse  # slow to import, and small models seldom need it

    offsets, columns, weights = terms.sums
    entries = weights[: offsets[-1]], columns[: offsets[-1]], offsets
    return sparse.csr_array(entries, (len(terms.factors), len(terms.prior_sds)), copy=True)


@hot_kernel
def is_bounded(factor: Floats) -> bool:
    return bool(factor[LOW] > -math.inf or factor[HIGH] < math.inf)


@hot_kernel
def holds(terms: Terms, term: int, point: Floats) -> bool:
    """Whether a point is strictly within a term's bounds. Blurred ones rule nothing out."""
    factor = terms.factors[term]
    return bool(factor[BLUR] > 0 or factor[LOW] < row_dot(terms.sums, term, point) < factor[HIGH])


@hot_kernel
def first_broken(terms: Terms, point: Floats, first: int) -> int:
    """The first term from `first` on that rules a point out, or END."""
    for term in range(first, len(terms.factors)):
        if is_bounded(terms.factors[term]) and not holds(terms, term, point):
            return term
    return END


@hot_kernel
def first_too_thin(terms: Terms, means: Floats, sds: Floats, first: int) -> int:
    """The first term from `first` on whose bounds are within rounding of each other, or END.

    Adding up unknowns loses a share of their own size, however small their sum is.
    """
    sums = terms.sums
    for term in range(first, len(terms.factors)):
        factor, entries = terms.factors[term], range(sums.offsets[term], sums.offsets[term + 1])
        size = abs(factor[LOW])
        if len(entries) > 1:
            for k in entries:
                unknown = sums.columns[k]
                size += abs(sums.weights[k]) * (abs(means[unknown]) + sds[unknown])
        if factor[BLUR] == 0 and factor[HIGH] - factor[LOW] < _ROUNDING * size:
            return term
    return END


@hot_kernel
def prior_variance(terms: Terms, term: int) -> float:
    """Of a term's sum."""
    variance, sums = 0.0, terms.sums
    for k in range(sums.offsets[term], sums.offsets[term + 1]):
        variance += (sums.weights[k] * terms.prior_sds[sums.columns[k]]) ** 2
    return variance


@kernel
def prior_variances(terms: Terms) -> Floats:
    variances = np.empty(len(terms.factors))
    for term in range(len(variances)):
        variances[term] = prior_variance(terms, term)
    return variances


@kernel
def _prior_moments(priors: Floats) -> tuple[Floats, Floats]:
    means, sds = np.empty(len(priors)), np.empty(len(priors))
    for i, prior in enumerate(priors):
        mean, variance = moments_about(
            0.0, prior[PRECISION], prior[SHIFT], prior[LOW], prior[HIGH], 0.0
        )
        if not is_bounded(prior):  # the direct draws rest on these, so they must be exact
            mean, variance = prior[SHIFT] / prior[PRECISION], 1 / prior[PRECISION]
        means[i], sds[i] = mean, math.sqrt(variance)
    return means, sds


@kernel
def _append(terms: Terms, count: int, new: Rows, pending: Floats) -> int:
    """Write sums after the first `count`, each unknown once. Returns an empty one, or END."""
    sums, used = terms.sums, terms.sums.offsets[count]
    for row in range(len(new.offsets) - 1):
        term, entries = count + row, range(new.offsets[row], new.offsets[row + 1])
        for k in entries:
            pending[new.columns[k]] += new.weights[k]
        for k in entries:
            unknown = new.columns[k]
            if pending[unknown] != 0:
                sums.columns[used], sums.weights[used] = unknown, pending[unknown]
                terms.links[used, 0], terms.links[used, 1] = term, terms.last_entry[unknown]
                if is_bounded(terms.factors[term]):
                    terms.last_entry[unknown] = used
                pending[unknown], used = 0.0, used + 1
        sums.offsets[term + 1] = used
        if used == sums.offsets[term]:
            return row
    return END


class TermStore:
    """Terms that can be added to in time that does not grow with those already there."""

    def __init__(self, priors: Floats) -> None:
        self.unknowns, self.count = len(priors), 0
        means, sds = _prior_moments(priors)
        if not np.all((sds > 1e-75) & (sds < 1e75)):
            raise InputError("a prior's sd must be from 1e-75 to 1e75")
        sums = NO_ROWS  # which has no room, and so is never written to
        links = np.full(self.unknowns, END), np.empty((0, 2), np.int32)
        self._room = Terms(sums, np.zeros((1, priors.shape[1])), means, sds, *links)
        self._pending = np.zeros(self.unknowns)
        self.add(identity_rows(self.unknowns), priors)

    @property
    def terms(self) -> Terms:
        sums, factors, *rest = self._room
        used = Rows(sums.offsets[: self.count + 1], sums.columns, sums.weights)
        return Terms(used, factors[: self.count], *rest)  # type: ignore[arg-type]

    @property
    def entries(self) -> int:
        return int(self._room.sums.offsets[self.count])

    def add(self, sums: Rows, factors: Floats) -> None:
        count, entries = self.count + len(factors), self.entries + len(sums.columns)
        old = self._room
        if entries > MOST_ENTRIES:
            raise InputError(f"the sums may have {MOST_ENTRIES:,} non-zero weights in all")
        if count >= len(old.sums.offsets) or entries > len(old.links):
            grown = map(with_room, old.sums, (count + 1, entries, entries))
            self._room = old._replace(
                sums=Rows(*grown),
                factors=with_room(old.factors, count + 1, 0),
                links=with_room(old.links, entries, 0),
            )
        before, self._room.factors[self.count : count] = self.count, factors
        empty = _append(self._room, before, sums, self._pending)
        self.count = count if empty == END else before + empty
        if empty != END:
            self.keep_first(before)
            which = f"sum {empty} of the batch" if len(factors) > 1 else "the sum"
            raise InputError(f"{which} is empty: it has no unknown, or its weights cancel")

    def keep_first(self, count: int) -> None:
        """Take the later terms back out."""
        room, self.count = self._room, count
        while (late := np.flatnonzero(room.last_entry >= self.entries)).size:
            room.last_entry[late] = room.links[room.last_entry[late], 1]
