"""The map matcher, on made-up grids. A node's id is its column and its row, as in "3,1"."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from ahc003.test_cluster import Cluster
from hypothesis import given, settings
from hypothesis import strategies as st

from tadoru import roads
from tadoru.arrays import offsets_of, whole_paths
from tadoru.errors import InputError
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.shapes import Shapes
from tadoru.roads.trips.clock import to_minutes
from tadoru.roads.trips.matching import match
from tadoru.roads.trips.matching.grid import SPOT, build_grid, segments_of, spots_near
from tadoru.roads.trips.matching.match import default_costs, match_traces
from tadoru.roads.trips.paths import breaks
from tadoru.roads.trips.records import OFF_NETWORK, STANDING, path_sums
from tadoru.roads.trips.traces import NO_NODE, Traces

BLOCK, SIDE, START = 200.0, 8, pd.Timestamp("2024-03-05 08:00:30")
# From the middle of one block to the middle of another, by two turns.
WAY = [(0.5, 1), (4, 1), (4, 5), (6.5, 5)]
WAY_NODES = "0,1 1,1 2,1 3,1 4,1 4,2 4,3 4,4 4,5 5,5 6,5 7,5"
QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def network_of(places, pairs, unit=1.0, **columns):
    """`places` has each node's position in blocks, and a link's id is "from>to"."""
    x, y = np.transpose(list(places.values())) * BLOCK / unit
    links = pd.DataFrame(pairs, columns=["from", "to"])
    links["length_m"] = [BLOCK * np.hypot(*np.subtract(places[a], places[b])) for a, b in pairs]
    links = links.assign(**{"link_id": links["from"] + ">" + links["to"], **columns})
    return roads.read_network(links, pd.DataFrame({"node_id": list(places), "x": x, "y": y}))


def grid_of(both_ways=True, without=(), **options):
    places = {f"{x},{y}": (x, y) for x, y in product(range(SIDE), repeat=2)}
    onward = [
        (name, f"{x + dx},{y + dy}")
        for name, (x, y) in places.items()
        for dx, dy in np.eye(2, dtype=int)
    ]
    pairs = onward + [(b, a) for a, b in onward] * both_ways
    kept = [(a, b) for a, b in pairs if {a, b} <= places.keys() and f"{a}>{b}" not in without]
    return network_of(places, kept, **options)


GRID, UNDIRECTED = grid_of(), grid_of(both_ways=False, directed=False)


def drive(way, every=5.0, speed=10.0, noise=0.0, seed=0):
    """Seconds and points. `way` has positions in blocks, with any seconds of waiting between."""
    times, places = [0.0], [next(part for part in way if isinstance(part, tuple))]
    for part in way:
        is_place = isinstance(part, tuple)
        metres = BLOCK * np.hypot(*np.subtract(part, places[-1])) if is_place else 0
        times.append(times[-1] + (metres / speed if is_place else part))
        places.append(part if is_place else places[-1])
    seconds = np.append(np.arange(0, times[-1] - 1e-6, every), times[-1])
    points = np.column_stack([np.interp(seconds, times, axis) for axis in np.transpose(places)])
    return seconds, np.random.default_rng(seed).normal(BLOCK * points, noise)


def traces_of(*runs, nodes=None, are_end_points=False):
    count, (seconds, points) = len(runs), map(np.concatenate, zip(*runs, strict=True))
    return Traces(
        ids=pd.Index([f"t{k}" for k in range(count)]),
        offsets=offsets_of(np.array([len(run[0]) for run in runs])),
        points=points,
        nodes=np.full(len(points), NO_NODE) if nodes is None else nodes,
        seconds=seconds,
        starts=pd.Series([START] * count),
        metres=1000.0 + np.arange(count),
        journeys=np.arange(count),
        groups={"driver": pd.Series([f"d{k}" for k in range(count)])},
        are_end_points=are_end_points,
    )


def matched(*runs, network=GRID, **options):
    return match_traces(network, traces_of(*runs), **options)


def end_points(network, *pairs):
    """Each end is a position in blocks, or a node's id."""
    ends = [end for pair in pairs for end in pair]
    nodes = [network.node_number(end) if isinstance(end, str) else NO_NODE for end in ends]
    points = BLOCK * np.array([(np.nan,) * 2 if isinstance(end, str) else end for end in ends])
    runs = [(np.array([0.0, 100]), pair) for pair in points.reshape(-1, 2, 2)]
    return traces_of(*runs, nodes=np.array(nodes), are_end_points=True)


