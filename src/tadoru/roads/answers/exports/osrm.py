"""A model's times, as a segment speed file and a turn penalty file for OSRM."""

from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.csv as arrow_csv

from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.progress import announcing, long_call
from tadoru.roads.answers.exports.calibration import Calibration, calibration
from tadoru.roads.answers.exports.costs import Costs, costs_of, mean_seconds
from tadoru.roads.answers.exports.osrm_obstacles import (
    guessed_obstacle_seconds,
    obstacle_seconds,
    osrm_profile,
)
from tadoru.roads.answers.exports.osrm_tables import Columns, Tables, metres_before
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.network.osm.profiles import profile_for
from tadoru.roads.trips.clock import When
from tadoru.roads.trips.records import path_sums

SPEEDS, TURNS = "speeds.csv", "turns.csv"
PREFERENCES = ("fastest", "usual")


class OsrmFiles(NamedTuple):
    speeds: Path
    turns: Path
    segment_count: int
    turn_count: int
    profile: str  # which of OSRM's they are for: car, bicycle or foot
    factor: float  # by which the model's mean times were multiplied
    journeys: int  # on which that was measured


@long_call
@announcing("Writing OSRM's files")
def write_osrm(
    model: Model,
    folder: str | PathLike[str],
    *,
    at: When = None,
    by: By = None,
    prefer: str = "fastest",
    extract: str | PathLike[str] | None = None,
    calibrate: bool = True,
    progress: bool = True,
) -> OsrmFiles:
    """Write speeds.csv and turns.csv, for a model that was fitted to an OpenStreetMap extract.

    OSRM then takes the route that `route` would `prefer`. Its time is the model's mean along that
    route; with `calibrate`, times the factor that makes it the median of real trips between the
    same places. The `extract` shows just where OSRM adds seconds of its own between junctions.
    """
    network, conditions = model.network, model.conditions(at, by)
    if prefer not in PREFERENCES:
        raise InputError(f"prefer must be one of {', '.join(PREFERENCES)}, not {prefer!r}")
    if not (network.osm_nodes >= 0).any():
        raise InputError(
            "OSRM's files name every OpenStreetMap node along a road, and this model's network "
            "does not have them. Fit it to the .osm.pbf that OSRM uses, rather than to a table or "
            "a graph from OSMnx; or export --to graphml"
        )
    warn_if_unconverged(model)
    metres = metres_before(network)
    obstacles = (
        guessed_obstacle_seconds(network)
        if extract is None
        else obstacle_seconds(network, Path(extract), metres)
    )
    seconds = mean_seconds(model, conditions)
    if prefer == "usual":
        assert model.choice
        router, plain = model.route_costs.usual, Costs(*model.choice.costs)
    else:
        router, plain = model.route_costs.timed(conditions), seconds
    weights = costs_of(router, plain.links).scaled(_to_stock_weights(model, plain))
    found = calibration(model, conditions, router, seconds) if calibrate else Calibration(1.0, 0)
    tables = Tables(router.movements, metres, obstacles)
    segments, turns = tables.columns(seconds.scaled(found.factor), weights)
    paths = Path(folder) / SPEEDS, Path(folder) / TURNS
    # Both are written before either is replaced, as one is wrong beside another export's other.
    with replacing(paths[0]) as for_speeds, replacing(paths[1]) as for_turns:
        _write(for_speeds, segments)
        _write(for_turns, turns)
    return OsrmFiles(*paths, len(segments[0]), len(turns[0]), osrm_profile(network), *found)


def _to_stock_weights(model: Model, costs: Costs) -> float:
    """The factor under which the trips' paths weigh about what they do at free-flow speeds.

    Roads that the model lacks keep such weights, and would draw routes off real, slower ones.
    """
    network, paths = model.network, model.timer.sample.paths
    moving = np.maximum(network.first_guess - profile_for(None).signal_s * network.signals, 0)
    ours = costs.along(model.route_costs.movements, paths)
    return float(path_sums(paths, moving).sum() / ours.sum())


def _write(stream: BinaryIO, columns: Columns) -> None:
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    arrow_csv.write_csv(table, stream, arrow_csv.WriteOptions(include_header=False))
    stream.flush()  # so that a full disk is met before any file is replaced
