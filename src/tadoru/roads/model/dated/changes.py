"""Changes in links' times, as draws of the seconds that each adds from date to date."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tadoru.arrays import Floats, Ints, Rows, row_numbers, take_each
from tadoru.roads.trips.clock import DAY, NO_TIME

CHANGE = "change"  # beside the terms of a trip's time

_NOW = 2**31 - 1  # a day after any other


class Steps(NamedTuple):
    """In one draw, a link takes so much longer from a day on. Each link's first is on day 0."""

    links: Ints
    days: Ints  # see clock.py
    draws: Ints
    seconds: Floats


class Findings(NamedTuple):
    """For each link of each group that has probably changed, its last change."""

    links: Ints
    groups: Ints
    days: Ints
    rises: Floats  # seconds; the group's, by the chance that it is this link's
    chances: Floats  # that the group has changed


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    steps: Steps
    findings: Findings
    count: int  # of the draws

    def __bool__(self) -> bool:
        return len(self.steps.links) > 0

    def last_draws(self, count: int) -> Changes:
        steps = self.steps._replace(draws=self.steps.draws - max(self.count - count, 0))
        return Changes(take_each(steps, steps.draws >= 0), self.findings, min(count, self.count))

    def averaged(self) -> Changes:
        """With one draw, which is the mean."""
        links, days, draws, seconds = self.steps
        return Changes(Steps(links, days, 0 * draws, seconds / self.count), self.findings, 1)

    def day_of(self, minute: int) -> int:
        """The first day with the same levels. With no time, those now in force."""
        day = _NOW if minute == NO_TIME else minute // DAY
        return int(self.steps.days.max(where=self.steps.days <= day, initial=0))

    def of_links(self, links: Ints, days: Ints) -> Floats:
        """(links, draws)."""
        found: Floats = self._levels[1][self._rows(links, days)]
        return found

    def along(self, paths: Rows, minutes: Ints) -> Floats:
        """(paths, draws)."""
        entries = np.flatnonzero(np.isin(paths.columns, self.steps.links, kind="table"))
        owners, levels = row_numbers(paths.offsets)[entries], self._levels[1]
        days = np.where(minutes == NO_TIME, _NOW, minutes // DAY)[owners]
        places = owners, self._rows(paths.columns[entries], days)
        weights = paths.weights[entries].astype(np.float32)
        found: Floats = sparse.coo_array((weights, places), (len(minutes), len(levels))) @ levels
        return found

    def _rows(self, links: Ints, days: Ints) -> Ints:
        keys = self._levels[0]
        rows = keys.searchsorted(links * (_NOW + 1) + days, "right") - 1
        return np.where(keys[rows] // (_NOW + 1) == links, rows, 0)

    @cached_property
    def _levels(self) -> tuple[Ints, Floats]:
        """A key for each link and day of a step, and the draws from then on; first, for none."""
        links, days, draws, seconds = self.steps
        keys, rows = np.unique(np.append(-1, links * (_NOW + 1) + days), return_inverse=True)
        summed = np.zeros((len(keys), self.count))
        np.add.at(summed, (rows[1:], draws), seconds)
        summed, owners = summed.cumsum(axis=0), keys // (_NOW + 1)
        return keys, (summed - summed[(owners.searchsorted(owners) - 1).clip(0)]).astype(np.float32)


def no_changes(draws: int) -> Changes:
    whole, real = np.empty(0, np.int64), np.empty(0)
    findings = Findings(whole, whole, whole, real, real)
    return Changes(Steps(whole, whole, whole, real), findings, draws)
