"""Trips as people hold them: GPS fixes, GPX and end points."""

import gzip
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tadoru import roads
from tadoru.cli.main import tadoru
from tadoru.errors import InputError
from tadoru.files import parts, sheets
from tadoru.files.export import write_table
from tadoru.roads.trips.clock import NO_TIME, to_minutes
from tadoru.roads.trips.records import describe

TOWN = roads.generate_town(6, 40, seed=3)
NETWORK = roads.read_network(TOWN.links, TOWN.nodes)
FIXES, ENDS = TOWN.fixes(5, noise_m=2), TOWN.end_points()
TIMES = pd.to_datetime(FIXES["time"]).dt.as_unit("s")
SINCE = (TIMES - TIMES.groupby(FIXES["trip_id"]).transform("first")).dt.total_seconds()
IN_UTC = TIMES - pd.Timedelta(hours=9)
TOKYO, UTM = "Asia/Tokyo", "EPSG:32654"
AXES = ["from_lon", "from_lat", "to_lon", "to_lat"]


def traces_of(reading):
    return reading.rematch.__self__.logs.traces


def read(source, network=NETWORK, by=(), with_totals=True, **spelling):
    options = {"by": by, "with_totals": with_totals, "workers": 1}
    return roads.read_trips(source, network, roads.Spelling(**spelling), **options)


def driven(reading, dated=True):
    """What was driven, whatever the trips' order and ids."""
    trips = reading.trips
    paths = (tuple(trips.paths.row(k)) for k in range(len(trips)))
    return sorted(zip(trips.minutes * dated, trips.totals.round(3), paths, strict=True))


def notes(reading):
    return "\n".join(reading.notes)


def projected(frame, prefix=""):
    axes = [f"{prefix}lon", f"{prefix}lat"]
    x, y = pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform(*frame[axes].T.values)
    return frame.drop(columns=axes).assign(**{f"{prefix}x": x, f"{prefix}y": y})


def points(frame, prefix=""):
    return shapely.points(frame[[f"{prefix}lon", f"{prefix}lat"]].to_numpy())


def saved(frame, path):
    write_table(path, frame)
    return path


def gpx(fixes, version="1/1", zone="Z"):
    """A segment for each trip, among the other things that have a place or a time."""
    times = (pd.to_datetime(fixes["time"]) - pd.Timedelta(hours=9)).dt.strftime("%FT%T" + zone)
    fixes = fixes.assign(time="<time>" + times + "</time>" if zone != "none" else "")
    segments = (
        "".join(
            f'<trkpt lat="{fix.lat}" lon="{fix.lon}"><ele>3</ele>{fix.time}</trkpt>\n'
            for fix in trip.itertuples()
        )
        for _, trip in fixes.groupby("trip_id")
    )
    return (
        f'<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/{version}">'
        '<time>2020-01-01T00:00:00Z</time><wpt lat="1" lon="2"/><trk><name>Ride</name>'
        + "".join(f"<trkseg>{segment}</trkseg>" for segment in segments)
        + "</trk></gpx>"
    )


@pytest.fixture(scope="module")
def clean():
    return read(FIXES)


@pytest.fixture(scope="module")
def clean_ends():
    return read(ENDS)


def test_a_town_s_fixes_give_its_trips_and_their_pieces(clean):
    true, found, pieces = read(TOWN.trips).trips, clean.trips, clean.pieces
    assert list(found.ids) == list(true.ids)
    assert np.median(abs(found.totals - true.totals)) <= 0.5
    covered = [set(true.paths.row(k)) <= set(found.paths.row(k)) for k in range(len(true))]
    assert np.mean(covered) > 0.9
    assert np.allclose(np.bincount(pieces.journeys, pieces.totals), found.totals)


def test_a_town_s_time_is_shared_among_its_links_by_their_true_times():
    town = TOWN._replace(trips=TOWN.trips[:1].assign(total_s=1000.0))
    links = np.array(town.trips["links"][0].split(), int)
    second = round(1000 * TOWN.truth[links[0]] / TOWN.truth[links].sum())
    junction = NETWORK.points[NETWORK.ends[1, links[0]]]
    assert np.allclose(town.fixes(1, 0).loc[second, ["lon", "lat"]].tolist(), junction, 0, 1e-5)


