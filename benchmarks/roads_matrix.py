"""Matrices: speed beside OSRM's table service, and agreement with `predict`, `route` and trips.

python benchmarks/roads_matrix.py speed|large|manhattan|porto [MODEL]
python benchmarks/roads_matrix.py towns|region

A MODEL saves fitting one to the training trips. Run `tadoru warm` first. OSRM needs osrm-bindings.
"""

import logging
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from roads_accuracy import DATA, porto_network
from roads_osm import Osrm
from roads_unmatched import MANHATTAN, hidden

from tadoru import roads

EXTRACT = MANHATTAN / "manhattan.osm.pbf"
FIGURES = ["estimate", "low", "high"]
ENDS = [["from_lon", "from_lat"], ["to_lon", "to_lat"]]
RUSH = "2016-03-08T08:30"
REPEATS, PAIRS, SHORT_SHARE = 5, 400, 0.02
FIRST_CALL = """
import sys, time
import pandas as pd
from tadoru import roads
model, places = roads.load(sys.argv[1]), pd.read_csv(sys.argv[2])
began = time.perf_counter()
roads.matrix(model, places, depart=sys.argv[3])
print(f"First call in a new process: {time.perf_counter() - began:.2f} s")
"""


def manhattan_model(file):
    return roads.load(file) if file else roads.fit(EXTRACT, MANHATTAN / "trips_train.csv.gz")


def taxi_trips():
    trips = pd.read_csv(MANHATTAN / "trips_test.csv.gz").filter(regex="^pickup|^dropoff_l|duration")
    return trips.set_axis(["start_time", *ENDS[0], *ENDS[1], "total_s"], axis=1)


def pickups(count):
    return taxi_trips()[ENDS[0]][:count].set_axis(["lon", "lat"], axis=1)


def seconds(call, *arguments, **options):
    """Wall time, and CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    call(*arguments, **options)
    return time.perf_counter() - wall, time.process_time() - cpu


def show(label, runs):
    print("{}: {:.2f} s, {:.2f} s of CPU".format(label, *np.median(np.atleast_2d(runs), axis=0)))


def speed(file=None):
    """500 taxis' pick-ups. Each repeat has a new departure time, and the median is shown."""
    import osrm

    places, runs = pickups(500), {}
    with TemporaryDirectory() as name:
        saved, table = Path(name) / "model", Path(name) / "places.csv"
        roads.save(model := manhattan_model(file), saved)
        places.to_csv(table, index=False)
        engine = Osrm(EXTRACT, "car", Path(name))._engine
        asked = osrm.TableParameters(coordinates=list(places.itertuples(index=False, name=None)))
        roads.matrix(model, places[:2])  # which loads the kernels
        for repeat in range(REPEATS):
            model, hour = roads.load(saved), f"2016-03-08T{11 + repeat}:00"
            for label, *call, options in (
                ("OSRM's table", engine.Table, asked, {}),
                ("First call on a model", roads.matrix, model, places, {"depart": RUSH}),
                ("A later call, at another time", roads.matrix, model, places, {"depart": hour}),
                (
                    "Fastest routes",
                    roads.matrix,
                    model,
                    places,
                    {"depart": hour, "prefer": "fastest"},
                ),
            ):
                runs.setdefault(label, []).append(seconds(*call, **options))
        for label, each in runs.items():
            show(label, each)
        subprocess.run([sys.executable, "-c", FIRST_CALL, saved, table, RUSH], check=True)
        line = ["matrix", saved, table, "--depart", RUSH, "--out", Path(name) / "matrix.csv"]
        wall, _ = seconds(subprocess.run, [sys.executable, "-m", "tadoru", *line], check=True)
        print(f"The command: {wall:.2f} s")


def twice(model, places, depart):
    for label in ("first call", "later call"):
        show(
            f"{len(places):,} places, {label}", seconds(roads.matrix, model, places, depart=depart)
        )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


def large(file=None):
    twice(manhattan_model(file), pickups(2000), RUSH)


def region():
    """500 places all over a town of 250,000 links."""
    town = roads.generate_town(251, 2000)
    model = roads.fit(roads.read_network(town.links, town.nodes), town.trips, effort=1e-6)
    twice(model, town.nodes.sample(500, random_state=0)[["lon", "lat"]] + 2e-4, "08:30")


def pairs_of(found, rng):
    """Rows and columns: of any pairs, and of the shortest."""
    order = np.argsort(found.estimate, axis=None)
    order = order[found.estimate.ravel()[order] > 0]
    for label, some in (("any", order), ("shortest", order[: int(SHORT_SHARE * len(order))])):
        yield label, np.unravel_index(rng.choice(some, PAIRS), found.estimate.shape)


