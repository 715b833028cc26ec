"""The model on data unlike whole, matched taxi trips."""

import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import MOST_STANDARD_ERRORS

from tadoru import ConvergenceWarning, InputError, roads
from tadoru.roads.model import limits


def coverage(model, trips):
    return roads.evaluate(model, trips).scores.loc["model", "coverage"]


def lists(trips):
    return [np.array(path.split(), int) for path in trips["links"]]


def corridor(count, rng):
    lengths = rng.uniform(100, 400, count)
    ends = {"from": range(count), "to": range(1, count + 1)}
    links = pd.DataFrame({"link_id": range(count), **ends, "length_m": lengths})
    return links, lengths / 8 * rng.lognormal(0, 0.4, count)


@pytest.mark.parametrize(("cv", "count"), [(0.02, 2000), (0.3, 2000)])
def test_link_times_add_up_on_fixed_routes(cv, count):
    rng = np.random.default_rng(1)
    links, truth = corridor(24, rng)
    routes = [np.arange(*ends) for ends in ((0, 24), (0, 12), (6, 18), (12, 24), (3, 9))]
    paths = [routes[k] for k in rng.integers(len(routes), size=count)]
    totals = [truth[path].sum() * rng.lognormal(-(cv**2) / 2, cv) for path in paths]
    table = roads.link_times(roads.fit(links, pd.DataFrame({"total_s": totals, "links": paths})))
    sums = [table["estimate"][route].sum() / truth[route].sum() for route in routes]
    assert sums == pytest.approx([1] * 5, abs=MOST_STANDARD_ERRORS * cv / np.sqrt(count / 5))
    assert ((table["low"] < truth) & (truth < table["high"])).mean() > 0.75


def pieces_and_wholes(seed):
    """Buses along a corridor, with each journey's luck and each pass's, cut every minute."""
    rng = np.random.default_rng(seed)
    links, truth = corridor(40, rng)
    pieces, wholes = [], []
    for journey in range(600):
        path = np.arange(first := rng.integers(12), first + rng.integers(15, 29))
        times = truth[path] * rng.lognormal(-0.005, 0.1) * rng.gamma(4, 1 / 4, len(path))
        wholes.append((times.sum(), path))
        places = np.interp(
            np.arange(0, times.sum(), 60), np.append(0, times.cumsum()), np.arange(len(path) + 1)
        )
        for start, end in pairwise(places):
            pieces.append((journey, 60, path[int(start) : int(end) + 1], 1 - start % 1, end % 1))
    columns = ["journey_id", "total_s", "links", "first_fraction", "last_fraction"]
    pieces = pd.DataFrame(pieces, columns=columns)
    return (
        links,
        truth,
        pieces[pieces["journey_id"] < 200],
        pd.DataFrame(wholes[200:], columns=columns[1:3]),
    )


def test_pieces_of_journeys_predict_whole_ones():
    links, truth, pieces, wholes = pieces_and_wholes(1)
    model = roads.fit(links, pieces)
    found = roads.evaluate(model, wholes)
    assert (found.trips["total_s"] / found.trips["estimate"]).median() == pytest.approx(1, abs=0.04)
    assert 0.82 < found.scores.loc["model", "coverage"] < 0.97
    middle = roads.link_times(model)["estimate"][8:28]
    assert middle.sum() == pytest.approx(truth[8:28].sum(), rel=0.03)
    # Without the ids, the shared luck can only be guessed.
    found = roads.evaluate(roads.fit(links, pieces.drop(columns="journey_id")), wholes)
    alone = found.trips
    assert found.scores.loc["model", "coverage"] > 0.82
    assert (alone["total_s"] / alone["estimate"]).median() == pytest.approx(1, abs=0.04)


def test_an_hour_or_a_kind_of_day_that_was_never_seen_is_covered(town, network):
    starts = pd.to_datetime(town.trips["start_time"])
    hours, weekday = starts.dt.hour, starts.dt.day_of_week < 5
    model = roads.fit(network, town.trips[hours.between(11, 14)])
    assert coverage(model, town.trips[(hours == 8) & weekday]) > 0.8
    model = roads.fit(network, town.trips[~weekday])
    assert coverage(model, town.trips[weekday]) > 0.8


def test_much_faster_links_are_found(town, network):
    trips, truth = town.trips[:1500], town.truth.copy()
    fast = np.argsort(np.bincount(np.concatenate(lists(trips))))[-40::8]
    truth[fast] /= 10
    shares = [truth[path].sum() / town.truth[path].sum() for path in lists(trips)]
    table = roads.link_times(
        roads.fit(network, trips.assign(total_s=trips["total_s"] * shares))
    ).iloc[fast]
    assert (table["estimate"] < 0.35 * town.truth[fast]).sum() >= 4
    assert ((table["low"] < truth[fast]) & (truth[fast] < table["high"])).sum() >= 3


