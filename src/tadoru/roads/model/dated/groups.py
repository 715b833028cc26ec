"""Changes as they were found, each with the places where it may be; and draws of them all."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from tadoru.arrays import Floats, Ints, row_numbers
from tadoru.roads.model.dated.changes import Changes, Findings, Steps, no_changes
from tadoru.roads.model.dated.series import Levels

_HELD = 0.95  # of a change, by the links of its group


class Group(NamedTuple):
    places: Any  # (places, links), sparse: each link's share of the change
    chances: Floats  # of each place, given that there is a change
    sizes: Floats  # of the change at each place, beside that at the likeliest
    likeliest: Any  # one such row
    levels: Levels  # there

    @property
    def shares(self) -> tuple[Ints, Floats]:
        """Links, and the share of the change that each is expected to have, from the most down."""
        offsets, links, shares = self.places.indptr, self.places.indices, self.places.data
        links, rows = np.unique(links, return_inverse=True)
        shares = np.bincount(rows, shares * self.chances[row_numbers(offsets)])
        order = np.argsort(-shares, kind="stable")
        count = shares[order].cumsum().searchsorted(_HELD) + 1
        order = order[shares[order] >= 0.99 * shares[order[:count][-1]]]  # and their equals
        return links[order].astype(np.int64), shares[order]

    @property
    def links(self) -> Ints:
        return self.shares[0]


def changes_of(groups: list[Group], draws: int, rng: np.random.Generator) -> Changes:
    found = [_drawn(group, number, rng) for number, group in enumerate(groups)]
    nothing = no_changes(draws)
    steps, findings = zip((nothing.steps, nothing.findings), *found, strict=True)
    return Changes(
        Steps(*map(np.concatenate, zip(*steps, strict=True))),
        Findings(*map(np.concatenate, zip(*findings, strict=True))),
        draws,
    )


def _drawn(group: Group, number: int, rng: np.random.Generator) -> tuple[Steps, Findings]:
    """The rest of the model is to have the lowest level, so that no link's time is negative.

    What it will know is the mean level over all dates. So every draw has the same mean, and the
    levels' own errors lie about that.
    """
    log_odds, days, levels, precisions = group.levels
    count, chance = len(levels), float(expit(log_odds))
    evenly = (np.arange(count) + 0.5) / count
    picked = rng.permutation(group.chances.cumsum().searchsorted(evenly * group.chances.sum()))
    levels = levels - np.average(levels, 1, precisions, keepdims=True)
    levels *= (group.sizes[picked] * rng.permutation(evenly < chance))[:, None]
    levels -= levels.mean(axis=0).min()
    jumps = np.diff(levels, prepend=0)
    draws, entries = np.nonzero(jumps)
    since = rng.integers(days[entries - 1] * (entries > 0) + 1, days[entries] + 1) * (entries > 0)
    places = group.places[picked[draws]]
    rows, seconds = row_numbers(places.indptr), jumps[draws, entries]
    steps = Steps(
        places.indices.astype(np.int64), since[rows], draws[rows], seconds[rows] * places.data
    )
    is_last = (np.diff(draws, append=count) > 0) & (entries > 0)
    links, shares = (column[: None if chance > 0.5 else 0] for column in group.shares)
    day = np.quantile(since[is_last], 0.5, method="lower") if is_last.any() else 0
    figures = number, int(day), seconds[is_last].sum() / count * shares, chance
    return steps, Findings(links, *(np.broadcast_to(each, len(links)) for each in figures))
