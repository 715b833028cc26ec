"""A solver for AHC025: weigh items against each other, then divide them into bags of equal weight.

    tadoru bundle examples/ahc025.py --out Main.py

It keeps the division that looks best so far, and asks the comparisons that would teach most about
those bags' weights. docs/ahc025.md walks through it.
"""

# ruff: noqa: E402
import os
import sys
import time

BEGAN = time.perf_counter() - time.process_time()  # before the slow imports
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads only slow such small matrices

import math
from functools import cache

import numpy as np

import tadoru

MEAN_WEIGHT = 100_000
LEARN_UNTIL_S, DIVIDE_UNTIL_S = 1.62, 1.78  # of the 2 s allowed

# The work that is done if time allows. A round divides the items again, and then asks questions.
ROUNDS, MOST_IN_A_ROUND = 250, 32
TAPER = 3.0  # a round's questions, over an even share of those left
SEARCHES_IN_A_ROUND = 2  # shared among its questions, which get one each at least
REVISITS = 4
STEPS, STEP_ITEMS, MOST_SWAPS = 2, 8, 8  # of the search for a division, in a round
LAST_STEPS, LAST_STEP_ITEMS = 500, 10

# These were tuned on generated cases; see benchmarks/ahc025_judge.py.
ITEM_FOCUS = 0.13  # how much a mean item matters at first, beside a bag, given one question each
LIGHTNESS = 0.6  # the power by which a lighter item matters more
LEAST_WEIGHT = 2000  # below this, an item matters no more for being lighter
LEAST_CAUTION = 0.17  # the share of a bag's variance that counts while many questions are left
CAUTIOUS_FOR = 0.7  # questions for each bag, at the end
HEAT = 0.2  # the last search's first temperature, as a share of one bag's cost


def bag_errors(bag_of, bags):
    """A row for each bag: the sum that is its weight, less the mean of the bags' weights."""
    return np.eye(bags)[:, bag_of] - 1 / bags


@cache
def subsets(size):
    """Every subset of some items, as a column of 0s and 1s; and likewise the pairs in it."""
    members = (np.arange(2**size) >> np.arange(size)[:, None] & 1).astype(float)
    first, second = np.triu_indices(size)
    pairs = members[first] * members[second] * np.where(first == second, 1, 2)[:, None]
    return members, first, second, pairs


