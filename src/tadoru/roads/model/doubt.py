"""Widen intervals for the paths that were drawn rather than seen.

A posterior is given one draw of those paths, and one idea of how drivers choose. Fresh draws move
link times far less than a wrong idea does, so these sds come from the errors in made-up towns.
"""

import numpy as np
from scipy.special import ndtri

from tadoru.arrays import Floats, Ints, Rows, interval_ends
from tadoru.roads.model.features import Features

_FULL_DOUBT = 0.25  # the share of a link's trips' paths that must be in doubt, for these to hold
_LINK_SD, _PATH_SD = 0.2, 0.06  # of a log time


def link_doubts(features: Features) -> Floats:
    """The further sd of each link's log time."""
    return _LINK_SD * np.sqrt(doubt_shares(features, slice(None)))


def path_doubts(features: Features, paths: Rows) -> Floats:
    """Likewise for each of some paths that are given."""
    summed = np.add.reduceat(doubt_shares(features, paths.columns), paths.offsets[:-1])
    return _PATH_SD * np.sqrt(summed / np.diff(paths.offsets))


def doubt_shares(features: Features, links: Ints | slice) -> Floats:
    """From 0, if a link's passes were all seen, to 1."""
    shares: Floats = features.doubtful[links] / features.passes[links].clip(1) / _FULL_DOUBT
    return shares.clip(max=1)


def widened(low: Floats, high: Floats, sds: Floats, interval: float) -> tuple[Floats, Floats]:
    half = np.log(high / low) / 2
    more = np.exp(np.hypot(half, ndtri(interval_ends(interval)[1]) * sds) - half)
    return low / more, high * more
