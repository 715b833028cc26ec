"""The files for OSRM, in the real OSRM with its stock profiles."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import count, pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from roads_osm import FINE, Osrm, Ours

from tadoru import roads
from tadoru.arrays import Rows
from tadoru.cli.main import tadoru
from tadoru.demo import write_templates
from tadoru.errors import InputError
from tadoru.roads.answers.exports.calibration import calibration
from tadoru.roads.answers.exports.costs import mean_seconds
from tadoru.roads.network.movements import Movements

OSRM_HOME = Path(pytest.importorskip("osrm").__file__).parent

SIDE, BLOCK = 6, 0.002  # degrees
SIGNAL = "highway=traffic_signals"
PLAIN, NEW_LIMIT = "plain", "new limit"
# What is half way along each block, in turn.
BLOCKS = [
    PLAIN,
    SIGNAL,
    f"{SIGNAL} traffic_signals:direction=forward",
    PLAIN,
    "highway=stop direction=backward",
    NEW_LIMIT,
    "highway=give_way",
    PLAIN,
    "highway=stop",
    f"{NEW_LIMIT}:{SIGNAL}",
    "highway=crossing crossing=traffic_signals",
]
LOCAL, GATED = (14, 15), (20, 26)  # blocks, by their junctions
WITHIN_S = 0.7  # a route has a dozen links and turns, each rounded to 0.1 s


def junction(east, north):
    return 1 + SIDE * east + north


def write_town(path, *, bypass=False, blocks=BLOCKS):
    """A grid with signals on some junctions. The bypass joins two corners, the long way round."""
    nodes, ways, new_id = {}, [], count(1000)
    for east, north in product(range(SIDE), repeat=2):
        nodes[junction(east, north)] = (east, north, SIGNAL * ((east + north) % 3 == 0))
    grid = np.arange(1, SIDE**2 + 1).reshape(SIDE, SIDE).tolist()
    pairs = [pair for line in (*grid, *zip(*grid, strict=True)) for pair in pairwise(line)]
    for number, (a, b) in enumerate(pairs):
        kind = "barrier=gate" if (a, b) == GATED else blocks[number % len(blocks)]
        tags, line = "highway=residential" + " access=destination" * ((a, b) == LOCAL), [a, b]
        if kind != PLAIN:
            marks = {0.3: "", 0.3001: "", 0.5: kind.removeprefix(NEW_LIMIT).strip(":"), 0.8: ""}
            for share, mark in marks.items():
                line.insert(-1, node := next(new_id))
                nodes[node] = (
                    *np.average([nodes[a][:2], nodes[b][:2]], 0, [1 - share, share]),
                    mark,
                )
        if kind.startswith(NEW_LIMIT):
            ways += [(line[:4], tags), (line[3:], f"{tags} maxspeed=20")]
        else:
            ways.append((line, tags))
    if bypass:
        nodes |= {900: (-3, 0, ""), 901: (-3, SIDE - 1, "")}
        ways.append(([junction(0, 0), 900, 901, junction(0, SIDE - 1)], "highway=residential"))

    def tagged(tags):
        return "".join('<tag k="{}" v="{}"/>'.format(*tag.split("=")) for tag in tags.split())

    text = []
    for node, (x, y, tags) in sorted(nodes.items()):
        place = f'lon="{10 + BLOCK * x:.7f}" lat="{45 + BLOCK * y:.7f}"'
        text.append(f'<node id="{node}" {place}>{tagged(tags)}</node>')
    for number, (line, tags) in enumerate(ways, 1):
        refs = "".join(f'<nd ref="{node}"/>' for node in line)
        text.append(f'<way id="{number}">{refs}{tagged(tags)}</way>')
    path.write_text(f'<osm version="0.6">{"".join(text)}</osm>')
    return path


def made_up_trips(network, number=500, wandering=0.15):
    """At a third of free-flow speed, with a delay at each turn, a rush hour, and slow vans."""
    rng, movements = np.random.default_rng(0), Movements(network)
    links = 3 * network.first_guess * rng.lognormal(0, 0.2, network.links)
    turns, rows = rng.uniform(5, 25, len(movements)), []
    while len(rows) < number:
        tastes = links * rng.lognormal(0, wandering, network.links)
        ends = rng.integers(len(network.node_ids), size=(2, 1))
        path = movements.router(tastes, turns, many=False).routes(*ends).columns
        if len(path) > 1:
            hour, kind = rng.integers(7, 12), rng.choice(["car", "van"])
            total = links[path].sum() + turns[movements.numbers(path[:-1], path[1:])].sum()
            total *= (1.6 if hour == 8 else 1) * (1.3 if kind == "van" else 1)
            total *= rng.lognormal(0, 0.05)
            start = f"2024-04-0{rng.integers(1, 6)}T{hour:02}:{rng.integers(60):02}"
            rows.append((len(rows), start, total, " ".join(network.link_ids[path]), kind))
    return pd.DataFrame(rows, columns=["trip_id", "start_time", "total_s", "links", "kind"])


def fitted(extract, mode=None, **options):
    network = roads.read_network(extract, mode=mode)
    return roads.fit(network, made_up_trips(network, **options), by="kind", effort=0.1, workers=1)


@pytest.fixture(scope="module")
def extract(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("town") / "town.osm")


@pytest.fixture(scope="module")
def model(extract):
    return fitted(extract)


@pytest.fixture(scope="module")
def osrm(extract, tmp_path_factory):
    return Osrm(extract, "car", tmp_path_factory.mktemp("osrm"))


def apply(osrm, files):
    said = osrm.apply(files.speeds, files.turns)
    assert "Negative" not in said
    assert "Clamping" not in said


def apply_naively(osrm, model, folder):
    """Each link's speed on its segments, and no more."""
    network, speeds = model.network, roads.link_times(model)["speed_kmh"]
    lines = np.split(network.osm_nodes, network.shapes.offsets[1:-1])
    rows = [(*pair, v) for line, v in zip(lines, speeds, strict=True) for pair in pairwise(line)]
    pd.DataFrame(rows).to_csv(folder / "naive.csv", header=False, index=False)
    osrm.apply(folder / "naive.csv")


