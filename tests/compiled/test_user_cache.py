"""Users' compiled functions on disk. Clearing the table in memory stands for a new process."""

import os
import stat
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.typing import templates

import tadoru
from tadoru.compiled import store, user_cache
from tadoru.compiled.keys import code_key, is_portable
from tadoru.mcmc.density import functions


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Lists an empty cache of functions. The kernels still come from the usual one."""
    tadoru.grid(lambda x: 0.0, 0)
    monkeypatch.setenv("TADORU_SHARED_KERNELS", str(store.cache_root().parent))
    monkeypatch.setenv("TADORU_CACHE", str(tmp_path / "cache"))
    return lambda: sorted(tmp_path.glob("cache/*/functions*/*"))


def defined(source, file="<cell>"):
    namespace = {"__name__": "__main__"}
    exec(compile(PRELUDE + source, file, "exec"), namespace)
    return namespace["f"]


def afresh(function, data=None):
    """The value at 1, and whether that took compiling."""
    functions._COMPILED.clear()
    with event.install_recorder("numba:compile") as compiled:
        return float(tadoru.grid(function, 1, data=data)), bool(compiled.buffer)


PRELUDE = """import collections, enum, math, types, numba, numpy as np
from tadoru import logpdf
m = types.ModuleType("m")
"""
# Each with two fillings that must not share an entry.
EDITS = [
    ("f = lambda x: {}", "1", "1.0"),
    ("f = lambda x: {}", "0.0", "-0.0"),
    ("f = lambda x: math.{}(x[0])", "sin", "cos"),
    ("from numpy import {} as g\nf = lambda x: g(x[0])", "exp", "log"),
    ("from scipy.special import {} as g\nf = lambda x: g(x[0])", "expit", "gammaln"),
    ("g = logpdf.{}\nf = lambda x: g(x, 0, 1)", "normal", "cauchy"),
    ("import {} as g\nf = lambda x: g.sqrt(x[0])", "math", "cmath"),
    ("A = {}\nf = lambda x: [A for _ in x][0]", "1", "2"),
    ("A = np.zeros(2000); A[1000] = {}\nf = lambda x: A.sum()", "1", "2"),
    ("A = (np.ones(1, {}),)\nf = lambda x: A[0][0]", "'i8'", "'u8'"),
    ("A = np.{}\nf = lambda x: A(x[0])", "float32", "int32"),
    ("f = (lambda a: lambda x: a)({})", "1", "2"),
    ("def f(x, *, a={}): return a", "1", "2"),
    ("def g(): return A\nA = {}\nf = lambda x, data=None, h=g: h()", "1", "2"),
    ("g = numba.njit(lambda: A)\nA = {}\nf = lambda x: g()", "1", "2"),
    ("g = numba.njit(lambda: 1, fastmath={})\nf = lambda x: g()", "True", "False"),
    ("g = numba.{}(lambda a: a)\nf = lambda x: g(x)[0]", "njit", "vectorize"),
    ("m.g = lambda: m.a\nm.a = {}\nf = lambda x: m.g()", "1", "2"),
    ("P = collections.namedtuple('P', {})\nf = lambda x: P(1, 2).a", "'a b'", "'b a'"),
    ("P = collections.namedtuple('P', 'a', defaults=[{}])\nf = lambda x: P().a", "1", "2"),
    ("A = collections.namedtuple('P', {})(1, 2)\nf = lambda x: A.a", "'a b'", "'b a'"),
    ("class E(enum.IntEnum): A = {}\nf = lambda x: E.A + 0", "1", "2"),
]


@pytest.mark.parametrize(("source", "one", "other"), EDITS)
def test_a_key_follows_an_edit_but_not_a_move(source, one, other):
    key = code_key(defined(source.format(one)))
    assert is_portable(key)
    assert repr(key) == repr(code_key(defined("\n\n" + source.format(one), "<another cell>")))
    assert repr(key) != repr(code_key(defined(source.format(other))))


def test_a_function_is_loaded_until_anything_beneath_it_changes(entries, monkeypatch):
    function = defined("f = lambda x, data: data.a + math.tau")
    first, second = (defined(f"f = collections.namedtuple('P', {n!r})") for n in ("a b", "b a"))
    monkeypatch.setattr("math.tau", 10.0)
    assert afresh(function, first(1.0, 2.0)) == (11, True)
    assert afresh(function, first(3.0, 2.0)) == (13, False)
    assert afresh(function, second(1.0, 2.0)) == (12, True)
    for name, changed in [
        ("math.tau", 20.0),
        ("scipy.__version__", "0"),
        ("tadoru.compiled.user_cache._SOURCE", "edited"),
    ]:
        monkeypatch.setattr(name, changed)
        assert afresh(function, first(1.0, 2.0)) == (21, True)


def test_a_damaged_or_unwritable_cache_only_costs_time(entries, monkeypatch, tmp_path):
    function = defined("f = lambda x: 7.5")
    afresh(function)
    (entry,) = entries()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [afresh(function), afresh(function)] == [(7.5, True), (7.5, False)]
    monkeypatch.setenv("TADORU_CACHE", str(entry / "under a file"))
    assert afresh(function) == (7.5, True)


def test_entries_are_private_and_the_least_recently_used_go(entries, monkeypatch):
    monkeypatch.setattr(store, "MOST_FUNCTIONS", 2)
    for age, name in enumerate("ab"):
        store.write_function(name, b"code")
        os.utime(entries()[-1], (age, age))
    assert store.read_function("a") == b"code"
    store.write_function("c", b"code")
    assert [entry.name for entry in entries()] == ["a", "c"]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (entries()[0], entries()[0].parent)]
    assert modes == [0o600, 0o700]
    monkeypatch.setattr(store, "MOST_FUNCTION_BYTES", 100)
    store.write_function("d", bytes(101))
    assert "d" not in [entry.name for entry in entries()]


@pytest.mark.parametrize(
    "source",
    [
        "A = np.ones(200_000)\nf = lambda x: A[int(x[0])]",
        "def f(x):\n    print(x[0])\n    return 1.0",
        "class Odd(Exception): pass\ndef f(x):\n    if x[0] > 5: raise Odd\n    return 1.0",
        "def f(x):\n    if x[0] > 5: raise ValueError(x)\n    return 1.0",
        "g = numba.cfunc('f8()')(lambda: 1.0).ctypes\nf = lambda x: g()",
    ],
)
def test_what_belongs_to_this_process_is_not_kept(entries, source):
    assert afresh(defined(source)) == (1, True)
    assert not entries()


def test_nothing_is_kept_on_request_or_once_a_library_s_function_is_overloaded(monkeypatch):
    assert user_cache._entry_name(())
    with monkeypatch.context() as patch:
        patch.setenv("TADORU_CACHE_FUNCTIONS", "0")
        assert not user_cache._entry_name(())
    for name in ("functions", "globals"):
        monkeypatch.setattr(templates.builtin_registry, name, [])
    numba.extending.overload(np.einsum)(lambda: None)
    assert not user_cache._entry_name(())


PROGRAM = """import sys, numpy as np, tadoru
from numba.core import event

