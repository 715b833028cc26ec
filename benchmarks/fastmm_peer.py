"""Match fixes with fastmm, in a Python of its own: it has wheels only up to 3.12.

python benchmarks/fastmm_peer.py JOB.npz RESULT.npz
"""

import sys
from itertools import pairwise
from tempfile import TemporaryDirectory
from time import process_time

import fastmm
import numpy as np

NOISE_M = 10


def match(plane, ends, points, offsets):
    """With as long a table as it advises. Reading its result is not timed."""
    start = process_time()
    graph, plane = fastmm.Network(), list(map(tuple, plane.tolist()))
    for link, (tail, head) in enumerate(ends.T.tolist()):
        graph.add_edge(link, source=tail, target=head, geom=[plane[tail], plane[head]])
    graph.finalize()
    steps = np.delete(np.hypot(*np.diff(points, axis=0).T), offsets[1:-1] - 1)
    farthest = max(500.0, 2 * np.quantile(steps, 0.99))
    with TemporaryDirectory() as folder:
        matcher = fastmm.FastMapMatch(graph, fastmm.TransitionMode.SHORTEST, farthest, None, folder)
    options = {"candidate_search_radius": 5 * NOISE_M, "gps_error": 2 * NOISE_M}
    spent, found = process_time() - start, []
    for trace, (first, end) in enumerate(pairwise(offsets)):
        start = process_time()
        fixes = fastmm.Trajectory.from_xy_tuples(list(map(tuple, points[first:end].tolist())))
        parts = matcher.match(fixes, max_candidates=16, reverse_tolerance=20, **options)
        spent += process_time() - start
        segments = (segment for part in parts.subtrajectories for segment in part.segments)
        links = {edge.edge_id for segment in segments for edge in segment.edges}
        found += [(trace, link) for link in links]
    return {"seconds": spent, "found": np.array(found, np.int64).reshape(-1, 2).T}


if __name__ == "__main__":
    np.savez(sys.argv[2], **match(**np.load(sys.argv[1])))
