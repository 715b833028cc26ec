"""A route, and its ETA at each of the page's moments."""

from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Ints, whole_paths
from tadoru.errors import InputError
from tadoru.roads.answers.routing import Route
from tadoru.roads.model.fitted import By, Model


def timed_route(model: Model, route: Route, minutes: Ints, by: By) -> dict[str, Any]:
    network = model.network
    links = network.link_ids.get_indexer(pd.Index(route.links, dtype="str"))
    nodes = network.node_ids.get_indexer(pd.Index(route.nodes, dtype="str"))
    if (links < 0).any() or (nodes < 0).any():
        raise InputError("this route is not on the model's network")
    etas = np.zeros((3, len(minutes)))
    if len(links):
        conditions = model.conditions(None, by, len(minutes))._replace(minutes=minutes)
        paths = whole_paths([links] * len(minutes))
        etas[:] = model.timer.trip_times(paths, conditions, route.interval)
    return {
        "links": links.tolist(),
        "nodes": nodes.tolist(),
        "etas": etas.T.tolist(),
        "interval": route.interval,
    }
