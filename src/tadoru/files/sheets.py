"""Get the cells out of a CSV file, a Parquet file or a workbook's sheets, under their header."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from tadoru.errors import InputError
from tadoru.files import gpx
from tadoru.files.export import unguarded
from tadoru.files.members import Member
from tadoru.files.names import Names
from tadoru.files.text import GPX, MEBIBYTE, PARQUET, WORKBOOKS, check_size

LIMIT_MIB = 2048  # unpacked
MOST_ROWS = 5_000_000
MOST_CELLS = 200_000_000
_ROOM_FOR_LOGS = 4  # times those limits on size and cells, for a table that may have more rows
_CELLS_AT_ONCE = 2**20  # as the parser makes a Python string of each
_HEADER_WITHIN_ROWS = 50
_HEADER_WITHIN_CHARACTERS = 2**16
_MOST_JOINED = 10_000  # files in one; any further headers are rows that cannot be used
_LONGEST_WORD = 100
_SEPARATORS = ",;\t|"
_MARK = "\ufeff"  # of byte order
_NOT_TABLES = (".json", ".geojson", ".shp", ".gpkg", ".7z", ".rar")
_NOT_GPX = (".fit", ".tcx", ".kml", ".kmz", ".nmea")


@dataclass
class Allowance:
    """What the parts of one table have taken of its limits."""

    name: str
    most_rows: int
    size: int = 0
    rows: int = 0
    cells: int = 0

    def take(self, size: int, rows: int, cells: int) -> None:
        self.size, self.rows, self.cells = self.size + size, self.rows + rows, self.cells + cells
        room = _ROOM_FOR_LOGS if self.most_rows > MOST_ROWS else 1
        check_size(self.name, self.size, room * LIMIT_MIB)
        if self.rows > self.most_rows:
            raise InputError(f"{self.name} is over the limit of {self.most_rows:,} rows")
        if self.cells > room * MOST_CELLS:
            raise InputError(f"{self.name} is over the limit of {room * MOST_CELLS:,} values")


class Sheet(NamedTuple):
    """A grid of cells, of which only the header need have been read."""

    name: str
    header: list[str]
    # Cells under their header, by row number. Files that were joined give a frame each.
    frames: Callable[[], list[pd.DataFrame]]
    measure: Callable[[Allowance], None] = lambda allowance: None
    separator: str = ","
    crs: str | None = None  # of its geometry, if it says


def sheet_of_frame(name: str, frame: pd.DataFrame, *, numbered: bool = False) -> Sheet:
    """A named index counts as columns. A `numbered` frame's index is its rows' numbers."""
    cells = frame if numbered else _with_index_as_columns(frame)
    crs: Any = frame.crs if hasattr(type(frame), "crs") else None  # as GeoPandas has it
    return Sheet(name, _header(cells.columns), lambda: [cells], crs=crs and crs.to_wkt())


def sheets_of(member: Member, names: Names, encoding: str) -> tuple[list[Sheet], list[str]]:
    """The sheets that a file shows, and the names of those that it hides."""
    suffix = member.unpacked.suffix
    if suffix in WORKBOOKS:  # which are held before they can be measured
        check_size(member.name, member.size, LIMIT_MIB)
    if suffix in _NOT_TABLES:
        raise InputError(f"{member.name}: a table must be CSV, Parquet or a spreadsheet")
    if suffix in _NOT_GPX:
        raise InputError(f"{member.name}: a track must be GPX or a table; GPSBabel can convert it")
    if suffix == GPX:
        return [_gpx(member)], []
    if suffix in WORKBOOKS:
        return _workbook(member, names)
    sheet = _parquet(member) if suffix in PARQUET else _csv(member, names, encoding)
    return [_with_partitions(sheet, member)], []


def _header(cells: Iterable[object]) -> list[str]:
    return [str(cell).removeprefix(_MARK).strip() for cell in cells]


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def _with_partitions(sheet: Sheet, member: Member) -> Sheet:
    """Hive and Spark keep a column in folders' names, such as `date=2024-01-31`."""
    pairs = [unquote(folder).split("=", 1) for folder in member.path.parent.parts if "=" in folder]
    values = {name: value for name, value in pairs if name not in sheet.header}
    return sheet._replace(
        header=[*sheet.header, *values],
        frames=lambda: [frame.assign(**values) for frame in sheet.frames()],
    )


