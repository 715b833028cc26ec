"""Lists of seeds."""

import operator
import re
from pathlib import Path

from tadoru.errors import InputError, quoted
from tadoru.files.text import is_packed, numbered_lines

MOST_SEEDS = 1_000_000
_FILE_LIMIT_MIB = 32
_SEED_OR_RANGE = re.compile(r"(\d{1,30})(?:-(\d{1,30}))?")
_SEPARATORS = re.compile(r'[,;"\s]+')
_HEADER, _HEADER_WITHIN_LINES = re.compile(r"\bseeds?\b", re.IGNORECASE), 50


def check_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise InputError(f"a seed must be from 0 to 2^64 - 1, not {seed}")
    return int(seed)


def parse_seeds(text: str) -> list[int]:
    """Seeds from "0-99", "3,5,8", a mixture, or the name of a file of these; each seed once."""
    if re.fullmatch(r"[\d,\s-]*", text):
        lines = [("seeds", text)]
    else:
        lines = [(f"{text}, line {number}", line) for number, line in _entries(Path(text))]
    seeds: list[int] = []
    for place, line in lines:
        try:
            for part in filter(None, _SEPARATORS.split(line)):
                seeds += _parse_range(part, room=MOST_SEEDS - len(seeds))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    if not seeds:
        raise InputError(f"there are no seeds in {text!r}")
    return list(dict.fromkeys(seeds))


def _entries(path: Path) -> list[tuple[int, str]]:
    """The lines of a plain list, or the column `seed` of a table, with their numbers."""
    if not is_packed(path):
        lines = numbered_lines(path, _FILE_LIMIT_MIB)
        if not any(_HEADER.search(line) for _, line in lines[:_HEADER_WITHIN_LINES]):
            return lines
    from tadoru.files.table import read_table  # slow to import

    table = read_table(path, ("seed", "seeds"))
    seeds = table.whole_numbers(table.require("seed", "seeds"), 2**64 - 1)
    return list(zip(table.frame.index, map(str, seeds), strict=True))


def _parse_range(part: str, room: int) -> range:
    match = _SEED_OR_RANGE.fullmatch(part)
    if not match:
        raise InputError(f"expected a seed or a range such as 0-99, found {quoted(part)}")
    first, last = check_seed(int(match[1])), check_seed(int(match[2] or match[1]))
    if last < first:
        raise InputError(f"the range {part} runs backwards")
    if last - first >= room:
        raise InputError(f"over the limit of {MOST_SEEDS:,} seeds")
    return range(first, last + 1)
