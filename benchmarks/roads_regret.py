"""Learning while routing, against greedy ridge regression.

python benchmarks/roads_regret.py Anaheim|ChicagoSketch [FIRST_SEED SEEDS]

The truth is each link's cost at equilibrium flow, and the prior its free-flow time. Each round is
between two random zones, and its total is seen with 10% noise. Regret is the excess over the best
routes' true cost, as a share of that cost.
"""

import sys
import time

import numpy as np
import pandas as pd
from roads_accuracy import DATA

from tadoru import roads

ROUNDS, NOISE = 2000, 0.1
ZONES = {"Anaheim": 38, "ChicagoSketch": 387}
PENALTIES = (1.0, 10.0, 100.0)


class Ridge:
    """The shortest path under ridge estimates about the prior, updated exactly after each total."""

    def __init__(self, network, penalty):
        self.network, self.means = network, network.free_flow.copy()
        self.gains, self.seen, self.penalty = np.zeros((network.links, ROUNDS)), 0, penalty

    def propose(self, source, target):
        return self.network.shortest_path(self.means.clip(1e-6), source, target).links

    def observe(self, links, total):
        gains = self.gains[:, : self.seen]  # the covariance is I - gains @ gains.T
        cross = -gains @ gains[links].sum(axis=0)
        cross[links] += 1
        variance = cross[links].sum() + self.penalty
        self.means += cross * (total - self.means[links].sum()) / variance
        self.gains[:, self.seen], self.seen = cross / np.sqrt(variance), self.seen + 1


class Ours:
    def __init__(self, network, **options):
        self.network, self.learner = network, roads.RouteLearner(network, **options)

    def propose(self, source, target):
        self.route = self.learner.propose(*self.network.node_names[[source, target]])
        return np.array(self.route.links, int) - 1

    def observe(self, links, total):
        self.learner.observe(self.route, total)


def play(player, network, truth, zones, seed):
    rng, paid, least = np.random.default_rng(seed), [], []
    started = time.perf_counter()
    for _ in range(ROUNDS):
        source, target = map(network.node_number, 1 + rng.choice(zones, 2, replace=False))
        links = player.propose(source, target)
        player.observe(links, truth[links].sum() * rng.lognormal(0, NOISE))
        paid.append(truth[links].sum())
        least.append(network.shortest_path(truth, source, target).cost)
    regrets = [100 * (sum(paid[k:]) / sum(least[k:]) - 1) for k in (0, -ROUNDS // 4)]
    return *regrets, 1000 * (time.perf_counter() - started) / ROUNDS


def main(name, first=0, seeds=5):
    network = roads.read_network(DATA / f"networks/tntp/{name}_net.tntp")
    flows = pd.read_csv(DATA / f"networks/tntp/{name}_flow.tntp", sep=r"\s+")
    assert np.array_equal(flows[["From", "To"]].T, network.node_names[network.ends].astype(int))
    players = {"free-flow times": lambda seed: Ridge(network, 1e12)}
    players |= {f"ridge {p:g}": lambda seed, p=p: Ridge(network, p) for p in PENALTIES}
    for strategy in ("greedy", "lcb", "thompson"):
        players[strategy] = lambda seed, s=strategy: Ours(network, strategy=s, seed=seed)
    print(f"{'':16}{'regret %':>16}{'last quarter':>16}{'ms a round':>16}")
    for label, make in players.items():
        games = [
            play(make(seed), network, flows["Cost"].to_numpy(), ZONES[name], seed)
            for seed in range(int(first), int(first) + int(seeds))
        ]
        cells = zip(np.mean(games, 0), np.std(games, 0, ddof=1) / len(games) ** 0.5, strict=True)
        print(f"{label:16}" + "".join(f"{m:9.3f} ±{e:.3f}" for m, e in cells), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
