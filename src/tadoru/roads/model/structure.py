"""The terms and grouping factors that one model has, applied to paths."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows, offsets_of
from tadoru.roads.model.effects import EFFECTS, PART_OF_DAY, TRIP
from tadoru.roads.model.ends import Shape, clock_covariates
from tadoru.roads.model.features import NO_LINK, Features, Scales, next_links
from tadoru.roads.model.items import CONGESTION, DELAY, DRIVE, Items
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import NO_TIME, PERIODS
from tadoru.roads.trips.records import Trips, path_sums
from tadoru.sums.hierarchy.model import (
    EVERY_TERM,
    INTERCEPT,
    NO_LEVEL,
    ON_TOTALS,
    OWN,
    Factor,
    Term,
)

JOURNEY, BY, DISRUPTION = "journey", "by ", "disruption"

_OWN = {DRIVE: ("link", 0.4), DELAY: ("movement", 0.8), CONGESTION: ("link by period", 1.0)}
_OUTLYING = 0.03  # of the items, before any data
_SHARES = {DRIVE: 0.7, DELAY: 0.25, CONGESTION: 0.08}  # of a trip's time, likewise
# Of a link's length. A queue that outgrows a short link is on the one before.
_POWERS = {DELAY: 0.1, CONGESTION: 0.5}
_MOST_AVOIDANCE = 4.0  # so that a slope is not carried too far
_LEAST_PIECES = 0.1  # of the trips, for journeys to have an effect
_FEWEST_CUTS, _LEAST_CORRELATION = 50, 0.4  # trips; and of time with length, if they are whole
_UNTIMED = 2**20  # the key of a trip with no start, among others that have one


def facts_of(network: RoadNetwork, trips: Trips, scales: Scales, choice: bool) -> frozenset[str]:
    """What the data has, of all that an effect may need."""
    facts = {
        "lengths": network.has_lengths,
        "delays": network.has_lengths
        and (len(trips.paths.columns) > len(trips) or (trips.paths.weights == 1).any()),
        "kinds": network.has_lengths or len(network.classes.categories) > 1,
        "limits": len(network.limits.categories) > 1,
        "points": scales.cell > 0,
        "choice": choice,
        "names": len(network.names.categories) > 1,
        "signals": network.signals.any(),
        "times": (trips.minutes != NO_TIME).any(),
        "pieces": trips.journeys.max() + 1 < (1 - _LEAST_PIECES) * len(trips),
    }
    facts["journeys"] = facts["pieces"]
    facts["pieces"] |= network.has_lengths and _are_cut_by_the_clock(network, trips)
    return frozenset(name for name, holds in facts.items() if holds)


def _are_cut_by_the_clock(network: RoadNetwork, trips: Trips) -> bool:
    """Pieces of a minute each differ far less in time than in length.

    So do trips with a long fixed time at their ends, but the longer of those take longer.
    """
    both = np.log([trips.totals, path_sums(trips.paths, network.first_guess)])
    times, lengths = np.ptp(np.quantile(both, [0.2, 0.8], axis=1), axis=0)
    if len(trips) < _FEWEST_CUTS or times >= lengths / 2:
        return False
    are_partial = np.count_nonzero(trips.paths.weights != 1) > len(trips)
    return bool(are_partial or times == 0 or np.corrcoef(both)[0, 1] < _LEAST_CORRELATION)


class Structure:
    """`groups` has, for each column that the model is fitted by, the values that it has seen."""

    def __init__(
        self,
        network: RoadNetwork,
        scales: Scales,
        features: Features,
        facts: frozenset[str],
        groups: Mapping[str, pd.Index],
    ) -> None:
        self.network, self.scales, self.features = network, scales, features
        self.facts, self.groups = facts, groups
        self._avoidance = features.avoidance.clip(-_MOST_AVOIDANCE, _MOST_AVOIDANCE)
        self.terms = [DRIVE, *[DELAY] * ("delays" in facts), *[CONGESTION] * ("times" in facts)]
        numbers = {name: term for term, name in enumerate(self.terms)} | {TRIP: EVERY_TERM}
        effects = [e for e in EFFECTS if e.term in numbers and set(e.needs.split()) <= facts]
        self.factors = [
            *(
                Factor(_OWN[name][0], OWN, t, _OWN[name][1], outlying=_OUTLYING)
                for t, name in enumerate(self.terms)
            ),
            *(Factor(name, INTERCEPT, t, 1.0, learnt=False) for t, name in enumerate(self.terms)),
            *(
                Factor(
                    e.name, e.kind, numbers[e.term], e.sd, e.learnt, e.unseen_sd, centre=e.centre
                )
                for e in effects
            ),
            *(Factor(BY + column, ON_TOTALS, EVERY_TERM, 0.2) for column in groups),
            *[Factor(JOURNEY, ON_TOTALS, EVERY_TERM, 0.1, kept=False)] * ("pieces" in facts),
            # What is left of one after its estimate, so that it teaches nothing of the usual hours.
            *[Factor(DISRUPTION, ON_TOTALS, EVERY_TERM, 0.2, learnt=False, kept=False)]
            * (DISRUPTION in facts),
        ]
        self.numbers = {factor.name: f for f, factor in enumerate(self.factors)}
        self._effects = {self.numbers[effect.name]: effect for effect in effects}

    @cached_property
    def _bases(self) -> dict[str, Floats]:
        """Each link's part of each term, in typical trips, before any effect."""
        scales, lengths = self.scales, self.network.sizes / self.scales.spacing
        bases = {DRIVE: self.network.first_guess / scales.guess}
        bases |= {
            name: self.features.reliefs * lengths**power * scales.spacing / scales.size
            for name, power in _POWERS.items()
        }
        whole = sum(_SHARES[name] for name in self.terms)
        return {name: bases[name] * _SHARES[name] / whole for name in self.terms}

    def items(
        self, name: str, links: Ints, others: Ints, rows: Rows
    ) -> tuple[Term, dict[int, Ints]]:
        """A term of these items, and its factors' keys. `others` is as in Items."""
        term, items = self.terms.index(name), Items(self.network, self.features, links, others)
        keys = {
            term: self.own_keys(name, links, others),
            len(self.terms) + term: np.zeros_like(links),
        }
        keys |= {
            f: e.key(items)
            for f, e in self._effects.items()
            if e.term == name and e.kind != ON_TOTALS
        }
        return Term(rows, self._bases[name][links], self._avoidance[links]), keys

    def along(self, name: str, paths: Rows, periods: Ints) -> tuple[Term, dict[int, Ints]]:
        """The items of one term that paths pass. A trip with no period has no congestion."""
        offsets, links, weights = paths
        others: Ints = np.zeros(1, np.int64)
        kept = None
        if name == DELAY:
            # A path that ends with a whole link has the link's usual delay, so that times add up.
            onto = next_links(paths)
            others = np.where(onto == NO_LINK, self.features.usual_exit[links], onto)
            kept, weights = (onto != NO_LINK) | (weights == 1), np.ones(len(links), np.float32)
        if name == CONGESTION:
            others = periods.repeat(np.diff(offsets))
            kept = others >= 0
        keys = self.own_keys(name, links, others)
        if kept is not None and not kept.all():
            offsets, keys, weights = offsets_of(kept)[offsets], keys[kept], weights[kept]
        columns, distinct = (
            pd.factorize(keys, sort=True)
            if len(offsets) > 2
            else np.unique(keys, return_inverse=True)[::-1]
        )
        links, others = np.divmod(distinct, self._others(name))
        return self.items(name, links, others - (name == DELAY), Rows(offsets, columns, weights))

    def links_of(self, name: str, own_keys: Ints) -> Ints:
        return own_keys // self._others(name)

    def _others(self, name: str) -> int:
        return {DRIVE: 1, DELAY: self.network.links + 1, CONGESTION: PERIODS}[name]

    def own_keys(self, name: str, links: Ints, others: Ints) -> Ints:
        return links * self._others(name) + others + (name == DELAY)

    def time_keys(self, minutes: Ints, *, to_fit: bool = False) -> dict[int, Ints]:
        keys = {
            f: np.where(minutes == NO_TIME, NO_LEVEL, e.key(minutes))
            for f, e in self._effects.items()
            if e.kind == ON_TOTALS
        }
        if to_fit and keys:
            keys[self.numbers[PART_OF_DAY]][minutes == NO_TIME] = _UNTIMED
        return keys

    def group_keys(self, column: str, values: pd.Series) -> dict[int, Ints]:
        """A value that the model has not seen gets a key of its own, and such a blank none."""
        keys = self.groups[column].get_indexer(pd.Index(values))
        new = len(self.groups[column]) + (pd.util.hash_array(values.to_numpy(object)) >> 24).astype(
            np.int64
        )
        return {
            self.numbers[BY + column]: np.where(
                keys >= 0, keys, np.where(values == "", NO_LEVEL, new)
            )
        }

    def offsets_and_covariates(self, paths: Rows, minutes: Ints) -> tuple[Floats, Floats]:
        """Pieces of journeys have no ends of their own, nor a whole trip's shape."""
        offsets: Floats = np.empty((0, len(minutes)))
        covariates = []
        if "lengths" in self.facts and "pieces" not in self.facts:
            shape = Shape(self.network, self.scales, paths)
            offsets, covariates = shape.offsets(), shape.covariates()
        if "times" in self.facts:
            covariates += clock_covariates(minutes)
        return offsets, np.array(covariates).reshape(len(covariates), len(minutes))
