"""Networks as their specifications and their makers' tools have them."""

import gzip
import json
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import pytest
import shapely
from pyarrow import parquet

from tadoru import InputError, roads
from tadoru.roads.network import tntp

TOWN = roads.generate_town(side=4, trips=40, seed=2)
LINKS = TOWN.links
# The town, moved to where a longitude could be a latitude.
NODES = TOWN.nodes.assign(
    lon=(TOWN.nodes["lon"] - 139.7) * np.cos(np.radians(35.65)) / np.cos(np.radians(52)) + 5,
    lat=TOWN.nodes["lat"] - 35.65 + 52,
)
CLEAN = roads.read_network(LINKS, NODES)
ENDS = CLEAN.points[CLEAN.ends]
BENT = np.stack([ENDS[0], ENDS.mean(axis=0) + 1e-5, ENDS[1]], axis=1)
UTM = "EPSG:32631"


def in_utm(points):
    to_utm = pyproj.Transformer.from_crs("EPSG:4326", UTM, always_xy=True)
    return np.stack(to_utm.transform(points[..., 0], points[..., 1]), axis=-1)


PROJECTED = pd.DataFrame(in_utm(NODES[["lon", "lat"]].to_numpy()), columns=["x", "y"]).assign(
    node_id=NODES["node_id"]
)


def read(source, nodes=None, *, crs=None, mode=None, **spelling):
    return roads.read_network(
        source, nodes, crs=crs, mode=mode, spelling=roads.Spelling(**spelling)
    )


def assert_same(network):
    assert network.geographic
    assert network.node_names[network.ends].tolist() == CLEAN.node_names[CLEAN.ends].tolist()
    np.testing.assert_allclose(network.points[network.ends], ENDS, atol=1e-7, rtol=0)
    np.testing.assert_allclose(network.length_m, CLEAN.length_m, rtol=2e-3)


def gmns(folder, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["edge_id", "u", "v", "Length (meters)", "road_class"],
        ["gid", "source", "target", "distance_m", "highway"],
        ["LinkID", "FromNode", "ToNode", "len_m", "fclass"],
    ],
)
def test_other_tools_names(names):
    network = read(LINKS.set_axis(names, axis=1), NODES.set_axis(["id", "lng", "latitude"], axis=1))
    assert_same(network)
    assert (list(network.link_ids), list(network.classes)) == (
        list(CLEAN.link_ids),
        list(CLEAN.classes),
    )


def test_columns_that_only_sound_like_ours_do_no_harm():
    others = {"source": "survey", "speed": "fast", "distance": 3, "geometry": "round"}
    network = read(LINKS[["link_id"]].assign(**others))
    assert (network.has_nodes, network.has_lengths) == (False, False)
    assert "ignored source, speed, distance, geometry" in network.notes[-1]


def test_the_ends_are_a_pair_and_no_row_of_data_is_a_header_or_a_footer(tmp_path):
    others = {"source": "osm", "start": "2020-01-01", "end": "2030-01-01", "one_way": 7}
    assert_same(
        read(LINKS.rename(columns={"from": "u", "to": "v"}).assign(**others, oneway=1), NODES)
    )
    (tmp_path / "l.csv").write_text(",source,target,weight\n0,A,B,1.5\n1,B,C,2\n")
    assert list(read(tmp_path / "l.csv").link_ids) == ["A-B", "B-C"]
    links = pd.DataFrame(
        {"link_id": ["a", "sum", "Mill Lane"], "length_m": [5, 7, None], "class": ""}
    )
    assert read(links).links == 3


def test_geometry_alone_is_checked_and_may_name_its_crs():
    def lines(points, prefix=""):
        return LINKS[["link_id"]].assign(geom=prefix + shapely.to_wkt(shapely.linestrings(points)))

    assert read(lines(in_utm(BENT), "SRID=32631;")).length_m == pytest.approx(
        CLEAN.length_m, rel=2e-3
    )
    for points, crs in ((in_utm(BENT), UTM), (BENT + np.array([130, 0]), None)):
        with pytest.raises(InputError, match="axes swapped"):
            read(lines(points[..., ::-1]), crs=crs)