def drives(osrm, network, number=60):
    """OSRM's links and seconds, between the middles of plain blocks that end at real junctions."""
    ours, rng = Ours(network), np.random.default_rng(0)
    is_plain = (np.diff(network.shapes.offsets) == 2) & ~network.local_only
    plain = np.flatnonzero(is_plain & (np.bincount(network.ends[0])[network.ends[1]] > 2))
    for _ in range(number):
        ends = rng.choice(plain, 2, replace=False)
        points, bearings = map(np.array, zip(*map(ours.waypoint, ends), strict=True))
        if (found := osrm.route(points, bearings)) and ours.verdict(found[0])[0] == FINE:
            links = ours.links_along(found[0])
            if (links[[0, -1]] == ends).all():  # or else OSRM has put an end on another road
                yield links, osrm.seconds(points, bearings)


def mean_along(model, links, at=None, by=None):
    shares = np.ones(len(links))
    shares[[0, -1]] = 0.5
    path = Rows(np.array([0, len(links)]), links, shares)
    return model.timer.trip_draws(path, model.conditions(at, by)).mean() * model.timer.overhead


def misses(osrm, model, factor=1, **conditions):
    """OSRM's seconds over the model's, along OSRM's own routes."""
    found = [
        s - factor * mean_along(model, k, **conditions) for k, s in drives(osrm, model.network)
    ]
    assert len(found) > 50
    return np.array(found)


def test_osrm_s_time_along_a_route_is_the_model_s(model, osrm, extract, tmp_path):
    apply(osrm, roads.write_osrm(model, tmp_path, extract=extract, calibrate=False))
    assert abs(misses(osrm, model)).max() < WITHIN_S


def test_speeds_alone_count_turns_and_signals_twice(model, extract, tmp_path):
    apply_naively(osrm := Osrm(extract, "car", tmp_path), model, tmp_path)
    assert np.median(misses(osrm, model)) > 10 * WITHIN_S


def test_with_no_extract_only_a_few_seconds_at_signs_are_left_over(model, osrm, tmp_path):
    apply(osrm, roads.write_osrm(model, tmp_path, calibrate=False))
    assert WITHIN_S < np.median(misses(osrm, model)) < 5


@pytest.mark.slow
def test_with_no_extract_signals_away_from_junctions_are_still_taken_off(tmp_path):
    extract = write_town(
        tmp_path / "town.osm", blocks=[PLAIN, PLAIN, SIGNAL, PLAIN, PLAIN, PLAIN, PLAIN]
    )
    model, osrm = fitted(extract), Osrm(extract, "car", tmp_path)
    apply(osrm, roads.write_osrm(model, tmp_path, calibrate=False))
    assert np.mean(abs(misses(osrm, model)) < WITHIN_S) > 0.9


