"""Whether a model's chains agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.mcmc.diagnostics import diagnose
from tadoru.progress import announcing, long_call
from tadoru.roads.model.fitted import Model
from tadoru.sums.hierarchy.noise import SCALE

# From 200 independent draws, one R-hat in a hundred passes 1.03 by chance alone.
HIGHEST_R_HAT = 1.05
LEAST_ESS = 100

_WATCHED = 100  # trips, and links
_MOST = 0.9  # of those must be under the highest R-hat


@dataclass(frozen=True, repr=False)
class Convergence:
    """Print it. `times` and `variances` have the figures."""

    times: pd.DataFrame  # for trips and for links: `r_hat` that most are under, median `ess`
    variances: (
        pd.DataFrame
    )  # for each variance component: its posterior mean `sd`, `r_hat` and `ess`

    @property
    def converged(self) -> bool:
        """Whether the chains agree on trips' and links' times, which are what a model is for."""
        return bool(
            self.times["r_hat"].max() < HIGHEST_R_HAT and self.times["ess"].min() >= LEAST_ESS
        )

    def __repr__(self) -> str:
        verdict = "The chains agree on trip and link times:"
        if not self.converged:
            verdict = "NOT CONVERGED. Intervals may be too narrow; fit again with more --effort:"
        lines = [verdict] + [
            f"  {name:<12} R-hat {r_hat:.3f}, effective sample size {ess:.0f}"
            for name, (r_hat, ess) in zip(self.times.index, self.times.to_numpy(), strict=True)
        ]
        if len(rough := self.variances[~(self.variances["r_hat"] < HIGHEST_R_HAT)]):
            lines.append(
                f"  {len(rough)} of {len(self.variances)} variance components are only roughly "
                f"known, with R-hat up to {rough['r_hat'].max():.2f} ({rough['r_hat'].idxmax()})"
            )
        return "\n".join(lines)


@long_call
@announcing("Checking that the chains agree")
def convergence(model: Model, *, progress: bool = True) -> Convergence:
    """R-hat and effective sample size, for a spread of the model's trips and of their links."""
    posterior, sample = model.posterior, model.sample

    def figures(draws: Floats) -> tuple[Floats, Floats]:
        by_chain = draws.T.reshape(posterior.chains, -1, len(draws)).astype(np.float64)
        found = diagnose(by_chain)
        return np.nan_to_num(found.r_hat, nan=np.inf), np.nan_to_num(found.ess_bulk)

    trips = sample.spread(_WATCHED)
    links = np.unique(sample.paths.columns)
    watched = {
        "trip times": model.trip_draws(trips.paths, trips.minutes),
        "link times": model.link_draws(links[:: max(len(links) // _WATCHED, 1)]),
    }
    times = [
        (np.quantile(r_hat, _MOST, method="higher"), np.median(ess))
        for r_hat, ess in map(figures, watched.values())
    ]
    learnt = [k for k, factor in enumerate(posterior.factors) if factor.learnt]
    sds = np.vstack([posterior.sds[learnt], np.exp(posterior.noise[SCALE])])
    r_hat, ess = figures(sds)
    variances = {"sd": sds.mean(axis=1), "r_hat": r_hat, "ess": ess}
    return Convergence(
        pd.DataFrame(times, list(watched), ["r_hat", "ess"]),
        pd.DataFrame(variances, [*(posterior.factors[k].name for k in learnt), "noise"]),
    )
