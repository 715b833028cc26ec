import bz2
import gzip
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, product
from xml.sax.saxutils import quoteattr

import numpy as np
import osmium
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tadoru import roads
from tadoru.arrays import NO_ROWS
from tadoru.errors import InputError
from tadoru.roads.network.detect import is_osm, osm_ids_in
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.osm import extract, reader
from tadoru.roads.network.osm.area import Area, plausible
from tadoru.roads.network.snapping import snap

HOME, STEP, STEP_M = np.array([30.0, 0.0]), 0.001, 111.195
BOTH, FORWARD, BACKWARD, NEITHER = {"11-12", "12-11"}, {"11-12"}, {"12-11"}, set()


def place(node):
    """Node 23 is two steps north and three east."""
    return HOME + STEP * np.array(divmod(abs(node), 10))[::-1]


def tagged(tags):
    pairs = tags.items() if isinstance(tags, dict) else (tag.split("=") for tag in tags.split())
    return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in pairs)


def way(nodes, tags=""):
    defaults = {"highway": "residential"} if "route=" not in tags else {}
    given = dict(tag.replace("~", " ").split("=") for tag in tags.split())
    return list(nodes), defaults | given


def rule(kind, start, via, end, tags=""):
    """Ways are numbered from 1. `via` is a node, or a list of ways."""
    vias = [("way", k) for k in via] if isinstance(via, list) else [("node", via)]
    members = [("from", "way", start), *(("via", *each) for each in vias), ("to", "way", end)]
    return members, f"type=restriction {f'restriction={kind}' if kind else ''} {tags}"


def elements(ways, marks=(), rules=(), places=(), missing=()):
    lines = []
    for node in sorted({node for nodes, _ in ways for node in nodes} - set(missing)):
        lon, lat = places[node] if node in places else place(node)
        tags = tagged(marks[node]) if node in marks else ""
        lines.append(f'<node id="{node}" lon="{lon:.7f}" lat="{lat:.7f}">{tags}</node>')
    for number, (nodes, tags) in enumerate(ways, 1):
        refs = "".join(f'<nd ref="{node}"/>' for node in nodes)
        lines.append(f'<way id="{number}">{refs}{tagged(tags)}</way>')
    for number, (members, tags) in enumerate(rules, 1):
        listed = "".join('<member role="{}" type="{}" ref="{}"/>'.format(*m) for m in members)
        lines.append(f'<relation id="{number}">{listed}{tagged(tags)}</relation>')
    return lines


def document(lines, generator="test"):
    return "\n".join([f'<osm version="0.6" generator="{generator}">', *lines, "</osm>"])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("osm") / "map.osm"


@pytest.fixture(scope="module")
def read(file):
    def reading(*ways, mode=None, around=None, **parts):
        file.write_text(document(elements(ways, **parts)), encoding="utf-8")
        return roads.read_network(file, mode=mode, around=around)

    return reading


def as_pbf(source, target):
    with osmium.SimpleWriter(osmium.io.File(target, "pbf"), overwrite=True) as writer:
        osmium.apply(source, writer)
    return target


def by_id(network, values):
    return dict(zip(network.link_ids, np.asarray(values).tolist(), strict=True))


def bans(network):
    rows = range(len(network.banned.offsets) - 1)
    return {" ".join(network.link_ids[network.banned.row(k)]) for k in rows}


def route(network, source, target):
    """The junctions on the way."""
    ends = map(network.node_number, (source, target))
    links = Movements(network).route(network.length_m, 0, *ends)
    return [source, *map(int, network.node_ids[network.ends[1, links]])]


