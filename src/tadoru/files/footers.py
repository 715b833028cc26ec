"""Tell a totals row or a sign-off from a row of data."""

import re

import numpy as np
import pandas as pd

from tadoru.arrays import Flags
from tadoru.files.cells import as_text

_SUMMARY = re.compile(
    "(grand |sub ?)?totals?:?|sum:?|average|mean|count|summe|gesamt|合計|総計|平均"
)


def is_footer(rows: pd.DataFrame, essential: Flags) -> bool:
    """Whether the last of these rows is one. A row of data fills the `essential` columns."""
    cells = as_text(pd.Series([rows.iat[-1, k] for k in range(rows.shape[1])], dtype=object))
    filled = (cells != "").to_numpy(bool)
    if not filled[essential].any():
        return True
    label, has_gaps = cells[filled].iloc[0].lower(), not filled[essential].all()
    if _SUMMARY.fullmatch(label):
        return has_gaps or any(_adds_up(rows[name]) for name in rows)
    return has_gaps and len(cells) > 2 and filled.sum() == 1 and " " in label


def _adds_up(cells: pd.Series) -> bool:
    numbers = pd.to_numeric(as_text(cells).str.replace(",", "."), errors="coerce")
    total = numbers.iloc[:-1].sum()
    return bool(len(numbers) > 2 and total and np.isclose(numbers.iloc[-1], total, rtol=1e-3))