RESPELT_FIXES = {
    "names": FIXES.set_axis(["Taxi ID", "GPS_Time", "lng", "Latitude"], axis=1),
    "siri": FIXES.set_axis(
        ["VehicleRef", "RecordedAtTime", "VehicleLocation.Longitude", "VehicleLocation.Latitude"],
        axis=1,
    ),
    "fix ids": FIXES.rename(columns={"trip_id": "device_id"}).assign(id=range(len(FIXES))),
    "date and time": FIXES.assign(date=TIMES.dt.strftime("%d.%m.%Y"), time=TIMES.dt.time),
    "unix": FIXES.assign(time=IN_UTC.astype("int64")),
    "unix ms": FIXES.drop(columns="time").assign(timestamp_ms=IN_UTC.astype("int64") * 1000),
    "utc": FIXES.drop(columns="time").assign(recorded_at=IN_UTC.dt.strftime("%FT%T.000Z")),
    "utc by name": FIXES.drop(columns="time").assign(time_utc=IN_UTC.astype(str)),
    "since a start": FIXES.assign(time=SINCE, start_time=TIMES - pd.to_timedelta(SINCE, "s")),
    "wkt": FIXES[["trip_id", "time"]].assign(geom=shapely.to_wkt(points(FIXES))),
    "wkb": FIXES[["trip_id", "time"]].assign(location=shapely.to_wkb(points(FIXES), hex=True)),
    "by time": FIXES.sort_values("time"),
    "backwards": FIXES[::-1],
    "trips of each vehicle": FIXES.assign(
        vehicle=FIXES["trip_id"].astype(int) % 20, trip_id=FIXES["trip_id"].astype(int) // 20
    ),
    "a bus's route": FIXES.assign(route="Line 7", segment=1, origin="Depot", destination="Zoo"),
    "where it is bound": FIXES.assign(dest_lat=35.651, dest_lon=139.701),
}


@pytest.mark.parametrize("name", RESPELT_FIXES)
def test_fixes_as_other_tools_write_them_are_the_same_trips(name, clean, tmp_path):
    for file in ("fixes.csv", "fixes.parquet"):
        found = read(saved(RESPELT_FIXES[name], tmp_path / file), timezone=TOKYO)
        assert driven(found) == driven(clean)
        assert found.ids.is_unique


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 4))
def test_order_repeats_junk_and_files_make_no_difference_to_fixes(clean, seed, files):
    rng = np.random.default_rng(seed)
    some = FIXES.sample(30, random_state=rng)
    junk = [some, some.assign(lon=0, lat=0), some.assign(lat=np.nan), some.assign(time="")]
    rows = pd.concat([FIXES, *junk]).sample(frac=1, random_state=rng)
    found = read([rows[k::files] for k in range(files)])
    assert driven(found) == driven(clean)
    for what in ("duplicate of an earlier row, as are 29", "position, as are 59", "no time, as"):
        assert what in notes(found)


def test_of_two_fixes_at_one_time_the_first_is_kept(clean):
    found = read(pd.concat([FIXES, FIXES[::20].assign(lon=139.7)]))
    assert driven(found) == driven(clean)
    assert "with an earlier one's time" in notes(found)


def test_times_that_a_spreadsheet_cut_to_the_minute_give_a_fix_a_minute():
    slow = TOWN._replace(trips=TOWN.trips.assign(total_s=TOWN.trips["total_s"] * 4))
    found = read(slow.fixes(10).assign(time=lambda fixes: fixes["time"].str[:16]))
    assert set(np.diff(traces_of(found).seconds).clip(0)) == {0, 60}


def test_ids_may_start_again_in_each_file_or_go_on(clean):
    one = FIXES[FIXES["trip_id"] == "0"]
    turned = one.assign(lon=one["lon"].to_numpy()[::-1], lat=one["lat"].to_numpy()[::-1])
    assert len(traces_of(read([one, turned]))) == 2
    assert driven(read([FIXES[SINCE < 20], FIXES[SINCE >= 20]])) == driven(clean)


def test_a_file_with_no_ids_is_one_log(clean, tmp_path):
    for name, trip in FIXES.groupby("trip_id"):
        saved(trip.drop(columns="trip_id"), tmp_path / f"ride{name}.csv")
    found = read(tmp_path)
    assert driven(found) == driven(clean)
    assert "ride7" in found.ids


