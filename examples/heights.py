"""From likelihood to MCMC: what is the mean height, given ten people's and an sd of 6 cm?"""

import matplotlib.pyplot as plt
import numpy as np

import tadoru
from tadoru import logpdf

heights = np.random.default_rng(3).normal(172, 6, 10)


def log_likelihood(x, heights):
    return logpdf.normal(heights, x[0], 6)  # a sum of logs, since a product would underflow


def log_posterior(x, heights):
    prior = logpdf.normal(x[0], 165, 3)  # a density of the parameter alone, never of the data
    return prior + log_likelihood(x, heights)


# 1. The likelihood over a grid.
mus = np.linspace(160, 182, 221)
curve = tadoru.grid(log_likelihood, mus, data=heights)

# 2. Its maximum by hill climbing, which is the data's mean.
top = tadoru.climb(log_likelihood, {"mu": 160}, data=heights, seed=1)
print(f"maximum at {top.position['mu']:.2f}; the data's mean is {heights.mean():.2f}")

# 3. Metropolis also goes downhill at times, so its draws show the uncertainty. 4. Add a prior.
options = {"data": heights, "steps": tadoru.RandomWalk(scale=3), "draws": 20_000, "warmup": 200}
flat = tadoru.sample(log_likelihood, {"mu": 100}, seed=1, **options)
run = tadoru.sample(log_posterior, {"mu": 100}, seed=1, **options)
print(run.summary())

# A rejection must repeat the current draw. Keeping only the accepted ones gives the wrong spread.
moved = run["mu"][:, 1:][np.diff(run["mu"]) != 0]
exact = (1 / 3**2 + len(heights) / 6**2) ** -0.5
print(f"sd {run['mu'].std():.3f}; exact {exact:.3f}; accepted only {moved.std():.3f}")

# 5. Burn-in is the walk in from the start at 100. The histogram leaves it out.
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
left.plot(mus, curve)
left.plot(
    top.path[:, 0], tadoru.grid(log_likelihood, top.path[:, 0], data=heights), "o", label="climb"
)
left.set(xlabel="mu", title="log likelihood")
middle.plot(np.hstack([run.warmup_draws[..., 0], run["mu"][:, :200]]).T, linewidth=0.7)
middle.axvspan(0, 200, color="0.88", label="burn-in")
middle.set(xlabel="draw", title="four chains")
right.hist(flat["mu"].ravel(), 60, density=True, alpha=0.6, label="likelihood")
right.hist(run["mu"].ravel(), 60, density=True, alpha=0.6, label="with the prior")
right.set(xlabel="mu", title="draws", ylim=(0, 0.34))
for axes in (left, middle, right):
    axes.legend()
figure.savefig("heights.png", dpi=90)
