"""Turn lists of ids into paths, and find where a path breaks."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tadoru.arrays import Flags, Ints, Rows
from tadoru.compiled.kernels import kernel
from tadoru.errors import InputError
from tadoru.files.cells import as_text
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.records import check_counts, offsets_of, row_numbers

UNKNOWN = -1

_SEPARATORS = (" ", "|", ";", ",")
_TRIAL_ROWS = 100
_BRACKETED = r"^[\[(].*[\])]$"


class IdLists(NamedTuple):
    rows: Rows  # each word's place among the known ids, or UNKNOWN, with a weight of 1
    words: Any  # an Arrow array of text


def look_up(offsets: Ints, words: Any, known: pd.Index) -> IdLists:
    check_counts(len(offsets) - 1, len(words))
    places = pc.index_in(words, value_set=_arrow(known)).fill_null(UNKNOWN)
    return IdLists(Rows(offsets, places.to_numpy().astype(np.int64), np.ones(len(words))), words)


def _arrow(text: pd.Index | pd.Series) -> Any:
    return pa.chunked_array(pa.array(text, pa.large_string()), pa.large_string()).combine_chunks()


def split_lists(cells: pd.Series, known: pd.Index) -> IdLists:
    """Cells that are sequences, or text whose separator is the one that gives known ids."""
    if cells.dtype == object and any(map(pd.api.types.is_list_like, cells.dropna()[:1])):
        listed = cells.reset_index(drop=True).explode().dropna()
        counts = np.bincount(listed.index.to_numpy(np.int64), minlength=len(cells))
        return look_up(offsets_of(counts), _arrow(as_text(listed.infer_objects())), known)
    text = as_text(cells)
    trial = text.iloc[:: max(len(text) // _TRIAL_ROWS, 1)]

    def share_known(way: tuple[str, bool]) -> float:
        numbers = _split(trial, *way, known).rows.columns
        return np.count_nonzero(numbers != UNKNOWN) / max(len(numbers), 1)

    ways = [(separator, False) for separator in _SEPARATORS]
    if trial.str.match(_BRACKETED).any():
        ways += [(",", True), (" ", True)]
    return _split(
        text, *(ways[0] if share_known(ways[0]) == 1 else max(ways, key=share_known)), known
    )


def _split(text: pd.Series, separator: str, bracketed: bool, known: pd.Index) -> IdLists:
    cells = _arrow(text.str.strip("[]() ") if bracketed else text)
    if separator == " ":
        lists = pc.utf8_split_whitespace(cells)
    else:
        lists = pc.split_pattern(cells, separator)
    words, offsets = lists.flatten(), lists.offsets.to_numpy().astype(np.int64)
    if bracketed or separator != " ":
        words = pc.utf8_trim(words, " \t'\"" if bracketed else " \t")
    present = pc.binary_length(words).to_numpy() > 0
    if not present.all():
        words, offsets = words.filter(present), offsets_of(present)[offsets]
    return look_up(offsets, words, known)


def words_by_row(words: pd.Series, offsets: Ints, known: pd.Index) -> IdLists:
    return look_up(offsets, _arrow(words), known)


def links_between(network: RoadNetwork, nodes: Rows) -> tuple[Rows, Ints]:
    """The paths as links, and where each link's first node is in `nodes`.

    A pair of nodes that no link joins gives UNKNOWN; of parallel links, the cheapest is taken.
    """
    if not network.has_nodes:
        raise InputError("trips given as nodes need the columns 'from' and 'to' in the links")
    count, two_way = len(network.node_ids), np.flatnonzero(~network.directed)
    links = np.append(np.arange(network.links), two_way)
    tails, heads = np.hstack([network.ends, network.ends[::-1, two_way]])
    order = np.argsort(network.first_guess[links], kind="stable")
    pairs, cheapest = np.unique((tails * count + heads)[order], return_index=True)
    trip = row_numbers(nodes.offsets)
    starts = np.flatnonzero(trip[:-1] == trip[1:])
    found = pd.Index(pairs).get_indexer(
        pd.Index(nodes.columns[starts] * count + nodes.columns[starts + 1])
    )
    offsets = offsets_of(np.maximum(np.diff(nodes.offsets) - 1, 0))
    taken = np.append(links[order[cheapest]], UNKNOWN)[found]
    return Rows(offsets, taken, np.ones(len(taken))), starts


@kernel
def breaks(paths: Rows, ends: Ints, directed: Flags) -> Ints:
    """For each path, the first entry that does not go on from the one before it, or UNKNOWN."""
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
            here, or_here = head if forward else UNKNOWN, tail if backward else UNKNOWN
    return found