@pytest.mark.parametrize(
    "times", [{"time": SINCE}, {"elapsed_ms": 1000 * SINCE}, {"time": TIMES.dt.time}]
)
def test_times_with_no_dates_give_trips_with_no_starts(times, clean):
    found = read(FIXES.drop(columns="time").assign(**times))
    assert driven(found, dated=False) == driven(clean, dated=False)
    assert (found.trips.minutes == NO_TIME).all()
    assert "no start times" in notes(found)


@pytest.mark.parametrize("form", ["%FT%T%z", "%FT%T"])
def test_the_clocks_may_go_forward_in_mid_trip(form):
    """And the log's next trip is on the new clock."""
    one = FIXES["trip_id"] == "0"
    since = pd.to_timedelta(pd.concat([SINCE[one], SINCE[one] + 7200]), "s")
    times = (pd.Timestamp("2024-03-31T00:59:50Z") + since).dt.tz_convert("Europe/Lisbon")
    log = pd.concat([FIXES[one]] * 2).assign(time=times.dt.strftime(form).to_numpy())
    found = read(log, timezone="Europe/Lisbon")
    assert found.trips.totals.tolist() == [SINCE[one].max()] * 2
    starts = to_minutes(pd.to_datetime(pd.Series(["2024-03-31T00:59", "2024-03-31T03:59"])))
    assert found.trips.minutes.tolist() == starts.tolist()
    assert found.pieces.minutes[found.pieces.journeys == 1][0] == starts[1]


def test_an_hour_that_came_twice_is_read_by_its_offsets_or_else_left_out(clean):
    one = FIXES["trip_id"] == "0"
    times = pd.Timestamp("2024-10-27T00:59:50Z") + pd.to_timedelta(SINCE[one], "s")
    local = times.dt.tz_convert("Europe/Lisbon")
    found = read(FIXES[one].assign(time=local.astype(str)), timezone="Europe/Lisbon")
    assert found.trips.totals.tolist() == [SINCE[one].max()]
    log = pd.concat([FIXES[~one], FIXES[one].assign(time=local.dt.strftime("%FT%T"))])
    assert "change of the clocks" in notes(read(log, timezone="Europe/Lisbon"))


def test_pieces_follow_when_a_copy_of_a_trip_is_dropped(clean):
    copy = FIXES[FIXES["trip_id"] == "0"].assign(trip_id="copy")
    found = read(pd.concat([copy, FIXES]))
    assert driven(found) == driven(clean)
    assert np.allclose(np.bincount(found.pieces.journeys, found.pieces.totals), found.trips.totals)


def test_fixes_can_be_matched_again_in_silence(caplog):
    from tadoru.roads.network.movements import Movements
    from tadoru.roads.trips.matching.match import default_costs

    first = read(TOWN.fixes(600).assign(speed=1))
    links, turns = default_costs(Movements(NETWORK))
    caplog.clear()
    assert driven(first.rematch(None)) == driven(first)
    other = links * np.random.default_rng(0).lognormal(0, 1, len(links))
    assert driven(first.rematch((other, turns))) != driven(first)
    assert not caplog.records


