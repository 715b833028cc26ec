"""A network from a table of links and one of nodes, in Tadoru's layout or in GMNS's."""

import re
import unicodedata
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.network.road_network import MOST_LINKS, RoadNetwork

METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}
UNIT_NAMES = {
    **dict.fromkeys(["m", "meter", "meters", "metre", "metres"], "m"),
    **dict.fromkeys(["km", "kilometer", "kilometers", "kilometre", "kilometres"], "km"),
    **dict.fromkeys(["ft", "foot", "feet"], "ft"),
    **dict.fromkeys(["mi", "mile", "miles"], "mi"),
}

_FROM, _TO = ("from", "from_node_id", "from_node"), ("to", "to_node_id", "to_node")
_CLASS = ("class", "facility_type", "highway", "link_type")
_LENGTHS = tuple(f"length_{unit}" for unit in UNIT_NAMES)
_AXES = (("lon", "lat"), ("longitude", "latitude"), ("x_coord", "y_coord"), ("x", "y"))
_OTHERS = ("link_id", "directed", "length", "free_flow", "free_speed", "maxspeed")
LINK_COLUMNS = (*_OTHERS, *_FROM, *_TO, *_CLASS, *_LENGTHS)
NODE_COLUMNS = ("node_id", "is_zone", *(axis for axes in _AXES for axis in axes))

_TOTALS = ("total", "grand total", "sum", "合計", "")
_DEGREES = r"(epsg:?)?(4326|4269|4258|6668)|wgs[ _]?84|(ogc:)?crs84|.*\+proj=longlat.*"
_WIDEST_CITY_DEGREES = 5.0


class Units(NamedTuple):
    """What a network's columns do not say of themselves."""

    length: str | None = None  # of a column named `length`: one of METRES
    crs: str | None = None  # of columns named x and y


def network_from_tables(links: Table, nodes: Table | None, units: Units) -> RoadNetwork:
    links.require("link_id")
    links = _without_total_row(links)
    link_ids = pd.Index(links.ids("link_id"))
    if not 0 < len(links) <= MOST_LINKS:
        raise InputError(f"{links.name} has {len(links):,} links; from 1 to {MOST_LINKS:,} fit")
    sides = []
    if links.find(*_FROM, *_TO) or nodes is not None:
        sides = [links.ids(links.require(*names), unique=False) for names in (_FROM, _TO)]
    ends, node_ids = pd.factorize(pd.concat(sides) if sides else pd.Series([], dtype="str"))
    length_m = _lengths(links, units.length)
    blank = pd.Series("", links.frame.index)
    classes = links.text(name) if (name := links.find(*_CLASS)) else blank
    network = RoadNetwork(
        link_ids=link_ids,
        node_ids=pd.Index(node_ids),
        ends=ends.reshape(2, -1),
        directed=(
            links.flags("directed", blank=True)
            if links.find("directed")
            else np.ones(len(links), bool)
        ),
        length_m=length_m,
        free_flow=_free_flow(links, length_m),
        classes=_labels(classes),
        limits=_labels(links.text("maxspeed") if links.find("maxspeed") else blank),
        points=np.full((len(node_ids), 2), np.nan),
        geographic=False,
        zones=np.zeros(len(node_ids), bool),
        notes=_notes(links),
    )
    return network if nodes is None else _with_nodes(network, nodes, units.crs)


def _notes(links: Table) -> tuple[str, ...]:
    others = [name for name in links.header if re.search("^len|length|^dist", name.lower())]
    if others and not links.find(*_LENGTHS, "length"):
        return (f"{quoted(others[0])} is not read; lengths come from a column such as 'length_m'",)
    return ()


def _without_total_row(links: Table) -> Table:
    """A spreadsheet's last row may add up the lengths above it."""
    column = links.find(*_LENGTHS, "length")
    if column and len(links) > 2 and links.text("link_id").iloc[-1].lower() in _TOTALS:
        lengths = links.numbers(column)
        if np.isclose(lengths[-1], np.nansum(lengths[:-1]), rtol=1e-3):
            return replace(links, frame=links.frame.iloc[:-1])
    return links


