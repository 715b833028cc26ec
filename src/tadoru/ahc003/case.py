"""Test cases, and their official file format."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tadoru.ahc003.contest.rules import (
    EDGES,
    LINE_LENGTH,
    LONGEST_EDGE,
    NOISE,
    QUERIES,
    SIZE,
    Query,
)
from tadoru.ahc003.protocol import parse_query, parse_whole_numbers
from tadoru.errors import InputError, quoted
from tadoru.files.text import numbered_lines

_EDGE_LINES = SIZE + LINE_LENGTH
_FILE_LIMIT_MIB = 1  # a case takes 50 KiB
_LONGEST_ACCEPTED_EDGE = 100 * LONGEST_EDGE  # hand-made cases may go beyond the generator's range


class Turn(NamedTuple):
    """A query, and what the judge keeps to itself."""

    query: Query
    shortest: int
    noise_factor: float


class Case(NamedTuple):
    edges: list[int]  # true lengths, numbered as in `rules`
    turns: list[Turn]


def format_case(case: Case) -> str:
    """The text of a case file."""
    half = EDGES // 2
    rows = [case.edges[at : at + LINE_LENGTH] for at in range(0, half, LINE_LENGTH)]
    rows += [case.edges[half + i :: LINE_LENGTH] for i in range(LINE_LENGTH)]
    turns = [(*turn.query, turn.shortest, turn.noise_factor) for turn in case.turns]
    return "".join(" ".join(map(str, fields)) + "\n" for fields in [*rows, *turns])


def read_case(path: Path) -> Case:
    """Read a case file. An InputError names the first line that is wrong."""
    lines = _spaced_lines(path)
    expected = _EDGE_LINES + QUERIES

    def parse[Parsed](first: int, end: int, parser: Callable[[str], Parsed]) -> list[Parsed]:
        parsed = []
        for number, line in lines[first:end]:
            try:
                parsed.append(parser(line))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        return parsed

    horizontal = parse(0, SIZE, lambda line: _parse_edges(line, LINE_LENGTH))
    vertical = parse(SIZE, _EDGE_LINES, lambda line: _parse_edges(line, SIZE))
    turns = parse(_EDGE_LINES, expected, _parse_turn)
    if len(lines) != expected:
        number = lines[expected][0] if len(lines) > expected else lines[-1][0] + 1 if lines else 1
        raise InputError(f"{path}, line {number}: a case has {expected} lines, not {len(lines)}")
    columns = zip(*vertical, strict=True)
    return Case([edge for line in [*horizontal, *columns] for edge in line], turns)


def _spaced_lines(path: Path) -> list[tuple[int, str]]:
    """In the official spelling, whatever separator or title a spreadsheet has given them."""
    lines: list[tuple[int, str]] = []
    for number, line in numbered_lines(path, _FILE_LIMIT_MIB):
        line = line.replace('"', "")
        line = line.replace(",", "." if line.count(",") == 1 else " ").replace(";", " ").strip()
        if line and (lines or line[0].isdigit()):
            lines.append((number, line))
    return lines


def _parse_edges(line: str, count: int) -> list[int]:
    return parse_whole_numbers(line, count, f"{count} edge lengths", 1, _LONGEST_ACCEPTED_EDGE)


def _parse_turn(line: str) -> Turn:
    fields = line.split()
    if len(fields) != 6:
        raise InputError(f"expected 'si sj ti tj a e', found {quoted(line)}")
    query = parse_query(" ".join(fields[:4]))
    longest = EDGES * _LONGEST_ACCEPTED_EDGE
    (shortest,) = parse_whole_numbers(fields[4], 1, "the shortest length", 1, longest)
    try:
        factor = float(fields[5])
    except ValueError:
        raise InputError(f"expected a noise factor, found {quoted(fields[5])}") from None
    if not 1 - NOISE <= factor <= 1 + NOISE:
        raise InputError(f"the noise factor must be from {1 - NOISE} to {1 + NOISE}, not {factor}")
    return Turn(query, shortest, factor)
