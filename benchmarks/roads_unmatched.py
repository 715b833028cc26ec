"""Error and coverage from trips whose paths are not given.

python benchmarks/roads_unmatched.py manhattan|porto|chicago|towns|million
"""

import resource
import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from roads_accuracy import DATA, porto_network, report, report_links

from tadoru import roads

MANHATTAN = DATA / "manhattan"
TOWNS = 4


def timed_fit(network, trips):
    wall, cpu = time.perf_counter(), time.process_time()
    model = roads.fit(network, trips)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{model}: {wall:.0f} s, {cpu:.0f} s of CPU, {peak:.1f} GiB\n{roads.convergence(model)}")
    return model


def manhattan():
    model = timed_fit(MANHATTAN / "manhattan.osm.pbf", MANHATTAN / "trips_train.csv.gz")
    print(roads.evaluate(model, MANHATTAN / "trips_test.csv.gz"))


def million():
    """The training records over again, jittered, each at its ETA times another record's luck."""
    rng, trips = np.random.default_rng(0), pd.read_csv(MANHATTAN / "trips_train.csv.gz")
    etas = roads.predict(roads.fit(MANHATTAN / "manhattan.osm.pbf", trips), trips)["estimate"]
    trips = trips.assign(eta=etas).dropna(subset="eta")
    trips = trips.sample(1_020_000, replace=True, random_state=0, ignore_index=True)
    luck = rng.permutation(trips["trip_duration"] / trips["eta"])
    places = trips.filter(regex="itude")
    later = pd.to_timedelta(rng.integers(-600, 600, len(trips)), "s")
    made = (places + rng.normal(0, 3e-4, places.shape)).assign(
        start_time=pd.to_datetime(trips["pickup_datetime"]) + later,
        total_s=trips["eta"] * luck,
    )
    model = timed_fit(MANHATTAN / "manhattan.osm.pbf", made)
    print(roads.evaluate(model, MANHATTAN / "trips_test.csv.gz"))


def hidden(network, trips, by):
    """With the end nodes in place of the path; or else the middles of the end links."""
    ids = trips["links"].str.split()
    first, last = (network.link_ids.get_indexer(ids.str[end]) for end in (0, -1))
    if by == "nodes":
        ends = {"from": network.ends[0, first], "to": network.ends[1, last]}
        ends = {name: network.node_ids[nodes] for name, nodes in ends.items()}
    else:
        middles = np.vstack([network.points[network.ends[:, k]].mean(0).T for k in (first, last)])
        ends = dict(zip(["from_lon", "from_lat", "to_lon", "to_lat"], middles, strict=True))
    return trips.drop(columns="links").assign(**ends)


def porto():
    network = porto_network()
    training, test = (pd.read_csv(DATA / f"porto/trips_{part}.csv") for part in ("train", "test"))
    for fitted_by in ("nodes", "middles", None):
        model = timed_fit(network, hidden(network, training, fitted_by) if fitted_by else training)
        for tested_by in (None, fitted_by or "middles"):
            tested = hidden(network, test, tested_by) if tested_by else test
            error, _, coverage = roads.evaluate(model, tested).scores.loc["model"]
            print(
                f"From {fitted_by or 'paths'}, on {tested_by or 'paths'}: "
                f"{error:.1f} s, covering {coverage:.1%}"
            )


def chicago():
    """Whole trips, from a fix a minute of others."""
    folder = DATA / "chicago"
    network = roads.read_network(folder / "links.csv.gz", folder / "nodes.csv.gz", crs="EPSG:32616")
    report_links(
        report(network, folder / "fixes_train.csv.gz", folder / "trips_test.csv.gz"), folder
    )


def towns():
    """The share of 90% intervals that hold a link's true time."""
    rows = []
    for seed, informed in product(range(100, 100 + TOWNS), (False, True)):
        town = roads.generate_town(16, 2500, seed=seed, informed=informed)
        network, ends = roads.read_network(town.links, town.nodes), town.end_points(noise_m=10)
        kinds = {f"a fix every {seconds} s": town.fixes(seconds) for seconds in (5, 30, 120)}
        kinds |= {"end points": ends.drop(columns="distance_m"), "and distances": ends}
        for kind, trips in kinds.items():
            links = roads.link_times(roads.fit(network, trips, progress=False))
            inside = (links["low"] < town.truth) & (town.truth < links["high"])
            error = (links["estimate"] / town.truth - 1).abs().median()
            rows.append((kind, informed, inside.mean(), error))
    table = pd.DataFrame(rows, columns=["kind", "informed", "coverage", "median error"])
    print(table.groupby(["kind", "informed"], sort=False).mean().round(3))


if __name__ == "__main__":
    {job.__name__: job for job in (manhattan, porto, chicago, towns, million)}[sys.argv[1]]()