def test_a_link_with_no_id_is_named_by_its_ends():
    links = pd.DataFrame({"u": [1, 1, 2], "v": [2, 2, 3]})
    assert list(read(links[1:]).link_ids) == ["1-2", "2-3"]
    assert list(read(links).link_ids) == ["1-2-0", "1-2-1", "2-3-0"]
    assert list(read(links.assign(key=[1, 0, 0])).link_ids) == ["1-2-1", "1-2-0", "2-3-0"]


@pytest.mark.parametrize("ways", [["no", "yes", "-1"], ["", True, "reverse"], ["B", "F", "T"]])
def test_oneway(ways):
    network = read(pd.DataFrame({"from": [1, 2, 3], "to": [2, 3, 4], "oneway": ways}))
    assert network.directed.tolist() == [False, True, True]
    assert network.node_names[network.ends].T.tolist() == [["1", "2"], ["2", "3"], ["4", "3"]]


def test_a_two_way_street_with_a_row_for_each_direction_is_two_directed_links():
    assert read(LINKS.assign(oneway=False)).directed.all()


SWAP = {"columns": {"lon": "lat", "lat": "lon"}}
ABSURD = [
    (LINKS, NODES.rename(columns=SWAP["columns"]), None, SWAP),
    (LINKS, PROJECTED.rename(columns={"x": "y", "y": "x"}), UTM, {"columns": {"x": "y", "y": "x"}}),
    *(
        (
            LINKS.assign(length_m=LINKS["length_m"] / size),
            NODES,
            None,
            {"columns": {name: "length_m"}},
        )
        for name, size in (("length_km", 1000), ("length_ft", 0.3048))
    ),
    *(
        (
            LINKS.drop(columns="length_m").assign(**{said: LINKS["length_m"] / size}),
            NODES,
            None,
            {"columns": {true: said}},
        )
        for said, true, size in (
            ("length_mi", "length_km", 1000),
            ("length_km", "length_mi", 1609.344),
        )
    ),
]


@pytest.mark.parametrize(("links", "nodes", "crs", "spelling"), ABSURD)
def test_a_network_that_contradicts_itself_is_stopped_with_the_remedy(links, nodes, crs, spelling):
    option = " ".join(f"--column {ours}={theirs}" for ours, theirs in spelling["columns"].items())
    with pytest.raises(InputError, match=option):
        read(links, nodes, crs=crs)
    assert_same(read(links, nodes, crs=crs, **spelling))
    assert read(links, nodes, crs=crs, trust_units=True).links == len(LINKS)


def test_a_latitude_over_90_is_a_swap_and_winding_roads_are_no_fault():
    with pytest.raises(InputError, match="--column lon=lat --column lat=lon"):
        read(LINKS.drop(columns="length_m"), TOWN.nodes.rename(columns=SWAP["columns"]))
    winding = LINKS["length_m"] * np.random.default_rng(0).uniform(1.2, 2.5, len(LINKS))
    assert read(LINKS.assign(length_m=winding), NODES).geographic


def test_any_crs_gives_degrees():
    assert_same(read(LINKS, PROJECTED, crs=UTM))
    assert_same(read(LINKS, NODES.set_axis(["node_id", "x", "y"], axis=1), crs="EPSG:4258"))
    bare = TOWN.links.drop(columns="length_m"), TOWN.nodes.set_axis(["node_id", "x", "y"], axis=1)
    assert read(*bare, crs="EPSG:4612").geographic
    with pytest.raises(InputError, match="look like degrees"):
        read(*bare, crs=UTM)
    with pytest.raises(InputError, match="not a CRS"):
        read(LINKS, PROJECTED, crs="our grid")
    with pytest.raises(InputError, match="far from the area"):
        read(LINKS, PROJECTED, crs="EPSG:6677")


LINES = shapely.linestrings(BENT)
GEOMETRIES = {
    "Shapely's": LINES,
    "WKT": shapely.to_wkt(LINES, rounding_precision=9),
    "WKB": shapely.to_wkb(LINES),
    "PostGIS": shapely.to_wkb(shapely.set_srid(LINES, 4326), hex=True, include_srid=True),
    "GeoJSON": shapely.to_geojson(LINES),
    "in pieces": [shapely.MultiLineString([line[:2], line[1:]]).wkt for line in BENT],
}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometry_gives_shapes_places_and_lengths(name):
    links = LINKS.assign(geom=GEOMETRIES[name])
    for network in read(links, NODES), read(links.drop(columns="length_m")):
        assert_same(network)
        np.testing.assert_allclose(network.shapes.points, BENT.reshape(-1, 2), atol=1e-8, rtol=0)


