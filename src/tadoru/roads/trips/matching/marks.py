"""What the matcher finds: paths, and marks on them where the fixes were."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Ints, Rows, offsets_of
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.graph.landmarks import doubled
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import Records
from tadoru.roads.trips.matching.lattice import NO_TOKEN, Lattice, metres_driven

MARK = np.dtype(
    [
        ("fix", "i8"),
        ("entry", "i8"),  # in the links
        ("share", "f8"),  # of that link, in the direction of travel
        ("metres", "f8"),  # since the mark before; NaN for the first of a path
        ("across", "f4"),  # metres from the fix to the line of its segment
        ("segment", "i4"),
    ]
)

NEGLIGIBLE = 1e-6  # of a link


class Marked(NamedTuple):
    """Paths, one after another."""

    links: Ints
    marks: Records


@kernel
def write_path(
    atlas: Atlas, lattice: Lattice, last: int, out: Marked, links: int, marks: int
) -> tuple[Marked, int, int]:
    """Append the way to a token to so many links and marks. Returns the three anew."""
    tokens, number = lattice.tokens, last
    while number != NO_TOKEN:
        links, marks = links + tokens[number]["entered"], marks + 1
        number = tokens[number]["previous"]
    while links >= len(out.links):
        out = Marked(doubled(out.links), out.marks)
    number, entry, place = last, links, marks
    while number != NO_TOKEN:
        token, place = tokens[number], place - 1
        mark = out.marks[place]
        mark["fix"], mark["entry"], mark["share"] = token["fix"], entry, token["share"]
        mark["segment"], mark["metres"] = token["segment"], np.nan
        if token["previous"] == NO_TOKEN:
            out.links[entry] = atlas.states[token["state"]]["link"]
        else:
            mark["metres"] = metres_driven(atlas, lattice, number)
        for k in range(token["route"], token["route"] + token["entered"]):
            out.links[entry], entry = atlas.states[lattice.routes[k]]["link"], entry - 1
        number = token["previous"]
    return out, links + 1, marks


@hot_kernel
def snap_ends(atlas: Atlas, out: Marked, first: int, last: int, within_m: float) -> None:
    """Move a path's ends in to a node that is so near that the link beyond it is a guess."""
    for side in range(2 if last > first + 1 else 0):
        outer, inner = (last, last - 1) if side else (first, first + 1)
        mark, share = out.marks[outer], 1.0 - side
        state = atlas.states[atlas.link_states[atlas.first_state[out.links[mark["entry"]]]]]
        metres = abs(share - mark["share"]) * state["metres"]
        if metres < within_m and out.marks[inner]["entry"] != mark["entry"]:
            mark["share"] = share
            out.marks[max(outer, inner)]["metres"] -= metres


def join_marked(parts: Sequence[Marked]) -> Marked:
    parts = [Marked(np.empty(0, np.int32), np.empty(0, MARK)), *parts]
    marks = np.concatenate([part.marks for part in parts])
    before = offsets_of(np.array([len(part.links) for part in parts]))[:-1]
    marks["entry"] += np.repeat(before, [len(part.marks) for part in parts])
    return Marked(np.concatenate([part.links for part in parts]), marks)


def path_ends(marks: Records) -> tuple[Ints, Ints]:
    """The first and the last mark of each path."""
    first = np.flatnonzero(np.isnan(marks["metres"]))
    return first, np.append(first, len(marks))[1:] - 1


def paths_between(marked: Marked, first: Ints, last: Ints) -> Rows:
    """From each first mark to its last, without an end link of which nothing was driven."""
    (start, stop), (begun, done) = (
        marked.marks[name][[first, last]] for name in ("entry", "share")
    )
    is_spent = (begun > 1 - NEGLIGIBLE) & (start < stop)
    start, begun = start + is_spent, np.where(is_spent, 0.0, begun)
    is_untouched = (done < NEGLIGIBLE) & (start < stop)
    stop, done = stop - is_untouched, np.where(is_untouched, 1.0, done)
    offsets = offsets_of(stop - start + 1)
    entries = np.repeat(start - offsets[:-1], np.diff(offsets))
    entries += np.arange(offsets[-1])
    weights = np.ones(offsets[-1])
    weights[offsets[1:] - 1] = done
    weights[offsets[:-1]] -= begun
    return Rows(offsets, marked.links[entries].astype(np.int64, copy=False), weights)
