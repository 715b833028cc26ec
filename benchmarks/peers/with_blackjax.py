"""NUTS after window adaptation, with the whole run under one jit. Coal is a Gibbs scan in JAX."""

from functools import partial

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import cauchy, norm, uniform

from peers import CHAINS, WARMUP, timed


def heights(x, data):
    sigma = jnp.exp(x[1])
    prior = norm.logpdf(x[0], 170, 20) + norm.logpdf(sigma, 0, 10) + x[1]
    return prior + norm.logpdf(data["y"], x[0], sigma).sum()


def eight_schools(x, data):
    tau, z = jnp.exp(x[1]), x[2:]
    prior = norm.logpdf(x[0], 0, 5) + cauchy.logpdf(tau, 0, 5) + x[1] + norm.logpdf(z).sum()
    return prior + norm.logpdf(data["y"], x[0] + tau * z, data["sigma"]).sum()


def three_sums(u, data):
    x = 10 * jax.nn.sigmoid(u)
    sums = x[:2] + x[1:]
    jacobian = (jax.nn.log_sigmoid(u) + jax.nn.log_sigmoid(-u)).sum()
    return jacobian + uniform.logpdf(data["y"], 0.9 * sums, 0.2 * sums).sum()


def many_sums(x, data):
    sums = (data["coefficient"] * x[data["index"].astype(int)]).sum(axis=1)
    return norm.logpdf(x, 5, 2).sum() + norm.logpdf(data["y"], sums, 1).sum()


def nuts(log_density, start, data, draws, key):
    density, (first, second) = partial(log_density, data=data), jax.random.split(key)
    adaptation = blackjax.window_adaptation(blackjax.nuts, density)
    (state, tuned), _ = adaptation.run(first, jnp.array(start), num_steps=WARMUP)
    step = blackjax.nuts(density, **tuned).step

    def advance(state, key):
        state, _ = step(key, state)
        return state, state.position

    return jax.lax.scan(advance, state, jax.random.split(second, draws))[1]


def coal(data, draws, key):
    counts, years = jnp.cumsum(data["y"]), jnp.arange(1, len(data["y"]) + 1)

    def advance(rates, key):
        first, second = jax.random.split(key)
        log_weights = counts * jnp.log(rates[0] / rates[1]) - years * (rates[0] - rates[1])
        s = jax.random.categorical(first, log_weights)
        shapes = 1 + jnp.array([counts[s], counts[-1] - counts[s]])
        rates = jax.random.gamma(second, shapes) / jnp.array([s + 2, len(years) - s])
        return rates, jnp.append(rates, s)

    return jax.lax.scan(advance, jnp.ones(2), jax.random.split(key, WARMUP + draws))[1][WARMUP:]


MODELS = {
    "heights": partial(nuts, heights, [170.0, 1.6]),
    "eight_schools": partial(nuts, eight_schools, [0.0] * 10),
    "coal": coal,
    "three_sums": partial(nuts, three_sums, [-0.3] * 3),
    "many_sums": partial(nuts, many_sums, [5.0] * 120),
}


def prepare(name, data):
    chain = jax.jit(partial(MODELS[name], data), static_argnums=0)

    def run(seed, draws):
        keys = list(jax.random.split(jax.random.key(seed), CHAINS))
        return timed(lambda: np.array([chain(draws, key) for key in keys]))

    return run
