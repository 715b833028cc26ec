from dataclasses import replace
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tadoru import roads
from tadoru.arrays import whole_paths
from tadoru.errors import InputError
from tadoru.roads.network.movements import IMPOSSIBLE, NO_ARC, Movements
from tadoru.roads.network.snapping import snap

NODES, LINKS = 12, 26


def network_of(pairs, zones=(), two_way=()):
    """Node k is at 100 k metres along a line."""
    count, (tails, heads) = np.max(pairs) + 1, np.transpose(pairs)
    links = pd.DataFrame({"link_id": range(len(pairs)), "from": tails, "to": heads})
    return replace(
        roads.read_network(links.assign(length_m=100.0)),
        node_ids=pd.Index(np.arange(count).astype(str)),
        ends=np.array([tails, heads]),
        directed=~np.isin(np.arange(len(pairs)), two_way),
        points=np.column_stack([100.0 * np.arange(count), np.zeros(count)]),
        zones=np.isin(np.arange(count), zones),
    )


def tangle(rng):
    """With zones, loops, and parallel and undirected links."""
    pairs = [*rng.integers(NODES, size=(LINKS - 3, 2)), (3, 3), (4, NODES - 1), (4, NODES - 1)]
    return network_of(pairs, zones=[0, 1], two_way=rng.choice(LINKS, 8))


def drives(network):
    forward = [(link, *ends) for link, ends in enumerate(network.ends.T.tolist())]
    return forward + [(link, b, a) for link, a, b in forward if not network.directed[link]]


def line_graph(network, link_costs, turn_cost):
    graph = nx.DiGraph()
    for drive in drives(network):
        link, tail, head = drive
        graph.add_edge(("from", tail), drive, weight=link_costs[link])
        graph.add_edge(drive, ("to", head), weight=0)
        for after in drives(network):
            if after[1] == head and not network.zones[head]:
                graph.add_edge(
                    drive, after, weight=turn_cost[link, after[0]] + link_costs[after[0]]
                )
    return graph


def can_be_driven(network, links, source, target):
    here = {source}
    for link in links:
        here = {head for other, tail, head in drives(network) if other == link and tail in here}
    return target in here


@pytest.mark.parametrize("seed", range(5))
def test_movements_are_all_that_can_be_driven(seed):
    network = tangle(np.random.default_rng(seed))
    pairs = product(drives(network), repeat=2)
    possible = sorted({(a[0], b[0]) for a, b in pairs if a[2] == b[1] and not network.zones[a[2]]})
    movements = Movements(network)
    assert list(zip(movements.link, movements.onto, strict=True)) == possible
    every = list(product(range(-1, LINKS + 1), repeat=2))
    expected = [possible.index(pair) if pair in possible else IMPOSSIBLE for pair in every]
    assert movements.numbers(*np.transpose(every)).tolist() == expected


@pytest.mark.parametrize(("seed", "many"), list(product(range(5), (False, True))))
def test_routes_cost_what_networkx_finds(seed, many):
    rng = np.random.default_rng(seed)
    network = tangle(rng)
    movements, link_costs = Movements(network), rng.exponential(size=LINKS).round(1)
    turn_cost = rng.exponential(size=(LINKS, LINKS)) * rng.choice([0, 1, 10], (LINKS, LINKS))
    router = movements.router(link_costs, turn_cost[movements.link, movements.onto], many=many)
    graph, pairs = line_graph(network, link_costs, turn_cost), list(product(range(NODES), repeat=2))
    least = dict(nx.all_pairs_dijkstra_path_length(graph))
    together = router.routes(*np.transpose(pairs))
    for row, (source, target) in enumerate(pairs):
        links, best = together.row(row), least.get(("from", source), {}).get(("to", target))
        if source == target:
            assert len(links) == len(router.route(source, target)) == 0
        elif best is None:
            assert len(links) == 0
            with pytest.raises(InputError, match=f"'{target}' cannot be reached from .*'{source}'"):
                router.route(source, target)
        else:
            cost = link_costs[links].sum() + turn_cost[links[:-1], links[1:]].sum()
            assert cost == pytest.approx(best, abs=1e-5)
            for found in (links, *router.alternatives(source, target, 3)):
                assert can_be_driven(network, found, source, target)


def walks(network, length):
    found = [(drive,) for drive in drives(network)]
    for _ in range(length - 1):
        going = (walk for walk in found if not network.zones[walk[-1][2]])
        found = [(*walk, on) for walk in going for on in drives(network) if on[1] == walk[-1][2]]
    return found


def links_of(walk):
    return tuple(drive[0] for drive in walk)


def breaches(links, runs):
    """The number of steps that complete a run."""
    links = tuple(links)
    return sum(any(links[k:end] in runs for k in range(end)) for end in range(len(links) + 1))