def differences(label, found, pairs, exact):
    errors = np.log(np.array([getattr(found, name)[pairs] for name in FIGURES]).T / exact)
    each = (
        "{} {:+.1%} {:.1%} {:.1%}".format(name, np.nanmean(e), *np.nanquantile(abs(e), [0.5, 0.95]))
        for name, e in zip(FIGURES, errors.T, strict=True)
    )
    print(f"  {label:<32}" + "   ".join(each))


def agreement(model, points, depart):
    print("Differences: their mean, and the median and 95th percentile of their sizes")
    rng, found = np.random.default_rng(0), roads.matrix(model, points, depart=depart)
    for label, pairs in pairs_of(found, rng):
        trips = pd.DataFrame(np.hstack(points[np.array(pairs)]), columns=ENDS[0] + ENDS[1])
        exact = roads.predict(model, trips.assign(start_time=depart))[FIGURES].to_numpy()
        differences(f"from predict, {label} pairs", found, pairs, exact)
    nodes = rng.permutation(model.network.node_names)[: len(points)]
    found = roads.matrix(model, nodes, depart=depart, prefer="fastest")
    for label, pairs in pairs_of(found, rng):
        routes = [roads.route(model, *ends, depart=depart) for ends in nodes[np.array(pairs)].T]
        exact = [[getattr(route, name) for name in FIGURES] for route in routes]
        differences(f"from route, {label} pairs", found, pairs, exact)


def scores(model, trips):
    """Each trip is a matrix of one pair, at its own start. The shortest are by `predict`."""
    tables = {"predict": roads.predict(model, trips)[FIGURES].to_numpy()}
    for prefer in ("usual", "fastest"):
        tables[prefer] = np.full((len(trips), 3), np.nan)
    ends = np.stack([trips[end].to_numpy() for end in ENDS], axis=1)
    usable = np.flatnonzero(np.isfinite(tables["predict"][:, 0]))
    for k in usable:
        for prefer in ("usual", "fastest"):
            depart = trips["start_time"].iloc[k]
            found = roads.matrix(model, ends[k, :1], ends[k, 1:], depart=depart, prefer=prefer)
            tables[prefer][k] = [getattr(found, name).item() for name in FIGURES]
    totals, order = trips["total_s"].to_numpy()[usable], tables["predict"][usable, 0].argsort()
    for label, table in tables.items():
        estimate, low, high = table[usable].T
        inside = (low <= totals) & (totals <= high)
        fifths = " ".join(f"{part.mean():.0%}" for part in np.array_split(inside[order], 5))
        print(
            f"  {label:<8} on {len(usable):,} trips: error {abs(estimate - totals).mean():.1f} s, "
            f"actual / ETA {np.median(totals / estimate):.3f}, "
            f"covering {inside.mean():.1%} ({fifths})"
        )


def check(model, trips, depart, count=800):
    agreement(model, trips[ENDS[0]].to_numpy()[:500], depart)
    scores(model, trips.sample(count, random_state=0))


def manhattan(file=None):
    check(manhattan_model(file), taxi_trips(), RUSH)


def porto(file=None):
    """From the middle of each test trip's first link to the middle of its last."""
    training, test = (pd.read_csv(DATA / f"porto/trips_{part}.csv") for part in ("train", "test"))
    model = roads.load(file) if file else roads.fit(porto_network(), training)
    check(model, hidden(model.network, test, "middles"), "2014-04-04T09:00")


def towns():
    """With totals within 0.5% of the sums of their links' times; and with 30 trips."""
    town = roads.generate_town(12, 3500, seed=3)
    network, rng = roads.read_network(town.links, town.nodes), np.random.default_rng(0)
    sums = [town.truth[np.array(links.split(), int)].sum() for links in town.trips["links"]]
    precise = town.trips.assign(total_s=sums * rng.lognormal(0, 0.005, len(sums)))
    for label, own, count in (
        ("Precise", town._replace(trips=precise), 2500),
        ("Scarce", town, 30),
    ):
        print(label)
        trips = own.end_points(noise_m=8).drop(columns="distance_m")[2500:]
        check(roads.fit(network, own.trips[:count]), trips, "2024-04-09T08:30", 1000)


if __name__ == "__main__":
    logging.getLogger("tadoru").setLevel(logging.ERROR)
    jobs = (speed, large, region, manhattan, porto, towns)
    {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
