"""Hand a run to ArviZ."""

from typing import Any

from tadoru.errors import import_extra
from tadoru.mcmc.run import Run


def to_arviz(run: Run) -> Any:
    """An InferenceData for ArviZ 0.x, or a DataTree for 1.x, with warm-up in a group of its own."""
    arviz = import_extra("arviz", "to_arviz")
    groups = {"posterior": run.layout.named(run.draws)}
    if run.warmup_draws.shape[1]:
        groups["warmup_posterior"] = run.layout.named(run.warmup_draws)
    return arviz.from_dict(groups, save_warmup=True)
