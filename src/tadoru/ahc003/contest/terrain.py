"""A case's edge lengths, and the hidden parameters D and M behind them."""

import math
from typing import NamedTuple

from tadoru.ahc003.contest.rules import (
    EDGES,
    GREATEST_D,
    LEAST_D,
    LINE_LENGTH,
    LONGEST_EDGE,
    SHORTEST_EDGE,
    SIZE,
)
from tadoru.ahc003.contest.stream import Stream

# With one level a line, a second narrows the lines by under 4% on average; with two, by over 12%.
_TWO_LEVEL_NARROWING = 0.08


class Parameters(NamedTuple):
    spread: int  # D: how far an edge may lie from its level
    levels: int  # M: levels on each line


def draw_parameters(stream: Stream) -> Parameters:
    return Parameters(stream.integer(LEAST_D, GREATEST_D + 1), stream.integer(1, 3))


def draw_terrain(stream: Stream) -> tuple[Parameters, list[int]]:
    """The official generator's first draws, in its order."""
    spread, levels = draw_parameters(stream)
    low, high = SHORTEST_EDGE + spread, LONGEST_EDGE - spread + 1
    edges: list[int] = []
    for _rows_then_columns in range(2):
        bases = [[stream.integer(low, high) for _ in range(levels)] for _ in range(SIZE)]
        splits = [stream.integer(1, LINE_LENGTH) if levels == 2 else LINE_LENGTH for _ in bases]
        for base, split in zip(bases, splits, strict=True):
            edges += [
                base[k >= split] + stream.integer(-spread, spread + 1) for k in range(LINE_LENGTH)
            ]
    return Parameters(spread, levels), edges


def estimate_parameters(edges: list[int]) -> Parameters:
    """D and M from the edges alone, since a case file holds neither.

    All of a level's edges lie within 2 D of each other, and among 60 lines some level nearly
    fills that range.
    """
    lines = [edges[at : at + LINE_LENGTH] for at in range(0, EDGES, LINE_LENGTH)]
    whole = max(map(_width, lines))
    split = max(
        min(max(_width(line[:k]), _width(line[k:])) for k in range(1, LINE_LENGTH))
        for line in lines
    )
    if split < (1 - _TWO_LEVEL_NARROWING) * whole:
        return Parameters(math.ceil(split / 2), 2)
    return Parameters(math.ceil(whole / 2), 1)


def _width(edges: list[int]) -> int:
    return max(edges) - min(edges)
