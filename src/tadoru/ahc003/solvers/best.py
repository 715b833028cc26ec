"""The strongest solver: the generator's own model, and paths chosen by value of information.

docs/model.md explains it.
"""

from collections import deque

import numpy as np

from tadoru.ahc003.contest.grid import grid_network, spell_path
from tadoru.ahc003.contest.rules import (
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
from tadoru.ahc003.solvers.belief import Belief, prior_belief, sampled_belief
from tadoru.ahc003.solvers.deadline import Deadline
from tadoru.ahc003.solvers.settings import Settings
from tadoru.arrays import Floats, Ints, Rows, join_rows
from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.choice import lower_bounds
from tadoru.graph.close_calls import close_calls
from tadoru.graph.shortest import ShortestPath, nodes_along, shortest_path
from tadoru.sums.lines.tracker import LineTracker
from tadoru.sums.noise import Within
from tadoru.sums.priors import Uniform

_LEAST_COST = SHORTEST_EDGE / 2
_TARGETS_PER_TRIAL = 5
_UNLEARNT_DEVIATION = 0.7  # the share of an edge's deviation that a game never uncovers
_REFITS_POOLED = 4  # close calls stay true for a while, and more of them steady the appraisal
# Overstated, which favours the routes that are least known; that scored best.
_APPRAISED_NOISE = Within(1.3 * NOISE)
_PRIOR_SAMPLE_SIZE = 10  # the prior says as much as this many totals
_CURIOSITY_AT = 250  # the query at which Settings.curiosity applies as it stands


def _horizons() -> Floats:
    """For each query, how many later ones gain from its total, relative to query _CURIOSITY_AT.

    A later query counts by its weight in the score, and by how much of the gain is left by then.
    The posterior variance falls as 1 / totals, so one total's part in that falls as 1 / totals^2.
    """
    turns = np.arange(QUERIES)
    weights = SCORE_DECAY**-turns / (turns + _PRIOR_SAMPLE_SIZE) ** 2
    later: Floats = weights[::-1].cumsum()[::-1] / weights - 1
    return later / float(later[_CURIOSITY_AT])


def greedy_path(costs: Floats, query: Query) -> ShortestPath:
    return shortest_path(grid_network(), np.maximum(costs, _LEAST_COST), query.source, query.target)


class BestSolver:
    """Does the same work, and gives the same paths, for the same seed, unless `deadline` acts."""

    def __init__(
        self, seed: int = 0, settings: Settings | None = None, deadline: Deadline | None = None
    ) -> None:
        self.settings, self._deadline = settings or Settings(), deadline
        self._rng = np.random.default_rng([seed, 1])
        self.refit_turns = set(self.settings.refit_turns())
        self._horizons = self.settings.curiosity * _horizons()
        self._turn = self._refitted = 0  # totals so far, and at the last refit
        self.path: Ints = np.empty(0, np.int64)
        self.tracker = self.make_tracker(seed)
        self._calls: deque[Rows] = deque(maxlen=_REFITS_POOLED)
        # One refit's draws of D share the error of its sites, and so are too sure by themselves.
        self._spreads: deque[Floats] = deque(maxlen=_REFITS_POOLED)
        if self.settings.curious_until:
            self._refocus()

    def make_tracker(self, seed: int) -> LineTracker:
        edges, spread = Uniform(SHORTEST_EDGE, LONGEST_EDGE), Uniform(LEAST_D, GREATEST_D)
        lines, draws = [LINE_LENGTH] * LINES, self.settings.first_draws
        return LineTracker(
            lines, edges, spread, draws=draws, seed=seed, dtype=np.float32, checked=False
        )

    def answer(self, query: Query) -> str:
        coasting = self._deadline is not None and self._deadline.coasting
        optimism = 0.0 if coasting else self.settings.optimism_at(self._turn)
        grid, tracker = grid_network(), self.tracker
        bounds = lower_bounds(tracker.means, tracker.level_sds, optimism, _LEAST_COST)
        if coasting or self._turn >= self.settings.curious_until:
            self.path, nodes, _ = greedy_path(bounds, query)
            return spell_path(nodes)
        routes = alternative_routes(
            grid, grid, bounds, query.source, query.target, most=self.settings.candidates
        )
        appraisal = tracker.appraise(routes)
        # A later query's expected regret is the summed variance of the close calls.
        score_later = self._horizons[self._turn] * appraisal.value_of_total(_APPRAISED_NOISE)
        values = self._score_now(routes, appraisal.means, bounds) + score_later
        self.path = routes.row(int(values.argmax()))
        return spell_path(nodes_along(grid, query.source, self.path))

    def _score_now(self, routes: Rows, means: Floats, edge_bounds: Floats) -> Floats:
        """Shortest length / each route's, with lengths moved from their means towards bounds."""
        bounds = np.add.reduceat(edge_bounds[routes.columns], routes.offsets[:-1])
        lengths = means + self.settings.kept_optimism * (bounds - means)
        ratios: Floats = lengths.min() / lengths
        return ratios

    def learn(self, total: int) -> None:
        self._turn += 1
        deadline = self._deadline
        if deadline and deadline.coasting:
            return
        # A hand-made case may report what the rules cannot, and the model has no room for that.
        least, most = (1 - NOISE) * SHORTEST_EDGE, (1 + NOISE) * LONGEST_EDGE
        self.observe(self.path, min(max(total, least * len(self.path)), most * len(self.path)))
        if deadline:
            deadline.query_done(self._turn)
        if self._turn in self.refit_turns and (not deadline or deadline.allows_refit(self._turn)):
            self.refit()
            if deadline:
                deadline.refit_done()

    def belief(self) -> Belief:
        tracker = self.tracker
        if not self._refitted:
            return prior_belief(tracker.means, tracker.sds)
        splits, spreads = tracker.draws.splits, np.concatenate(self._spreads)
        return sampled_belief(tracker.means, tracker.sds, splits, spreads, self._refitted)

    def observe(self, edges: Ints, total: float) -> None:
        self.tracker.observe(edges, total, noise=Within(NOISE))

    def refit(self) -> None:
        self.tracker.refit(self.settings.draws_at(self._turn), revision=self.settings.revision)
        self._refitted = self._turn
        self._spreads.append(self.tracker.draws.spreads)
        if self._turn < self.settings.curious_until:
            self._refocus()

    def _refocus(self) -> None:
        """Focus the tracker on the close calls of later queries."""
        draws, trials = self.tracker.draws, self.settings.trials
        levels = draws.values[np.linspace(0, len(draws.values) - 1, trials).astype(int)]
        half_width = _UNLEARNT_DEVIATION * draws.spreads.mean()
        deviations = self._rng.uniform(-half_width, half_width, levels.shape)
        possible = np.maximum(levels + deviations, _LEAST_COST)
        expected = np.maximum(self.tracker.means, _LEAST_COST)
        queries = self._imagine_queries(trials)
        self._calls.append(close_calls(grid_network(), expected, possible, *queries))
        calls = join_rows(self._calls)
        self.tracker.focus(calls._replace(weights=calls.weights / len(self._calls) ** 0.5))

    def _imagine_queries(self, trials: int) -> tuple[Ints, Ints]:
        """Random sources, each with several targets that are as far away as the rules demand."""
        sources = self._rng.integers(SIZE**2, size=trials)
        rows, columns = np.divmod(np.arange(SIZE**2), SIZE)
        apart = abs(rows - rows[sources, None]) + abs(columns - columns[sources, None])
        keys = self._rng.random(apart.shape) + (apart < LEAST_QUERY_DISTANCE)
        return sources, np.argpartition(keys, _TARGETS_PER_TRIAL)[:, :_TARGETS_PER_TRIAL]