@pytest.mark.parametrize(
    ("mode", "tags", "expected"),
    [
        ("car", "", BOTH),
        ("car", "oneway=yes", FORWARD),
        ("car", "oneway=-1", BACKWARD),
        ("car", "oneway=alternating", BOTH),
        ("car", "junction=roundabout", FORWARD),
        ("car", "junction=circular", FORWARD),
        ("car", "junction=roundabout oneway=no", BOTH),
        ("car", "highway=motorway", FORWARD),
        ("car", "highway=motorway oneway=-1", BACKWARD),
        ("car", "highway=motorway_link", BOTH),
        ("car", "oneway=yes motorcar:backward=no", FORWARD),
        ("car", "oneway=yes motor_vehicle:backward=destination", FORWARD),
        ("car", "oneway=yes oneway:bicycle=no cycleway=opposite", FORWARD),
        ("car", "access=private", NEITHER),
        ("car", "access=no motorcar=yes", BOTH),
        ("car", "access=yes vehicle=no", NEITHER),
        ("car", "vehicle=no motor_vehicle=permissive", BOTH),
        ("car", "motor_vehicle=agricultural;forestry", NEITHER),
        ("car", "motor_vehicle=agricultural;destination", BOTH),
        ("car", "motor_vehicle:forward=no", BACKWARD),
        ("car", "access=no psv=yes", NEITHER),
        ("car", "access=unknown", BOTH),
        ("car", "highway=construction construction=primary motorcar=yes", NEITHER),
        ("car", "highway=proposed", NEITHER),
        ("car", "highway=service area=yes", NEITHER),
        ("car", "highway=service service=parking_aisle", BOTH),
        ("car", "highway=service service=emergency_access", NEITHER),
        ("car", "highway=footway access=yes", NEITHER),
        ("car", "highway=pedestrian motor_vehicle=destination", BOTH),
        ("car", "highway=track", NEITHER),
        ("car", "highway=track access=yes", BOTH),
        ("car", "highway=busway", NEITHER),
        ("car", "route=ferry", NEITHER),
        ("car", "route=ferry motor_vehicle=yes", BOTH),
        ("car", "maxwidth=1.5", NEITHER),
        ("car", "maxheight=3 hgv=no", BOTH),
        ("taxi", "access=no psv=yes", BOTH),
        ("taxi", "access=no bus=yes", NEITHER),
        ("bus", "highway=busway", BOTH),
        ("bus", "access=psv", BOTH),
        ("bus", "oneway=yes oneway:psv=no", BOTH),
        ("bus", "oneway=yes busway:left=opposite_lane", BOTH),
        ("truck", "hgv=no", NEITHER),
        ("truck", "maxheight=9'6\"", NEITHER),
        ("truck", "maxheight=14'", BOTH),
        ("bike", "highway=cycleway", BOTH),
        ("bicycle", "highway=motorway", NEITHER),
        ("bicycle", "highway=trunk motorroad=yes", NEITHER),
        ("bicycle", "highway=footway", NEITHER),
        ("bicycle", "highway=footway bicycle=yes", BOTH),
        ("bicycle", "motor_vehicle=no", BOTH),
        ("bicycle", "vehicle=no", NEITHER),
        ("bicycle", "oneway=yes", FORWARD),
        ("bicycle", "oneway=yes oneway:bicycle=no", BOTH),
        ("bicycle", "oneway=yes bicycle:backward=yes", BOTH),
        ("bicycle", "oneway=yes cycleway=opposite_lane", BOTH),
        ("bicycle", "oneway=yes cycleway:left=lane cycleway:left:oneway=-1", BOTH),
        ("bicycle", "oneway=yes cycleway:right=lane", FORWARD),
        ("Foot", "oneway=yes junction=roundabout vehicle=no", BOTH),
        ("walk", "highway=steps oneway:foot=yes", FORWARD),
        ("walk", "highway=motorway", NEITHER),
        ("walk", "foot=no", NEITHER),
        ("walk", "access=private foot=yes", BOTH),
        ("walk", "highway=pedestrian area=yes", BOTH),
        ("walk", "route=ferry", BOTH),
    ],
)
def test_who_may_go_which_way(read, mode, tags, expected):
    network = read(way([11, 12], tags), way([31, 32]), mode=mode)
    assert set(network.link_ids) - {"31-32", "32-31"} == expected


