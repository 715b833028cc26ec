import numpy as np
import pytest
from playwright.sync_api import expect
from support import run_tadoru

from tadoru import roads
from tadoru.report.network_map import write_map
from tadoru.roads.answers.hours import hourly_times

ODD_ID = "</script><img/src=x/onerror=alert(1)>\"'&amp;辿る"


@pytest.fixture(scope="module")
def town():
    town = roads.generate_town(5, 500)
    town.links.loc[0, "link_id"] = ODD_ID
    town.trips["links"] = town.trips["links"].str.replace(r"\b0\b", ODD_ID, regex=True)
    return town


@pytest.fixture(scope="module")
def model(town):
    return roads.fit(roads.read_network(town.links, town.nodes), town.trips[:400], effort=0.3)


def details(page):
    names, texts = (page.locator(f"#details {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(names, texts, strict=True))


def test_hours_agree_with_the_links_at_that_time(model):
    hours = hourly_times(model, 0.9)
    for hour in (6, 8, 17):
        exact = roads.link_times(model, at=f"{hour}:30")["estimate"]
        shown = hours.scales[hour] * hours.times[hours.periods[hour], 0]
        np.testing.assert_allclose(shown, exact, rtol=0.03)


def test_every_control_changes_the_map(town, model, visit, picture, tmp_path):
    roads.save(model, tmp_path / "<b>.model")
    town.trips[400:].to_csv(tmp_path / "test.csv", index=False)
    arguments = "map", "<b>.model", "--trips", "test.csv", "--out", "map.html"
    assert run_tadoru(*arguments, cwd=tmp_path).returncode == 0
    page = visit(tmp_path / "map.html")
    expect(page.locator("h1")).to_have_text("<b>.model")
    coverage = roads.evaluate(model, town.trips[400:]).scores["coverage"].iloc[0]
    expect(page.locator("#scores")).to_contain_text(f"{coverage:.1%}")
    expect(page.locator("#diagnostics")).to_contain_text("link times")

    def drag():
        page.hover("#atlas")
        page.mouse.down()
        page.hover("#atlas", position={"x": 300, "y": 200})
        page.mouse.up()

    seen = {picture(page, "#atlas")}
    for act in (
        *(lambda m=m: page.select_option("#measure", m) for m in ("trips", "uncertainty", "time")),
        lambda: page.fill("#hour", "17"),
        lambda: page.select_option("#day", "weekend"),
        lambda: page.click("#theme"),
        lambda: page.click("#closer"),
        drag,
        lambda: page.mouse.wheel(0, 300),
    ):
        act()
        page.wait_for_timeout(200)  # for the map to come to rest
        now = picture(page, "#atlas")
        assert now not in seen
        seen.add(now)
    expect(page.locator("#details")).to_be_hidden()  # a drag is no click

    page.select_option("#day", "any")
    page.fill("#search", "辿る")
    page.click("#links tbody tr")
    shown, row = details(page), roads.link_times(model).iloc[0]
    assert (shown["Link"], int(shown["Trips"])) == (ODD_ID, row["trips"])
    assert float(shown["Time, s"]) == pytest.approx(row["estimate"], rel=0.006)
    page.click("#atlas")  # the link is now in the middle, beside its reverse
    assert set(details(page)["Nodes"].split(" → ")) == {"0", "5"}


def test_a_route_is_drawn(model, visit, picture, tmp_path):
    roads.save(model, tmp_path / "model")
    pictures = set()
    for end in ("24", "20", "0"):
        arguments = "route", "model", "0", end, "--depart", "17:10", "--map", f"{end}.html"
        said = run_tadoru(*arguments, cwd=tmp_path).stdout
        page = visit(tmp_path / f"{end}.html")
        expect(page.locator("#route")).to_contain_text(said.splitlines()[0])
        expect(page.locator("#clock")).to_have_text("17:30")
        pictures.add(picture(page, "#atlas"))
    assert len(pictures) == 3


def test_ids_and_totals_alone_give_tables_and_charts(town, visit, tmp_path):
    bare = roads.fit(town.links[["link_id"]], town.trips.drop(columns="start_time"), effort=0.1)
    write_map(tmp_path / "bare.html", bare)
    page = visit(tmp_path / "bare.html")
    expect(page.locator("#atlas, #hour")).to_have_count(0)
    page.check("#unseen")
    page.select_option("#order", "time")
    expect(page.locator("#links tbody tr")).to_have_count(len(town.links))
    page.click("#links tbody tr")
    table = roads.link_times(bare)
    assert details(page)["Link"] == table["link_id"][table["estimate"].idxmax()]
