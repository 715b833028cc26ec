"""Whose each GPS fix is: which vehicle's, on which trip."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from tadoru.arrays import Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import as_text, is_blank
from tadoru.files.table import Table

NO_OWNER = -1

_IDS = ("vehicle_id", "journey_id", "trip_id")  # from the widest to the narrowest
_ROW_IDS_SHARE = 0.75  # of the rows: more ids than this, and they number the fixes themselves
_FEWEST_ROWS = 3


def owners_of(table: Table, is_dated: bool) -> tuple[Ints, list[str]]:
    """A number for each row's trace, or NO_OWNER; and the columns that told them apart.

    A part of the table that has no ids is one log. Times with no dates cannot go on across parts.
    """
    parts, columns = table.part_numbers, []
    owners = np.zeros(len(table), np.int64) if is_dated else parts
    named, unowned = np.zeros(len(table.parts), bool), np.zeros(len(table), bool)
    for column in filter(table.find, _IDS):
        if (codes := _codes(table, column)).max() < 0 or _numbers_rows(table, column, codes):
            table.ignore(column, "as it numbers the fixes themselves" if codes.max() >= 0 else None)
            continue
        columns.append(column)
        has_any = np.bincount(parts, codes >= 0, len(named)) > 0
        named |= has_any
        unowned = np.where(has_any[parts], codes < 0, unowned)
        owners = _paired(owners, codes)
    if not is_dated and table.find("start_date"):
        owners = _paired(owners, _codes(table, "start_date"))
    if not named.all():
        owners = _paired(owners, np.where(named[parts], -1, parts))
    return np.where(unowned, NO_OWNER, owners), columns


def _codes(table: Table, column: str) -> Ints:
    """A number for each id, or -1 for a blank."""
    text = table.text(column)
    codes, ids = pd.factorize(text)
    return np.where(is_blank(pd.Series(ids)).to_numpy(bool)[codes], -1, codes)


def _paired(first: Ints, second: Ints) -> Ints:
    pairs: Ints = pd.factorize(first * (second.max() + 2) + second + 1)[0]
    return pairs


def _numbers_rows(table: Table, column: str, codes: Ints) -> bool:
    """Whether the column is each fix's own id, as `id` often is. Any other that is, is refused."""
    if (count := np.count_nonzero(filled := codes >= 0)) < _FEWEST_ROWS:
        return False
    if column == "trip_id" and table.is_guess(column):  # whose numbers may start again in each part
        pairs = _paired(table.part_numbers[filled], codes[filled])
        return bool(pairs.max() + 1 > _ROW_IDS_SHARE * count)
    if codes.max() + 1 > _ROW_IDS_SHARE * count:
        raise InputError(
            f"{table.name}: {quoted(table.theirs(column))} is different on nearly every row, and a "
            "trip needs two fixes or more; name the column that says whose fix each row is, with "
            f"--column {column}=NAME, or give --column {column}= if there is none"
        )
    return False


def trace_ids(firsts: Table, columns: list[str]) -> pd.Index:
    """From each trace's first row: its narrowest id, after whatever else it takes to be unique."""
    labels = [as_text(firsts.frame[column]).reset_index(drop=True) for column in columns[::-1]]
    if len(firsts.parts) > 1 or not labels:
        names = [PurePath(part.sheet.name).name.partition(".")[0] for part in firsts.parts]
        labels.append(pd.Series(np.array(names)[firsts.part_numbers], dtype="str"))
    ids = labels[0]
    for wider in labels[1:]:
        ids = ids.mask(ids == "", wider) if ids[ids != ""].is_unique else _after(wider, ids)
    return unique_ids(pd.Index(ids))


def _after(wider: pd.Series, ids: pd.Series) -> pd.Series:
    both: pd.Series = (wider + "/" + ids).where((wider != "") & (ids != ""), wider + ids)
    return both


def unique_ids(ids: pd.Index) -> pd.Index:
    """With a number after each that is there twice or more."""
    text = pd.Series(ids, dtype="str")
    while (again := text.duplicated()).any():
        text = text.mask(again, text + "#" + (text.groupby(text).cumcount() + 1).astype(str))
    unique: pd.Index = pd.Index(text)
    return unique
