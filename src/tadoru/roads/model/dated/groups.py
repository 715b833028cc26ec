"""Changes as they were found, each with the places where it may be; and draws of them all.

The rest of the model is fitted to totals from which the changes were taken out. What it learns
of a changed link is its mean over all dates, less the mean that was taken out, which is the link's
*anchor*. So a change is drawn about its anchor.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from tadoru.arrays import Floats, Ints, join_each, row_numbers, take_each
from tadoru.roads.model.dated.changes import Changes, Findings, Steps, no_changes
from tadoru.roads.model.dated.series import Levels
from tadoru.sums.hierarchy.inference import DRAWS

_HELD = 0.95  # of a change, by the links of its group
_EVENNESS = 1.0  # for each link of a stretch, on average
_SLIGHT, _NEGLIGIBLE = 1e-5, 0.01  # shares of a change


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


def changes_to_fit(groups: list[Group], rng: np.random.Generator) -> Changes:
    """They leave the rest of the model each link's lowest level, which is never negative."""
    lowest = [expit(g.levels.log_odds) * g.levels.centred.mean(axis=0).min() for g in groups]
    return _joined(groups, -np.array(lowest), no_changes(DRAWS).steps, rng)


def changes_after(
    groups: list[Group], used: Changes, links: int, rng: np.random.Generator
) -> Changes:
    """For a model that was fitted with those `used`, which stay where no group takes them over."""
    claimed = np.full(links, _SLIGHT)
    for group in groups:
        claimed[group.shares.indices] += group.shares.data
    anchors, averaged = [], used.averaged()
    for group in groups:
        shares, (_, days, _, precisions) = group.shares, group.levels
        own, each_day = np.meshgrid(shares.indices.astype(np.int64), days)
        taken_out = averaged.of_links(own, each_day)[..., 0] @ (shares.data / claimed[own[0]])
        anchors.append(np.average(taken_out, weights=precisions))
    left = used.steps._replace(seconds=used.steps.seconds * _SLIGHT / claimed[used.steps.links])
    is_kept = claimed[left.links] < _SLIGHT / _NEGLIGIBLE
    return _joined(groups, np.array(anchors), take_each(left, is_kept), rng)


def _joined(groups: list[Group], anchors: Floats, more: Steps, rng: np.random.Generator) -> Changes:
    found = [_drawn(group, k, anchors[k], rng) for k, group in enumerate(groups)]
    steps, findings = zip((more, no_changes(DRAWS).findings), *found, strict=True)
    return Changes(join_each(steps), join_each(findings), DRAWS)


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
    places = _uneven(group.places[picked], rng)[draws]
    rows, links = row_numbers(places.indptr), places.indices.astype(np.int64)
    steps = Steps(links, since[rows], draws[rows], seconds[rows] * places.data)

    is_last = is_change & (np.diff(draws, append=DRAWS) > 0)
    links = group.links[: None if chance > 0.5 else 0]
    rises = seconds[is_last].sum() / DRAWS * group.shares.toarray()[0, links]
    figures = number, int(np.quantile(since[is_last], 0.5, method="lower")), rises, chance
    return steps, Findings(links, *(np.broadcast_to(each, len(links)) for each in figures))


def _uneven(places: Any, rng: np.random.Generator) -> Any:
    """Nothing says that a stretch's links share its change just so. These are Dirichlet draws."""
    rows = row_numbers(places.indptr)
    parts = rng.gamma(_EVENNESS * np.diff(places.indptr)[rows] * places.data) + 1e-300
    places.data = parts / np.bincount(rows, parts)[rows]
    return places