def _gpx(member: Member) -> Sheet:
    def measure(allowance: Allowance) -> None:
        with member.opened() as stream:
            while chunk := stream.read(MEBIBYTE):
                allowance.take(len(chunk), chunk.count(b"lat="), 0)

    return Sheet(member.name, list(gpx.HEADER), lambda: [gpx.track_points(member)], measure)


def _parquet(member: Member) -> Sheet:
    from pyarrow import parquet

    def kept(kind: Any) -> pd.ArrowDtype | None:
        """The types that would otherwise lose their gaps, their digits or their meaning."""
        tests = (pa.types.is_nested, pa.types.is_date, pa.types.is_integer)
        return pd.ArrowDtype(kind) if any(test(kind) for test in tests) else None

    def frame_of(table: Any) -> pd.DataFrame:
        return _with_index_as_columns(table.to_pandas(types_mapper=kept))

    with member.opened() as stream:
        stored = parquet.ParquetFile(stream)
        facts, schema = stored.metadata, stored.schema_arrow
        groups = [facts.row_group(k) for k in range(facts.num_row_groups)]
        chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        cells = sum(chunk.num_values for chunk in chunks)
        # Spark's usual timestamps are in UTC, and do not say so.
        by_spark = any(key.startswith(b"org.apache.spark") for key in facts.metadata or ())
        in_utc = [one.name for one in stored.schema if by_spark and one.physical_type == "INT96"]
        indexed = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = [index["name"] for index in indexed if isinstance(index, dict) and index["name"]]
        crs = _geoparquet_crs(schema.metadata or {})

    def frames() -> list[pd.DataFrame]:
        with member.opened() as stream:
            frame = frame_of(parquet.ParquetFile(stream).read())
        zoned = {name: frame[name].dt.tz_localize("UTC") for name in in_utc if name in frame}
        return [frame.assign(**zoned).set_axis(frame.index + 1)]

    return Sheet(
        member.name,
        _header([*ranges, *schema.names]),
        frames,
        lambda allowance: allowance.take(size, facts.num_rows, cells),
        crs=crs,
    )


def _geoparquet_crs(metadata: dict[bytes, bytes]) -> str | None:
    if b"geo" not in metadata:
        return None
    facts = json.loads(metadata[b"geo"])
    column = facts["columns"][facts["primary_column"]]
    crs = column["crs"] if "crs" in column else "OGC:CRS84"  # noqa: SIM401 (null means unknown)
    return json.dumps(crs) if isinstance(crs, dict) else crs


def _workbook(member: Member, names: Names) -> tuple[list[Sheet], list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def frames(grid: Any, row: int) -> list[pd.DataFrame]:
        cells = pd.DataFrame(grid.to_python(skip_empty_area=False), dtype=object)
        return _under_headers(cells.iloc[row:], names)

    def measure(grid: Any, allowance: Allowance) -> None:
        allowance.take(0, grid.height, grid.height * grid.width)

    with member.opened() as stream:
        if zipfile.is_zipfile(stream):
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist())
            check_size(member.name, unpacked, LIMIT_MIB)
        stream.seek(0)
        try:
            with CalamineWorkbook.from_filelike(stream) as book:
                tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
                shown = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
                grids = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        except CalamineError as error:
            raise ValueError(error) from None
    sheets = []
    for grid in filter(lambda grid: grid.height, grids):
        top = grid.to_python(skip_empty_area=False, nrows=_HEADER_WITHIN_ROWS)
        _, row = _best_row(top, names)
        name = f"{member.name}, sheet {grid.name!r}" if len(tabs) > 1 else member.name
        sheets.append(
            Sheet(name, _header(top[row]), partial(frames, grid, row), partial(measure, grid))
        )
    hidden = [f"the hidden sheet {tab.name!r}" for tab in tabs if tab.name not in shown]
    return sheets, hidden


