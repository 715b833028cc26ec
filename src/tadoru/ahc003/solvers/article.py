"""The solver of thunder's article on Gibbs sampling for AHC003, which follows eivour's entry."""

import math
from collections import deque

import numpy as np

from tadoru.ahc003.contest.grid import grid_network, spell_path
from tadoru.ahc003.contest.rules import (
    EDGES,
    GREATEST_D,
    LEAST_D,
    LINE_LENGTH,
    LINES,
    LONGEST_EDGE,
    NOISE,
    QUERIES,
    SHORTEST_EDGE,
    Query,
)
from tadoru.ahc003.solvers.belief import Belief, prior_split_chances, split_chances
from tadoru.ahc003.solvers.moments import add_draws
from tadoru.ahc003.solvers.settings import ArticleSettings
from tadoru.arrays import Ints
from tadoru.graph.choice import optimistic_route
from tadoru.sums.lines.model import ChangePointSums
from tadoru.sums.priors import Normal

# The generator's distributions, averaged over D and matched by normals.
_MEAN_D = (LEAST_D + GREATEST_D) / 2
_MEAN_SQUARE_D = (LEAST_D**2 + LEAST_D * GREATEST_D + GREATEST_D**2) / 3
_RANGE = LONGEST_EDGE - SHORTEST_EDGE
LEVEL_MEAN = (SHORTEST_EDGE + LONGEST_EDGE) / 2
LEVEL_VARIANCE = (_RANGE**2 - 4 * _RANGE * _MEAN_D + 4 * _MEAN_SQUARE_D) / 12  # 3,001,111.1
DEVIATION_VARIANCE = _MEAN_SQUARE_D / 3  # 467,777.8

_LEAST_COST = 1.0
_QUERIES_OF_SPLITS = 20  # whose draws make up the belief about the split points


class ArticleSolver:
    """Two levels on every line, and each edge's own deviation counted as fresh noise."""

    def __init__(self, seed: int = 0, settings: ArticleSettings | None = None) -> None:
        self.settings = settings or ArticleSettings()
        prior = Normal(LEVEL_MEAN, math.sqrt(LEVEL_VARIANCE))
        self._model = ChangePointSums(
            [LINE_LENGTH] * LINES, prior, seed=seed, dtype=np.float32, checked=False
        )
        self._means, self._variances = np.full(EDGES, LEVEL_MEAN), np.zeros(EDGES)
        self._draws = self._turn = 0
        self.path: Ints = np.empty(0, np.int64)
        self._splits: deque[Ints] = deque(maxlen=_QUERIES_OF_SPLITS)

    def answer(self, query: Query) -> str:
        route = optimistic_route(
            grid_network(),
            self._means,
            np.sqrt(self._variances),
            query.source,
            query.target,
            optimism=self.settings.optimism * (1 - self._turn / QUERIES) ** 2,
            floor=_LEAST_COST,
        )
        self.path = route.links
        return spell_path(route.nodes)

    def learn(self, total: int) -> None:
        variance = (NOISE * total) ** 2 / 3 + DEVIATION_VARIANCE * len(self.path)
        self._model.observe(self.path, total, noise=math.sqrt(variance))
        progress = self._turn / QUERIES
        first, last, _, memory = self.settings
        sweeps = int(first ** (1 - progress) * last**progress)
        draws = self._model.sample(sweeps)
        add_draws(draws.values, self._draws, memory, self._means, self._variances)
        self._splits.append(draws.splits)
        self._draws += sweeps
        self._turn += 1

    def belief(self) -> Belief:
        if not self._splits:
            sds = np.full(EDGES, LEVEL_VARIANCE**0.5)
            return Belief(self._means.copy(), sds, prior_split_chances(1.0), None)
        splits = split_chances(np.concatenate(self._splits))
        return Belief(self._means.copy(), np.sqrt(self._variances), splits, None)