def _amounts(links: Table, column: str | None) -> Floats:
    if column is None:
        return np.full(len(links), np.nan)
    amounts = links.numbers(column)
    if (odd := (amounts < 0) | (amounts > 1e15)).any():
        raise links.fault(int(odd.argmax()), f"{column} cannot be {amounts[odd][0]:g}")
    return amounts


def _lengths(links: Table, unit: str | None) -> Floats:
    if unit not in (None, *METRES):
        raise InputError(f"the unit of length must be one of {', '.join(METRES)}, not {unit!r}")
    column = links.find(*_LENGTHS, "length")
    lengths = _amounts(links, column)
    if column is None or np.isnan(lengths).all():
        return lengths
    if not (unit := column.partition("_")[2] or unit):
        raise InputError(
            f"{links.name}: the unit of 'length' is not stated; call it length_m, length_km, "
            "length_ft or length_mi, or give --length-unit"
        )
    return lengths * METRES[UNIT_NAMES[unit]]


def _free_flow(links: Table, length_m: Floats) -> Floats:
    if links.find("free_flow"):
        return _amounts(links, "free_flow")
    speeds = _amounts(links, links.find("free_speed"))
    return length_m / np.where(speeds > 0, speeds, np.nan)


def _labels(text: pd.Series) -> pd.Categorical:
    """Where OSMnx has merged ways it writes a list, in any order; one entry stands for it."""

    def label(cell: str) -> str:
        cell = unicodedata.normalize("NFKC", cell).lower()
        return min(re.findall(r"'([^']*)'", cell), default=cell) if cell[:1] == "[" else cell

    return pd.Categorical(text.map({cell: label(cell) for cell in text.unique()}))


def _with_nodes(network: RoadNetwork, nodes: Table, crs: str | None) -> RoadNetwork:
    rows = pd.Index(nodes.ids(nodes.require("node_id"))).get_indexer(network.node_ids)
    if (rows < 0).all():
        example = quoted(network.node_ids[0])
        raise InputError(f"{nodes.name} has none of the links' nodes, such as {example}")
    if nodes.find("is_zone"):
        zones = np.append(nodes.flags("is_zone", blank=False), False)[rows]
        if not network.directed[zones[network.ends].any(axis=0)].all():
            raise InputError(f"{nodes.name}: the links that meet a zone must be directed")
        network = replace(network, zones=zones)
    axes = next((axes for axes in _AXES if nodes.find(*axes)), None)
    if axes is None:
        return network
    points = np.column_stack([nodes.numbers(nodes.require(axis)) for axis in axes])
    points[~np.isfinite(points).all(axis=1)] = np.nan
    named = axes[0].startswith("lon")
    declared = named or bool(crs and re.fullmatch(_DEGREES, crs.strip().lower()))
    outside = (np.abs(points) > [180, 90]).any(axis=1)
    if declared and outside.any():
        message = f"{axes[0]} and {axes[1]} are not degrees; projected ones need the names x and y"
        raise nodes.fault(int(outside.argmax()), f"{message}, and no geographic CRS")
    network = replace(network, points=np.vstack([points, [np.nan, np.nan]])[rows])
    if not network.has_points:
        return network
    geographic = declared or (not crs and not outside.any() and _look_like_degrees(network))
    return replace(network, geographic=geographic)


def _look_like_degrees(network: RoadNetwork) -> bool:
    """Whether the links' lengths say so; or, without any, a small patch far from the origin."""
    tails, heads = replace(network, geographic=True).plane[network.ends]
    chords = np.linalg.norm(heads - tails, axis=1)
    if (usable := (chords > 0) & (network.length_m > 0)).any():
        return bool(0.5 < np.median(network.length_m[usable] / chords[usable]) < 3)
    low, high = np.nanmin(network.points, axis=0), np.nanmax(network.points, axis=0)
    return bool((high - low).max() < min(_WIDEST_CITY_DEGREES, np.abs(low).max() / 20))
