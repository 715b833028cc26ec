import numpy as np
import pandas as pd
import pytest

from tadoru import InputError, roads

NETWORK = roads.read_network(
    pd.DataFrame(
        [
            ["a", "1", "2", 100, True],
            ["slow a", "1", "2", 300, True],
            ["b", "3", "2", 100, False],
            ["007", "3", "4", 100, True],
            ["loop", "4", "4", 50, True],
        ],
        columns=["link_id", "from", "to", "length_m", "directed"],
    )
)


def read(**columns):
    count = len(next(iter(columns.values())))
    table = pd.DataFrame({"trip_id": range(count), "total_s": 30.0, **columns})
    return roads.read_trips(table, NETWORK)


@pytest.mark.parametrize(
    "columns",
    [
        {"links": ["a  b 007", "b"]},
        {"links": ["a| b|007", "b"]},
        {"links": ["['a', 'b', '007']", "['b']"]},
        {"links": [["a", "b", "007"], np.array(["b"])]},
        {"nodes": ["1 2 3 4", "3 2"]},
        {"nodes": [[1, 2, 3, 4], [2, 3]]},
        {"trip_id": [0, 0, 0, 1], "link_id": ["a", "b", "007", "b"]},
        {
            "trip_id": [0, 1, 0, 0],
            "link_id": ["007", "b", "a", "b"],
            "sequence": [10, 1, 1, 2],
            "total_s": [30, 30, None, None],
        },
    ],
)
def test_every_layout_gives_the_same_trips(columns):
    trips = read(**columns).trips
    assert (trips.paths.offsets.tolist(), trips.paths.columns.tolist()) == ([0, 3, 4], [0, 2, 3, 2])
    assert (trips.ids.tolist(), trips.totals.tolist()) == (["0", "1"], [30, 30])


def test_units_and_fractions():
    table = pd.DataFrame({"trip_id": [1, 2], "total_min": 0.5, "links": ["a b 007", "a"]})
    table = table.assign(first_fraction=[0.25, 0.75], last_fraction=[None, 0.5])
    trips = roads.read_trips(table, NETWORK).trips
    assert (trips.totals.tolist(), trips.paths.weights.tolist()) == ([30, 30], [0.25, 1, 1, 0.25])


def test_each_unusable_trip_is_listed_with_its_reason():
    rows = [
        ("a b b b 007 loop loop", 60, None),
        ("a 7", 30, "unknown link"),
        ("a b b 007", 30, "broken path"),
        ("007 b", 30, "broken path"),
        ("", 30, "empty path"),
        ("a", 0, "impossible total"),
        ("a", "#REF!", "impossible total"),
        ("a", 0.01, "impossible total"),
        ("a b", 30_000, "impossible total"),
        *[("a b", 20, None)] * 3,
    ]
    links, totals, reasons = zip(*rows, strict=True)
    reading = read(links=links, total_s=totals)
    assert reading.skipped["reason"].to_dict() == {k: r for k, r in enumerate(reasons) if r}
    assert reading.trips.ids.tolist() == ["0", "9", "10", "11"]
    with pytest.raises(InputError, match=r"(?s)8 of 12.*'1': unknown link \('7'\).*--most-skipped"):
        roads.fit(NETWORK, reading)
    reasons = read(nodes=["1 2", "2 1", "1 9", "1"]).skipped["reason"]
    assert reasons.tolist() == ["broken path", "unknown node", "empty path"]
    assert len(read(links=["a b", "a b"], first_fraction=[1.5, -1]).skipped) == 2


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lon": [1.0], "lat": [2.0]}, "no column 'time'"),
        ({"origin_node": [71], "destination_node": [72]}, "holds no node of the network"),
        ({"way": ["a"]}, "no column 'links'.*--column links=NAME"),
        ({"route": ["a"]}, "holds no lists.*--column links=route"),
        ({"trip_id": [1, 1], "links": ["a", "b"]}, "duplicate trip_id"),
        ({"link_id": ["a", "b"], "sequence": [1, 2]}, "different on every row"),
        ({"trip_id": [1, 1], "link_id": ["a", "b"], "total_s": [5, 6]}, "whole trip's"),
        ({"trip_id": [1, 1], "link_id": ["a", "b"], "seq": 1}, "duplicate in its trip"),
        ({"links": []}, "no trips"),
    ],
)
def test_a_bad_table_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(**columns)
