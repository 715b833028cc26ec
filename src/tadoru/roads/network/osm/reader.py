"""Read all of an extract's roads, or those round some trips."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Flags, Floats, Ints, take_rows
from tadoru.errors import InputError, printable
from tadoru.roads.network.crs import CoordinateSystem
from tadoru.roads.network.osm.area import NEAR_M, Area, plausible
from tadoru.roads.network.osm.assembly import Draft, Roads
from tadoru.roads.network.osm.extract import Extract, among, opened
from tadoru.roads.network.osm.profiles import Profile, profile_for
from tadoru.roads.network.osm.segments import open_ways, segments_of
from tadoru.roads.network.road_network import MOST_LINKS, RoadNetwork

_MOST_EXTENSIONS = 4  # each follows the links that leave the area for one more way


def read_osm(
    path: Path, mode: str | None, crs: str | None, around: ArrayLike | None
) -> RoadNetwork:
    profile = profile_for(mode)
    if crs is not None:
        CoordinateSystem(crs)  # which refuses an unknown one before the long wait
    with opened(path) as extract:
        draft, chosen = (
            _read_whole(extract, profile)
            if around is None
            else _read_around(extract, profile, np.asarray(around))
        )
    if len(chosen) > MOST_LINKS:
        raise InputError(
            f"{path} gives {len(chosen):,} links, and {MOST_LINKS:,} fit; take a smaller area"
        )
    network = draft.network(chosen)
    line = (
        f"{path}: {network.links:,} links for the mode {profile.name}"
        f"{'' if around is None else ' round the trips'}, with {network.signals.sum():,} "
        f"approaches to signals and {len(draft.restrictions):,} turn restrictions"
    )
    lacking = f"{path} lacks {draft.lacking:,} of its roads' nodes, so the roads are cut there"
    notes = (printable(lacking),) if draft.lacking else ()
    return replace(network, crs=crs, columns=(printable(line),), notes=notes)


def _draft(extract: Extract, profile: Profile, way_ids: set[int] | None) -> Draft | None:
    ways = open_ways(extract.ways(way_ids), profile)
    if not len(wanted := np.unique(ways.nodes)):
        return None
    nodes = extract.nodes(lambda ids, _: among(ids, wanted), tagged=True)
    if not len(nodes.ids):
        raise _no_nodes(extract)
    segments = segments_of(ways, nodes)
    if not len(segments.tail):
        return None
    return Draft(Roads(ways, nodes, segments), extract.restrictions(set(ways.rows)), profile)


def _read_whole(extract: Extract, profile: Profile) -> tuple[Draft, Ints]:
    if (draft := _draft(extract, profile, None)) is None:
        raise InputError(f"{extract.path} has no roads for the mode {profile.name}")
    return draft, np.arange(len(draft.link_nodes.offsets) - 1)


def _read_around(extract: Extract, profile: Profile, around: np.ndarray) -> tuple[Draft, Ints]:
    extract.list_ways()
    points, named = _places(extract, around)
    found = _read_area(extract, profile, points, named)
    if found is None:
        # Most of the points may be in another town, which made the rest seem wild.
        sample = _sample(extract)
        mapped = points[Area(sample).is_near_trips(points, NEAR_M)]
        if 0 < len(mapped) < len(points):
            found = _read_area(extract, profile, mapped, named)
        if found is None:
            raise _far_from_roads(extract, profile, around if around.ndim == 2 else points, sample)
    return found


def _places(extract: Extract, around: np.ndarray) -> tuple[Floats, Ints]:
    """The trips' points, and the nodes that they name."""
    if around.ndim == 2 and around.shape[1] == 2 and around.dtype.kind in "fiu":
        return plausible(around.astype(float)), np.empty(0, np.int64)
    if around.ndim != 1 or (around.size and around.dtype.kind not in "iu"):
        raise InputError(
            "around must be rows of longitude and latitude, or a list of OpenStreetMap's node ids"
        )
    wanted = np.unique(around.astype(np.int64))
    nodes = extract.nodes(lambda ids, _: among(ids, wanted))
    if not len(nodes.ids):
        example = f", such as {wanted[0]}" if len(wanted) else ""
        raise InputError(f"{extract.path} has none of the nodes that the trips name{example}")
    return nodes.points, nodes.ids


def _read_area(
    extract: Extract, profile: Profile, points: Floats, named: Ints
) -> tuple[Draft, Ints] | None:
    """Only links that are just as they would be in the whole file; None if no point is near one.

    That is so of a link if its nodes are all settled: every way through them has been read.
    """
    if not len(points):
        return None
    area = Area(points)
    settled = np.union1d(extract.nodes(lambda _, places: area.holds(places)).ids, named)
    way_ids = extract.ways_through(settled) if len(settled) else set()
    draft = _draft(extract, profile, way_ids) if way_ids else None
    if draft is None:
        return None
    for _ in range(_MOST_EXTENSIONS):
        is_unsure = draft.links_with(~among(draft.nodes.ids, settled))
        is_needed = draft.links_with(area.is_near_trips(draft.nodes.points))
        unfinished = take_rows(draft.link_nodes, np.flatnonzero(is_unsure & is_needed))
        settled = np.union1d(settled, draft.nodes.ids[unfinished.columns])
        if not len(unfinished.columns) or (more := extract.ways_through(settled)) == way_ids:
            break
        way_ids, draft = more, _draft(extract, profile, more) or draft
    is_unsure = draft.links_with(~among(draft.nodes.ids, settled))
    is_near = draft.links_with(area.is_near_trips(draft.nodes.points, NEAR_M))
    return (draft, np.flatnonzero(~is_unsure)) if (is_near & ~is_unsure).any() else None


def _sample(extract: Extract) -> Floats:
    """Points that show where the file has anything."""

    def first_in_each_cell(ids: Ints, points: Floats) -> Flags:
        cells = np.round(100 * points).astype(np.int64) @ [1 << 20, 1]
        return np.isin(np.arange(len(ids)), np.unique(cells, return_index=True)[1])

    if not len(sample := extract.nodes(first_in_each_cell).points):
        raise _no_nodes(extract)
    return sample


def _no_nodes(extract: Extract) -> InputError:
    return InputError(
        f"{extract.path} has none of its roads' nodes. "
        "If it is from Overpass, end the query with (._;>;); out;"
    )


def _far_from_roads(
    extract: Extract, profile: Profile, points: Floats, sample: Floats
) -> InputError:
    (west, south), (east, north) = sample.min(axis=0), sample.max(axis=0)
    message = (
        f"none of the trips' points is near a road for the mode {profile.name} in {extract.path}, "
        f"which has longitudes {west:.2f} to {east:.2f} and latitudes {south:.2f} to {north:.2f}"
    )
    known = points[np.isfinite(points).all(axis=1)]
    if not len(known):
        return InputError(message)
    area = Area(sample)
    as_given, swapped = (
        area.is_near_trips(plausible(each), NEAR_M).sum() for each in (known, known[:, ::-1])
    )
    longitude, latitude = np.quantile(known, 0.5, axis=0, method="lower")
    message += f"; the trips are near longitude {longitude:.2f}, latitude {latitude:.2f}"
    if swapped > as_given:
        message += ". Their longitudes and latitudes seem to be swapped"
    elif not len(plausible(known)):
        message += ". If those are not degrees, name their system with --crs"
    return InputError(message)
