import subprocess
import sys

import numpy as np
import pytest
import scipy
from scipy import special
from scipy.special import expit, gammaln, logsumexp

import tadoru
from tadoru.compiled.scipy_special import NAMES, stand_in


def however_imported(x):
    table = np.outer(x, np.arange(3.0))
    total = gammaln(3) + gammaln(x).sum() + expit(x[0]) + special.logit(expit(x)).sum()
    total += scipy.special.xlogy(2, x[1]) + logsumexp(x) + logsumexp([x[0], 1.0])
    return total + logsumexp(table, axis=1)[1] + logsumexp(table, 0, b=0.5)[2] + logsumexp(x, b=x)


def test_scipy_s_functions_compile_however_they_were_imported():
    found = tadoru.grid(however_imported, [0.4], [2.5])
    assert found.item() == pytest.approx(however_imported(np.array([0.4, 2.5])))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"logsumexp"}))
def test_each_equals_scipy_s(name):
    theirs = getattr(special, name)
    values = np.array([-800.5, -2.5, 1e-20, 0.3, 0.5, 1, 30, 800, 3])
    arguments = (values, values[::-1] + 4)[: theirs.nin]
    with np.errstate(all="ignore"):
        found, exact = stand_in(theirs, [])(*arguments), theirs(*arguments)
    np.testing.assert_allclose(found, exact, rtol=1e-11)


def test_scipy_is_not_imported_and_a_user_s_own_version_is_kept():
    script = """
import sys, tadoru
from tadoru.compiled.user_code import compiled_copy
compiled_copy(lambda x: tadoru.logpdf.normal(x, 0, 1))
assert "scipy.special" not in sys.modules
import numba.extending
from scipy.special import expit, gammaln
numba.extending.overload(expit)(lambda x: lambda x: 7.0)
assert tadoru.grid(lambda x: expit(x[0]) + gammaln(x[0]), [1.0]).item() == 7
"""
    subprocess.run([sys.executable, "-c", script], check=True)
