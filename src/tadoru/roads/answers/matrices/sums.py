"""The posterior of each pair's mean time, from its origin's tree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.lanes import LaneArray
from tadoru.graph.trees import NO_ARC, Found, Rivals, Terms, grow_trees
from tadoru.roads.answers.matrices.quantiles import Quantiles, Summary
from tadoru.roads.answers.matrices.steps import StepGraph, Steps
from tadoru.roads.answers.matrices.stops import Stops
from tadoru.roads.answers.matrices.tables import CHORD, DOUBT, MEAN, SIZE, TURNS, Tables
from tadoru.roads.model.ends import Outlines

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
        links, turns, link_means, turn_means, _ = self.tables
        share, turn = steps.share.astype(np.float32), steps.turn % len(turns)
        terms = Terms(share, steps.link, turn, links, turns)
        means = share * link_means[steps.link] + turn_means[turn]
        rivals = Rivals(self.tastes, steps.besides_link.astype(np.float32), means)
        found = grow_trees(network, steps.cost, sources, self.graph.destinations, terms, rivals)
        sizes = np.where(found.is_reached, found.sums[:, SIZE], np.nan)
        if not (moves := found.ends[:, 0] != NO_ARC).all():
            found = Found(*(figure[moves] for figure in found))
        return Sums(sizes, self._summary(found, steps))

    def _summary(self, found: Found, steps: Steps) -> Summary:
        sums, ends = found.sums, found.ends.T
        links, counts = steps.link[ends], sums[:, TURNS] + 1
        outlines = Outlines(links, steps.share[ends], counts, sums[:, SIZE], sums[:, CHORD])
        draws = sums[:, : self.tables.draws]
        if self.tastes.shape[1]:
            ratios = (found.rivals / sums[:, MEAN, None]).clip(_LEAST_RATIO)
            draws = draws * np.exp(np.log(ratios).mean(axis=1, keepdims=True))
            return self.quantiles.summary(draws, outlines, 0.0)
        return self.quantiles.summary(draws, outlines, (sums[:, DOUBT] + self.doubts[links[1]]) / counts)
