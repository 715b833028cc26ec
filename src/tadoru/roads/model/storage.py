"""A model's file. docs/roads-model.md lists what is in it."""

from collections import ChainMap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import NO_ROWS, Rows, as_floats, as_indices, as_rows, whole_number
from tadoru.compiled.lanes import LANES
from tadoru.errors import InputError
from tadoru.files.archive import reading_archive, write_archive
from tadoru.files.lock import locked
from tadoru.mcmc.diagnostics import Diagnostics
from tadoru.progress import announcing, long_call
from tadoru.roads.model.dated.changes import no_changes
from tadoru.roads.model.dated.storage import dated_arrays, with_dated, with_traffic
from tadoru.roads.model.features import Features, Scales
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.fitting import fitted
from tadoru.roads.model.given_paths import Effort
from tadoru.roads.model.structure import Structure
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes, no_shapes
from tadoru.roads.notes import log
from tadoru.roads.trips.choice import Choice
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.model import Noise, Posterior, Variances
from tadoru.sums.hierarchy.noise import COMPONENTS, FIRST_SLOPE

FORMAT_VERSION = 3
_KIND = "network model"
_NETWORK_ARRAYS = ("ends", "directed", "length_m", "free_flow", "points", "zones")
_OSM_ARRAYS = ("signals", "local_only", "osm_nodes")
_LABELS = ("classes", "limits", "names")
_DRAWS = ("first_level", "keys", "codes", "centres", "steps", "coefficients")
_WATCHED = ("trip_diagnostics", "link_diagnostics")


@long_call
@announcing("Writing the model")
def save(model: Model, path: str | PathLike[str], *, progress: bool = True) -> None:
    """Write one file, atomically. It holds the network and the trips, which `update` needs."""
    network, trips, structure, posterior = (
        model.network,
        model.trips,
        model.structure,
        model.posterior,
    )
    header = {
        "link_ids": network.link_ids.tolist(),
        "node_ids": network.node_ids.tolist(),
        "closed_link_ids": network.closed.tolist(),
        "geographic": network.geographic,
        "crs": network.crs,
        **{name: getattr(network, name).categories.tolist() for name in _LABELS},
        "trip_ids": trips.ids.tolist(),
        "timezone": model.timezone,
        "groups": {column: values.tolist() for column, values in structure.groups.items()},
        "scales": structure.scales._asdict(),
        "facts": sorted(structure.facts),
        "factors": [factor.name for factor in posterior.factors],
        "settled": posterior.is_settled,
        "stuck": [found.stuck for found in posterior.diagnostics],
        "pending": model.pending,
    }
    partial = np.flatnonzero(trips.paths.weights != 1)
    groups = [
        seen.get_indexer(pd.Index(trips.groups[name])) for name, seen in structure.groups.items()
    ]
    arrays = {
        **{name: getattr(network, name) for name in (*_NETWORK_ARRAYS, *_OSM_ARRAYS)},
        **_prefixed("banned", network.banned),
        **{name: getattr(network, name).codes for name in _LABELS},
        **_prefixed("shape", network.shapes),
        "offsets": trips.paths.offsets,
        "columns": trips.paths.columns.astype(np.int32),
        "partial": partial,
        "partial_weights": trips.paths.weights[partial],
        "minutes": trips.minutes,
        "totals": trips.totals,
        "journeys": trips.journeys,
        "is_open": trips.is_open,
        "metres": trips.metres,
        "trip_groups": np.array(groups, np.int32),
        **structure.features._asdict(),
        **(_prefixed("choice", model.choice) if model.choice else {}),
        **{name: getattr(posterior, name) for name in _DRAWS},
        "sds": posterior.variances.sds,
        "outlying": posterior.variances.outlying,
        **_prefixed("noise", posterior.variances.noise),
        **{name: found[:4] for name, found in zip(_WATCHED, posterior.diagnostics, strict=True)},
        **dated_arrays(model),
    }
    with locked(path):
        write_archive(Path(path), _KIND, FORMAT_VERSION, header, arrays)


