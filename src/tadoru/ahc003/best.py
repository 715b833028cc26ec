"""The strongest solver: the generator's own model, and paths chosen for what they would teach.

docs/model.md explains it.
"""

import numpy as np

from tadoru.ahc003.deadline import Deadline
from tadoru.ahc003.grid import grid_network, spell_path
from tadoru.ahc003.rules import (
    GREATEST_D,
    LEAST_D,
    LEAST_QUERY_DISTANCE,
    LINE_LENGTH,
    LINES,
    LONGEST_EDGE,
    NOISE,
    QUERIES,
    SCORE_DECAY,
    SHORTEST_EDGE,
    SIZE,
    Query,
)
from tadoru.ahc003.settings import Settings
from tadoru.arrays import Floats, Ints
from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.close_calls import close_calls
from tadoru.graph.shortest import nodes_along, shortest_path
from tadoru.sums.lines.tracker import LineTracker
from tadoru.sums.noise import Within
from tadoru.sums.priors import Uniform

_LEAST_COST = SHORTEST_EDGE / 2
_TARGETS_PER_TRIAL = 3
_UNLEARNT_DEVIATION = 0.7  # the share of an edge's deviation that a game never uncovers
# Uniform noise teaches more than normal noise of the same variance, NOISE^2 / 3, would.
_RELATIVE_NOISE_VARIANCE = 0.7 * NOISE**2 / 3
_PRIOR_WORTH = 10  # in totals
_CURIOSITY_AT = 250  # the query at which Settings.curiosity applies as it stands


def _worth_of_lessons() -> Floats:
    """For each query, how much later ones gain from a lesson, as later totals drown it out."""
    turns = np.arange(QUERIES)
    weights = SCORE_DECAY**-turns / (turns + _PRIOR_WORTH) ** 2
    later: Floats = weights[::-1].cumsum()[::-1] / weights - 1
    return later / float(later[_CURIOSITY_AT])


class BestSolver:
    """Does the same work, and gives the same paths, for the same seed, unless `deadline` acts."""

    def __init__(
        self, seed: int = 0, settings: Settings | None = None, deadline: Deadline | None = None
    ) -> None:
        self.settings, self._deadline = settings or Settings(), deadline
        self._rng = np.random.default_rng([seed, 1])
        self._refit_turns = set(self.settings.refit_turns())
        self._curiosity = self.settings.curiosity * _worth_of_lessons()
        self._turn = 0
        self._edges: Ints = np.empty(0, np.int64)
        self.tracker = self.make_tracker(seed)
        self._stakes = self._find_stakes()

    def make_tracker(self, seed: int) -> LineTracker:
        edges, spread = Uniform(SHORTEST_EDGE, LONGEST_EDGE), Uniform(LEAST_D, GREATEST_D)
        lines, draws = [LINE_LENGTH] * LINES, self.settings.draws
        return LineTracker(lines, edges, spread, draws=draws, seed=seed, dtype=np.float32)

    def answer(self, query: Query) -> str:
        grid, means = grid_network(), self.tracker.means
        if self._deadline and self._deadline.coasting:
            costs = np.maximum(means, _LEAST_COST)
            return spell_path(shortest_path(grid, costs, query.source, query.target).nodes)
        optimism = self.settings.optimism * (1 - self._turn / QUERIES)
        bounds = np.maximum(means - optimism * self._stakes * self.tracker.level_sds, _LEAST_COST)
        routes = alternative_routes(
            grid, grid, bounds, query.source, query.target, most=self.settings.candidates
        )
        lengths, variances, reaches = self.tracker.appraise(routes)
        lessons = reaches / (variances + _RELATIVE_NOISE_VARIANCE * lengths**2)
        hoped = np.add.reduceat(bounds[routes.columns], routes.offsets[:-1])
        lengths += self.settings.kept_optimism * (hoped - lengths)
        values = lengths.min() / lengths + self._curiosity[self._turn] * lessons
        self._edges = routes.row(int(values.argmax()))
        return spell_path(nodes_along(grid, query.source, self._edges))

    def learn(self, total: int) -> None:
        self._turn += 1
        deadline = self._deadline
        if deadline and deadline.coasting:
            return
        # A hand-made case may report what the rules cannot, and the model has no room for that.
        least, most = (1 - NOISE) * SHORTEST_EDGE, (1 + NOISE) * LONGEST_EDGE
        self.observe(
            self._edges, min(max(total, least * len(self._edges)), most * len(self._edges))
        )
        if deadline:
            deadline.query_done(self._turn)
        if self._turn in self._refit_turns and (not deadline or deadline.allows_refit(self._turn)):
            self.refit()
            if deadline:
                deadline.refit_done(self._turn)

    def observe(self, edges: Ints, total: float) -> None:
        self.tracker.observe(edges, total, noise=Within(NOISE))

    def refit(self) -> None:
        self.tracker.refit(self.settings.draws)
        self._stakes = self._find_stakes()

    def _find_stakes(self) -> Floats:
        """Focus the tracker on later queries' close calls, and weigh each edge's part in them."""
        draws, trials = self.tracker.draws, self.settings.trials
        levels = draws.values[np.linspace(0, len(draws.values) - 1, trials).astype(int)]
        reach = _UNLEARNT_DEVIATION * draws.spreads.mean()
        possible = np.maximum(levels + self._rng.uniform(-reach, reach, levels.shape), _LEAST_COST)
        expected = np.maximum(self.tracker.means, _LEAST_COST)
        calls = close_calls(grid_network(), expected, possible, *self._imagine_queries(trials))
        stakes = self.tracker.focus(calls) ** self.settings.stake_power
        return stakes / stakes.mean() if stakes.any() else np.ones_like(stakes)

    def _imagine_queries(self, trials: int) -> tuple[Ints, Ints]:
        """Random sources, each with several targets that are as far away as the rules demand."""
        sources, (rows, columns) = (
            self._rng.integers(SIZE**2, size=trials),
            np.divmod(np.arange(SIZE**2), SIZE),
        )
        apart = abs(rows - rows[sources, None]) + abs(columns - columns[sources, None])
        keys = self._rng.random(apart.shape) + (apart < LEAST_QUERY_DISTANCE)
        return sources, np.argpartition(keys, _TARGETS_PER_TRIAL)[:, :_TARGETS_PER_TRIAL]
