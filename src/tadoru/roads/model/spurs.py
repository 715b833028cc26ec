"""Where a path goes down a link and straight back, as none of the model's trips did.

Map matchers make such spurs out of a few stray fixes, and a driver who does turn round seldom goes
to the link's end first. So anything from none of a spur to all of it may have been driven.
"""

import numpy as np

from tadoru.arrays import Flags, Rows, offsets_of
from tadoru.roads.model.structure import Structure

SHARE_DRIVEN = 0.25  # at even odds none, or else any share alike
_DEEPEST = 6  # links; a longer way there and back was meant


def without_spurs(structure: Structure, paths: Rows) -> Rows:
    """Each path keeps its first and last link."""
    for _ in range(_DEEPEST):
        if not (turns := _turns_back(structure, paths)).any():
            break
        turns &= ~np.roll(turns, 1)  # of a run of them, one at a time
        kept = ~(turns | np.roll(turns, 1))
        paths = Rows(offsets_of(kept)[paths.offsets], paths.columns[kept], paths.weights[kept])
    return paths


def _turns_back(structure: Structure, paths: Rows) -> Flags:
    network, features, (offsets, links, weights) = structure.network, structure.features, paths
    if not network.has_nodes:
        return np.zeros(len(links), bool)
    (tails, heads), onto = network.ends[:, links], np.roll(links, -1)
    inner = (weights == 1) & (tails != heads)
    inner[offsets[:-1]] = inner[offsets[1:] - 1] = False
    is_reverse = (np.roll(heads, -1) == tails) & (np.roll(tails, -1) == heads)
    is_reverse &= network.sizes[links] == network.sizes[onto]  # or it is another road
    turns: Flags = inner & np.roll(inner, -1) & (is_reverse | (onto == links))
    driven = features.exits_from * network.links + features.exits_onto
    turns[turns] = ~np.isin(links[turns] * network.links + onto[turns], driven)
    return turns