TOGETHER = FIXES.assign(time=pd.Timestamp("2024-04-01T08:00") + pd.to_timedelta(SINCE, "s"))
STAGGERED = TOGETHER["time"] + pd.to_timedelta(FIXES["trip_id"].astype(int) / 10, "s")
SWAPPED = {"lon": "lat", "lat": "lon"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FIXES.rename(columns=SWAPPED), "swapped.*--column trips.lon=lat --column trips.lat=lon"),
        (projected(FIXES), "CRS of x and y is not known; give --crs"),
        (FIXES.rename(columns={"lon": "x", "lat": "y"}), "--crs, EPSG:4326"),
        (FIXES.assign(lon=FIXES["lon"] * 1e7, lat=FIXES["lat"] * 1e7), "not degrees"),
        (FIXES.assign(lon="139°42'E"), "row 0: lon .* is not a number"),
        (FIXES.drop(columns="time"), "no column 'time'"),
        (FIXES.assign(time=TIMES.dt.date), "is not a date with a time"),
        (FIXES.assign(time=1000 * SINCE), "--column time_ms=time"),
        (FIXES.assign(time=SINCE / 3600), "--column time_h=time"),
        (FIXES.assign(trip_id=range(len(FIXES))), "different on nearly every row"),
        (TOGETHER.rename(columns={"trip_id": "wagen"}), "--column vehicle_id=NAME"),
        (FIXES.assign(time=STAGGERED).drop(columns="trip_id"), "--column vehicle_id=NAME"),
        (FIXES.assign(time=TIMES.dt.strftime("%H%M%S")), "times of day with no colons"),
        (TOGETHER.drop(columns="trip_id").sample(frac=1, random_state=0), "vehicle_id=NAME"),
        (FIXES.set_axis(list("abcd"), axis=1), "GPS fixes with lon=NAME"),
        (FIXES.assign(time=TIMES.astype("int64") / 86_400 + 25_569), "a spreadsheet's dates"),
        (FIXES.assign(lat=""), "no row with a usable value in each of trip_id, time, lon, lat"),
        (FIXES[:0], "no fixes"),
        (
            pd.DataFrame({"TRIP_ID": [1], "TIMESTAMP": 1372636858, "POLYLINE": "[[-8.6,41.1]]"}),
            "'POLYLINE' seems to hold a line for each trip, with no time",
        ),
        (
            ENDS.drop(columns=AXES).assign(PULocationID=3, DOLocationID=9),
            "'PULocationID' names a zone",
        ),
        (ENDS.drop(columns=AXES).assign(origin="Soho", destination="Zoo"), "holds no node"),
        (ENDS.drop(columns="to_lat"), "no column 'to_lat'"),
        (ENDS.set_axis(ENDS.columns[[0, 1, 2, 4, 3, 6, 5, 7]], axis=1), "from_lon=from_lat"),
        (ENDS.assign(total_s=ENDS["total_s"] / 60), "--column total_min=total_s"),
        (ENDS.drop(columns="total_s"), "no column 'total_s'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_a_column_may_be_named_for_the_trips_alone(clean):
    spelling = roads.Spelling(columns={"trips.lon": "lat", "trips.lat": "lon"})
    swapped = FIXES.rename(columns=SWAPPED)
    found = roads.read_inputs(TOWN.links, swapped, nodes=TOWN.nodes, spelling=spelling)
    assert driven(found) == driven(clean)


def test_x_and_y_are_in_the_named_crs_or_the_network_s_or_on_its_plane(clean):
    fixes, nodes = projected(FIXES), projected(TOWN.nodes)
    plane = roads.read_network(TOWN.links, nodes)
    assert driven(read(fixes, crs=UTM)) == driven(clean)
    assert driven(read(fixes, roads.read_network(TOWN.links, nodes, crs=UTM))) == driven(clean)
    assert len(set(driven(read(fixes, plane))) & set(driven(clean))) > 30
    with pytest.raises(InputError, match=r"on a plane with no CRS.*--crs"):
        read(FIXES, plane)
    with pytest.raises(InputError, match="x and y seem to be swapped"):
        read(fixes.rename(columns={"x": "y", "y": "x"}), plane)
    with pytest.raises(InputError, match="--nodes"):
        read(FIXES, roads.read_network(TOWN.links))
    with pytest.raises(InputError, match=r"covers the trips.*--crs"):
        read(fixes, crs="EPSG:32653").checked(0.1)


def test_a_log_may_have_more_rows_and_bytes_than_a_table_of_trips(monkeypatch, tmp_path):
    monkeypatch.setattr(sheets, "MOST_CELLS", 2 * len(FIXES))
    monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 100)
    assert traces_of(read(saved(FIXES, tmp_path / "f.csv"))).offsets[-1] == len(FIXES)
    with pytest.raises(InputError, match="over the limit"):
        read(saved(pd.concat([ENDS] * 20), tmp_path / "e.csv"))


@pytest.mark.parametrize(("version", "zone"), [("1/1", "Z"), ("1/0", "")])
def test_gpx_is_in_utc_and_each_segment_is_a_trip(version, zone, clean, tmp_path):
    (path := tmp_path / "Ride.GPX").write_text(gpx(FIXES, version, zone))
    found = read(path, timezone=TOKYO)
    assert driven(found) == driven(clean)
    assert found.ids[0] == "Ride/1"
    with pytest.raises(InputError, match="--timezone"):
        roads.fit(NETWORK, path)


