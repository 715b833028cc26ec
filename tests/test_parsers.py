"""Whatever is done to a good file, each reader gives a result or an InputError."""

import io
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tadoru
from tadoru import roads
from tadoru.ahc003.case import format_case, read_case
from tadoru.ahc003.experiments.tuning_log import Trial, TuningLog
from tadoru.ahc003.generator import generate
from tadoru.ahc003.protocol import serve
from tadoru.ahc003.replay import read_paths, replay
from tadoru.ahc003.results import Result, read_results, write_results
from tadoru.ahc003.seeds import parse_seeds
from tadoru.ahc003.settings_file import read_settings, write_settings
from tadoru.ahc003.strategies import Strategy
from tadoru.errors import InputError
from tadoru.files.export import write_table
from tadoru.roads.trips.clock import minute_of

CASE = generate(1)[0]
TOWN = roads.generate_town(2, 6)
NETWORK = roads.read_network(TOWN.links, TOWN.nodes)
TASK = {"strategy": "best", "seeds": [1, 2]}
SNIPPETS = [*'\n\r\t ,;"-.:[]{}=\0', "9" * 25, "1e999", "nan", "-1", "null", "辿", "²", "Z", "+99"]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 6),
        st.sampled_from(SNIPPETS).map(str.encode) | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=3,
)


class Idle:
    def answer(self, query):
        return "U"

    def learn(self, total):
        pass


def text(content):
    return lambda path: path.write_text(content)


def table(frame):
    return lambda path: write_table(path, frame)


def first_paths():
    queries = [turn.query for turn in CASE.turns[:4]]
    moves = (
        "D" * (c - a) + "U" * (a - c) + "R" * (d - b) + "L" * (b - d) for a, b, c, d in queries
    )
    return "\n".join(moves)


def write_log(path):
    log = TuningLog(path, TASK)
    log.trials.append(Trial({"optimism": 0.5}, {1: 900, 2: 800}, 850.0))
    log.save()


def write_graph(path):
    graph = nx.path_graph(3, nx.MultiDiGraph)
    nx.set_edge_attributes(graph, "12.5", "length_m")
    nx.write_graphml(graph, path)


def read_trips(path):
    return roads.read_trips(path, NETWORK)


def as_lines(path):
    return path.read_text(errors="replace")


def play_protocol(path):
    serve(Idle(), io.StringIO(as_lines(path) + "0 0 9 9\n90000\n" * 1000), io.StringIO())


BY_LINK = TOWN.trips.assign(link_id=TOWN.trips["links"].str.split()).explode("link_id")
RESULT = Result(1, 696, 2, 970_000_000, "ok", 1.0, 0.9, "", "'=1'", "'best' in 2 s")
FILES = {
    "case.txt": (text(format_case(CASE)), read_case),
    "paths.txt": (text(first_paths()), lambda path: replay(CASE, read_paths(path))),
    "protocol.txt": (text("0 0 9 9\n90000\n"), play_protocol),
    "seeds.txt": (text("1\n2-5,7\n"), lambda path: parse_seeds(str(path))),
    "seeds.csv": (text("Seed,note\n1,a\n2,b\n"), lambda path: parse_seeds(str(path))),
    "time.txt": (text("2024-01-31T08:30:00+01:00"), lambda path: minute_of(as_lines(path), "UTC")),
    "run.csv": (lambda path: write_results(path, [RESULT, RESULT._replace(seed=2)]), read_results),
    "settings.json": (lambda path: write_settings(path, Strategy()), read_settings),
    "log.json": (write_log, lambda path: TuningLog(path, TASK)),
    "links.csv": (table(TOWN.links), roads.read_network),
    "nodes.csv": (table(TOWN.nodes), lambda path: roads.read_network(TOWN.links, path)),
    "graph.graphml": (write_graph, roads.read_network),
    "by_link.csv": (table(BY_LINK.drop(columns="links")), read_trips),
    **{
        f"trips.{kind}": (table(TOWN.trips), read_trips)
        for kind in ("csv", "csv.gz", "parquet", "xlsx")
    },
    "model": (
        lambda path: roads.save(roads.fit(NETWORK, TOWN.trips, effort=1e-6), path),
        roads.load,
    ),
    "run.npz": (
        lambda path: tadoru.NoisySums(1, tadoru.Normal(0, 1), seed=1).sample(4).save(path),
        tadoru.load,
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_any_edit_gives_a_result_or_a_clear_error(name, tmp_path):
    (write, read), path = FILES[name], tmp_path / name
    write(path)
    good = path.read_bytes()
    read(path)

    @given(EDITS)
    def edited(edits):
        content = bytearray(good)
        for share, cut, new in edits:
            at = int(share * len(content))
            content[at : at + cut] = new
        path.write_bytes(content)
        with suppress(InputError):
            read(path)

    edited()


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: "Case 1\n\n" + lines.replace(" ", ";").replace(".", ",").replace("\n", ";\n"),
        lambda lines: "\ufeff" + lines.replace(" ", ",").replace("\n", "\r\n"),
        lambda lines: lines.replace(" ", "\t").replace(".", ","),
    ],
)
def test_a_case_from_a_spreadsheet_is_the_same_case(change, tmp_path):
    (tmp_path / "case.csv").write_text(change(format_case(CASE)), encoding="utf-8")
    assert read_case(tmp_path / "case.csv") == CASE


@pytest.mark.parametrize("content", ["Hard ones\n\nNote; SEED \na;3\n;\nb;8\n", "seed\r\n3\r\n8"])
def test_seeds_may_be_a_column_of_a_table(content, tmp_path):
    (tmp_path / "seeds.csv").write_text(content)
    assert parse_seeds(str(tmp_path / "seeds.csv")) == [3, 8]


def test_a_total_row_is_no_link_and_a_class_has_no_letter_case():
    links = TOWN.links.assign(**{"class": ["Street", "STREET"] * 4})
    links.loc[len(links)] = ["Total", "12", "12", links["length_m"].sum(), ""]
    network = roads.read_network(links)
    assert (network.links, list(network.classes.categories)) == (8, ["street"])


def test_other_headers_text_cells_and_a_count_of_links(tmp_path):
    clean, trips = read_trips(TOWN.trips).trips, TOWN.trips.set_index("trip_id", drop=False)
    assert list(read_trips(trips).ids) == list(clean.ids)
    trips = trips.assign(total_s=trips["total_s"].astype(str).str.replace(".", ","))
    trips.columns = ["TripID", "StartTime", "Total (s)", "Links"]
    trips.to_excel(tmp_path / "t.xlsx", index=False)
    found = read_trips(tmp_path / "t.xlsx").trips
    assert (list(found.totals), list(found.minutes)) == (list(clean.totals), list(clean.minutes))
    with pytest.raises(InputError, match="not the same paths"):
        read_trips(TOWN.trips.assign(links="2", nodes="0 1 3"))