def test_ways_are_joined_from_junction_to_junction(read):
    name = "name=Rue~d'Été"
    network = read(
        *(way(nodes, name) for nodes in ([11, 12], [13, 12], [13, 13, 14, 15])),
        way([14, 24], "oneway=yes highway=primary ref=A1"),
        way([12, 22], "highway=footway"),
    )
    assert by_id(network, network.length_m / STEP_M) == pytest.approx(
        {"11-12-14": 3, "14-13-11": 3, "14-15": 1, "15-14": 1, "14-24": 1}
    )
    link = network.link_ids.get_loc("14-13-11")
    points = slice(*network.shapes.offsets[link : link + 2])
    assert network.osm_nodes[points].tolist() == [14, 13, 12, 11]
    assert network.shapes.points[points] == pytest.approx(np.array([*map(place, (14, 13, 12, 11))]))
    assert network.points[network.ends] == pytest.approx(network.shapes.ends())
    assert network.node_ids[network.ends[:, link]].tolist() == ["14", "11"]
    assert (network.names[link], network.classes[link]) == ("Rue d'Été", "residential")
    assert by_id(network, network.names)["14-24"] == "A1"
    assert "5 links for the mode car" in network.columns[0]


@pytest.mark.parametrize(
    "tags", ["name=B", "highway=primary", "maxspeed:backward=30", "oneway=yes", "access=customers"]
)
def test_a_link_ends_where_its_street_changes(read, tags):
    assert set(read(way([11, 12]), way([12, 13], tags)).node_ids) == {"11", "12", "13"}


def test_loops_parallel_links_and_overlapping_ways(read):
    network = read(
        *map(way, ([11, 12], [11, 21, 12], [11, 1, 12], [12, 13, 23, 12], [12, 11])),
        way([52, 62, 51, 52], "junction=roundabout"),
    )
    assert sorted(network.link_ids) == sorted(
        [
            "11-12",
            "11-21-12",
            "11-1-12",
            "12-13-12",
            "12-11",
            "12-21-11",
            "12-1-11",
            "12-23-12",
            "51-52-51",
        ]
    )


@pytest.mark.parametrize(
    ("tags", "forward", "backward"),
    [
        ("maxspeed=50~km/h", "50", "50"),
        ("maxspeed=25mph", "25 mph", "25 mph"),
        ("maxspeed=50 maxspeed:forward=30", "30", "50"),
        ("maxspeed=DE:zone:30", "30", "30"),
        ("maxspeed=FR:urban", "urban", "urban"),
        ("maxspeed:type=GB:nsl_single", "60 mph", "60 mph"),
        ("maxspeed=GB:zone20", "20 mph", "20 mph"),
        ("maxspeed=walk maxspeed:backward=none", "walk", "none"),
        ("maxspeed=30;50 maxspeed:hgv=20", "50", "50"),
        ("maxspeed=signals maxspeed:forward=0", "", ""),
    ],
)
def test_speed_limits(read, tags, forward, backward):
    network = read(way([11, 12], tags))
    assert by_id(network, network.limits) == {"11-12": forward, "12-11": backward}


def test_free_flow_follows_limits_classes_signals_and_timetables(read):
    def seconds(tags, **options):
        return read(way([11, 12], f"oneway=yes {tags}"), **options).free_flow[0]

    assert seconds("maxspeed=30") > seconds("maxspeed=30~mph") > seconds("maxspeed=50")
    assert seconds("highway=primary") < seconds("") < seconds("highway=service")
    assert seconds("highway=motorway maxspeed=10") == pytest.approx(STEP_M * 3.6 / 10)
    assert seconds("", marks={12: "highway=traffic_signals"}) > seconds("")
    assert seconds("maxspeed=90", mode="walk") == pytest.approx(STEP_M * 3.6 / 5)
    assert seconds("route=ferry motorcar=yes duration=01:05") == pytest.approx(3900)


