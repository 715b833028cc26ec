"""The contest's grid as a network."""

from functools import cache

from tadoru.ahc003.contest.rules import MOVES, SIZE, edge_ends
from tadoru.arrays import Ints
from tadoru.graph.network import Network, build_network

_LETTERS = {step: letter for letter, step in MOVES.items()}


@cache
def grid_network() -> Network:
    tails, heads = zip(*edge_ends(), strict=True)
    return build_network(SIZE * SIZE, tails, heads, directed=False)


def spell_path(nodes: Ints) -> str:
    """A path as the protocol writes it, such as "RRDL"."""
    return "".join([_LETTERS[step] for step in (nodes[1:] - nodes[:-1]).tolist()])
