"""Turn lists of ids into paths on a network, and find where a path breaks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tadoru.arrays import Flags, Ints, Rows, offsets_of, row_numbers
from tadoru.compiled.kernels import kernel
from tadoru.errors import InputError, quoted
from tadoru.files.cells import NO_VALUE
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.id_lists import UNKNOWN, IdLists
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import CLOSED, LONGEST_PATH

_BROKEN = "broken path"


class Traced(NamedTuple):
    paths: Rows
    problems: Problems
    notes: list[str]


def trace(network: RoadNetwork, lists: IdLists, of_nodes: bool) -> Traced:
    """Follow each list of links, or of nodes, through the network."""

    paths, problems, notes, word = lists.rows, Problems(), [], lists.word
    _note_unknown(network, lists, of_nodes, problems)
    if of_nodes:
        paths, starts, one_of_several = _links_between(network, lists.rows)
        problems.note_entries(
            lists.rows.offsets,
            starts[paths.columns == UNKNOWN],
            _BROKEN,
            lambda k: f"no link from {word(k)} to {word(k + 1)}",
        )
        if one_of_several.any():
            trips = len(np.unique(row_numbers(paths.offsets)[one_of_several]))
            first = int(one_of_several.argmax())
            notes.append(
                f"{trips:,} trips' nodes do not tell parallel links apart, as from "
                f"{word(starts[first])} to {word(starts[first] + 1)}. The quickest by first guess, "
                f"there {quoted(network.link_ids[paths.columns[first]])}, is given all their time; "
                "paths of links would say which was driven"
            )
    elif network.has_nodes:
        gaps = breaks(paths, network.ends, network.directed, np.zeros_like(network.zones))
        problems.note_entries(
            paths.offsets,
            gaps[gaps >= 0],
            _BROKEN,
            lambda k: f"{word(k)} is not next to {word(k - 1)}",
        )
    if network.zones.any():
        gaps = breaks(paths, network.ends, network.directed, network.zones)
        problems.note_entries(
            paths.offsets,
            gaps[gaps >= 0],
            "through a zone",
            lambda k: f"a centroid before link {quoted(network.link_ids[paths.columns[k]])}",
        )
    counts = np.diff(paths.offsets)
    problems.note(np.flatnonzero(counts == 0), "empty path", lambda _: "no links")
    too_long = np.flatnonzero(counts > LONGEST_PATH)
    problems.note(too_long, "path too long", lambda _: f"over {LONGEST_PATH:,} links")
    return Traced(paths, problems, notes)


def _note_unknown(network: RoadNetwork, lists: IdLists, of_nodes: bool, problems: Problems) -> None:
    def among(words: pa.Array, wanted: list[str]) -> Ints:
        chosen: Ints = entries[np.asarray(pc.is_in(words, pa.array(wanted, pa.large_string())))]
        return chosen

    offsets, entries = lists.rows.offsets, np.flatnonzero(lists.rows.columns == UNKNOWN)
    words = lists.words.take(entries)
    problems.note_entries(
        offsets, among(pc.utf8_lower(words), NO_VALUE), _BROKEN, lambda _: "a gap"
    )
    if not of_nodes:
        problems.note_entries(offsets, among(words, network.closed.tolist()), CLOSED, lists.word)
    problems.note_entries(
        offsets, entries, "unknown node" if of_nodes else "unknown link", lists.word
    )


def _links_between(network: RoadNetwork, nodes: Rows) -> tuple[Rows, Ints, Flags]:
    """The paths as links; where each link's first node is in `nodes`; and if it has a rival.

    A pair of nodes that no link joins gives UNKNOWN; of parallel links, the cheapest is taken.
    """
    if not network.has_nodes:
        raise InputError("trips given as nodes need the columns 'from' and 'to' in the links")
    count, (links, (tails, heads)) = len(network.node_ids), network.arcs
    once = (tails != heads) | (np.arange(len(links)) < network.links)  # a two-way loop is one link
    order = np.flatnonzero(once)[np.argsort(network.first_guess[links[once]], kind="stable")]
    pairs, cheapest, rivals = np.unique(
        (tails * count + heads)[order], return_index=True, return_counts=True
    )
    trip = row_numbers(nodes.offsets)
    starts = np.flatnonzero(trip[:-1] == trip[1:])
    here, there = nodes.columns[starts], nodes.columns[starts + 1]
    wanted = np.where(np.minimum(here, there) == UNKNOWN, UNKNOWN, here * count + there)
    found = pd.Index(pairs).get_indexer(pd.Index(wanted))
    offsets = offsets_of(np.maximum(np.diff(nodes.offsets) - 1, 0))
    taken = np.append(links[order[cheapest]], UNKNOWN)[found]
    return Rows(offsets, taken, np.ones(len(taken))), starts, np.append(rivals > 1, False)[found]


@kernel
def breaks(paths: Rows, ends: Ints, directed: Flags, barred: Flags) -> Ints:
    """For each path, the first entry that does not go on from the one before it, or UNKNOWN.

    No path goes on through a `barred` node.
    """
    offsets, links, _ = paths
    found = np.full(len(offsets) - 1, UNKNOWN)
    for path in range(len(found)):
        here, or_here = UNKNOWN, UNKNOWN  # an undirected link may be left by either end
        for k in range(offsets[path], offsets[path + 1]):
            if links[k] == UNKNOWN:
                break
            tail, head, first = ends[0, links[k]], ends[1, links[k]], k == offsets[path]
            forward = first or tail in (here, or_here)
            backward = not directed[links[k]] and (first or head in (here, or_here))
            if not (forward or backward):
                found[path] = k
                break
            here = head if forward and not barred[head] else UNKNOWN
            or_here = tail if backward and not barred[tail] else UNKNOWN
    return found
