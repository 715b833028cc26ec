"""What a fitted model says, against the truth of made-up networks."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import MOST_STANDARD_ERRORS

from tadoru import InputError, roads


def near_nine_tenths(inside):
    return abs(np.mean(inside) - 0.9) < MOST_STANDARD_ERRORS * np.sqrt(0.09 / len(inside))


def widths(table):
    return np.log(table["high"] / table["low"]).to_numpy()


def test_trips_are_predicted_near_the_noise_and_covered(model, held_out):
    found = roads.evaluate(model, held_out)
    assert roads.convergence(model).converged
    assert found.scores.loc["model", "error"] < 0.65 * found.scores.loc["baseline", "error"]
    trips = found.trips
    assert near_nine_tenths(trips["total_s"].between(trips["low"], trips["high"]))


def test_link_intervals_are_calibrated_and_half_as_wide_ones_are_not(model, town):
    links = roads.link_times(model)
    estimate, low, high = (links[name].to_numpy() for name in ("estimate", "low", "high"))
    assert near_nine_tenths((low < town.truth) & (town.truth < high))
    assert not near_nine_tenths(
        (low + estimate < 2 * town.truth) & (2 * town.truth < high + estimate)
    )
    by_length = town.links["length_m"] * town.truth.sum() / town.links["length_m"].sum()
    assert np.abs(estimate - town.truth).mean() < 0.7 * np.abs(by_length - town.truth).mean()


def test_rush_hour_is_slower_and_no_link_is_ever_free(model):
    rush, noon, night = (roads.link_times(model, at=at) for at in ("08:00", "12:30", "03:00"))
    assert 1.2 < rush["estimate"].sum() / noon["estimate"].sum() < 1.55
    assert min(table["low"].min() for table in (rush, noon, night)) > 0


def test_an_unseen_date_or_no_time_widens_the_interval(model, held_out):
    seen = held_out[:300]
    later = seen.assign(start_time=pd.to_datetime(seen["start_time"]) + pd.Timedelta(weeks=52))
    tables = [roads.predict(model, t) for t in (seen, later, seen.drop(columns="start_time"))]
    assert np.all(np.diff([widths(table).mean() for table in tables]) > 0.003)
    assert tables[2]["estimate"].sum() == pytest.approx(tables[0]["estimate"].sum(), rel=0.04)


def test_a_prediction_does_not_depend_on_the_other_trips(model, held_out):
    trips = held_out[:5].drop(columns="total_s")
    trips.loc[trips.index[1], "links"] = "nowhere"
    table = roads.predict(model, trips)
    assert table["problem"].tolist() == ["", "unknown link", "", "", ""]
    assert table["estimate"].isna().tolist() == [False, True, False, False, False]
    assert roads.predict(model, trips[3:4])["high"][0] == pytest.approx(table["high"][3], rel=1e-5)


@pytest.mark.parametrize("added", [30, 400])
@pytest.mark.slow
def test_an_update_agrees_with_a_fresh_fit(model, town, network, added):
    count = len(model.trips)
    more = town.trips[count : count + added]
    # On a new date, and slower, so that a model which ignored them would be far out.
    usual = [town.truth[np.array(path.split(), int)].sum() for path in more["links"]]
    totals = 1.2 * np.random.default_rng(1).lognormal(np.log(usual), 0.12)
    more = more.assign(start_time="2024-06-04T12:30", total_s=totals)
    fresh = roads.fit(network, pd.concat([town.trips[:count], more]), workers=1)
    probes = pd.concat([more[:30], town.trips[-100:]])
    updated = roads.update(model, more, full=True)
    old, new, truth = (roads.predict(m, probes) for m in (model, updated, fresh))
    assert np.abs(np.log(old["estimate"] / truth["estimate"]))[:30].mean() > 0.1
    assert np.abs(np.log(new["estimate"] / truth["estimate"]))[:30].mean() < 0.02
    # Two fresh fits with different seeds are about 0.018 apart.
    assert np.abs(np.log(new["estimate"] / truth["estimate"])).mean() < 0.025
    assert widths(new).mean() == pytest.approx(widths(truth).mean(), rel=0.06)


def test_the_same_trips_cannot_be_added_twice(model, town):
    with pytest.raises(InputError, match="3 of these trips are duplicates"):
        roads.update(model, town.trips[:3])


def test_a_short_run_is_reported_and_workers_change_nothing(town, network):
    one, two = (roads.fit(network, town.trips, effort=1e-3, workers=n) for n in (1, 2))
    assert np.array_equal(one.posterior.codes, two.posterior.codes)
    assert "NOT CONVERGED" in str(roads.convergence(one))


def computer_network(seed):
    """A model from ids, paths and totals alone; the true delays in seconds; and the paths."""
    rng = np.random.default_rng(seed)
    delays = rng.lognormal(1, 0.8, 40)
    paths = [rng.choice(37, rng.integers(2, 6), replace=False) for _ in range(300)]
    paths = [np.append(path, [37, 37]) if 36 in path else path for path in paths]
    totals = [delays[path].sum() * rng.lognormal(0, 0.03) for path in paths]
    trips = pd.DataFrame({"trip_id": range(300), "total_ms": totals, "links": paths})
    return roads.fit(pd.DataFrame({"link_id": range(40)}), trips, workers=1), delays / 1000, paths


def test_delays_on_a_computer_network_are_found_or_flagged():
    model, delays, paths = computer_network(1)
    links = roads.link_times(model)
    assert links["flag"].tolist() == [""] * 36 + ["inseparable"] * 2 + ["unseen"] * 2
    assert links["same_trips_as"][36:38].tolist() == ["37", "36"]
    assert links["trips"][37] == sum(37 in path for path in paths)
    assert np.median(np.abs(links["estimate"] / delays - 1)[:36]) < 0.05
    assert widths(links)[36:].min() > 3 * np.median(widths(links))


@pytest.mark.slow
def test_90_per_cent_intervals_cover_nine_delays_in_ten_and_80_per_cent_ones_do_not():
    """It takes this many networks to tell 90% from 86%."""
    networks = [computer_network(seed) for seed in range(40)]

    def inside(interval):
        tables = pd.concat(roads.link_times(model, interval=interval) for model, _, _ in networks)
        truth = np.concatenate([delays for _, delays, _ in networks])
        return (tables["low"] < truth) & (truth < tables["high"])

    assert near_nine_tenths(inside(0.9))
    assert not near_nine_tenths(inside(0.8))


def test_wild_totals_hardly_move_the_fit(model, town, network, held_out):
    trips = town.trips[: len(model.trips)].copy()
    trips.loc[::30, "total_s"] *= 6
    spoilt = roads.evaluate(roads.fit(network, trips, workers=1), held_out).scores
    assert (
        spoilt["error"]["model"] < 1.08 * roads.evaluate(model, held_out).scores["error"]["model"]
    )


def test_a_route_is_shortest_and_its_eta_is_the_prediction(model, town):
    times = roads.link_times(model, at="08:00").set_index("link_id")["estimate"]
    graph = nx.from_pandas_edgelist(
        town.links.assign(weight=times.to_numpy()), "from", "to", "weight", nx.DiGraph
    )
    found = roads.route(model, 0, "63", depart="2024-04-02 08:00")
    assert times[found.links].sum() == pytest.approx(nx.dijkstra_path_length(graph, "0", "63"))
    assert town.links.set_index("link_id")["to"][found.links].tolist() == found.nodes[1:]
    trip = pd.DataFrame({"trip_id": [1], "start_time": "2024-04-02T08:00", "links": [found.links]})
    eta = roads.predict(model, trip).loc[0, ["estimate", "low", "high"]].tolist()
    assert [found.estimate, found.low, found.high] == pytest.approx(eta, rel=1e-5)
    start, end = town.nodes[["lon", "lat"]].to_numpy()[[0, 63]] + 1e-4
    assert roads.route(model, start, "{},{}".format(*end), depart="08:00").links == found.links
    assert all(roads.route(model, 0, 63, depart="08:00").links == found.links for _ in range(25))
    assert roads.route(model, 5, 5).nodes == ["5"]


def test_the_reliable_route_avoids_a_link_that_was_never_seen():
    rng = np.random.default_rng(1)
    names = ["known", "short cut", *map(str, range(20))]
    links = pd.DataFrame({"link_id": names, "from": ["A", "A", *["C"] * 20], "to": "B"})
    costs = dict(zip(names, [13, 0, *np.geomspace(3, 25, 20)], strict=True))
    used = [name for name in names if name != "short cut"] * 8
    totals = [costs[name] * rng.lognormal(0, 0.05) for name in used]
    trips = pd.DataFrame({"trip_id": range(len(used)), "total_s": totals, "links": used})
    model = roads.fit(links, trips, workers=1)
    assert roads.route(model, "A", "B").links == ["short cut"]
    assert roads.route(model, "A", "B", prefer="reliable").links == ["known"]
    with pytest.raises(InputError, match="node 'A' cannot be reached from node 'B'"):
        roads.route(model, "B", "A")


@pytest.mark.parametrize(
    ("ends", "options", "message"),
    [
        (("0", "x"), {}, "no node 'x'"),
        (("0", "35.65,139.70"), {}, "lon,lat"),
        (("0", "nan,1"), {}, "lon,lat"),
        (("0", "1"), {"depart": "soon"}, "not a time"),
        (("0", "1"), {"depart": "2024-13-01T08:00"}, "not a time"),
        (("0", "1"), {"interval": 90}, "between 0 and 1"),
    ],
)
def test_a_bad_request_for_a_route_is_refused(model, ends, options, message):
    with pytest.raises(InputError, match=message):
        roads.route(model, *ends, **options)


def test_geojson_has_longitude_first(model, town, tmp_path):
    roads.write_links(model, tmp_path / "links.geojson")
    feature = json.loads((tmp_path / "links.geojson").read_text())["features"][0]
    assert feature["geometry"]["coordinates"][0] == town.nodes.loc[0, ["lon", "lat"]].tolist()
    assert feature["properties"]["link_id"] == "0"


@pytest.mark.parametrize("strategy", ["lcb", "thompson"])
def test_exploring_finds_a_cheap_link_that_greed_never_tries(strategy):
    names = ["usual", "hidden", *map(str, range(10))]
    links = pd.DataFrame({"link_id": names, "from": "A", "to": ["B", "B", *["C"] * 10]})
    costs = dict(zip(names, [9.5, 5, *np.geomspace(4, 20, 10)], strict=True))

    def last_choice(strategy):
        rng = np.random.default_rng(1)
        learner = roads.RouteLearner(links, prior=[1, 1.1, *[1] * 10], strategy=strategy)
        for name in ["usual", *names[2:]] * 3:
            learner.observe([name], costs[name] * rng.lognormal(0, 0.05))
        for _ in range(20):
            route = learner.propose("A", "B")
            learner.observe(route, costs[route.links[0]] * rng.lognormal(0, 0.05))
        return route.links, learner.costs()["estimate"][0]

    assert last_choice("greedy")[0] == ["usual"]
    assert last_choice(strategy) == (["hidden"], pytest.approx(9.5, rel=0.1))


@pytest.mark.parametrize(("slow_ms", "over_it"), [(100, 12), (600, 100), (2000, 40)])
def test_one_very_slow_link_is_found_by_a_fit_and_by_an_update(slow_ms, over_it, tmp_path):
    rng = np.random.default_rng(1)
    truth, ids = np.append(rng.uniform(4, 6, 30), slow_ms), np.arange(31).astype(str)
    paths = [rng.choice(30, 4, replace=False) for _ in range(800)]
    paths[-over_it:] = [np.append(path, 30) for path in paths[-over_it:]]
    totals = [truth[path].sum() * rng.lognormal(0, 0.02) for path in paths]
    trips = pd.DataFrame(
        {"trip_id": range(800), "total_ms": totals, "links": [ids[p] for p in paths]}
    )
    links = pd.DataFrame({"link_id": ids})
    roads.save(roads.update(roads.fit(links, trips[:-over_it]), trips[-over_it:]), tmp_path / "m")
    for model in roads.fit(links, trips), roads.load(tmp_path / "m"):
        found = roads.link_times(model, interval=0.99)
        assert 1000 * found["estimate"][30] == pytest.approx(slow_ms, rel=0.02)
        assert ((found["low"] < truth / 1000) & (truth / 1000 < found["high"])).mean() > 0.9


def test_times_with_a_zone_never_meet_a_model_without_one_unless_it_is_named(model, held_out):
    local = held_out[:20]
    in_utc = pd.to_datetime(local["start_time"]) - pd.Timedelta(hours=9)
    zoned = local.assign(start_time=in_utc.dt.strftime("%Y-%m-%dT%H:%M:%S,000Z"))
    tokyo = roads.Spelling(timezone="Asia/Tokyo")
    assert roads.predict(model, zoned, spelling=tokyo).equals(roads.predict(model, local))
    for trips in zoned, roads.read_trips(zoned, model.network):
        with pytest.raises(InputError, match="--timezone"):
            roads.predict(model, trips)
    with pytest.raises(InputError, match="as a local time"):
        roads.route(model, "0", "9", depart="2024-04-09T23:30Z")
    with pytest.raises(InputError, match="not a time zone"):
        roads.predict(model, local, spelling=roads.Spelling(timezone="Asia/Tokio"))
    newer = roads.update(model, roads.read_trips(zoned[:2], model.network, tokyo))
    assert roads.update(newer, roads.read_trips(local[2:4], model.network)).timezone == "Asia/Tokyo"
    with pytest.raises(InputError, match="keeps time in Asia/Tokyo"):
        roads.predict(newer, local, spelling=roads.Spelling(timezone="UTC"))


def test_a_learner_s_prior_may_be_by_link_id():
    links = pd.DataFrame({"link_id": ["a", "b"], "from": [0, 0], "to": [1, 1]})
    assert roads.RouteLearner(links, prior=pd.Series({"b": 1, "a": 3})).propose(0, 1).links == ["b"]
