"""Compiled log densities of the common distributions, for use inside a model or outside it.

Each argument is a number or an array, and the result is summed over the entries; `pointwise` has
the same functions without the sum. The result is -inf outside the support and at an infinite
parameter. An invalid parameter, such as a negative sd, gives NaN.
"""

import tadoru.logpdf.pointwise as pointwise
from tadoru.logpdf.groups import sum_by_group
from tadoru.logpdf.univariate import (
    bernoulli,
    bernoulli_logit,
    beta,
    binomial,
    binomial_logit,
    cauchy,
    exponential,
    gamma,
    half_cauchy,
    half_normal,
    inverse_gamma,
    laplace,
    lognormal,
    negative_binomial,
    normal,
    poisson,
    poisson_log,
    student_t,
    uniform,
)
from tadoru.logpdf.vectors import (
    categorical,
    categorical_logit,
    dirichlet,
    log_sum_exp,
    multivariate_normal,
)

__all__ = [
    "bernoulli",
    "bernoulli_logit",
    "beta",
    "binomial",
    "binomial_logit",
    "categorical",
    "categorical_logit",
    "cauchy",
    "dirichlet",
    "exponential",
    "gamma",
    "half_cauchy",
    "half_normal",
    "inverse_gamma",
    "laplace",
    "log_sum_exp",
    "lognormal",
    "multivariate_normal",
    "negative_binomial",
    "normal",
    "pointwise",
    "poisson",
    "poisson_log",
    "student_t",
    "sum_by_group",
    "uniform",
]