def exchange(rng, moments, bag_of, bags, size, temperature):
    """Pair the bags off, and share out `size` items of each pair afresh. Gives the change in cost.

    The cost is the bags' expected sum of squares. A pair's part in that is d' moments d / 2, where
    d is 1 for the items in one bag and -1 for those in the other. Moving an item flips its sign.
    """
    one, other = rng.permutation(bags)[: bags // 2 * 2].reshape(2, -1, 1)
    signs = 1.0 * (bag_of == one) - (bag_of == other)
    # If a pair has too few items, the rest have a sign of 0 and do nothing.
    items = (rng.random(signs.shape) - abs(signs)).argsort()[:, :size]
    row = np.arange(len(signs))[:, None]
    own, slopes = signs[row, items], (signs @ moments)[row, items]

    members, first, second, pairs = subsets(items.shape[1])
    products = moments[items[:, first], items[:, second]] * own[:, first] * own[:, second]
    changes = 2 * (products @ pairs - (own * slopes) @ members)  # for each subset that might move
    # Adding Gumbel noise before taking the best makes this a Gibbs step at that temperature.
    noise = temperature * rng.gumbel(size=changes.shape[1]) if temperature else 0
    chosen = (changes - noise).argmin(axis=1)
    moved = members.T[chosen] * own != 0
    bag_of[items[moved]] = np.where(own > 0, other, one)[moved]
    return changes[row[:, 0], chosen].sum()


def descend(moments, bag_of, bags):
    """Make the best move of one item or swap of two, for as long as that lowers the cost."""
    every = np.arange(len(bag_of))
    for _ in range(MOST_SWAPS):
        loads = moments @ np.eye(bags)[bag_of]
        moves = loads + (moments.diagonal() - loads[every, bag_of])[:, None]  # half the change
        moves[every, bag_of] = np.inf
        halves = moves[:, bag_of] - moments
        swaps = halves + halves.T
        (item, bag), (one, other) = divmod(moves.argmin(), bags), divmod(swaps.argmin(), len(every))
        if min(moves[item, bag], swaps[one, other]) >= 0:
            return
        if moves[item, bag] < swaps[one, other]:
            bag_of[item] = bag
        else:
            bag_of[[one, other]] = bag_of[[other, one]]


def second_moments(weights, caution=1.0):
    """E[w w'] for the items' weights w, with the covariance scaled by `caution`."""
    means = weights.estimate()
    return np.outer(means, means) + caution * weights.covariance(approximate=True)


def last_division(rng, moments, bag_of, bags, clock):
    """Anneal towards the least expected cost."""
    descend(moments, bag_of, bags)
    errors, best, began = bag_errors(bag_of, bags), bag_of.copy(), clock()
    cost = least = np.vdot(errors @ moments, errors)
    for step in range(LAST_STEPS):
        done = max(step / LAST_STEPS, (clock() - began) / max(DIVIDE_UNTIL_S - began, 0.01))
        if done >= 1:
            break
        temperature = HEAT * (1 - done) * least / bags
        cost += exchange(rng, moments, bag_of, bags, LAST_STEP_ITEMS, temperature)
        if cost < least:
            least, best = cost, bag_of.copy()
    return best


def choose_questions(weights, bag_of, bags, count, item_focus):
    """The bags matter, and at first so do the items, since the bags will change.

    Light items matter most, since they are what tells nearly equal bags apart and evens them out.
    """
    sizes = (weights.estimate() + LEAST_WEIGHT) / MEAN_WEIGHT
    weights.focus(np.vstack([bag_errors(bag_of, bags), np.diag(item_focus / sizes**LIGHTNESS)]))
    return weights.suggest_comparisons(count, tries=max(SEARCHES_IN_A_ROUND // count, 1))


def learn(weights, questions, answers):
    """Weights are whole numbers, so two sides differ by at least 1 or else by nothing."""
    low = np.where(answers < 0, -np.inf, answers - 0.5)
    high = np.where(answers > 0, np.inf, answers + 0.5)
    weights.bound_many(questions, low=low, high=high)


class Timetable:
    """Asks more questions in a round if time is short, and as a last resort stops learning."""

    def __init__(self, questions, weigh, clock):
        self.left, self._rounds_left, self._weigh, self._clock = questions, ROUNDS, weigh, clock
        self._round_times, self._weighing_times, self._mark = [0.0] * 4, [0.0] * 4, clock()
        self._learning = False

    def plan(self):
        """How many questions to ask in this round, and how many in all will yet be learnt from."""
        now = self._clock()
        if self._learning:
            self._round_times.append(now - self._mark)
        round_s, weighing_s = map(recent_median, (self._round_times, self._weighing_times))
        spare_s = LEARN_UNTIL_S - now - self.left * weighing_s
        self._mark, self._learning = now, spare_s > 0
        if not self._learning:
            return 0, 0
        rounds = min(self._rounds_left, spare_s / max(round_s, 1e-9))
        self._rounds_left = max(self._rounds_left - 1, 1)
        # Rounds shrink towards the end, when each answer should steer the next question.
        count = min(max(round(TAPER * self.left / rounds), 1), MOST_IN_A_ROUND, self.left)
        return count, min(rounds * MOST_IN_A_ROUND, self.left)

    def ask(self, questions):
        began = self._clock()
        answers = np.array([self._weigh(question) for question in questions])
        spent = self._clock() - began
        self._weighing_times.append(spent / len(questions))
        self._mark += spent
        self.left -= len(questions)
        return answers


def recent_median(times):
    """So that one stall changes no plan."""
    recent = sorted(times[-9:])
    return recent[len(recent) // 2]


def solve(items, bags, questions, weigh, clock):
    """Each item's bag. `weigh` gives the sign of a weighted sum, and `clock` the seconds used."""
    heaviest = MEAN_WEIGHT * items / bags
    prior = tadoru.TruncatedExponential(MEAN_WEIGHT, high=heaviest + 1)
    weights = tadoru.NoisySums(items, prior, seed=1, progress=False, revisits=REVISITS)
    rng, bag_of = np.random.default_rng(1), np.arange(items) % bags

    timetable = Timetable(questions, weigh, clock)
    while timetable.left:
        count, to_come = timetable.plan()
        if not count:  # there is no time to learn, but the rules demand every question
            timetable.ask([np.array([1, -1])] * min(timetable.left, MOST_IN_A_ROUND))
            continue
        # Later answers will settle much of the doubt about a new division, so it counts for less.
        ending = math.exp(-to_come / (CAUTIOUS_FOR * bags))
        moments = second_moments(weights, LEAST_CAUTION + (1 - LEAST_CAUTION) * ending)
        for _ in range(STEPS):
            exchange(rng, moments, bag_of, bags, STEP_ITEMS, 0)
        descend(moments, bag_of, bags)
        share_left = to_come / (to_come + questions - timetable.left)
        item_focus = ITEM_FOCUS * math.sqrt(questions / items) * share_left
        asked = choose_questions(weights, bag_of, bags, count, item_focus)
        learn(weights, asked, timetable.ask(asked))

    return last_division(rng, second_moments(weights), bag_of, bags, clock)


def say(numbers):
    os.write(1, f"{' '.join(map(str, numbers))}\n".encode())


def weigh_on_the_balance(question):
    left, right = (question > 0).nonzero()[0].tolist(), (question < 0).nonzero()[0].tolist()
    say([len(left), len(right), *left, *right])
    return "<=>".index(sys.stdin.readline()[0]) - 1


def main():
    if sys.argv[1:] == ["ONLINE_JUDGE"]:  # the bundle has compiled its kernels; add its bytecode
        import compileall

        compileall.compile_dir(tadoru.__path__[0], quiet=1)
        return
    items, bags, questions = map(int, sys.stdin.readline().split())
    bag_of = solve(
        items, bags, questions, weigh_on_the_balance, lambda: time.perf_counter() - BEGAN
    )
    say(bag_of)
    os._exit(0)  # Python would spend a tenth of a second tidying Numba away


if __name__ == "__main__":
    main()
