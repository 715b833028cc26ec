"""Banned runs of links, built into a line graph.

A banned turn is one step. To know a longer run, a state must remember how much of it has been
driven, so each of its beginnings gets a state, as in Aho and Corasick's automaton (1975).
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Ints, Rows
from tadoru.graph.network import Network

Run = tuple[int, ...]


class Unfolded(NamedTuple):
    line_graph: Network  # with more states and steps after its own
    arcs: Ints  # for each new state, the arc just driven
    steps: Ints  # for each new step, the old one that it repeats; every new step is banned


def banned_turns(banned: Rows) -> tuple[Ints, Ints]:
    """The runs of two: each one's link, and the next."""
    first = banned.offsets[:-1][np.diff(banned.offsets) == 2]
    return banned.columns[first], banned.columns[first + 1]


def unfold(line: Network, arc_link: Ints, banned: Rows) -> Unfolded:
    """For the runs of three or more. State a of the line graph is arc a, along `arc_link[a]`."""
    long = np.flatnonzero(np.diff(banned.offsets) > 2).tolist()
    runs = {tuple(banned.row(k).tolist()) for k in long}
    beginnings = {run[:length] for run in runs for length in range(2, len(run))}
    starts = np.flatnonzero(np.isin(arc_link, [run[0] for run in runs])).tolist()
    pending: list[tuple[int, Run]] = [(arc, (int(arc_link[arc]),)) for arc in starts]
    states: dict[tuple[int, Run], int] = {}
    repeats: dict[int, int] = {}
    heads: list[int] = []
    steps: list[int] = []
    for arc, driven in pending:  # which grows, by each new state in turn
        for entry in range(line.first_arc[arc], line.first_arc[arc + 1]):
            head, step = int(line.arc_head[entry]), int(line.arc_link[entry])
            endings = [(*driven[k:], int(arc_link[head])) for k in range(len(driven))]
            if not runs.isdisjoint(endings):
                step = repeats.setdefault(step, line.links + len(repeats))
            if begun := next((ending for ending in endings if ending in beginnings), None):
                if (head, begun) not in states:
                    states[head, begun] = line.nodes + len(states)
                    pending.append((head, begun))
                head = states[head, begun]
            heads.append(head)
            steps.append(step)

    arcs, exits = np.array([arc for arc, _ in states], np.int64), np.diff(line.first_arc)
    first_arc = np.append(line.first_arc, line.first_arc[-1] + np.cumsum(exits[arcs]))
    changed = [k for arc in starts for k in range(line.first_arc[arc], line.first_arc[arc + 1])]
    changed += range(line.first_arc[-1], first_arc[-1])
    arc_head, arc_step = np.zeros((2, first_arc[-1]), np.uint32)
    for new, old, values in ((arc_head, line.arc_head, heads), (arc_step, line.arc_link, steps)):
        new[: len(old)], new[changed] = old, values
    graph = Network(first_arc.astype(np.uint32), arc_head, arc_step, line.links + len(repeats))
    return Unfolded(graph, arcs, np.fromiter(repeats, np.int64))
