"""Gather the parts of one table, from files, folders, archives, sheets and data frames."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tadoru.errors import InputError
from tadoru.files import gpx, sheets
from tadoru.files.members import Member, is_container, members, tables_among, tracks_among
from tadoru.files.names import CHOSEN, LIKELY, OURS, POSSIBLE, UNFIT, Match, Names, plain_name
from tadoru.files.sheets import Allowance, Sheet, sheet_of_frame, sheets_of

OneSource = str | PathLike[str] | pd.DataFrame | Member | Sheet
Source = OneSource | Sequence[OneSource]
RowLimit = Callable[[Collection[str]], int]  # given our names for the columns

_SAMPLE_ROWS = 200


class Part(NamedTuple):
    sheet: Sheet  # with the header of this part alone
    matches: dict[str, Match]
    cells: pd.DataFrame  # under our names, by row number
    doubled: frozenset[str] = frozenset()  # those of our columns that it has two of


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
        tables = files
        if is_container(Path(source)):
            takes_tracks = names.kind.vocabulary.keys() >= set(gpx.HEADER)
            tables = tables_among(files) + tracks_among(files) * takes_tracks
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
    """Whether each has the marks of the likeliest, or else over half of its known names."""

    def has(sheet: Sheet, mark: Collection[str]) -> bool:
        return names.meanings(sheet.header).keys() >= set(mark)

    for marks in names.kind.marks:
        if marked := [sheet for sheet in offered if any(has(sheet, mark) for mark in marks)]:
            best = max(marked, key=lambda sheet: names.score(sheet.header))
            mark = next(mark for mark in marks if has(best, mark))
            return [has(sheet, mark) for sheet in offered]
    best = max(offered, key=lambda sheet: names.score(sheet.header))
    known = names.meanings(best.header)
    wanted = {plain_name(best.header[matches[0].place]) for matches in known.values()}
    shared = (wanted & set(map(plain_name, sheet.header)) for sheet in offered)
    return [s is best or 2 * len(own) > len(wanted) for s, own in zip(offered, shared, strict=True)]


def _part(sheet: Sheet, frame: pd.DataFrame, names: Names) -> Part:
    header = [str(label).strip() for label in frame.columns]
    meanings, sample = names.meanings(header), frame.iloc[:: len(frame) // _SAMPLE_ROWS + 1]

    def merit(ours: str, match: Match) -> tuple[int, int, bool]:
        """The user's choice stands, and so does our own name unless another's cells fit better."""
        fitness, name = LIKELY, header[match.place]
        if match.rank != CHOSEN and (match.rank > OURS or len(meanings[ours]) > 1):
            fitness = names.kind.fitness(ours, match, meanings, sample.iloc[:, match.place])
        as_spelt = name in names.chosen[ours] if match.rank == CHOSEN else name.lower() == ours
        return max(fitness, POSSIBLE * (match.rank == OURS)), -match.rank, as_spelt

    matches, doubled = {}, set()
    for ours, candidates in meanings.items():
        merits = [merit(ours, match) for match in candidates]
        best = candidates[merits.index(most := max(merits))]
        if merits.count(most) > 1 and best.rank <= OURS:
            doubled.add(ours)
        if most[0] != UNFIT:
            matches[ours] = best
    cells = frame.iloc[:, [match.place for match in matches.values()]].set_axis(matches, axis=1)
    return Part(sheet._replace(header=header), matches, cells, frozenset(doubled))
