"""Split cells into lists of ids, and look them up."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_list_like

from tadoru.arrays import Flags, Ints, Rows, join_rows, offsets_of
from tadoru.errors import quoted
from tadoru.files.cells import as_text
from tadoru.roads.trips.records import check_counts

UNKNOWN = -1

_SEPARATORS = (" ", "|", ";", ",", "->", ">", "→", "-", "/")
_TRIAL_ROWS = 100
# As Python, JSON, PostgreSQL and R write a list.
_OPENING, _CLOSING = r"^(?:c?\(|[\[{])\s*", r"[\s,]*[\])}]$"


class IdLists(NamedTuple):
    rows: Rows  # each word's place among the known ids, or UNKNOWN, with a weight of 1
    words: Any  # an Arrow array of text; an empty word is a gap

    def word(self, entry: int) -> str:
        """For a message."""
        return quoted(self.words[entry].as_py())

    def keeping(self, kept: Flags) -> IdLists:
        offsets, columns, weights = self.rows
        rows = Rows(offsets_of(kept)[offsets], columns[kept], weights[kept])
        return IdLists(rows, self.words.filter(kept))


def words_by_row(words: pd.Series, offsets: Ints, known: pd.Index) -> IdLists:
    return _looked_up(offsets, _arrow(words), known)


def split_lists(cells: pd.Series, parts: Ints, known: pd.Index) -> IdLists:
    """Each part of a table may write its lists in its own way."""
    starts = np.flatnonzero(np.diff(parts, prepend=-1))
    each = [_split_part(cells.iloc[a:b], known) for a, b in pairwise([*starts, len(cells)])]
    if len(each) == 1:
        return each[0]
    rows = join_rows([lists.rows for lists in each])
    check_counts(len(cells), len(rows.columns))
    return IdLists(rows, pa.concat_arrays([lists.words for lists in each]))


def _split_part(cells: pd.Series, known: pd.Index) -> IdLists:
    """Cells that are sequences, or text whose separator is the one that gives known ids."""
    kind = getattr(cells.dtype, "pyarrow_dtype", pa.null())
    if pa.types.is_nested(kind) and hasattr(kind, "value_type") and not pa.types.is_map(kind):
        lists = pa.array(cells)
        counts = pc.list_value_length(lists).fill_null(0).to_numpy()
        words = pc.list_flatten(lists).to_pandas(types_mapper=pd.ArrowDtype)
    elif cells.dtype == object and any(map(is_list_like, cells.dropna()[:1])):
        counts = np.where(cells.isna(), 0, [len(ids) if is_list_like(ids) else 1 for ids in cells])
        words = cells[counts > 0].explode()
        words = words.infer_objects() if words.notna().all() else words  # floats would lose digits
    else:
        return _split_text(as_text(cells), known)
    return words_by_row(as_text(words), offsets_of(np.asarray(counts)), known)


def _split_text(text: pd.Series, known: pd.Index) -> IdLists:
    trial = text.iloc[:: max(len(text) // _TRIAL_ROWS, 1)]

    def share_known(way: tuple[str, bool]) -> float:
        numbers = _split(trial, *way, known).rows.columns
        return np.count_nonzero(numbers != UNKNOWN) / max(len(numbers), 1)

    ways = [(separator, False) for separator in _SEPARATORS]
    if trial.str.match(_OPENING).any():
        ways += [(",", True), (" ", True), ('", "', True)]
    return _split(
        text, *(ways[0] if share_known(ways[0]) == 1 else max(ways, key=share_known)), known
    )


def _split(text: pd.Series, separator: str, bracketed: bool, known: pd.Index) -> IdLists:
    if bracketed:
        text = text.str.replace(f"{_OPENING}|{_CLOSING}", "", regex=True)
        text = text.str.replace(r"np\.\w+\(([^()]*)\)", r"\1", regex=True)  # as NumPy prints one
    if separator == " ":
        lists = pc.utf8_split_whitespace(_arrow(text))
    else:  # At either end of a list, a separator marks no gap.
        text = text.str.removeprefix(separator * (separator != "-")).str.removesuffix(separator)
        lists = pc.split_pattern(_arrow(text), separator)
    words, offsets = lists.flatten(), lists.offsets.to_numpy().astype(np.int64)
    if bracketed or separator != " ":
        words = pc.utf8_trim(words, " \t'\"" if bracketed else " \t")
    found, blank = _looked_up(offsets, words, known), (text == "").to_numpy(bool)
    return found.keeping(~blank.repeat(np.diff(offsets))) if blank.any() else found


def _looked_up(offsets: Ints, words: Any, known: pd.Index) -> IdLists:
    check_counts(len(offsets) - 1, len(words))
    places = pc.index_in(words, value_set=(ids := _arrow(known)))
    if places.null_count:  # pandas makes 14.0 of a whole number that has a gap beside it
        whole = pc.replace_substring_regex(
            words.filter(unknown := places.is_null()), r"^(-?\d+)\.0+$", r"\1"
        )
        places = pc.replace_with_mask(places, unknown, pc.index_in(whole, value_set=ids))
    places = places.fill_null(UNKNOWN)
    return IdLists(Rows(offsets, places.to_numpy().astype(np.int64), np.ones(len(words))), words)


def _arrow(text: pd.Index | pd.Series) -> Any:
    return pa.chunked_array(pa.array(text, pa.large_string()), pa.large_string()).combine_chunks()
