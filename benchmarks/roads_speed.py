"""Time and memory on Porto. Run `tadoru warm` first.

python benchmarks/roads_speed.py [OPTIONS OF FIT AND UPDATE]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from peers import timed
from processes import measure
from roads_accuracy import DATA
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

ETAS, ROUTES = 100_000, 500


def command(*arguments):
    seconds, mebibytes, _ = measure("-m", "tadoru", *arguments)
    print(f"tadoru {arguments[0]}: {seconds:.1f} s, {mebibytes:.0f} MiB", flush=True)
    return seconds


def porto(scratch, *options):
    folder, model = DATA / "porto", scratch / "porto.model"
    test = pd.read_csv(folder / "trips_test.csv")
    test[::25].to_csv(scratch / "more.csv", index=False)  # 1% of the training trips
    files = folder / "links.csv", folder / "trips_train.csv", "--nodes", folder / "nodes.csv"
    fit = command("fit", *files, "--out", model, *options)
    update = command("update", model, scratch / "more.csv", "--out", scratch / "new", *options)
    print(f"An update is {update / fit:.2f} of a fit; {model.stat().st_size / 2**20:.0f} MiB")
    command("predict", model, folder / "trips_test.csv", "--out", scratch / "p.csv")
    command("links", model, "--out", scratch / "links.csv")
    command("route", model, "-8.61,41.15", "-8.65,41.17")
    command("map", model, "--out", scratch / "map.html")
    print(f"Its page is {(scratch / 'map.html').stat().st_size / 2**20:.1f} MiB")
    calls(model, test)


def calls(path, test):
    from tadoru import roads

    model, rng = roads.load(path), np.random.default_rng(0)
    many = test.sample(ETAS, replace=True, random_state=0).assign(trip_id=range(ETAS))
    many["start_time"] = rng.choice(test["start_time"], ETAS)
    print(f"{ETAS:,} ETAs: {timed(lambda: roads.predict(model, many))[0]:.2f} s")

    network = model.network
    graph = sparse.csr_array((roads.link_times(model)["estimate"], tuple(network.ends)))
    graph.resize(2 * [len(network.node_ids)])
    links, offsets = model.trips.paths.columns, model.trips.paths.offsets
    ours, theirs = [], []
    for trips in rng.integers(len(model.trips), size=(ROUTES, 2)):
        source, target = network.ends[0, links[offsets[trips]]]
        if np.isfinite(dijkstra(graph, indices=source)[target]):
            ends = network.node_names[[source, target]]
            ours.append(timed(lambda e=ends: roads.route(model, *e, depart="2014-07-01T08:30"))[0])
            theirs.append(timed(lambda s=source: dijkstra(graph, True, s, True))[0])
    print(f"A route with its ETA: {1000 * np.mean(ours[1:]):.2f} ms (the first, {ours[0]:.2f} s)")
    print(f"SciPy's Dijkstra: {1000 * np.mean(theirs[1:]):.2f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        porto(Path(folder), *sys.argv[1:])