def model(scale):
    def helper(n):  # recursive, so that it stays a symbol of its own
        return scale if n < 1 else np.sin(helper(n - 1)) * 0 + helper(n - 2)
    def density(x):
        if x[0] in {-1.0, -2.0}:
            raise ValueError("too low", x[0])
        return helper(x[0]) * (x @ x)
    return density

with event.install_recorder("numba:compile") as compiled:
    print(*(tadoru.grid(model(float(scale)), 2) for scale in sys.argv[1:]), bool(compiled.buffer))
try:
    tadoru.grid(model(float(sys.argv[1])), -1)
except tadoru.InputError as error:
    print("'too low', -1.0" in str(error))
"""


@pytest.mark.slow
def test_namesakes_from_different_processes_do_not_clash(entries):
    def said(*scales):
        return subprocess.check_output([sys.executable, "-c", PROGRAM, *scales], text=True).split()

    assert said("1") == ["4.0", "True", "True"]
    assert said("2") == ["8.0", "True", "True"]
    assert said("2", "1") == ["8.0", "4.0", "False", "True"]


def test_a_loaded_step_gives_the_same_draws(entries):
    class Jump(tadoru.Step):
        needs_density = False

        @staticmethod
        def transition(chain, block, memory):
            chain.position[block[0]] = chain.rng.normal()

    def draws():
        functions._COMPILED.clear()
        steps = [Jump("a"), tadoru.Gibbs("b", lambda rng, a: a + rng.random())]
        return tadoru.sample(None, {"a": 0, "b": 0}, steps=steps, draws=5, seed=1).draws

    first = draws()
    with event.install_recorder("numba:compile") as compiled:
        np.testing.assert_array_equal(draws(), first)
    assert not compiled.buffer
