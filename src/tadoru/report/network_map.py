"""The page that shows a fitted network."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.progress import announcing, long_call
from tadoru.report.page import packed, write_page
from tadoru.roads.answers.hours import hourly_times
from tadoru.roads.answers.links import link_times
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL, Evaluation
from tadoru.roads.answers.routing import Route
from tadoru.roads.model.convergence import convergence
from tadoru.roads.model.fitted import Model
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import DAY, HOUR, NO_TIME, When, is_weekend, minute_of

MOST_LINKS = 1_000_000  # about 100 MB of page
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
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> None:
    """The links on a map, if they have coordinates, with tables, charts and diagnostics.

    The hour control starts `at` this time.
    """
    network = model.network
    if network.links > MOST_LINKS:
        raise InputError(f"a page holds up to {MOST_LINKS:,} links; write GeoJSON with `links`")
    links, hours = link_times(model, interval=interval), hourly_times(model, interval)
    times = links[["estimate", "low", "high"]].to_numpy(np.float32).T[None]
    data = {
        "ids": network.link_ids.tolist(),
        "nodeIds": network.node_ids.tolist(),
        "ends": packed(network.ends, np.uint32),
        "points": _points(network),
        "metric": network.geographic,
        "directed": packed(network.directed, np.uint8),
        "lengths": packed(network.length_m, np.float32) if network.has_lengths else None,
        "classes": packed(network.classes.codes, np.uint32),
        "classNames": network.classes.categories.tolist(),
        "trips": packed(links["trips"], np.uint32),
        "twins": packed(network.link_ids.get_indexer(pd.Index(links["same_trips_as"])), np.int32),
        "interval": interval,
        "times": _on_log_scale(np.concatenate([times, hours.times]) if hours else times),
        "hours": hours and {"periods": hours.periods.tolist(), "scales": hours.scales.tolist()},
        "route": route
        and network.link_ids.get_indexer(pd.Index(route.links, dtype="str")).tolist(),
        "departure": hours and _departure(minute_of(at, model.timezone)),
        "tested": evaluation and _tested(evaluation),
    }
    write_page(
        path,
        "network",
        ["links", "atlas", "network"],
        data,
        title=title,
        model=model,
        flags=links["flag"].value_counts().to_dict(),
        has_hours=hours is not None,
        convergence=convergence(model),
        evaluation=evaluation,
        route=route,
    )


def _departure(minute: int) -> tuple[str, int] | None:
    if minute == NO_TIME:
        return None
    return "weekend" if is_weekend(np.array([minute]))[0] else "weekday", minute % DAY // HOUR


def _points(network: RoadNetwork) -> dict[str, str] | None:
    if not network.has_points:
        return None
    # From the corner, since single precision has no room for a projection's large offsets.
    return packed(network.plane - np.nanmin(network.plane, axis=0), np.float32)


def _on_log_scale(seconds: Floats) -> dict[str, Any]:
    """Two bytes each, which is within 0.01% over a range of 1 to 100,000."""
    logs = np.log(np.maximum(seconds, np.finfo(np.float32).tiny))
    least = float(logs.min())
    step = max(float(logs.max()) - least, 1.0) / (2**16 - 1)
    return {
        "least": least,
        "step": step,
        "codes": packed(np.round((logs - least) / step), np.uint16),
    }


def _tested(evaluation: Evaluation) -> dict[str, Any]:
    trips = evaluation.trips.iloc[:: -(-len(evaluation.trips) // _MOST_TRIPS_PLOTTED)]
    return {
        "actual": packed(trips["total_s"], np.float32),
        "predicted": packed(trips["estimate"], np.float32),
        "inside": packed(trips["total_s"].between(trips["low"], trips["high"]), np.uint8),
        "coverage": evaluation.by_length["coverage"].tolist(),
        "interval": evaluation.interval,
    }