SIGNAL = "highway=traffic_signals"


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({14: SIGNAL}, {"11-12-14", "15-14", "24-14"}),
        ({14: f"{SIGNAL} traffic_signals:direction=forward"}, {"11-12-14", "15-14", "24-14"}),
        ({13: SIGNAL}, {"11-12-14"}),  # a stop line
        ({13: SIGNAL, 14: SIGNAL}, {"11-12-14", "15-14", "24-14"}),
        ({12: SIGNAL}, {"11-12-14", "14-13-11"}),
        ({12: f"{SIGNAL} traffic_signals:direction=backward"}, {"14-13-11"}),
        ({12: "highway=crossing crossing=traffic_signals"}, {"11-12-14", "14-13-11"}),
        ({13: "highway=crossing crossing=traffic_signals"}, {"11-12-14"}),
        ({12: "highway=crossing"}, set()),
    ],
)
def test_signals(read, marks, expected):
    stop_line = {13: place(14) - [STEP / 10, 0]}
    network = read(way([11, 12, 13, 14, 15]), way([14, 24]), marks=marks, places=stop_line)
    assert by_id(network, network.signals) == {k: int(k in expected) for k in network.link_ids}


@pytest.mark.parametrize(
    ("mode", "tags", "stops"),
    [
        ("car", "barrier=bollard", True),
        ("car", "barrier=bollard motorcar=yes", False),
        ("car", "barrier=bollard bollard=rising", False),
        ("car", "barrier=gate", False),
        ("car", "barrier=gate access=private", True),
        ("car", "barrier=gate locked=yes", True),
        ("car", "barrier=toll_booth", False),
        ("car", "barrier=height_restrictor maxheight=1.6", True),
        ("car", "barrier=bus_trap", True),
        ("bus", "barrier=bus_trap", False),
        ("bicycle", "barrier=bollard", False),
        ("bicycle", "barrier=stile", True),
        ("walk", "barrier=stile", False),
        ("walk", "barrier=gate access=no foot=yes", False),
    ],
)
def test_barriers(read, mode, tags, stops):
    network = read(way([11, 12, 13]), marks={12: tags}, mode=mode)
    assert bans(network) == ({"11-12 12-13", "13-12 12-11"} if stops else set())


def test_a_place_behind_a_barrier_is_snapped_to_this_side_of_it(read):
    ways = [*grid(4), way([4, 5, 6])]
    for marks, expected in (({}, "6"), ({5: "barrier=block"}, "5")):
        network = read(*ways, marks=marks)
        assert network.node_ids[snap(network, place(6))] == expected


CROSS = [way([21, 22]), way([22, 32]), way([23, 22]), way([22, 12])]
LEFT = {"21-22 22-32"}


@pytest.mark.parametrize(
    ("mode", "restriction", "expected"),
    [
        ("car", rule("no_left_turn", 1, 22, 2), LEFT),
        ("car", rule("only_right_turn", 1, 22, 4), {*LEFT, "21-22 22-23", "21-22 22-21"}),
        ("car", rule("no_u_turn", 1, 22, 1), {"21-22 22-21"}),
        ("car", rule("no_right_turn_on_red", 1, 22, 4), set()),
        ("car", rule("no_left_turn", 1, 22, 2, "except=psv;motorcar"), set()),
        ("car", rule("no_left_turn", 1, 22, 2, "except=psv;bicycle"), LEFT),
        ("taxi", rule("no_left_turn", 1, 22, 2, "except=psv;bicycle"), set()),
        ("bicycle", rule("no_left_turn", 1, 22, 2), LEFT),
        ("walk", rule("no_left_turn", 1, 22, 2), set()),
        ("car", rule("", 1, 22, 2, "restriction:motorcar=no_left_turn"), LEFT),
        ("car", rule("", 1, 22, 2, "restriction:hgv=no_left_turn"), set()),
        ("truck", rule("", 1, 22, 2, "restriction:hgv=no_left_turn"), LEFT),
        ("car", rule("", 1, 22, 2, "restriction:conditional=no_left_turn@(07:00-09:00)"), set()),
        ("car", rule("no_left_turn", 1, 22, 2, "hour_on=07:00 hour_off=09:00"), set()),
        ("car", rule("only_left_turn", 1, 22, 99), set()),
        ("car", rule("no_left_turn", 1, 99, 2), set()),
        ("car", rule("no_left_turn", 1, [99], 2), set()),
    ],
)
def test_restrictions_at_a_node(read, mode, restriction, expected):
    assert bans(read(*CROSS, rules=[restriction], mode=mode)) == expected