@long_call
@announcing("Reading the model")
def load(path: str | PathLike[str], *, progress: bool = True) -> Model:
    """Read a model. Every index in it is checked, since the kernels check none."""
    with reading_archive(Path(path), _KIND, FORMAT_VERSION) as (header, stored):
        if is_old := header["version"] == 1:
            header, stored = _from_version_1(header, stored)
        try:
            network = _network(header, stored)
            trips, timezone = _trips(header, stored, network), header["timezone"]
            if not is_old:
                structure = _structure(header, stored, network)
                posterior = _posterior(header, stored, structure, trips)
                fitted_parts = structure, trips, posterior, _choice(stored, network), timezone
                model = Model(*fitted_parts, no_changes(posterior.draws))
                return with_traffic(model) if header["version"] == 2 else with_dated(model, stored)
        except InputError as error:
            raise ValueError(error) from None
    log(
        (
            f"{path} is from an earlier Tadoru, and is being fitted again from its own trips. "
            f"To do that just once, run: tadoru upgrade {path}",
        )
    )
    return fitted(network, trips, timezone, Effort(1.0, None, 0))


def _prefixed(prefix: str, arrays: Any) -> dict[str, Any]:
    return {f"{prefix}_{name}": array for name, array in arrays._asdict().items()}


def _from_version_1(header: Any, stored: Any) -> tuple[Any, Any]:
    """Its network and trips, with nothing in the arrays that it lacked."""
    links, trips = len(header["link_ids"]), len(header["trip_ids"])
    added = {
        "names": np.zeros(links, np.int8),
        **_prefixed("shape", no_shapes(links)),
        "partial": np.arange(len(weights := stored["weights"])),
        "partial_weights": weights,
        **dict.fromkeys(_OSM_ARRAYS, np.empty(0, np.int64)),
        **_prefixed("banned", NO_ROWS),
        "journeys": np.arange(trips),
        "is_open": np.zeros(trips, bool),
        "metres": np.full(trips, np.nan),
        "trip_groups": np.empty(0, np.int32),
    }
    header = {**header, "names": [""], "closed_link_ids": [], "crs": None, "groups": {}}
    return header, ChainMap(added, stored)


def _shaped(stored: Any, name: str, kind: type, *shape: int) -> Any:
    return np.ascontiguousarray(stored[name], kind).reshape(shape)


def _network(header: Any, stored: Any) -> RoadNetwork:
    link_ids, node_ids = (pd.Index(header[name], dtype="str") for name in ("link_ids", "node_ids"))
    links, nodes = len(link_ids), len(node_ids)
    classes, limits, names = (
        pd.Categorical.from_codes(
            as_indices(stored[n].reshape(links), n, len(header[n])), header[n]
        )
        for n in _LABELS
    )
    shapes, banned = _shapes(stored, links), Rows(*(stored[f"banned_{n}"] for n in Rows._fields))
    signals, local_only, osm_nodes = (
        _shaped(stored, name, np.int64, size if stored[name].size else 0)
        for name, size in zip(_OSM_ARRAYS, (links, links, len(shapes.points)), strict=True)
    )
    return RoadNetwork(
        link_ids=link_ids,
        node_ids=node_ids,
        ends=as_indices(stored["ends"].ravel(), "ends", nodes).reshape(2, links if nodes else 0),
        directed=_shaped(stored, "directed", bool, links),
        length_m=_shaped(stored, "length_m", np.float64, links),
        free_flow=_shaped(stored, "free_flow", np.float64, links),
        classes=classes,
        limits=limits,
        points=_shaped(stored, "points", np.float64, nodes, 2),
        geographic=bool(header["geographic"]),
        zones=_shaped(stored, "zones", bool, nodes),
        names=names,
        shapes=shapes,
        closed=pd.Index(header["closed_link_ids"], dtype="str"),
        banned=as_rows(banned, "banned turns", links),
        signals=signals,
        local_only=local_only > 0,
        osm_nodes=osm_nodes,
        crs=header["crs"] and str(header["crs"]),
    )


def _shapes(stored: Any, links: int) -> Shapes:
    points = _shaped(stored, "shape_points", np.float64, -1, 2)
    offsets = _shaped(stored, "shape_offsets", np.int64, links + 1)
    if offsets[0] or offsets[-1] != len(points) or (np.diff(offsets) < 0).any():
        raise ValueError("its shapes do not match its links")
    return Shapes(offsets, points)


