"""Which nodes are joined to which."""

import numpy as np

from tadoru.arrays import Ints
from tadoru.graph.network import Network


def components(network: Network, *, strong: bool) -> Ints:
    """A label for each node. In a strong component, every node can be reached from every other."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    tails = np.repeat(np.arange(network.nodes), np.diff(network.first_arc))
    arcs = np.ones(len(tails)), (tails, network.arc_head.astype(np.int64))
    matrix = csr_array(arcs, shape=(network.nodes, network.nodes))
    labels: Ints = connected_components(matrix, connection="strong" if strong else "weak")[1]
    return labels
