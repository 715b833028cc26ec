"""Put a network's nodes and links on the Earth, or on a plane if their CRS is not known."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.network.crs import CoordinateSystem
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes, parse_lines, parse_points

_DEGREES, _PLANE = ("lon", "lat"), ("x", "y")
_WIDEST_CITY_DEGREES = 5.0
_STRAIGHT_WITHIN = 0.02  # of its length, as the sphere is within 0.6% of the Earth
_MORE_STRAIGHT_SHARE, _MORE_STRAIGHT_LINKS = 0.25, 4  # that show coordinates to be swapped


def placed(
    network: RoadNetwork, links: Table, nodes: Table | None, rows: Ints, crs: str | None
) -> RoadNetwork:
    """`rows` has each of the network's nodes' row in `nodes`, or -1."""
    system = CoordinateSystem(crs) if crs else None
    axes, declared = None, False
    if nodes is not None:
        points, axes, declared = _coordinates(nodes, system)
        network = replace(network, points=np.vstack([points, [np.nan, np.nan]])[rows])
    if not network.has_points:
        declared = system is not None
    if links.find("geometry"):
        chosen = bool(nodes is not None and axes and nodes.is_chosen(axes[0]))
        network = _with_shapes(network, links, system, declared, chosen)
    lines = network.lines
    if not len(lines.points):
        return replace(network, geographic=declared and network.has_points)
    could_be_degrees = _are_degrees(lines.points)
    if not links.spelling.trust_units and _fit_better_swapped(lines, network.length_m):
        raise _swapped(nodes, axes, "they would then match the links' lengths")
    if declared and not could_be_degrees:
        raise InputError(f"{links.name}: its geometry is not in degrees; name its CRS with --crs")
    geographic = declared or (could_be_degrees and _look_like_degrees(lines, network.length_m))
    return replace(network, geographic=geographic)


def _coordinates(
    nodes: Table, system: CoordinateSystem | None
) -> tuple[Floats, tuple[str, str] | None, bool]:
    """Each row's point, the columns that gave it, and whether it is known to be in degrees."""
    offered: dict[tuple[str, str] | None, Floats] = {}
    for pair in (_DEGREES, _PLANE):
        if (one := nodes.find(*pair)) and (not nodes.is_guess(one) or all(map(nodes.find, pair))):
            offered[pair] = np.column_stack([nodes.numbers(nodes.require(axis)) for axis in pair])
    if not offered:
        offered[None] = np.full((len(nodes), 2), np.nan)
        if nodes.find("geometry"):
            offered[None] = parse_points(nodes.cells("geometry"))
    for points in offered.values():
        points[~np.isfinite(points).all(axis=1)] = np.nan
    # OSMnx 1 gives a merged junction an x and a y, and no longitude.
    fullest = max(offered, key=lambda axes: np.count_nonzero(np.isfinite(offered[axes])))
    axes = fullest if system or _DEGREES not in offered else _DEGREES
    for unused in (name for others in offered if others and others != axes for name in others):
        nodes.ignore(unused)
    points = offered[axes]
    if axes == _DEGREES or (system and system.is_geographic):
        _check_degrees(nodes, points, axes)
    if axes == _DEGREES or system is None:
        return points, axes, axes == _DEGREES
    if np.isfinite(points).any() and not nodes.spelling.trust_units:
        _check_area(nodes, np.nanmedian(points, axis=0), axes, system)
    return system.degrees(points), axes, True


def _are_degrees(points: Floats) -> bool:
    return not (np.abs(points) > [180, 90]).any()


def _check_degrees(nodes: Table, points: Floats, axes: tuple[str, str] | None) -> None:
    if _are_degrees(points):
        return
    outside = (np.abs(points) > [180, 90]).any(axis=1)
    if _are_degrees(points[:, ::-1]) and outside.mean() > 0.5:
        raise _swapped(nodes, axes, "no latitude is over 90")
    names = " and ".join(map(nodes.theirs, axes or ("geometry",)))
    renaming = " --column x={} --column y={}".format(*map(nodes.theirs, axes)) if axes else ""
    raise nodes.fault(
        int(outside.argmax()),
        f"{names} are not degrees; if projected, give their --crs{renaming * (axes == _DEGREES)}",
    )


def _check_area(
    nodes: Table, centre: Floats, axes: tuple[str, str] | None, system: CoordinateSystem
) -> None:
    if system.is_geographic:
        return
    if _are_degrees(centre):
        raise InputError(
            f"{nodes.name}: its coordinates look like degrees, and {system.name} is projected; "
            "give --crs EPSG:4326, or --trust-units if they are not"
        )
    if system.covers(centre):
        return
    if system.covers(centre[::-1]):
        raise _swapped(nodes, axes, f"they would then be in the area of {system.name}")
    raise InputError(
        f"{nodes.name}: its coordinates are far from the area of {system.name}; name the right "
        "CRS with --crs, or give --trust-units if this one is"
    )


