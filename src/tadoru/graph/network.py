"""A network of numbered nodes and links, in the form that the kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Ints, as_indices
from tadoru.errors import InputError


class Network(NamedTuple):
    """Arcs sorted by the node they leave. An undirected link is two arcs with one cost."""

    first_arc: Ints  # (nodes + 1,): node v's arcs are first_arc[v] to first_arc[v + 1]
    arc_head: Ints  # (arcs,): the node that an arc enters
    arc_link: Ints  # (arcs,): the link that an arc runs along
    links: int

    @property
    def nodes(self) -> int:
        return len(self.first_arc) - 1


def build_network(
    nodes: int, tails: ArrayLike, heads: ArrayLike, *, directed: ArrayLike = True
) -> Network:
    """Link i joins tails[i] to heads[i]. `directed` is one flag, or one for each link.

    Parallel links and self-loops are allowed.
    """
    tail, head = as_indices(tails, "tails", nodes), as_indices(heads, "heads", nodes)
    one_way = np.asarray(directed, dtype=bool)
    if len(tail) != len(head) or one_way.shape not in ((), tail.shape):
        raise InputError("tails, heads and directed must have one entry for each link")
    two_way = np.flatnonzero(np.broadcast_to(~one_way, tail.shape))
    arc_tail = np.concatenate([tail, head[two_way]])
    order = np.argsort(arc_tail, kind="stable")
    # Unsigned, so that compiled code need not allow for negative indices.
    return Network(
        first_arc=np.searchsorted(arc_tail[order], np.arange(nodes + 1)).astype(np.uint32),
        arc_head=np.concatenate([head, tail[two_way]])[order].astype(np.uint32),
        arc_link=np.concatenate([np.arange(len(tail)), two_way])[order].astype(np.uint32),
        links=len(tail),
    )


def reverse_network(network: Network) -> Network:
    """The same links, with every arc turned round."""
    tails = np.repeat(np.arange(network.nodes), np.diff(network.first_arc))
    turned = build_network(network.nodes, network.arc_head, tails)
    return turned._replace(arc_link=network.arc_link[turned.arc_link], links=network.links)