@pytest.mark.parametrize("algorithm", ["MLD", pytest.param("CH", marks=pytest.mark.slow)])
def test_a_second_set_of_files_replaces_the_first(model, extract, tmp_path, algorithm):
    osrm, typical = Osrm(extract, "car", tmp_path, algorithm), []
    for conditions in ({"at": "08:30", "by": "van"}, {"at": "10:30", "by": "car"}):
        apply(osrm, files := roads.write_osrm(model, tmp_path, extract=extract, **conditions))
        typical.append(np.mean([seconds for _, seconds in drives(osrm, model.network)]))
        assert abs(misses(osrm, model, files.factor, **conditions)).max() < 0.005 * typical[-1]
    assert typical[0] / typical[1] == pytest.approx(1.6 * 1.3, rel=0.1)


@pytest.mark.parametrize("prefer", ["fastest", "usual"])
def test_osrm_takes_the_route_that_is_preferred(model, osrm, extract, tmp_path, prefer):
    apply(osrm, roads.write_osrm(model, tmp_path, extract=extract, prefer=prefer))
    network, ours, same = model.network, Ours(model.network), []
    for ends in np.random.default_rng(0).choice(SIDE**2, (60, 2)) + 1:
        links = network.link_ids.get_indexer(roads.route(model, *ends, prefer=prefer).links)
        if len(links) > 3:
            places = map(np.array, zip(*map(ours.waypoint, links[[0, -1]]), strict=True))
            same.append(np.array_equal(ours.links_along(osrm.route(*places)[0]), links))
    assert np.mean(same) > 0.9


def test_routes_still_keep_off_a_street_that_is_for_access_only(model, osrm, tmp_path):
    apply(osrm, roads.write_osrm(model, tmp_path))
    network, ours = model.network, Ours(model.network)
    ends = network.points[[network.node_number(node) for node in LOCAL]]
    either_side = ends + np.outer([-1, 1], [0, BLOCK / 10])
    assert not network.local_only[ours.links_along(osrm.route(either_side)[0])].any()


def test_a_road_that_the_model_lacks_does_not_draw_routes_by_its_stock_speed(model, tmp_path):
    osrm = Osrm(write_town(tmp_path / "wider.osm", bypass=True), "car", tmp_path)
    corners = model.network.osm_points(pd.Index([str(junction(0, k)) for k in (0, SIDE - 1)]))
    apply_naively(osrm, model, tmp_path)
    assert 900 in osrm.route(corners)[0]
    apply(osrm, roads.write_osrm(model, tmp_path))
    assert 900 not in osrm.route(corners)[0]


@pytest.mark.slow
def test_etas_are_the_median_of_trips_whose_drivers_wander(extract, osrm, tmp_path):
    network = roads.read_network(extract)
    trips = made_up_trips(network, 900, wandering=1.0)
    model, test = roads.fit(network, trips[:600], effort=0.1, workers=1), trips[600:]
    test = test[test["start_time"].str.contains("T08")]
    ids = test["links"].str.split()
    first, last = (network.link_ids.get_indexer(ids.str[end]) for end in (0, -1))
    places = network.points[np.column_stack([network.ends[0, first], network.ends[1, last]])]
    ratios = {}
    for calibrate in (False, True):
        apply(osrm, roads.write_osrm(model, tmp_path, at="08:30", calibrate=calibrate))
        ratios[calibrate] = np.median(test["total_s"] / [osrm.seconds(pair) for pair in places])
    assert ratios[False] > 1.1
    assert ratios[True] == pytest.approx(1, abs=0.06)


def factor_of(model, trips):
    conditions = model.conditions(None)
    seconds = mean_seconds(model, conditions)
    router = model.route_costs.timed(conditions)
    return calibration(replace(model, trips=trips), conditions, router, seconds)


def test_the_factor_is_from_whole_journeys_however_they_are_cut(model):
    trips, (offsets, links, shares) = model.trips, model.trips.paths
    cuts = np.sort(np.append(offsets, offsets[:-1] + 1))  # the first link, and then the rest
    pieces = trips.take(np.arange(len(trips)).repeat(2))
    totals = pieces.totals * np.diff(cuts) / np.diff(offsets).repeat(2)
    pieces = replace(pieces, paths=Rows(cuts, links, shares), totals=totals)
    assert factor_of(model, pieces) == pytest.approx(factor_of(model, trips), rel=0.02)


@pytest.mark.slow
def test_round_trips_say_nothing_of_the_factor(extract):
    network = roads.read_network(extract)
    trips = made_up_trips(network, 40)
    lines = np.split(network.osm_nodes, network.shapes.offsets[1:-1])
    ids = dict(zip(map(tuple, lines), network.link_ids, strict=True))
    back = {link: ids[line[::-1]] for line, link in ids.items()}
    trips["links"] = [" ".join([*p, *map(back.get, p[::-1])]) for p in trips["links"].str.split()]
    model = roads.fit(network, trips, effort=1e-6, workers=1)
    assert factor_of(model, model.trips) == (1, 0)