def test_long_stops_spoil_neither_estimates_nor_coverage(town, network, model, held_out):
    rng, count = np.random.default_rng(1), len(model.trips)
    stops = (rng.random(len(town.trips)) < 0.2) * rng.uniform(300, 1200, len(town.trips))
    trips = town.trips.assign(total_s=town.trips["total_s"] + stops)
    spoilt = roads.fit(network, trips[:count])
    assert 0.85 < coverage(spoilt, trips[count:]) < 0.95
    errors = [roads.evaluate(m, held_out).scores.loc["model", "error"] for m in (spoilt, model)]
    assert errors[0] < 1.15 * errors[1]
    sums = [roads.link_times(m)["estimate"].median() for m in (spoilt, model)]
    assert sums[0] == pytest.approx(sums[1], rel=0.04)


def test_groups_have_their_own_times(town, network, tmp_path):
    is_truck = np.arange(len(town.trips)) % 4 == 0
    kinds, totals = np.where(is_truck, "Truck", "van"), town.trips["total_s"] * (1 + 0.4 * is_truck)
    trips = town.trips.assign(total_s=totals, **{"Vehicle type": kinds})
    roads.save(roads.fit(network, trips[:800], by="vehicle_type"), tmp_path / "m")
    model, later = roads.update(roads.load(tmp_path / "m"), trips[800:820]), trips[820:]
    assert 0.84 < coverage(model, later[is_truck[820:]]) < 0.95
    truck, van, anyone = (
        roads.route(model, 0, 63, depart="12:00", by=by)
        for by in ("truck", {"Vehicle Type": "VAN"}, None)
    )
    assert truck.estimate / van.estimate == pytest.approx(1.4, abs=0.06)
    assert van.estimate < anyone.estimate < truck.estimate
    assert anyone.high / anyone.low > 1.1 * van.high / van.low
    sums = [roads.link_times(model, by=by)["estimate"].sum() for by in ("truck", "van")]
    assert sums[0] / sums[1] == pytest.approx(1.4, abs=0.06)
    unknown = roads.predict(model, later.drop(columns="Vehicle type"))
    assert (
        0.85
        < later["total_s"].reset_index(drop=True).between(unknown["low"], unknown["high"]).mean()
        < 0.95
    )
    new, seen = (
        roads.predict(model, later[:1].assign(**{"Vehicle type": kind})) for kind in ("tram", "van")
    )
    assert (new["high"] / new["low"])[0] > 1.15 * (seen["high"] / seen["low"])[0]
    with pytest.raises(InputError, match="some had 'truck', 'van'"):
        roads.route(model, 0, 63, by="lorry")
    with pytest.raises(InputError, match="no column 'driver'"):
        roads.fit(network, trips, by="driver")


@pytest.mark.slow
def test_unseen_links_are_covered_when_drivers_avoid_slow_ones():
    inside = []
    for seed in (1, 2):
        town = roads.generate_town(20, 1500, seed=seed)
        table = roads.link_times(roads.fit(roads.read_network(town.links, town.nodes), town.trips))
        inside += list(
            ((table["low"] < town.truth) & (town.truth < table["high"]))[table["trips"] == 0]
        )
    assert len(inside) > 100
    assert 0.8 < np.mean(inside) < 0.97


def two_ways(direct_s, round_s, direct_trips, turn_s=0.0):
    """From A to D: by B, or by the longer C. Trips from E to D and from A to F turn freely at B."""
    rows = [("ab", 200), ("bd", 200), ("ac", 230), ("cd", 230), ("eb", 200), ("bf", 200)]
    links = pd.DataFrame(
        [(name, *name.upper(), m) for name, m in rows],
        columns=["link_id", "from", "to", "length_m"],
    )
    paths = {"ab bd": (direct_s + turn_s, direct_trips), "ac cd": (round_s, 200)}
    if turn_s:
        paths |= {"eb bd": (direct_s, 300), "ab bf": (direct_s, 300), "eb bf": (direct_s, 300)}
    rng = np.random.default_rng(1)
    trips = [(path, s * rng.lognormal(0, 0.08)) for path, (s, n) in paths.items() for _ in range(n)]
    return roads.fit(links, pd.DataFrame(trips, columns=["links", "total_s"]))


def test_a_route_goes_round_what_all_drivers_shun_and_says_what_is_unseen():
    model = two_ways(40, 50, direct_trips=0)
    for prefer in ("fastest", "reliable", "usual"):
        assert roads.route(model, "A", "D", prefer=prefer).links == ["ac", "cd"]
    found = roads.route(model, "A", "B")
    assert (found.unseen, roads.route(model, "A", "D").unseen) == (["ab"], [])
    assert "No trip used 1 of these links" in str(found)


