"""Whether a model's chains agree."""

import inspect
import traceback
import warnings
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from tadoru.mcmc.verdict import ConvergenceWarning
from tadoru.progress import long_call
from tadoru.roads.model.fitted import Model
from tadoru.sums.hierarchy.noise import typical_sd

_MOST = 0.9  # of the R-hats are under the one that is shown
UNCONVERGED = "NOT CONVERGED. Intervals may be too narrow; fit again with more --effort"


@dataclass(frozen=True, repr=False)
class Convergence:
    """Print it. `times` and `variances` have the figures."""

    converged: bool  # whether the chains agree on trips' and links' times
    times: pd.DataFrame  # for trips and for links: `r_hat` that most are under, median `ess`
    variances: pd.DataFrame  # the estimated `sd` of each grouping factor's effects, and the noise's

    def __repr__(self) -> str:
        verdict = "The chains agree on trip and link times" if self.converged else UNCONVERGED
        lines = [
            f"  {name:<12} R-hat {r_hat:.3f}, effective sample size {ess:.0f}"
            for name, (r_hat, ess) in zip(self.times.index, self.times.to_numpy(), strict=True)
        ]
        return "\n".join([f"{verdict}:", *lines])


@long_call
def convergence(model: Model, *, progress: bool = True) -> Convergence:
    """R-hat and effective sample size, for a spread of the model's trips and of their links."""
    (sds, _, noise), kinds = model.posterior.variances, ("trip times", "link times")
    times = {
        name: (
            np.quantile(np.nan_to_num(found.r_hat, nan=np.inf), _MOST, method="higher"),
            np.median(np.nan_to_num(found.ess_bulk)),
        )
        for name, found in zip(kinds, model.posterior.diagnostics, strict=True)
    }
    learnt = {f.name: sd for f, sd in zip(model.posterior.factors, sds, strict=True) if f.learnt}
    return Convergence(
        model.is_converged,
        pd.DataFrame(times, ["r_hat", "ess"]).T,
        pd.DataFrame({"sd": learnt | {"noise": typical_sd(noise)}}),
    )


def warn_if_unconverged(model: Model) -> None:
    """Every answer from a model calls this. The warning names the user's own line."""
    if not model.is_converged:
        modules = (
            frame.f_globals.get("__name__", "")
            for frame, _ in traceback.walk_stack(inspect.currentframe())
        )
        ours = takewhile(lambda name: name.startswith(("tadoru.", "contextlib")), modules)
        warnings.warn(UNCONVERGED, ConvergenceWarning, stacklevel=len(list(ours)) + 1)
