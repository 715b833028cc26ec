"""Time and memory of the commands and calls for real networks. Run `tadoru warm` first.

python benchmarks/roads_speed.py porto [OPTIONS OF FIT AND UPDATE]
python benchmarks/roads_speed.py scale [OPTIONS OF FIT]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from roads_accuracy import DATA
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

ETAS, ROUTES = 100_000, 500
TOWNS = ((82, 19_000), (258, 190_000))  # Porto's size, and ten times that


def command(*arguments):
    """Seconds and peak MiB."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "tadoru", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, line
    seconds, mebibytes = time.perf_counter() - started, usage.ru_maxrss / 1024
    print(f"tadoru {arguments[0]}: {seconds:.1f} s, {mebibytes:.0f} MiB", flush=True)
    return np.array([seconds, mebibytes])


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def porto(scratch, *options):
    folder, model = DATA / "porto", scratch / "porto.model"
    test = pd.read_csv(folder / "trips_test.csv")
    test[::25].to_csv(scratch / "more.csv", index=False)  # 1% of the training trips
    files = folder / "links.csv", folder / "trips_train.csv", "--nodes", folder / "nodes.csv"
    fit = command("fit", *files, "--out", model, *options)
    update = command("update", model, scratch / "more.csv", "--out", scratch / "new", *options)
    print(f"An update is {update[0] / fit[0]:.2f} of a fit; {model.stat().st_size / 2**20:.0f} MiB")
    command("predict", model, folder / "trips_test.csv", "--out", scratch / "p.csv")
    command("links", model, "--out", scratch / "links.csv")
    command("route", model, "-8.61,41.15", "-8.65,41.17")
    calls(model, test)


def calls(path, test):
    from tadoru import roads

    model, rng = roads.load(path), np.random.default_rng(0)
    many = test.sample(ETAS, replace=True, random_state=0).assign(trip_id=range(ETAS))
    many["start_time"] = rng.choice(test["start_time"], ETAS)
    print(f"{ETAS:,} ETAs: {timed(lambda: roads.predict(model, many)):.2f} s")

    network = model.network
    graph = sparse.csr_array((roads.link_times(model)["estimate"], tuple(network.ends)))
    graph.resize(2 * [len(network.node_ids)])
    links, offsets = model.trips.paths.columns, model.trips.paths.offsets
    ours, theirs = [], []
    for trips in rng.integers(len(model.trips), size=(ROUTES, 2)):
        source, target = network.ends[0, links[offsets[trips]]]
        if np.isfinite(dijkstra(graph, indices=source)[target]):
            ends = network.node_names[[source, target]]
            ours.append(timed(lambda e=ends: roads.route(model, *e, depart="2014-07-01T08:30")))
            theirs.append(timed(lambda s=source: dijkstra(graph, True, s, True)))
    print(f"A route with its ETA: {1000 * np.mean(ours[1:]):.2f} ms (the first, {ours[0]:.2f} s)")
    print(f"SciPy's Dijkstra: {1000 * np.mean(theirs[1:]):.2f} ms")


def scale(scratch, *options):
    found = []
    for side, trips in TOWNS:
        # In a process of its own, since a child's peak memory starts at its parent's.
        make = f"roads.generate_town({side}, {trips}).write(pathlib.Path({str(scratch)!r}))"
        subprocess.check_call(
            [sys.executable, "-c", f"import pathlib, tadoru.roads as roads; {make}"]
        )
        files = scratch / "links.csv", scratch / "trips.csv", "--nodes", scratch / "nodes.csv"
        found.append(command("fit", *files, "--out", scratch / "model", *options))
    print("Growth: {:.1f} times in time, and {:.1f} in memory".format(*found[1] / found[0]))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"porto": porto, "scale": scale}[sys.argv[1]](Path(folder), *sys.argv[2:])
