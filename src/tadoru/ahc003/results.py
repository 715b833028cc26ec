"""A bench run's results: one CSV row for each seed."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tadoru.errors import InputError
from tadoru.files.atomic import write_text
from tadoru.files.text import read_text

FORMAT_VERSION = 1
_FILE_LIMIT_MIB = 512


class Result(NamedTuple):
    """A seed, its case's parameters, and the fields of the judge's Outcome."""

    seed: int
    D: int
    M: int
    score: int
    verdict: str
    time_s: float
    cpu_s: float
    reason: str
    stderr: str  # quoted, like `solver`, so that a spreadsheet never takes it for a formula
    solver: str


_COLUMNS = (*Result._fields, "format")


def _csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_results(path: Path, results: Iterable[Result]) -> None:
    """Replace the file."""
    write_text(path, _csv_text([_COLUMNS, *((*result, FORMAT_VERSION) for result in results)]))


def append_result(path: Path, result: Result) -> None:
    """Add a row in a single write."""
    with path.open("ab") as stream:
        stream.write(_csv_text([(*result, FORMAT_VERSION)]).encode())


def read_results(path: Path) -> list[Result]:
    """Read a results file. A last row that was cut short by a crash is left out."""
    text = read_text(path, _FILE_LIMIT_MIB)
    rows = csv.DictReader(io.StringIO(text))
    results = []
    try:
        if missing := [name for name in _COLUMNS if name not in (rows.fieldnames or ())]:
            raise InputError(f"this is not a bench result, as it has no column {missing[0]!r}")
        for row in rows:
            if row["format"]:
                results.append(_parse_row(row))
            elif any(row.values()) and (text.endswith("\n") or next(rows, None)):
                raise InputError("the row is incomplete")
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path}, line {max(rows.line_num, 1)}: {error}") from None
    return results


def _parse_row(row: dict[str, str]) -> Result:
    if int(row["format"]) > FORMAT_VERSION:
        raise InputError(f"format {row['format']} needs a newer Tadoru")
    return Result(*(kind(row[name]) for name, kind in Result.__annotations__.items()))
