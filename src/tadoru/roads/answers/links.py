"""Each link's time, as a table or as GeoJSON."""

import json
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from tadoru.arrays import Floats, Ints, interval_ends
from tadoru.errors import InputError
from tadoru.files.atomic import write_text
from tadoru.files.export import write_table
from tadoru.progress import announcing, long_call
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.doubt import link_doubts, widened
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.model.times import Conditions, Times
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import When
from tadoru.roads.trips.speeds import KMH
from tadoru.sums.hierarchy.design import uses_of

UNSEEN, INSEPARABLE = "unseen", "inseparable"

_LINKS_AT_ONCE = 2**11


@long_call
@announcing("Working out the links' times")
def link_times(
    model: Model,
    *,
    at: When = None,
    by: By = None,
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> pd.DataFrame:
    """A row for each link, with its posterior mean time in seconds, junction delay included.

    The credible interval is for the link's usual time, not for one pass. `flag` marks a link that
    no trip used, and one used by exactly the same trips as another, which `same_trips_as` names.
    """
    network = model.network
    warn_if_unconverged(model)
    estimate, low, high = times_at(model, model.conditions(at, by), interval)
    trips, twin = _use(model)
    return pd.DataFrame(
        {
            "link_id": network.link_ids,
            "estimate": estimate,
            "low": low,
            "high": high,
            "trips": trips,
            "speed_kmh": KMH * network.length_m / estimate,
            "flag": np.select([trips == 0, twin >= 0], [UNSEEN, INSEPARABLE], ""),
            "same_trips_as": network.link_ids[twin].where(twin >= 0, ""),
            **({"name": network.names.astype("str")} if any(network.names.categories) else {}),
        }
    )


def times_at(model: Model, conditions: Conditions, interval: float) -> Times:
    """Every link's posterior mean and credible interval."""
    return Times(
        *np.hstack([times_of(model, own, [conditions], interval)[0] for own in batches(model)])
    )


def batches(model: Model) -> list[Ints]:
    """All its links, in runs whose draws fit in a cache."""
    links = model.network.links
    return np.array_split(np.arange(links), links // _LINKS_AT_ONCE + 1)


def times_of(model: Model, links: Ints, many: list[Conditions], interval: float) -> Floats:
    """As `times_at`, for a few links in each of `many`: (conditions, 3, links)."""
    count, times = model.posterior.draws, np.empty((3, len(many), len(links)))
    # Weibull's plotting positions, under which the ends hold their share however few the draws.
    places = np.clip(np.array(interval_ends(interval)) * (count + 1) - 1, 0, count - 1)
    for k, draws in enumerate(model.timer.each_link_draws(links, many)):
        draws.sort(axis=1)  # five times as quick as np.quantile
        below, above = draws[:, np.floor(places).astype(int)], draws[:, np.ceil(places).astype(int)]
        times[0, k], times[1:, k] = draws.mean(axis=1), (below + places % 1 * (above - below)).T
    estimate, doubts = times[0], link_doubts(model.structure.features)[links]
    low, high = widened(times[1], times[2], doubts, interval)
    shared_out = float(model.timer.overhead)  # which may be the links' time, or may not
    low, high = low / max(shared_out, 1), high / min(shared_out, 1)
    return np.stack([estimate, np.minimum(low, estimate), np.maximum(high, estimate)], axis=1)


def _use(model: Model) -> tuple[Ints, Ints]:
    """How many trips use each link, and another link that just the same trips use, or -1."""
    used = uses_of(model.trips.paths, model.network.links)
    used.eliminate_zeros()
    tags = np.random.default_rng(0).integers(2**64, size=len(model.trips), dtype=np.uint64)
    sums = np.append(np.uint64(0), np.cumsum(tags[used.indices]))  # a hash of a set of trips
    hashes = np.diff(sums[used.indptr])
    used.indices[:] = model.trips.journeys[used.indices]  # so that a journey's pieces count once
    trips = np.diff(sparse.coo_array(used).tocsr().indptr)
    order, twin = np.argsort(hashes, kind="stable"), np.full(len(trips), -1)
    alike = np.flatnonzero((np.diff(hashes[order]) == 0) & (trips[order[1:]] > 0))
    twin[order[alike]], twin[order[alike + 1]] = order[alike + 1], order[alike]
    return trips, twin


@long_call
def write_links(
    model: Model,
    path: str | PathLike[str],
    *,
    at: When = None,
    by: By = None,
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> pd.DataFrame:
    """Write `link_times` as GeoJSON if the name ends so, or else as a table, and return it."""
    network, as_map = model.network, Path(path).suffix.lower() in (".geojson", ".json")
    if as_map and not network.geographic:
        cause = (
            "has no coordinates; write a CSV, or fit with --nodes and a table of node_id,lon,lat"
        )
        if len(network.lines.points):
            cause = "has coordinates that are not known to be degrees; fit with --crs"
        raise InputError(f"GeoJSON needs longitudes and latitudes, and this network {cause}")
    table = link_times(model, at=at, by=by, interval=interval)
    if as_map:
        write_text(Path(path), _geojson(network, table))
    else:
        write_table(Path(path), table)
    return table


@announcing("Writing GeoJSON")
def _geojson(network: RoadNetwork, table: pd.DataFrame) -> str:
    """As RFC 7946 has it: longitude first, and a null geometry where the place is not known."""
    offsets, points = network.lines
    places = points.tolist()
    lines = (places[start:end] for start, end in pairwise(offsets.tolist()))
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": line} if line else None,
            "properties": properties,
        }
        for line, properties in zip(lines, json.loads(table.to_json(orient="records")), strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)
