"""Did coaching raise test scores? Eight schools' estimated effects and their standard errors,
as published by Rubin (1981), in a hierarchical model with the default sampler."""

import numpy as np

import tadoru
from tadoru import logpdf


def log_density(mu, tau, z, effect, error):
    prior = logpdf.normal(mu, 0, 5) + logpdf.half_cauchy(tau, 5) + logpdf.normal(z, 0, 1)
    # A school's true effect is mu + tau * z, which avoids a funnel.
    return prior + logpdf.normal(effect, mu + tau * z, error)


schools = {"effect": [28, 8, -3, 7, -1, 1, 18, 12], "error": [15, 10, 16, 11, 9, 11, 10, 18]}
init = {"mu": 0, "tau": 1, "z": np.zeros(8)}
run = tadoru.sample(log_density, init, data=schools, bounds={"tau": (0, None)}, seed=1)
print(run.summary())
tadoru.plot_trace(run, ["mu", "tau"]).savefig("schools-trace.png", dpi=90)
tadoru.plot_autocorrelation(run, ["mu", "tau", "z[0]"]).savefig("schools-lags.png", dpi=90)
tadoru.plot_pairs(run, ["mu", "tau", "z[0]"]).savefig("schools-pairs.png", dpi=80)
