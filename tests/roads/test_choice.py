from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tadoru import roads
from tadoru.arrays import NO_ROWS, whole_paths
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.avoidance import avoidance, shunned
from tadoru.roads.trips.choice import learn_choice, refresh_choice
from tadoru.roads.trips.legs import direct_legs

SIDE = 5
GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(SIDE, SIDE))
PAIRS = list(GRID.to_directed().edges)


def movements_of(pairs, directed=True):
    tails, heads = np.transpose(pairs)
    links = pd.DataFrame({"link_id": range(len(pairs)), "from": tails, "to": heads})
    network = roads.read_network(links.assign(length_m=100.0))
    return Movements(replace(network, directed=np.full(len(pairs), directed)))


def learn(movements, paths, seed=0):
    return learn_choice(movements, whole_paths(paths), np.arange(len(paths)), seed)


def drive(count, closed=(), banned=None):
    """Routes on the grid under random tastes, by NetworkX, less any that take a banned turn."""
    rng, graph, paths = np.random.default_rng(0), GRID.to_directed(), []
    graph.remove_edges_from(closed)
    while len(paths) < count:
        tastes = dict(zip(PAIRS, rng.lognormal(0, 0.4, len(PAIRS)), strict=True))
        nx.set_edge_attributes(graph, tastes, "weight")
        nodes = nx.dijkstra_path(graph, *rng.choice(SIDE**2, 2, replace=False).tolist())
        links = [PAIRS.index(pair) for pair in pairwise(nodes)]
        if banned not in pairwise(links):
            paths.append(np.array(links))
    return paths


@pytest.fixture(scope="module")
def grid():
    return movements_of(PAIRS)


def test_the_usual_route_recovers_hidden_costs_on_new_trips(network):
    rng, movements = np.random.default_rng(0), Movements(network)
    hidden = network.first_guess * rng.lognormal(0, 0.6, network.links)
    ends = [rng.choice(64, 2, replace=False).tolist() for _ in range(1000)]
    paths = [network.shortest_path(hidden, *pair).links for pair in ends]
    choice = learn(movements, paths[:800])

    def shared(*costs):
        routes = movements.router(*costs).routes(*np.transpose(ends[800:]))
        return np.mean([np.isin(path, routes.row(k)).mean() for k, path in enumerate(paths[800:])])

    assert shared(network.first_guess, 0) < 0.6
    assert shared(choice.link_costs, choice.turn_costs) > 0.9


def test_flows_match_drivers_who_know_only_the_first_guess(grid):
    choice = learn(grid, drive(1500))
    assert choice.link_flows.sum() == pytest.approx(choice.link_counts.sum(), rel=0.03)
    assert choice.turn_flows.sum() == pytest.approx(choice.turn_counts.sum(), rel=0.03)
    assert np.corrcoef(choice.link_flows, choice.link_counts)[0, 1] > 0.8
    assert not any(flags.any() for flags in shunned(choice, grid))


def test_closed_links_are_shunned_and_driven_round(grid):
    closed = [(7, 12), (12, 17)]
    choice, numbers = learn(grid, drive(600, closed)), [PAIRS.index(pair) for pair in closed]
    links, turns = shunned(choice, grid)
    assert np.flatnonzero(links).tolist() == sorted(avoidance(choice).argsort()[-2:]) == numbers
    assert not turns.any()
    ends = map(grid.network.node_number, (2, 22))
    assert not links[grid.route(choice.link_costs, choice.turn_costs, *ends)].any()


def test_a_banned_turn_is_shunned(grid):
    banned = PAIRS.index((7, 12)), PAIRS.index((12, 17))
    paths = drive(2500, banned=banned)
    links, turns = shunned(learn(grid, paths), grid)
    assert not links.any()
    assert np.flatnonzero(turns).tolist() == [grid.numbers(*banned)]


def test_pieces_teach_what_their_journeys_do_and_a_seed_repeats(grid):
    paths = drive(50)
    pieces = [path[: len(path) // 2 + 1] for path in paths]
    pieces += [path[len(path) // 2 :] for path in paths]
    joined = learn_choice(grid, whole_paths(pieces), np.tile(np.arange(50), 2), 0)
    for ours, whole in zip(joined, learn(grid, paths), strict=True):
        assert ours.dtype == np.float32
        np.testing.assert_array_equal(ours, whole)
    assert not np.array_equal(joined.link_costs, learn(grid, paths, seed=1).link_costs)


def test_a_gap_in_a_journey_is_not_bridged():
    line = movements_of(list(pairwise(range(6))))
    choice = learn_choice(line, whole_paths([[0, 1], [3, 4]]), np.zeros(2, int), 0)
    assert choice.link_flows.tolist() == choice.link_counts.tolist() == [1, 1, 0, 1, 1]


def test_undirected_paths_are_oriented_and_round_trips_are_cut():
    line = movements_of(list(pairwise(range(5))), directed=False)
    network, paths = line.network, whole_paths([[3, 2, 1], [0, 1, 2, 2, 1, 0]])
    legs = direct_legs(network, paths, line.potentials(network.first_guess))
    assert network.node_names[legs.sources].tolist() == ["4", "0", "3"]
    assert network.node_names[legs.targets].tolist() == ["1", "3", "0"]


def test_refreshing_adds_the_new_trips(grid):
    closed, paths = PAIRS.index((7, 12)), drive(30)
    before = learn(grid, drive(600, [(7, 12)]))
    after = refresh_choice(before, grid, whole_paths(paths), np.arange(30), 0)
    added = np.bincount(np.concatenate(paths), minlength=len(PAIRS))
    np.testing.assert_array_equal(after.link_counts - before.link_counts, added)
    assert (after.link_flows - before.link_flows).sum() == pytest.approx(added.sum(), rel=0.1)
    assert after.link_costs[closed] < before.link_costs[closed]
    assert shunned(before, grid)[0][closed] and not shunned(after, grid)[0][closed]


def test_no_trips_and_no_movements():
    single = movements_of([(0, 1)])
    for choice in (learn_choice(single, NO_ROWS, np.empty(0, int), 0), learn(single, [[0]])):
        assert single.route(choice.link_costs, choice.turn_costs, 0, 1).tolist() == [0]
        assert avoidance(choice).tolist() == [0]
        assert not shunned(choice, single)[0].any()