def _swapped(nodes: Table | None, axes: tuple[str, str] | None, evidence: str) -> InputError:
    if nodes is None or axes is None:
        return InputError(
            f"the geometry seems to have its axes swapped, as {evidence}; write it with the "
            "longitude or easting first, or leave it out with --column geometry="
        )
    first, second = map(nodes.theirs, axes)
    return InputError(
        f"{nodes.name}: {first} and {second} seem to be swapped, as {evidence}. Give "
        f"--column {axes[0]}={second} --column {axes[1]}={first}, or --trust-units if they are not"
    )


def _with_shapes(
    network: RoadNetwork,
    links: Table,
    system: CoordinateSystem | None,
    declared: bool,
    chosen: bool,
) -> RoadNetwork:
    """Each shape runs from its link's first node. A node with no place takes its links' ends'."""
    written, unread = parse_lines(links.cells("geometry"))
    if not written.known.any():
        links.ignore("geometry", "as it holds no lines in WKT, WKB or GeoJSON" * bool(unread))
        return network
    if unread:
        links.notes.append(
            f"{links.name}: {unread:,} links' geometry is not a line, and is ignored"
        )
    if not network.has_points and not links.spelling.trust_units:
        _check_unaided(links, written, system)
    readings = [written.points, written.points[:, ::-1]] if chosen else [written.points]
    if system and declared:
        readings = [*map(system.degrees, readings), *readings]
    options = [written._replace(points=points) for points in readings if np.isfinite(points).all()]
    shapes: Shapes | None = options[0]
    if network.has_points:
        shapes = next(filter(None, (_meeting(network, option) for option in options)), None)
    if shapes is None:
        swapped = _meeting(network, written._replace(points=written.points[:, ::-1]))
        if swapped and not links.spelling.trust_units:
            raise InputError(
                f"{links.name}: {quoted(links.theirs('geometry'))} and the nodes have their axes "
                "in opposite orders. If the nodes' are swapped, give --column lon=lat --column "
                "lat=lon, or the like for x and y; if not, give --column geometry="
            )
        links.ignore("geometry", "as its lines do not meet their nodes; see --crs")
        return network
    points = network.points
    if network.has_nodes and np.isnan(points).any():
        ends = pd.DataFrame(shapes.ends().reshape(-1, 2)).groupby(network.ends.ravel()).median()
        points = np.where(np.isnan(points), ends.to_numpy(), points)
    return replace(network, shapes=shapes, points=points)


def _check_unaided(links: Table, written: Shapes, system: CoordinateSystem | None) -> None:
    """Geometry that has no nodes to be held against."""
    swapped = written._replace(points=written.points[:, ::-1])
    if system and not system.is_geographic:
        _check_area(links, np.median(written.points, axis=0), None, system)
    elif (
        not _are_degrees(written.points)
        and _are_degrees(swapped.points)
        and (system or _is_a_city(swapped))
    ):
        raise _swapped(None, None, "no latitude is over 90")


def _meeting(network: RoadNetwork, shapes: Shapes) -> Shapes | None:
    """Turned to run as their links do, if most end near their links' nodes."""
    nodes, ends = network.points[network.ends], shapes.ends()
    forward, backward = (np.linalg.norm(nodes - way, axis=2).sum(0) for way in (ends, ends[::-1]))
    if (comparable := np.isfinite(forward)).any():
        extent = np.ptp(nodes[:, comparable].reshape(-1, 2), axis=0).max()
        if np.median(np.minimum(forward, backward)[comparable]) > extent:
            return None
    return shapes.turned(backward < forward)


def _fit_better_swapped(lines: Shapes, length_m: Floats) -> bool:
    """Many links are straight, and only the right way round do their ends give their lengths."""
    swapped = lines._replace(points=lines.points[:, ::-1])
    if not _are_degrees(swapped.points):
        return False
    as_is, other = lines.ratios(length_m), swapped.ratios(length_m)
    gain = _straight(other)
    if _are_degrees(lines.points) and len(as_is):  # a wrong unit of length may also explain them
        gain -= max(_straight(as_is), _straight(as_is / np.median(as_is)))
    return gain >= max(_MORE_STRAIGHT_LINKS, _MORE_STRAIGHT_SHARE * len(other))


def _straight(ratios: Floats) -> int:
    return int((abs(ratios - 1) < _STRAIGHT_WITHIN).sum())


def _look_like_degrees(lines: Shapes, length_m: Floats) -> bool:
    """Whether the links' lengths say so; or, without any, a small patch far from the origin."""
    if len(ratios := lines.ratios(length_m)):
        return bool(0.5 < np.median(ratios) < 3)
    return _is_a_city(lines)


def _is_a_city(lines: Shapes) -> bool:
    low, high = lines.points.min(axis=0), lines.points.max(axis=0)
    return bool((high - low).max() < min(_WIDEST_CITY_DEGREES, np.abs(low).max() / 20))
