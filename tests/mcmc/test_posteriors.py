import numpy as np
import pytest
from posteriors import EXACT, POSTERIORDB, read_posterior
from support import MOST_STANDARD_ERRORS

import tadoru
from tadoru.mcmc.diagnostics import diagnose


@pytest.mark.parametrize("name", [*EXACT, *POSTERIORDB])
def test_draws_match_the_reference(shared, name):
    posterior = read_posterior(shared / "samplers", name)
    run = tadoru.sample(**posterior.arguments, seed=1, progress=False)
    assert run.summary().converged
    draws = posterior.report(run.draws) if posterior.report else run.draws
    squares = (draws - draws.mean(axis=(0, 1))) ** 2
    sd = squares.mean(axis=(0, 1)) ** 0.5
    mean_error = np.hypot(diagnose(draws).mcse, posterior.mean_error)
    sd_error = np.hypot(diagnose(squares).mcse / (2 * sd), posterior.sd_error)
    assert (abs(draws.mean(axis=(0, 1)) - posterior.mean) < MOST_STANDARD_ERRORS * mean_error).all()
    assert (abs(sd - posterior.sd) < MOST_STANDARD_ERRORS * sd_error).all()
