"""Gather the parts of one table, from files, folders, archives, sheets and data frames."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tadoru.errors import InputError
from tadoru.files import sheets
from tadoru.files.members import Member, is_container, members, tables_among
from tadoru.files.names import OURS, Match, Names
from tadoru.files.sheets import Allowance, Sheet, sheet_of_frame, sheets_of

OneSource = str | PathLike[str] | pd.DataFrame | Member | Sheet
Source = OneSource | Sequence[OneSource]
RowLimit = Callable[[Collection[str]], int]  # given our names for the columns


class Part(NamedTuple):
    sheet: Sheet  # with the header of this part alone
    matches: dict[str, Match]
    cells: pd.DataFrame  # under our names, by row number


class Gathering(NamedTuple):
    name: str
    parts: list[Part]
    passed_over: list[str]  # files and sheets that are no part of this table


def gather(source: Source, names: Names, encoding: str, most_rows: RowLimit) -> Gathering:
    """All that is named is read, and of its contents whatever has the table's columns."""
    several = isinstance(source, Sequence) and not isinstance(source, str | Member | Sheet)
    if not (sources := list(source) if several else [source]):  # type: ignore[arg-type]
        raise InputError("a table needs a file or a data frame, and this list is empty")
    chosen: list[Sheet] = []
    passed_over: list[str] = []
    with ExitStack() as stack:
        for one in sources:
            offered, others = _sheets(one, names, encoding, stack)
            alike = _like_the_best(offered, names)
            chosen += [sheet for sheet, kept in zip(offered, alike, strict=True) if kept]
            passed_over += [s.name for s, kept in zip(offered, alike, strict=True) if not kept]
            passed_over += others
        more = f" and {len(chosen) - 1:,} more" if len(chosen) > 1 else ""
        allowance = Allowance(chosen[0].name + more, most_rows(names.meanings(chosen[0].header)))
        for sheet in chosen:
            sheet.measure(allowance)
        parts = [_part(sheet, frame, names) for sheet in chosen for frame in sheet.frames()]
    return Gathering(allowance.name, parts, passed_over)


def _sheets(
    source: object, names: Names, encoding: str, stack: ExitStack
) -> tuple[list[Sheet], list[str]]:
    if isinstance(source, Sheet):
        return [source], []
    if isinstance(source, pd.DataFrame):
        return [sheet_of_frame("the data frame", source)], []
    if isinstance(source, Member):
        name, files, tables = source.name, [source], [source]
    elif isinstance(source, str | PathLike):
        name, files = str(source), members(Path(source), sheets.LIMIT_MIB, stack)
        tables = tables_among(files) if is_container(Path(source)) else files
    else:
        raise InputError(f"a table is a file or a pandas data frame, not {type(source).__name__}")
    read = {member.name for member in tables}
    offered: list[Sheet] = []
    others = [member.name for member in files if member.name not in read]
    for member in tables:
        shown, hidden = sheets_of(member, names, encoding)
        offered += [sheet for sheet in shown if any(sheet.header)]
        others += hidden
    if not offered:
        raise InputError(f"{name} is empty" if tables else f"{name} holds no table")
    return offered, others


def _like_the_best(offered: list[Sheet], names: Names) -> list[bool]:
    """The best has the most known columns. Another must have over half of those."""
    known = [set(names.meanings(sheet.header)) for sheet in offered]
    best = max(known, key=len)
    return [columns is best or 2 * len(columns & best) > len(best) for columns in known]


def _part(sheet: Sheet, frame: pd.DataFrame, names: Names) -> Part:
    header, matches = [str(label).strip() for label in frame.columns], {}
    for ours, (best, *others) in names.meanings(header).items():
        if others and others[0].rank == best.rank <= OURS:
            raise InputError(f"{sheet.name} has two columns {ours!r}")
        matches[ours] = best
    cells = frame.iloc[:, [match.place for match in matches.values()]].set_axis(matches, axis=1)
    return Part(sheet._replace(header=header), matches, cells)
