"""The network and its link times, as GraphML in the form that OSMnx reads."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
lazy import shapely

from tadoru.arrays import Flags, Ints, Rows, row_numbers, take_rows
from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.files.text import is_packed
from tadoru.progress import announcing, long_call
from tadoru.roads.answers.links import link_times
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes
from tadoru.roads.notes import log
from tadoru.roads.trips.clock import When

_INTEGER = "0|-?[1-9][0-9]{0,17}"  # that comes back from int() as it went in
_REVERSED = ":reversed"
_NOT_IN_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_ROWS_AT_ONCE = 2**15
_FIGURES = {
    "travel_time": "estimate",
    "travel_time_low": "low",
    "travel_time_high": "high",
    "speed_kph": "speed_kmh",
}


@long_call
def write_graphml(
    model: Model,
    path: str | PathLike[str],
    *,
    at: When = None,
    by: By = None,
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> int:
    """Write a directed graph whose `travel_time` is that of `link_times`, and count its edges.

    An undirected link is an edge each way. OSMnx takes only integers for nodes' ids, so any others
    are replaced by numbers, and kept as `node_id`.
    """
    network, file = model.network, Path(path)
    if not network.has_nodes:
        raise InputError(
            "a graph needs the columns 'from' and 'to' in the network's links; "
            "`tadoru links` writes the times as a table"
        )
    if is_packed(file):
        raise InputError(f"cannot write {file}: GraphML is plain text, as in city.graphml")
    times = link_times(model, at=at, by=by, interval=interval)
    with announcing("Writing GraphML"):
        ids, nodes = _nodes(network)
        links, ends = network.arcs
        kept = (np.arange(len(links)) < network.links) | (ends[0] != ends[1])  # a loop, once
        edges, (tails, heads) = _edges(network, times, links[kept]), ends[:, kept]
        keys = pd.Series(tails).groupby([tails, heads]).cumcount()
        places = {"source": ids[tails], "target": ids[heads], "id": keys}
        graph = {"created_with": "Tadoru", "simplified": "True", "interval": str(interval)}
        graph |= {"crs": "epsg:4326"} if network.geographic else {}
        with replacing(file) as stream:
            for text in _document(
                graph, (pd.DataFrame({"id": ids}), nodes), (pd.DataFrame(places), edges)
            ):
                stream.write(text.encode())
    if network.zones.any():
        log(("a graph cannot keep routes from passing through zones; their nodes have is_zone",))
    return len(edges)


def _nodes(network: RoadNetwork) -> tuple[Ints, pd.DataFrame]:
    """Each one's id in the graph, and its attributes."""
    count, (tails, heads) = len(network.node_ids), network.ends
    pairs = np.unique(np.minimum(tails, heads) * count + np.maximum(tails, heads))
    streets = np.bincount(np.concatenate(np.divmod(pairs, count)), minlength=count)
    table = pd.DataFrame(network.points, columns=["x", "y"]).assign(street_count=streets)
    if network.zones.any():
        table["is_zone"] = network.zones
    if network.node_ids.str.fullmatch(_INTEGER).all():
        return network.node_ids.astype(np.int64).to_numpy(), table
    log(("OSMnx needs integers for nodes' ids, so the nodes are numbered; each has its node_id",))
    return np.arange(count), table.assign(node_id=network.node_ids)


def _edges(network: RoadNetwork, times: pd.DataFrame, links: Ints) -> pd.DataFrame:
    """The attributes of every link, and then of those that are also driven backwards."""
    is_back = np.arange(len(links)) >= network.links
    own, suffix = times.iloc[links].reset_index(drop=True), _REVERSED
    while (network.link_ids.get_indexer(pd.Index(own["link_id"][is_back] + suffix)) >= 0).any():
        suffix += _REVERSED
    table = pd.DataFrame(
        {
            "link_id": own["link_id"].mask(is_back, own["link_id"] + suffix),
            "osmid": 0,  # OSMnx needs a way's id, which no model keeps; none has this one
            **{name: own[column].astype(np.float32) for name, column in _FIGURES.items()},
            "length": network.length_m[links],
            "trips": own["trips"],
            "flag": own["flag"],
            "name": network.names[links],
            "highway": network.classes[links],
            "maxspeed": network.limits[links],
            "geometry": _lines(network.shapes, links, is_back),
        }
    )
    if network.local_only.any():
        table["access"] = np.where(network.local_only[links], "destination", "")
    return table


def _lines(shapes: Shapes, links: Ints, is_back: Flags) -> pd.Series:
    """As WKT; blank where a link has no shape of its own."""
    count = len(shapes.points)
    offsets, points, _ = take_rows(Rows(shapes.offsets, np.arange(count), np.ones(count)), links)
    turned = Shapes(offsets, shapes.points[points]).turned(is_back)
    lines = np.full(len(links), None)
    if count:
        shapely.linestrings(turned.points, indices=row_numbers(offsets), out=lines)
    return pd.Series(shapely.to_wkt(lines, rounding_precision=-1), dtype="str")


def _document(graph: Mapping[str, str], *parts: tuple[pd.DataFrame, pd.DataFrame]) -> Iterator[str]:
    """The parts are the nodes' and the edges' XML attributes, each with their data.

    NetworkX would build all of this as objects first. Every datum is text, as OSMnx expects.
    """
    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    kinds = ("node", "edge")
    every_name = [list(graph), *(list(map(str, data)) for _, data in parts)]
    for kind, names in zip(("graph", *kinds), every_name, strict=True):
        for name in names:
            yield f'<key id="{name}" for="{kind}" attr.name="{name}" attr.type="string"/>\n'
    yield '<graph edgedefault="directed">\n'
    yield from (f'<data key="{name}">{value}</data>\n' for name, value in graph.items())
    for kind, (places, data) in zip(kinds, parts, strict=True):
        for first in range(0, len(data), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            yield _elements(kind, places[rows], data[rows])
    yield "</graph>\n</graphml>\n"


def _elements(kind: str, places: pd.DataFrame, data: pd.DataFrame) -> str:
    lines = pd.Series(f"<{kind}", data.index)
    for name, values in places.items():
        lines += f' {name}="' + values.astype("str") + '"'
    lines += ">"
    for name, values in data.items():
        text = _escaped(values.astype("str").fillna(""))
        lines += (f'<data key="{name}">' + text + "</data>").where(text != "", "")
    return "".join((lines + f"</{kind}>\n").tolist())


def _escaped(text: pd.Series) -> pd.Series:
    """A character that XML cannot hold is spelt out, as \\x01, so that ids stay distinct."""
    if not text.str.contains(f"[{''.join(_ENTITIES)}]|{_NOT_IN_XML}").any():
        return text
    for character, entity in _ENTITIES.items():
        text = text.str.replace(character, entity)
    return text.str.replace(_NOT_IN_XML, lambda found: ascii(found[0])[1:-1], regex=True)