def test_a_u_turn_banned_in_the_middle_of_a_way_leaves_the_way_open(read):
    network = read(way([11, 12, 13]), rules=[rule("no_u_turn", 1, 12, 1)])
    assert bans(network) == {"11-12 12-11", "13-12 12-13"}


@pytest.mark.parametrize("via", [[2, 3], [3, 2]])
def test_restrictions_along_ways(read, via):
    ways = [*map(way, ([11, 12], [12, 13], [14, 13], [14, 24], [14, 15], [12, 2], [13, 3]))]
    network = read(*ways, rules=[rule("no_left_turn", 1, via, 4)])
    assert bans(network) == {"11-12 12-13 13-14 14-24"}
    assert route(network, 2, 24) == [2, 12, 13, 14, 24]
    assert route(network, 11, 15) == [11, 12, 13, 14, 15]
    assert len(route(network, 11, 24)) == 7  # by turning round in a dead end
    only = bans(read(*ways, rules=[rule("only_left_turn", 1, via, 4)]))
    assert {"11-12 12-2", "11-12 12-13 13-3", "11-12 12-13 13-14 14-15"} < only
    assert not any(run.endswith("14-24") for run in only)


def test_a_restriction_is_not_dodged_by_a_u_turn_unless_nothing_else_will_do(read):
    ways, rules = [*CROSS[:3], way([23, 24], "name=B")], [rule("no_left_turn", 1, 22, 2)]
    assert route(read(*ways, rules=rules), 21, 32) == [21, 22, 23, 24, 23, 22, 32]
    ways[-1] = way([23, 24], "oneway=yes")
    assert route(read(*ways, rules=rules), 21, 32) == [21, 22, 23, 22, 32]


def test_a_saved_model_and_a_learner_keep_to_the_map_s_rules(read, tmp_path):
    ways, rules = [*CROSS[:3], way([23, 24], "name=B")], [rule("no_left_turn", 1, 22, 2)]
    network = read(*ways, way([24, 25], "access=destination"), marks={22: SIGNAL}, rules=rules)
    trips = pd.DataFrame({"from": [21, 32], "to": [32, 24], "total_s": [90, 50]})
    roads.save(roads.fit(network, trips, effort=0.1), tmp_path / "map.model")
    model = roads.load(tmp_path / "map.model")
    assert summary(model.network) == summary(network)
    for name in ("local_only", "osm_nodes"):
        assert np.array_equal(getattr(model.network, name), getattr(network, name))
    for found in (roads.route(model, 21, 32), roads.RouteLearner(network).propose(21, 32)):
        assert found.links[:2] == ["21-22", "22-23"]


@pytest.mark.parametrize("tags", ["access=destination", "oneway=reversible"])
def test_routes_do_not_pass_through_local_streets(read, tags):
    ways = way([10, 11]), way([11, 12, 13], tags), way([12, 2], tags), way([13, 14])
    network = read(*ways, way([11, 41, 43, 13]))
    assert route(network, 10, 14) == [10, 11, 13, 14]
    assert route(network, 11, 13) == [11, 13]
    assert route(network, 10, 2) == [10, 11, 12, 2]
    movements, ends = Movements(network), map(network.node_number, (10, 14))
    assert len(movements.alternatives(network.length_m, 0, *ends, most=3)) == 1
    assert movements.step_costs(network.length_m, 0, ban=1e6).max() == network.length_m.max()


