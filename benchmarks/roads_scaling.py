"""The CPU time and memory of a fit, as a made-up town grows. Run `tadoru warm` first.

python benchmarks/roads_scaling.py [SIDE:TRIPS ...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

SIZES = ("82:19000", "258:190000")  # Porto's links and trips, and ten times as many


def write(folder, side, trips):
    from tadoru import roads

    roads.generate_town(side, trips, progress=False).write(folder)


def fit(folder):
    from tadoru import roads

    network = roads.read_network(folder / "links.csv", folder / "nodes.csv")
    reading = roads.read_trips(folder / "trips.csv", network)
    began = time.process_time()
    model = roads.fit(network, reading, progress=False)
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    passes, used = model.trips.paths.columns, len(set(model.trips.paths.columns.tolist()))
    print(
        f"{network.links:,} links ({used:,} used), {len(model.trips):,} trips, "
        f"{len(passes):,} passes: {seconds:.1f} s of CPU, {peak / 2**10:.0f} MiB,",
        f"converged: {model.is_converged}",
        flush=True,
    )


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        with TemporaryDirectory() as folder:
            for job, *sizes in ((write, *map(int, size.split(":"))), (fit,)):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    fresh.submit(job, Path(folder), *sizes).result()
