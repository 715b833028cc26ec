"""The solver's side of the contest's protocol."""

from collections.abc import Callable
from typing import Protocol, TextIO

from tadoru.ahc003.contest.rules import QUERIES, SIZE, Query
from tadoru.errors import InputError, quoted

_LONGEST_LINE = 200
_LONGEST_TOTAL = 10**9


class Solver(Protocol):
    """A player. It is asked and told in turn, once for each query."""

    def answer(self, query: Query) -> str:
        """A path, in the letters U, D, L and R."""

    def learn(self, total: int) -> None:
        """Take the noisy length of the last path."""


def parse_whole_numbers(line: str, count: int, what: str, low: int, high: int) -> list[int]:
    """Exactly `count` numbers from `low` to `high`. `what` describes them for an error."""
    fields = line.split()
    if len(fields) != count:
        raise InputError(f"expected {what}, found {len(fields)} values in {quoted(line)}")
    for field in fields:
        if not (field.isdecimal() and len(field) < 20 and low <= int(field) <= high):
            raise InputError(
                f"expected {what}, but {quoted(field)} is not a whole number from {low} to {high}"
            )
    return list(map(int, fields))


def parse_query(line: str) -> Query:
    query = Query(*parse_whole_numbers(line, 4, "a query 'si sj ti tj'", 0, SIZE - 1))
    if query.source == query.target:
        raise InputError("a query must start and end at different vertices")
    return query


def _parse_total(line: str) -> int:
    return parse_whole_numbers(line, 1, "the path's length", 1, _LONGEST_TOTAL)[0]


def serve(solver: Solver, incoming: TextIO, outgoing: TextIO) -> None:
    """Play one game against a judge at the other end of two streams."""
    number = 0

    def receive[Parsed](parse: Callable[[str], Parsed]) -> Parsed:
        nonlocal number
        try:
            while True:
                number += 1
                line = incoming.readline(_LONGEST_LINE)
                if not line:
                    raise InputError(f"the input ended before all {QUERIES} queries were played")
                if not line.isspace():
                    return parse(line.strip())
        except InputError as error:
            raise InputError(f"input line {number}: {error}") from None

    for _ in range(QUERIES):
        outgoing.write(solver.answer(receive(parse_query)) + "\n")
        outgoing.flush()
        solver.learn(receive(_parse_total))
