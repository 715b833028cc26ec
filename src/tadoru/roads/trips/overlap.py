"""Refuse to add trips to a model that has them already."""

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Ints
from tadoru.errors import InputError, quoted
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.copies import copies
from tadoru.roads.trips.records import Trips

_SAME_PLACE_M = 100.0


def refuse_overlap(network: RoadNetwork, old: Trips, new: Trips, both: Trips) -> None:
    """`both` is the two joined."""
    again = same_ids(old, new) or {*new.ids[copies(both)[len(old) :]]}
    if again := again | same_ends(network, old, new):
        raise InputError(
            f"{len(again):,} of these trips are duplicates of ones already in the model, such as "
            f"{quoted(min(again))}; counting them twice would make its intervals too narrow"
        )


def same_ids(old: Trips, new: Trips) -> set[str]:
    """Ids may start again in each file, so a repeat of one must also have the same time and total.

    With no start time a few can match by chance, so then it takes most of the new trips.
    """
    before, now = (
        {*zip(trips.ids[chosen], trips.minutes[chosen], trips.totals[chosen], strict=True)}
        for trips, chosen in ((old, np.isin(old.totals, new.totals)), (new, slice(None)))
    )
    same = before & now
    beyond_chance = 2 * len(same) > len(new) or any(minute != NO_TIME for _, minute, _ in same)
    return {trip_id for trip_id, _, _ in same} if beyond_chance else set()


def same_ends(network: RoadNetwork, old: Trips, new: Trips) -> set[str]:
    """Journeys whose paths were drawn, or cut into pieces, and so need not be alike.

    Some agree by chance, so it takes most of those that start when one of the model's did.
    """
    if not network.has_nodes or not any(map(_is_inferred, (old, new))):
        return set()
    before, now = _journeys(old), _journeys(new)
    pairs = now.merge(before, on=["minute", "total"], suffixes=("", "_before"))
    for end in ("first", "last"):
        pairs = pairs[_are_near(network, pairs[end].to_numpy(), pairs[f"{end}_before"].to_numpy())]
    same = pairs.drop_duplicates("journey")
    return {*same["id"]} if 2 * len(same) > now["minute"].isin(before["minute"]).sum() else set()


def _is_inferred(trips: Trips) -> bool:
    return bool(trips.is_open.any() or trips.journeys.max() + 1 < len(trips))


def _journeys(trips: Trips) -> pd.DataFrame:
    offsets, links, _ = trips.paths
    pieces = {"journey": trips.journeys, "id": trips.ids, "minute": trips.minutes}
    pieces |= {"total": trips.totals, "first": links[offsets[:-1]], "last": links[offsets[1:] - 1]}
    how = {"id": "first", "minute": "min", "total": "sum", "first": "first", "last": "last"}
    whole = pd.DataFrame(pieces).groupby("journey", as_index=False).agg(how)
    return whole[whole["minute"] != NO_TIME].round({"total": 3})


def _are_near(network: RoadNetwork, links: Ints, others: Ints) -> Flags:
    nodes, other_nodes = network.ends[:, None, links], network.ends[None, :, others]
    apart = np.linalg.norm(network.plane[nodes] - network.plane[other_nodes], axis=-1)
    near: Flags = ((nodes == other_nodes) | (network.geographic & (apart < _SAME_PLACE_M))).any(
        (0, 1)
    )
    return near
