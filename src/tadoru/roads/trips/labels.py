"""The journey and the groups that each row of a table of trips belongs to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tadoru.arrays import Ints
from tadoru.errors import quoted
from tadoru.files.cells import is_blank
from tadoru.files.table import Table


def groups_of(table: Table, by: Sequence[str], are_needed: bool) -> dict[str, pd.Series]:
    absent = [] if are_needed else [column for column in by if not table.find(column)]
    table.notes.extend(
        f"{table.name} has no column {quoted(c)}, so its times are for any" for c in absent
    )
    return {column: _group(table, column) for column in by if column not in absent}


def _group(table: Table, column: str) -> pd.Series:
    """In any letter case."""
    text = table.text(table.require(column)).str.casefold()
    return text.mask(is_blank(text), "").reset_index(drop=True)


def journeys_of(table: Table) -> Ints:
    """A trip with no journey's id is a journey by itself."""
    journeys = np.arange(len(table))
    if table.find("journey_id"):
        ids = table.text("journey_id")
        named = ~is_blank(ids).to_numpy(bool)
        journeys[named] = len(table) + pd.factorize(ids[named])[0]
    return pd.factorize(journeys)[0]