def test_geoparquet_says_its_own_crs(tmp_path):
    table = pa.table(LINKS.assign(geometry=shapely.to_wkb(shapely.linestrings(in_utm(BENT)))))
    column = {"encoding": "WKB", "crs": pyproj.CRS(UTM).to_json_dict()}
    geo = json.dumps({"primary_column": "geometry", "columns": {"geometry": column}})
    parquet.write_table(table.replace_schema_metadata({"geo": geo}), tmp_path / "links.parquet")
    assert_same(read(tmp_path / "links.parquet"))


def test_a_projected_model_keeps_shapes_and_names_and_writes_geojson(tmp_path):
    backwards = shapely.to_wkt(shapely.linestrings(in_utm(BENT[:, ::-1])))
    links = LINKS.assign(geometry=backwards, name="['Oak Street', \"Dog's Lane\"]")
    links.loc[1, ["geometry", "name"]] = ""
    roads.save(roads.fit(read(links, PROJECTED, crs=UTM), TOWN.trips, effort=1e-3), tmp_path / "m")
    roads.write_links(roads.load(tmp_path / "m"), tmp_path / "out.geojson")
    bent, straight = json.loads((tmp_path / "out.geojson").read_text())["features"][:2]
    np.testing.assert_allclose(bent["geometry"]["coordinates"], BENT[0], atol=1e-7, rtol=0)
    np.testing.assert_allclose(straight["geometry"]["coordinates"], ENDS[:, 1], atol=1e-7, rtol=0)
    assert [f["properties"]["name"] for f in (bent, straight)] == ["Dog's Lane / Oak Street", ""]
    with pytest.raises(InputError, match="--crs"):
        model = roads.fit(read(LINKS, PROJECTED), TOWN.trips, effort=1e-3)
        roads.write_links(model, tmp_path / "out.geojson")


MIXED = """link_id,from_node_id,to_node_id,directed,length,free_speed,allowed_uses
road,1,2,1,1,25 mph,"SOV, bike"
path,1,2,1,0.9,,walk;bike
on,2,3,1,1,40 km/h,motorised
in,1,9,0,0.5,25,
out,9,3,0,0.5,25,ALL
"""
NODE = "node_id,node_type,zone_id\n1,,9\n2,non-centroid,9\n3,,9\n9,Centroid,9\n"
GROUPS = 'use_group,uses\nmotorised,"auto, truck"\nauto,"sov,hov2"\n'


def test_gmns_uses_and_centroids(tmp_path):
    config = "long_length,speed,crs\nkilometer,mph,local\n"
    network = read(gmns(tmp_path, link=MIXED, node=NODE, config=config, use_group=GROUPS))
    assert network.free_flow[:3] * 25 * 1609.344 == pytest.approx([1000, 1005.84, 500])
    learner = roads.RouteLearner(network)
    assert learner.propose(1, 3).links == ["road", "on"]
    assert (learner.propose(3, 9).links, learner.propose(9, 1).links) == (["out"], ["in"])
    trips = pd.DataFrame({"total_s": 200, "links": ["road on", "path on", "in out", "out"]})
    assert roads.read_trips(trips, network).skipped["reason"].to_dict() == {
        1: "closed link",
        2: "through a zone",
    }
    by_nodes = roads.read_trips(
        pd.DataFrame({"total_s": 200, "nodes": ["1 2 3", "1 9 3"]}), network
    )
    assert list(network.link_ids[by_nodes.trips.paths.columns]) == ["road", "on"]
    with pytest.raises(InputError, match="--mode walk"):
        roads.fit(network, trips)
    assert list(read(tmp_path, mode="walk").link_ids) == ["path", "in", "out"]
    assert read(tmp_path, mode="all").links == 5


def test_a_network_for_walkers_alone_needs_no_mode():
    assert "all are open" in read(LINKS.assign(allowed_uses="walk")).notes[0]
    assert read(LINKS.assign(allowed_uses=["auto bike", "walk"] * 24)).links == 24
    with pytest.raises(InputError, match="no link allows 'car'; its uses are walk"):
        read(LINKS.assign(allowed_uses="walk"), mode="car")


