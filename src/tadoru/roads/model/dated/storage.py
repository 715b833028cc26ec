"""The arrays in a model's file for the day's traffic and for changes."""

from dataclasses import replace
from typing import Any

import numpy as np

from tadoru.arrays import as_floats, as_indices
from tadoru.roads.model.dated.changes import Changes, Findings, Steps
from tadoru.roads.model.dated.following import learnt_traffic
from tadoru.roads.model.dated.residuals import residuals_of
from tadoru.roads.model.dated.traffic import Slots, Traffic, no_traffic
from tadoru.roads.model.fitted import Model

_LAST_DAY = 2**20


def dated_arrays(model: Model) -> dict[str, Any]:
    assert model.traffic
    traffic, changes = model.traffic, model.changes
    return {
        "traffic": np.array([traffic.sd, traffic.memory, traffic.centre]),
        **{f"slot_{name}": column for name, column in traffic.slots._asdict().items()},
        **{f"change_{name}": column for name, column in changes.steps._asdict().items()},
        **{f"found_{name}": column for name, column in changes.findings._asdict().items()},
    }


def with_dated(model: Model, stored: Any) -> Model:
    return replace(model, changes=_changes(model, stored), traffic=_traffic(model, stored))


def with_traffic(model: Model) -> Model:
    """For format 2, which had none: it follows from the trips."""
    if "times" not in model.structure.facts:
        return replace(model, traffic=no_traffic(model.posterior.draws))
    residuals = residuals_of(model.structure, model.usual_timer, model.trips)
    return replace(model, traffic=learnt_traffic(model, model.trips, residuals))


def _traffic(model: Model, stored: Any) -> Traffic:
    numbers = as_indices(stored["slot_numbers"], "slots", _LAST_DAY * 2**10)
    precisions, centres, steps = (
        as_floats(stored[f"slot_{name}"], name, len(numbers))
        for name in ("precisions", "centres", "steps")
    )
    codes = stored["slot_codes"].reshape(len(numbers), model.posterior.draws)
    sd, memory, centre = as_floats(stored["traffic"], "traffic", 3).tolist()
    if (np.diff(numbers) <= 0).any() or (precisions < 0).any() or memory <= 0:
        raise ValueError("its traffic is impossible")
    coding = codes.astype(np.int8), centres.astype(np.float32), steps.astype(np.float32)
    slots = Slots(numbers, precisions, *coding)
    return Traffic(slots, sd, memory, centre)


def _changes(model: Model, stored: Any) -> Changes:
    links, draws = model.network.links, model.posterior.draws
    limits = {"links": links, "groups": links, "days": _LAST_DAY, "draws": draws}

    def columns(prefix: str, names: tuple[str, ...]) -> list[Any]:
        arrays = {n: stored[f"{prefix}_{n}"].reshape(stored[f"{prefix}_links"].size) for n in names}
        return [
            as_indices(array, name, limits[name]) if name in limits else as_floats(array, name)
            for name, array in arrays.items()
        ]

    steps, findings = columns("change", Steps._fields), columns("found", Findings._fields)
    return Changes(Steps(*steps), Findings(*findings), draws)
