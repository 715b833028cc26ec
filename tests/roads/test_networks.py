import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadoru import InputError, roads

TNTP = """<NUMBER OF ZONES> 2
<FIRST THRU NODE> 3
<NUMBER OF LINKS> 5
<END OF METADATA>
~ Init node  Term node  Capacity  Length (km)  Free Flow Time ;
 3 1 10 1 0 0.15 4 0 0 1 ;
 1 4 10 1 1 0.15 4 0 0 1 ;
 3 4 10 9 9 0.15 4 0 0 2 ;
 4 2 10 1 1 0.15 4 0 0 1 ;
 2 3 10 1 1 0.15 4 0 0 1;
"""
LINKS = pd.DataFrame({"link_id": ["a", "b"], "from": [1, 2], "to": [2, 3], "length_m": [100, 90]})


def test_a_route_may_start_or_end_at_a_zone_but_not_cross_one(tmp_path):
    (tmp_path / "x_net.tntp").write_text(TNTP)
    learner = roads.RouteLearner(tmp_path / "x_net.tntp")
    assert learner.network.length_m.tolist() == [1000, 1000, 9000, 1000, 1000]
    assert learner.propose(3, 4).links == ["3"]
    assert learner.propose(1, 2).nodes == ["1", "4", "2"]
    assert learner.propose(1, 1).nodes == ["1"]
    with pytest.raises(InputError, match="node '3' cannot be reached from node '4'"):
        learner.propose(4, 3)


@given(st.integers(0, len(TNTP)), st.integers(0, 9), st.text("019.-<>~; \nx", max_size=4))
def test_any_edit_to_tntp_gives_a_network_or_a_clear_error(tmp_path_factory, at, cut, new):
    path = tmp_path_factory.getbasetemp() / "edited.tntp"
    path.write_text(TNTP[:at] + new + TNTP[at + cut :])
    try:
        assert roads.read_network(path).links == 5
    except InputError as error:
        assert "edited.tntp" in str(error)


@pytest.mark.parametrize(
    ("name", "links", "zones", "geographic"),
    [("SiouxFalls", 76, 0, True), ("Anaheim", 914, 38, False), ("ChicagoSketch", 2950, 0, False)],
)
def test_published_tntp_networks(shared, name, links, zones, geographic):
    network = roads.read_network(shared / f"roads/networks/tntp/{name}_net.tntp")
    assert (network.links, network.zones.sum(), network.geographic) == (links, zones, geographic)
    assert network.first_guess.min() > 0


def test_lima_is_in_feet_and_in_ohio(shared):
    network = roads.read_network(shared / "roads/networks/gmns_lima")
    assert (network.link_ids[0], network.directed.all()) == ("1 100002", True)
    assert network.length_m[0] == pytest.approx(277 * 0.3048)
    assert "read in ft" in network.notes[0]
    assert np.median(network.points, axis=0) == pytest.approx([-84.11, 40.74], abs=0.03)


def test_osmnx_graphml(shared):
    network = roads.read_network(shared / "roads/networks/osmnx/piedmont.graphml")
    assert (network.link_ids[0], network.length_m[0]) == ("53017091-53064327-0", 230.124)
    assert network.geographic
    assert network.points[network.node_number(53017091)].tolist() == [-122.2476037, 37.8262501]
    assert not any("[" in name for name in network.classes.categories)


def test_gmns_takes_its_units_from_its_config(tmp_path):
    (tmp_path / "link.csv").write_text(
        "link_id,from_node_id,to_node_id,directed,length,free_speed\nx,1,2,FALSE,0.5,25\n"
    )
    (tmp_path / "node.csv").write_text("node_id,x_coord,y_coord\n1,-71.1,42.4\n2,-71.11,42.4\n")
    with pytest.raises(InputError, match="--length-unit"):
        roads.read_network(tmp_path)
    (tmp_path / "config.csv").write_text("short_length,long_length,crs\nfoot,mile,4326\n")
    network = roads.read_network(tmp_path / "link.csv")
    assert (network.length_m[0], network.directed[0], network.geographic) == (804.672, False, True)


def test_a_multigraph_keeps_parallel_links_and_loops_also_through_graphml(tmp_path):
    graph = nx.MultiGraph()
    graph.add_edges_from([("007", "NA", {"length_m": 5}), ("007", "NA", {"length_m": 3})])
    graph.add_edge("NA", "NA", link_id="loop")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    for source in (graph, tmp_path / "g.graphml"):
        learner = roads.RouteLearner(source)
        assert learner.network.link_ids.tolist() == ["007-NA-0", "007-NA-1", "loop"]
        assert learner.propose("NA", "007").links == ["007-NA-1"]
    (tmp_path / "g.graphml").write_text("<graphml><graph>")
    with pytest.raises(InputError, match="as GraphML"):
        roads.read_network(tmp_path / "g.graphml")


def test_small_projected_coordinates_are_not_taken_for_degrees():
    nodes = pd.DataFrame({"node_id": [1, 2, 3], "x": [50.0, 50.1, 50.19], "y": 30.0})
    assert not roads.read_network(LINKS, nodes).geographic
    assert roads.read_network(LINKS.drop(columns="length_m"), nodes, crs="EPSG:4326").geographic


@pytest.mark.parametrize(
    ("links", "nodes", "message"),
    [
        (LINKS.assign(link_id="a"), None, "duplicate link_id 'a'"),
        (LINKS.drop(columns="to"), None, "no column 'to'"),
        (LINKS.assign(length_m=[1, -2]), None, "cannot be -2"),
        (LINKS.assign(length_m=[1, np.inf]), None, "cannot be inf"),
        (LINKS.assign(directed="maybe"), None, "not true or false"),
        (LINKS[:0], None, "has 0 links"),
        (LINKS, {"node_id": [1, 1], "lon": 0, "lat": 0}, "duplicate node_id"),
        (LINKS, {"node_id": [1], "lon": 1523373, "lat": 1003235}, "not degrees"),
        (LINKS, {"node_id": ["x"], "lon": 0, "lat": 0}, "none of the links' nodes"),
        (5, None, "not int"),
    ],
)
def test_a_bad_network_is_refused(links, nodes, message):
    with pytest.raises(InputError, match=message):
        roads.read_network(links, nodes and pd.DataFrame(nodes))
