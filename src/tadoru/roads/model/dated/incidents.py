"""Tell a jam on one street from a disruption of the whole network."""

import numpy as np

from tadoru.arrays import Flags, Floats, Rows, take_each, take_rows
from tadoru.roads.model.dated.residuals import log_likelihood
from tadoru.roads.model.dated.series import Passes
from tadoru.sums.hierarchy.design import items_used

_JAM_ODDS = 3.0  # on the log scale: a jam somewhere on the way is the commoner
_SUSPECTS, _FEWEST = 3, 3  # links; and trips through one, as fewer count for little anyway


def are_jammed(trips: Passes, paths: Rows, disruptions: Floats, is_local: Flags) -> Flags:
    """On each date, the disrupted trips through one link, if that link's being slow explains them.

    `trips` are expected to take their time in calm traffic. A link that nearly all trips use is not
    `is_local`: it might as well be the network.
    """
    found, disrupted = np.zeros(len(disruptions), bool), np.flatnonzero(disruptions)
    for day in np.unique(trips.days[disrupted]):
        own = disrupted[trips.days[disrupted] == day]
        found[own] = _through_a_jam(
            take_each(trips, own), take_rows(paths, own), disruptions[own], is_local
        )
    return found


def _through_a_jam(trips: Passes, paths: Rows, disruptions: Floats, is_local: Flags) -> Flags:
    links, uses = items_used(paths)
    misses = trips.misses(0)[0] / trips.scales
    best, found = (
        log_likelihood(misses - disruptions / trips.scales).sum(),
        np.zeros(len(misses), bool),
    )
    best -= _JAM_ODDS
    # The most that each link could explain, which is all of its trips' misses.
    bounds = (
        is_local[links]
        * (np.diff(uses.indptr) >= _FEWEST)
        * ((uses != 0) @ (-0.5 - log_likelihood(misses)))
    )
    for suspect in np.argsort(-bounds)[: min(_SUSPECTS, np.count_nonzero(bounds))]:
        shares = uses[[suspect]].toarray()[0]
        through = shares > 0
        seconds = np.median(
            (trips.totals - trips.expected)[through] / (shares * trips.weights)[through]
        )
        if (fit := log_likelihood(trips.misses(seconds * shares)[0] / trips.scales).sum()) > best:
            best, found = fit, through
    return found
