import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import NOT_ON_ATCODER, assert_refused, run_tadoru

from tadoru import InputError
from tadoru.compiled.bundle import bundle_script
from tadoru.compiled.store import cache_root
from tadoru.mcmc.density.warm import warm_kernels

BALANCE = Path(__file__).parents[2] / "examples/balance.py"


def bundled(source, folder):
    (folder / "solver.py").write_text(source, encoding="utf-8")
    bundle_script(folder / "solver.py", folder / "Main.py")
    return folder / "Main.py"


def run(main, *arguments):
    """As on AtCoder. With the installed package barred, only the bundle's copy can be found."""
    start = f"import runpy, sys; {NOT_ON_ATCODER}; sys.argv[:] = {[str(main), *arguments]}\n"
    start += "sys.path[:] = [p for p in sys.path if not p.endswith('src')]\n"
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    return subprocess.check_output([sys.executable, "-c", start], text=True, timeout=300)


@pytest.mark.slow
def test_the_balance_example_compiles_ahead_and_then_runs_as_it_does_unbundled(tmp_path):
    main = tmp_path / "Main.py"
    assert run_tadoru("bundle", BALANCE, "--out", main).returncode == 0
    assert run(main, "ONLINE_JUDGE") == ""
    compiled = sorted(tmp_path.glob("tadoru-*/kernels/*/*/*"))
    said = run(main)
    assert compiled
    assert compiled == sorted(tmp_path.glob("tadoru-*/kernels/*/*/*"))
    assert said == subprocess.check_output([sys.executable, BALANCE], text=True)
    assert float(re.findall(r"([\d.]+)%", said)[-1]) < 5


@pytest.mark.parametrize(
    "source",
    [
        "import tadoru\nprint(tadoru.InputError('辿る'))",
        "import tadoru as td\nprint(td.InputError('辿る'))",
        "def main():\n    from tadoru import InputError as E\n    print(E('辿る'))\nmain()",
        "from tadoru import errors\nprint(errors.InputError('辿る'))",
        "import tadoru.errors\nprint(tadoru.errors.InputError('辿る'))",
        '\ufeff#!/bin/python\r\n"""Doc."""\r\nfrom __future__ import annotations\r\n'
        'x: X\r\nprint("辿る")',
    ],
)
def test_any_way_of_importing_works(source, tmp_path):
    main = bundled(source, tmp_path)
    assert run(main, "ONLINE_JUDGE") == ""
    assert run(main) == "辿る\n"


def test_modules_that_would_not_fit_are_compressed(tmp_path):
    names = "sample, Independent, Slice, NoisySums, ChangePointSums, LineTracker"
    main = bundled(f"from tadoru import {names}\nprint(NoisySums.__module__)", tmp_path)
    assert "class NoisySums" not in main.read_text(encoding="utf-8")
    assert run(main).startswith("tadoru.")


def test_a_script_that_knows_of_the_compile_phase_runs_in_it(tmp_path):
    main = bundled("import sys\nprint(sys.argv[-1] == 'ONLINE_JUDGE')", tmp_path)
    assert run(main, "ONLINE_JUDGE") == "True\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "not valid Python.*line 1"),
        ("print(t'{1}')", "not valid Python 3.13"),
        ("import tadoru\ntadoru.NoisySum", "no 'NoisySum'"),
        ("from tadoru import *", "name what you import"),
        ("from tadoru import plot_trace", "needs matplotlib"),
        ("import helper", "imports helper from a file of yours"),
        pytest.param("#" * 600_000, "512 KiB", id="long"),
    ],
)
def test_what_would_fail_on_atcoder_is_refused(source, message, tmp_path):
    (tmp_path / "helper.py").touch()
    with pytest.raises(InputError, match=message):
        bundled(source, tmp_path)
    assert not (tmp_path / "Main.py").exists()


def test_the_script_is_never_written_over(tmp_path):
    (script := tmp_path / "Main.py").write_text("print(1)")
    assert_refused(run_tadoru("bundle", script, "--out", script), "also an input")
    assert script.read_text() == "print(1)"


SAMPLER = """import sys
import numpy as np
from numba.core import event
import tadoru

def density(mu, y):
    return tadoru.logpdf.normal(y, mu, 1.0)

def mean(y):
    run = tadoru.sample(density, {"mu": np.zeros(len(y))}, data={"y": y}, seed=1)
    return tadoru.derive(run, lambda mu: mu[-1])["value"].mean()

if sys.argv[-1] == "ONLINE_JUDGE":
    mean(np.zeros(1))
else:
    with event.install_recorder("numba:compile") as compiled:
        print(round(mean(np.array([1.0, 7.0]))), len(compiled.buffer))
"""


@pytest.mark.slow
def test_a_density_is_kept_from_the_compile_phase_for_any_user_and_size(tmp_path, monkeypatch):
    warm_kernels()  # the bundle borrows them from the usual cache, to save time
    monkeypatch.setenv("TADORU_SHARED_KERNELS", str(cache_root().parent))
    main = bundled(SAMPLER, tmp_path)
    assert run(main, "ONLINE_JUDGE") == ""
    kept = list(tmp_path.glob("tadoru-*/kernels/*/functions/*"))
    assert [path.stat().st_mode for path in kept] == [main.stat().st_mode] * 2
    assert run(main) == "7 0\n"