def _trips(header: Any, stored: Any, network: RoadNetwork) -> Trips:
    ids, links = pd.Index(header["trip_ids"], dtype="str"), stored["columns"]
    weights = np.ones(len(links))
    weights[as_indices(stored["partial"], "partial", len(links))] = stored["partial_weights"]
    paths = as_rows(Rows(stored["offsets"], links, weights), "paths", network.links)
    counts = np.diff(paths.offsets).reshape(len(ids))
    if counts.min() < 1 or counts.sum() != len(paths.columns):
        raise ValueError("its paths do not match its trips")
    codes = _shaped(stored, "trip_groups", np.int64, len(header["groups"]), len(ids))
    return Trips(
        ids,
        paths,
        _shaped(stored, "minutes", np.int64, len(ids)),
        as_floats(stored["totals"], "totals", len(ids)),
        as_indices(stored["journeys"].reshape(len(ids)), "journeys", len(ids)),
        {
            name: pd.Series(seen, dtype="str").iloc[own]
            for (name, seen), own in zip(header["groups"].items(), codes, strict=True)
        },
        _shaped(stored, "is_open", bool, len(ids)),
        _shaped(stored, "metres", np.float64, len(ids)),
    )


def _structure(header: Any, stored: Any, network: RoadNetwork) -> Structure:
    links = network.links
    exits_from = as_indices(stored["exits_from"], "exits", links)
    features = Features(
        _shaped(stored, "passes", np.int64, links),
        as_indices(stored["usual_exit"].reshape(links) + 1, "exits", links + 1) - 1,
        _shaped(stored, "surroundings", np.int64, links),
        _shaped(stored, "cells", np.int64, links, 2),
        as_floats(stored["avoidance"], "avoidance", links),
        as_floats(stored["doubtful"], "doubtful", links),
        as_floats(stored["reliefs"], "reliefs", links),
        exits_from,
        as_indices(stored["exits_onto"].reshape(len(exits_from)), "exits", links),
        _shaped(stored, "exits_taken", np.int64, len(exits_from)),
    )
    scales = Scales(**{name: float(value) for name, value in header["scales"].items()})
    groups = {name: pd.Index(seen, dtype="str") for name, seen in header["groups"].items()}
    structure = Structure(network, scales, features, frozenset(header["facts"]), groups)
    if list(structure.numbers) != header["factors"] or (np.diff(exits_from) < 0).any():
        raise ValueError("its effects do not match its header")
    return structure


def _choice(stored: Any, network: RoadNetwork) -> Choice | None:
    if not network.has_nodes:
        return None
    turns = len(stored["choice_turn_costs"])
    sizes = {name: turns if name.startswith("turn") else network.links for name in Choice._fields}
    return Choice(
        *(_shaped(stored, f"choice_{name}", np.float32, size) for name, size in sizes.items())
    )


def _posterior(header: Any, stored: Any, structure: Structure, trips: Trips) -> Posterior:
    factors, first = len(structure.factors), trips.take(np.arange(1))
    offsets, covariates = structure.offsets_and_covariates(first.paths, first.minutes)
    keys, codes = _shaped(stored, "keys", np.int64, -1), stored["codes"]
    first_level = as_indices(stored["first_level"].reshape(factors + 1), "levels", len(keys) + 1)
    if codes.dtype not in (np.int8, np.int16) or codes.ndim != 2 or len(codes) != len(keys):
        raise ValueError("its draws do not match its levels")
    if codes.shape[1] < LANES or (np.diff(first_level) < 0).any():
        raise ValueError("its draws do not match its header")
    sizes = {"scale": FIRST_SLOPE + len(covariates), **dict.fromkeys(Noise._fields[1:], COMPONENTS)}
    noise = Noise(*(as_floats(stored[f"noise_{name}"], name, size) for name, size in sizes.items()))
    on_trips, on_links = map(
        _diagnostics, (stored[name] for name in _WATCHED), header["stuck"], strict=True
    )
    return Posterior(
        structure.factors,
        first_level,
        keys,
        np.ascontiguousarray(codes),
        _shaped(stored, "centres", np.float32, len(keys)),
        _shaped(stored, "steps", np.float32, len(keys)),
        _shaped(stored, "coefficients", np.float32, len(offsets), codes.shape[1]),
        Variances(
            as_floats(stored["sds"], "sds", factors),
            as_floats(stored["outlying"], "outlying", factors),
            noise,
        ),
        len(trips) - whole_number(header.get("pending", 0), "pending", 0, len(trips) - 1),
        (on_trips, on_links),
        bool(header["settled"]),
    )


def _diagnostics(figures: Any, stuck: Any) -> Diagnostics:
    mcse, bulk, tail, r_hat = np.asarray(figures, np.float64).reshape(4, len(stuck) or -1)
    return Diagnostics(mcse, bulk, tail, r_hat, [list(map(int, chains)) for chains in stuck])