def test_osm2gmns_has_no_config_and_may_be_zipped_with_shared_geometry(tmp_path):
    links = LINKS.set_axis(
        ["link_id", "from_node_id", "to_node_id", "length", "link_type_name"], axis=1
    )
    shapes = pd.DataFrame({"geometry_id": LINKS["link_id"], "geometry": GEOMETRIES["WKT"]})
    (tmp_path / "net").mkdir()
    gmns(
        tmp_path / "net",
        link=links.assign(osm_way_id=5, link_type=3, geometry_id=LINKS["link_id"]).to_csv(),
        node=NODES.set_axis(["node_id", "x_coord", "y_coord"], axis=1).to_csv(),
        geometry=shapes.to_csv(),
    )
    packed = shutil.make_archive(tmp_path / "city", "zip", tmp_path, "net")
    for source in (tmp_path / "net", tmp_path / "net/link.csv", packed):
        assert_same(network := read(source))
        assert (network.shapes.known.all(), list(network.classes)) == (True, list(CLEAN.classes))


def test_gmns_lengths_in_feet_are_stopped_though_half_are_blank(tmp_path):
    lengths = (LINKS["length_m"] / 0.3048).mask(LINKS.index % 2 == 0)
    links = LINKS.drop(columns="length_m").assign(length=lengths).to_csv()
    gmns(tmp_path, link=links, node=NODES.to_csv(), config="short_length,long_length\nfoot,mile\n")
    with pytest.raises(InputError, match="--length-unit ft"):
        read(tmp_path)


def osmnx_graph(nodes, lines, **facts):
    graph = nx.MultiDiGraph(**facts)
    graph.add_nodes_from(zip(NODES["node_id"], nodes, strict=True))
    for (_, tail, head, length, _), line in zip(LINKS.to_numpy(), lines, strict=True):
        graph.add_edge(
            tail, head, osmid="[1, 6]", length=str(length), oneway="False", geometry=line
        )
    return graph


def test_osmnx_1_leaves_merged_junctions_without_degrees_and_gephi_s_nodes_bare(tmp_path):
    places = PROJECTED[["x", "y"]].join(NODES[["lon", "lat"]]).astype(str).to_dict("records")
    places[5] = {axis: places[5][axis] for axis in "xy"}
    projected = shapely.to_wkt(shapely.linestrings(in_utm(BENT)))
    graphs = [
        osmnx_graph(places, projected, crs="+proj=utm +zone=31 +ellps=WGS84 +units=m +type=crs"),
        osmnx_graph([{}] * len(NODES), GEOMETRIES["WKT"]),
    ]
    for graph in graphs:
        with gzip.open(tmp_path / "g.graphml.gz", "wb") as stream:
            nx.write_graphml(graph, stream)
        network = read(tmp_path / "g.graphml.gz")
        order = network.link_ids.get_indexer(LINKS["from"] + "-" + LINKS["to"] + "-0")
        np.testing.assert_allclose(network.points[network.ends[:, order]], ENDS, atol=1e-7, rtol=0)
        assert network.geographic
        assert network.length_m[order].tolist() == CLEAN.length_m.tolist()


def test_tntp_finds_its_nodes_and_leaves_out_a_closed_link(tmp_path):
    (tmp_path / "Ox_Net.tntp").write_text(
        "<NUMBER OF LINKS> 3\n1 3 9 0 inf;\n1 2 9 1 1;\n2 3 9 1 1;"
    )
    (tmp_path / "Ox_Nodes.tntp").write_text("NodeID X Y\n1 0 0\n2 1 1\n3 2 0\n")
    network = read(tmp_path / "Ox_Net.tntp")
    assert network.points[network.node_number(3)].tolist() == [2, 0]
    assert roads.RouteLearner(network).propose(1, 3).links == ["2", "3"]


def test_a_huge_tntp_file_is_refused_unread(tmp_path):
    with (tmp_path / "x_net.tntp").open("wb") as stream:
        stream.write(b"\xff")  # which reading would report instead
        stream.truncate(tntp.LIMIT_MIB * 2**20 + 1)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path / "x_net.tntp")
