"""Hand a run to ArviZ."""

from importlib import import_module
from typing import Any

from tadoru.mcmc.run import Run


def to_arviz(run: Run) -> Any:
    """An InferenceData for ArviZ 0.x, or a DataTree for 1.x, with warm-up in a group of its own."""
    try:
        arviz = import_module("arviz")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_arviz needs ArviZ: pip install arviz") from error
    groups = {"posterior": run.layout.named(run.draws)}
    if run.warmup_draws.shape[1]:
        groups["warmup_posterior"] = run.layout.named(run.warmup_draws)
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, save_warmup=True)
    return arviz.from_dict(groups, save_warmup=True)