def test_a_way_is_cut_where_its_nodes_are_missing(read):
    network = read(way([11, 12, 13, 14, 15, 16]), missing=[13, 16])
    assert set(network.link_ids) == {*BOTH, "14-15", "15-14"}
    assert "lacks 2 of" in network.notes[0]


TOWN = elements(CROSS, {22: SIGNAL}, [rule("no_left_turn", 1, 22, 2)])


def summary(network):
    columns = network.length_m.round(6), network.free_flow.round(6), network.signals
    return by_id(network, np.column_stack(columns)), bans(network)


@pytest.mark.parametrize(
    "name", ["a.osm.pbf", "A.PBF", "a.OSM", "a.osm.gz", "a.Osm.BZ2", "a.osm.xml", "http:é.osm"]
)
def test_every_format_gives_the_same(file, tmp_path, monkeypatch, name):
    file.write_text(document(TOWN))
    monkeypatch.chdir(tmp_path)
    path = tmp_path / name
    pack = {".gz": gzip.compress, ".bz2": bz2.compress}.get(path.suffix.lower(), bytes)
    path.write_bytes(pack(file.read_bytes()))
    if path.suffix.lower() == ".pbf":
        as_pbf(file, path)
    assert summary(roads.read_network(name)) == summary(roads.read_network(file))


def test_overpass_may_put_ways_first_and_repeat_things(file):
    file.write_text(document(TOWN))
    expected = summary(roads.read_network(file))
    file.write_text(document([*TOWN[::-1], *elements(CROSS)]))
    assert summary(roads.read_network(file)) == expected


@pytest.mark.parametrize("around", [None, [-11], [place(11)]])
def test_josm_has_new_and_deleted_things(file, monkeypatch, around):
    monkeypatch.setattr(extract, "_LEAST_INDEXED_BYTES", 0)
    text = document(elements([way([-11, -12, 13]), way([13, 14])]), "JOSM")
    file.write_text(text.replace('<way id="2"', "<way id='2' action='delete'"))
    assert set(roads.read_network(file, around=around).link_ids) == {"-11--12-13", "13--12--11"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.osm", None, "No such file"),
        ("a.osm", "", "is empty"),
        ("a.osm", document([]), "no roads"),
        ("a.osm", document(TOWN)[:-40], "cannot read .* as OpenStreetMap"),
        ("a.osm", "<html>Too many requests</html>", "cannot read .* as OpenStreetMap"),
        ("a.pbf", document(TOWN), "cannot read .* as OpenStreetMap"),
        ("a.osm.bz2", document(TOWN), "cannot read .* as OpenStreetMap"),
        ("a.osm", document(TOWN[5:]), "none of its roads' nodes"),
        ("a.osm", document([*TOWN, TOWN[5].replace('"1"', '"1" version="2"')]), "history"),
        ("a.osh", document(TOWN), "history"),
        ("a.osm", '<osmChange version="0.6"><create/></osmChange>', "changes"),
    ],
)
def test_bad_files_are_explained(tmp_path, name, text, cause):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        roads.read_network(tmp_path / name)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(extract, "LIMIT_GIB"), (extract, "MOST_WAY_NODES"), (reader, "MOST_LINKS")],
)
def test_size_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(InputError, match="take a smaller"):
        read(*CROSS)


def test_options(read, file):
    with pytest.raises(InputError, match="'rail'; choose from car"):
        read(*CROSS, mode="rail")
    with pytest.raises(InputError, match="around must be"):
        roads.read_network(file, around=[1.5, 2.5])
    with pytest.raises(InputError, match="not a CRS"):
        roads.read_network(file, crs="nowhere")
    network = roads.read_network(file, crs="EPSG:32636")
    assert (network.crs, network.points[0].tolist()) == ("EPSG:32636", place(12).tolist())


