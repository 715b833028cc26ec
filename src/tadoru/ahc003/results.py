"""A bench run's results: one CSV row for each seed."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tadoru.ahc003.contest.rules import GREATEST_D, LEAST_D
from tadoru.errors import InputError, printable
from tadoru.files.atomic import append_text, write_text
from tadoru.files.formulas import guarded_cell
from tadoru.progress import announcing, long_call

if TYPE_CHECKING:
    from tadoru.files.cells import Spelling
    from tadoru.files.table import Table

FORMAT_VERSION = 1
_MOST_NUMBER = 2**64 - 1
# `judge` may have estimated D from the edges, and so put it a little low.
_PARAMETER_RANGES = {"d": (0.9 * LEAST_D, GREATEST_D), "m": (1, 2)}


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
    stderr: str
    solver: str


_COLUMNS = (*Result._fields, "format")


def _csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    cells = ([guarded_cell(printable(str(cell))) for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


def write_results(path: Path, results: Iterable[Result]) -> None:
    """Replace the file."""
    write_text(path, _csv_text([_COLUMNS, *((*result, FORMAT_VERSION) for result in results)]))


def append_result(path: Path, result: Result) -> None:
    append_text(path, _csv_text([(*result, FORMAT_VERSION)]))


@long_call
@announcing("Reading the results")
def read_results(
    path: Path, spelling: "Spelling | None" = None, *, progress: bool = True
) -> list[Result]:
    """Read any table with `seed` and `score`. A last row that a crash cut short is left out."""
    from tadoru.files.table import read_table  # and so pandas, which a worker does not need

    table = read_table(path, [name.lower() for name in _COLUMNS], spelling)
    table.require("seed")
    table.require("score")
    if table.find("format"):
        table = _whole_rows(table)
    seeds = table.whole_numbers("seed", _MOST_NUMBER)
    table.with_cells("seed", list(map(str, seeds))).ids("seed")  # each once
    scores = table.whole_numbers("score", _MOST_NUMBER)
    columns: dict[str, Any] = {"verdict": ["ok" if score else "failed" for score in scores]}
    for name in filter(table.find, ("verdict", "reason", "stderr", "solver")):
        columns[name] = list(map(printable, table.text(name)))
    columns["verdict"] = [verdict.lower() for verdict in columns["verdict"]]
    # No game takes a thousand seconds, so 1.234 is a fraction whatever the separator.
    timed = replace(table, spelling=table.spelling._replace(fractions_likely=True))
    for name in ("time_s", "cpu_s"):
        columns[name] = (
            timed.numbers(name).tolist() if table.find(name) else [math.nan] * len(table)
        )
    rest = [columns.get(name, [""] * len(table)) for name in Result._fields[4:]]
    return list(map(Result, seeds, *_parameters(table, seeds), scores, *rest))


def _whole_rows(table: "Table") -> "Table":
    versions = table.numbers("format")
    if (versions > FORMAT_VERSION).any():
        raise InputError(f"{table.name} has a format that needs a newer Tadoru")
    if len(table) and math.isnan(versions[-1]):
        table, versions = replace(table, frame=table.frame.iloc[:-1]), versions[:-1]
    if (torn := ~(versions > 0)).any():
        raise table.fault(int(torn.argmax()), "the row is incomplete")
    return table


def another_contest(name: str, evidence: str) -> InputError:
    return InputError(
        f"{name} does not seem to be of AHC003: {evidence}. For other contests, use pahcer"
    )


def _parameters(table: "Table", seeds: list[int]) -> tuple[list[int], list[int]]:
    given, from_bench = {}, table.find("solver") and table.find("format")
    for name in filter(table.find, _PARAMETER_RANGES):
        given[name], (low, high) = table.whole_numbers(name, _MOST_NUMBER), _PARAMETER_RANGES[name]
        for value in given[name]:
            if not (low <= value <= high or from_bench):
                raise another_contest(table.name, f"no case has {name.upper()} = {value}")
    if len(given) == len(_PARAMETER_RANGES):
        return given["d"], given["m"]
    from tadoru.ahc003.contest.stream import Stream
    from tadoru.ahc003.contest.terrain import draw_parameters

    drawn = [draw_parameters(Stream(seed)) for seed in seeds]
    return [one.spread for one in drawn], [one.levels for one in drawn]