def links_of(found, trip=0, network=GRID):
    return network.link_ids[found.trips.paths.row(trip)].tolist()


def through(nodes):
    return [f"{a}>{b}" for a, b in pairwise(nodes.split())]


def reasons(found):
    return found.problems.table(found.ids).set_index("trip_id")["reason"].to_dict()


def assert_is_the_way(found, network=GRID):
    assert len(found.trips) == 1
    assert links_of(found, 0, network) == through(WAY_NODES)


def assert_sound(found, network):
    trips, pieces = found.trips, found.pieces
    assert found.ids.is_unique
    assert found.ids[found.problems.others(len(found.ids))].tolist() == trips.ids.tolist()
    if not len(trips):
        return
    for paths in (trips.paths, pieces.paths):
        assert (breaks(paths, network.ends, network.directed, network.zones) < 0).all()
        assert ((paths.weights > 0) & (paths.weights <= 1)).all()
        assert np.diff(paths.offsets).min() > 0
    assert (pieces.totals > 0).all()
    assert (pieces.by_journey(pieces.totals) <= trips.by_journey(trips.totals) + 1e-6).all()
    whole, parts = (
        each.by_journey(path_sums(each.paths, network.sizes)) for each in (trips, pieces)
    )
    assert (parts <= whole + 0.01).all()
    is_timed = np.isclose(pieces.by_journey(pieces.totals), trips.by_journey(trips.totals))
    assert parts[is_timed] == pytest.approx(whole[is_timed], abs=0.01)


def test_a_trip_has_its_fractions_times_and_groups():
    found = matched(drive(WAY))
    assert_is_the_way(found)
    trips = found.trips
    assert trips.paths.weights == pytest.approx([0.5, *[1] * 9, 0.5])
    assert (trips.ids[0], trips.totals[0], trips.metres[0]) == ("t0", 200, 1000)
    assert (found.starts[0], trips.minutes[0]) == (START, to_minutes(found.starts)[0])
    assert trips.groups["driver"].tolist() == ["d0"]
    assert not trips.is_open[0] and not found.notes


def test_pieces_are_a_minute_long_and_say_where_the_vehicle_was():
    pieces = matched(drive(WAY, every=20)).pieces
    assert pieces.totals.tolist() == [60, 60, 80]
    assert path_sums(pieces.paths, GRID.sizes) == pytest.approx([600, 600, 800])
    assert np.diff(pieces.minutes).tolist() == [1, 1]
    assert not pieces.is_open.any() and np.isnan(pieces.metres).all()


def test_a_piece_of_standing_is_merged_and_an_unseen_one_is_open():
    found = matched(drive([(0.5, 1), (3.5, 1), 60, (3.58, 1), 58.4, (6.58, 1)], every=60))
    assert found.pieces.totals.tolist() == [60, 180]
    assert found.pieces.is_open.tolist() == [True, False]


@pytest.mark.parametrize(
    ("every", "speed", "noise"),
    [(1, 10, 3), (1, 10, 30), (2, 10, 50), (5, 25, 10), (30, 10, 10), (1, 1.3, 8), (10, 5, 15)],
)
def test_the_way_is_found_at_any_speed_and_noise(every, speed, noise):
    found = matched(*(drive(WAY, every, speed, noise, seed) for seed in range(10)))
    assert len(found.trips) == 10
    inner = " ".join(through(WAY_NODES)[1:-1])
    assert sum(inner in " ".join(links_of(found, trip)) for trip in range(10)) >= 9
    assert path_sums(found.trips.paths, GRID.sizes).mean() == pytest.approx(2000, abs=20 + noise)


def test_a_noisy_device_is_matched_among_good_ones():
    found = matched(*(drive(WAY, 2, noise=45 if seed == 9 else 3, seed=seed) for seed in range(10)))
    assert len(found.trips) == 10
    assert " ".join(through(WAY_NODES)[1:-1]) in " ".join(links_of(found, 9))


@pytest.mark.parametrize(
    ("every", "wild", "jump"),
    [(1, [50], 90), (1, range(60, 66), 600), (1, [0, 200], 5000), (10, [3], 400), (30, [1], 1000)],
)
def test_wild_fixes_are_skipped(every, wild, jump):
    seconds, points = drive(WAY, every, noise=3)
    points[wild, 1] += jump
    assert_is_the_way(matched((seconds, points)))


