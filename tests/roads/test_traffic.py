"""The state of the day, and updates that move only that."""

import numpy as np
import pandas as pd
import pytest
from support import MOST_STANDARD_ERRORS

from tadoru import roads
from tadoru.roads.model.dated.traffic import SLOT, Slots, Traffic

MORNING = pd.Timestamp("2024-05-02T08:00")


def at(trips, start, minutes=60):
    starts = start + pd.to_timedelta(np.linspace(0, minutes - 1, len(trips)).round(), "min")
    return trips.assign(start_time=starts)


def taking(model, trips, factor, noise=0.12):
    luck = np.random.default_rng(len(trips)).lognormal(0, noise, len(trips))
    return trips.assign(total_s=factor * luck * roads.predict(model, trips)["estimate"].to_numpy())


def moved(old, new, trips, hours):
    probes = at(trips[-50:], MORNING + pd.Timedelta(hours=hours))
    before, after = (roads.predict(each, probes)["estimate"] for each in (old, new))
    return (after / before).mean()


@pytest.fixture(scope="module")
def slow_morning(model, held_out):
    return taking(model, at(held_out[:25], MORNING), 1.3)


@pytest.fixture(scope="module")
def followed(model, slow_morning):
    return roads.update(model, slow_morning)


def test_calm_traffic_is_the_gaussian_process_s_posterior_and_not_another_s():
    rng, sd = np.random.default_rng(0), 0.05
    numbers, precisions = np.array([100, 101, 104, 130, 131]), rng.uniform(200, 2000, 5)
    seen, asked = rng.normal(0, 0.02, 5), np.array([90, 100, 102.5, 104, 120, 131, 133, 500])

    def exact(memory):
        def covariance(first, second):
            return sd**2 * np.exp(-abs(first[:, None] - second) * SLOT / 60 / memory)

        across = covariance(asked, numbers)
        gains = across @ np.linalg.inv(covariance(numbers, numbers) + np.diag(1 / precisions))
        return gains @ seen, np.sqrt(sd**2 - (gains * across).sum(axis=1))

    coding = np.zeros((5, 128), np.int8), np.float32(seen), np.ones(5, np.float32)
    traffic = Traffic(Slots(numbers, precisions, *coding), sd, 6.0, 0.0)
    minutes = (SLOT * (asked + 0.5)).astype(int)
    means, sds = exact(6.0)
    assert traffic.means(minutes) == pytest.approx(means, abs=1e-4)
    assert traffic.draws(minutes).std(axis=1) == pytest.approx(sds, rel=0.12)
    assert traffic.means(minutes) != pytest.approx(exact(3.0)[0], abs=1e-3)


def test_a_slow_morning_moves_the_next_hour_fades_and_leaves_next_week(model, followed, held_out):
    assert followed.pending == 25
    next_hour, evening, next_week = (moved(model, followed, held_out, h) for h in (1, 12, 168))
    assert 1.2 < next_hour < 1.4
    assert 1.01 < evening < next_hour - 0.05
    assert next_week == pytest.approx(1, abs=1e-3)
    pd.testing.assert_series_equal(*(roads.link_times(m)["estimate"] for m in (model, followed)))


def test_the_next_hour_s_intervals_hold_after_the_update_and_not_before(model, followed, held_out):
    following = taking(model, at(held_out[100:400], MORNING + pd.Timedelta(hours=1)), 1.3)
    before, after = (
        roads.evaluate(m, following).scores["coverage"].iloc[0] for m in (model, followed)
    )
    assert before < 0.7 < 0.9 - MOST_STANDARD_ERRORS * np.sqrt(0.09 / 300) < after


def test_links_and_routes_at_that_hour_follow_too(model, followed):
    when = MORNING + pd.Timedelta(hours=1)
    links = [roads.link_times(m, at=when)["estimate"].sum() for m in (model, followed)]
    routes = [roads.route(m, 0, 63, depart=when).estimate for m in (model, followed)]
    assert links[1] / links[0] == pytest.approx(routes[1] / routes[0], abs=0.02)
    assert links[1] > 1.2 * links[0]


def test_trips_that_come_one_by_one_through_files_count_as_they_do_together(
    model, followed, slow_morning, held_out, tmp_path
):
    roads.save(model, path := tmp_path / "m")
    for part in np.split(np.arange(25), [1, 2, 3, 10]):
        roads.save(roads.update(roads.load(path), slow_morning.iloc[part]), path)
    assert roads.load(path).pending == 25
    assert moved(followed, roads.load(path), held_out, 1) == pytest.approx(1, abs=0.01)


def test_one_long_stop_is_not_taken_for_traffic(model, held_out):
    stopped = roads.update(model, taking(model, at(held_out[:1], MORNING), 4))
    assert moved(model, stopped, held_out, 0.5) == pytest.approx(1, abs=0.02)


def test_sampling_again_follows_the_morning_too_and_keeps_it_out_of_next_week(
    model, followed, slow_morning, held_out
):
    sampled = roads.update(model, slow_morning, full=True, workers=1)
    assert sampled.pending == 0
    assert moved(followed, sampled, held_out, 1) == pytest.approx(1, abs=0.04)
    assert moved(model, sampled, held_out, 168) == pytest.approx(1, abs=0.03)


@pytest.mark.slow
def test_the_links_are_sampled_again_once_a_twentieth_of_the_trips_are_waiting(followed, held_out):
    assert (nearly := roads.update(followed, held_out[30:35])).pending == 30
    assert roads.update(nearly, held_out[35:36], workers=1).pending == 0


@pytest.mark.slow
def test_trips_at_an_hour_that_the_model_never_saw_are_learnt_for_good(model, held_out):
    night = taking(model, at(held_out[:25], MORNING - pd.Timedelta(hours=6)), 0.7)
    assert moved(model, roads.update(model, night, workers=1), held_out, 162) < 0.85


def test_a_jam_on_one_street_is_not_taken_for_the_whole_town_s(model, held_out):
    paths = held_out["links"].str.split()
    link = paths.explode().value_counts().index[30]
    jammed = taking(model, at(held_out[paths.map(lambda path: link in path)][:4], MORNING, 30), 1)
    newer = roads.update(model, jammed.assign(total_s=jammed["total_s"] + 100), workers=1)
    assert moved(model, newer, held_out, 0.5) == pytest.approx(1, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("since", ["2024-04-14", "2024-04-23"])
def test_a_town_that_has_been_slower_for_days_is_expected_to_stay_so(town, network, model, since):
    trips = town.trips[:1200]
    slower = trips.assign(total_s=trips["total_s"] * np.where(trips["start_time"] > since, 1.4, 1))
    mistyped = town.trips[1200:1201].assign(start_time="2042-04-23T12:00")
    newer = roads.update(roads.fit(network, slower, workers=1), mistyped)
    later = taking(model, at(town.trips[-300:], MORNING + pd.Timedelta(weeks=1), 600), 1.4)
    found = roads.evaluate(newer, later)
    assert found.scores["coverage"].iloc[0] > 0.85
    assert (found.trips["total_s"] / found.trips["estimate"]).median() == pytest.approx(1, abs=0.05)
    assert roads.link_times(newer)["estimate"].sum() == pytest.approx(
        1.4 * town.truth.sum(), rel=0.05
    )
    assert roads.changes(newer).empty
