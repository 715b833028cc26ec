"""The contest's constants: the grid, the distribution of cases, and the score."""

import math
from typing import NamedTuple

from tadoru.errors import InputError

SIZE = 30
QUERIES = 1000
TIME_LIMIT = 2.0  # seconds

# Edges are numbered along lines: the 30 rows from the left, then the 30 columns from the top.
LINES = 2 * SIZE
LINE_LENGTH = SIZE - 1
EDGES = LINES * LINE_LENGTH

SHORTEST_EDGE, LONGEST_EDGE = 1000, 9000
LEAST_D, GREATEST_D = 100, 2000  # an edge differs from its line's level by at most D
LEAST_QUERY_DISTANCE = 10
NOISE = 0.1  # a reported length is within this fraction of the truth

SCORE_DECAY = 0.998
SCORE_SCALE = 2_312_311

MOVES = {"U": -SIZE, "D": SIZE, "L": -1, "R": 1}  # the change in vertex number, SIZE * i + j


class Query(NamedTuple):
    """What the judge asks: a path from (si, sj) to (ti, tj)."""

    si: int
    sj: int
    ti: int
    tj: int

    @property
    def source(self) -> int:
        return SIZE * self.si + self.sj

    @property
    def target(self) -> int:
        return SIZE * self.ti + self.tj


def check_time_limit(seconds: float) -> float:
    if not seconds > 0:
        raise InputError(f"the time limit must be above 0 seconds, not {seconds}")
    return float(seconds)


def edge_ends() -> list[tuple[int, int]]:
    """The two vertices of each edge, in the order of the edges' numbers."""
    places = [(line, k) for line in range(SIZE) for k in range(LINE_LENGTH)]
    rows = [(SIZE * i + j, SIZE * i + j + 1) for i, j in places]
    return rows + [(SIZE * i + j, SIZE * (i + 1) + j) for j, i in places]


def round_half_up(value: float) -> int:
    """Round a positive number as the official tools do; Python's `round` takes halves to even."""
    whole = math.floor(value)
    return whole + (value - whole >= 0.5)


def points_lost(ratios: list[float]) -> list[float]:
    """What each query takes off a perfect score, in a game that goes on to its end."""
    return [
        SCORE_SCALE * SCORE_DECAY ** (QUERIES - number) * (1 - ratio)
        for number, ratio in enumerate(ratios, 1)
    ]


def score(ratios: list[float]) -> int:
    """A game's score, from shortest length / path length for each query."""
    total = 0.0
    for ratio in ratios:
        total = total * SCORE_DECAY + ratio
    return round_half_up(total * SCORE_SCALE)
