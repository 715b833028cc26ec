"""Learn what each link of a network costs from noisy end-to-end totals, and route on it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tadoru import logpdf as logpdf
    from tadoru.errors import InputError as InputError
    from tadoru.mcmc.chain import Chain as Chain
    from tadoru.mcmc.constraints import Angle as Angle
    from tadoru.mcmc.constraints import Integer as Integer
    from tadoru.mcmc.constraints import Ordered as Ordered
    from tadoru.mcmc.constraints import Simplex as Simplex
    from tadoru.mcmc.density.derived import Derived as Derived
    from tadoru.mcmc.density.derived import derive as derive
    from tadoru.mcmc.density.sampling import load as load
    from tadoru.mcmc.density.sampling import sample as sample
    from tadoru.mcmc.density.search import climb as climb
    from tadoru.mcmc.density.search import grid as grid
    from tadoru.mcmc.density.steps.adaptive import Adaptive as Adaptive
    from tadoru.mcmc.density.steps.enumerate import Enumerate as Enumerate
    from tadoru.mcmc.density.steps.gibbs import Gibbs as Gibbs
    from tadoru.mcmc.density.steps.groups.independent import Independent as Independent
    from tadoru.mcmc.density.steps.hastings import MetropolisHastings as MetropolisHastings
    from tadoru.mcmc.density.steps.random_walk import RandomWalk as RandomWalk
    from tadoru.mcmc.density.steps.slice import Slice as Slice
    from tadoru.mcmc.density.steps.step import Step as Step
    from tadoru.mcmc.export import to_arviz as to_arviz
    from tadoru.mcmc.run import Run as Run
    from tadoru.mcmc.run import SamplingError as SamplingError
    from tadoru.mcmc.summary import Summary as Summary
    from tadoru.mcmc.verdict import ConvergenceWarning as ConvergenceWarning
    from tadoru.report.plots import plot_autocorrelation as plot_autocorrelation
    from tadoru.report.plots import plot_histogram as plot_histogram
    from tadoru.report.plots import plot_pairs as plot_pairs
    from tadoru.report.plots import plot_trace as plot_trace
    from tadoru.sums.lines.model import ChangePointSums as ChangePointSums
    from tadoru.sums.lines.tracker import LineTracker as LineTracker
    from tadoru.sums.noise import Within as Within
    from tadoru.sums.noisy.correlated import MultivariateNormal as MultivariateNormal
    from tadoru.sums.noisy.feasible import ContradictionError as ContradictionError
    from tadoru.sums.noisy.model import NoisySums as NoisySums
    from tadoru.sums.priors import Exponential as Exponential
    from tadoru.sums.priors import Normal as Normal
    from tadoru.sums.priors import TruncatedExponential as TruncatedExponential
    from tadoru.sums.priors import TruncatedNormal as TruncatedNormal
    from tadoru.sums.priors import Uniform as Uniform

# Each name is imported on first use, since Numba and Matplotlib are slow to load.
_HOMES = {
    "InputError": "errors",
    "Chain": "mcmc.chain",
    "Angle": "mcmc.constraints",
    "Integer": "mcmc.constraints",
    "Ordered": "mcmc.constraints",
    "Simplex": "mcmc.constraints",
    "to_arviz": "mcmc.export",
    "Run": "mcmc.run",
    "SamplingError": "mcmc.run",
    "Derived": "mcmc.density.derived",
    "derive": "mcmc.density.derived",
    "load": "mcmc.density.sampling",
    "sample": "mcmc.density.sampling",
    "climb": "mcmc.density.search",
    "grid": "mcmc.density.search",
    "Adaptive": "mcmc.density.steps.adaptive",
    "Enumerate": "mcmc.density.steps.enumerate",
    "Gibbs": "mcmc.density.steps.gibbs",
    "MetropolisHastings": "mcmc.density.steps.hastings",
    "Independent": "mcmc.density.steps.groups.independent",
    "RandomWalk": "mcmc.density.steps.random_walk",
    "Slice": "mcmc.density.steps.slice",
    "Step": "mcmc.density.steps.step",
    "Summary": "mcmc.summary",
    "ConvergenceWarning": "mcmc.verdict",
    "plot_autocorrelation": "report.plots",
    "plot_histogram": "report.plots",
    "plot_pairs": "report.plots",
    "plot_trace": "report.plots",
    "ChangePointSums": "sums.lines.model",
    "LineTracker": "sums.lines.tracker",
    "Within": "sums.noise",
    "NoisySums": "sums.noisy.model",
    "ContradictionError": "sums.noisy.feasible",
    "Exponential": "sums.priors",
    "TruncatedExponential": "sums.priors",
    "TruncatedNormal": "sums.priors",
    "MultivariateNormal": "sums.noisy.correlated",
    "Normal": "sums.priors",
    "Uniform": "sums.priors",
}
__all__ = [*_HOMES, "logpdf"]


def __getattr__(name: str) -> object:
    if name == "logpdf":
        return import_module("tadoru.logpdf")
    if name not in _HOMES:
        raise AttributeError(f"module 'tadoru' has no attribute {name!r}")
    return getattr(import_module(f"tadoru.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
