"""A made-up town whose true link times are known, for the demo, tests and benchmarks.

Its trips come from a simpler and different process than the model assumes.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError
from tadoru.files.export import write_table
from tadoru.graph.network import build_network
from tadoru.graph.shortest import shortest_path
from tadoru.progress import announcing, long_call
from tadoru.roads.network.shapes import METRES_PER_DEGREE
from tadoru.roads.trips.town_logs import blurred, fixes_along, link_ends, osm_text, paths_in

_CORNER = (139.70, 35.65)
_BLOCK_M = 130.0
_AVENUE_EVERY = 5
_SPEEDS = {"street": 7.0, "avenue": 12.0}  # metres a second
_SIGNAL_S, _SIGNAL_SHARE = 15.0, 0.15
_LINK_SD, _DAY_SD, _NOISE_SD = 0.25, 0.04, 0.12
_FARTHEST_BLOCKS = 48  # each way, so that trips do not grow with the town
_TASTES = 8  # kinds of driver, each with its own idea of the best way
_FIRST_DAY, _DAYS = "2024-04-01", 28
_BRIEFEST_S = 0.01  # between fixes


class Town(NamedTuple):
    links: pd.DataFrame
    nodes: pd.DataFrame
    trips: pd.DataFrame
    truth: Floats  # each link's seconds, averaged over the trips' start times

    def write(self, folder: Path) -> None:
        """As links.csv, nodes.csv and trips.csv."""
        for name in ("links", "nodes", "trips"):
            write_table(folder / f"{name}.csv", getattr(self, name))

    def fixes(self, every_s: float = 15, noise_m: float = 5, seed: int = 0) -> pd.DataFrame:
        """trip_id, time, lon and lat, from each trip's start to its end.

        A trip's time, to the second, is shared among its links in proportion to `truth`. `noise_m`
        is the sd of the error on each axis.
        """
        if not (every_s >= _BRIEFEST_S and noise_m >= 0):
            raise InputError(f"every_s must be at least {_BRIEFEST_S}, and noise_m at least 0")
        offsets, links = paths_in(self.links, self.trips)
        ends = link_ends(self.links, self.nodes)[:, links]
        fixes = fixes_along(self.trips, offsets, ends, self.truth[links], every_s)
        points = blurred(fixes[["lon", "lat"]].to_numpy(), noise_m, np.random.default_rng(seed))
        return fixes.assign(lon=points[:, 0], lat=points[:, 1])

    def end_points(self, noise_m: float = 0, seed: int = 0) -> pd.DataFrame:
        """trip_id, start_time, total_s, from_lon, from_lat, to_lon, to_lat and distance_m."""
        offsets, links = paths_in(self.links, self.trips)
        tails, heads = link_ends(self.links, self.nodes)
        table, rng = self.trips.drop(columns="links"), np.random.default_rng(seed)
        for end, points in (
            ("from", tails[links[offsets[:-1]]]),
            ("to", heads[links[offsets[1:] - 1]]),
        ):
            table[[f"{end}_lon", f"{end}_lat"]] = blurred(points, noise_m, rng)
        driven = np.add.reduceat(self.links["length_m"].to_numpy()[links], offsets[:-1])
        return table.assign(distance_m=driven.round(1))

    def osm(self) -> str:
        """Its streets as the text of an .osm file, in which each node's id is greater by 1."""
        return osm_text(self.links, self.nodes)


@long_call
@announcing("Making up a town")
def generate_town(
    side: int = 12,
    trips: int = 1500,
    *,
    seed: int = 0,
    informed: bool = True,
    progress: bool = True,
) -> Town:
    """A grid of `side` by `side` junctions, with avenues, signals and two rush hours.

    `informed` drivers have some idea of the true times, and so avoid slow links.
    """
    if side < 2 or trips < 1:
        raise InputError("a town needs a side of 2 or more, and a trip")
    rng = np.random.default_rng(seed)
    grid = np.arange(side * side).reshape(side, side)
    places = np.column_stack(np.divmod(grid.ravel(), side))
    metres = _BLOCK_M * (places + rng.uniform(-0.25, 0.25, places.shape))
    pairs = np.hstack([[way[:-1].ravel(), way[1:].ravel()] for way in (grid, grid.T)])
    tails, heads = np.hstack([pairs, pairs[::-1]])
    lengths = np.linalg.norm(metres[heads] - metres[tails], axis=1).round(1)
    on_avenue = ((places[tails] == places[heads]) & (places[tails] % _AVENUE_EVERY == 2)).any(
        axis=1
    )
    nominal = lengths / np.where(on_avenue, _SPEEDS["avenue"], _SPEEDS["street"])
    seconds = nominal * rng.lognormal(0, _LINK_SD, len(tails))
    seconds += rng.exponential(_SIGNAL_S, len(tails)) * (rng.random(len(tails)) < _SIGNAL_SHARE)

    network = build_network(len(places), tails, heads)
    tastes = (seconds if informed else nominal) * rng.lognormal(0, 0.4, (_TASTES, len(tails)))
    paths: list[Ints] = []
    while len(paths) < trips:
        origin = rng.integers(side, size=2)
        near = np.maximum(origin - _FARTHEST_BLOCKS, 0), np.minimum(origin + _FARTHEST_BLOCKS, side)
        source, target = grid[tuple(origin)], grid[tuple(rng.integers(*near))]
        if source != target:
            paths.append(shortest_path(network, tastes[len(paths) % _TASTES], source, target).links)

    day, minute = rng.integers(_DAYS, size=trips), rng.integers(6 * 60, 22 * 60, size=trips)
    rush = sum(np.exp(-0.5 * (minute / 60 - peak) ** 2) for peak in (8.0, 17.5))
    slowing = (1 + 0.4 * rush * (day % 7 < 5)) * rng.lognormal(0, _DAY_SD, _DAYS)[day]
    totals = np.array([seconds[path].sum() for path in paths]) * slowing
    starts = np.datetime64(_FIRST_DAY, "m") + (day * 24 * 60 + minute).astype("timedelta64[m]")
    degrees = _CORNER + metres / METRES_PER_DEGREE / [np.cos(np.radians(_CORNER[1])), 1]
    link_ids, node_ids = (np.arange(count).astype(str) for count in (len(tails), len(places)))
    links = {"link_id": link_ids, "from": node_ids[tails], "to": node_ids[heads]}
    links |= {"length_m": lengths, "class": np.where(on_avenue, "avenue", "street")}
    logged = {
        "trip_id": np.arange(trips).astype(str),
        "start_time": starts.astype(str),
        "total_s": (totals * rng.lognormal(0, _NOISE_SD, trips)).round(1),
        "links": [" ".join(link_ids[path].tolist()) for path in paths],
    }
    nodes = {"node_id": node_ids, "lon": degrees[:, 0].round(6), "lat": degrees[:, 1].round(6)}
    return Town(
        pd.DataFrame(links), pd.DataFrame(nodes), pd.DataFrame(logged), seconds * slowing.mean()
    )
