"""Changes in links' times, and the day's traffic.

python benchmarks/roads_dated.py changes [SEEDS]|alarms|towns|slow [SEEDS]|days [DAYS]
"""

import logging
import sys
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from roads_accuracy import DATA, porto_network

from tadoru import roads

ADDED_S, SLOWER = 120, 1.3


def porto_trips(part):
    return pd.read_csv(DATA / f"porto/trips_{part}.csv", parse_dates=["start_time"])


def with_changes(trips, since, count, passes, seconds, rng):
    """The trips, with more time on some links that have so many passes since then; and those."""
    later = trips["links"][trips["start_time"] >= since].str.split().explode()
    counts = later.value_counts().sort_index()
    links = rng.choice(counts.index[counts.between(*passes)], count, replace=False)
    added = later.isin(links).groupby(level=0).sum().reindex(trips.index, fill_value=0)
    return trips.assign(total_s=trips["total_s"] + seconds * added), links


def scored(table, links):
    """How many of the links are listed, and how many groups have none of them."""
    right = table["link_id"].isin(links)
    return right.sum(), table["group"].nunique() - table["group"][right].nunique()


def changes(*seeds):
    network, trips = porto_network(), porto_trips("train")
    for seed in map(int, seeds or range(100, 105)):
        rng = np.random.default_rng(seed)
        since = pd.Timestamp("2014-05-01") + pd.Timedelta(days=int(rng.integers(40)))
        changed, links = with_changes(trips, since, 5, (100, 300), ADDED_S, rng)
        table = roads.changes(roads.fit(network, changed, progress=False))
        found = table[table["group"].isin(table["group"][table["link_id"].isin(links)])]
        groups = found.assign(rise=found["after"] - found["before"]).groupby("group")
        print(
            f"Seed {seed}: {'{} found, {} other groups'.format(*scored(table, links))};",
            f"links {groups.size().tolist()}, seconds {groups['rise'].sum().round().tolist()},",
            f"days out {(groups['since'].first() - since).dt.days.tolist()}",
            flush=True,
        )


def alarms():
    sizes, found = ((8, 400), (12, 1500), (20, 6000)), []
    for (side, trips), seed in product(sizes, range(100, 110)):
        town = roads.generate_town(side, trips, seed=seed, informed=seed % 2)
        model = roads.fit(roads.read_network(town.links, town.nodes), town.trips, progress=False)
        found.append(roads.changes(model)["group"].nunique())
    print(f"{sum(found)} false alarms in {len(found)} fits")


def towns(first=100):
    """Three links take a minute longer. Are they found, and are their times now in range?"""
    rows = []
    for seed in range(int(first), int(first) + 10):
        town, rng = roads.generate_town(12, 3000, seed=seed), np.random.default_rng(seed)
        trips = town.trips.astype({"start_time": "datetime64[s]"})
        trips, links = with_changes(trips, "2024-04-17", 3, (30, 100), 60, rng)
        truth = town.truth[links.astype(int)] + 60
        network, changed = roads.read_network(town.links, town.nodes), town._replace(trips=trips)
        for kind, data in (("paths", trips), ("end points", changed.end_points())):
            model = roads.fit(network, data, progress=False)
            now = roads.link_times(model).iloc[links.astype(int)]
            inside = ((now["low"] < truth) & (truth < now["high"])).sum()
            rows.append((kind, 3, *scored(roads.changes(model), links), inside))
    columns = ["trips", "changed", "found", "other groups", "in the 90% interval"]
    print(pd.DataFrame(rows, columns=columns).groupby("trips").sum())


def cpu_seconds(function, *arguments):
    began = time.process_time()
    return function(*arguments, progress=False), time.process_time() - began


def slow(*hours):
    """Test trips of one hour of weekdays are moved to a new date, as are those of the next."""
    model, fit_s = cpu_seconds(roads.fit, porto_network(), porto_trips("train"))
    test, date = porto_trips("test"), pd.Timestamp("2014-07-02")
    test = test[test["start_time"].dt.day_of_week < 5]
    clock = test["start_time"] - test["start_time"].dt.normalize()
    moved = test.assign(start_time=date + clock, total_s=SLOWER * test["total_s"])
    for hour in map(int, hours or (8, 10, 12, 14, 17)):
        seen, following = (moved[moved["start_time"].dt.hour == h] for h in (hour, hour + 1))
        newer, update_s = cpu_seconds(roads.update, model, seen[:100])
        figures = []
        for each in (model, newer):
            trips = roads.evaluate(each, following, progress=False).trips
            ratios = trips["total_s"] / trips["estimate"]
            inside = trips["total_s"].between(trips["low"], trips["high"]).mean()
            figures.append(f"{ratios.mean():.2f} (median {ratios.median():.2f}), {inside:.0%}")
        next_week = following.assign(start_time=following["start_time"] + pd.Timedelta(weeks=1))
        before, after = (roads.predict(each, next_week)["estimate"] for each in (model, newer))
        print(
            f"{hour}:00: actual / ETA and coverage {' to '.join(figures)};",
            f"next week moves {(after / before - 1).abs().mean():.2%};",
            f"{update_s:.2f} s of CPU is {update_s / fit_s:.3f} of a fit",
            flush=True,
        )


def days(count=7):
    """Manhattan's last days. Each hour's trips are predicted, and then added."""
    parts = [DATA / f"manhattan/trips_{part}.csv.gz" for part in ("train", "test")]
    trips = pd.concat(pd.read_csv(part, parse_dates=["pickup_datetime"]) for part in parts)
    dates = trips["pickup_datetime"].dt.normalize()
    is_late = dates > dates.max() - pd.Timedelta(days=int(count))
    model = roads.fit(DATA / "manhattan/manhattan.osm.pbf", trips[~is_late], progress=False)
    rows, costs, late = [], [], trips[is_late].set_index("pickup_datetime", drop=False)
    logging.getLogger("tadoru").setLevel(logging.ERROR)
    for _, today in late.groupby(late.index.date):
        last_night = model
        for _, own in today.groupby(today.index.hour):
            reading = model.read(own.reset_index(drop=True), roads.Spelling(trust_units=True))
            if not len(reading.trips):
                continue
            for name, each in (("each hour", model), ("each night", last_night)):
                table = roads.evaluate(each, reading, most_skipped=1, progress=False).trips
                rows.append(table.assign(updated=name))
            model, seconds = cpu_seconds(partial(roads.update, most_skipped=1), model, reading)
            costs.append((seconds, model.pending > 0))
    table = pd.concat(rows)
    table["error"] = (table["estimate"] - table["total_s"]).abs()
    table["inside"] = table["total_s"].between(table["low"], table["high"])
    print(table.groupby("updated").agg({"trip_id": "size", "error": "mean", "inside": "mean"}))
    gains = -np.subtract(*(own["error"].to_numpy() for _, own in table.groupby("updated")))
    print(f"Gain: {gains.mean():.2f} ± {gains.std() / len(gains) ** 0.5:.2f} s")
    print(pd.DataFrame(costs, columns=["cpu_s", "quick"]).groupby("quick").agg(["size", "median"]))


if __name__ == "__main__":
    {job.__name__: job for job in (changes, alarms, towns, slow, days)}[sys.argv[1]](*sys.argv[2:])
