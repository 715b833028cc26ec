"""Error and coverage on real trips, and the calibration of link intervals on made-up ones.

python benchmarks/roads_accuracy.py porto|forecast|nights|quebec|chicago|calibration
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from tadoru import roads

DATA = Path(__file__).parents[2] / "shared/roads"
WELL_MEASURED = 30  # GPS passes of a link
TOWNS = 8


def porto_network():
    return roads.read_network(DATA / "porto/links.csv", DATA / "porto/nodes.csv")


def report(network, training, test):
    model = roads.fit(network, training)
    print(roads.convergence(model), roads.evaluate(model, test), sep="\n")
    return model


def porto():
    report(porto_network(), DATA / "porto/trips_train.csv", DATA / "porto/trips_test.csv")


def forecast():
    """Every trip of Porto's last 14 days, from every trip before them."""
    parts = [pd.read_csv(DATA / f"porto/trips_{part}.csv") for part in ("train", "test")]
    trips = pd.concat(parts)
    days = pd.to_datetime(trips["start_time"]).dt.normalize()
    late = days > days.max() - pd.Timedelta(days=14)
    model = report(porto_network(), trips[~late], trips[late])
    starts = pd.to_datetime(trips["start_time"][late])
    for name, weeks in (("unseen dates", 0), ("the same trips on seen dates", 2)):
        moved = trips[late].assign(start_time=starts - pd.Timedelta(weeks=weeks))
        table = roads.predict(model, moved)
        print(f"Mean width, {name}: {(table['high'] - table['low']).mean():.1f} s")


def nights():
    """Porto's trips from midnight to 06:00, from those between 10:00 and 15:00."""
    training, test = (pd.read_csv(DATA / f"porto/trips_{part}.csv") for part in ("train", "test"))
    hours = [pd.to_datetime(trips["start_time"]).dt.hour for trips in (training, test)]
    report(porto_network(), training[hours[0].between(10, 14)], test[hours[1] < 6])


def report_links(model, folder):
    truth = pd.read_csv(folder / "links_truth.csv", dtype={"link_id": str})
    both = roads.link_times(model).merge(truth[truth["n"] >= WELL_MEASURED])
    error = (both["estimate"] - both["mean_s"]).abs().mean()
    inside = both["mean_s"].between(both["low"], both["high"]).mean()
    print(f"{len(both):,} links: error {error:.2f} s, {inside:.1%} in the 90% range")


def quebec():
    folder = DATA / "quebec"
    model = report(folder / "links.csv", folder / "trips_train.csv", folder / "trips_test.csv")
    report_links(model, folder)


def chicago():
    """Whole trips, from one-minute pieces of others."""
    folder = DATA / "chicago"
    network = roads.read_network(folder / "links.csv.gz", folder / "nodes.csv.gz", crs="EPSG:32616")
    report_links(
        report(network, folder / "pieces_train.csv.gz", folder / "trips_test.csv.gz"), folder
    )


def calibration():
    rows = []
    for seed, informed in product(range(TOWNS), (False, True)):
        town = roads.generate_town(20, 1500, seed=seed, informed=informed)
        model = roads.fit(roads.read_network(town.links, town.nodes), town.trips)
        for interval in (0.5, 0.9):
            links = roads.link_times(model, interval=interval)
            links["inside"] = (links["low"] < town.truth) & (town.truth < links["high"])
            rows.append(links.assign(interval=interval, informed=informed))
    table = pd.concat(rows)
    table["trips"] = pd.cut(table["trips"], [-1, 0, 5, 30, np.inf])
    groups = ["informed", "interval"]
    print(table.pivot_table("inside", groups, "trips").round(3))
    print(table.groupby(groups)["inside"].mean().round(3))


if __name__ == "__main__":
    {job.__name__: job for job in (porto, forecast, nights, quebec, chicago, calibration)}[
        sys.argv[1]
    ]()