@contextmanager
def _as_text(member: Member, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with member.opened() as stream, io.TextIOWrapper(stream, encoding) as text:
            yield text
    except csv.Error as error:
        raise InputError(f"cannot read {member.name} as a table: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{member.name} is not {encoding} text; save it as UTF-8, or name its encoding "
            "with --encoding, such as cp1252, cp932 or utf-16"
        ) from None


def _csv(member: Member, names: Names, encoding: str) -> Sheet:
    def read(stream: io.TextIOWrapper, characters: int) -> str:
        if "\0" in (text := stream.read(characters)):
            raise UnicodeError
        return text.removeprefix(_MARK)

    with _as_text(member, encoding) as stream:
        separator, row, header = _find_header(read(stream, _HEADER_WITHIN_CHARACTERS), names)

    def measure(allowance: Allowance) -> None:
        """Before the file is held."""
        allowance.take(member.size, -row - 1, 0)  # which refuses a huge one unread
        allowance.take(-member.size, 0, 0)
        with member.opened() as stream:
            while chunk := stream.read(MEBIBYTE):
                rows = chunk.count(b"\n")
                allowance.take(len(chunk), rows, rows * len(header))

    def frames() -> list[pd.DataFrame]:
        with _as_text(member, encoding) as stream, io.BytesIO() as data:
            # Blank lines stand in for any title, so that the library's line numbers are the file's.
            top = read(stream, _HEADER_WITHIN_CHARACTERS)
            data.write(("\n" * row + top.split("\n", row)[-1]).encode())
            while text := read(stream, MEBIBYTE):
                data.write(text.encode())
            data.seek(0)
            chunks = pd.read_csv(
                data,
                sep=separator,
                header=None,
                names=range(len(header) + 1),  # as some programs end each row with a separator
                skiprows=row,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=_CELLS_AT_ONCE // len(header) + 1,
            )
            cells = pd.concat(chunks)
        cells = cells.set_axis(cells.index + row).fillna("")
        if (extra := cells.iloc[:, -1] != "").any():
            line = np.flatnonzero(extra)[0] + row + 1
            raise InputError(f"{member.name}, line {line}: there are more cells than in the header")
        return _under_headers(cells.iloc[:, :-1].apply(unguarded), names)

    return Sheet(member.name, header, frames, measure, separator)


def _find_header(start: str, names: Names) -> tuple[str, int, list[str]]:
    """The separator, the header's row, and its cells."""
    lines, found = start.split("\n")[:_HEADER_WITHIN_ROWS], []
    for separator in _SEPARATORS:
        rows = [
            next(csv.reader([one], delimiter=separator, skipinitialspace=True)) for one in lines
        ]
        score, row = _best_row(rows, names)
        found.append((score, (separator, row, _header(rows[row]))))
    return max(found, key=lambda entry: entry[0])[1]


def _best_row(rows: Sequence[Sequence[object]], names: Names) -> tuple[tuple[int, int], int]:
    """How much like a header the likeliest row is, and its place."""
    scores = [(names.score(row), sum(map(_is_a_word, row))) for row in rows]
    return max(scores), scores.index(max(scores))


def _is_a_word(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell[:_LONGEST_WORD]))


def _under_headers(cells: pd.DataFrame, names: Names) -> list[pd.DataFrame]:
    """The first row is a header, and so is any like it, where files have been joined."""
    header = _header(cells.iloc[0])
    known, first = len(names.meanings(header)), cells.iloc[:, 0]
    starts = [*header, *(f"{_MARK}{quote}{header[0]}{quote}" for quote in ("", '"'))]
    alike = first.isin(list(filter(None, starts)))
    if not header[0] and len(header) > 1:  # as over the index that pandas writes
        alike = cells.iloc[:, 1] == header[1]
    later = [
        int(place)
        for place in np.flatnonzero(alike.iloc[1:])[:_MOST_JOINED] + 1
        if 2 * len(names.meanings(cells.iloc[place])) > known
    ]
    numbered = cells.set_axis(cells.index + 1)
    return [
        _without_blanks(numbered.iloc[top + 1 : end]).set_axis(_header(cells.iloc[top]), axis=1)
        for top, end in zip([0, *later], [*later, None], strict=True)
    ]


def _without_blanks(cells: pd.DataFrame) -> pd.DataFrame:
    blank = cells
    for column in cells:
        if not len(blank := blank[blank[column].astype("str").str.strip() == ""]):
            return cells
    return cells.drop(blank.index)