def test_an_export_holds_gpx_among_other_things(clean, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("activities.csv", "Activity ID,Elapsed Time,Distance\n1,50,3\n")
        archive.writestr("activities/9.fit.gz", b"\0")
        archive.writestr("routes/1.gpx", gpx(FIXES, zone="none"))
        archive.writestr("routes/empty.gpx", gpx(FIXES[:0]))
        for name, trip in FIXES.groupby("trip_id"):
            archive.writestr(f"activities/{name}.gpx.gz", gzip.compress(gpx(trip).encode()))
    found = read(tmp_path / "export.zip", timezone=TOKYO)
    assert driven(found) == driven(clean)
    assert set(found.ids) == set(clean.ids)
    for said in ("routes/1.gpx, row 1: left out as a fix with no time", "9.fit.gz", "empty.gpx"):
        assert said in notes(found)


@pytest.mark.parametrize(
    ("text", "message"),
    [(gpx(FIXES, zone="none"), "has no times"), (gpx(FIXES)[:500], "as GPX"), ("<a/>", "no fixes")],
    ids=["untimed", "cut short", "empty"],
)
def test_gpx_that_is_of_no_use_says_why(text, message, tmp_path):
    (tmp_path / "a.gpx").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.gpx")


@pytest.mark.parametrize(
    "names",
    [
        "pickup_longitude,pickup_latitude,dropoff_longitude,dropoff_latitude",
        "start_lng,start_lat,end_lng,end_lat",
        "start station longitude,start station latitude,end station longitude,end station latitude",
        "Pickup Centroid Longitude,Pickup Centroid Latitude,"
        "Dropoff Centroid Longitude,Dropoff Centroid Latitude",
        "origin_lon,origin_lat,dest_lon,dest_lat",
        "o_lng,o_lat,d_lng,d_lat",
        "lon1,lat1,lon2,lat2",
    ],
)
def test_end_points_go_by_their_usual_names(names, clean_ends):
    table = ENDS.rename(columns=dict(zip(AXES, names.split(","), strict=True)))
    assert driven(read(table.assign(start_station_id=3, origin="Soho"))) == driven(clean_ends)


def test_end_points_may_be_geometries_projected_or_nodes(clean_ends):
    rest, expected = ENDS.drop(columns=AXES), driven(clean_ends)
    assert clean_ends.pieces is None
    assert clean_ends.trips.is_open.all()
    wkt = {end: shapely.to_wkt(points(ENDS, f"{end}_")) for end in ("from", "to")}
    table = rest.assign(pickup_location=wkt["from"], dropoff_location=wkt["to"])
    assert driven(read(table)) == expected
    assert len(read(projected(projected(ENDS, "from_"), "to_"), crs=UTM).trips) == len(ENDS)
    true = read(TOWN.trips).trips.paths

    def ends(paths):
        links = paths.columns[paths.offsets[:-1]], paths.columns[paths.offsets[1:] - 1]
        return [NETWORK.node_ids[NETWORK.ends[k, links[k]]].tolist() for k in range(2)]

    found = read(rest.assign(**dict(zip(("from", "to"), ends(true), strict=True))))
    assert ends(found.trips.paths) == ends(true)


def test_paths_are_read_though_there_are_coordinates(tmp_path):
    both, expected = ENDS.assign(lon=1, lat=2), driven(read(TOWN.trips))
    for column in ("links", "edges", "route"):
        assert driven(read(both.assign(**{column: TOWN.trips["links"]}))) == expected
    TOWN.write(tmp_path)
    saved(FIXES, tmp_path / "fixes.csv")
    assert driven(read(tmp_path)) == expected


def test_each_end_point_trip_is_accounted_for(clean_ends):
    odd = ENDS[:6].assign(trip_id=list("abcdef"), from_lon=[0, 140.5, *ENDS["from_lon"][2:6]])
    odd.loc[0, "from_lat"] = 0
    odd.loc[2, ["to_lon", "to_lat"]] = odd.loc[2, ["from_lon", "from_lat"]].tolist()
    odd.loc[3, "total_s"], odd.loc[4, "start_time"] = -1, "never"
    found = read(pd.concat([odd[:5], ENDS, odd[5:]]))
    reasons = "no end point, off the network, not moving, impossible total, impossible start"
    assert found.skipped["reason"].tolist() == reasons.split(", ")
    assert found.skipped.index.tolist() == list(range(5))
    assert driven(found) == driven(clean_ends)
    assert "left out as duplicates" in notes(found)
    assert len(read(odd.drop(columns="total_s"), with_totals=False).trips) == 2


def test_trips_off_the_network_stop_a_fit_only_if_nearly_all_are():
    far = ENDS.drop(columns="trip_id").assign(to_lat=36.0)
    found = read(pd.concat([ENDS.drop(columns="trip_id"), *[far] * 5]))
    assert len(found.checked(0.1)) == len(ENDS)
    assert len(describe(found.skipped, len(found.ids)).splitlines()) <= 5
    found = read(pd.concat([ENDS.drop(columns="trip_id")[:1], far]))
    with pytest.raises(InputError, match="nearly all"):
        found.checked(0.1)
    assert len(found.checked(1.0)) == 1


STRAIGHT = np.hypot(*(np.subtract(*map(NETWORK.flattened, np.split(ENDS[AXES].values, 2, 1)))).T)
UNITS = {"m": 1, "km": 1000, "mi": 1609.344, "ft": 0.3048}


@settings(max_examples=25)
@given(st.sampled_from(list(UNITS)), st.floats(0.02, 1.5), st.integers(0, 2**32))
def test_a_bare_distance_is_in_the_right_unit_or_ignored(unit, detour, seed):
    metres = STRAIGHT * (1 + np.random.default_rng(seed).exponential(detour, len(ENDS)))
    table = ENDS.drop(columns="distance_m").assign(trip_distance=metres / UNITS[unit], total_s=300)
    found = read(table)
    if "--column distance_km=trip_distance" in notes(found):
        assert np.isnan(found.trips.metres).all()
        assert not 0.15 < detour < 0.45
    else:
        assert np.allclose(found.trips.metres, metres)


def test_a_distance_that_is_not_possible_is_not_used():
    miles = ENDS["distance_m"] / UNITS["mi"]
    longest = np.argsort(-STRAIGHT)[:3]
    miles[longest] = 0, 0.01, 500
    table = ENDS.drop(columns="distance_m")
    found = read(table.assign(**{"Trip Miles": miles}))
    assert set(np.flatnonzero(np.isnan(found.trips.metres))) == set(longest)
    assert np.nanmax(abs(found.trips.metres - ENDS["distance_m"])) < 1e-6
    assert "ignored for 3 trips" in notes(found)
    assert np.isnan(read(table.assign(distance_km=miles)).trips.metres).all()


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    """The town, and a road far from it."""
    far = (
        '<node id="900" lat="36.5" lon="139.7"/><node id="901" lat="36.501" lon="139.7"/>'
        '<way id="90"><nd ref="900"/><nd ref="901"/><tag k="highway" v="primary"/></way></osm>'
    )
    path = tmp_path_factory.mktemp("osm") / "region.osm"
    path.write_text(TOWN.osm().replace("</osm>", far))
    return path


def test_only_the_area_of_the_trips_is_read_and_their_table_once(region, monkeypatch):
    assert "900" in roads.read_network(region).node_ids
    paths = roads.match(region, FIXES)
    by_node = ENDS.drop(columns=AXES)[:1].assign(**{"from": 8, "to": 22})
    reads, gather = [], parts.sheet_of_frame
    monkeypatch.setattr(parts, "sheet_of_frame", lambda *given: reads.append(1) or gather(*given))
    listed = paths.assign(links=paths["links"].str.split())
    for table, count in ((FIXES, 40), (ENDS, 40), (paths, 40), (listed, 40), (by_node, 1)):
        found = roads.read_inputs(region, table)
        assert "900" not in found.network.node_ids
        assert len(found.trips) == count
    assert len(reads) == 5
    assert {"Ash Street", "Cedar Avenue"} < set(found.network.names)


def test_swapped_coordinates_are_told_though_no_area_of_the_extract_has_them(tmp_path):
    town = TOWN._replace(nodes=TOWN.nodes.assign(lon=TOWN.nodes["lon"] - 130))
    (tmp_path / "t.osm").write_text(town.osm())
    with pytest.raises(InputError, match=r"--column trips\.lon=lat"):
        roads.read_inputs(tmp_path / "t.osm", town.fixes().rename(columns=SWAPPED))


@settings(max_examples=15)
@given(st.text(" |;,-=>/'\"[]a0辿", max_size=4), st.text(' |;,.\\"]a0', max_size=4))
def test_what_match_writes_is_read_back_whatever_the_ids(tmp_path_factory, before, after):
    links = TOWN.links.assign(link_id=before + TOWN.links["link_id"] + after + "x")
    network = roads.read_network(links, TOWN.nodes)
    fixes = FIXES.assign(trip_id=before + FIXES["trip_id"])
    path = saved(roads.match(network, fixes, workers=1), tmp_path_factory.mktemp("m") / "t.csv")
    direct, again = read(fixes, network), read(path, network)
    assert driven(again) == driven(direct)
    assert list(again.ids) == list(direct.ids)
    assert np.allclose(again.trips.paths.weights, direct.trips.paths.weights, atol=1e-6)


def test_match_needs_no_zone_and_assumes_none(clean):
    offsets = (IN_UTC + pd.Timedelta(hours=1)).dt.strftime("%FT%T+01:00")
    in_utc = IN_UTC.dt.strftime("%FT%TZ")
    for times in (in_utc, in_utc.where(SINCE > 9, offsets)):
        paths = roads.match(NETWORK, FIXES.assign(time=times))
        assert driven(read(paths, timezone=TOKYO)) == driven(clean)
        with pytest.raises(InputError, match="--timezone"):
            read(paths).on_local_clock()
    paths = roads.match(NETWORK, FIXES.assign(time=in_utc), spelling=roads.Spelling(timezone=TOKYO))
    assert driven(read(paths).on_local_clock()) == driven(clean)


def test_the_commands_match_and_fit_raw_trips(region, tmp_path, monkeypatch):
    def run(*words):
        result = CliRunner().invoke(tadoru, list(map(str, words)), catch_exceptions=False)
        return result.output

    monkeypatch.chdir(tmp_path)
    parked = FIXES[:1].assign(trip_id="parked")
    fixes = projected(pd.concat([FIXES, parked])).assign(vehicle_id="Van")
    saved(fixes, tmp_path / "f.csv")
    options = "--crs", UTM, "--by", "vehicle_id"
    said = run("match", region, "f.csv", "--out", "t.csv", "--skipped", "s.csv", *options)
    assert "Wrote t.csv: 40 trips" in said
    header = "trip_id,start_time,total_s,links,first_fraction,last_fraction,vehicle_id"
    assert list(pd.read_csv("t.csv")) == header.split(",")
    assert pd.read_csv("s.csv")["trip_id"].tolist() == ["parked"]
    assert " 40 trips\n" in run("fit", region, "f.csv", "--out", "m", "--effort", 1e-6, *options)
    saved(ENDS.drop(columns="total_s"), tmp_path / "e.csv")
    assert "40 estimates" in run("predict", "m", "e.csv", "--out", "p.csv")
    with pytest.raises(InputError, match="also an input"):
        run("match", region, "f.csv", "--out", "f.csv")
    with pytest.raises(InputError, match="holds end points"):
        run("match", region, "e.csv", "--out", "t.csv")


def test_the_demo_s_templates_load_and_are_written_alike_each_time(tmp_path):
    from tadoru.demo import _unspoilt, write_templates

    write_templates(TOWN, folder := tmp_path / "demo")
    for name in ("fixes.csv", "end_points.csv"):
        assert len(roads.read_inputs(folder / "town.osm", folder / name).trips) == 40
    assert _unspoilt(folder, TOWN) == folder
    (folder / "fixes.csv").write_text("mine")
    assert _unspoilt(folder, TOWN) == tmp_path / "demo-2"


SNIPPETS = [*'\n ,;"-.:<>/\0', "9" * 25, "1e999", "nan", "-1", "0", "辿", "Z", "+09:00", "&"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(SNIPPETS)),
    min_size=1,
    max_size=3,
)
GOOD_FILES = {
    "fixes.csv": FIXES[:12].to_csv(index=False),
    "counted.csv": projected(FIXES.assign(time=SINCE))[:12].to_csv(index=False),
    "ends.csv": ENDS[:3].to_csv(index=False),
    "track.gpx": gpx(FIXES[:12]),
}


@pytest.mark.parametrize("name", GOOD_FILES)
def test_any_edit_gives_trips_or_a_clear_error(name, tmp_path):
    @settings(max_examples=40)
    @given(EDITS)
    def edited(edits):
        text = GOOD_FILES[name]
        for share, cut, new in edits:
            text = text[: (at := int(share * len(text)))] + new + text[at + cut :]
        (tmp_path / name).write_text(text, encoding="utf-8")
        with suppress(InputError):
            found = read(tmp_path / name, crs=UTM)
            assert (found.trips.totals > 0).all()

    edited()
