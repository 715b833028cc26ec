"""The names that the columns of links, nodes, trips and places go by, here and in other tools."""

import difflib
from collections.abc import Iterable
from itertools import product

import pandas as pd

from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling, as_text, is_blank
from tadoru.files.names import (
    LIKELY,
    POSSIBLE,
    UNFIT,
    Match,
    Meanings,
    TableKind,
    Vocabulary,
    plain_name,
)
from tadoru.files.parts import RowLimit, Source
from tadoru.files.sheets import MOST_ROWS
from tadoru.files.table import Table, read_table

METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0, "h": 3600.0}
UNIT_WORDS = {
    "m": "m meter meters metre metres",
    "km": "km kms kilometer kilometers kilometre kilometres",
    "ft": "ft foot feet",
    "mi": "mi mile miles",
    "s": "s sec secs second seconds 秒",
    "ms": "ms msec millis millisec milliseconds",
    "us": "us µs micros microseconds",
    "min": "min mins minute minutes 分",
    "h": "h hr hrs hour hours",
}
LENGTHS = tuple(f"length_{unit}" for unit in METRES)
TOTALS = tuple(f"total_{unit}" for unit in SECONDS)
DISTANCES = tuple(f"distance_{unit}" for unit in METRES)
FIX_TIMES = tuple(f"time_{unit}" for unit in SECONDS)


def _names(*choices: str) -> tuple[str, ...]:
    """Every name that has one word of each choice. A dot stands for no word."""
    return tuple("_".join(words) for words in product(*map(str.split, choices)))


def _in_unit(stems: str, unit: str) -> tuple[str, ...]:
    return _names(stems, ". in", UNIT_WORDS[unit])


def _moments(end: str, stems: str, others: Iterable[str]) -> Vocabulary:
    times = "time datetime timestamp at ts dt ."
    return {
        f"{end}_time": (
            *_names(stems, times, ". local"),
            *_names(". local", stems, "time"),
            *_names(stems, times, "unix epoch epoch_ms ms millis"),
            *_names(stems, times, "utc gmt"),
            *_names("utc", stems, times),
            *others,
        ),
        f"{end}_date": _names(stems, "date day", ". local utc gmt"),
    }


_LENGTH = "length len distance dist link_length edge_length 距離 延長"
_END = "node node_id nodeid id junction vertex ."
_LINKS: Vocabulary = {
    "link_id": (*_names("edge segment arc link", "id no ."), *_names("id eid gid fid objectid")),
    "from": (*_names("from source u tail init a start", _END), "f_node", "src", "起点"),
    "to": (*_names("to target v head term b end", _END), "t_node", "dst", "終点"),
    "key": (),
    "directed": (),
    "oneway": ("is_oneway",),
    **{f"length_{unit}": _in_unit(_LENGTH, unit) for unit in METRES},
    "length": _names(_LENGTH)[1:],
    "class": _names(
        "facility_type highway link_type_name link_type road_class road_type fclass "
        "functional_class frc"
    ),
    "maxspeed": ("speed_limit",),
    "free_flow": _names("free_flow_time fftt travel_time"),
    "free_speed": _names("free_flow_speed free_speed speed", ". kph kmh mph"),
    "name": _names("street_name road_name street"),
    "geometry": _names("geom the_geom wkt wkb wkb_geometry geometry_wkt geom_wkt shape"),
    "geometry_id": (),
    "allowed_uses": (),
    "osm_way_id": ("osmid",),  # the mark of osm2gmns and OSMnx, whose lengths are in metres
}
_NODES: Vocabulary = {
    "node_id": _names("node id osmid junction_id vertex_id node_no n osm_id"),
    "lon": _names("longitude lng long 経度"),
    "lat": _names("latitude 緯度"),
    "x": _names("x_coord easting"),
    "y": _names("y_coord northing"),
    "geometry": _LINKS["geometry"],
    "is_zone": ("is_centroid",),
    "node_type": (),
}