def test_names_and_ids():
    assert not any(map(is_osm, ["osm.csv", "a.osm.csv", "a.xml", None]))
    words = ["7", "3-5-9", "-1--2", "9-7", "link4", "", "1.5", "9" * 30]
    assert osm_ids_in(np.array(words)).tolist() == [-2, -1, 3, 5, 7, 9]


def grid(side):
    """A way for each side of each block."""
    rows = [[10 * row + column for column in range(1, side + 1)] for row in range(side)]
    return [way(pair) for line in [*rows, *zip(*rows, strict=True)] for pair in pairwise(line)]


def spread(ways, step):
    return {node: HOME + (place(node) - HOME) * step / STEP for nodes, _ in ways for node in nodes}


@pytest.mark.parametrize("indexed", [False, True])
def test_only_the_area_round_the_trips_is_read(read, monkeypatch, indexed):
    if indexed:
        monkeypatch.setattr(extract, "_LEAST_INDEXED_BYTES", 0)
        monkeypatch.setattr(extract, "_BATCH", 10)
    ways = grid(9)
    parts = {"places": (places := spread(ways, 0.03)), "marks": dict.fromkeys(places, SIGNAL)}
    whole = summary(read(*ways, **parts))[0]
    wild = [[0, 0], [np.nan, 1], [500, 500], [-70, 40], places[88]]
    for around in ([12, 33], [*[places[12], places[33]] * 100, *wild]):
        part = read(*ways, around=np.array(around), **parts)
        assert summary(part)[0].items() < whole.items()
        assert len(route(part, 12, 33)) == 4
        assert part.points[:, 1].max() < places[55][1]


def test_a_long_link_near_the_trips_is_read_to_its_end(read):
    ways = [way([k, k + 1]) for k in (1, 2, 3)] + [way([4, 14]), way([4, 5]), way([5, 15])]
    network = read(*ways, places=spread(ways, 0.1), around=[1])
    assert set(network.link_ids) == {"1-2-4", "4-3-1"}


def test_the_few_points_on_the_map_count_if_the_rest_are_off_it(read):
    assert read(*CROSS, around=[*[[-70, 40]] * 500, place(22)]).links == 8


@pytest.mark.parametrize(
    ("around", "cause"),
    [
        ([place(22)[::-1]], "swapped"),
        ([[-70.0, 40.0]], r"near a road .* 30\.00 to 30\.00.* -70\.00, latitude 40\.00$"),
        ([[4e5, 5e6]], "--crs"),
        (np.empty((0, 2)), "near a road"),
        ([99], "none of the nodes .* 99"),
    ],
)
def test_trips_that_are_off_the_map_are_explained(read, around, cause):
    with pytest.raises(InputError, match=cause):
        read(*CROSS, around=around)


def test_the_area_takes_in_an_airport_and_a_long_trace_but_no_wild_point():
    rng = np.random.default_rng(0)
    trace = np.column_stack([np.zeros(100), np.linspace(0, 2, 100)])
    wild = rng.uniform([-9, -9], [-1, 9], (500, 2))
    points = np.vstack([rng.normal(0, 0.02, (100_000, 2)), [[0.5, 0]] * 500, trace, wild])
    area = Area(plausible(HOME + points))
    assert area.holds(HOME + np.array([[0.5, 0], [0.3, 0.05], [0.01, 1.9], [-0.08, 0]])).all()
    assert not area.holds(HOME + np.vstack([wild, [[0.3, 1], [0, -0.3]]])).any()


NODES = st.sampled_from([10 * row + column for row, column in product(range(4), range(1, 5))])
TAGS = st.sampled_from(["", "", "oneway=yes", "oneway=-1", "name=B", "access=no"])
WAYS = st.lists(st.builds(way, st.lists(NODES, max_size=6), TAGS), max_size=8)
NUMBERS = st.integers(1, 6)
KINDS = st.sampled_from(["no_left_turn", "only_straight_on", "no_u_turn"])
RULES = st.lists(st.builds(rule, KINDS, NUMBERS, NODES | st.lists(NUMBERS, max_size=2), NUMBERS))
QUICK = settings(max_examples=100)


