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
            table.ignore(column)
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
    return pd.factorize(first * (second.max() + 2) + second + 1)[0]


def _numbers_rows(table: Table, column: str, codes: Ints) -> bool:
    """Whether the column is the id of each fix, as `id` often is."""
    filled = np.count_nonzero(codes >= 0)
    if filled < _FEWEST_ROWS or codes.max() + 1 <= _ROW_IDS_SHARE * filled / len(table.parts):
        return False
    ids = codes.max() + 1  # which may start again in each part, or be few and in every part
    distinct = _paired(table.part_numbers[codes >= 0], codes[codes >= 0]).max() + 1
    if distinct <= _ROW_IDS_SHARE * filled or (not table.is_guess(column) and 2 * ids <= filled):
        return False
    if column == "vehicle_id" and 2 * ids <= filled:  # as in a file for each poll of a fleet
        return False
    if column == "trip_id" and table.is_guess(column):
        return True
    raise InputError(
        f"{table.name}: {quoted(table.theirs(column))} is different on nearly every row, and a "
        f"trip needs two fixes or more; name the column that says whose fix each row is, with "
        f"--column {column}=NAME, or give --column {column}= if there is none"
    )


def trace_ids(firsts: Table, columns: list[str]) -> pd.Index:
    """For each trace's first row: its narrowest id, after whatever else it takes to be unique."""
    names = [PurePath(part.sheet.name).name.partition(".")[0] for part in firsts.parts]
    files = pd.Series(names, dtype="str").iloc[firsts.part_numbers].reset_index(drop=True)
    labels = [as_text(firsts.frame[column]).reset_index(drop=True) for column in columns]
    ids = pd.Series("", files.index, "str")
    for label in (*labels[::-1], files):
        if not (wanting := (ids == "") | ids.duplicated(keep=False)).any():
            break
        if label is not files or len(names) > 1 or not labels:
            wanting = (ids == "") | wanting if label is files else wanting | True
            ids = ids.mask(wanting, (label + "/" + ids).str.strip("/"))
    return unique_ids(pd.Index(ids))


def unique_ids(ids: pd.Index) -> pd.Index:
    """With a number after each that is there twice or more."""
    text = pd.Series(ids, dtype="str")
    while (again := text.duplicated()).any():
        text = text.mask(again, text + "#" + (text.groupby(text).cumcount() + 1).astype(str))
    return pd.Index(text)
