"""Compile this package's kernels ahead of time."""

import warnings
from dataclasses import replace

import numpy as np

from tadoru.mcmc.verdict import ConvergenceWarning
from tadoru.roads.answers.matrix import matrix
from tadoru.roads.answers.routing import route
from tadoru.roads.model.dated.segments import draw_levels, log_bayes_factors
from tadoru.roads.model.fitting import fit
from tadoru.roads.network.detect import read_network
from tadoru.roads.trips.town import generate_town


def warm_roads() -> None:
    """Fit a tiny town from each kind of trip and route across it, which calls every kernel."""
    log_bayes_factors(*np.ones((3, 1)))  # which so few trips would not reach
    draw_levels(np.ones((2, 5)), np.zeros(4), 1.0, *np.zeros((2, 0, 4)))
    town = generate_town(side=2, trips=4)
    network = read_network(town.links.assign(directed=False), town.nodes)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for trips in (town.fixes(5), town.end_points(), town.trips):
            model = fit(network, trips, effort=1e-6, most_skipped=1)
        matrix(model, network.points)
        for kind in (np.int8, np.int16):  # a large model keeps its draws in the first
            posterior = model.posterior._replace(codes=model.posterior.codes.astype(kind))
            route(
                replace(model, posterior=posterior),
                tuple(network.points[0]),
                "3",
                prefer="reliable",
            )