def test_a_gap_is_bridged_by_an_open_piece():
    seconds, points = drive([(0.5, 1), (7, 1), (7, 6.5)], 1, noise=3)
    seen = (seconds < 40) | (seconds > 120)
    found = matched((seconds[seen], points[seen]))
    assert found.trips.totals.tolist() == [240]
    assert found.pieces.is_open.tolist()[:3] == [False, True, False]


@pytest.mark.parametrize(("speed", "gap"), [(10, 2), (10, 500), (10, 5000), (1.3, 60)])
def test_a_jump_or_a_long_silence_is_not_bridged(speed, gap):
    first, second = (drive([(0.5, row), (3.5, row)], 2, speed) for row in (1, 4))
    seconds = np.append(first[0], first[0][-1] + gap + second[0])
    found = matched((seconds, np.vstack([first[1], second[1]])))
    assert found.trips.ids.tolist() == ["t0/1", "t0/2"]
    assert links_of(found, 1) == through("0,4 1,4 2,4 3,4 4,4")


@pytest.mark.parametrize("seed", range(5))
def test_a_short_stop_with_drift_adds_no_loop(seed):
    seconds, points = drive([*WAY[:2], (4, 2.05), 80, *WAY[2:]], 1, noise=6, seed=seed)
    drift = np.random.default_rng(seed).normal(0, 20, 2)
    points += np.exp(-(((seconds - 130) / 20) ** 2))[:, None] * drift
    found = matched((seconds, points))
    assert_is_the_way(found)
    assert found.trips.totals[0] == 280


@pytest.mark.parametrize("every", [1, 20])
def test_a_day_is_cut_at_long_stops_and_its_ends_are_trimmed(every):
    day = [100, *WAY, 3600, (6, 5), (6, 2.5), 400, (6, 0), (5.5, 0), 200]
    found = matched(drive(WAY), drive(day, every, noise=4), drive([(2.5, 2), 900], every, noise=15))
    assert found.ids.tolist() == ["t0", "t1/1", "t1/2", "t1/3", "t2"]
    assert reasons(found) == {"t2": STANDING}
    assert found.traces.tolist() == [0, 1, 1, 1]
    assert found.trips.totals == pytest.approx([200, 200, 60, 60], abs=5)
    since = (found.starts - START).dt.total_seconds().tolist()
    assert since == pytest.approx([0, 100, 3900, 4360], abs=5)
    assert found.trips.groups["driver"].tolist() == ["d0", "d1", "d1", "d1"]
    assert np.isnan(found.trips.metres).tolist() == [False, True, True, True]
    assert_sound(found, GRID)


@pytest.mark.parametrize("every", [2, 10, 30, 60])
def test_standing_next_to_a_fix_at_rest_is_not_taken_for_driving(every):
    """The vehicle sets off, and stops, at any time between two fixes."""
    found = matched(
        *(drive([600 + k * every / 10, *WAY, 600], every, noise=3, seed=k) for k in range(10))
    )
    assert found.trips.totals == pytest.approx([200] * 10, abs=6)
    speeds = path_sums(found.pieces.paths, GRID.sizes) / found.pieces.totals
    assert speeds == pytest.approx(10, rel=0.05)


def test_a_hop_with_one_fix_in_motion_is_left_out():
    found = matched(drive([600, *WAY, 600], 150))
    assert (len(found.trips), reasons(found)) == (0, {"t0": STANDING})


def calling(seconds, every, seed=0):
    return drive(
        [*WAY, seconds, (6, 5), (6, 1), (2.5, 1), seconds, (0, 1), (0, 6.5)], every, 10, 3, seed
    )


@pytest.mark.parametrize("every", [1, 10, 60])
def test_calls_of_a_few_minutes_end_trips(every):
    found = matched(*(calling(125 + 12 * k, every, k) for k in range(10)))
    assert len(found.trips) == 30
    assert path_sums(found.pieces.paths, GRID.sizes).sum() / found.pieces.totals.sum() > 9


@pytest.mark.parametrize("every", [1, 10, 60])
def test_red_lights_do_not(every):
    assert len(matched(*(calling(55 + 5 * k, every, k) for k in range(10))).trips) == 10


def test_a_creeping_queue_does_not_either():
    creep = [part for k in range(1, 6) for part in (25, (4, 2 + 0.07 * k))]
    assert_is_the_way(matched(drive([*WAY[:2], (4, 2), *creep, *WAY[2:]], 2, noise=2)))


