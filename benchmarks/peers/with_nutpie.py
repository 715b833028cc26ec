"""nutpie with its default tuning but for `LOW_RANK`, on PyMC models compiled by Numba."""

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from peers import CHAINS, timed


def heights(d):
    pm.Normal("y", pm.Normal("mu", 170, 20), pm.HalfNormal("sigma", 10), observed=d["y"])


def eight_schools(d):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", theta, d["sigma"], observed=d["y"])


def many_sums(d):
    terms = d["coefficient"] * pm.Normal("x", 5, 2, shape=120)[d["index"].astype(int)]
    pm.Normal("y", terms.sum(axis=1), 1, observed=d["y"])


def kidiq(d):
    beta = pm.Flat("beta", shape=2)
    pm.Normal(
        "y", beta[0] + beta[1] * d["mom_iq"], pm.HalfCauchy("sigma", 2.5), observed=d["kid_score"]
    )


def kilpisjarvi(d):
    alpha, beta = (
        pm.Normal("alpha", d["pmualpha"], d["psalpha"]),
        pm.Normal("beta", d["pmubeta"], d["psbeta"]),
    )
    pm.Normal("y", alpha + beta * d["x"], pm.HalfFlat("sigma"), observed=d["y"])


def ark(d):
    lagged = np.column_stack([d["y"][5 - k : -k] for k in range(1, 6)])
    mean = pm.Normal("alpha", 0, 10) + pt.dot(lagged, pm.Normal("beta", 0, 10, shape=5))
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=d["y"][5:])


def recurrence(inputs, factor):
    """v[t] = inputs[t] + factor * v[t - 1]"""
    start = pt.constant(0.0, dtype="float64")
    return pytensor.scan(lambda u, v, f: u + f * v, inputs, start, factor, return_updates=False)


def arma(d):
    y, mu, phi, theta = (
        d["y"],
        pm.Normal("mu", 0, 10),
        pm.Normal("phi", 0, 2),
        pm.Normal("theta", 0, 2),
    )
    errors = recurrence(y - mu - phi * pt.concatenate([mu[None], y[:-1]]), -theta)
    pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), errors).sum())


def garch(d):
    y, mu, alpha0, alpha1 = d["y"], pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat", pt.log(1 - alpha1))  # takes the uniform's normalisation back out
    shocks = pt.concatenate([np.array([d["sigma1"] ** 2]), alpha0 + alpha1 * (y[:-1] - mu) ** 2])
    pm.Normal("y", mu, pt.sqrt(recurrence(shocks, beta1)), observed=y)


def gp_regr(d):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    covariance = alpha**2 * pt.exp(-(np.subtract.outer(d["x"], d["x"]) ** 2) / (2 * rho**2))
    covariance += pm.HalfNormal("sigma", 1) * np.eye(d["N"])
    pm.MvNormal("y", np.zeros(d["N"]), covariance, observed=d["y"])


def low_dim_gauss_mix(d):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered)
    theta, sigma = pm.Beta("theta", 5, 5), pm.HalfNormal("sigma", 2, shape=2)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=d["y"])
    return {"mu": np.array([-1.0, 1.0])}


def diamonds(d):
    centred = d["X"][:, 1:] - d["X"][:, 1:].mean(axis=0)
    slopes = pm.Normal("b", 0, 1, shape=centred.shape[1])
    mean = pm.StudentT("Intercept", nu=3, mu=8, sigma=10) + pt.dot(centred, slopes)
    pm.Normal("y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=d["Y"])


def radon_all(d, centred=True):
    mu, sd = pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha", 1)
    if centred:
        alpha = pm.Normal("alpha", mu, sd, shape=d["J"])
    else:  # the usual advice for a hierarchy, but much the worse with this much data
        alpha = mu + sd * pm.Normal("z", shape=d["J"])
    mean = alpha[d["county_idx"].astype(int) - 1] + pm.Normal("beta", 0, 10) * d["floor_measure"]
    pm.Normal("y", mean, pm.HalfNormal("sigma_y", 1), observed=d["log_radon"])


MODELS = {
    "heights": heights,
    "eight_schools": eight_schools,
    "many_sums": many_sums,
    "kidiq": kidiq,
    "kilpisjarvi": kilpisjarvi,
    "arK": ark,
    "arma": arma,
    "garch": garch,
    "gp_regr": gp_regr,
    "low_dim_gauss_mix": low_dim_gauss_mix,
    "diamonds": diamonds,
    "radon_all": radon_all,
    "radon_all, non-centred": lambda d: radon_all(d, centred=False),
}
LOW_RANK = ("diamonds",)  # its slopes are too correlated for the default, diagonal mass matrix


def prepare(name, data):
    with pm.Model() as model:
        start = MODELS[name](data)
    compiled = nutpie.compile_pymc_model(model, initial_points=start)

    def run(seed, draws):
        options = {"chains": CHAINS, "cores": 1, "progress_bar": False, "save_warmup": False}
        options["adaptation"] = "low_rank" if name in LOW_RANK else "diag"
        seconds, trace = timed(nutpie.sample, compiled, draws=draws, seed=seed, **options)
        parts = [
            trace.posterior[v.name].to_numpy().reshape(CHAINS, draws, -1) for v in model.free_RVs
        ]
        return seconds, np.concatenate(parts, axis=2)

    return run
