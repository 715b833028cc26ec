"""A model's file."""

from collections import ChainMap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Rows, as_floats, as_indices, as_rows
from tadoru.errors import InputError
from tadoru.files.archive import reading_archive, write_archive
from tadoru.files.lock import locked
from tadoru.progress import announcing, long_call
from tadoru.roads.model.effects import Structure
from tadoru.roads.model.features import NetworkFeatures, Scales
from tadoru.roads.model.fitted import Model
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes, no_shapes
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.model import Posterior
from tadoru.sums.hierarchy.noise import FIRST_TRAIT

FORMAT_VERSION = 2
_KIND = "network model"
_NETWORK_ARRAYS = ("ends", "directed", "length_m", "free_flow", "points", "zones")
_POSTERIOR_ARRAYS = (
    "first_level",
    "keys",
    "effects",
    "sds",
    "noise",
    "steps",
    "misfits",  # the outlying links
    "misfit_ratios",
)
_LABELS = ("classes", "limits", "names")


@long_call
@announcing("Writing the model")
def save(model: Model, path: str | PathLike[str], *, progress: bool = True) -> None:
    """Write one file, atomically. It holds the network and the trips, which `update` needs."""
    network, trips, posterior = model.network, model.trips, model.posterior
    header = {
        "link_ids": network.link_ids.tolist(),
        "node_ids": network.node_ids.tolist(),
        "closed_link_ids": network.closed.tolist(),
        "trip_ids": trips.ids.tolist(),
        "geographic": network.geographic,
        "timezone": model.timezone,
        "scales": model.structure.features.scales._asdict(),
        "factors": [factor.name for factor in posterior.factors],
        "chains": posterior.chains,
        "thin": posterior.thin,
        **{name: getattr(network, name).categories.tolist() for name in _LABELS},
    }
    arrays = {
        **{name: getattr(network, name) for name in _NETWORK_ARRAYS},
        **{name: getattr(network, name).codes for name in _LABELS},
        **{name: getattr(posterior, name) for name in _POSTERIOR_ARRAYS},
        **trips.paths._replace(columns=trips.paths.columns.astype(np.int32))._asdict(),
        "shape_offsets": network.shapes.offsets,
        "shape_points": network.shapes.points,
        "surroundings": model.structure.features.surroundings,
        "minutes": trips.minutes,
        "totals": trips.totals,
    }
    with locked(path):
        write_archive(Path(path), _KIND, FORMAT_VERSION, header, arrays)


@long_call
@announcing("Reading the model")
def load(path: str | PathLike[str], *, progress: bool = True) -> Model:
    """Read a model. Every index in it is checked, since the kernels check none."""
    with reading_archive(Path(path), _KIND, FORMAT_VERSION) as (header, stored):
        if header["version"] == 1:
            header, stored = _from_version_1(header, stored)
        try:
            network = _network(header, stored)
            scales = Scales(**{name: float(value) for name, value in header["scales"].items()})
            features = NetworkFeatures(
                network, scales, _shaped(stored, "surroundings", np.int64, network.links)
            )
            structure, trips = (
                Structure.named(features, header["factors"]),
                _trips(header, stored, network),
            )
            posterior = _posterior(header, stored, structure, trips)
        except InputError as error:
            raise ValueError(error) from None
        return Model(structure, trips, posterior, header["timezone"])


def _from_version_1(header: Any, stored: Any) -> tuple[Any, Any]:
    """It had no street names, shapes or closed links."""
    links = len(header["link_ids"])
    offsets, points = no_shapes(links)
    added = {"names": np.zeros(links, np.int8), "shape_offsets": offsets, "shape_points": points}
    return {**header, "names": [""], "closed_link_ids": []}, ChainMap(added, stored)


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
        shapes=_shapes(stored, links),
        closed=pd.Index(header["closed_link_ids"], dtype="str"),
    )


def _shapes(stored: Any, links: int) -> Shapes:
    points = _shaped(stored, "shape_points", np.float64, -1, 2)
    offsets = _shaped(stored, "shape_offsets", np.int64, links + 1)
    if offsets[0] or offsets[-1] != len(points) or (np.diff(offsets) < 0).any():
        raise ValueError("its shapes do not match its links")
    return Shapes(offsets, points)


def _trips(header: Any, stored: Any, network: RoadNetwork) -> Trips:
    ids = pd.Index(header["trip_ids"], dtype="str")
    paths = as_rows(Rows(*(stored[name] for name in Rows._fields)), "paths", network.links)
    counts = np.diff(paths.offsets).reshape(len(ids))
    if counts.min() < 1 or counts.sum() != len(paths.columns):
        raise ValueError("its paths do not match its trips")
    minutes = _shaped(stored, "minutes", np.int64, len(ids))
    return Trips(ids, paths, minutes, as_floats(stored["totals"], "totals", len(ids)))


def _posterior(header: Any, stored: Any, structure: Structure, trips: Trips) -> Posterior:
    factors, first = len(structure.factors), trips.take(np.arange(1))
    noises = FIRST_TRAIT + structure.sums_of_trips(first.paths, first.minutes).traits.shape[1]
    keys, sds = (
        _shaped(stored, "keys", np.int64, -1),
        _shaped(stored, "sds", np.float64, factors, -1),
    )
    first_level = as_indices(stored["first_level"].reshape(factors + 1), "levels", len(keys) + 1)
    chains, thin, draws = int(header["chains"]), int(header["thin"]), sds.shape[1]
    if min(chains, thin, draws) < 1 or draws % chains or (np.diff(first_level) < 0).any():
        raise ValueError("its draws do not match its header")
    outlying_links = as_indices(stored["misfits"], "misfits", structure.features.network.links)
    return Posterior(
        structure.factors,
        first_level,
        keys,
        _shaped(stored, "effects", np.float32, len(keys), draws),
        sds,
        _shaped(stored, "noise", np.float64, noises, draws),
        _shaped(stored, "steps", np.float64, factors + noises),
        structure.features.scales.total,
        chains,
        thin,
        outlying_links,
        _shaped(stored, "misfit_ratios", np.float64, len(outlying_links)),
    )
