"""Where a change is. A *place* is a link or a stretch of them: a sparse row of each one's share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from tadoru.arrays import Flags, Floats, Ints, Rows, join_rows, row_numbers
from tadoru.roads.model.dated.residuals import log_likelihood
from tadoru.roads.model.dated.series import Passes
from tadoru.roads.model.features import NO_LINK
from tadoru.sums.hierarchy.design import as_matrix

LONGEST, _STRETCHES = 20, (1, 2, 3, 4, 5, 7, 10, 14, 20)  # links
_STRETCH_ODDS = 0.1  # of each, beside a single link's
_MOST_WEIGHED = 30
_ROUNDS = 3


def places_from(
    firsts: Ints, usual_exit: Ints, seconds: Floats, is_free: Flags, longest: int
) -> Any:
    """Each of these links, and stretches of the usual way on from it, shared by their times."""
    links, parts = firsts[:, None], []
    for length in range(1, longest + 1):
        if length in _STRETCHES:
            shares = seconds[links] / seconds[links].sum(axis=1, keepdims=True)
            parts.append(Rows(np.arange(len(links) + 1) * length, links.ravel(), shares.ravel()))
        onto = usual_exit[links[:, -1]]
        goes_on = (onto != NO_LINK) & is_free[onto] & (onto != links.T).all(axis=0)
        links = np.column_stack([links, onto])[goes_on]
    return as_matrix(join_rows(parts), len(seconds))


def weighed(
    places: Any, uses: Any, trips: Passes, shape: Callable[[Ints], Floats], temper: float
) -> tuple[Any, Floats, Floats]:
    """The likelier places for a change of this shape; the chance of each; and its size if there.

    `uses` has a row for each link. A place is judged by what the shape adds to a constant level of
    its own. The mean level says nothing, since the fit has spread that over all these links.
    """
    uses, levels = places @ uses, shape(trips.days)
    odds = np.where(np.diff(places.indptr) > 1, np.log(_STRETCH_ODDS), 0)
    gradients, precisions = trips.linearised(0)
    squares = uses.power(2)
    precision, coupling, spread = (squares @ (precisions * levels**k) for k in range(3))
    mean = coupling / (precision + 1e-30)
    rough = (uses @ (gradients * levels) - mean * (uses @ gradients) + 1) ** 2
    rough /= 2 * (spread - mean * coupling + 1)
    kept = np.argsort(-odds - rough / temper, kind="stable")[:_MOST_WEIGHED]

    uses = uses[kept]
    passes, owners = trips.along(uses), row_numbers(uses.indptr)
    changing, sizes = _fitted(passes, owners, levels[uses.indices], len(kept))
    constant, _ = _fitted(passes, owners, np.zeros(len(owners)), len(kept))
    chances = softmax(odds[kept] + (changing - constant) / temper - (sizes - 1) ** 2 / 2)
    return places[kept], chances, sizes


def _fitted(passes: Passes, owners: Ints, shape: Floats, count: int) -> tuple[Floats, Floats]:
    """Each owner's log likelihood, with a constant and a multiple of the shape; and that multiple.

    Its prior is 1, give or take 1.
    """

    def summed(values: Floats) -> Floats:
        return np.bincount(owners, values, count)

    def log_likelihoods(levels: Floats) -> Floats:
        return summed(log_likelihood(passes.misses(levels)[0] / passes.scales))

    best = log_likelihoods(levels := shape)  # since one very short trip can send a step astray
    for _ in range(_ROUNDS):
        gradients, precisions = passes.linearised(levels)
        precision = summed(precisions) + 1e-30
        centred = shape - (summed(precisions * shape) / precision)[owners]
        sizes = (summed(gradients * centred) + 1) / (summed(precisions * centred**2) + 1)
        levels = (summed(gradients) / precision)[owners] + sizes[owners] * centred
        best = np.maximum(best, log_likelihoods(levels))
    return best, sizes
