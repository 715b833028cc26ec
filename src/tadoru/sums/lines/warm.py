"""Compile the kernels of the change-point models ahead of time, in double precision."""

import numpy as np

from tadoru.arrays import Rows
from tadoru.sums.lines.model import ChangePointSums
from tadoru.sums.lines.tracker import LineTracker
from tadoru.sums.priors import Uniform


def warm_kernels() -> None:
    model = ChangePointSums([2], Uniform(0, 10), seed=0)
    tracker = LineTracker([2], Uniform(0, 10), 1.0, seed=0)
    for one in (model, tracker):
        one.observe([0], 5.0, noise=1.0)
    model.sample(1)
    tracker.refit()
    first = Rows(np.arange(2), np.arange(1), np.ones(1))
    tracker.focus(first)
    tracker.appraise(first)
