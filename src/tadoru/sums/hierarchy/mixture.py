"""The steps that concern the noise's components: drawing them, and jumping between them."""

from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import Lanes, filled, load, store, uniform, where
from tadoru.mcmc.lanes import accepts, add, at_least, exp, log, normal
from tadoru.sums.hierarchy.conditional import from_prior, log_prior, outlying_odds
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.model import OUTLYING_SD
from tadoru.sums.hierarchy.noise import COMPONENTS, ORDINARY, STOP
from tadoru.sums.hierarchy.state import (
    IS_ORDINARY,
    MEAN,
    PER_TOTAL,
    SCALE_SCORE,
    Priors,
    State,
    mean_of,
)

_LEAST_SLOPE = 0.05
_TINY = 1e-30


@hot_kernel
def _unit(priors: Priors, total: int, k: int) -> float:
    wild = max(priors.references[total], 1.0)
    return float(priors.scales[total] if k < ORDINARY else 1.0 if k == STOP else wild)


@hot_kernel
def _component(priors: Priors, total: int, k: int) -> tuple[float, float, float]:
    """The total is then normal about slope * mean + shift. Returns those two, and its sd.

    An ordinary component lies at a multiple of the mean. Were it at a fixed distance, the sharp
    lower edge of very skewed noise would seem to say more of the mean than it does.
    """
    shift, sd = (
        priors.components[1, k] * _unit(priors, total, k),
        priors.components[2, k] * _unit(priors, total, k),
    )
    if k < ORDINARY:
        return max(1 + shift / priors.references[total], _LEAST_SLOPE), 0.0, sd
    return 1.0, shift, sd


@hot_kernel
def _density(design: Design, priors: Priors, total: int, k: int, mean: Lanes) -> Lanes:
    """The component's weight times its density, but for a constant."""
    slope, shift, sd = _component(priors, total, k)
    z = (design.totals[total] - shift - slope * mean) * (1 / sd)
    return priors.components[0, k] / sd * exp(-0.5 * z * z)


@kernel
def draw_components(design: Design, priors: Priors, state: State) -> None:
    """Draw each total's component, and so set its residual and its precision."""
    work, tallies = state.work, state.tallies
    for i in range(len(design.totals)):
        mean = mean_of(design, state, i)
        error, seen = design.totals[i] - mean, filled(0.0)
        chosen, aim, slope, sd = filled(0.0), filled(0.0), filled(1.0), filled(1.0)
        for k in range(COMPONENTS):  # each takes the place of those before it, by its share so far
            density = _density(design, priors, i, k, mean)
            seen += density
            taken = (uniform(work.stream) * seen < density) if k else (seen > -1)
            own_slope, shift, own_sd = _component(priors, i, k)
            chosen, aim = where(taken, k, chosen), where(taken, design.totals[i] - shift, aim)
            slope, sd = where(taken, own_slope, slope), where(taken, own_sd, sd)
        store(work.errors, 2 * i, aim / slope - mean)
        store(work.errors, 2 * i + 1, slope * slope / (sd * sd))

        score = (aim - slope * mean) * error / (sd * sd) - 1
        ordinary = where(chosen < ORDINARY, 1.0, 0.0)
        add(tallies.totals, PER_TOTAL * i + MEAN, mean)
        add(tallies.totals, PER_TOTAL * i + SCALE_SCORE, ordinary * score)
        add(tallies.totals, PER_TOTAL * i + IS_ORDINARY, ordinary)
        for k in range(COMPONENTS):
            is_chosen = where((chosen > k - 0.5) & (chosen < k + 0.5), 1.0, 0.0)
            scaled = is_chosen * error * (1 / _unit(priors, i, k))
            add(tallies.noise, k, is_chosen)
            add(tallies.noise, COMPONENTS + k, scaled)
            add(tallies.noise, 2 * COMPONENTS + k, scaled * scaled)


@hot_kernel
def _log_likelihood(design: Design, priors: Priors, total: int, mean: Lanes) -> Lanes:
    density = filled(_TINY)
    for k in range(COMPONENTS):
        density += _density(design, priors, total, k, mean)
    return log(density)


@hot_kernel
def _prior_density(priors: Priors, factor: int, effect: Lanes) -> Lanes:
    chance, sd = priors.outlying[factor], priors.sds[factor]
    wide = exp(log_prior(effect, filled(-0.5 * OUTLYING_SD**2), filled(OUTLYING_SD)))
    narrow = exp(log_prior(effect, filled(priors.centres[factor]), filled(sd)))
    return chance / OUTLYING_SD * wide + (1 - chance) / sd * narrow + _TINY


@kernel
def jump(
    design: Design, priors: Priors, state: State, term: int, sweep: int, most_uses: int
) -> None:
    """Move each item that is in few enough totals, with the components summed out.

    A slow total may be a slow item or a long stop, and given the components neither could become
    the other. The proposal is, at even odds, the prior or the cost that explains one of its totals.
    """
    uses, work, stream, first = (
        design.uses,
        state.work,
        state.work.stream,
        term * len(design.totals),
    )
    for item in range(design.layout.first_item[term], design.layout.first_item[term + 1]):
        start, count = int(uses.offsets[item]), int(uses.offsets[item + 1] - uses.offsets[item])
        if not 0 < count <= most_uses:
            continue
        effect, cost = load(state.effects, item), load(work.costs, item)
        i = uses.columns[start + sweep % count]
        slope = at_least(
            uses.weights[start + sweep % count] * load(work.multipliers, first + i), 1e-9
        )
        aim = cost + (design.totals[i] - mean_of(design, state, i)) / slope
        spread = priors.scales[i] / slope
        explaining = aim + spread * normal(stream)
        drawn = cost * exp(from_prior(stream, priors, term)[0] - effect)
        trial_cost = where(uniform(stream) < 0.5, drawn, explaining)
        trial = effect + log(at_least(trial_cost / cost, _TINY))
        # The proposal's density over the prior's, for the effect as it is and as it would be.
        forth = 1 + trial_cost / spread * exp(log_prior(trial_cost, aim, spread)) / _prior_density(
            priors, term, trial
        )
        back = 1 + cost / spread * exp(log_prior(cost, aim, spread)) / _prior_density(
            priors, term, effect
        )
        gain = log(at_least(back / forth, _TINY))
        for k in range(start, start + count):
            i = uses.columns[k]
            mean = mean_of(design, state, i)
            moved = uses.weights[k] * load(work.multipliers, first + i) * (trial_cost - cost)
            gain += _log_likelihood(design, priors, i, mean + moved)
            gain -= _log_likelihood(design, priors, i, mean)
        accepted = accepts(stream, gain) & (trial_cost > 0)
        effect, change = where(accepted, trial, effect), where(accepted, trial_cost - cost, 0.0)
        store(state.effects, item, effect)
        add(work.costs, item, change)
        odds = outlying_odds(priors, term, effect)
        store(state.is_outlying, item, where(uniform(stream) * (1 + odds) > 1, 1.0, 0.0))
        for k in range(start, start + count):
            add(work.sums, first + uses.columns[k], uses.weights[k] * change)