def test_the_length_of_a_stop_can_be_given_and_much_halting_is_noted():
    traces = traces_of(drive([(0.5, 1), (3.5, 1), 90, (6.5, 1)]), calling(200, 5))
    found = [match_traces(GRID, replace(traces, stop_s=given)) for given in (40.0, None, 250.0)]
    assert [len(each.trips) for each in found] == [5, 4, 2]
    assert ["--stop 40" in " ".join(each.notes) for each in found] == [False, False, True]


def test_silences_end_trips_even_where_they_are_half_the_steps():
    seconds = np.cumsum([0, *[60, 700] * 3, 60.0])
    points = BLOCK * np.array(
        [(0.5, 1), *[(3.5, 1)] * 2, *[(6.5, 1)] * 2, *[(7, 3.5)] * 2, (7, 6.5)]
    )
    assert matched((seconds, points)).trips.totals.tolist() == [60] * 4


def test_the_name_of_a_part_is_never_another_trace_s():
    traces = traces_of(drive([*WAY, 600, (6.5, 5), (3.5, 5)]), drive(WAY))
    found = match_traces(GRID, replace(traces, ids=pd.Index(["a", "a/1"])))
    assert len(set(found.ids)) == 3


@pytest.mark.parametrize("network", [GRID, UNDIRECTED])
def test_a_real_u_turn_is_kept(network):
    found = matched(drive([(0.5, 1), (3, 1), (1.5, 1)], noise=4), network=network)
    back = through("3,1 2,1 1,1") if network is GRID else ["2,1>3,1", "1,1>2,1"]
    assert links_of(found, 0, network) == through("0,1 1,1 2,1 3,1") + back


def test_a_stretch_off_the_network_splits_the_trace_and_is_counted():
    way = [(0, 3.5), (0, 1), (-3, 1), (-3, 5), (0, 5), (2.5, 5)]
    found = matched(drive(way, 2, noise=3), drive([(-5, 0), (-5, 5)]))
    assert links_of(found, 0) == through("0,4 0,3 0,2 0,1")
    assert links_of(found, 1) == through("0,5 1,5 2,5 3,5")
    assert found.trips.totals == pytest.approx([50, 50], abs=6)
    assert reasons(found) == {"t1": OFF_NETWORK}
    assert "1 of 2 logs left the network" in found.notes[-1]


def test_a_missing_link_is_not_made_up_for_by_a_detour():
    network = grid_of(without=["3,1>4,1", "4,1>3,1"])
    found = matched(drive([(0.5, 1), (6.5, 1)], 1, noise=3), network=network)
    paths = [links_of(found, trip, network) for trip in range(len(found.trips))]
    assert paths == [through("0,1 1,1 2,1 3,1"), through("4,1 5,1 6,1 7,1")]


@pytest.mark.parametrize("banned", ["3,1 4,1 4,2", "2,1 3,1 4,1 4,2"])
def test_fixes_overrule_a_turn_restriction_and_end_points_do_not(banned):
    network = replace(GRID, banned=whole_paths([GRID.link_ids.get_indexer(through(banned))]))
    assert_is_the_way(matched(drive(WAY, noise=3), network=network))
    traces = end_points(GRID, ((2.5, 1), (4, 1.5)))
    assert links_of(match_traces(GRID, traces)) == through("2,1 3,1 4,1 4,2")
    assert len(links_of(match_traces(network, traces))) > 3


def test_costs_choose_the_way_between_distant_fixes():
    links, turns = default_costs(Movements(GRID))
    run = np.array([0.0, 100]), BLOCK * np.array([(0.5, 1), (3.5, 3)])
    for column in (1, 2, 3):
        cheap = through(f"{column},1 {column},2 {column},3")
        costs = 1e-3 * np.where(GRID.link_ids.isin(cheap), links / 2, links), 1e-3 * turns
        assert set(cheap) <= set(links_of(matched(run, costs=costs)))
    with pytest.raises(InputError, match="negative"):
        matched(run, costs=(-links, turns))


def test_default_costs_rise_with_the_angle_of_a_turn():
    movements = Movements(GRID)
    link, *onto = GRID.link_ids.get_indexer(["1,1>2,1", "2,1>3,1", "2,1>2,2", "2,1>1,1"])
    straight, left, back = default_costs(movements)[1][movements.numbers([link] * 3, onto)]
    assert 0 == straight < left < back


@pytest.mark.parametrize(("unit", "length_m"), [(0.3048, BLOCK), (1000, BLOCK), (1, np.nan)])
def test_planar_coordinates_may_have_any_unit(unit, length_m):
    seconds, points = drive(WAY, noise=10)
    network = grid_of(unit=unit, length_m=length_m)
    assert_is_the_way(matched((seconds, points / unit), network=network))


