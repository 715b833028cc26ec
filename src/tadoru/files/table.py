"""The one reader of tables, as people and other tools save them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import (
    NO_VALUE,
    CellError,
    Spelling,
    as_text,
    parse_numbers,
    parse_seconds,
    parse_whole_numbers,
)
from tadoru.files.dates import Times, on_dates, parse_times
from tadoru.files.footers import is_footer
from tadoru.files.names import CHOSEN, OURS, Names, TableKind, Vocabulary, plain_name
from tadoru.files.parts import Part, RowLimit, Source, gather
from tadoru.files.sheets import MOST_ROWS

TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0),
    **dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], 0.0),
}

_ROWS_IN_PART = 2**32
_IN_UTC = re.compile("^utc|(utc|gmt)$")
_LONGEST_FOOTER = 10  # rows
_MOST_LISTED = 12


@dataclass(frozen=True)
class Table:
    """Columns under our names. A row's label in `frame` tells its part and its number there."""

    name: str
    frame: pd.DataFrame
    parts: list[Part]  # without their cells
    spelling: Spelling
    unfound: dict[str, str]  # the columns that the user named, and that no part has
    notes: list[str]  # what the user should know of how it was read
    _used: set[str] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def header(self) -> list[str]:
        """Every column's name, known or not."""
        return list(dict.fromkeys(name for part in self.parts for name in part.sheet.header))

    @property
    def part_numbers(self) -> Ints:
        return np.asarray(self.frame.index // _ROWS_IN_PART)

    def find(self, *names: str) -> str | None:
        """Whichever of these columns the table names most plainly, and else the first."""
        for name in filter(self.unfound.get, names):
            raise self.lacks(quoted(self.unfound[name]))
        present = [name for name in names if name in self.frame]
        for part in self.parts:
            for name in part.doubled.intersection(present):
                raise InputError(
                    f"{part.sheet.name} has two columns {name!r}; choose with --column {name}=NAME"
                )
        return min(present, key=self._rank, default=None)

    def require(self, *names: str) -> str:
        """Likewise, but every part must have it."""
        if not (found := self.find(*names)):
            wanted = " or ".join(map(repr, names[:3]))
            raise self.lacks(wanted, f". Name the right one with --column {names[0]}=NAME")
        for part in self.parts:
            if found not in part.matches:
                raise InputError(
                    f"{part.sheet.name} has no column {quoted(self.theirs(found))}, which other "
                    f"parts of its table have; if it has another name, give --column {found}=NAME"
                )
        return found

    def is_guess(self, column: str) -> bool:
        """Whether it goes by another tool's name, which here may mean something else."""
        return self._rank(column) > OURS

    def is_chosen(self, column: str) -> bool:
        return column in self.frame and self._rank(column) == CHOSEN

    def theirs(self, column: str, part: Part | None = None) -> str:
        """Its name in this part, or else in the first that has it."""
        part = next(one for one in (part, *self.parts) if one and column in one.matches)
        return part.sheet.header[part.matches[column].place]

    def rows_with(self, column: str) -> Flags:
        """Whether each row's part has this column."""
        has: Flags = np.array([column in part.matches for part in self.parts])[self.part_numbers]
        return has

    def _rank(self, column: str) -> int:
        return min(part.matches[column].rank for part in self.parts if column in part.matches)

    def lacks(self, wanted: str, advice: str = "") -> InputError:
        present = _some([quoted(name) for name in self.header])
        if 2 * sum(name.lstrip("-")[:1].isdigit() for name in self.header) > len(self.header):
            advice = ". Those look like values: add a first row that names the columns"
        return InputError(f"{self.name} has no column {wanted}; its columns are {present}{advice}")

    def take(self, rows: Ints | Flags) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def unaccounted(self) -> "Table":
        """A copy to look at, whose reading leaves no mark on this one's notes or `account`."""
        return replace(self, notes=[], _used=set())

    def without_columns(self, columns: Collection[str]) -> "Table":
        return replace(self, frame=self.frame.loc[:, ~self.frame.columns.isin(columns)])

    def fault(self, position: int, message: str) -> InputError:
        part, row = divmod(self.frame.index[position], _ROWS_IN_PART)
        return InputError(f"{self.parts[part].sheet.name}, row {row}: {message}")

    def cells(self, column: str) -> pd.Series:
        self._used.add(column)
        return self.frame[column]

    def ignore(self, column: str, reason: str | None = None) -> None:
        """Record that a column was looked at, and is of no use."""
        self._used.discard(column)
        if reason:
            self.notes.append(f"{self.name}: {quoted(self.theirs(column))} is ignored, {reason}")

    def text(self, column: str) -> pd.Series:
        """As typed, but trimmed. A missing value is the empty string."""
        return as_text(self.cells(column))

    def ids(self, column: str, *, unique: bool = True) -> pd.Series:
        """Text that is never blank."""
        ids = self.text(column)
        if (blank := ids == "").any():
            raise self.fault(int(blank.argmax()), f"{self.theirs(column)} is blank")
        if unique:
            self.refuse_duplicates(column, ids, ids.duplicated().to_numpy())
        return ids

    def refuse_duplicates(
        self, column: str, ids: pd.Series, again: Flags, advice: str = ""
    ) -> None:
        if again.any():
            repeated = ids.iloc[position := int(again.argmax())]
            first = (ids == repeated).idxmax() % _ROWS_IN_PART
            message = f"duplicate {self.theirs(column)} {quoted(repeated)}, first in row {first}"
            raise self.fault(position, message + advice)

    def numbers(self, column: str, *, strict: bool = True) -> Floats:
        """NaN where blank, and unless `strict` also where there is no number."""
        numbers: Floats = self._parsed(parse_numbers, column, strict)
        return numbers

    def whole_numbers(self, column: str, most: int) -> list[int]:
        numbers: list[int] = self._parsed(parse_whole_numbers, column, most)
        return numbers

    def seconds(self, column: str, unit: float, *, strict: bool = True) -> Floats:
        """Numbers of `unit` seconds, or durations such as 00:12:30."""
        seconds: Floats = self._parsed(parse_seconds, column, strict, unit)
        return seconds

    def times(self, column: str, dates: str | None = None) -> Times:
        """A cell that is only a time of day takes its date from the column `dates`.

        A name such as `start_utc` or `start_local` says more than the cells do.
        """
        table = self
        if dates and (cells := on_dates(self.frame[dates], own := self.frame[column])) is not own:
            self._used.add(dates)
            table = self.with_cells(column, cells)
        names = [plain_name(self.theirs(column, part)) for part in self.parts]
        in_utc = np.array([bool(_IN_UTC.search(name)) for name in names])[self.part_numbers]
        found: Times = table._parsed(parse_times, column, in_utc, all("local" in n for n in names))
        return found

    def coded(self, column: str, codes: Mapping[str, float], *, blank: float) -> Floats:
        """What each cell stands for, in any letter case."""
        words = self.text(column).str.lower()
        values = words.map({**dict.fromkeys(NO_VALUE, blank), **codes})
        if (odd := values.isna()).any():
            word = quoted(words.iloc[position := int(odd.argmax())])
            raise self.fault(
                position,
                f"{self.theirs(column)} {word} is not true or false; --column {column}= ignores it",
            )
        return values.to_numpy(np.float64)

    def flags(self, column: str, *, blank: bool) -> Flags:
        return self.coded(column, TRUTHS, blank=blank) > 0

    def with_cells(self, column: str, cells: Any) -> "Table":
        return replace(self, frame=self.frame.assign(**{column: cells}))

    def _parsed(self, parse: Any, column: str, *options: object) -> Any:
        try:
            return parse(self.cells(column), self.spelling, *options)
        except CellError as error:
            position = int(np.argmax(self.frame.index == error.label))
            value = quoted(str(self.frame[column].iloc[position]))
            fault = self.fault(position, f"{self.theirs(column)} {value} {error}")
            raise error.kind(str(fault)) from None

    def without_footers(self, *essential: str | None) -> "Table":
        """Less the rows at the foot of each part that add it up or sign it off."""
        needed = self.frame.columns.isin(essential)
        ends = np.flatnonzero(np.diff(self.part_numbers, append=-1)) + 1
        footers = np.zeros(len(self), bool)
        for start, end in zip([0, *ends], ends, strict=False):
            for position in range(end - 1, max(start, end - 1 - _LONGEST_FOOTER), -1):
                if not is_footer(self.frame.iloc[start : position + 1], needed):
                    break
                footers[position] = True
        return self.without(footers, "a total or a footer")

    def without(self, rows: Flags, what: str) -> "Table":
        """With a note of what these rows were taken for."""
        self.note_left_out(rows, what)
        return self.take(~rows) if rows.any() else self

    def note_left_out(self, rows: Flags, what: str) -> None:
        if count := int(rows.sum()):
            more = f", as are {count - 1:,} more" * (count > 1)
            self.notes.append(str(self.fault(int(rows.argmax()), f"left out as {what}{more}")))

    def account(self) -> tuple[str, bool]:
        """Which columns have been used as what, and whether those are all, under our own names."""
        used = {
            part.sheet.header[match.place]: ours
            for part in self.parts
            for ours, match in part.matches.items()
            if ours in self._used
        }
        renamed = {
            theirs for theirs, ours in used.items() if plain_name(theirs) != plain_name(ours)
        }
        said = [f"{name} as {ours}" if name in renamed else ours for name, ours in used.items()]
        line = f"{self.name}: used {', '.join(dict.fromkeys(said)) or 'nothing'}"
        ignored = [name for name in self.header if name and name not in used]
        return line + f"; ignored {', '.join(ignored)}" * bool(ignored), not (renamed or ignored)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def read_table(
    source: Source,
    columns: TableKind | Vocabulary | Collection[str],
    spelling: Spelling | None = None,
    most_rows: RowLimit = lambda names: MOST_ROWS,
) -> Table:
    """Read whichever of `columns` there are. The header is the row that names the most of them."""
    spelling = spelling or Spelling()
    if not isinstance(columns, TableKind):
        columns = TableKind(columns if isinstance(columns, Mapping) else dict.fromkeys(columns, ()))
    names = Names(columns, spelling.columns)
    name, parts, passed_over = gather(source, names, spelling.encoding, most_rows)
    chosen = {ours for p in parts for ours, match in p.matches.items() if match.rank == CHOSEN}
    return Table(
        name,
        _joined(parts),
        [
            part._replace(cells=pd.DataFrame(), sheet=part.sheet._replace(frames=list))
            for part in parts
        ],
        spelling._replace(comma_separated=all(part.sheet.separator == "," for part in parts)),
        {
            ours: theirs[0]
            for ours, theirs in names.chosen.items()
            if ours not in chosen and all(theirs)
        },
        [f"passed over {_some(passed_over)}"] if passed_over else [],
    )


def _joined(parts: list[Part]) -> pd.DataFrame:
    frames = [
        part.cells.set_axis(part.cells.index + number * _ROWS_IN_PART)
        for number, part in enumerate(parts)
    ]
    if len(frames) == 1:
        return frames[0]
    # Where the parts' types differ, each cell keeps its own, rather than a common one.
    columns = dict.fromkeys(name for frame in frames for name in frame)
    mixed = {n for n in columns if len({f[n].dtype if n in f else None for f in frames}) > 1}
    for frame in frames:
        for name in mixed & set(frame):
            frame[name] = pd.Series(frame[name].tolist(), frame.index, object)
    return pd.concat(frames)
