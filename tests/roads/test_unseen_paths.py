"""Fits and predictions in which the path is one more unknown."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tadoru import InputError, roads
from tadoru.arrays import take_rows
from tadoru.report.network_map import write_map
from tadoru.roads.model import given_times
from tadoru.roads.model.detours import usual_detour
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.legs import driven_ends
from tadoru.roads.trips.proposals import Proposals

TRAINING = 1200


@pytest.fixture(scope="module")
def ends(town):
    return town.end_points(noise_m=10)


@pytest.fixture(scope="module")
def blind(network, ends):
    return roads.fit(network, ends.drop(columns="distance_m")[:TRAINING], workers=1)


def scores(model, trips):
    return roads.evaluate(model, trips).scores


def link_scores(model, truth):
    """The median relative error, and the coverage."""
    links = roads.link_times(model)
    inside = (links["low"] < truth) & (truth < links["high"])
    return (links["estimate"] / truth - 1).abs().median(), inside.mean()


def fork(count=1):
    """From s to t by a or by b, which are alike; with `count` trips that were all put on a."""
    pairs = ["sa", "at", "sb", "bt"]
    links = pd.DataFrame([(p, *p, 500) for p in pairs], columns=["id", "from", "to", "length_m"])
    network = roads.read_network(links)
    trips = pd.DataFrame({"links": ["sa at"] * count, "total_s": 100 + np.arange(count)})
    return network, roads.read_trips(trips, network).trips


def test_routes_are_drawn_as_probit_choice_has_them():
    network, trips = fork()
    movements, rng = Movements(network), np.random.default_rng(0)
    costs = np.array([1.0, 1e-9, 1.2, 1e-9])
    proposals = Proposals(movements, (costs, np.zeros(len(movements))))
    drawn = proposals.routes(trips.paths, [proposals.tastes(rng) for _ in range(1500)])
    by_a = sum(paths.columns[0] == 0 for paths in drawn)
    exact, logit = stats.norm.cdf(np.log(1.2) / (0.3 * np.sqrt(2))), 1 / (1 + np.exp(-0.2))
    assert stats.binomtest(by_a, 1500, exact).pvalue > 0.001
    assert stats.binomtest(by_a, 1500, logit).pvalue < 0.001


class TwoRoutes:
    """A timer for the fork, whose routes take 100 and 130 s, with normal noise in log time."""

    def trip_draws(self, paths, conditions):
        return np.where(paths.columns[paths.offsets[:-1]] == 0, 100.0, 130.0)[:, None]

    def log_likelihood(self, paths, conditions, means, totals):
        return stats.norm.logpdf(np.log(totals / means), scale=0.2) - np.log(totals)


@pytest.mark.parametrize(("steps", "is_right"), [(12, True), (1, False)])
def test_redrawing_reaches_a_path_s_exact_posterior(steps, is_right):
    """One step from a bad start must not, or the test could not tell."""
    network, trips = fork(32)
    movements, rng = Movements(network), np.random.default_rng(1)
    proposals = Proposals(movements, (np.ones(4), np.zeros(len(movements))))
    start = replace(trips, totals=np.full(32, 120.0), is_open=np.ones(32, bool))
    by_b, rounds = 0, 40 if steps == 1 else 20
    for _ in range(rounds):
        trips = start
        for _ in range(steps):
            drawn = given_times._draw(
                proposals, TwoRoutes(), movements, trips, np.arange(32), np.ones(32), rng
            )
            trips = replace(trips, paths=drawn.paths)
        by_b += np.count_nonzero(trips.paths.columns == 2)
    a, b = stats.norm.pdf(np.log([120 / 100, 120 / 130]), scale=0.2)
    assert (stats.binomtest(by_b, 32 * rounds, b / (a + b)).pvalue > 0.001) == is_right


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_a_drawn_route_is_unbroken_and_keeps_its_ends(network, ends, seed):
    rng, movements = np.random.default_rng(seed), Movements(network)
    paths = roads.read_trips(ends.sample(30, random_state=rng), network).trips.paths
    proposals = Proposals(movements, (network.first_guess, rng.random(len(movements))))
    (drawn,) = proposals.routes(paths, [proposals.tastes(rng)])

    def spots(rows):
        tails, heads = (network.points[nodes] for nodes in driven_ends(network, rows))
        first, last = rows.offsets[:-1], rows.offsets[1:] - 1
        along = (heads - tails) * rows.weights[:, None]
        return heads[first] - along[first], tails[last] + along[last]

    np.testing.assert_allclose(spots(drawn), spots(paths), rtol=0, atol=1e-9)
    tails, heads = network.ends[:, drawn.columns]
    is_inner = ~np.isin(np.arange(1, len(tails)), drawn.offsets)
    assert (heads[:-1] == tails[1:])[is_inner].all()


def test_end_points_give_link_times_and_trip_times_that_cover(blind, town, ends):
    assert blind.is_converged
    error, coverage = link_scores(blind, town.truth)
    assert error < 0.2
    assert 0.8 < coverage < 0.99
    for trips in (ends.drop(columns="distance_m"), town.trips):
        found = scores(blind, trips[TRAINING:])
        assert found.at["model", "error"] < 0.9 * found.at["baseline", "error"]
        assert 0.85 < found.at["model", "coverage"] < 0.98


def test_not_knowing_the_route_widens_an_interval_and_a_distance_narrows_it(model, town, ends):
    widths = []
    for trips in (town.trips, ends, ends.drop(columns="distance_m")):
        found = roads.evaluate(model, trips[TRAINING:])
        assert 0.875 < found.scores.at["model", "coverage"] < 0.95
        widths.append(np.log(found.trips["high"] / found.trips["low"]).mean())
    assert widths == sorted(widths)


def test_a_trip_s_answer_does_not_depend_on_the_others(blind, ends):
    together, alone = roads.predict(blind, ends[:50])[7:8], roads.predict(blind, ends[7:8])
    columns = ["estimate", "low", "high"]
    np.testing.assert_allclose(together[columns], alone[columns], rtol=1e-4)


def test_a_distance_keeps_detours_from_being_blamed_on_the_links(network, town, ends):
    longer = np.random.default_rng(0).choice([1.0, 1.0, 2.0], TRAINING)
    trips = ends[:TRAINING].assign(
        total_s=lambda t: t["total_s"] * longer, distance_m=lambda t: t["distance_m"] * longer
    )
    found = roads.evaluate(roads.fit(network, trips), town.trips[TRAINING:]).trips
    assert np.median(found["estimate"] / found["total_s"]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("mean", [0.0, 0.3])
def test_the_usual_detour_is_found_from_the_skew(mean):
    rng = np.random.default_rng(0)
    residuals = rng.normal(0, 0.15, 20_000) + rng.exponential(mean, 20_000)
    assert 0.4 * mean <= np.log(usual_detour(residuals)) <= mean


def test_the_times_between_fixes_say_more_than_the_totals(network, town):
    few = town._replace(trips=town.trips[:150])
    from_fixes, coverage = link_scores(roads.fit(network, few.fixes(10)), town.truth)
    from_totals, _ = link_scores(roads.fit(network, few.trips), town.truth)
    assert from_fixes < from_totals
    assert coverage > 0.8


def test_slow_hours_do_not_count_for_more_by_having_more_pieces(network, town):
    trips = town.trips[:300]
    is_slow = trips["start_time"].str[11:13] < "14"
    slowed = town._replace(trips=trips.assign(total_s=trips["total_s"] * (1 + 2 * is_slow)))
    links = roads.link_times(roads.fit(network, slowed.fixes(10), effort=0.3))
    ratio = np.median(links["estimate"] / town.truth)
    assert ratio == pytest.approx(1 + 2 * is_slow.mean(), rel=0.08)


def test_the_result_is_the_same_on_any_number_of_workers(network, ends, monkeypatch):
    monkeypatch.setattr(given_times, "_BATCH", 64)
    monkeypatch.setattr(given_times, "_MOST_IN_ROUNDS", 150)
    one, two = (roads.fit(network, ends[:300], workers=n, effort=0.3) for n in (1, 2))
    assert len(one.trips) == 300
    assert np.array_equal(one.trips.paths.columns, two.trips.paths.columns)
    assert np.array_equal(one.posterior.codes, two.posterior.codes)


@pytest.mark.parametrize("count", [1, 5, 40])
def test_scarce_end_points_give_wide_intervals(count, network, town, ends):
    model = roads.fit(network, ends.drop(columns="distance_m")[:count])
    assert link_scores(model, town.truth)[1] > 0.75
    assert scores(model, ends[TRAINING:]).at["model", "coverage"] > 0.8


@pytest.mark.parametrize("first", ["model", "blind"])
def test_any_model_takes_more_trips_of_any_kind(first, request, town, ends, tmp_path):
    model = before = request.getfixturevalue(first)
    fixes = town._replace(trips=town.trips[1320:1340]).fixes(60)
    for trips in (ends[1300:1320], fixes, town.trips[1340:1360]):
        roads.save(roads.update(model, trips), tmp_path / "town.model")
        model = roads.load(tmp_path / "town.model")
    assert model.trips.journeys.max() + 1 == len(before.trips) + 60
    kept = take_rows(model.trips.paths, np.arange(len(before.trips)))
    assert np.array_equal(kept.columns, before.trips.paths.columns)
    old, new = (scores(each, ends[2000:]).loc["model"] for each in (before, model))
    assert new["error"] < 1.1 * old["error"]
    assert new["coverage"] > 0.85
    with pytest.raises(InputError, match="duplicates"):
        roads.update(model, ends[1300:1320])


def test_trips_are_known_again_whatever_path_was_drawn_for_them(network, town, ends, blind):
    for row in range(0, 40, 4):
        with pytest.raises(InputError, match="1 of these trips are duplicates"):
            roads.update(blind, ends[row : row + 1].drop(columns=["trip_id", "distance_m"]))
    fixes = town._replace(trips=town.trips[:100]).fixes(10)
    model, paths = roads.fit(network, fixes, effort=0.1), roads.match(network, fixes)
    with pytest.raises(InputError, match="duplicates"):
        roads.update(model, paths[paths["total_s"] > 120])
    passes = paths["links"].str.split().map(set).map(len).sum()
    assert roads.link_times(model)["trips"].sum() == pytest.approx(passes, rel=0.01)


def test_a_distance_in_the_wrong_unit_never_passes(network, blind, ends, caplog):
    plain = ends[:1].drop(columns="distance_m")
    found = roads.predict(blind, plain.assign(distance_km=ends["distance_m"]))
    pd.testing.assert_frame_equal(found, roads.predict(blind, plain))
    assert "--column distance_mi=distance_km" in caplog.text
    slip = ends[:200].assign(distance_mi=ends["distance_m"] / 1000).drop(columns="distance_m")
    with pytest.raises(InputError, match="--column distance_km=distance_mi"):
        roads.read_trips(slip, network)
    assert roads.read_trips(slip, network, roads.Spelling(trust_units=True)).trips


@pytest.mark.parametrize("distance_m", [np.nan, 4000])
def test_round_trips_are_left_out_and_stop_nothing(distance_m, network, ends):
    loops = ends[100:130].assign(total_s=1500, distance_m=distance_m)
    loops = loops.assign(to_lon=loops["from_lon"] + 4e-4, to_lat=loops["from_lat"] + 4e-4)
    reading = roads.read_trips(pd.concat([ends[:100], loops]), network)
    assert len(reading.checked(0.0)) <= 100
    assert (reading.skipped["reason"] == "round trip").sum() > 25


def test_trips_with_close_ends_take_as_long_as_their_like_did(network, ends):
    trips, rng = ends.drop(columns="distance_m"), np.random.default_rng(0)
    hops = trips[2000:2260].assign(
        to_lon=trips["from_lon"] + 4e-4, to_lat=trips["from_lat"], total_s=rng.gamma(2, 20, 260)
    )
    model = roads.fit(network, pd.concat([trips[:2000], hops[:60]]), effort=0.3)
    assert scores(model, hops[60:]).at["model", "coverage"] > 0.85


def test_rounded_ends_get_a_note(network, ends):
    for digits, is_coarse in ((6, False), (None, True)):
        places = ends.filter(regex="_l(on|at)")
        places = places.round(digits) if digits else (places / 0.002).round() * 0.002
        notes = roads.read_trips(ends.assign(**places, distance_m=np.nan), network).notes
        assert any("rounded" in note for note in notes) == is_coarse


def test_an_extract_s_model_says_what_lies_outside_it_and_who_seems_to_walk(town, tmp_path, caplog):
    (path := tmp_path / "town.osm").write_text(town.osm())
    ends = town.end_points()[:100]
    model = roads.fit(path, ends.assign(total_s=7 * ends["total_s"]), effort=0.1)
    assert "--mode walk" in caplog.text
    roads.predict(model, ends.assign(to_lon=ends["to_lon"] + 0.1 * (ends.index % 2)))
    assert "fit again with trips from there" in caplog.text
    roads.route(model, "1", (139.70, 35.66))
    assert "the route ends 2" in caplog.text


def test_a_saved_model_answers_end_points_as_it_did(blind, ends, tmp_path):
    roads.save(blind, tmp_path / "town.model")
    loaded = roads.load(tmp_path / "town.model")
    pd.testing.assert_frame_equal(roads.predict(loaded, ends[:99]), roads.predict(blind, ends[:99]))
    pd.testing.assert_frame_equal(roads.link_times(loaded), roads.link_times(blind))


def test_a_spur_that_no_trip_drove_may_or_may_not_count(model, town):
    links = town.links.set_index(["from", "to"])["link_id"].astype(str)
    paths = {"direct": "0123", "spur": "019123"}
    trips = [" ".join(links[list(pairwise(nodes))]) for nodes in paths.values()]
    direct, spur = roads.predict(model, pd.DataFrame({"links": trips})).itertuples()
    whole = roads.link_times(model).set_index("link_id")["estimate"][trips[1].split()].sum()
    assert spur.low == pytest.approx(direct.low, rel=1e-3)
    assert direct.estimate < spur.estimate < whole < spur.high


def test_pages_and_exports_hold_no_trip(network, ends, tmp_path):
    trips = ends[:200].assign(trip_id=[f"secret{k}" for k in range(200)])
    model = roads.fit(network, trips, effort=0.3)
    write_map(tmp_path / "map.html", model, title="", evaluation=roads.evaluate(model, trips))
    for name in ("links.geojson", "links.csv"):
        roads.write_links(model, tmp_path / name)
    text = "".join(file.read_text() for file in tmp_path.iterdir())
    assert "secret" not in text
    assert not any(start in text for start in trips["start_time"])
