"""A kernel cache that is damaged, read-only or full."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile

import pytest
from support import TADORU, assert_refused

from tadoru.ahc003.generator import write_case
from tadoru.ahc003.results import read_results
from tadoru.ahc003.strategies import strategy_command
from tadoru.compiled import store

pytestmark = pytest.mark.slow

DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "four zeros": lambda data: bytes(4),
    "all zeros": lambda data: bytes(len(data)),
    "partly zeroed": lambda data: data[:200] + bytes(4096) + data[4296:],
}
ONE_KERNEL = (
    "from tadoru.graph.network import build_network\n"
    "from tadoru.graph.shortest import distances, grow_tree\n"
    "print(distances(build_network(2, [0], [1]), [3], 0)[1], len(grow_tree.stats.cache_hits))"
)
# Root ignores files' permissions, unless it gives up that power.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
SOLVER = strategy_command("article", 100)


def run(command, cache, **options):
    environment = os.environ | {"TADORU_CACHE": str(cache), "TMPDIR": str(cache.parent)}
    return subprocess.run(
        command, env=environment, cwd=cache.parent, capture_output=True, text=True, **options
    )


def judging(folder):
    case = write_case(1, folder)
    return [*TADORU, "--quiet", "ahc003", "judge", case, "--time-limit", "100", "--", *SOLVER]


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warmed")
    result = run(judging(folder), folder / "cache", check=True)
    return folder / "cache", result.stdout


@pytest.fixture
def cache(warmed, tmp_path):
    return shutil.copytree(warmed[0], tmp_path / "cache")


def entries(cache, pattern):
    found = list(cache.rglob(pattern))
    assert found
    return found


def make_read_only(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    assert subprocess.run([*UNPRIVILEGED, "touch", folder / "x"], capture_output=True).returncode


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_not_read(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("TADORU_CACHE", str(tmp_path))
    store.write_entry("module/kernel", content := b"machine code" * 1000)
    assert store.read_entry("module/kernel") == content
    path = store.cache_root() / "module/kernel"
    path.write_bytes(damage(path.read_bytes()))
    assert store.read_entry("module/kernel") is None


def test_a_damaged_kernel_is_compiled_again_and_mended(cache):
    for path in entries(cache, "grow_tree-*"):
        path.write_bytes(DAMAGE["partly zeroed"](path.read_bytes()))
    said = [run([sys.executable, "-c", ONE_KERNEL], cache).stdout.split() for _ in range(2)]
    assert said == [["3.0", "0"], ["3.0", "1"]]


def test_judge_plays_from_a_read_only_cache(warmed, cache, tmp_path):
    make_read_only(cache)
    result = run([*UNPRIVILEGED, *judging(tmp_path)], cache)
    assert (result.returncode, result.stdout) == (0, warmed[1]), result.stderr
    assert "Compiling" not in result.stderr


def test_what_a_read_only_cache_lacks_is_compiled_before_the_clock_starts(cache, tmp_path):
    for path in entries(cache, "*.moments-*/*"):
        path.unlink()
    make_read_only(cache)
    options = "--out", "r.csv", "--time-limit", "100"
    result = run([*UNPRIVILEGED, *TADORU, "ahc003", "bench", "1", *options, "--", *SOLVER], cache)
    assert result.returncode == 0, result.stderr
    assert "set TADORU_CACHE" in result.stderr
    assert read_results(tmp_path / "r.csv")[0].stderr == ""  # the solver announced no compiling
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "r.csv"]


def test_judge_plays_though_no_file_can_be_written_anywhere(warmed, cache, tmp_path):
    for path in entries(cache, "*.moments-*/*"):
        path.unlink()
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # noqa: E731
    result = run(judging(tmp_path), cache, preexec_fn=full)
    assert (result.returncode, result.stdout) == (0, warmed[1]), result.stderr


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a file system in memory")
def test_kernels_are_shared_through_memory_if_the_disk_takes_none(tmp_path, monkeypatch):
    (blocked := tmp_path / "file").touch()
    monkeypatch.setattr(os, "environ", os.environ | {"TADORU_CACHE": str(blocked)})
    monkeypatch.setattr(tempfile, "tempdir", str(blocked))
    monkeypatch.setattr(store, "_unsaved", {})
    store.write_entry("module/kernel", b"machine code")
    assert store.read_entry("module/kernel") is None
    store.share_unsaved()
    assert store.read_entry("module/kernel") == b"machine code"


def test_warm_does_not_claim_to_have_filled_a_cache_that_takes_nothing(tmp_path):
    (tmp_path / "file").touch()
    assert_refused(run([*TADORU, "warm"], tmp_path / "file"), "cannot write", "set TADORU_CACHE")
