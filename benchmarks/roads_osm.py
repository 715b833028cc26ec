"""The OpenStreetMap reader against OSRM, and on a large region. OSRM needs osrm-bindings.

python benchmarks/roads_osm.py routes EXTRACT [car|bicycle|walk] [PAIRS]
python benchmarks/roads_osm.py region EXTRACT [COPIES]
"""

import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby, pairwise
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import osmium

from tadoru import roads
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.snapping import well_connected

PROFILES = {"car": "car", "bicycle": "bicycle", "walk": "foot"}
FINE = "fine"


class Osrm:
    """With its own profile for the mode."""

    def __init__(self, extract, mode, folder, algorithm="MLD"):
        import osrm

        self._osrm, self._home = osrm, Path(osrm.__file__).parent
        self._base, self._algorithm = folder / "map.osrm", algorithm
        copy = shutil.copyfile(extract, folder / f"map{''.join(extract.suffixes)}")
        profile = self._home / "share" / "profiles" / f"{PROFILES[mode]}.lua"
        self._run("extract", "-p", profile, copy)
        if algorithm == "MLD":
            self._run("partition", self._base)
        self.apply()

    def _run(self, program, *arguments):
        command = [self._home / "bin" / f"osrm-{program}", "-t", "1", *arguments]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        return done.stdout + done.stderr

    def apply(self, speeds=None, turns=None):
        """Start again with these files, over any earlier ones. Gives what OSRM said of them."""
        options = ["--segment-speed-file", speeds] * bool(speeds)
        options += ["--turn-penalty-file", turns] * bool(turns)
        self._engine = None  # which maps the files that are about to change
        program = "customize" if self._algorithm == "MLD" else "contract"
        said = self._run(program, self._base, *options)
        self._engine = self._osrm.OSRM(
            storage_config=str(self._base), algorithm=self._algorithm, use_shared_memory=False
        )
        return said

    def seconds(self, points, bearings=()):
        """Along the route through these points, or NaN."""
        found = self._ask(points, bearings, overview="false")
        return found["duration"] if found else np.nan

    def _ask(self, points, bearings, **options):
        asked = self._osrm.RouteParameters(
            coordinates=[tuple(point) for point in points.tolist()],
            continue_straight=True,
            **({"bearings": [(int(b), 5) for b in bearings]} if len(bearings) else {}),
            **options,
        )
        try:
            return self._engine.Route(asked)["routes"][0]
        except RuntimeError:
            return None

    def route(self, points, bearings=()):
        """OSM's nodes along the route through these points, and its ways of going; or None."""
        found = self._ask(points, bearings, annotations=["nodes"], steps=True, snapping="any")
        if not found:
            return None
        nodes = [int(node) for leg in found["legs"] for node in leg["annotation"]["nodes"]]
        return nodes, {step["mode"] for leg in found["legs"] for step in leg["steps"]}


class Ours:
    def __init__(self, network):
        self.network, self.movements = network, Movements(network)
        self.router = self.movements.router(network.first_guess, 0)
        lines = np.split(network.osm_nodes, network.shapes.offsets[1:-1])
        self._link = {pair: k for k, line in enumerate(lines) for pair in pairwise(line.tolist())}
        banned = network.banned
        self._banned = {tuple(banned.row(k).tolist()) for k in range(len(banned.offsets) - 1)}

    def links_along(self, nodes):
        return np.array([k for k, _ in groupby(self._link[pair] for pair in pairwise(nodes))])

    def verdict(self, nodes):
        """On a route of OSRM's."""
        for pair in pairwise(nodes):
            if pair not in self._link:
                return "wrong way" if pair[::-1] in self._link else "missing segment", pair
        links = self.links_along(nodes).tolist()
        for length in {len(run) for run in self._banned}:
            for k in range(len(links)):
                if (run := tuple(links[k : k + length])) in self._banned:
                    return "banned run", tuple(self.network.link_ids[list(run)])
        return FINE, None

    def waypoint(self, link):
        """The middle of a link's longest segment, and its bearing."""
        first, end = self.network.shapes.offsets[link : link + 2]
        points = self.network.shapes.points[first:end]
        steps = np.diff(self.network.flattened(points), axis=0)
        k = np.hypot(*steps.T).argmax()
        return points[k : k + 2].mean(axis=0), round(np.degrees(np.arctan2(*steps[k]))) % 360