@pytest.mark.slow
def test_an_absurd_delay_is_cut_to_what_osrm_can_hold(extract, osrm, tmp_path):
    network = roads.read_network(extract)
    trips = made_up_trips(network, 40).eval("total_s = total_s * 1000")
    spelling = roads.Spelling(trust_units=True)
    model = roads.fit(network, trips, spelling=spelling, effort=1e-6, workers=1)
    apply(osrm, files := roads.write_osrm(model, tmp_path))
    assert pd.read_csv(files.turns, header=None)[3].max() == 3276.6


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "profile"), [("bicycle", "bicycle"), ("walk", "foot")])
def test_other_modes_go_into_their_own_profiles(extract, tmp_path, mode, profile):
    model, osrm = fitted(extract, mode), Osrm(extract, mode, tmp_path)
    apply(osrm, files := roads.write_osrm(model, tmp_path, extract=extract, calibrate=False))
    assert files.profile == profile
    assert abs(misses(osrm, model)).max() < 2 * WITHIN_S  # a tenth of a metre now tells


@pytest.mark.slow
def test_osrm_s_times_are_the_model_s_on_a_real_map(shared, tmp_path):
    extract = shared / "roads/networks/osm/monaco.osm.pbf"
    model, osrm = fitted(extract), Osrm(extract, "car", tmp_path)
    apply(osrm, roads.write_osrm(model, tmp_path, extract=extract, calibrate=False))
    errors = [s / mean_along(model, links) - 1 for links, s in drives(osrm, model.network, 200)]
    assert len(errors) > 150
    assert np.abs(errors).max() < 0.002


def test_the_command_writes_both_files_and_says_what_it_did(model, extract, tmp_path):
    roads.save(model, tmp_path / "model")
    line = f"export {tmp_path}/model --to osrm --out {tmp_path}/new/files --extract {extract}"
    result = CliRunner().invoke(tadoru, f"{line} --at 08:30 --by kind=van")
    assert "for OSRM's car profile" in result.stdout
    assert "multiplied by" in result.stdout
    files = roads.write_osrm(model, tmp_path, at="08:30", by="van", extract=extract)
    for file in (files.speeds, files.turns):
        assert (tmp_path / "new/files" / file.name).read_bytes() == file.read_bytes()
    assert "only for --to graphml" in CliRunner().invoke(tadoru, f"{line} --interval 0.5").stderr


def test_the_command_does_not_write_over_its_model(model, tmp_path):
    roads.save(model, file := tmp_path / "turns.csv")
    before = file.read_bytes()
    result = CliRunner().invoke(tadoru, f"export {file} --to osrm --out {tmp_path}")
    assert result.exit_code != 0
    assert file.read_bytes() == before


def test_neither_file_is_replaced_unless_both_can_be(model, tmp_path):
    (tmp_path / "speeds.csv").write_text("old")
    (tmp_path / "turns.csv").mkdir()
    with pytest.raises(InputError, match="not an ordinary file"):
        roads.write_osrm(model, tmp_path)
    assert (tmp_path / "speeds.csv").read_text() == "old"


def test_what_cannot_work_is_refused(model, tmp_path):
    town = roads.generate_town(3, 20)
    from_tables = roads.fit(roads.read_network(town.links, town.nodes), town.trips, effort=1e-6)
    with pytest.raises(InputError, match=r"Fit it to the \.osm\.pbf"):
        roads.write_osrm(from_tables, tmp_path)
    (tmp_path / "other.osm").write_text(town.osm())
    with pytest.raises(InputError, match="give the extract that the model was fitted to"):
        roads.write_osrm(model, tmp_path, extract=tmp_path / "other.osm")
    with pytest.raises(InputError, match="prefer must be"):
        roads.write_osrm(model, tmp_path, prefer="reliable")
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.slow
def test_the_commands_in_the_docs_run(tmp_path):
    page = Path(__file__).parents[2] / "docs/export.md"
    (lines,) = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    write_templates(roads.generate_town(5, 200), tmp_path)
    (tmp_path / "profiles").symlink_to(OSRM_HOME / "share/profiles")
    folders = (Path(sys.executable).parent, OSRM_HOME / "bin", os.environ["PATH"])
    path = {"PATH": os.pathsep.join(map(str, folders))}
    said = subprocess.check_output(
        ["sh", "-ec", lines], cwd=tmp_path, env=os.environ | path, text=True
    )
    assert "Used 80 speeds from times/speeds.csv" in said
