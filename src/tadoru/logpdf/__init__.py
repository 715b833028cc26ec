"""Compiled log densities of the common distributions, for use inside a model or outside it.

Each argument is a number or an array, and the result is summed over the entries; `pointwise` has
the same functions without the sum. The result is -inf outside the support and at an infinite
parameter. An invalid parameter, such as a negative sd, gives NaN.
"""

from collections.abc import Callable

import tadoru.logpdf.pointwise as pointwise
from tadoru.logpdf.broadcast import summed
from tadoru.logpdf.groups import sum_by_group
from tadoru.logpdf.univariate import FORMULAS
from tadoru.logpdf.vectors import (
    categorical,
    categorical_logit,
    dirichlet,
    log_sum_exp,
    multivariate_normal,
)

__all__ = [
    "categorical",
    "categorical_logit",
    "dirichlet",
    "log_sum_exp",
    "multivariate_normal",
    "pointwise",
    "sum_by_group",
]
__all__ += FORMULAS


def __getattr__(name: str) -> Callable[..., float]:
    """The distributions of one number."""
    if name not in FORMULAS:
        raise AttributeError(f"tadoru.logpdf has no {name!r}; it has {', '.join(__dir__())}")
    globals()[name] = kernel = summed(FORMULAS[name])
    return kernel


def __dir__() -> list[str]:
    return sorted(__all__)
