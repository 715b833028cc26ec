"""Hand a run to ArviZ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.errors import InputError, import_extra
from tadoru.mcmc.run import Run

Quantities = Mapping[str, ArrayLike]


def to_arviz(
    run: Run,
    *,
    derived: Quantities | None = None,
    log_likelihood: Quantities | None = None,
    posterior_predictive: Quantities | None = None,
    observed_data: Quantities | None = None,
) -> Any:
    """A DataTree for ArviZ, with warm-up in a group of its own.

    `derived`, `log_likelihood` and `posterior_predictive` are results of `tadoru.derive`; the first
    joins the parameters. ArviZ pairs the other two with `observed_data` by name. A name that is
    also a dimension's, such as `draw` or `chain`, gains an underscore.
    """
    arviz = import_extra("arviz", "to_arviz")
    leading = run.draws.shape[:2]
    parameters, extra = run.layout.named(run.draws), _arrays(derived, "derived", leading)
    for name in parameters.keys() & extra.keys():
        raise InputError(f"{name} is both a parameter and a derived quantity; rename one")
    groups = {
        "posterior": parameters | extra,
        "warmup_posterior": run.layout.named(run.warmup_draws) if run.warmup_draws.size else {},
        "log_likelihood": _arrays(log_likelihood, "log_likelihood", leading),
        "posterior_predictive": _arrays(posterior_predictive, "posterior_predictive", leading),
        "observed_data": _arrays(observed_data, "observed_data", ()),
    }
    names = _free_names(list(groups.values()))
    renamed = {
        title: {names[name]: values for name, values in group.items()}
        for title, group in groups.items()
        if group
    }
    return arviz.from_dict(renamed | {"sample_stats": {"lp": run.log_density}}, save_warmup=True)


def _arrays(quantities: Quantities | None, what: str, leading: tuple[int, ...]) -> dict[str, Any]:
    if quantities is None:
        return {}
    if not hasattr(quantities, "keys"):
        source = ", such as tadoru.derive gives" if leading else ""
        raise InputError(f"{what} must map names to arrays{source}")
    arrays = {name: np.array(values) for name, values in dict(quantities).items()}
    for name, array in arrays.items():
        if array.shape[: len(leading)] != leading:
            raise InputError(
                f"{what}[{name!r}] has shape {array.shape}, but this run's chains and draws are "
                f"{leading}"
            )
    return arrays


def _free_names(groups: list[dict[str, Any]]) -> dict[str, str]:
    """What to call each variable, since one with a dimension's name would be dropped."""
    ranks = [(name, values.ndim) for group in groups for name, values in group.items()]
    dimensions = {"chain", "draw"} | {f"{name}_dim_{k}" for name, n in ranks for k in range(n)}
    names = {name: name for name, _ in ranks}
    for name in sorted(names.keys() & dimensions):
        while names[name] in dimensions or names[name] in names:
            names[name] += "_"
    return names
