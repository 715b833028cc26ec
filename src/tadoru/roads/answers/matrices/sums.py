"""The posterior of each pair's mean time, from its origin's tree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Floats, Ints
from tadoru.compiled.lanes import LaneArray
from tadoru.graph.shortest import new_buckets
from tadoru.graph.trees import ARC, Found, Terms, grow_trees
from tadoru.roads.answers.matrices.moments import log_moments
from tadoru.roads.answers.matrices.quantiles import Driving, Quantiles, Summary
from tadoru.roads.answers.matrices.steps import StepGraph, Steps
from tadoru.roads.answers.matrices.stops import Stops
from tadoru.roads.answers.matrices.tables import CHORD, DOUBT, MEAN, SAVED, SIZE, TURNS, Tables
from tadoru.roads.model.ends import Outlines
from tadoru.roads.model.times import LEAST_DRIVING

_LEAST_TIME = 1e-9
_LEAST_RATIO = 0.25  # of a driver's time to the cheapest route's; less is between other stops


class Sums(NamedTuple):
    """For some origins, and every destination of each."""

    sizes: Floats  # of the routes; NaN for none
    summary: Summary  # of those that have any size


@dataclass(frozen=True, eq=False, repr=False)
class Summer:
    """For any number of threads."""

    graph: StepGraph
    origins: Stops
    tables: Tables
    quantiles: Quantiles
    tastes: LaneArray  # of drivers, over whose routes times are averaged; or of none
    doubts: Floats  # for each link

    def sums(self, origins: range) -> Sums:
        network, steps, sources = self.graph.leaving(self.origins, origins)
        terms = Terms(self._arcs(steps), self.tables.turns, self.tables.links, self.tastes)
        buckets = new_buckets(steps.cost, self.graph.least_cost)
        found = grow_trees(network, buckets, terms, sources, self.graph.destinations)
        sizes = np.where(found.is_reached, found.sums[:, SIZE], np.nan)
        return Sums(sizes, self._summary(found, steps, np.flatnonzero(sizes > 0)))

    def _arcs(self, steps: Steps) -> NDArray[np.void]:
        tables, arcs = self.tables, np.empty(len(steps.link), ARC)
        is_movement = (steps.turn >= 0) & (steps.turn < len(tables.turns) - len(tables.links) - 1)
        arcs["share"], arcs["part"] = steps.share, steps.share - is_movement
        arcs["item"], arcs["row"] = steps.link, steps.turn % len(tables.turns)
        arcs["value"] = steps.share * tables.link_means[steps.link] + tables.turn_means[steps.turn]
        arcs["fixed"] = steps.besides_link
        return arcs

    def _summary(self, found: Found, steps: Steps, pairs: Ints) -> Summary:
        sums, ends = found.sums[:, MEAN:].take(pairs, 0), found.ends.T.take(pairs, 1)
        links, counts = steps.link[ends], sums[:, TURNS] + 1
        outlines = Outlines(links, steps.share[ends], counts, sums[:, SIZE], sums[:, CHORD])
        shifts, doubts = np.zeros((2, len(pairs)), np.float32)
        floors = np.where(sums[:, SAVED] > 0, LEAST_DRIVING * (sums[:, MEAN] + sums[:, SAVED]), 0)
        floors = np.maximum(floors, _LEAST_TIME, dtype=np.float32)
        if drivers := self.tastes.shape[1]:
            means = np.maximum(sums[:, MEAN], floors)
            least = np.maximum(_LEAST_RATIO * means, floors)
            shifts = log_moments(found.rivals, pairs, least, drivers)[0] - np.log(means)
        else:
            doubts = (sums[:, DOUBT] + self.doubts[links[1]]) / counts
        return self.quantiles.summary(Driving(found.sums, pairs, floors, shifts, doubts), outlines)