def test_a_route_counts_a_slow_turn_and_the_usual_one_need_not_be_fastest():
    model = two_ways(40, 55, direct_trips=30, turn_s=40)
    assert roads.link_times(model)["estimate"][:2].sum() < 55
    assert roads.route(model, "A", "D").links == ["ac", "cd"]
    model = two_ways(40, 55, direct_trips=30)
    ways = [roads.route(model, "A", "D", prefer=prefer).links for prefer in ("fastest", "usual")]
    assert ways == [["ab", "bd"], ["ac", "cd"]]


def test_an_unconverged_model_says_so_with_every_answer(town, network, tmp_path):
    with pytest.warns(ConvergenceWarning, match="NOT CONVERGED"):
        roads.save(roads.fit(network, town.trips, effort=1e-3), tmp_path / "m")
    model = roads.load(tmp_path / "m")
    for answer in (
        lambda: roads.predict(model, town.trips[:5]),
        lambda: roads.evaluate(model, town.trips[:5]),
        lambda: roads.link_times(model),
        lambda: roads.route(model, 0, 5),
    ):
        with warnings.catch_warnings(record=True, action="always") as said:
            answer()
        assert [(one.category, one.filename) for one in said] == [(ConvergenceWarning, __file__)]


def test_a_fit_too_large_for_memory_is_refused(town, network, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="would need about"):
        roads.fit(network, town.trips)


def along_a_corridor(rng, count):
    links, truth = corridor(30, rng)
    starts = rng.integers(30, size=count)
    paths = [np.arange(start, min(start + rng.integers(1, 12), 30)) for start in starts]
    return links, truth, paths, np.array([truth[path].sum() for path in paths])


@pytest.mark.parametrize("seconds", [20, 300])
def test_a_fixed_time_for_each_trip_is_no_link_s(seconds, caplog):
    rng = np.random.default_rng(1)
    links, truth, paths, means = along_a_corridor(rng, 3000)
    totals = (means + seconds) * rng.lognormal(0, 0.06, len(means))
    trips = pd.DataFrame({"total_s": totals, "links": paths})
    model = roads.fit(links, trips[:1500])
    short = roads.evaluate(model, trips[1500:][means[1500:] < 70])
    assert (short.trips["total_s"] / short.trips["estimate"]).median() == pytest.approx(1, abs=0.03)
    assert 0.82 < short.scores.loc["model", "coverage"] < 0.97
    table = roads.link_times(model)
    assert ((table["low"] < truth) & (truth < table["high"])).mean() > 0.75
    assert "starting and stopping" in caplog.text


def test_the_tail_of_very_noisy_totals_counts_towards_the_mean():
    rng = np.random.default_rng(1)
    links, truth, paths, means = along_a_corridor(rng, 4000)
    trips = pd.DataFrame({"total_s": means * rng.lognormal(-0.18, 0.6, len(means)), "links": paths})
    assert roads.link_times(roads.fit(links, trips))["estimate"].sum() == pytest.approx(
        truth.sum(), rel=0.06
    )


def test_trips_that_never_leave_a_link_and_totals_with_no_noise():
    rng = np.random.default_rng(1)
    links, truth, paths, means = along_a_corridor(rng, 600)
    exact = roads.fit(
        links, pd.DataFrame({"total_s": means * np.linspace(1, 1 + 1e-9, 600), "links": paths})
    )
    assert exact.is_converged
    assert roads.link_times(exact)["estimate"].tolist() == pytest.approx(truth, rel=0.01)
    on, shares = rng.integers(30, size=600), rng.uniform(0.2, 0.9, 600)
    pings = pd.DataFrame({"links": on, "first_fraction": shares, "start_time": "2024-04-02T09:00"})
    model = roads.fit(links, pings.assign(total_s=truth[on] * shares * rng.lognormal(0, 0.1, 600)))
    table = roads.link_times(model)
    assert model.is_converged
    assert ((table["low"] < truth) & (truth < table["high"])).mean() > 0.7


@pytest.mark.slow
def test_one_blank_is_no_group_and_one_date_says_little_of_others():
    rng = np.random.default_rng(1)
    links, _, paths, means = along_a_corridor(rng, 1000)
    kinds = np.array(["car", "truck"], object)[np.arange(1000) % 2]
    totals, kinds[0] = means * (1 + 0.5 * (kinds == "truck")) * rng.lognormal(0, 0.05, 1000), ""
    trips = pd.DataFrame(
        {"total_s": totals, "links": paths, "kind": kinds, "start_time": "2024-04-02T09:00"}
    )
    model = roads.fit(links, trips, by="kind")
    for unknown in trips.drop(columns="kind"), trips.assign(kind=""):
        found = roads.predict(model, unknown)
        assert trips["total_s"].between(found["low"], found["high"]).mean() > 0.85
    days = [
        roads.predict(model, trips[1:].assign(start_time=f"2024-04-0{day}T09:00"))
        for day in (2, 3, 6)
    ]
    same, weekday, weekend = (np.log(day["high"] / day["low"]).median() / 3.29 for day in days)
    assert (same < 0.07, weekday > 0.14, weekend > 0.25) == (True, True, True)
