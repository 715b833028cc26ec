"""Changes as they were found, each with the places where it may be; and draws of them all.

The rest of the model is fitted to totals from which the changes were taken out. What it learns
of a changed link is its mean over all dates, less the mean that was taken out, which is the link's
*anchor*. So a change is drawn about its anchor.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from tadoru.arrays import Floats, Ints, row_numbers
from tadoru.roads.model.dated.changes import Changes, Findings, Steps
from tadoru.roads.model.dated.series import Levels
from tadoru.sums.hierarchy.inference import DRAWS

_HELD = 0.95  # of a change, by the links of its group
_SLIGHT = 1e-3  # of a change; and in seconds


class Group(NamedTuple):
    places: Any  # (places, links), sparse: each link's share of the change
    chances: Floats  # of each place, given that there is a change
    sizes: Floats  # of the change at each place, beside that at the likeliest
    likeliest: Any  # one such row
    levels: Levels  # there

    @property
    def shares(self) -> Any:
        """One row, of the share that each link is expected to have."""
        return sparse.csr_array(self.chances[None]) @ self.places

    @property
    def links(self) -> Ints:
        """The fewest that hold nearly all of it, and their equals."""
        shares = self.shares
        falling = np.sort(shares.data)[::-1]
        least = falling[: falling.cumsum().searchsorted(_HELD) + 1][-1]
        links: Ints = shares.indices[shares.data >= 0.99 * least].astype(np.int64)
        return links


def anchors_for(groups: list[Group], links: int) -> Floats:
    """Those that leave the rest of the model each link's lowest level, which is never negative."""
    anchors = np.zeros(links)
    for group in groups:
        lowest = expit(group.levels.log_odds) * group.levels.centred.mean(axis=0).min()
        anchors[group.shares.indices] -= lowest * group.shares.data
    return anchors


def changes_of(groups: list[Group], anchors: Floats, rng: np.random.Generator) -> Changes:
    """A link's anchor goes with the groups that have a share in it, or else stays on the link."""
    shares = sparse.vstack([sparse.csr_array((0, len(anchors))), *(g.shares for g in groups)])
    per_share = anchors / (shares.sum(axis=0) + _SLIGHT)
    links = np.flatnonzero(abs(per_share) > 1).repeat(DRAWS)
    none = links[:0]
    left = (
        Steps(links, 0 * links, np.arange(len(links)) % DRAWS, _SLIGHT * per_share[links]),
        Findings(none, none, none, np.empty(0), np.empty(0)),
    )
    found = map(_drawn, groups, range(len(groups)), shares @ per_share, rng.spawn(len(groups)))
    steps, findings = zip(left, *found, strict=True)
    return Changes(
        Steps(*map(np.concatenate, zip(*steps, strict=True))),
        Findings(*map(np.concatenate, zip(*findings, strict=True))),
        DRAWS,
    )


def _drawn(
    group: Group, number: int, anchor: float, rng: np.random.Generator
) -> tuple[Steps, Findings]:
    days, chance = group.levels.days, float(expit(group.levels.log_odds))
    evenly = (np.arange(DRAWS) + 0.5) / DRAWS
    picked = rng.permutation(group.chances.cumsum().searchsorted(evenly))
    sizes = group.sizes[picked] * rng.permutation(evenly < chance)
    jumps = np.diff(anchor + group.levels.centred * sizes[:, None], prepend=0)
    draws, entries = np.nonzero(jumps)
    is_change, seconds = entries > 0, jumps[draws, entries]
    since = is_change * (rng.integers(is_change * days[entries - 1], days[entries]) + 1)
    places = group.places[picked[draws]]
    rows, links = row_numbers(places.indptr), places.indices.astype(np.int64)
    steps = Steps(links, since[rows], draws[rows], seconds[rows] * places.data)

    is_last = is_change & (np.diff(draws, append=DRAWS) > 0)
    links = group.links[: None if chance > 0.5 else 0]
    rises = seconds[is_last].sum() / DRAWS * group.shares.toarray()[0, links]
    figures = number, int(np.quantile(since[is_last], 0.5, method="lower")), rises, chance
    return steps, Findings(links, *(np.broadcast_to(each, len(links)) for each in figures))