@QUICK
@given(WAYS, RULES, st.sets(NODES, max_size=2), NODES)
def test_links_hold_each_open_segment_once_and_are_the_same_in_any_area(
    read, ways, rules, missing, centre
):
    ways, expected = [*ways, way([centre, 5])], set()
    missing = missing - {centre}
    for nodes, tags in ways:
        pairs = [(a, b) for a, b in pairwise(nodes) if a != b and not {a, b} & missing]
        if "access" not in tags:
            expected.update(pairs * (tags.get("oneway") != "-1"))
            expected.update(pair[::-1] for pair in pairs * (tags.get("oneway") != "yes"))
    parts = {"rules": rules, "missing": missing, "places": spread(ways, 0.015)}
    network = read(*ways, **parts)
    lines = np.split(network.osm_nodes, network.shapes.offsets[1:-1])
    assert sorted(pair for line in lines for pair in pairwise(line.tolist())) == sorted(expected)
    assert network.link_ids.is_unique
    assert not {str(node) for line in lines for node in line[1:-1]} & set(network.node_ids)
    movements = Movements(network)
    for k in range(len(network.banned.offsets) - 1):
        assert (movements.numbers(network.banned.row(k)[:-1], network.banned.row(k)[1:]) >= 0).all()

    (links, banned), (some, theirs) = summary(network), summary(read(*ways, around=[5], **parts))
    assert some.items() <= links.items()
    assert theirs == {run for run in banned if set(run.split()) <= set(some)}


SNIPPETS = st.sampled_from([b'"', b"<", b"-", b"9" * 25, b"1e999", b"&#0;", b"\xff", b"x" * 2000])
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), SNIPPETS | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("packed", [False, True])
@QUICK
@given(EDITS, st.sampled_from([None, [22], [place(22)]]))
def test_a_damaged_file_gives_a_network_or_an_input_error(file, packed, edits, around):
    file.write_text(document(TOWN, "JOSM"))
    path = file.with_suffix(".pbf") if packed else file
    if packed:
        with osmium.SimpleWriter(
            osmium.io.File(path, "pbf,pbf_compression=none"), overwrite=True
        ) as writer:
            osmium.apply(file, writer)
    data = path.read_bytes()
    for share, length, snippet in edits:
        start = int(share * len(data))
        data = data[:start] + snippet + data[start + (len(snippet) if packed else length) :]
    path.write_bytes(data)
    with suppress(InputError):
        assert np.isfinite(roads.read_network(path, around=around).free_flow).all()


def test_osrm_and_we_allow_each_others_routes(read, file):
    pytest.importorskip("osrm")
    from roads_osm import FINE, compare

    rng, ways = np.random.default_rng(0), grid(8)
    choices = ["", "", "", "", "oneway=yes", "oneway=-1", "highway=primary", "motorcar=no"]
    ways = [way(nodes, rng.choice(choices)) for nodes, _ in ways]
    onward = [
        (a, b)
        for a, b in product(range(len(ways)), repeat=2)
        if ways[a][0][1] == ways[b][0][0] and a != b
    ]
    rules = [
        rule(rng.choice(["no_left_turn", "only_straight_on"]), a + 1, ways[b][0][0], b + 1)
        for a, b in onward[::9]
        if "motorcar" not in ways[b][1] and "oneway" not in ways[b][1]
    ]
    rules += [
        rule("no_left_turn", a + 1, [b + 1], c + 1)
        for (a, b), (via, c) in product(onward[4::5], onward[::2])
        if via == b
    ]
    network = read(*ways, rules=rules, marks={44: "barrier=bollard"})
    assert {2, 3} == set(np.diff(network.banned.offsets))
    for verdicts in compare(file, network, pairs=300):
        assert set(verdicts) == {(FINE, None)}
    _, lawless = compare(file, replace(network, banned=NO_ROWS), pairs=50)
    assert "refused" in {verdict for verdict, _ in lawless}
