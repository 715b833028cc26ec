"""The test posteriors, as Tadoru models. The tests and the benchmarks both use them."""

from typing import NamedTuple

import numpy as np
from reference import read_entry, sums_matrix

import tadoru
from tadoru import logpdf

POSITIVE = (0, None)


class Posterior(NamedTuple):
    arguments: dict  # for tadoru.sample
    mean: np.ndarray
    sd: np.ndarray
    mean_error: np.ndarray | float = 0.0  # of the reference itself
    sd_error: np.ndarray | float = 0.0
    report: object = None  # takes draws to the quantities that the reference describes


def heights(x, y):
    mu, sigma = x[0], x[1]
    return logpdf.normal(mu, 170, 20) + logpdf.half_normal(sigma, 10) + logpdf.normal(y, mu, sigma)


def eight_schools(x, data):
    (y, sigma), mu, tau, z = data, x[0], x[1], x[2:]
    prior = logpdf.normal(mu, 0, 5) + logpdf.half_cauchy(tau, 5) + logpdf.normal(z, 0, 1)
    return prior + logpdf.normal(y, mu + tau * z, sigma)


def coal_change(x, counts_so_far):
    years = np.arange(1, len(counts_so_far) + 1)
    return counts_so_far * np.log(x[1] / x[2]) - years * (x[1] - x[2])


def coal_rates(rng, x, counts_so_far):
    years = int(x[0]) + 1
    before, after = counts_so_far[years - 1], counts_so_far[-1] - counts_so_far[years - 1]
    early = rng.gamma(1 + before, 1 / (1 + years))
    return early, rng.gamma(1 + after, 1 / (1 + len(counts_so_far) - years))


def kidiq(x, data):
    score, iq = data
    return logpdf.half_cauchy(x[2], 2.5) + logpdf.normal(score, x[0] + x[1] * iq, x[2])


def kilpisjarvi(x, data):
    year, y, alpha_mean, alpha_sd, beta_mean, beta_sd = data
    prior = logpdf.normal(x[0], alpha_mean, alpha_sd) + logpdf.normal(x[1], beta_mean, beta_sd)
    return prior + logpdf.normal(y, x[0] + x[1] * year, x[2])


def ark(x, data):
    y, lagged = data
    prior = logpdf.normal(x[:-1], 0, 10) + logpdf.half_cauchy(x[-1], 2.5)
    return prior + logpdf.normal(y, x[0] + lagged @ x[1:-1], x[-1])


def arma(x, y):
    mu, phi, theta, sigma = x[0], x[1], x[2], x[3]
    errors = np.empty(len(y))
    errors[0] = y[0] - mu - phi * mu
    for t in range(1, len(y)):
        errors[t] = y[t] - mu - phi * y[t - 1] - theta * errors[t - 1]
    prior = logpdf.normal(mu, 0, 10) + logpdf.normal(x[1:3], 0, 2) + logpdf.half_cauchy(sigma, 2.5)
    return prior + logpdf.normal(errors, 0, sigma)


def garch(x, data):
    (y, first_sd), mu, alpha0, alpha1, beta1 = data, x[0], x[1], x[2], x[3]
    if beta1 >= 1 - alpha1:
        return -np.inf
    variances = np.empty(len(y))
    variances[0] = first_sd**2
    for t in range(1, len(y)):
        variances[t] = alpha0 + alpha1 * (y[t - 1] - mu) ** 2 + beta1 * variances[t - 1]
    return logpdf.normal(y, mu, np.sqrt(variances))


def gp_regr(x, data):
    (squared_distances, y), rho, alpha, sigma = data, x[0], x[1], x[2]
    covariance = alpha**2 * np.exp(-squared_distances / (2 * rho**2)) + sigma * np.eye(len(y))
    prior = logpdf.gamma(rho, 25, 4) + logpdf.half_normal(alpha, 2) + logpdf.half_normal(sigma, 1)
    return prior + logpdf.multivariate_normal(y, 0, covariance)


def low_dim_gauss_mix(x, y):
    mu, sigma, theta = x[:2], x[2:4], x[4]
    if mu[0] >= mu[1]:
        return -np.inf
    total = logpdf.normal(mu, 0, 2) + logpdf.half_normal(sigma, 2) + logpdf.beta(theta, 5, 5)
    first, second = np.log(theta / sigma[0]), np.log((1 - theta) / sigma[1])
    for value in y:
        one, other = (value - mu[0]) / sigma[0], (value - mu[1]) / sigma[1]
        total += np.logaddexp(first - one**2 / 2, second - other**2 / 2)
    return total


def diamonds(x, data):
    (centred, y), slopes, intercept, sigma = data, x[:-2], x[-2], x[-1]
    prior = logpdf.normal(slopes, 0, 1) + logpdf.student_t(intercept, 3, 8, 10)
    prior += logpdf.student_t(sigma, 3, 0, 10)
    return prior + logpdf.normal(y, intercept + centred @ slopes, sigma)


def radon_all(x, data):
    (county, floor, y), alpha, (beta, mu, sigma_alpha, sigma_y) = data, x[:-4], x[-4:]
    prior = logpdf.normal(x[-4:-2], 0, 10) + logpdf.half_normal(x[-2:], 1)
    prior += logpdf.normal(alpha, mu, sigma_alpha)
    return prior + logpdf.normal(y, alpha[county] + beta * floor, sigma_y)


