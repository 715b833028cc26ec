import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadoru.errors import InputError
from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.close_calls import close_calls
from tadoru.graph.network import build_network, reverse_network
from tadoru.graph.shortest import distances


@given(st.integers(2, 40), st.integers(0, 2**32))
def test_alternatives_are_distinct_simple_routes_and_the_first_is_shortest(nodes, seed):
    rng = np.random.default_rng(seed)
    tails, heads = rng.integers(nodes, size=(2, 5 * nodes))
    costs, network = rng.uniform(1, 2, 5 * nodes), build_network(nodes, tails, heads)
    least = distances(network, costs, 0)[1]
    if least == np.inf:
        with pytest.raises(InputError, match="cannot be reached"):
            alternative_routes(network, reverse_network(network), costs, 0, 1, most=6)
        return
    found = alternative_routes(network, reverse_network(network), costs, 0, 1, most=6)
    routes = [tuple(found.row(k)) for k in range(len(found.offsets) - 1)]
    assert len(set(routes)) == len(routes) <= 6
    assert costs[list(routes[0])].sum() == pytest.approx(least)
    for route in routes:
        visited = [0, *heads[list(route)]]
        assert (visited[-1], len(set(visited))) == (1, len(visited))
        assert all(heads[a] == tails[b] for a, b in itertools.pairwise(route))


def test_each_of_three_separate_roads_is_an_alternative():
    network = build_network(5, [0, 2, 0, 3, 0, 4], [2, 1, 3, 1, 4, 1], directed=False)
    found = alternative_routes(network, network, [5, 5, 6, 6, 7, 7], 0, 1, most=9)
    assert found.columns.reshape(-1, 2).tolist() == [[0, 1], [2, 3], [4, 5]]


def test_a_close_call_is_the_weighted_difference_of_two_routes():
    network = build_network(2, [0, 0], [1, 1])
    calls = close_calls(network, [10, 11], [[10, 12], [13, 9]], [0, 0], [[1], [1]])
    assert calls.offsets.tolist() == [0, 2]  # the first draw changes nothing
    swing = (13 - 10) - (9 - 11)
    np.testing.assert_allclose(calls.weights, np.array([1, -1]) / np.sqrt(2 * 2 * 10 * swing))
