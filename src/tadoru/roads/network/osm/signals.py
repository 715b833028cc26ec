"""The traffic signals that a traveller meets along each link."""

import numpy as np

from tadoru.arrays import Ints, Rows, row_numbers
from tadoru.roads.network.osm.segments import Segments
from tadoru.roads.network.osm.tags import Mark

_JUNCTION_M = 30.0  # stop lines and crossings as near as this are parts of one junction


def count_signals(links: Rows, segments: Segments, marks: Ints, neighbours: Ints) -> Ints:
    """With one at a link's last node, and none at its first. `marks` has a `Mark` for each node."""
    steps, link = links.columns, row_numbers(links.offsets)
    first, last = steps[links.offsets[:-1]], steps[links.offsets[1:] - 1]
    along = np.cumsum(segments.metres[steps])
    since = along - (along[links.offsets[:-1]] - segments.metres[first])[link]
    until = along[links.offsets[1:] - 1][link] - along
    leaves = (neighbours[segments.tail[first]] > 2)[link] & (since < _JUNCTION_M)
    nears = (neighbours[segments.head[last]] > 2)[link] & (until < _JUNCTION_M)

    node = segments.head[steps]
    signal, at_junction = marks[node] & Mark.SIGNAL, neighbours[node] > 2
    facing = np.where(segments.is_backward[steps], Mark.SIGNAL_BACKWARD, Mark.SIGNAL_FORWARD)
    # A direction means nothing where ways meet. With none, a stop line faces its own junction.
    is_met = ((signal & facing) > 0) | ((signal > 0) & at_junction)
    is_met &= ~((signal == Mark.SIGNAL) & leaves & (since < until))
    is_met |= ((marks[node] & Mark.CROSSING_SIGNAL) > 0) & (at_junction | nears | ~leaves)

    met = np.flatnonzero(is_met)
    is_new = np.diff(along[met], prepend=-np.inf) >= _JUNCTION_M
    is_new |= np.diff(link[met], prepend=-1) != 0
    return np.bincount(link[met[is_new]], minlength=len(first))