def radon_counties(x, data):
    (county, floor, y), alpha, (beta, mu, sigma_alpha, sigma_y) = data, x[:-4], x[-4:]
    homes = logpdf.pointwise.normal(y, alpha[county] + beta * floor, sigma_y)
    return logpdf.pointwise.normal(alpha, mu, sigma_alpha) + logpdf.sum_by_group(
        homes, county, len(alpha)
    )


def _model(log_density, init, data, **bounds):
    return {"log_density": log_density, "init": init, "data": data, "bounds": bounds}


def _schools(d):
    init = {"mu": 0, "tau": 1, "z": np.zeros(8)}
    return _model(eight_schools, init, (d["y"], d["sigma"]), tau=POSITIVE)


def _coal(d):
    steps = [
        tadoru.Enumerate("s", range(len(d["y"])), coal_change),
        tadoru.Gibbs(["early", "late"], coal_rates),
    ]
    return {**_model(None, {"s": 50, "early": 1, "late": 1}, np.cumsum(d["y"])), "steps": steps}


def _ark(d):
    lagged = np.column_stack([d["y"][5 - k : -k] for k in range(1, 6)])
    init = {"alpha": 0, "beta": np.zeros(5), "sigma": 1}
    return _model(ark, init, (d["y"][5:], lagged), sigma=POSITIVE)


def _diamonds(d):
    centred = d["X"][:, 1:] - d["X"][:, 1:].mean(axis=0)
    init = {"b": np.zeros(centred.shape[1]), "Intercept": 0, "sigma": 1}
    return _model(diamonds, init, (centred, d["Y"]), sigma=POSITIVE)


def _radon(d):
    init = {"alpha": np.zeros(d["J"]), "beta": 0, "mu_alpha": 0, "sigma_alpha": 1, "sigma_y": 1}
    data = (d["county_idx"].astype(int) - 1, d["floor_measure"], d["log_radon"])
    model = _model(radon_all, init, data, sigma_alpha=POSITIVE, sigma_y=POSITIVE)
    return {**model, "steps": tadoru.Independent("alpha", radon_counties)}


EXACT = {
    "heights": lambda d: _model(heights, {"mu": 170, "sigma": 5}, d["y"], sigma=POSITIVE),
    "coal": _coal,
    "eight_schools": _schools,
}
POSTERIORDB = {
    "eight_schools-": _schools,
    "kidiq": lambda d: _model(
        kidiq, {"beta": [0, 0], "sigma": 10}, (d["kid_score"], d["mom_iq"]), sigma=POSITIVE
    ),
    "kilpisjarvi": lambda d: _model(
        kilpisjarvi,
        {"alpha": 9, "beta": 0, "sigma": 1},
        tuple(d[key] for key in ("x", "y", "pmualpha", "psalpha", "pmubeta", "psbeta")),
        sigma=POSITIVE,
    ),
    "arK": _ark,
    "arma": lambda d: _model(
        arma, {"mu": 0, "phi": 0, "theta": 0, "sigma": 1}, d["y"], sigma=POSITIVE
    ),
    "garch": lambda d: _model(
        garch,
        {"mu": 0, "alpha0": 1, "alpha1": 0.3, "beta1": 0.3},
        (d["y"], d["sigma1"]),
        alpha0=POSITIVE,
        alpha1=(0, 1),
        beta1=(0, 1),
    ),
    "gp_regr": lambda d: _model(
        gp_regr,
        {"rho": 5, "alpha": 1, "sigma": 1},
        (np.subtract.outer(d["x"], d["x"]) ** 2, d["y"]),
        rho=POSITIVE,
        alpha=POSITIVE,
        sigma=POSITIVE,
    ),
    "low_dim_gauss_mix": lambda d: _model(
        low_dim_gauss_mix,
        {"mu": [-1, 1], "sigma": [1, 1], "theta": 0.5},
        d["y"],
        sigma=POSITIVE,
        theta=(0, 1),
    ),
}
LARGE = {"diamonds": _diamonds, "radon_all": _radon}  # also posteriordb's, but too slow for tests


def three_sums(d):
    sums = tadoru.NoisySums(3, tadoru.Uniform(0, 10), seed=1)
    sums.observe_many([[1, 1, 0], [0, 1, 1]], d["y"], noise=tadoru.Within(0.1))
    return sums


def many_sums(d):
    sums = tadoru.NoisySums(120, tadoru.Normal(5, 2), seed=1)
    sums.observe_many(sums_matrix(d), d["y"], noise=1.0)
    return sums


SUMS = {"three_sums": three_sums, "many_sums": many_sums}


def _school_effects(draws):
    return np.concatenate(
        [draws[..., :1] + draws[..., 1:2] * draws[..., 2:], draws[..., :2]], axis=-1
    )


def read_posterior(folder, name):
    entry = read_entry(folder, name)
    if name in EXACT:
        return Posterior(EXACT[name](entry["data"]), np.array(entry["mean"]), np.array(entry["sd"]))
    keys = ("mean", "sd", "mcse_mean", "mcse_sd")
    reference = np.array(
        [[one.get(key, 0.0) for one in entry["reference"].values()] for key in keys]
    )
    report = _school_effects if name == "eight_schools-" else None
    return Posterior((POSTERIORDB | LARGE)[name](entry["data"]), *reference, report)