def with_bans(rng):
    """Many runs of two to four links, so that they overlap and hold one another."""
    network, runs = tangle(rng), set()
    for length in (2, 3, 4):
        every = walks(network, length)
        runs |= {links_of(every[k]) for k in rng.choice(len(every), len(every) // 5)}
    return replace(network, banned=whole_paths([np.array(run) for run in sorted(runs)])), runs


@pytest.mark.parametrize("seed", range(4))
def test_a_walk_pays_for_each_banned_run_that_it_completes(seed):
    rng = np.random.default_rng(seed)
    network, runs = with_bans(rng)
    movements, graph = Movements(network), network.graph
    line, arcs = movements.line_graph, len(graph.arc_head)
    assert movements.arc[: arcs + graph.nodes].tolist() == [*range(arcs), *[NO_ARC] * graph.nodes]
    assert len(movements.place) == line.nodes > arcs + graph.nodes
    link_costs, turn_costs = rng.random(LINKS), rng.random(len(movements))
    costs, every = movements.step_costs(link_costs, turn_costs, 1000.0), walks(network, 5)
    for walk in (every[k] for k in rng.choice(len(every), 300)):
        state, paid, links = arcs + walk[0][1], 0.0, np.array(links_of(walk))
        for link, _, head in walk:
            entries = range(*line.first_arc[state : state + 2])
            entry = next(k for k in entries if movements.step_link[line.arc_link[k]] == link)
            state, paid = line.arc_head[entry], paid + costs[line.arc_link[entry]]
            assert movements.place[state] == network.arrivals[head]
            assert graph.arc_link[movements.arc[state]] == link
        turning = turn_costs[movements.numbers(links[:-1], links[1:])].sum()
        assert paid == pytest.approx(
            link_costs[links].sum() + turning + 1e3 * breaches(links, runs)
        )


@pytest.mark.parametrize("seed", range(4))
def test_routes_are_the_cheapest_that_take_no_banned_run(seed):
    rng = np.random.default_rng(seed)
    (network, runs), link_costs = with_bans(rng), rng.exponential(size=LINKS)
    graph = nx.DiGraph()  # whose nodes remember the last three links
    for walk in (walk for length in (1, 2, 3, 4) for walk in walks(network, length)):
        if not breaches(links_of(walk), runs):
            graph.add_edge(walk[:-1] or walk[0][1], walk[-3:], weight=link_costs[walk[-1][0]])
            graph.add_edge(walk[-3:], ("to", walk[-1][2]), weight=0)
    graph.add_nodes_from(range(NODES))
    router = Movements(network).router(link_costs, 0)
    for source in range(NODES):
        least = nx.single_source_dijkstra_path_length(graph, source)
        for target in set(range(NODES)) - {source}:
            links = router.routes([source], [target]).columns
            assert link_costs[links].sum() == pytest.approx(least.get(("to", target), 0))
            for found in router.alternatives(source, target, 4) if len(links) else ():
                assert can_be_driven(network, found, source, target)
                assert not breaches(found.tolist(), runs)


def test_links_priced_as_closed_do_not_mislead_the_landmarks(network):
    movements, costs = Movements(network), network.first_guess.copy()
    corners = [network.node_number(corner) for corner in (0, 7, 56, 63)]
    costs[np.isin(network.ends, corners).any(axis=0)] = 1e10
    router, inner = movements.router(costs, 0), np.setdiff1d(np.arange(64), corners)
    for source, target in np.random.default_rng(0).choice(inner, (100, 2)).tolist():
        least = network.shortest_path(costs, source, target).cost
        assert costs[router.route(source, target)].sum() == pytest.approx(least)


def test_alternatives_differ_and_start_with_the_best(network):
    movements, costs = Movements(network), network.first_guess
    source, target = network.node_number(9), network.node_number(54)
    found = movements.alternatives(costs, 20, source, target, most=5)
    assert found[0].tolist() == movements.route(costs, 20, source, target).tolist()
    assert len({tuple(links) for links in found}) == 5
    assert max(costs[links].sum() for links in found) < 1.3 * costs[found[0]].sum()
    for better, links in combinations(found, 2):
        assert costs[np.intersect1d(better, links)].sum() <= 0.8 * costs[links].sum()


@pytest.mark.parametrize(
    "arguments", [(-1, 0, 0, 1), (1, -1, 0, 1), (1, [0], 0, 1), (np.nan, 0, 0, 1), (1, 0, 0, 64)]
)
def test_bad_costs_and_nodes_are_refused(network, arguments):
    with pytest.raises(InputError):
        Movements(network).route(*arguments)


def ring(nodes):
    return list(pairwise([*nodes, nodes[0]]))


@pytest.mark.parametrize(
    ("pairs", "zones", "near", "leaving", "arriving"),
    [
        ([*ring(range(12)), (11, 12), *ring([12, 13])], [], 13, 11, 11),  # a pocket with no exit
        ([*ring(range(12)), *ring([12, 13])], [], 13, 11, 11),  # a car park, cut off
        ([*ring(range(12)), *ring(range(12, 18))], [], 13, 13, 13),  # a second island
        ([*ring(range(12)), *ring([50, 51])], [], 51, 51, 51),  # an islet far from all else
        ([*ring(range(12)), *ring([11, 12])], [12], 12, 12, 12),  # a zone
        ([*ring(range(12)), (11, 12)], [12], 12, 11, 11),  # a zone that cannot be left
        ([(0, 1), (1, 2)], [], 0, 0, 1),
        ([(0, 1), (1, 2)], [], 2, 1, 2),
        ([*pairwise(range(12)), (1, 0)], [], 8, 8, 8),  # a one-way corridor
        ([(0, 1), (1, 2)], [], 50, None, None),
    ],
)
def test_snapping(pairs, zones, near, leaving, arriving):
    network, point = network_of(pairs, zones), np.array([100.0 * near, 10.0])
    assert (snap(network, point), snap(network, point, arriving=True)) == (leaving, arriving)