_TOTAL = (
    "duration total travel_time trip_duration trip_time journey_time total_time total_duration "
    "ride_duration elapsed elapsed_time 所要時間"
)
_ALONE = {"s": "seconds secs trip_seconds time_s time_seconds", "min": "minutes mins trip_minutes"}
_START = (
    "start started departure depart departed begin pickup trip_start tpep_pickup lpep_pickup dep "
    "trip_pickup begin_trip"
)
_FINISH = (
    "end ended arrival arrive arrived finish finished stop dropoff trip_end tpep_dropoff "
    "lpep_dropoff arr trip_dropoff end_trip"
)
ANY_TIME = ("timestamp", "datetime", "time")  # which may be the start, if nothing else is
_STARTS = _moments("start", _START, (*_names("出発時刻 出発日時 開始時刻 開始日時"), *ANY_TIME))
_LIST = "ids list sequence path"
_MATCHED: Vocabulary = {
    "trip_id": (*_names("trip ride track trace traj trajectory run", "id no ."), "id", "uuid"),
    **_STARTS,
    "start_date": (*_STARTS["start_date"], *_names("service_date trip_date date 日付")),
    **_moments("end", _FINISH, _names("到着時刻 到着日時 終了時刻 終了日時")),
    **{f"total_{u}": (*_in_unit(_TOTAL, u), *_names(_ALONE.get(u, ""))) for u in SECONDS},
    "total": _names(_TOTAL),
    "links": (*_names("link edge segment", _LIST), *_names("edges segments cpath")),
    "nodes": _names("node", _LIST),
    "path": _names("matched_path route 経路"),  # of either
    "link_id": _names("edge segment link", "id ."),
    "sequence": _names("seq link_seq path_seq step order"),
    "journey_id": (),
    "fraction": (),
    "first_fraction": (),
    "last_fraction": (),
}

_AXES = {
    "lon": "lon longitude lng long 経度",
    "lat": "lat latitude 緯度",
    "x": "x x_coord easting",
    "y": "y y_coord northing",
}
_POINT = "point geometry geom wkt location position centroid_location"
_ZONE = "location_id zone zone_id taz station_id station stop_id community_area census_tract"


def _places(end: str, digit: str, stems: str) -> Vocabulary:
    """The two ends' stems go in pairs, so that their names have the same ranks."""
    within = ". station centroid location point"
    return {
        **{
            f"{end}_{axis}": (*_names(stems, within, words), *_names(words, f"{stems} {digit}"))
            for axis, words in _AXES.items()
        },
        end: (*_names(stems, "node node_id"), *_names(stems, _POINT), *_names(stems, ". id")),
        f"{end}_zone": _names(stems, _ZONE),
    }


_WHOSE = (
    "vehicle veh device taxi cab car bus truck bike unit tracker asset driver rider courier user "
    "probe"
)
_FIX_TIME = "gps fix position location record recorded event device sample point vehicle ping"
_ELAPSED = "time t elapsed elapsed_time time_offset offset timestamp"
_DRIVEN = "distance dist trip_distance trip_length length driven_distance total_distance 走行距離"
_UNMATCHED: Vocabulary = {
    "vehicle_id": (
        *_names(_WHOSE, "id no number ref ."),
        "vehicle_vehicle_id",  # as GTFS Realtime is flattened
        *_names("imei vin plate license_plate track_fid activity_id session_id 車両ID 車両番号"),
    ),
    "time": (
        *_names("timestamp datetime time", ". local utc gmt"),
        *_names("local utc", "time timestamp datetime"),
        *_names(_FIX_TIME, "time timestamp datetime at at_time ts", ". local utc"),
        *_names("unix epoch", "time timestamp ts . ms"),
        *_names("time timestamp", "unix epoch"),
        *_names("ts t created_at logged_at captured_at measured_at 時刻 日時"),
    ),
    **{f"time_{u}": (*_in_unit(_ELAPSED, u), *_names(_ALONE.get(u, ""))) for u in SECONDS},
    **{
        axis: _names(". vehicle", ". gps position pos location", words, ". deg degrees dd wgs84")
        for axis, words in _AXES.items()
    },
    "geometry": (*_LINKS["geometry"], *_names(_POINT), "polyline"),
    **_places(
        "from",
        "1",
        "from pickup start origin orig o source src begin pu departure begin_trip 出発 乗車",
    ),
    **_places(
        "to",
        "2",
        "to dropoff end destination dest d target dst finish do arrival end_trip 到着 降車",
    ),
    **{
        f"distance_{unit}": (*_in_unit(_DRIVEN, unit), *_names("trip .", UNIT_WORDS[unit]))
        for unit in METRES
    },
    "distance": _names(_DRIVEN),
}
UNMATCHED_COLUMNS = tuple(_UNMATCHED)
_TRIPS = {**_MATCHED, **_UNMATCHED}
_PLACE = "place stop location site customer depot store address point poi station"
_PLACES: Vocabulary = {
    "place_id": (
        *_names(_PLACE, "id no number code"),
        *_names("id code"),
        *_names(f". {_PLACE}", "name"),
        *_names("place stop site customer depot label 名称 地点名"),
    ),
    "node_id": _names("node osmid junction_id vertex_id node_no"),
    **{axis: (*_UNMATCHED[axis], *_names(_PLACE, words)) for axis, words in _AXES.items()},
    "geometry": _UNMATCHED["geometry"][:-1],
}
_TRIP_MARKS = [
    [["links"], ["nodes"], ["path"], ["link_id", "trip_id"]],
    [["from_lon"], ["from_x"], ["time", "lon"], ["time", "x"], ["time", "geometry"]],
    [["from", "to", total] for total in ("start_time", "total", *TOTALS)],
]

