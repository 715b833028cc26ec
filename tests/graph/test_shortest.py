import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

from tadoru.errors import InputError
from tadoru.graph.choice import optimistic_route
from tadoru.graph.network import build_network
from tadoru.graph.shortest import distances, shortest_path


@given(st.integers(1, 60), st.integers(0, 250), st.integers(0, 2**32))
def test_paths_agree_with_scipy(nodes, links, seed):
    """With parallel links, self-loops, ties, free links, and a mix of directions."""
    rng = np.random.default_rng(seed)
    tails, heads = rng.integers(nodes, size=(2, links))
    costs, directed = rng.integers(0, 20, links) / 4, rng.random(links) < 0.6
    network = build_network(nodes, tails, heads, directed=directed)
    dense = np.full((nodes, nodes), np.inf)
    np.minimum.at(dense, (tails, heads), costs)
    np.minimum.at(dense, (heads[~directed], tails[~directed]), costs[~directed])
    expected = csgraph.dijkstra(csgraph.csgraph_from_dense(dense, null_value=np.inf), indices=0)

    np.testing.assert_array_equal(distances(network, costs, 0), expected)
    for target in np.flatnonzero(np.isfinite(expected)):
        route = shortest_path(network, costs, 0, target)
        assert route.cost == costs[route.links].sum() == expected[target]
        assert (route.nodes[0], route.nodes[-1]) == (0, target)
        for link, here, there in zip(route.links, route.nodes[:-1], route.nodes[1:], strict=True):
            ends = (tails[link], heads[link])
            assert ends == (here, there) or (not directed[link] and ends == (there, here))


@pytest.mark.parametrize(
    ("costs", "source", "target", "message"),
    [
        ([1, 1], 2, 0, "cannot be reached"),
        ([1, 1], 0, 3, "from 0 to 2, not 3"),
        ([1, 1], -1, 2, "from 0 to 2, not -1"),
        ([1, 1], 0.5, 2, "whole numbers"),
        ([1, -1], 0, 2, "negative"),
        ([1, np.nan], 0, 2, "finite"),
        ([1, 1, 1], 0, 2, "length 2"),
    ],
)
def test_bad_requests_are_named(costs, source, target, message):
    with pytest.raises(InputError, match=message):
        shortest_path(build_network(3, [0, 1], [1, 2]), costs, source, target)


def test_a_link_must_join_known_nodes():
    with pytest.raises(InputError, match="heads must be from 0 to 2"):
        build_network(3, [0], [3])


@pytest.mark.parametrize(("optimism", "link"), [(0, 0), (1, 1), (100, 0), (-1, 0)])
def test_optimism_tries_the_uncertain_link_until_both_reach_the_floor(optimism, link):
    network = build_network(2, [0, 0], [1, 1])
    route = optimistic_route(network, [10, 12], [1, 5], 0, 1, optimism=optimism, floor=1)
    assert route.links.tolist() == [link]
