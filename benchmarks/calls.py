"""One family of public calls, for everything.py. `n` is 1 when small, and 100 when large.

The calls of tadoru.roads and tadoru.ahc003 that have a command are timed through that.
"""

import io
import json
import resource
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from peers import timed

import tadoru

FIGURES, RNG = {}, np.random.default_rng(0)


def record(name, call):
    seconds, result = timed(call)
    FIGURES[name] = seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return result


def log_density(x, centres):
    return -0.5 * np.sum((x - centres) ** 2)


def sampling(n):
    size, draws = (2, 2000) if n == 1 else (30, 20_000)
    start, data = np.zeros(size), np.ones(size)
    run = record(
        "sample", lambda: tadoru.sample(log_density, start, data=data, draws=draws, seed=1)
    )
    record("summary", run.summary)
    record("extend", lambda: run.extend(draws))
    record("Run.update", lambda: run.update(2 * data))
    with TemporaryDirectory() as folder:
        record("save", lambda: run.save(Path(folder, "run")))
        record("load", lambda: tadoru.load(Path(folder, "run")))
    axis = np.linspace(0, 2, int((1e4 * n) ** 0.5))
    record("grid", lambda: tadoru.grid(log_density, axis, axis, data=np.ones(2)))
    record("climb", lambda: tadoru.climb(log_density, start, data=data))
    tadoru.plot_histogram(run, [0]).savefig(io.BytesIO())  # loads Matplotlib and its fonts
    for name in ("plot_trace", "plot_histogram", "plot_autocorrelation", "plot_pairs"):
        record(name, lambda plot=name: getattr(tadoru, plot)(run).savefig(io.BytesIO()))
    import_module("arviz")
    record("to_arviz", lambda: tadoru.to_arviz(run))


def observe_all(model, truth, count, noise):
    for chosen in RNG.integers(len(truth), size=(count, 4)):
        model.observe(chosen, truth[chosen].sum() * RNG.uniform(0.95, 1.05), noise=noise)


def sums(n):
    truth = RNG.uniform(1, 9, 10 * n)
    model = tadoru.NoisySums(len(truth), tadoru.Uniform(0, 10), seed=1)
    record("NoisySums.observe", lambda: observe_all(model, truth, 100 * n, tadoru.Within(0.1)))
    for name in ("estimate", "interval", "sample"):
        record(f"NoisySums.{name}", getattr(model, name))


def lines(n):
    lengths, prior = [10] * (5 if n == 1 else 1000), tadoru.Uniform(0, 10)
    truth = RNG.uniform(1, 9, len(lengths)).repeat(10)
    exact = tadoru.ChangePointSums(lengths, prior, seed=1, dtype=np.float32)
    record("ChangePointSums.observe", lambda: observe_all(exact, truth, 30 * n, 1.0))
    record("ChangePointSums.sample", lambda: exact.sample(200))
    tracker = tadoru.LineTracker(lengths, prior, 0.5, seed=1, dtype=np.float32)
    record("LineTracker.observe", lambda: observe_all(tracker, truth, 3 * n, tadoru.Within(0.1)))
    record("LineTracker.refit", tracker.refit)


def routes(n):
    from tadoru import roads
    from tadoru.graph.shortest import shortest_path

    town = roads.generate_town(12 if n == 1 else 258, 1)
    learner, nodes = roads.RouteLearner(town.links), len(town.nodes)
    graph = learner.network.graph
    record("shortest_path", lambda: shortest_path(graph, town.truth, 0, nodes - 1))

    def rounds():
        for ends in RNG.integers(nodes, size=(200, 2)):
            route = learner.propose(*ends)
            learner.observe(route, town.truth[np.array(route.links, int)].sum())

    record("RouteLearner", rounds)


if __name__ == "__main__":
    {job.__name__: job for job in (sampling, sums, lines, routes)}[sys.argv[1]](int(sys.argv[2]))
    print(json.dumps(FIGURES))
