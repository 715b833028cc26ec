import csv
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_refused, run_tadoru

from tadoru.ahc003.case import format_case, read_case
from tadoru.ahc003.contest.stream import Stream
from tadoru.ahc003.contest.terrain import draw_terrain, estimate_parameters
from tadoru.ahc003.seeds import parse_seeds
from tadoru.errors import InputError


@pytest.mark.slow
def test_gen_matches_all_the_official_hashes(shared, tmp_path):
    assert run_tadoru("ahc003", "gen", "0-99", "--out", tmp_path).returncode == 0
    official = (shared / "ahc003/cases/SHA256SUMS").read_text().splitlines()
    files = sorted(tmp_path.iterdir())
    assert [f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}" for f in files] == official


def test_seed_1_has_its_official_hash(case_file):
    digest = "fd28e1fcd8c2f0ff54be4fb053718f692ffdef33b211b8fc5ba7dd10fe79af3c"
    assert hashlib.sha256(case_file.read_bytes()).hexdigest() == digest


def test_parameters_match_the_published_ones(shared):
    for row in csv.DictReader((shared / "ahc003/rivals.csv").read_text().splitlines()[:60]):
        assert draw_terrain(Stream(int(row["seed"])))[0] == (int(row["D"]), int(row["M"]))


@given(st.integers(0, 2**64 - 1))
def test_parameters_can_be_estimated_from_the_edges(seed):
    truth, edges = draw_terrain(Stream(seed))
    estimate = estimate_parameters(edges)
    assert estimate.levels == truth.levels
    assert 0.96 * truth.spread <= estimate.spread <= truth.spread


def test_a_case_survives_being_saved_by_another_editor(case, tmp_path):
    text = format_case(case).replace(" ", " \t").replace("\n", " \r\n\r\n")
    (tmp_path / "case.txt").write_bytes(text.encode("utf-8-sig"))
    assert read_case(tmp_path / "case.txt") == case


@pytest.mark.parametrize(
    ("number", "line", "message"),
    [
        (3, "5000 " * 28, "29 edge lengths"),
        (31, "5000 " * 29 + "x", "'x' is not a whole number"),
        (59, "5000 " * 29 + "-1", "'-1' is not a whole number"),
        (60, "0 0 30 0 100 1.0", "from 0 to 29"),
        (61, "4 4 4 4 100 1.0", "different vertices"),
        (62, "0 0 9 9 100", "si sj ti tj a e"),
        (63, "0 0 9 9 100 nan", "noise factor"),
        (64, "0 0 9 9 100 1.05x", "noise factor"),
        (1059, "", "1059 lines, not 1058"),
        (1060, "0 0 9 9 100 1.0", "1059 lines, not 1060"),
    ],
)
def test_a_malformed_case_names_its_line(case, tmp_path, number, line, message):
    lines = format_case(case).split("\n")
    lines[number - 1] = line
    (tmp_path / "case.txt").write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {number}: .*{message}"):
        read_case(tmp_path / "case.txt")


def test_seeds_come_from_ranges_lists_and_files(tmp_path):
    assert parse_seeds("3,5, 8-10,5") == [3, 5, 8, 9, 10]
    (tmp_path / "seeds.txt").write_bytes(b"\xef\xbb\xbf7\r\n\r\n 18446744073709551615 \r\n")
    assert parse_seeds(str(tmp_path / "seeds.txt")) == [7, 2**64 - 1]


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ("9-3", "backwards"),
        ("", "no seeds"),
        ("1--2", "range such as"),
        ("0-99999999999", "limit"),
        (str(2**64), "2\\^64"),
        ("absent.txt", "cannot read"),
    ],
)
def test_bad_seeds_are_named(seeds, message):
    with pytest.raises(InputError, match=message):
        parse_seeds(seeds)


def test_gen_writes_nothing_from_a_bad_file_of_seeds(tmp_path):
    (tmp_path / "seeds.txt").write_text("1\nten\n")
    assert_refused(run_tadoru("ahc003", "gen", "seeds.txt", "--out", "in", cwd=tmp_path), "line 2")
    assert not (tmp_path / "in").exists()
