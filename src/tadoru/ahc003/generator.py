"""The official cases, byte for byte."""

from pathlib import Path

import numpy as np

from tadoru.ahc003.case import Case, Turn, format_case
from tadoru.ahc003.contest.grid import grid_network
from tadoru.ahc003.contest.rules import LEAST_QUERY_DISTANCE, NOISE, QUERIES, SIZE, Query
from tadoru.ahc003.contest.stream import Stream
from tadoru.ahc003.contest.terrain import Parameters, draw_terrain
from tadoru.ahc003.seeds import check_seed
from tadoru.files.atomic import write_text
from tadoru.graph.shortest import pair_distances


def generate(seed: int) -> tuple[Case, Parameters]:
    """The case that the official generator makes from a seed, with its D and M."""
    stream = Stream(check_seed(seed))
    parameters, edges = draw_terrain(stream)
    drawn = [(_draw_query(stream), stream.real(1 - NOISE, 1 + NOISE)) for _ in range(QUERIES)]
    sources, targets = np.array([(query.source, query.target) for query, _ in drawn]).T.copy()
    shortest = pair_distances(grid_network(), np.array(edges, np.float64), sources, targets)
    pairs = zip(drawn, shortest.tolist(), strict=True)
    return Case(
        edges, [Turn(query, int(cost), noise) for (query, noise), cost in pairs]
    ), parameters


def write_case(seed: int, folder: Path) -> Path:
    """Write a seed's case into a folder, as 0007.txt for seed 7."""
    path = folder / f"{seed:04}.txt"
    write_text(path, format_case(generate(seed)[0]))
    return path


def _draw_query(stream: Stream) -> Query:
    while True:
        query = Query(*(stream.integer(0, SIZE) for _ in range(4)))
        if abs(query.si - query.ti) + abs(query.sj - query.tj) >= LEAST_QUERY_DISTANCE:
            return query