def test_geometry_tells_parallel_links_apart_and_follows_a_loop():
    places = {"a": (0, 0), "b": (2, 0), "c": (4, 0), "d": (6, 0)}
    pairs = [("a", "b"), ("b", "c"), ("b", "c"), ("c", "c"), ("c", "d")]
    names = ["in", "straight", "hairpin", "loop", "out"]
    hairpin = [(2, 0), (2.9, 0.3), (2.9, 2), (3.1, 2), (3.1, 0.3), (4, 0)]
    loop = [(4, 0), (4, -1), (5, -1), (4, 0)]
    network = network_of(places, pairs, link_id=names, length_m=400)
    shapes = Shapes(np.array([0, 0, 0, 6, 10, 10]), BLOCK * np.array(hairpin + loop))
    network = replace(network, shapes=shapes)
    found = matched(drive([(1, 0), *hairpin, *loop, (5, 0)], 2, noise=8), network=network)
    assert links_of(found, 0, network) == ["in", "hairpin", "loop", "out"]
    found = matched(drive([(1, 0), *hairpin[:3], (3, 2)]), network=network)
    assert found.trips.paths.weights == pytest.approx([0.5, 0.5])


def test_a_road_with_no_geometry_may_wind_as_far_as_its_length_allows():
    places = {"a": (0, 0), "b": (2, 0), "c": (7, 0), "d": (9, 0)}
    network = network_of(places, list(pairwise("abcd")), length_m=[400, 1150, 400])
    found = matched(drive([(1, 0), (2, 0), (3, 1), (6, 1), (7, 0), (8, 0)]), network=network)
    assert found.trips.totals == pytest.approx([156.6], abs=0.1)


def test_end_points_take_the_side_of_the_street_that_leads_there():
    traces = end_points(
        GRID, ((1.25, 1.02), (3.5, 0.98)), ((3.5, 1), (1.25, 1)), ((2.2, 3), (2.7, 3))
    )
    found = match_traces(GRID, replace(traces, journeys=np.array([0, 1, 1])))
    trips = found.trips
    assert [links_of(found, 0), links_of(found, 1)] == [
        through("1,1 2,1 3,1 4,1"),
        through("4,1 3,1 2,1 1,1"),
    ]
    assert trips.paths.weights == pytest.approx([0.75, 1, 0.5, 0.5, 1, 0.75, 0.5])
    assert trips.is_open.all() and found.pieces is trips
    assert (trips.metres.tolist(), trips.journeys.tolist()) == ([1000, 1001, 1002], [0, 1, 1])


def test_end_points_that_cannot_be_used_say_why():
    network = grid_of(both_ways=False)
    pairs = [((1, -1.5), (3, 3)), ((1, 1), (1e30, 3)), ((3.5, 3), (1.5, 1)), ((2.5, 2), (2.51, 2))]
    found = match_traces(network, end_points(network, *pairs, ("1,1", "1,1"), ((1.5, -0.6), "3,3")))
    assert list(reasons(found).values()) == [OFF_NETWORK] * 3 + [STANDING] * 2
    assert found.trips.ids.tolist() == ["t5"]


def test_an_end_passes_over_an_islet_for_the_network_at_large():
    places = {f"{k}": (k, 0) for k in range(12)} | {"p": (2, 0.5), "q": (3, 0.5)}
    pairs = [*pairwise(list(places)[:12]), ("p", "q")]
    network = network_of(places, pairs, directed=False)
    found = match_traces(network, end_points(network, ((2.5, 0.5), (4.5, 0))))
    assert links_of(found, 0, network) == through("2 3 4 5")


def test_nodes_need_no_coordinates_and_points_do():
    links = pd.DataFrame({"link_id": [*"xyz"], "from": [*"abc"], "to": [*"bcd"], "directed": False})
    network = roads.read_network(links)
    found = match_traces(network, end_points(network, ("d", "b")))
    assert links_of(found, 0, network) == ["z", "y"]
    assert found.trips.paths.weights.tolist() == [1, 1]
    with pytest.raises(InputError, match="no coordinates"):
        matched(drive(WAY), network=network)


