import os
import shutil
import subprocess
import sys

import grimp

from tadoru.compiled.sources import PACKAGE_ROOT, imported_modules, source_text

CALLER = """from tadoru.callee import inner
from tadoru.compiled.kernels import kernel
@kernel
def outer():
    return inner()
"""
CALLEE = """from tadoru.compiled.kernels import kernel
from tadoru.constant import VALUE
@kernel
def inner():
    return VALUE
"""


def test_an_edit_two_imports_away_is_never_stale(tmp_path):
    package = shutil.copytree(PACKAGE_ROOT, tmp_path / "tadoru")
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE)

    def value_and_cache_hits(constant, then=""):
        (package / "constant.py").write_text(f"VALUE = {constant}\n")
        code = (
            f"from tadoru.caller import outer\n{then}\nprint(outer(), len(outer.stats.cache_hits))"
        )
        environment = {**os.environ, "TADORU_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert value_and_cache_hits(1) == ["1", "0"]
    assert value_and_cache_hits(2) == ["2", "0"]
    assert value_and_cache_hits(1) == ["1", "1"]
    edit_after_import = "open('tadoru/constant.py', 'w').write('VALUE = 4\\n')"
    assert value_and_cache_hits(3, edit_after_import) == ["3", "0"]
    assert value_and_cache_hits(4) == ["4", "0"]


def test_the_fingerprint_covers_everything_that_a_kernel_module_imports():
    graph = grimp.build_graph("tadoru", cache_dir=None)
    with_kernels = [name for name in graph.modules if "kernel\ndef " in source_text(name)]
    assert "tadoru.sums.lines.gibbs" in with_kernels
    for name in with_kernels:
        assert graph.find_upstream_modules(name) <= imported_modules(name), name
