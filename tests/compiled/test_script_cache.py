"""What a bundle's compile phase keeps must serve wherever the judge runs it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numba
import pytest

from tadoru.compiled.bundle import bundle_script
from tadoru.compiled.processor import use_common_target
from tadoru.compiled.user_cache import entry_name

HAS_AVX2 = llvm.get_host_cpu_features().get("avx2")
ON_ANOTHER_PROCESSOR = """import runpy, sys, llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features["sha"] = False
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "haswell", lambda: features
runpy.run_path(sys.argv.pop(), run_name="__main__")
"""


@pytest.mark.slow
def test_a_copy_on_another_processor_compiles_only_what_reads_a_changed_global(tmp_path):
    bundle_script(Path(__file__).with_name("own_kernels.py"), main := tmp_path / "first/Main.py")
    subprocess.run([sys.executable, main, "ONLINE_JUDGE"], check=True, capture_output=True)
    copy = shutil.copytree(main.parent, tmp_path / "second", copy_function=shutil.copy)
    shutil.rmtree(main.parent)
    start = ["-c", ON_ANOTHER_PROCESSOR] if HAS_AVX2 else []
    said = subprocess.check_output([sys.executable, *start, copy / "Main.py"], input="5", text=True)
    assert said.splitlines() == ["4 1 2 7 5 5 5", "helper late sized"]


@pytest.mark.skipif(not HAS_AVX2, reason="the common target is for processors with AVX2")
@pytest.mark.parametrize("lacking", [None, "avx2", "bmi2", "fma", "movbe"])
def test_only_a_processor_with_every_feature_takes_the_common_target(lacking, monkeypatch):
    features = llvm.get_host_cpu_features() | {lacking: False}
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)
    monkeypatch.setattr(os, "environ", {})
    use_common_target()
    assert bool(os.environ) == (lacking is None)


def test_another_target_has_other_entries(monkeypatch):
    own = entry_name(())
    monkeypatch.setattr(numba.config, "CPU_NAME", "x86-64-v3")
    assert entry_name(()) != own


@pytest.mark.parametrize("name", ["NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX"])
def test_a_target_that_the_user_chose_is_kept(name, monkeypatch):
    monkeypatch.setattr(os, "environ", {name: "0"})
    use_common_target()
    assert os.environ == {name: "0"}
