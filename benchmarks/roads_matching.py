"""How well fixes are matched, and how fast, beside fastmm if FASTMM_PYTHON has it.

python benchmarks/roads_matching.py tracks|simulated|speed [SECONDS]|end-points|scaling
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tadoru import roads
from tadoru.arrays import offsets_of, row_numbers, take_rows, whole_paths
from tadoru.roads.network.shapes import METRES_PER_DEGREE
from tadoru.roads.trips.matching.match import match_traces
from tadoru.roads.trips.traces import NO_NODE, Traces

DATA = Path(__file__).parents[2] / "shared/roads"
PEER_PYTHON = os.environ.get("FASTMM_PYTHON")
WAITING_SHARE, LONGEST_WAIT_S, WILD_M = 0.25, 100, 300
# Seconds between fixes; noise in metres; seconds for which it lasts; the share of wild fixes.
CONDITIONS = [
    (1, 5, 0, 0),
    (1, 8, 30, 0.01),
    (1, 30, 0, 0),
    (5, 10, 60, 0),
    (5, 50, 0, 0),
    (15, 10, 0, 0.03),
    (30, 10, 0, 0),
    (60, 20, 0, 0),
    (120, 10, 0, 0),
]


def as_traces(points, seconds, are_end_points=False):
    """From a list of arrays of each."""
    count, offsets = len(points), offsets_of(np.array([len(part) for part in seconds]))
    ids, nodes = pd.RangeIndex(count).astype(str), np.full(offsets[-1], NO_NODE)
    starts = pd.Series(np.full(count, np.datetime64("2024-01-02T08:00:00")))
    unknown = np.full(count, np.nan), np.arange(count), {}, are_end_points
    return Traces(ids, offsets, np.vstack(points), nodes, np.concatenate(seconds), starts, *unknown)


def simulate(network, paths, totals, every, noise, memory=0, wild=0):
    """Fixes along the paths, at an uneven pace and with waits at some junctions."""
    rng, points, seconds = np.random.default_rng(0), [], []
    east = np.cos(np.radians(np.median(network.points[:, 1])))
    unit = METRES_PER_DEGREE * np.array([east, 1]) if network.geographic else 1
    for trip, total in enumerate(totals):
        links = paths.row(trip)
        nodes = network.points[np.append(network.ends[0, links[0]], network.ends[1, links])]
        drive = (network.chords[links] + 0.1) * rng.lognormal(0, 0.3, len(links))
        wait = rng.exponential(1, len(links)) * (rng.random(len(links)) < 0.1) + 1e-9
        wait = np.minimum(wait * WAITING_SHARE * total / wait.sum(), LONGEST_WAIT_S)
        drive *= (1 - WAITING_SHARE) * total / drive.sum()
        times = np.append(0, np.cumsum(np.column_stack([drive, wait]))[:-1])
        seen = np.append(np.arange(0, times[-1] - 0.5, every), times[-1])
        true = [np.interp(seen, times, axis.repeat(2)[1:-1]) for axis in nodes.T]
        errors, kept = rng.normal(0, noise, (len(seen), 2)), np.exp(-every / max(memory, 1e-9))
        errors[1:] *= np.sqrt(1 - kept**2)
        errors = lfilter([1], [1, -kept], errors, axis=0)
        errors += (rng.random((len(seen), 1)) < wild) * rng.normal(0, WILD_M, errors.shape)
        points.append(np.column_stack(true) + errors / unit)
        seconds.append(seen)
    return as_traces(points, seconds)


def ours(network, traces):
    """CPU seconds, and each matched link with its trace."""
    start = process_time()
    matched = match_traces(network, traces, workers=1)
    paths = matched.trips.paths
    return process_time() - start, matched.traces[row_numbers(paths.offsets)], paths.columns


def theirs(network, traces):
    """The same of fastmm."""
    points = network.flattened(traces.points)
    with TemporaryDirectory() as folder:
        job, result = Path(folder, "job.npz"), Path(folder, "result.npz")
        np.savez(job, plane=network.plane, ends=network.ends, points=points, offsets=traces.offsets)
        script = Path(__file__).with_name("fastmm_peer.py")
        subprocess.run([PEER_PYTHON, script, job, result], check=True, stdout=subprocess.DEVNULL)
        with np.load(result) as stored:
            return float(stored["seconds"]), *stored["found"]


MATCHERS = {"Tadoru": ours, "fastmm": theirs} if PEER_PYTHON else {"Tadoru": ours}


def lengths(network, true, traces, links):
    """In both the matched and the true paths, and in either."""
    count = network.links
    pair = traces * count + links, row_numbers(true.offsets) * count + true.columns
    return [network.sizes[join(*pair) % count].sum() for join in (np.intersect1d, np.union1d)]


def compare(label, network, traces, true):
    for name, matcher in MATCHERS.items():
        spent, *found = matcher(network, traces)
        both, either = lengths(network, true, *found)
        fixes = len(traces.points)
        print(f"{label}, {name}: overlap {both / either:.1%}; {fixes:,} fixes in {spent:.2f} s")


def tracks():
    for every in (1, 5, 30, 60):
        figures = {name: [] for name in MATCHERS}
        for folder in sorted((DATA / "tracks").iterdir()):
            network = roads.read_network(folder / "links.csv.gz", folder / "nodes.csv.gz")
            fixes = pd.read_csv(folder / "fixes.csv.gz", parse_dates=["time"])[::every]
            seconds = (fixes["time"] - fixes["time"].iloc[0]).dt.total_seconds().to_numpy()
            traces = as_traces([fixes[["lon", "lat"]].to_numpy()], [seconds])
            true = network.link_ids.get_indexer((folder / "true_path.txt").read_text().split())
            for name, matcher in MATCHERS.items():
                _, *found = matcher(network, traces)
                figures[name].append(lengths(network, whole_paths([true]), *found))
        for name, rows in figures.items():
            both, either = np.transpose(rows)
            print(
                f"Every {every} s, {name}: overlap {both.sum() / either.sum():.1%} of all, "
                f"{np.mean(both / either):.1%} of a track on average"
            )


def porto():
    network = roads.read_network(DATA / "porto/links.csv", DATA / "porto/nodes.csv")
    trips = roads.read_trips(DATA / "porto/trips_train.csv", network).trips
    few = trips.sample(2)
    ours(network, simulate(network, few.paths, few.totals, 5, 5))  # load the kernels
    return network, trips


def simulated():
    network, trips = porto()
    trips = trips.sample(500)
    for condition in CONDITIONS:
        traces = simulate(network, trips.paths, trips.totals, *condition)
        label = "Every {} s, noise {} m lasting {} s, {:.0%} wild".format(*condition)
        compare(label, network, traces, trips.paths)


def speed(every="15"):
    network, trips = porto()
    wanted = 1.05e6 * float(every) / trips.totals.mean()
    chosen = np.arange(int(1.2 * wanted)) % len(trips)
    traces = simulate(
        network, take_rows(trips.paths, chosen), trips.totals[chosen], float(every), 10
    )
    count = traces.offsets.searchsorted(1_000_000)
    parts = (np.split(both, traces.offsets[1:])[:count] for both in (traces.points, traces.seconds))
    compare(f"Every {every} s", network, as_traces(*parts), take_rows(trips.paths, chosen[:count]))


def end_points():
    network = roads.read_network(DATA / "manhattan/manhattan.osm.pbf")
    table = pd.read_csv(DATA / "manhattan/trips_train.csv.gz")
    columns = [f"{end}_{axis}itude" for end in ("pickup", "dropoff") for axis in ("long", "lat")]
    points = table[columns].to_numpy().reshape(-1, 2, 2)
    for count in (10, len(points), 1_000_000):
        ends = points[np.arange(count) % len(points)]
        spent, routed, _ = ours(network, as_traces(ends, np.tile([0.0, 600], (count, 1)), True))
        print(f"{count:,} trips in {spent:.1f} s, {len(np.unique(routed)):,} routed; {peak()}")


def scaling():
    """Grids of two-way streets, with a fix for every link."""
    rng = np.random.default_rng(0)
    for side in (5, 125, 250, 500):
        row, column = np.divmod(np.arange(side * side), side)
        nodes = pd.DataFrame({"node_id": row * side + column, "x": 100 * column, "y": 100 * row})
        west, south = np.flatnonzero(column < side - 1), np.flatnonzero(row < side - 1)
        tails, heads = np.append(west, south), np.append(west + 1, south + side)
        links = pd.DataFrame({"from": np.append(tails, heads), "to": np.append(heads, tails)})
        network = roads.read_network(links.assign(link_id=links.index, length_m=100), nodes)
        count = max(network.links // 100, 1)
        moves = np.eye(2)[rng.integers(2, size=(count, 100))].cumsum(axis=1)
        corners = 100 * (rng.integers(max(side - 70, 1), size=(count, 1, 2)) + moves)
        traces = as_traces(rng.normal(corners, 10), np.tile(10.0 * np.arange(100), (count, 1)))
        print(f"{network.links:,} links and fixes: {ours(network, traces)[0]:.2f} s; {peak()}")


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB at most so far"


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
