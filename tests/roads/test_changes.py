"""Links whose time changes at a date."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from support import MOST_STANDARD_ERRORS

from tadoru import roads
from tadoru.cli.main import tadoru
from tadoru.roads.model.dated.segments import draw_levels

LINKS, FIRST_DAY = 24, pd.Timestamp("2024-03-04")
SECONDS = np.random.default_rng(0).uniform(20, 50, LINKS)
SECONDS[5] = 34


def street(added, trips=700, days=28, noise=0.05, seed=0):
    """Trips along parts of one street, on which 10 and 11 always go together."""
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.choice(np.delete(np.arange(LINKS + 1), 11), (2 * trips, 2)))
    cuts = cuts[cuts[:, 0] < cuts[:, 1]][:trips]
    day = np.sort(rng.integers(days, size=trips))
    totals = [(SECONDS + added(d))[a:b].sum() for d, (a, b) in zip(day, cuts, strict=True)]
    minutes = day * 1440 + rng.integers(600, 900, trips)
    return pd.DataFrame(
        {
            "start_time": FIRST_DAY + pd.to_timedelta(minutes, "min"),
            "total_s": totals * rng.lognormal(0, noise, trips),
            "links": [" ".join(map(str, range(a, b))) for a, b in cuts],
        }
    )


def on(links, seconds, first, last=99):
    return lambda day: seconds * np.isin(np.arange(LINKS), links) * (first <= day <= last)


def fitted(trips):
    nodes = np.arange(LINKS + 1)
    links = pd.DataFrame({"link_id": nodes[:-1], "from": nodes[:-1], "to": nodes[1:]})
    return roads.fit(links.assign(length_m=300), trips, workers=1)


def holds(row, truth, widest):
    return row["low"] * 0.98 < truth < row["high"] * 1.02 and row["high"] < widest * row["low"]


@pytest.fixture(scope="module")
def slowed():
    return fitted(street(on([5], 67, 16)))


def test_cuts_are_drawn_as_enumeration_says_and_not_as_if_they_were_all_alike():
    rng, count, sd = np.random.default_rng(1), 20_000, 2.0
    values = rng.normal([0, 0, 0, 2, 2, 2, 0, 0], 1)
    precisions, hazards = rng.uniform(0.5, 2, 8), np.log(rng.uniform(0.05, 0.5, 8))

    def evidence(part):
        noise = np.diag(1 / precisions[part])
        both = [multivariate_normal(cov=noise + s**2).logpdf(values[part]) for s in (sd, 10 * sd)]
        return logsumexp(both, b=[0.9, 0.1])

    cuts, logs = [], []
    for flags in product((0, 1), repeat=7):
        edges = [0, *np.flatnonzero(flags) + 1, 8]
        if np.diff(edges).min() >= 2:
            cuts.append(flags)
            logs.append(sum(evidence(slice(*e)) for e in pairwise(edges)) + hazards[1:] @ flags)
    sums = np.pad(np.cumsum([values * precisions, precisions], axis=1), ((0, 0), (1, 0)))
    exact = np.exp(logs[1:] - logsumexp(logs[1:])) @ cuts[1:]

    def worst_miss(hazards):
        noise = rng.random((count, 8)), rng.standard_normal((count, 8))
        odds, levels = draw_levels(sums, hazards, sd, *noise)
        misses = abs((np.diff(levels) != 0).mean(axis=0) - exact)
        return odds, (misses / np.sqrt(exact * (1 - exact) / count + 1e-12)).max()

    odds, miss = worst_miss(hazards)
    assert odds == pytest.approx(logsumexp(logs[1:]) - logs[0])
    assert miss < MOST_STANDARD_ERRORS < worst_miss(np.full(8, hazards.mean()))[1]


def test_a_link_that_slowed_is_found_with_its_date_and_both_levels(slowed):
    (row,) = roads.changes(slowed).to_dict("records")
    assert (row["link_id"], row["group"], row["since"]) == ("5", 1, pd.Timestamp("2024-03-20"))
    assert (row["before"], row["after"]) == pytest.approx((34, 101), abs=5)
    assert row["probability"] > 0.99


def test_answers_take_the_level_of_their_date_or_else_that_now_in_force(slowed):
    for at, truth in (("2024-03-12T12:00", 34), ("2025-01-07T12:00", 101), ("12:00", 101)):
        assert holds(roads.link_times(slowed, at=at).iloc[5], truth, 1.5)
        eta = roads.route(slowed, 4, 7, depart=at).estimate
        assert eta == pytest.approx(SECONDS[[4, 6]].sum() + truth, rel=0.05)
    now = roads.link_times(slowed)
    assert holds(now.iloc[5], 101, 1.2)
    assert now["estimate"][5] == pytest.approx(roads.changes(slowed)["after"][0])
    assert now["estimate"].drop([5, 10, 11]).to_numpy() == pytest.approx(
        np.delete(SECONDS, [5, 10, 11]), abs=6
    )


def test_the_command_writes_the_table_from_a_saved_model(slowed, tmp_path):
    roads.save(slowed, tmp_path / "m")
    result = CliRunner().invoke(tadoru, ["changes", f"{tmp_path}/m", "--out", f"{tmp_path}/c.csv"])
    assert "1 link" in result.stdout
    header, row = (tmp_path / "c.csv").read_text().splitlines()
    assert header == "link_id,group,since,before,after,probability"
    assert row.startswith("5,1,2024-03-20,3")
    pd.testing.assert_frame_equal(
        roads.link_times(roads.load(tmp_path / "m")), roads.link_times(slowed)
    )


def test_nothing_is_listed_where_nothing_changed(model):
    table = roads.changes(model)
    assert table.empty
    assert list(table) == ["link_id", "group", "since", "before", "after", "probability"]


def test_links_that_cannot_be_told_apart_share_a_group_and_another_has_its_own():
    model = fitted(street(lambda day: on([10], 80, 12)(day) + on([19], 60, 20)(day)))
    table = roads.changes(model)
    groups = table.assign(rise=table["after"] - table["before"]).groupby("group")
    rises = {frozenset(own["link_id"]): own["rise"].sum() for _, own in groups}
    assert rises == pytest.approx({frozenset({"10", "11"}): 80, frozenset({"19"}): 60}, abs=10)
    either = roads.link_times(model).iloc[[10, 11]]
    assert (either["high"] - either["low"] > 70).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("added", "noise", "listed", "now"),
    [
        pytest.param(on([5], 200, 0, 13), 0.05, "2024-03-18", 34, id="quicker"),
        pytest.param(on([5], 100, 8, 17), 0.05, "2024-03-22", 34, id="works that ended"),
        pytest.param(on([5], 100, 25), 0.05, "2024-03-29", 134, id="the last three days"),
        pytest.param(on([5], 67, 16), 0.003, "2024-03-20", 101, id="precise"),
        pytest.param(on([5], 3000, 16), 0.05, "2024-03-20", 3034, id="huge"),
        pytest.param(on([5], 200, 14, 14), 0.05, None, 34, id="one bad day"),
        pytest.param(on([5], 200, 27), 0.05, None, 34, id="a bad last day"),
    ],
)
def test_the_level_now_in_force(added, noise, listed, now):
    model = fitted(street(added, noise=noise))
    table = roads.changes(model)
    assert table[["link_id", "since"]].astype(str).to_numpy().tolist() == [["5", listed]] * bool(
        listed
    )
    assert holds(roads.link_times(model).iloc[5], now, 1.6)


@pytest.mark.slow
def test_a_stretch_that_slowed_is_not_blamed_on_one_link():
    stretch = np.arange(14, 19)
    model = fitted(street(lambda day: on(stretch, 0.6, 15)(day) * SECONDS))
    assert {*roads.changes(model)["link_id"]} >= {*stretch.astype(str)}
    estimates = roads.link_times(model)["estimate"][stretch].to_numpy()
    assert estimates == pytest.approx(1.6 * SECONDS[stretch], rel=0.2)


@pytest.mark.slow
def test_daily_updates_find_a_change_within_days():
    trips = street(on([5], 67, 24), trips=900)
    days = (trips["start_time"] - FIRST_DAY).dt.days
    model = fitted(trips[days < 24])
    for day in range(24, 28):
        model = roads.update(model, trips[days == day], workers=1)
    assert roads.changes(model)["link_id"].tolist() == ["5"]
    assert holds(roads.link_times(model).iloc[5], 101, 1.4)


def test_a_route_goes_round_a_link_from_the_date_that_it_slowed():
    links = pd.DataFrame({"link_id": ["near", "far"], "from": "a", "to": "b", "length_m": 400})
    rng, day = np.random.default_rng(0), np.arange(200) // 10
    ways = np.where(np.arange(200) % 2, "near", "far")
    totals = np.where(ways == "far", 60, np.where(day < 12, 34, 101)) * rng.lognormal(0, 0.05, 200)
    starts = FIRST_DAY + pd.to_timedelta(day * 1440 + rng.integers(600, 900, 200), "min")
    trips = pd.DataFrame({"start_time": starts, "total_s": totals, "links": ways})
    model = roads.fit(links, trips, workers=1)
    assert roads.route(model, "a", "b", depart="2024-03-06T12:00").links == ["near"]
    assert roads.route(model, "a", "b").links == ["far"]
    assert roads.changes(model)["link_id"].tolist() == ["near"]


@pytest.mark.slow
def test_two_changes_on_one_avenue_are_not_spread_over_the_links_between():
    town = roads.generate_town(12, 3000, seed=2)
    later = town.trips["links"][town.trips["start_time"] >= "2024-04-17"].str.split().explode()
    passes = later.value_counts().sort_index()
    links = np.random.default_rng(2).choice(passes.index[passes.between(30, 100)], 3, replace=False)
    added = later.isin(links).groupby(level=0).sum().reindex(town.trips.index, fill_value=0)
    trips = town.trips.assign(total_s=town.trips["total_s"] + 60 * added)
    model = roads.fit(roads.read_network(town.links, town.nodes), trips, effort=0.5)
    now = roads.link_times(model)["estimate"][links.astype(int)].to_numpy()
    assert now == pytest.approx(town.truth[links.astype(int)] + 60, abs=10)


@pytest.mark.slow
def test_a_few_odd_trips_neither_move_a_change_nor_undo_it():
    trips = street(on([5], 80, 16))
    starts = pd.to_datetime(["2024-04-01 12:00", "2042-03-06 12:00", "2042-03-07 12:00"])
    odd = pd.DataFrame({"start_time": starts, "total_s": [34, 34, 35], "links": "5"})
    model = fitted(pd.concat([trips, odd]))
    assert roads.changes(model)[["link_id", "since"]].astype(str).to_numpy().tolist() == [
        ["5", "2024-03-20"]
    ]
    assert holds(roads.link_times(model).iloc[5], 114, 1.3)
