"""Trips as other tools export them."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tadoru import InputError, roads

TOWN = roads.generate_town(side=5, trips=120, seed=3)
NETWORK = roads.read_network(TOWN.links, TOWN.nodes)
TRIPS = TOWN.trips.assign(total_s=TOWN.trips["total_s"].round())
START = pd.to_datetime(TRIPS["start_time"])
END = START + pd.to_timedelta(TRIPS["total_s"], unit="s")
UNTIMED, NO_TOTAL = TRIPS.drop(columns="start_time"), TRIPS.drop(columns="total_s")
LINK_LISTS = TRIPS["links"].str.split()
ENDS = TOWN.links.set_index("link_id")
NODE_LISTS = LINK_LISTS.map(lambda links: [ENDS["from"][links[0]], *ENDS["to"][links]])
IN_UTC = START - pd.Timedelta(hours=9)


def read(source, network=NETWORK, **spelling):
    return roads.read_trips(source, network, roads.Spelling(**spelling))


def contents(source, network=NETWORK, **spelling):
    trips = read(source, network, **spelling).trips
    return [np.round(part, 6).tolist() for part in (*trips.paths, trips.minutes, trips.totals)]


def listed(lists, opening="", between=" ", closing=""):
    return lists.map(lambda ids: opening + between.join(ids) + closing)


def with_a_footer(*cells):
    return pd.concat([TRIPS, pd.DataFrame([cells], columns=TRIPS.columns)])


CLEAN = contents(TRIPS)
SAME = {
    "other names": TRIPS.set_axis(["ride_id", "started_at", "Duration (sec)", "edges"], axis=1),
    "minutes": NO_TOTAL.assign(travel_time_minutes=TRIPS["total_s"] / 60),
    "an end time": NO_TOTAL.assign(end_time=END),
    "a duration beside an end": NO_TOTAL.assign(dropoff_datetime=END, duration=TRIPS["total_s"]),
    "exact minutes beside a rounded end": NO_TOTAL.assign(
        end_time=END.dt.floor("min"), duration=TRIPS["total_s"] / 60
    ),
    "rounded minutes beside an end": NO_TOTAL.assign(
        end_time=END, duration=(TRIPS["total_s"] / 60).round()
    ),
    "a fare beside an end": NO_TOTAL.assign(end_time=END, total=3 + TRIPS["total_s"] % 7),
    "a duration on the clock": NO_TOTAL.assign(duration=(END - START).astype(str).str[-8:]),
    "no id": TRIPS.drop(columns="trip_id"),
    "a vehicle's id": TRIPS.drop(columns="trip_id").assign(id=np.arange(120) % 7),
    "a date and times": NO_TOTAL.assign(
        date=START.dt.strftime("%d.%m.%Y"), start_time=START.dt.time, end_time=END.dt.time
    ),
    "dates that have times": NO_TOTAL.drop(columns="start_time").assign(
        **{"Start date": START, "End date": END}
    ),
    "a timetable": NO_TOTAL.drop(columns="start_time").assign(
        service_date=(START - pd.Timedelta(days=1)).dt.strftime("%Y%m%d"),
        departure_time=(START.dt.hour + 24).astype(str) + START.dt.strftime(":%M:%S"),
        arrival_time=(END.dt.hour + 24).astype(str) + END.dt.strftime(":%M:%S"),
    ),
    "PostgreSQL": TRIPS.assign(links=listed(LINK_LISTS, "{", ",", "}")),
    "R": TRIPS.assign(links=listed(LINK_LISTS, 'c("', '", "', '")')),
    "arrows": TRIPS.assign(links=listed(LINK_LISTS, between=" -> ")),
    "a path of links": TRIPS.rename(columns={"links": "path"}),
    "a path of nodes": TRIPS.drop(columns="links").assign(path=listed(NODE_LISTS, between="-")),
    "a bus's route": TRIPS.assign(route="7"),
    "a count of segments": TRIPS.rename(columns={"links": "path"}).assign(segments=4, segment=2),
    "a count of links": TRIPS.assign(link_ids=TRIPS["links"], links=LINK_LISTS.map(len)),
    "a count beside a path": TRIPS.assign(path=TRIPS["links"], links=LINK_LISTS.map(len)),
    "stations": UNTIMED.drop(columns="total_s").assign(
        start="Mill", end="Dock", departure_time=START, arrival_time=END
    ),
    "the export's time": UNTIMED.assign(timestamp="2025-01-01 03:00", start_date=START),
    "local, with a Z": UNTIMED.assign(start_date_local=START.dt.strftime("%FT%TZ")),
    "NumPy's floats": TRIPS.assign(links=LINK_LISTS.map(lambda p: str(list(np.array(p, float))))),
    "a repeated row": pd.concat([TRIPS, TRIPS[5:30]]),
    "repeats under new ids": pd.concat([TRIPS, TRIPS[5:30].assign(trip_id=range(500, 525))]),
    "a totals row": with_a_footer("", "", TRIPS["total_s"].sum(), ""),
    "a labelled totals row": with_a_footer("Grand Total", "", TRIPS["total_s"].sum(), 120),
    "a sign-off": with_a_footer("(120 rows)", "", "", ""),
    "a link for each fix": TRIPS.assign(links=listed(LINK_LISTS.map(lambda p: np.repeat(p, 3)))),
    "legs that share a node": TRIPS.drop(columns="links").assign(
        nodes=listed(NODE_LISTS.map(lambda nodes: [*nodes[:2], *nodes[1:]]))
    ),
    "a row for each link, with its times": NO_TOTAL.assign(link_id=LINK_LISTS, end_time=END)
    .drop(columns="links")
    .explode("link_id")
    .assign(end_time=lambda t: t["end_time"].mask(t.index.duplicated("last"), START[0])),
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("name", SAME)
def test_other_exports_give_the_same_trips(name, suffix, tmp_path):
    save = SAME[name].to_csv if suffix == "csv" else SAME[name].to_excel
    save(tmp_path / f"t.{suffix}", index=False)
    assert contents(tmp_path / f"t.{suffix}") == CLEAN
    assert read(tmp_path / f"t.{suffix}").skipped.empty


IN_TOKYO = {"timezone": "Asia/Tokyo"}
OVERLAPPING = listed(NODE_LISTS.map(lambda nodes: [*nodes[:2], *nodes[:2], *nodes]))
UNCLEAR = {
    "Unix seconds": (TRIPS.assign(start_time=IN_UTC.dt.as_unit("s").astype(int)), IN_TOKYO),
    "Unix milliseconds": (TRIPS.assign(start_time=IN_UTC.dt.as_unit("ms").astype(int)), IN_TOKYO),
    "Z": (TRIPS.assign(start_time=IN_UTC.dt.strftime("%FT%TZ")), IN_TOKYO),
    "typed UTC": (TRIPS.assign(start_time=IN_UTC.dt.tz_localize("UTC")), IN_TOKYO),
    "UTC by name": (UNTIMED.assign(**{"Start time (UTC)": IN_UTC}), IN_TOKYO),
    "a bare duration": (
        TRIPS.rename(columns={"total_s": "duration"}),
        {"columns": {"total_s": "duration"}},
    ),
    "minutes as seconds": (
        TRIPS.assign(total_s=TRIPS["total_s"] / 60),
        {"columns": {"total_min": "total_s"}},
    ),
    "seconds as minutes": (
        TRIPS.rename(columns={"total_s": "total_min"}),
        {"columns": {"total_s": "total_min"}},
    ),
    "milliseconds as seconds": (
        TRIPS.assign(total_s=TRIPS["total_s"] * 1000),
        {"columns": {"total_ms": "total_s"}},
    ),
    "overlapping legs": (
        TRIPS.drop(columns="links").assign(nodes=OVERLAPPING),
        {"repeats": "merge"},
    ),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_the_message_names_the_option_that_settles_it(name):
    table, spelling = UNCLEAR[name]
    ((field, value),) = spelling.items()
    option = f"--{field}"
    if field == "columns":
        option = "--column {}={}".format(*next(iter(value.items())))
    with pytest.raises(InputError, match=option):
        roads.fit(NETWORK, table)
    assert contents(table, **spelling) == CLEAN


def test_each_part_has_its_own_names_units_and_clock(tmp_path):
    later = NO_TOTAL.drop(columns="start_time").assign(
        start_utc=IN_UTC, minutes=TRIPS["total_s"] / 60
    )
    unix = UNCLEAR["Unix seconds"][0]
    assert contents([TRIPS[:40], later[40:80], unix[80:]], **IN_TOKYO) == CLEAN
    with pd.ExcelWriter(book := tmp_path / "all.xlsx") as sheets:
        TOWN.links.rename(columns={"link_id": "id"}).to_excel(sheets, sheet_name="links")
        TRIPS[:60].assign(id=1, start="a", end="b", date="x", seq=0).to_excel(
            sheets, sheet_name="a"
        )
        UNTIMED[60:].to_excel(sheets, sheet_name="b")
        TRIPS.drop(columns="links").to_excel(sheets, sheet_name="summary")
    reading = read(book, roads.read_network(book))
    assert (reading.network.links, len(reading.trips)) == (NETWORK.links, 120)
    assert any("sheet 'b' has no start times" in note for note in reading.notes)


def test_a_name_for_the_links_ids_leaves_the_trips_paths_alone():
    assert contents(TRIPS.assign(fid=7), columns={"link_id": "fid"}) == CLEAN
    with pytest.raises(InputError, match="no column 'Reff'"):
        links = TOWN.links.rename(columns={"link_id": "Ref"})
        roads.read_network(links, spelling=roads.Spelling(columns={"link_id": "Reff"}))


def test_arrow_s_floats_and_r_s_gaps(tmp_path):
    floats = pa.array(LINK_LISTS.map(lambda ids: list(map(float, ids))), pa.list_view(pa.float64()))
    parquet.write_table(pa.table(TRIPS).set_column(3, "links", floats), tmp_path / "t.parquet")
    assert contents(tmp_path / "t.parquet") == CLEAN
    rows = TRIPS.assign(link_id=LINK_LISTS).explode("link_id").drop(columns="links").astype(str)
    rows.loc[rows.index.duplicated("last"), ["start_time", "total_s"]] = "NA"
    assert contents(rows) == CLEAN


def test_what_was_used_and_ignored_is_said(caplog):
    table = TRIPS.rename(columns={"start_time": "started_at"}).assign(fare=1, Abfahrt="x")
    read(table)
    assert "started_at as start_time, total_s, links; ignored fare, Abfahrt" in caplog.text
    caplog.clear()
    assert read(TRIPS).columns == ("the data frame: used trip_id, start_time, total_s, links",)
    assert not caplog.text
    assert contents(TRIPS, columns={"start_time": ""}) == contents(UNTIMED)
    with pytest.raises(InputError, match=r"no column 'totl_s'.*total_s"):
        read(TRIPS, columns={"totl_s": "x"})


def test_dates_are_never_taken_for_midnight(tmp_path):
    dated = TRIPS.assign(start_time=START.dt.date)
    dated.to_csv(tmp_path / "t.csv")
    dated.to_excel(tmp_path / "t.xlsx")
    for source in (
        tmp_path / "t.csv",
        tmp_path / "t.xlsx",
        TRIPS.assign(start_time=START.dt.floor("D")),
    ):
        with pytest.raises(InputError, match=r"not a date with a time.*--column start_time="):
            read(source)
    dated.to_parquet(tmp_path / "t.parquet")
    assert contents(tmp_path / "t.parquet") == contents(UNTIMED)
    assert "no dates with times of day" in read(tmp_path / "t.parquet").notes[0]


def test_one_bad_date_or_end_costs_its_row():
    table = NO_TOTAL.assign(end_time=END.mask(END.index == 7, START[7]))
    table.loc[3, "start_time"] = "2024-02-30T08:00"
    assert read(table).skipped["reason"].to_dict() == {3: "impossible start", 7: "impossible total"}


@pytest.mark.parametrize(
    ("start", "end", "zone"),
    [
        ("2024-03-31 00:58", "2024-03-31 02:01", "Europe/Lisbon"),
        ("2024-10-27 01:58+01:00", "2024-10-27 01:01+00:00", None),
        ("2024-05-06 23:58", datetime.time(0, 1), None),
    ],
)
def test_a_trip_may_pass_midnight_or_a_change_of_the_clocks(start, end, zone):
    table = pd.DataFrame({"start_time": [start], "end_time": [end], "links": "0"})
    assert read(table, timezone=zone).trips.totals.tolist() == [180]


def test_a_gap_in_a_list_breaks_the_path(tmp_path):
    network = roads.read_network(pd.DataFrame({"link_id": [1, 2, 2**60 + 1]}))
    lists = [[1, None, 2], [], None, [2**60 + 1, 2]]
    parquet.write_table(pa.table({"total_s": [5] * 4, "links": lists}), tmp_path / "t.parquet")
    frames = [
        pd.DataFrame({"total_s": 5, "links": cells})
        for cells in (
            lists,
            ["{1,NULL,2}", "{}", "", f"{{{2**60 + 1},2}}"],
            ["1;;2", "", "", f"{2**60 + 1};2;"],
        )
    ]
    for source in (tmp_path / "t.parquet", *frames):
        reading = read([source, frames[0][:0]], network)
        assert reading.skipped["reason"].tolist() == ["broken path", "empty path", "empty path"]
        assert reading.trips.paths.columns.tolist() == [2, 1]


def test_ids_may_start_again_in_each_part_and_a_trip_may_span_two():
    halves = [TRIPS[:60], TRIPS[60:].assign(trip_id=TRIPS["trip_id"][:60].to_numpy())]
    assert contents(halves) == CLEAN
    rows = [
        h.assign(link_id=h["links"].str.split()).explode("link_id").drop(columns="links")
        for h in halves
    ]
    assert contents(rows) == CLEAN
    whole = TRIPS.assign(link_id=LINK_LISTS).explode("link_id").drop(columns="links")
    assert contents([whole[:2], whole[2:]]) == CLEAN


def test_copies_are_told_from_chance():
    once = TOWN.trips[["total_s", "links"]]
    assert contents(pd.concat([once, once])) == contents(once)
    rng = np.random.default_rng(0)
    for start in ("2024-04-01T08:00", ""):  # a busy minute, or no start times; whole seconds
        links = rng.integers(80, size=2000).astype(str)
        busy = pd.DataFrame(
            {"start_time": start, "total_s": rng.integers(15, 25, 2000), "links": links}
        )
        assert len(read(busy).trips) == 2000


def test_repeats_that_may_be_real_are_kept_or_asked_about():
    no_nodes = roads.read_network(TOWN.links[["link_id", "length_m"]])
    with pytest.raises(InputError, match="--repeats merge"):
        read(SAME["a link for each fix"], no_nodes)
    assert contents(SAME["a link for each fix"], no_nodes, repeats="merge") == CLEAN
    tripled = read(SAME["a link for each fix"], no_nodes, repeats="keep").trips
    assert len(tripled.paths.columns) == 3 * len(CLEAN[1])

    rng, onward = np.random.default_rng(0), TOWN.links.groupby("from")["to"].agg(list)
    walks = [["12"] for _ in range(100)]
    for walk in walks * 10:
        walk.append(rng.choice(onward[walk[-1]]))
    wandering = pd.DataFrame({"total_s": rng.uniform(150, 250, 100), "nodes": walks})
    assert len(read(wandering).trips.paths.columns) == 1000


def test_nodes_that_do_not_tell_two_links_apart_are_noted():
    twin = TOWN.links[:1].assign(link_id="twin", length_m=TOWN.links["length_m"][0] - 1)
    network = roads.read_network(pd.concat([TOWN.links, twin]))
    (note,) = read(TRIPS.drop(columns="links").assign(nodes=NODE_LISTS), network).notes
    assert f"{LINK_LISTS.map(lambda links: '0' in links).sum()} trips' nodes do not tell" in note
    assert "'twin'" in note


@pytest.mark.parametrize(
    ("link_m", "kmh", "unit", "fits"),
    [
        (100, 3, "s", True),  # a stroll
        (300, 12, "min", True),  # a bus
        (30_000, 6, "h", True),  # a wagon, with its waits in yards
        (20_000, 280, "min", True),  # a high-speed train
        (900_000, 800, "min", True),
        (200_000, 5e8, "s", True),  # light in a fibre
        (100, 5e4, "ms", True),  # a radio mesh
        (100, 0.8, "s", True),
        (100, 0.7, "s", False),
        (100, 5 * 60, "s", False),  # a walker's minutes
        (300, 12 * 60, "s", False),  # a bus's
        (20_000, 280 * 60, "s", False),
    ],
)
def test_only_absurd_speeds_stop_the_fit(link_m, kmh, unit, fits):
    network = roads.read_network(TOWN.links.assign(length_m=link_m))
    seconds = LINK_LISTS.map(len) * link_m / (kmh / 3.6) * np.linspace(0.9, 1.1, 120)
    size = {"s": 1, "ms": 1e-3, "min": 60, "h": 3600}[unit]
    table = NO_TOTAL.assign(**{f"total_{unit}": seconds / size})
    if not fits:
        with pytest.raises(InputError, match=r"(?s)km/h.*--trust-units"):
            read(table, network)
    assert len(read(table, network, trust_units=not fits).trips) == 120


def test_lengths_in_km_are_a_likely_cause_and_coordinates_stand_in_for_lengths():
    with pytest.raises(InputError, match="--column length_km="):
        read(TRIPS, roads.read_network(TOWN.links.assign(length_m=TOWN.links["length_m"] / 1000)))
    with pytest.raises(InputError, match="--column total_min=total_s"):
        network = roads.read_network(TOWN.links.drop(columns="length_m"), TOWN.nodes)
        read(UNCLEAR["minutes as seconds"][0], network)


def test_one_file_in_another_unit_is_named(model, held_out, tmp_path):
    in_minutes = held_out[:20].assign(total_s=held_out["total_s"] / 60)
    in_minutes.to_csv(tmp_path / "march.csv")
    with pytest.raises(InputError, match=r"(?s)march.csv: .* is usual.*--column total_min="):
        read([held_out[20:200], tmp_path / "march.csv"], model.network)
    with pytest.raises(InputError, match="--column total_min="):
        roads.update(model, in_minutes)


def test_an_update_refuses_old_trips_under_new_ids(model, town):
    with pytest.raises(InputError, match="3 of these trips are duplicates"):
        roads.update(model, town.trips[597:610].assign(trip_id=[f"new{k}" for k in range(13)]))


def test_a_model_with_no_clock_needs_no_zone_to_predict():
    model, unix = roads.fit(NETWORK, UNTIMED, effort=1e-3), UNCLEAR["Unix seconds"][0]
    pd.testing.assert_frame_equal(roads.predict(model, unix), roads.predict(model, UNTIMED))
