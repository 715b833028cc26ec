"""Who may use each link, and in which directions."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import NO_VALUE
from tadoru.files.names import plain_name
from tadoru.files.table import TRUTHS, Table

DEFAULT_MODE, ANY_MODE = "car", "all"

# GMNS leaves the uses' names to each network. These are its examples', osm2gmns's and OSM's.
_CARS = "car cars auto sov hov hov2 hov3 drive passenger passengercar motorcar motorvehicle vehicle"
USES = {
    "car": _CARS,
    "bus": f"bus transit psv {_CARS}",
    "truck": f"truck hgv {_CARS}",
    "bicycle": "bicycle bike bikes",
    "walk": "walk foot ped pedestrian pedestrians",
    "rail": "rail railway train",
}
_BOTH, _FORWARD, _BACKWARD = 0.0, 1.0, -1.0
_ONEWAY = {
    **TRUTHS,
    **dict.fromkeys(["b", "both", "reversible", "alternating"], _BOTH),
    **dict.fromkeys(["[false, true]", "[true, false]"], _BOTH),  # ways that OSMnx has merged
    **dict.fromkeys(["unknown", "2", "3"], _BOTH),  # osm2pgrouting's
    **dict.fromkeys(["ft", "forward"], _FORWARD),
    **dict.fromkeys(["-1", "-1.0", "tf", "reverse", "backward"], _BACKWARD),
}
_GEOFABRIK = {"f": _FORWARD, "t": _BACKWARD}  # beside "b", in its extracts of OpenStreetMap


def uses_in(cell: str) -> set[str]:
    uses = re.split("[,;|]", cell)
    if len(uses) == 1 and set(cell.lower().split()) <= set(" ".join(USES.values()).split()):
        uses = cell.split()
    return set(map(plain_name, uses)) - {"", *NO_VALUE}


def allowed(links: Table, mode: str | None, groups: Mapping[str, set[str]]) -> Flags:
    """Whether each link is open to this mode. A blank allows all; `groups` stand for other uses."""
    if mode == ANY_MODE or not links.find("allowed_uses"):
        return np.ones(len(links), bool)
    word = plain_name(mode or DEFAULT_MODE)
    uses = next((set(USES[m].split()) for m in USES if word in USES[m].split()), {word})
    while wider := {group for group in groups if groups[group] & uses} - uses:
        uses |= wider
    codes, cells = pd.factorize(links.text("allowed_uses"))
    listed = [uses_in(cell) for cell in cells]
    named = ", ".join(sorted(set[str]().union(*listed)))
    if named and not any(each & {ANY_MODE, *uses} for each in listed):
        if mode is None:  # a network for walkers or trains alone
            links.notes.append(
                f"{links.name}: no link names cars, so all are open. --mode chooses from {named}"
            )
            return np.ones(len(links), bool)
        if set() not in listed:
            raise InputError(f"{links.name}: no link allows {quoted(mode)}; its uses are {named}")
    is_open = np.array([not each or bool(each & {ANY_MODE, *uses}) for each in listed], bool)[codes]
    if closed := np.count_nonzero(~is_open):
        links.notes.append(
            f"{links.name}: {closed:,} links do not allow a {mode or DEFAULT_MODE}, and are left "
            f"out. --mode chooses from {named}"
        )
    return is_open


def directions(links: Table, ends: Ints) -> tuple[Ints, Flags]:
    """The links' ends, in the order in which they can be driven, and which links are directed."""
    column = links.find("directed", "oneway")
    if column != "oneway":
        return ends, links.flags(column, blank=True) if column else np.ones(len(links), bool)
    codes = _ONEWAY | _GEOFABRIK if links.text(column).str.lower().eq("b").any() else _ONEWAY
    ways = links.coded(column, codes, blank=_BOTH)
    if not ends.size:
        return ends, ways != _BOTH
    # OSMnx and others give a two-way street a row for each direction.
    tails, heads = ends[:, (ways == _BOTH) & (ends[0] != ends[1])]
    nodes = ends.max() + 1
    if 2 * np.isin(heads * nodes + tails, tails * nodes + heads).sum() > len(tails):
        return ends, np.ones(len(links), bool)
    return np.where(ways == _BACKWARD, ends[::-1], ends), ways != _BOTH
