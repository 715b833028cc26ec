"""Calls of a user's function that gives each group's log density, and checks on what it gives.

`members` holds the places of each group's parameters, and `values` their values: both are
(groups, parameters in each).
"""

import math

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import allocating_kernel, inner_kernel, outlined_kernel
from tadoru.compiled.native import attempt
from tadoru.mcmc.chain import (
    CALLS,
    FAILURES,
    MOST_BISECTIONS,
    NEGLIGIBLE_FALL,
    Chain,
    DensityError,
    call_function,
    checked_log_density,
)

# Log densities agree if they differ by no more than would sway a draw, or than rounding explains.
_NEGLIGIBLE_DIFFERENCE, _ROUNDING = 1e-3, 1e-10


class GroupError(DensityError):
    """A message and the numbers that go into it, since compiled code cannot format them."""

    def __str__(self) -> str:
        return str(self.args[0]).format(*self.args[1:])


@inner_kernel
def write(vector: Floats, members: Ints, values: Floats) -> None:
    for group in range(len(members)):
        for j in range(members.shape[1]):
            vector[np.uint64(members[group, j])] = values[group, j]


@outlined_kernel
def put(chain: Chain, members: Ints, values: Floats) -> None:
    """The function reads `position`, so proposals go there too."""
    write(chain.position, members, values)
    write(chain.trial, members, values)


@allocating_kernel
def log_densities_at(chain: Chain, members: Ints, values: Floats) -> Floats:
    """Where the chain stands, or might stand; so any failure is an error."""
    put(chain, members, values)
    chain.counts[CALLS] += 1
    count = int(call_function(chain, chain.first_function))
    if count != len(members):
        raise GroupError(
            "Independent's function must return a log density for each of the {} groups, but it "
            "returned {}",
            len(members),
            count,
        )
    for group in range(count):
        if not math.isfinite(chain.output[group]):
            raise GroupError(
                "Independent's function gave {} for group {}. Each entry must be finite where the "
                "posterior has mass, and must depend on no other group",
                chain.output[group],
                group,
            )
    return chain.output[:count].copy()


@outlined_kernel
def probe(chain: Chain, members: Ints, values: Floats, log_densities: Floats) -> bool:
    """Whether there was a failure. Those are left as NaN, and an exception fails every group."""
    put(chain, members, values)
    chain.counts[CALLS] += 1
    count = attempt(chain.first_function[0], (chain.rng, chain.first_function[1]))
    failed = False
    for group in range(len(members)):
        works = count == len(members) and chain.output[group] < math.inf
        log_densities[group] = chain.output[group] if works else math.nan
        failed |= not works
    return failed


@allocating_kernel
def _is_far_out(
    chain: Chain, members: Ints, start: Floats, current: Floats, end: Floats, proposed: Floats
) -> bool:
    """Bisect towards the proposals that failed, for a sign that the mass ends before them."""
    between, found, works, fails = start.copy(), np.empty(len(members)), 0.0, 1.0
    for _ in range(MOST_BISECTIONS):
        share = (works + fails) / 2
        for group in range(len(members)):
            for j in range(members.shape[1] * math.isnan(proposed[group])):
                between[group, j] = start[group, j] + share * (end[group, j] - start[group, j])
        failed = probe(chain, members, between, found)
        for group in range(len(members)):
            if found[group] < current[group] - NEGLIGIBLE_FALL:
                return True
        works, fails = (works, share) if failed else (share, fails)
    return False


@allocating_kernel
def weigh_proposals(
    chain: Chain, members: Ints, start: Floats, current: Floats, end: Floats, proposed: Floats
) -> None:
    """Fill `proposed` with the log densities at `end`, or NaN for a failure that is far out.

    As with the joint density, a failure where the posterior has mass is an error.
    """
    if not probe(chain, members, end, proposed):
        return
    chain.counts[FAILURES] += 1
    arrived = 2 * chain.iteration >= chain.warmup
    if arrived and not _is_far_out(chain, members, start, current, end, proposed):
        for group in range(len(members)):  # so that the error is of a group that failed
            for j in range(members.shape[1] * (not math.isnan(proposed[group]))):
                end[group, j] = start[group, j]
        log_densities_at(chain, members, end)


@outlined_kernel
def _joint(chain: Chain) -> float:
    return checked_log_density(chain) if chain.density[0] else 0.0


@allocating_kernel
def check_groups(chain: Chain, members: Ints, before: Floats, after: Floats) -> None:
    """Raise an error unless the entries are independent, and change as the joint density does.

    The groups are given mixtures of two sets of values, chosen by each binary digit of their
    numbers in turn. So any two groups are parted at some time, in log2(groups) calls.
    """
    count, mixed = len(members), np.empty_like(before)
    new = log_densities_at(chain, members, after)
    old = log_densities_at(chain, members, before)
    old_joint = _joint(chain)
    tolerance = _NEGLIGIBLE_DIFFERENCE + _ROUNDING * abs(old_joint)
    for group in range(count):
        tolerance += _ROUNDING * (abs(old[group]) + abs(new[group]))
    digit, mismatch = 1, (0.0, 0.0)
    while digit < 2 * count:  # the last digit is 0 in all, so that they all move
        for group in range(count):
            for j in range(members.shape[1]):
                mixed[group, j] = before[group, j] if group & digit else after[group, j]
        found, change = log_densities_at(chain, members, mixed), 0.0
        for group in range(count):
            change += found[group] - old[group]
            if abs(found[group] - (old[group] if group & digit else new[group])) > tolerance:
                raise GroupError(
                    "the groups of Independent are not independent: entry {} of its function "
                    "changed when only other groups moved. Each entry may depend on its own "
                    "group, and on parameters outside the step",
                    group,
                )
        joint_change = _joint(chain) - old_joint
        if chain.density[0] and not abs(joint_change - change) <= tolerance:
            mismatch = (change, joint_change)
        digit *= 2
    if mismatch[0] != mismatch[1]:  # only now, as dependence would be the better explanation
        raise GroupError(
            "Independent's function does not match the log density: when groups moved, its "
            "entries changed by {:.6g} in all, and the log density by {:.6g}. Each entry must "
            "hold every term that involves its group, the prior as well as the likelihood",
            mismatch[0],
            mismatch[1],
        )
