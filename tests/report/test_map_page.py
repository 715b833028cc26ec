import base64
import io
import re
import zlib
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from report.browser import PHONE
from selenium.webdriver import Keys

from tadoru import roads
from tadoru.cli.main import tadoru
from tadoru.errors import InputError
from tadoru.report import network_map
from tadoru.report.network_map import write_map
from tadoru.roads.answers import hours

ODD_ID = "</script><img/src=x/onerror=alert(1)>\"'&amp;辿る"
ODD_STREET = "São <b>João</b> & Co"
LONG_ID = "42438809-3785451341-42425246"
ROUTE_COLOUR, CHANGED_COLOUR, NO_LENGTH_COLOUR = (213, 94, 0), (212, 20, 140), (89, 98, 109)
FITTED = 400
CLOSE = 0.008  # three digits, of times that are kept to a quarter of a per cent


@pytest.fixture(scope="session")
def town():
    """Node 0 is in the south-west and 24 in the north-east. No trip starts from 22:00 to 06:00."""
    town = roads.generate_town(5, 500)
    links, trips = town.links, town.trips
    tails, heads = links["from"].astype(int), links["to"].astype(int)
    across = "Row " + (tails % 5).astype(str)
    links["name"] = across.where(tails % 5 == heads % 5, "Column " + (tails // 5).astype(str))
    links["name"] = links["name"].replace("Row 3", ODD_STREET)
    links.loc[1, "length_m"] = 0.0
    links.loc[6, "length_m"] = 2.0
    (x, y), (u, v) = town.nodes.loc[[20, 21], ["lon", "lat"]].to_numpy()
    bend = f"LINESTRING ({x} {y}, {x + 0.001} {y}, {u + 0.001} {v}, {u} {v})"
    more = pd.DataFrame(
        [
            ("twin", "7", "12", 400.0, None),
            ("loop", "4", "4", 120.0, None),
            (LONG_ID, "20", "21", 300.0, bend),
        ],
        columns=["link_id", "from", "to", "length_m", "geometry"],
    )
    links.loc[0, "link_id"] = ODD_ID
    trips["links"] = trips["links"].str.replace(r"\b0\b", ODD_ID, regex=True)
    trips["trip_id"] = "private-" + trips["trip_id"]
    trips["vehicle"] = np.where(trips.index % 3, "car", "truck")
    trips.loc[trips["vehicle"] == "truck", "total_s"] *= 1.5
    return town._replace(links=pd.concat([links, more.assign(name="")], ignore_index=True))


@pytest.fixture(scope="session")
def model(town):
    network = roads.read_network(town.links, town.nodes)
    return roads.fit(network, town.trips[:FITTED], by=["vehicle"], effort=0.3)


@pytest.fixture(scope="session")
def written(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "map.html"
    write_map(path, model)
    return path


@pytest.fixture
def page(browser, written):
    return browser.open(written)


@pytest.fixture
def show(browser, tmp_path):
    def write_and_open(model, **options):
        write_map(tmp_path / "page.html", model, **options)
        return browser.open(tmp_path / "page.html")

    return write_and_open


def run(folder, *arguments):
    with chdir(folder):
        return CliRunner().invoke(tadoru, arguments, catch_exceptions=False)


def details(page):
    return dict(zip(page.texts("#details dt"), page.texts("#details dd"), strict=True))


def table(page):
    names = page.texts("#links th")
    return pd.DataFrame(np.reshape(page.texts("#links td"), (-1, len(names))), columns=names)


def figures(text):
    return [float(one.replace(",", "")) for one in re.findall(r"[0-9][0-9.,]*", text)]


def seconds_in(text):
    return [
        60 * int(m or 0) + float(s) for m, s in re.findall(r"(?:(\d+) min )?([\d.]+) s\b", text)
    ]


def assert_lists(page, expected, tolerance=CLOSE):
    shown = table(page)
    times = [figures(text) for text in shown["Time, s"] + " " + shown["90% interval"]]
    rows = expected.set_index("link_id").loc[shown["Link"], ["estimate", "low", "high"]]
    assert len(shown) > 50
    np.testing.assert_allclose(times, rows, rtol=tolerance)


def find(page, text):
    page.type("#search", text, Keys.ENTER)


def test_every_control_changes_the_map(page):
    def drag():
        page.towards("#atlas").click_and_hold().move_by_offset(40, 30).release().perform()
        page.rest()

    def scroll():
        wheel = "new WheelEvent('wheel', {deltaY: 300, clientX: 300, clientY: 300})"
        page.run(f"arguments[0].dispatchEvent({wheel})", page.find("#atlas"))
        page.rest()

    seen = {page.picture("#atlas")}
    for act in (
        *(lambda m=m: page.choose("#measure", m) for m in ("trips", "uncertainty", "time")),
        lambda: page.slide("#hour", 17),
        lambda: page.choose("#day", "saturday"),
        lambda: page.click("#daily"),
        lambda: page.click("#unseen"),
        lambda: page.click("#theme"),
        lambda: page.click("#closer"),
        drag,
        scroll,
    ):
        act()
        now = page.picture("#atlas")
        assert now not in seen
        seen.add(now)
    assert not details(page)  # a drag is no click


def test_times_and_intervals_are_those_of_the_links_at_that_hour(model, page):
    assert_lists(page, roads.link_times(model))
    for hour in (0, 7, 8, 17):
        page.slide("#hour", hour)
        assert_lists(page, roads.link_times(model, at=f"{hour}:30"))


def test_saturday_and_sunday_each_have_their_own_hours(town, model, page):
    starts = pd.to_datetime(town.trips["start_time"][:FITTED])
    for day, number, date in (("saturday", 5, "2030-01-05"), ("sunday", 6, "2030-01-06")):
        hour = starts[starts.dt.day_of_week == number].dt.hour.value_counts()
        page.choose("#day", day)
        page.slide("#hour", int(hour.idxmax()))
        assert page.text("#evidence") == f"{hour.max()} trips in this hour"
        assert f"{hour.idxmax():02}:30 on a {day.title()}" in page.text("#listed")
        then = roads.link_times(model, at=f"{date}T{hour.idxmax():02}:30").set_index("link_id")
        shown = table(page)
        ratios = shown["Time, s"].astype(float).to_numpy() / then["estimate"][shown["Link"]]
        np.testing.assert_allclose(ratios, 1, atol=0.03)


def test_an_hour_with_no_trips_does_not_look_measured(page):
    def vividness():
        png = base64.b64decode(page.picture("#atlas").partition(",")[2])
        pixels = imread(io.BytesIO(png))
        return np.ptp(pixels[pixels[..., 3] == 1][:, :3], axis=1).max()

    page.choose("#measure", "trips")
    page.slide("#hour", 12)
    assert "trips in this hour" in page.text("#evidence")
    measured = vividness()
    page.slide("#hour", 3)
    assert "No trips in this hour" in page.text("#evidence.caution")
    assert vividness() < measured / 2
    assert page.text("#guess-key") == "no trips"


@pytest.mark.slow
def test_a_large_network_marks_the_hours_that_it_blends(model, show, monkeypatch):
    monkeypatch.setattr(hours, "_MOST_LINK_SLOTS", 1)
    is_exact = hours.hourly_times(model, model.conditions(None), 0.9).is_exact[:24]
    page = show(model)
    for hour in (is_exact.argmax(), 17 + is_exact[17:].argmin()):
        page.slide("#hour", int(hour))
        assert ("≈" in page.text("#links td")) != is_exact[hour]
        expected = roads.link_times(model, at=f"{hour}:30").set_index("link_id")["estimate"]
        shown = table(page)
        times = figures(" ".join(shown["Time, s"]))
        np.testing.assert_allclose(
            times, expected[shown["Link"]], CLOSE if is_exact[hour] else 0.05
        )


@pytest.mark.slow
def test_the_scale_reaches_a_motorway_at_every_hour_and_marks_what_it_leaves_out(town, show):
    links = town.links.drop(columns="geometry")
    fastest = roads.link_times(roads.fit(links, town.trips[:50], effort=0.01))["trips"].idxmax()
    links.loc[fastest, ["length_m", "class"]] = 500.0, "motorway"
    model = roads.fit(roads.read_network(links, town.nodes), town.trips, effort=0.1)
    page, speeds = show(model), roads.link_times(model, at="12:30")["speed_kmh"]
    assert speeds[fastest] > 2 * speeds.drop(fastest).max()
    ticks = page.texts("#legend span")
    assert figures(ticks[-1])[0] > 0.95 * speeds[fastest]
    assert ticks[0].startswith("≤")  # the stub
    page.slide("#hour", 8)
    assert figures(page.text("#legend")) == figures(" ".join(ticks))


def test_a_route_has_ends_a_direction_and_streets(model, show):
    route = roads.route(model, "0", "24")
    page = show(model, route=route)
    (start_x, start_y), (end_x, end_y) = map(page.written("atlas").get, "AB")
    assert (start_x < end_x, start_y > end_y) == (True, True)
    assert page.pixels("#atlas", ROUTE_COLOUR)
    streets = roads.link_times(model).set_index("link_id")["name"][route.links]
    streets = streets[streets != streets.shift()].tolist()
    assert page.texts("#legs span:first-child") == streets
    assert page.texts("#origin, #destination") == [streets[0], streets[-1]]
    page.click("#legs button")
    assert page.text("#details-title") == streets[0]


def test_a_route_runs_the_right_way_along_two_way_links(show):
    nodes = pd.DataFrame({"node_id": list("abc"), "lon": [0, 0.001, 0.002], "lat": 0.0})
    links = pd.DataFrame({"link_id": ["ab", "bc"], "from": ["a", "b"], "to": ["b", "c"]})
    trips = pd.DataFrame({"trip_id": range(20), "total_s": np.arange(30, 50), "links": "ab bc"})
    model = roads.fit(roads.read_network(links.assign(directed=False), nodes), trips, effort=0.01)
    page = show(model, route=roads.route(model, "c", "a"))
    (start, level), (end, _) = map(page.written("atlas").get, "AB")
    assert start - end > 200
    # The first arrow is white on the route, and is broad at its back: the side nearest the start.
    white = np.array(page.pixels("#atlas", (255, 255, 255)))
    arrow = white[(abs(white[:, 0] - (start - 28)) < 9) & (abs(white[:, 1] + 0.5 - level) < 4)]
    assert abs(arrow[:, 1] + 0.5 - level)[arrow[:, 0] > start - 28].max() > 2
    assert abs(arrow[:, 1] + 0.5 - level)[arrow[:, 0] < start - 30].max() < 2


def test_the_eta_names_its_departure_and_follows_the_hour_and_the_group(model, browser, tmp_path):
    def assert_eta(start):
        trip = {"trip_id": ["1"], "links": " ".join(route.links), "vehicle": "truck"}
        expected = roads.predict(model, pd.DataFrame(trip | {"start_time": start})).iloc[0]
        shown = seconds_in(page.text("#eta, #eta-interval"))
        np.testing.assert_allclose(shown, expected[["estimate", "low", "high"]].tolist(), rtol=0.04)

    roads.save(model, tmp_path / "model")
    options = "--depart", "2024-04-09T17:10", "--by", "truck", "--map", "route.html"
    said = run(tmp_path, "route", "model", "0", "24", *options).stdout
    route = roads.route(model, "0", "24", depart="2024-04-09T17:10", by="truck")
    page = browser.open(tmp_path / "route.html")
    assert seconds_in(page.text("#eta")) == figures(said)[:1]
    assert page.text("#departure") == "leaving at 17:10 on Tue 9 Apr 2024"
    assert "vehicle = truck" in page.text("header")
    assert_lists(page, roads.link_times(model, at="2024-04-09T17:10", by="truck"))

    page.slide("#hour", 12)
    assert page.text("#departure") == "leaving at 12:30 on a weekday"
    assert "chosen for 17:10" in page.text("#route-choice")
    assert_eta("2030-01-01T12:30")
    assert_lists(page, roads.link_times(model, at="12:30", by="truck"))
    page.choose("#day", "asked")
    assert (page.value("#hour"), page.text("#clock")) == ("17", "17:10")
    assert_eta("2024-04-09T17:10")


def test_a_route_of_no_links_is_shown_and_one_from_elsewhere_refused(model, show, tmp_path):
    route = roads.route(model, "3", "3")
    assert show(model, route=route).text("#eta") == "0 s"
    with pytest.raises(InputError, match="not on the model's network"):
        write_map(tmp_path / "other.html", model, route=replace(route, links=["elsewhere"]))


def test_each_of_two_parallel_links_can_be_clicked(town, page):
    straight = town.links.query("`from` == '7' and to == '12'")["link_id"].iloc[0]
    find(page, "twin")
    assert details(page)["Parallel"] == straight
    clicked = set()
    for y in range(-24, 25, 8):
        page.click("#atlas", 0, y)
        clicked.add(details(page).get("Link"))
    assert {"twin", straight} <= clicked


def test_clicking_again_gives_the_next_link_there(page):
    find(page, ODD_ID)
    clicked = []
    for _ in range(3):
        page.click("#atlas")
        clicked.append(details(page)["Nodes"])
    assert {*clicked[:2]} == {"0 → 5", "5 → 0"}
    assert clicked[2] == clicked[0]


@pytest.mark.parametrize(("link", "x"), [("loop", 33), (LONG_ID, 58)])
def test_loops_and_bends_are_drawn_away_from_their_nodes(page, link, x):
    find(page, link)
    page.press(Keys.ESCAPE)
    page.click("#atlas", x, 0)
    assert details(page)["Link"] == link


@pytest.mark.slow
def test_shapes_are_drawn_without_nodes(town, show):
    links = town.links[["link_id", "geometry"]]
    page = show(roads.fit(links, town.trips[:50], effort=0.01))
    page.type("#atlas", Keys.ENTER)
    assert details(page)["Link"] == LONG_ID


def test_a_used_link_with_no_length_has_a_key_of_its_own(page):
    find(page, "1")
    assert int(details(page)["Trips"]) > 0
    page.press(Keys.ESCAPE)
    assert page.text("#unmeasured-key") == "used, but has no length"
    assert len(page.pixels("#atlas", NO_LENGTH_COLOUR)) > 100
    page.choose("#measure", "time")
    assert not page.text("#unmeasured-key")


def test_search_finds_streets_links_and_nodes(town, page):
    assert page.box("#search")["bottom"] < page.box("#atlas")["top"]
    assert ODD_STREET in page.written("atlas")
    find(page, "sao <b>joao")
    assert page.text("#details-title") == ODD_STREET
    on_it = town.links["link_id"][town.links["name"] == ODD_STREET]
    assert {*table(page)["Link"]} == {*on_it}
    assert {*table(page)["Street"]} == {ODD_STREET}

    find(page, "辿る")
    assert (details(page)["Link"], page.text("#details-title")) == (ODD_ID, "Row 0")
    page.type("#search", "12", Keys.DOWN, Keys.ENTER)
    assert page.text("#details-title") == "Node 12"
    page.type("#search", "column 4")
    page.click("#suggestions li")
    assert page.text("#details-title") == "Column 4"
    find(page, "nowhere")
    assert page.text("#suggestions") == "Nothing found"


def test_slowest_first_leads_with_real_roads(model, page):
    links = roads.link_times(model).set_index("link_id").query("speed_kmh > 0")
    assert links["speed_kmh"].idxmin() == "6"  # the stub
    page.choose("#order", "speed")
    sound = links.drop("6").query("trips >= 10")
    assert table(page)["Link"][:5].tolist() == sound["speed_kmh"].nsmallest(5).index.tolist()
    assert "6" in table(page)["Link"][len(sound) :].tolist()


def test_keys_pick_a_road_and_close_its_details(page):
    page.type("#atlas", Keys.ENTER)
    first = details(page)["Nodes"]
    page.press("+", Keys.LEFT * 4, Keys.ENTER)
    assert details(page)["Nodes"] != first
    page.press(Keys.ESCAPE)
    assert not details(page)
    page.press("/", "twin", Keys.ENTER)
    assert details(page)["Link"] == "twin"
    page.type("#close", Keys.ENTER)
    assert not details(page)
    assert page.driver.switch_to.active_element == page.find("#atlas")
    page.type("#links button", Keys.ENTER)
    assert details(page)["Link"] == "twin"


def test_on_a_phone_nothing_is_hidden_or_squeezed(browser, written):
    page = browser.open(written, PHONE)
    heights = "return [...document.querySelectorAll('#links tr')].map((row) => row.offsetHeight)"
    assert max(page.run(heights)) < 40  # one line each
    find(page, LONG_ID)
    atlas, panel = page.box("#atlas"), page.box("#details")
    assert 0 <= atlas["top"] < atlas["bottom"] <= panel["top"] < panel["bottom"] <= PHONE[1] + 1
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]


def test_after_back_the_controls_and_the_picture_start_afresh_together(page, tmp_path):
    def state():
        controls = [page.value(control) for control in ("#measure", "#day", "#hour", "#search")]
        return controls, page.text("#clock, #listed"), page.picture("#atlas")

    fresh = state()
    page.choose("#measure", "time")
    page.type("#hour", Keys.RIGHT * 4)
    page.type("#search", "Row")
    page.leave_and_go_back(tmp_path)
    assert state() == fresh


def test_a_hidden_frame_is_drawn_when_it_is_shown(browser, written):
    page = browser.open_in_hidden_frame(written)
    assert len(page.pixels("#atlas", NO_LENGTH_COLOUR)) > 100


def test_changes_are_on_the_map_in_a_list_and_in_the_details(model, page, show, monkeypatch):
    assert not page.pixels("#atlas", CHANGED_COLOUR)
    rows = {"link_id": [ODD_ID, "7", "12"], "group": [1, 2, 2], "before": [34.0, 10, 20]}
    rows |= {"after": [101.0, 30, 40], "probability": [0.999, 0.8, 0.8]}
    found = pd.DataFrame(rows).assign(since=pd.Timestamp("2024-04-15"))
    monkeypatch.setattr(network_map, "changes", lambda model: found)
    page = show(model)
    assert page.pixels("#atlas", CHANGED_COLOUR)
    one, two = page.texts("#changes li")
    assert one.split("\n") == ["Row 0", "34 → 101 s since 2024-04-15 · over 99% likely"]
    assert two.startswith("At least one of 2 links: Row 2\nTogether 30 → 70 s since")
    page.click("#changes li + li button")
    assert "12: 20 → 40 s" in details(page)["Changed"]
    find(page, "7")
    assert [details(page)[name] for name in ("Changed", "Probability", "Same group")] == [
        "10 → 30 s since 2024-04-15, as its share",
        "80%, for the group",
        "12",
    ]


@pytest.mark.slow
def test_a_change_that_a_fit_finds_is_listed(show):
    town = roads.generate_town(5, 600)
    paths = town.trips["links"].str.split()
    busiest = paths.explode().mode()[0]
    is_later = town.trips["start_time"] >= "2024-04-15"
    town.trips.loc[is_later & paths.map(lambda path: busiest in path), "total_s"] += 70
    page = show(roads.fit(roads.read_network(town.links, town.nodes), town.trips, effort=0.3))
    page.click("#changes button")
    before, after = figures(details(page)["Changed"])[:2]
    assert (details(page)["Link"], after - before) == (busiest, pytest.approx(70, abs=10))


def test_trips_that_were_fitted_or_skipped_are_owned_up_to(town, model, browser, show, tmp_path):
    new = roads.evaluate(model, town.trips[FITTED:])
    page = show(model, evaluation=new)
    assert "on 100 test trips" in page.text("#accuracy")
    assert f"{new.scores['coverage'].iloc[0]:.1%}" in page.text("#scores")
    assert not page.texts("#accuracy .caution")

    trips = town.trips[FITTED - 30 :].copy()
    trips.loc[trips.index[-3:], "links"] = "nowhere"
    trips.to_csv(tmp_path / "mixed.csv", index=False)
    roads.save(model, tmp_path / "<b>.model")
    arguments = "map", "<b>.model", "--trips", "mixed.csv", "--at", "08:30", "--out", "map.html"
    assert run(tmp_path, *arguments).exit_code == 0
    page = browser.open(tmp_path / "map.html")
    assert (page.text("h1"), page.text("#clock")) == ("<b>.model", "08:30")
    assert "on 127 trips" in page.text("#accuracy h2")
    assert "fitted to 30 of these trips" in page.text("#accuracy .caution")
    assert "3 more could not be used: 3 unknown link." in page.text("#accuracy")


def test_fitted_trips_are_known_under_other_ids_and_as_end_points(town, model):
    fitted = town.trips[:60]
    assert roads.evaluate(model, fitted.assign(trip_id=range(60))).learnt_from == 60
    ends = town._replace(trips=fitted).end_points().assign(trip_id=range(60))
    assert "The model was fitted to" in str(roads.evaluate(model, ends))


def test_the_verdict_stands_beside_what_it_needs(model, show):
    trips, links = model.posterior.diagnostics
    apart = links._replace(r_hat=np.full_like(links.r_hat, 2.1))
    page = show(replace(model, posterior=model.posterior._replace(diagnostics=(trips, apart))))
    assert "Do the chains agree? No" in page.text("#diagnostics")
    assert "2.10" in page.texts("#diagnostics .caution")
    assert "under 1.33" in page.texts("#diagnostics td")
    assert "do not agree" in page.text("[role=alert]")


def test_ids_and_totals_alone_give_tables_and_charts(town, show):
    bare = roads.fit(town.links[["link_id"]], town.trips.drop(columns="start_time"), effort=0.1)
    page = show(bare)
    assert not page.texts("#atlas, #hour")
    page.click("#unseen")
    page.choose("#order", "time")
    assert len(table(page)) == len(town.links)
    page.click("#links tbody td + td")
    links = roads.link_times(bare).query("trips >= 10")
    assert details(page)["Link"] == links["link_id"][links["estimate"].idxmax()]


def test_the_page_holds_no_trip(town, model, tmp_path):
    write_map(tmp_path / "map.html", model, evaluation=roads.evaluate(model, town.trips))
    text = (tmp_path / "map.html").read_text(encoding="utf-8")
    for packed in re.findall(r'"base64":"([^"]*)"', text):
        text += zlib.decompress(base64.b64decode(packed)).decode("latin-1")
    assert LONG_ID in text
    assert "private-" not in text


def test_a_bad_time_or_group_is_refused(model, tmp_path):
    for option, value in (("at", "teatime"), ("by", "tram")):
        with pytest.raises(InputError, match=value):
            write_map(tmp_path / "map.html", model, **{option: value})
