"""A compiled copy of a user's function must give what the function gives."""

import numba
import numpy as np
import pytest
from scipy.special import logsumexp, ndtr

from tadoru.compiled.explain import explain
from tadoru.compiled.keys import code_key
from tadoru.compiled.scipy_special import stand_in
from tadoru.compiled.user_code import compiled_copy


def scaled(x):
    y = x * 2.5
    return y * x


def called_from_compiled_code(function, *arguments):
    copy = compiled_copy(function)
    return numba.njit(lambda *values: copy(*values))(*arguments)


@pytest.mark.parametrize(
    "declare",
    [
        numba.njit("i8(f8)"),
        numba.njit(locals={"y": numba.int64}),
        numba.vectorize(["i8(f8)"]),
    ],
    ids=["signature", "locals", "ufunc"],
)
def test_declared_types_still_convert_values(declare):
    helper = declare(scaled)
    assert called_from_compiled_code(helper, 1.0) == helper(1.0) == 2


def test_a_key_follows_declared_types_and_options():
    ways = [numba.njit, numba.njit("i8(f8)"), numba.njit("f8(f8)"), numba.njit(boundscheck=True)]
    assert len({code_key(way(scaled)) for way in ways}) == len(ways)


def test_a_key_describes_a_shared_helper_once():
    namespace = {"__name__": "__main__", "f0": scaled, "f1": scaled}
    for k in range(2, 20):
        exec(f"def f{k}(x): return f{k - 1}(x) + f{k - 2}(x)", namespace)
    assert repr(code_key(namespace["f19"])).count("vectorised") == 19


@pytest.mark.parametrize(
    "function",
    [lambda x: logsumexp(((x[0], 2.0), (3.0, 4.0)), axis=0), lambda x: logsumexp([x, x], axis=0)],
    ids=["tuples", "vectors"],
)
def test_logsumexp_heeds_the_axis_of_a_sequence(function):
    x = np.array([1.0, 5.0])
    np.testing.assert_allclose(called_from_compiled_code(function, x), function(x))


def test_ndtr_takes_unsigned_numbers():
    assert stand_in(ndtr, ())(np.uint8(1)) == pytest.approx(ndtr(1))


def test_numba_s_own_lines_are_not_blamed_when_it_is_installed_behind_a_link(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(numba.__path__[0])
    monkeypatch.setattr(numba, "__file__", str(tmp_path / "link/__init__.py"))
    error = Exception(f'No.\nFile "{tmp_path}/link/np/arrayobj.py", line 9\nFile "mine.py", line 3')
    assert "scaled: mine.py, line 3" in explain(error, scaled)
