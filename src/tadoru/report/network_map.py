"""The page that shows a fitted network."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from tadoru.errors import InputError
from tadoru.progress import announcing, long_call
from tadoru.report.maps.geometry import geometry
from tadoru.report.maps.moments import moments_of, timetable
from tadoru.report.maps.route import timed_route
from tadoru.report.packing import packed, packed_texts
from tadoru.report.page import write_page
from tadoru.roads.answers.changes import changes
from tadoru.roads.answers.hours import has_hours
from tadoru.roads.answers.links import link_times
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL, Evaluation
from tadoru.roads.answers.routing import Route
from tadoru.roads.model.convergence import convergence
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import When
from tadoru.sums.hierarchy.inference import STANDARD

MOST_LINKS = 1_000_000  # about 60 MB of page
_MOST_TRIPS_PLOTTED = 5000


@long_call
@announcing("Making the map")
def write_map(
    path: str | PathLike[str],
    model: Model,
    *,
    title: str = "Network",
    evaluation: Evaluation | None = None,
    route: Route | None = None,
    at: When = None,
    by: By = None,
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> None:
    """The links on a map, if they have coordinates, with tables, charts and diagnostics.

    The page opens `at` this time. Its times, and the route's ETAs, are for the groups in `by`.
    """
    network = model.network
    if network.links > MOST_LINKS:
        raise InputError(f"a page holds up to {MOST_LINKS:,} links; write GeoJSON with `links`")
    asked = model.conditions(at, by)
    moments = moments_of(model, asked)
    links = link_times(model, by=by, interval=interval)
    data = {
        "route": route and timed_route(model, route, moments.minutes, by),
        "links": _links(network, links),
        "geometry": geometry(network),
        "timetable": timetable(model, moments, asked, links, interval),
        "interval": interval,
        "changes": _changes(model),
        "tested": evaluation and _tested(evaluation),
    }
    write_page(
        path,
        "map/map.html",
        "map/main.js",
        data,
        title=title,
        model=model,
        groups={column: values.iloc[0] for column, values in asked.groups.items()},
        flags=links["flag"].value_counts().to_dict(),
        has_hours=has_hours(model),
        convergence=convergence(model),
        standard=STANDARD,
        evaluation=evaluation,
    )


def _links(network: RoadNetwork, table: pd.DataFrame) -> dict[str, Any]:
    def labels(column: pd.Categorical) -> dict[str, Any]:
        return {"codes": packed(column.codes, np.int32), "texts": packed_texts(column.categories)}

    return {
        "ids": packed_texts(network.link_names),
        "nodeIds": packed_texts(network.node_names),
        "ends": packed(network.ends, np.uint32),
        "directed": packed(network.directed, np.uint8),
        "lengths": packed(network.length_m, np.float32) if network.has_lengths else None,
        "classes": labels(network.classes),
        "streets": labels(network.names),
        "trips": packed(table["trips"], np.uint32),
        "twins": packed(network.link_ids.get_indexer(pd.Index(table["same_trips_as"])), np.int32),
    }


def _changes(model: Model) -> list[list[dict[str, Any]]]:
    """The rows of each group of links that cannot be told apart."""
    found = changes(model)
    rows = found[["before", "after", "probability"]].assign(
        link=model.network.link_ids.get_indexer(pd.Index(found["link_id"], dtype="str")),
        since=pd.to_datetime(found["since"]).dt.strftime("%Y-%m-%d"),
    )
    return [
        [{str(name): value for name, value in row.items()} for row in group.to_dict("records")]
        for _, group in rows.groupby(found["group"])
    ]


def _tested(evaluation: Evaluation) -> dict[str, Any]:
    trips = evaluation.trips.iloc[:: -(-len(evaluation.trips) // _MOST_TRIPS_PLOTTED)]
    return {
        "actual": packed(trips["total_s"], np.float32),
        "predicted": packed(trips["estimate"], np.float32),
        "inside": packed(trips["total_s"].between(trips["low"], trips["high"]), np.uint8),
        "coverage": evaluation.by_length["coverage"].tolist(),
        "interval": evaluation.interval,
    }
