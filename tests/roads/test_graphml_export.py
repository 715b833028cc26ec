"""The graph for OSMnx, read as OSMnx reads it, and by Tadoru."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

from tadoru import roads
from tadoru.cli.main import tadoru
from tadoru.errors import InputError

NODES = pd.DataFrame({"node_id": ["1", "2", "3"], "lon": [10, 10.001, 10.002], "lat": 45.0})
BENT = "LINESTRING (10 45, 10.0005 45.0003, 10.001 45)"
LINKS = pd.DataFrame(
    [
        ("straight", "1", "2", True, None, "A & B <St>"),
        ("bent", "1", "2", False, BENT, "通り\x01"),
        ("bent:reversed", "2", "3", True, None, ""),
        (
            "loop",
            "3",
            "3",
            False,
            "LINESTRING (10.002 45, 10.002 45.001, 10.003 45, 10.002 45)",
            "",
        ),
    ],
    columns=["link_id", "from", "to", "directed", "geometry", "name"],
)


def fitted(links, nodes=None):
    paths = ["straight bent:reversed", "bent", "bent:reversed loop"]
    trips = pd.DataFrame({"trip_id": range(3), "total_s": [20, 14, 45], "links": paths})
    return roads.fit(roads.read_network(links, nodes), trips, effort=1e-6, workers=1)


def as_osmnx_reads(path):
    """It takes nodes' ids for integers, and fails on a datum that is not text."""
    graph = nx.read_graphml(path, node_type=int, force_multigraph=True)
    assert graph.is_directed()
    for *_, data in (*graph.nodes(data=True), *graph.edges(data=True)):
        assert all(isinstance(value, str) and value for value in data.values())
    return graph


def edges_of(path):
    edges = nx.to_pandas_edgelist(as_osmnx_reads(path), edge_key="key").set_index("link_id")
    return edges.astype({"travel_time": float})


def test_each_edge_has_its_link_s_time_and_interval(model, tmp_path):
    options = {"at": "08:00", "interval": 0.5}
    assert roads.write_graphml(model, tmp_path / "g.graphml", **options) == model.network.links
    times = roads.link_times(model, **options).set_index("link_id")
    edges = edges_of(tmp_path / "g.graphml").loc[times.index]
    ours = edges[["travel_time", "travel_time_low", "travel_time_high", "speed_kph"]].astype(float)
    assert np.allclose(ours, times[["estimate", "low", "high", "speed_kmh"]], rtol=1e-6)
    assert np.allclose(edges["length"].astype(float), model.network.length_m)


def test_tadoru_reads_the_same_network_back(model, tmp_path):
    roads.save(model, tmp_path / "model")
    line = f"export {tmp_path}/model --to graphml --out {tmp_path}/g.graphml"
    assert f"{model.network.links} edges" in CliRunner().invoke(tadoru, line).stdout
    old, new = model.network, roads.read_network(tmp_path / "g.graphml")
    order = new.link_ids.get_indexer(old.link_ids)
    assert (new.node_names[new.ends[:, order]] == old.node_names[old.ends]).all()
    assert (new.points[new.ends[:, order]] == old.points[old.ends]).all()
    assert new.geographic
    assert list(new.classes[order]) == list(old.classes)
    assert np.allclose(new.length_m[order], old.length_m)
    assert np.allclose(new.free_flow[order], roads.link_times(model)["estimate"], rtol=1e-6)


def test_parallel_links_loops_two_way_links_and_awkward_text(tmp_path):
    roads.write_graphml(fitted(LINKS, NODES), file := tmp_path / "g.graphml")
    edges, back = edges_of(file), "bent:reversed:reversed"
    assert edges[["source", "target", "key"]].T.to_dict("list") == {
        "straight": [1, 2, 0],
        "bent": [1, 2, 1],
        back: [2, 1, 0],
        "bent:reversed": [2, 3, 0],
        "loop": [3, 3, 0],
    }
    assert edges.at[back, "travel_time"] == edges.at["bent", "travel_time"]
    assert shapely.from_wkt(edges.at[back, "geometry"]) == shapely.from_wkt(BENT).reverse()
    assert edges["name"].dropna().tolist() == ["A & B <St>", "通り\\x01", "通り\\x01"]
    assert roads.read_network(file).links == 5


@pytest.mark.parametrize("names", [["a", "b c", "<d>"], ["1", "01", "2"]])
def test_nodes_that_are_not_integers_are_numbered(names, tmp_path, caplog):
    links = LINKS[["link_id", "from", "to"]].replace(dict(zip("123", names, strict=True)))
    roads.write_graphml(fitted(links), file := tmp_path / "g.graphml")
    graph, edges = as_osmnx_reads(file), edges_of(file).loc[links["link_id"]]
    assert [graph.nodes[node]["node_id"] for node in edges["target"]] == links["to"].tolist()
    assert "the nodes are numbered" in caplog.text
    # With no coordinates and no lengths there are still times to route on.
    assert "crs" not in graph.graph
    assert not {"length", "speed_kph", "geometry"} & set(edges)
    assert (edges["travel_time"] > 0).all()


def test_what_cannot_work_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="needs the columns 'from' and 'to'"):
        roads.write_graphml(fitted(LINKS[["link_id"]]), tmp_path / "g.graphml")
    with pytest.raises(InputError, match="plain text"):
        roads.write_graphml(model, tmp_path / "g.graphml.gz")
    assert not list(tmp_path.iterdir())
    roads.save(model, file := tmp_path / "model")
    before, line = file.read_bytes(), f"export {file} --to graphml --out {file}"
    assert CliRunner().invoke(tadoru, line).exit_code != 0
    assert file.read_bytes() == before
    assert "only for --to osrm" in CliRunner().invoke(tadoru, f"{line}2 --prefer usual").stderr
