"""Matrices: against `predict` and `route`, on awkward streets, and from awkward tables."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tadoru import InputError, roads
from tadoru.arrays import whole_paths
from tadoru.cli.main import tadoru
from tadoru.cluster import open_workers
from tadoru.graph.network import build_network
from tadoru.graph.shortest import Run, distances, new_buckets, new_search, settle_all
from tadoru.roads.answers.matrices.lattice import interpolated
from tadoru.roads.model.dated.changes import Steps
from tadoru.roads.trips.clock import DAY

FIGURES = ["estimate", "low", "high"]
ENDS = ["from_lon", "from_lat", "to_lon", "to_lat"]
RUSH = "2024-04-09T08:30"
BLOCK = 0.002  # degrees at the equator: 222 m


def figures(found):
    return np.stack([getattr(found, name) for name in FIGURES], axis=-1)


def along_streets(network, count, seed=0):
    rng = np.random.default_rng(seed)
    tails, heads = network.points[network.ends[:, rng.choice(network.links, count)]]
    return tails + rng.random((count, 1)) * (heads - tails) + rng.normal(0, 3e-5, (count, 2))


def routed(model, nodes, **options):
    routes = [[roads.route(model, a, b, **options) for b in nodes] for a in nodes]
    return np.array([[figures(route) for route in row] for row in routes])


@pytest.fixture(scope="module")
def ring():
    """A one-way square abcd, a one-way spur from c to e, and a street xy far from both."""
    places = {
        "a": (0, 0),
        "b": (1, 0),
        "c": (1, 1),
        "d": (0, 1),
        "e": (1, 3),
        "x": (5, 0),
        "y": (6, 0),
    }
    nodes = pd.DataFrame(10 + BLOCK * np.array(list(places.values())), columns=["lon", "lat"])
    ids = ["ab", "bc", "cd", "da", "ce", "xy", "yx"]
    links = pd.DataFrame(
        [(k, *k, 444 if k == "ce" else 222) for k in ids],
        columns=["link_id", "from", "to", "length_m"],
    )
    paths = ["ab bc", "bc cd da", "cd", "da ab bc ce", "xy", "yx", "ab"] * 10
    totals = [30 * len(path.split()) * (0.9 + k % 5 / 20) for k, path in enumerate(paths)]
    network = roads.read_network(links, nodes.assign(node_id=list(places)))
    return roads.fit(network, pd.DataFrame({"links": paths, "total_s": totals}), effort=1e-6)


def on_ring(**places):
    points = 10 + BLOCK * np.array(list(places.values()), float)
    return pd.DataFrame({"place_id": list(places), "lon": points[:, 0], "lat": points[:, 1]})


@pytest.mark.parametrize(
    "options", [{}, {"depart": RUSH, "interval": 0.5}, {"depart": "03:00", "interval": 0.99}]
)
def test_fastest_times_are_those_of_route(model, options):
    nodes = ["0", "1", "9", "27", "40", "63"]
    found = roads.matrix(model, nodes, prefer="fastest", **options)
    assert figures(found) == pytest.approx(routed(model, nodes, **options), rel=0.01)


@pytest.mark.slow
def test_offsets_groups_and_doubtful_paths_count_as_they_do_in_route(town, network):
    trips = town.end_points()[:150].assign(kind=["van", "truck"] * 75)
    trips["total_s"] *= np.where(trips["kind"] == "truck", 1.6, 1)
    model = roads.fit(network, trips, by="kind", effort=1e-6)
    offsets = model.posterior.coefficients + np.float32([[0.2], [-0.1], [0.3], [0.5]])
    model, nodes = (
        replace(model, posterior=model.posterior._replace(coefficients=offsets)),
        ["0", "1", "30", "63"],
    )
    for by in (None, "truck"):
        found = roads.matrix(model, nodes, prefer="fastest", by=by)
        assert figures(found) == pytest.approx(routed(model, nodes, by=by), rel=0.01)


@pytest.mark.slow
def test_two_way_links_and_journeys_luck_count_as_they_do_in_predict_and_route():
    town = roads.generate_town(side=5, trips=120)
    streets = town.links[: len(town.links) // 2].assign(directed=False)
    model = roads.fit(roads.read_network(streets, town.nodes), town.fixes(), effort=1e-6)
    assert "pieces" in model.structure.facts
    nodes, points = ["0", "6", "13", "24"], along_streets(model.network, 40)
    found = roads.matrix(model, nodes, prefer="fastest", depart=RUSH)
    assert figures(found) == pytest.approx(routed(model, nodes, depart=RUSH), rel=0.01)
    trips = pd.DataFrame(np.hstack([points[:20], points[20:]]), columns=ENDS)
    exact = roads.predict(model, trips)[FIGURES].to_numpy()
    found = figures(roads.matrix(model, points[:20], points[20:]))[np.diag_indices(20)]
    assert np.nanmedian(abs(np.log(found / exact)), axis=0).max() < 0.02


@pytest.mark.parametrize("by_nodes", [False, True])
def test_usual_times_are_those_of_predict_and_not_the_fastest(model, network, by_nodes):
    places = np.arange(0, 64, 3) if by_nodes else along_streets(network, 22)
    first, last = np.nonzero(~np.eye(len(places), dtype=bool))
    columns = ["from", "to"] if by_nodes else ENDS
    trips = pd.DataFrame(np.column_stack([places[first], places[last]]), columns=columns)
    exact = roads.predict(model, trips.assign(start_time=RUSH))[FIGURES].to_numpy()
    usual, fastest = (
        abs(
            np.log(
                figures(roads.matrix(model, places, depart=RUSH, prefer=prefer))[first, last]
                / exact
            )
        )
        for prefer in ("usual", "fastest")
    )
    assert (np.nanmean(usual, axis=0) < 0.015).all()
    assert (np.nanmean(fastest, axis=0) > 0.03).any()


@pytest.mark.parametrize("seconds", [90.0, -15.0, -500.0])
def test_a_link_s_change_counts_from_its_date_as_it_does_in_route(model, network, seconds):
    (link,) = roads.route(model, "0", "1", depart=RUSH).links
    draws, day = np.arange(model.posterior.draws), model.conditions(RUSH).minutes[0] // DAY
    links = np.full(2 * len(draws), network.link_ids.get_loc(link))
    days, added = np.repeat([0, day], len(draws)), np.repeat([0, seconds], len(draws))
    steps = Steps(links, days, np.tile(draws, 2), added)
    changed, nodes = replace(model, changes=replace(model.changes, steps=steps)), ["0", "1", "2"]
    before, after = (
        figures(roads.matrix(changed, nodes, prefer="fastest", depart=depart))
        for depart in ("2024-04-02T08:30", RUSH)
    )
    # Where little time is left, its floor is here a share of the mean, and there of each draw.
    assert after[..., 0] == pytest.approx(routed(changed, nodes, depart=RUSH)[..., 0], rel=0.08)
    assert np.sign(seconds) * np.log(after[0, 1, 0] / before[0, 1, 0]) > 0.3


def test_a_pair_s_times_do_not_depend_on_the_other_places(model, network):
    points = along_streets(network, 150)
    whole = figures(roads.matrix(model, points, depart=RUSH))
    part = roads.matrix(model, points[[140, 3]], points[70:75], depart=RUSH)
    assert figures(part) == pytest.approx(whole[[140, 3], 70:75], rel=1e-5)
    assert not whole[np.diag_indices(150)].any()


def test_two_places_on_a_one_way_street_are_near_one_way_only(ring):
    places = on_ring(p=(0.25, 0), q=(0.75, 0), beside_q=(0.75, 0.01))
    found = figures(roads.matrix(ring, places, prefer="fastest"))
    links = ring.network.link_ids.get_indexer(["ab", "bc", "cd", "da", "ab"])
    paths = whole_paths([links[:1], links])
    paths.weights[[0, 1, -1]] = 0.5, 0.25, 0.25
    exact = np.transpose(ring.timer.trip_times(paths, ring.conditions(None, count=2), 0.9))
    assert found[[0, 1], [1, 0]] == pytest.approx(exact, rel=0.01)
    assert not found[1:, 1:].any()


@pytest.mark.parametrize("prefer", ["usual", "fastest"])
def test_unreachable_pairs_and_lost_places_are_blank_and_named(ring, prefer, caplog):
    places = on_ring(
        p=(0.5, 0), q=(0, 0.5), spur=(1, 2.6), island=(5.5, 0), sea=(3, 9), gap=(np.nan, 0)
    )
    with caplog.at_level(logging.WARNING, "tadoru"):
        found = roads.matrix(ring, places, prefer=prefer)
    expected = np.eye(6, dtype=bool)
    expected[:2, :3] = True
    assert (np.isfinite(figures(found)) == expected[..., None]).all()
    for phrase in ("'sea' is over", "'gap' has no position", "8 of the pairs", "from 'spur' to"):
        assert phrase in "".join(found.notes)
        assert phrase in caplog.text
    assert np.isnan(roads.matrix(ring, ["e"], ["a", "x"], prefer=prefer).estimate).all()


def test_no_route_passes_through_a_zone_or_makes_a_banned_turn():
    ids = ["az", "zc", "ab", "bc", "bd", "dc"]
    links = pd.DataFrame([(k, *k) for k in ids], columns=["link_id", "from", "to"])
    nodes = pd.DataFrame({"node_id": list("abcdz"), "is_zone": [False] * 4 + [True]})
    network = replace(roads.read_network(links, nodes), banned=whole_paths([np.array([2, 3])]))
    model = roads.fit(
        network, pd.DataFrame({"links": ids * 9, "total_s": np.linspace(19, 21, 54)}), effort=1e-6
    )
    for prefer in ("usual", "fastest"):
        found = roads.matrix(model, ["a", "z", "b"], ["z", "c"], prefer=prefer)
        assert np.array_equal(
            (found.estimate / 20).round(), [[1, 3], [0, 1], [np.nan, 1]], equal_nan=True
        )


def test_every_form_of_places_gives_the_same_times(model, town):
    from pyproj import Transformer

    nodes = town.nodes.iloc[[0, 20, 45]]
    points, expected = nodes[["lon", "lat"]].to_numpy(), roads.matrix(model, nodes["node_id"])
    projected = np.transpose(Transformer.from_crs(4326, 32654, always_xy=True).transform(*points.T))
    for places, spelling in (
        ([0, 20, 45], None),
        (nodes, None),
        (points, None),
        (list(map(tuple, points)), None),
        (
            pd.DataFrame({"Stop ID": list("abc"), "Latitude": points[:, 1], "LNG": points[:, 0]}),
            None,
        ),
        (pd.DataFrame({"geometry": [f"POINT ({x} {y})" for x, y in points]}), None),
        (
            pd.DataFrame(points[:, ::-1], columns=["lon", "lat"]),
            roads.Spelling(columns={"places.lon": "lat", "places.lat": "lon"}),
        ),
        (projected, roads.Spelling(crs="EPSG:32654")),
    ):
        found = roads.matrix(model, places, spelling=spelling)
        assert figures(found) == pytest.approx(figures(expected), rel=0.1)


@pytest.mark.parametrize(
    ("places", "phrase"),
    [
        (on_ring(p=(0, 0), q=(1, 0)).assign(place_id="p"), "duplicate place_id 'p'"),
        (
            on_ring(p=(5, 0), q=(6, 0)).rename(columns={"lon": "lat", "lat": "lon"}),
            "places.lon=lat",
        ),
        (on_ring(p=(90, 90)), "none of the places"),
        (on_ring(p=(0, 0))[:0], "has no places"),
        (on_ring(p=(0, 0)).drop(columns="lat"), "no column 'lat'"),
        (pd.DataFrame({"place_id": ["a", "b"]}), "no column 'lon' or 'node_id'"),
        (np.ones((3, 3)), "a row for each"),
        (np.full((5001, 2), 10.0), "limit is 25,000,000 pairs"),
    ],
)
def test_bad_places_are_refused(ring, places, phrase):
    with pytest.raises(InputError, match=phrase):
        roads.matrix(ring, places)


def test_a_last_place_with_no_position_keeps_its_row_and_a_footer_has_none(ring, tmp_path):
    points = on_ring(p=(0.5, 0), q=(np.nan, np.nan))[["lon", "lat"]].to_numpy()
    assert roads.matrix(ring, points).estimate.shape == (2, 2)
    assert roads.matrix(ring, ["a", "b", "a", None]).estimate[0, 2] == 0
    for ids, kept in (("p,q", 2), ("Old Mill,New Mill", 2), ("A B,Total", 1), ("p,By us", 1)):
        file = tmp_path / "places.csv"
        file.write_text("id,lon,lat\n{},10.001,10\n{},,\n".format(*ids.split(",")))
        assert roads.matrix(ring, file).origins.tolist() == ids.split(",")[:kept]


def test_the_command_writes_every_pair_with_its_ids_as_text(ring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roads.save(ring, "m")
    depots = on_ring(**{"007": (0.5, 0), "=1+1": (1, 0.5)})
    depots.to_csv("depots.csv", index=False)
    pd.DataFrame({"node_id": ["d", "x", "nowhere"]}).to_csv("shops.csv", index=False)
    for out in ("m.csv", "m.xlsx"):
        result = CliRunner().invoke(tadoru, f"matrix m depots.csv --to shops.csv --out {out}")
        assert "6 pairs, 4 blank" in result.stdout
        assert "'nowhere', which is no node" in result.stderr
    table = pd.read_csv("m.csv", dtype={"from": str})
    assert list(table) == ["from", "to", *FIGURES]
    assert table["from"].tolist() == ["007"] * 3 + ["'=1+1"] * 3
    assert table["to"].tolist() == ["d", "x", "nowhere"] * 2
    exact = figures(roads.matrix(ring, depots, ["d"]))[:, 0]
    assert table[FIGURES].dropna().to_numpy() == pytest.approx(exact)
    assert pd.read_excel("m.xlsx", dtype=object, engine="openpyxl")["from"][::3].tolist() == [
        "007",
        "=1+1",
    ]
    result = CliRunner().invoke(tadoru, "matrix m depots.csv --to shops.csv --out shops.csv")
    assert "also an input" in str(result.exception)


@pytest.mark.parametrize("dearest", [3.0, 1022.5, 1e12])
def test_a_search_by_buckets_settles_each_node_once_at_its_distance(dearest):
    rng = np.random.default_rng(0)
    network = build_network(300, np.arange(900) // 3, rng.integers(300, size=900))
    costs = rng.choice([0, 1.2, 2.7, dearest], 900)
    buckets, search, order = new_buckets(costs, 1.0), new_search(network), np.empty(300, np.uint32)
    for source in (0, 7):
        exact = distances(network, buckets.costs, source)
        settled = order[: settle_all(network, buckets, source, Run(0, 300), search, order)]
        assert sorted(settled) == np.flatnonzero(exact < np.inf).tolist()
        assert search.tree.distance == pytest.approx(exact, rel=1e-12)


def test_interpolation_is_exact_for_a_trilinear_function():
    def function(points):
        x, y, z = points
        return np.array([x * y * z, x - 2 * y + 3 * z, y * z + 1])

    points = np.random.default_rng(0).uniform(-4, 4, (3, 200)).astype(np.float32)
    with open_workers(2, None, threads=True) as crew:
        assert interpolated(function, points, crew) == pytest.approx(function(points), abs=1e-4)
