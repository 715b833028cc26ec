"""The log densities of `tadoru.logpdf`, as an array with an entry for each observation."""

from collections.abc import Callable

from tadoru.arrays import Floats
from tadoru.logpdf.broadcast import pointwise
from tadoru.logpdf.univariate import FORMULAS
from tadoru.logpdf.vectors import (
    each_categorical,
    each_categorical_logit,
    each_dirichlet,
    each_multivariate_normal,
)

categorical, categorical_logit = each_categorical, each_categorical_logit
dirichlet, multivariate_normal = each_dirichlet, each_multivariate_normal


def __getattr__(name: str) -> Callable[..., Floats]:
    """The distributions of one number."""
    if name not in FORMULAS:
        raise AttributeError(f"tadoru.logpdf.pointwise has no density {name!r}")
    return pointwise(FORMULAS[name])


def __dir__() -> list[str]:
    return [*FORMULAS, "categorical", "categorical_logit", "dirichlet", "multivariate_normal"]