def osrm_verdict(osrm, ours, links):
    """On a route of ours: sent through the middle of each link, OSRM must need no detour."""
    points, bearings = map(np.array, zip(*map(ours.waypoint, links), strict=True))

    def follows(part):
        found = osrm.route(points[part], bearings[part])
        shapes = ours.network.shapes.offsets
        own = [ours.network.osm_nodes[shapes[k] : shapes[k + 1]] for k in links[part]]
        return found is not None and set(found[0]) <= set(np.concatenate(own).tolist())

    if follows(slice(None)):
        return FINE, None
    turn = next((k for k in range(len(links) - 1) if not follows(slice(k, k + 2))), 0)
    return "refused", tuple(ours.network.link_ids[links[turn : turn + 2]])


def compare(extract, network, mode="car", pairs=1000):
    """Count the verdicts on OSRM's routes between random junctions, and on ours."""
    ours, theirs, mine = Ours(network), Counter(), Counter()
    junctions = np.flatnonzero(well_connected(ours.network))
    with TemporaryDirectory() as folder:
        osrm = Osrm(Path(extract), mode, Path(folder))
        for ends in np.random.default_rng(0).choice(junctions, (int(pairs), 2)):
            if len(links := ours.router.routes(ends[:1], ends[1:]).columns) < 2:
                theirs["no route of ours", None] += len(links) == 0 and ends[0] != ends[1]
                continue
            mine[osrm_verdict(osrm, ours, links)] += 1
            found = osrm.route(np.array([ours.waypoint(k)[0] for k in links[[0, -1]]]))
            if found and "pushing bike" not in found[1]:
                theirs[ours.verdict(found[0])] += 1
            else:
                theirs["the bicycle is pushed" if found else "no route of OSRM's", None] += 1
    return +theirs, +mine


def routes(extract, mode="car", pairs=1000):
    both = compare(extract, roads.read_network(extract, mode=mode), mode, pairs)
    for title, verdicts in zip(("OSRM's routes", "Ours"), both, strict=True):
        print(title)
        for (verdict, where), count in verdicts.most_common(15):
            print(f"{count:6,} {verdict} {where or ''}")


def write_region(extract, region, copies):
    """Side by side, with ids as far apart as real ones are."""
    nodes = [(n.id, n.lon, n.lat, dict(n.tags)) for n in _objects(extract, osmium.osm.NODE)]
    ways = [([n.ref for n in w.nodes], dict(w.tags)) for w in _objects(extract, osmium.osm.WAY)]
    spacing = 13_000_000_000 // (len(nodes) * copies)
    rank = {node[0]: k for k, node in enumerate(nodes)}

    def renumbered(node, copy):
        return 1 + spacing * (copy * len(nodes) + rank[node])

    with osmium.SimpleWriter(region) as writer:
        for copy in range(copies):
            north, east = 0.3 * np.array(divmod(copy, 10))
            for node, lon, lat, tags in nodes:
                number, location = renumbered(node, copy), (lon + east, lat + north)
                writer.add_node(osmium.osm.mutable.Node(id=number, location=location, tags=tags))
        for copy in range(copies):
            for number, (refs, tags) in enumerate(ways, 1 + copy * len(ways)):
                own = [renumbered(node, copy) for node in refs if node in rank]
                writer.add_way(osmium.osm.mutable.Way(id=number, nodes=own, tags=tags))
    print(f"{copies * len(nodes):,} nodes, {region.stat().st_size / 2**20:.0f} MiB")


def _objects(extract, kind):
    return osmium.FileProcessor(extract, kind)


def measure(label, path, around):
    began = time.process_time()
    network = roads.read_network(path, around=around, progress=False)
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{label}: {network.links:,} links, {seconds:.1f} s of CPU, {peak / 2**10:.0f} MiB")


def region(extract, copies=50):
    points = roads.read_network(extract).points
    with TemporaryDirectory() as folder:
        tiled = Path(folder) / "region.osm.pbf"
        for job, *arguments in (
            (write_region, extract, tiled, int(copies)),
            (measure, "The extract", extract, None),
            (measure, "One copy of the region", tiled, points),
            (measure, "The whole region", tiled, None),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                fresh.submit(job, *arguments).result()


if __name__ == "__main__":
    {"routes": routes, "region": region}[sys.argv[1]](*sys.argv[2:])