_LIKE_A_TIME = "[0-9][:時][0-9]|[0-9]{8}"
_LIKE_A_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_LIKE_A_MOMENT = "[0-9]{10}|[0-9]{4}.*[0-9][:時][0-9]"
_LIKE_A_LIST = r"[\s,;|>/→\[{-]"
_PARTNERS = {"from": "to", "to": "from"}


def _fitness(ours: str, match: Match, meanings: Meanings, cells: pd.Series) -> int:
    """`start` may be a station, `segments` a count, and `source` where the data came from."""
    if ours not in ("start_time", "end_time", "time", "links", "nodes", *_PARTNERS):
        return LIKELY
    text = as_text(cells.dropna().astype(object))
    text = text[~is_blank(text)]
    if ours in _PARTNERS:
        if text.str.match(_LIKE_A_DATE).any():
            return UNFIT
        paired = any(other.rank == match.rank for other in meanings.get(_PARTNERS[ours], ()))
        return LIKELY if paired else POSSIBLE
    if ours == "time":  # which may count from a start, unless another has dates
        return LIKELY if text.str.contains(_LIKE_A_MOMENT).any() else POSSIBLE
    pattern = _LIKE_A_TIME if ours.endswith("time") else _LIKE_A_LIST
    return LIKELY if text.str.contains(pattern).any() else UNFIT


LINKS, NODES = TableKind(_LINKS, _fitness, name="links"), TableKind(_NODES, name="nodes")
TRIPS = TableKind(_TRIPS, _fitness, _TRIP_MARKS, "trips")
PLACES = TableKind(_PLACES, name="places")


def trips_by(by: list[str]) -> TableKind:
    """Trips with these columns of groups, which mean nothing else but whose fix a row is."""
    taken, groups = set(map(plain_name, _MATCHED)) - {"journeyid"}, set(map(plain_name, by))
    for column in by:
        if not plain_name(column) or plain_name(column) in taken:
            raise InputError(
                f"--by takes a column of groups, such as vehicle_type, not {quoted(column)}"
            )
    if not by:
        return TRIPS
    others = {
        ours: [name for name in names if plain_name(name) not in groups]
        for ours, names in _TRIPS.items()
    }
    return TRIPS._replace(
        vocabulary={**others, **dict.fromkeys(by, ()), "vehicle_id": _TRIPS["vehicle_id"]}
    )


def read_columns(
    source: Source,
    kind: TableKind,
    spelling: Spelling,
    most_rows: RowLimit = lambda names: MOST_ROWS,
) -> Table:
    """A table of links, nodes, trips or places. One `spelling` serves them all.

    A column that it names as `trips.lon` or `nodes.lon` is that table's alone.
    """
    # Places are read on their own, so a name that is given with them is meant for them.
    kinds = {one.name: one for one in ([PLACES] if kind is PLACES else [LINKS, NODES, TRIPS])}
    known = [ours for one in kinds.values() for ours in one.vocabulary]
    for_any, for_this = {}, {}
    for name, theirs in spelling.columns.items():
        whose, _, ours = str(name).rpartition(".")
        if not whose:
            for_any[ours] = theirs
        elif whose == kind.name:
            for_this[ours] = theirs
        if ours not in (kinds[whose].vocabulary if whose in kinds else () if whose else known):
            nearest = ", ".join(difflib.get_close_matches(ours, set(known), cutoff=0))
            raise InputError(
                f"--column takes OURS=THEIRS, and Tadoru has no column {quoted(str(name))}; "
                f"the nearest are {nearest}"
            )
    table = read_table(source, kind, spelling._replace(columns=for_any | for_this), most_rows)
    for ours in set(table.unfound) - set(for_this):
        if known.count(ours) > 1 and not _is_needed(kind, ours, table):
            del table.unfound[ours]  # as the name may be meant for another table
    return table


def _is_needed(kind: TableKind, ours: str, table: Table) -> bool:
    if kind is NODES and ours in _AXES:
        return not any({*pair} <= {*table.frame} for pair in (("lon", "lat"), ("x", "y")))
    return kind is LINKS and ours in ("link_id", *_PARTNERS) and ours not in table.frame
