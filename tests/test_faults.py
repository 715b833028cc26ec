"""Full disks, kills, tight memory, read-only folders and races."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from support import assert_refused, run_tadoru

from tadoru import roads
from tadoru.ahc003.generator import write_case
from tadoru.ahc003.results import Result, write_results
from tadoru.compiled.sources import PACKAGE_ROOT
from tadoru.files import archive
from tadoru.files.sheets import LIMIT_MIB, MOST_ROWS

ROW = Result(1, 696, 2, 970_000_000, "ok", 1.0, 0.9, "", "", "x")
MEBIBYTE = 2**20
ONE_KERNEL = (
    "from tadoru.graph.network import build_network\n"
    "from tadoru.graph.shortest import distances, grow_tree\n"
    "print(distances(build_network(2, [0], [1]), [3], 0)[1], len(grow_tree.stats.cache_hits))"
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, town = tmp_path_factory.mktemp("inputs"), roads.generate_town(3, 30)
    town.write(folder)
    model = roads.fit(roads.read_network(town.links, town.nodes), town.trips[:20], effort=1e-6)
    roads.save(model, folder / "model")
    town.trips[27:].to_csv(folder / "more.csv", index=False)
    write_results(folder / "run.csv", [ROW])
    write_case(1, folder)
    return folder


def capped(limit, size):
    return lambda: resource.setrlimit(limit, (size, size))


@pytest.mark.parametrize(
    "line",
    [
        "ahc003 gen 1 --out . > 0001.txt",
        "ahc003 bundle --out Main.py > Main.py",
        "ahc003 compare run.csv run.csv --plot p.png > p.png",
        "fit links.csv trips.csv --effort 0.001 --out model > model",
        "update model more.csv > model",
        "predict model trips.csv --out p.xlsx > p.xlsx",
        "links model --out l.geojson > l.geojson",
        "map model --out map.html > map.html",
    ],
)
def test_a_full_disk_leaves_the_earlier_file_whole(inputs, tmp_path, line):
    *arguments, _, name = line.split()
    folder = shutil.copytree(inputs, tmp_path / "copy")
    if not (folder / name).exists():
        (folder / name).write_text("earlier")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run_tadoru(*arguments, cwd=folder, preexec_fn=capped(resource.RLIMIT_FSIZE, 300))
    assert_refused(result, "cannot write", name)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_row_that_does_not_fit_is_taken_back(tmp_path):
    write_results(path := tmp_path / "run.csv", [ROW])
    before = path.read_bytes()
    code = f"from tadoru.ahc003.results import *; append_result(Path('run.csv'), {ROW!r})"
    cap = capped(resource.RLIMIT_FSIZE, len(before) + 9)
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, preexec_fn=cap, capture_output=True
    )
    assert b"no room" in result.stderr
    assert path.read_bytes() == before


def test_a_kill_in_mid_write_leaves_the_earlier_file_whole(tmp_path):
    (tmp_path / "file").write_text("earlier")
    code = (
        "import os, pathlib; from tadoru.files.atomic import replacing\n"
        "with replacing(pathlib.Path('file')) as stream:\n"
        "    stream.write(b'x' * 10**6); stream.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "file").read_text() == "earlier"


def write_bomb(path, row, mebibytes):
    member = gzip.compress(row * (MEBIBYTE // len(row)))
    path.write_bytes(gzip.compress(b"trip_id,total_s,links\n") + member * mebibytes)


def write_swollen_zip(path):
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr("header.npy", b"")
        packed.infolist()[0].file_size = archive.MOST_UNPACKED_BYTES + 1


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.csv.gz", lambda path: write_bomb(path, b"1 " * 5000 + b"\n", LIMIT_MIB + 99), "MiB"),
        ("t.csv.gz", lambda path: write_bomb(path, b"1,2,3\n", 1000), f"{MOST_ROWS:,} rows"),
        ("t.xlsx", write_swollen_zip, "MiB, unpacked"),
        ("model", write_swollen_zip, "unpacks to over"),
    ],
)
def test_input_past_a_limit_is_refused_within_little_memory(inputs, tmp_path, name, write, message):
    write(tmp_path / name)
    files = (name, inputs / "trips.csv") if name == "model" else (inputs / "model", name)
    cap = capped(resource.RLIMIT_DATA, 1000 * MEBIBYTE)
    assert_refused(run_tadoru("evaluate", *files, cwd=tmp_path, preexec_fn=cap), message)


def start_kernel(folder, cache):
    environment = {**os.environ, "TADORU_CACHE": str(cache)}
    command = [sys.executable, "-B", "-c", ONE_KERNEL]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def test_two_processes_may_compile_at_once_and_write_nothing_into_the_installation(tmp_path):
    package = shutil.copytree(PACKAGE_ROOT, tmp_path / "tadoru")
    before = sorted(package.rglob("*"))
    racers = [start_kernel(tmp_path, tmp_path / "cache") for _ in range(2)]
    assert [racer.communicate()[0].split()[0] for racer in racers] == ["3.0", "3.0"]
    assert start_kernel(tmp_path, tmp_path / "cache").communicate()[0].split() == ["3.0", "1"]
    assert sorted(package.rglob("*")) == before


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert start_kernel(tmp_path, tmp_path / "file/cache").communicate()[0].split() == ["3.0", "0"]