def test_a_trip_may_end_at_a_zone_but_not_pass_through_it():
    network = replace(GRID, zones=np.asarray(GRID.node_ids == "2,1"))
    found = match_traces(
        network, end_points(network, ("1,1", "3,1"), ("1,1", "2,1"), ("2,1", "3,1"))
    )
    assert np.diff(found.trips.paths.offsets).tolist() == [4, 1, 1]


def assert_same(one, other):
    assert one.ids.equals(other.ids)
    for ours, theirs in zip(one.pieces.paths, other.pieces.paths, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_threads_batches_and_a_cluster_give_one_result(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    fixes = traces_of(*(drive(WAY, 20, noise=10 + seed, seed=seed) for seed in range(30)))
    ends = end_points(GRID, *rng.uniform(0, SIDE, (30, 2, 2)))
    alone = [match_traces(GRID, traces, workers=1) for traces in (fixes, ends)]
    monkeypatch.setattr(match, "_BATCH_FIXES", 50)
    monkeypatch.setattr(match, "_BATCH_TRIPS", 7)
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path)
        cluster.add_workers(1)
        for traces, expected in zip((fixes, ends), alone, strict=True):
            assert_same(match_traces(GRID, traces, workers=3), expected)
            assert_same(match_traces(GRID, traces, scheduler=cluster.address), expected)


@QUICK
@given(st.integers(0, 10**6), st.sampled_from([0.0, 150.0]))
def test_the_grid_finds_every_link_within_the_radius_once(seed, bulge):
    rng = np.random.default_rng(seed)
    points = 40.0 * rng.integers(-12, 12, (60, 2))  # so that many lie along the edges of cells
    segments, _ = segments_of(np.arange(0, 61, 2), points)
    segments["bulge"] = bulge
    fix, radius, spots = rng.uniform(-500, 500, 2), rng.uniform(10, 200), np.empty(99, SPOT)
    count = spots_near(build_grid(segments), *fix, radius, spots)
    start, step = (segments[x] + 1j * segments[y] for x, y in (("x", "y"), ("dx", "dy")))
    distances = abs(start + ((complex(*fix) - start) / step).real.clip(0, 1) * step - complex(*fix))
    distances = np.maximum(distances - bulge, distances / 10)
    assert np.sqrt(spots["squared"][:count]) == pytest.approx(
        np.sort(distances[distances <= radius])
    )


def tangle(rng):
    """With loops, parallel and undirected links, zones, and coinciding or unplaced nodes."""
    places = {f"n{k}": tuple(rng.integers(0, 4, 2)) for k in range(12)}
    pairs = [tuple(pair) for pair in rng.choice(list(places), (30, 2))]
    network = network_of(places, pairs, link_id=range(30), directed=rng.random(30) < 0.5)
    points = np.where(rng.random((len(network.points), 1)) < 0.1, np.nan, network.points)
    return replace(network, points=points, zones=rng.random(len(points)) < 0.1)


@QUICK
@given(st.integers(0, 10**6), st.sampled_from([1, 10, 100]), st.sampled_from([5, 50, 300]))
def test_any_fixes_give_unbroken_paths_and_pieces_that_add_up(seed, every, stride):
    rng = np.random.default_rng(seed)
    network, runs = (GRID, UNDIRECTED, tangle(rng))[seed % 3], []
    for count in rng.integers(1, 150, 4):
        seconds = np.cumsum(every * rng.lognormal(0, 1, count))
        walk = np.cumsum(stride * rng.standard_t(2, (count, 2)), axis=0)
        runs.append((seconds - seconds[0], abs((walk + 300) % 1600 - 800)))
    assert_sound(matched(*runs, network=network), network)


@QUICK
@given(st.integers(0, 10**6))
def test_any_end_points_give_unbroken_paths_and_nodes_the_cheapest(seed):
    rng = np.random.default_rng(seed)
    network = tangle(rng)
    assert_sound(match_traces(network, end_points(network, *rng.uniform(0, 3, (9, 2, 2)))), network)
    movements, pairs = Movements(network), rng.integers(len(network.node_ids), size=(9, 2))
    costs = rng.uniform(1, 9, network.links), np.zeros(len(movements))
    traces = end_points(network, *network.node_names[pairs])
    found, routes = (
        match_traces(network, traces, costs=costs),
        movements.router(*costs).routes(*pairs.T),
    )
    assert found.traces.tolist() == np.flatnonzero(np.diff(routes.offsets)).tolist()
    for trip, trace in enumerate(found.traces):
        least = costs[0][routes.row(trace)].sum()
        assert costs[0][found.trips.paths.row(trip)].sum() == pytest.approx(least, rel=1e-4)
