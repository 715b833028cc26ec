"""Learn a network's costs while routing on it, told only each route's total."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tadoru.arrays import NO_ROWS, Floats, Ints, Rows, as_floats, whole_number, whole_paths
from tadoru.errors import InputError, quoted
from tadoru.graph.choice import lower_bounds
from tadoru.graph.shortest import nodes_along
from tadoru.interrupts import safe_interrupts
from tadoru.mcmc.driver import chosen_seed
from tadoru.progress import showing_progress
from tadoru.roads.network.detect import read_network
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import filled
from tadoru.sums.hierarchy.design import joined
from tadoru.sums.hierarchy.inference import Inference, Problem, Schedule
from tadoru.sums.hierarchy.model import (
    INTERCEPT,
    NO_LEVEL,
    ON_ITEMS,
    OWN,
    Factor,
    Posterior,
    Sums,
    Term,
)
from tadoru.sums.hierarchy.noise import NoiseModel
from tadoru.sums.hierarchy.predictive import Predictive
from tadoru.sums.hierarchy.sampler import Watched

STRATEGIES = ("lcb", "thompson", "greedy")

_FACTORS = [
    Factor("link", OWN, 0, 0.3),
    Factor("level", INTERCEPT, 0, 2.0, learnt=False),
    Factor("class", ON_ITEMS, 0, 0.2),
]
_FIRST, _LATER = Schedule(rounds=8, thin=1, draws=32), Schedule(rounds=3, thin=1, draws=32)
_LEAST_STOP = 1.0  # typical totals
_RESAMPLE_GROWTH = 1.02  # so that the work for each total does not grow with their number
_LEAST_SHARE = 0.2  # of its mean, under which no link's bound falls


class Proposal(NamedTuple):
    links: list[str]
    nodes: list[str]
    estimate: float  # the posterior mean of its cost


class RouteLearner:
    """Call `propose`, travel the route, and give its total to `observe`.

    `network` is whatever `read_network` takes or gives. `prior` is a guess at each link's cost, in
    any unit, in the links' order or by their ids; by default its free-flow time, or else its
    length. The strategy "lcb" takes the shortest path when each link is `optimism` sds under its
    mean, and "thompson" the shortest under one draw from the posterior.
    """

    def __init__(
        self,
        network: object,
        *,
        prior: ArrayLike | Mapping[Any, float] | None = None,
        strategy: str = "lcb",
        optimism: float = 0.5,
        seed: int = 0,
    ) -> None:
        if strategy not in STRATEGIES:
            raise InputError(f"strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}")
        self.network = read_network(network)
        self._guess = self.network.first_guess
        has_rules = len(self.network.banned.columns) or self.network.local_only.any()
        self._movements = Movements(self.network) if has_rules else None  # whose search is slower
        if isinstance(prior, Mapping | pd.Series):
            prior = self._in_link_order({str(link): cost for link, cost in prior.items()})
        if prior is not None:
            if ((given := as_floats(prior, "prior", self.network.links)) < 0).any():
                raise InputError("prior must not be negative")
            self._guess = filled(given)
        self._strategy, self._optimism = strategy, float(as_floats(optimism, "optimism", 1)[0])
        self._rng = np.random.default_rng(whole_number(seed, "seed", 0))
        self._paths: list[Ints] = []
        self._totals: list[float] = []
        self._posterior: Posterior | None = None
        self._sampled = 0  # totals that the draws allow for
        self._classes = self.network.classes.codes.astype(np.int64)
        self._means = self._guess
        self._relative_sds = np.full(self.network.links, np.nan)  # each over its mean
        self._multipliers: Floats = np.empty((0, 0))  # of the guess; see _summarise
        self._rows = self._classes  # each link's row of those
        self._link_sd = 0.0  # of the links' random effects

    def _in_link_order(self, costs: dict[str, float]) -> list[float]:
        try:
            return [costs[link] for link in self.network.link_names]
        except KeyError as error:
            raise InputError(f"prior is read by link id, and has no link {error}") from None

    @safe_interrupts()
    def propose(self, origin: object, destination: object) -> Proposal:
        network = self.network
        source, target = network.node_number(origin), network.node_number(destination)
        if len(self._totals) >= self._sampled * _RESAMPLE_GROWTH:
            self._resample()
        costs = self._means
        if self._sampled and self._strategy == "thompson":
            costs = self._one_draw()
        elif self._sampled and self._strategy == "lcb":
            costs = lower_bounds(
                costs, self._relative_sds * costs, self._optimism, _LEAST_SHARE * costs
            )
        if self._movements:
            links = self._movements.route(costs, 0.0, source, target)
            nodes = nodes_along(network.graph, source, links)
        else:
            links, nodes, _ = network.shortest_path(costs, source, target)
        names = network.link_names[links].tolist(), network.node_names[nodes].tolist()
        return Proposal(*names, float(self._means[links].sum()))

    def observe(self, route: Proposal | Iterable[object], total: float) -> None:
        """`route` is a proposal, or any links' ids."""
        if isinstance(route, str):
            raise InputError("a route is a proposal or a list of link ids, not one string")
        ids = route.links if isinstance(route, Proposal) else [str(link) for link in route]
        links = self.network.link_ids.get_indexer(pd.Index(ids, dtype="str"))
        if (links < 0).any():
            raise InputError(f"the network has no link {quoted(ids[links.argmin()])}")
        seen = float(as_floats(total, "the total", 1)[0])
        if not len(links):
            return  # from a node to itself
        if seen <= 0:
            raise InputError(f"a total must be positive, not {total}")
        if not self._totals:  # the first total sets the unit
            self._guess = self._guess * seen / self._guess[links].sum()
        self._paths.append(links)
        self._totals.append(seen)

    @safe_interrupts()
    def costs(self) -> pd.DataFrame:
        """Each link's posterior mean and sd, given every total so far."""
        self._resample()
        sds = self._relative_sds * self._means
        return pd.DataFrame({"link_id": self.network.link_ids, "estimate": self._means, "sd": sds})

    def _resample(self) -> None:
        if len(self._totals) == self._sampled:
            return
        paths = whole_paths(self._paths)
        used, items = np.unique(paths.columns, return_inverse=True)
        totals, none = np.array(self._totals) / self._totals[0], np.empty((0, len(self._totals)))
        term = _term(paths._replace(columns=items), self._guess[used] / self._totals[0])
        problem = Problem(
            _FACTORS,
            Sums([term], [used, 0 * used, self._classes[used]], none, none),
            totals,
            NoiseModel(none, _LEAST_STOP * float(np.median(totals)), pieces=False),
            np.empty(0),
            Watched(np.empty(0, np.int64), joined([])),
            np.arange(len(used)),
        )
        inference = Inference(problem, chosen_seed(self._rng), 1, self._posterior)
        with showing_progress(False):
            self._posterior = inference.run(_LATER if self._posterior else _FIRST)
        self._summarise(self._posterior, used)
        self._sampled = len(totals)

    def _summarise(self, posterior: Posterior, used: Ints) -> None:
        """Multipliers have a row for each class's unseen links, and then one for each used link."""
        count = len(self.network.classes.categories)
        classes = np.append(np.arange(count), self._classes[used])
        links, each = np.append(np.full(count, NO_LEVEL), used), np.arange(len(classes))
        keys = dict(enumerate([links, 0 * links, classes]))
        self._multipliers = Predictive(posterior).costs(0, _term(NO_ROWS, np.ones(len(each))), keys)
        self._link_sd = float(posterior.variances.sds[0])
        self._rows = self._classes.copy()
        self._rows[used] = each[count:]
        means = self._multipliers.mean(axis=1, dtype=np.float64)
        squares = np.square(self._multipliers / means[:, None])
        squares[:count] *= np.exp(self._link_sd**2)
        self._means = self._guess * means[self._rows]
        self._relative_sds = np.sqrt(np.maximum(squares.mean(axis=1) - 1, 0))[self._rows]

    def _one_draw(self) -> Floats:
        draw = self._rng.integers(self._multipliers.shape[1])
        sd, unseen = self._link_sd, self._rows == self._classes
        costs: Floats = self._guess * self._multipliers[self._rows, draw]
        costs[unseen] *= self._rng.lognormal(-(sd**2) / 2, sd, np.count_nonzero(unseen))
        return costs


def _term(rows: Rows, guesses: Floats) -> Term:
    return Term(rows, guesses, np.zeros(len(guesses)))
