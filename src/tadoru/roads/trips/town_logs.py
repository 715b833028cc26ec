"""A made-up town as people really hold one: an OpenStreetMap file, GPS fixes and end points."""

import math

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, offsets_of, row_numbers
from tadoru.roads.network.shapes import METRES_PER_DEGREE

_DIGITS = 6  # of a degree: a tenth of a metre
_HIGHWAYS = {"street": "residential", "avenue": "secondary"}
_NAMES = ("Ash", "Birch", "Cedar", "Elm", "Ginkgo", "Hazel", "Larch", "Maple", "Oak", "Pine")


def paths_in(links: pd.DataFrame, trips: pd.DataFrame) -> tuple[Ints, Ints]:
    """Offsets, and the rows of `links` that the trips drive."""
    lists = trips["links"].str.split()
    rows = pd.Index(links["link_id"]).get_indexer(pd.Index(lists.explode()))
    return offsets_of(lists.map(len).to_numpy()), rows


def link_ends(links: pd.DataFrame, nodes: pd.DataFrame) -> Floats:
    """(2, links, 2)"""
    points = nodes.set_index("node_id")[["lon", "lat"]]
    return np.stack([points.loc[links[end]].to_numpy() for end in ("from", "to")])


def fixes_along(
    trips: pd.DataFrame, offsets: Ints, ends: Floats, weights: Floats, every_s: float
) -> pd.DataFrame:
    """Exact ones. `ends`, (2, entries, 2), and `weights` are for each link of each path."""
    totals = np.maximum(trips["total_s"].to_numpy().round(), 1)
    fix_offsets = offsets_of(np.ceil(totals / every_s).astype(np.int64) + 1)
    trip = row_numbers(fix_offsets)
    seconds = np.minimum((np.arange(len(trip)) - fix_offsets[trip]) * every_s, totals[trip])
    # All the paths are laid end to end, on a line along which each link has its weight.
    passed = np.append(0, np.cumsum(weights))
    first, last = passed[offsets[trip]], passed[offsets[trip + 1]]
    along = first + (last - first) * seconds / totals[trip]
    entry = np.minimum(np.searchsorted(passed, along, "right"), offsets[trip + 1]) - 1
    share = ((along - passed[entry]) / weights[entry])[:, None]
    lon, lat = (ends[0, entry] * (1 - share) + ends[1, entry] * share).T
    unit = "s" if every_s % 1 == 0 else "ms"
    starts = np.array(trips["start_time"], "datetime64[ms]")
    times = starts[trip] + (1000 * seconds).round().astype("timedelta64[ms]")
    return pd.DataFrame(
        {
            "trip_id": trips["trip_id"].to_numpy()[trip],
            "time": times.astype(f"datetime64[{unit}]").astype(str),
            "lon": lon,
            "lat": lat,
        }
    )


def blurred(points: Floats, noise_m: float, rng: np.random.Generator) -> Floats:
    """Longitudes and latitudes, with normal errors of this sd on each axis."""
    errors = rng.normal(0, noise_m / METRES_PER_DEGREE, points.shape)
    errors[:, 0] /= np.cos(np.radians(points[:, 1]))
    return (points + errors).round(_DIGITS)


def osm_text(links: pd.DataFrame, nodes: pd.DataFrame) -> str:
    """A two-way street for each row and column of the grid. OSM's ids start at 1, not 0."""
    side, ids = math.isqrt(len(nodes)), nodes["node_id"].to_numpy()
    grid, classes = np.arange(side * side).reshape(side, side), links.set_index(["from", "to"])
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6" generator="Tadoru">']
    for number, (lon, lat) in enumerate(nodes[["lon", "lat"]].to_numpy(), 1):
        lines.append(f'  <node id="{number}" version="1" lat="{lat:.6f}" lon="{lon:.6f}"/>')
    for number, way in enumerate([*grid, *grid.T]):
        kind, place = str(classes.at[(ids[way[0]], ids[way[1]]), "class"]), number % side
        round_, tree = divmod(place, len(_NAMES))
        name = (
            _NAMES[tree] + f" {round_ + 1}" * (round_ > 0) if number < side else f"No. {place + 1}"
        )
        lines += [
            f'  <way id="{number + 1}" version="1">',
            *(f'    <nd ref="{node + 1}"/>' for node in way),
            f'    <tag k="highway" v="{_HIGHWAYS[kind]}"/>',
            f'    <tag k="name" v="{name} {kind.title()}"/>',
            "  </way>",
        ]
    return "\n".join([*lines, "</osm>", ""])
