"""Tadoru's default step beside emcee, zeus and pocoMC on hard posteriors, on one core (Linux).

python benchmarks/hard.py [--peers tadoru emcee] [--models tuned ring] [--seeds 3] [--seconds 2]
python benchmarks/hard.py --verdicts [--seeds 40]

Needs `pip install emcee zeus-mcmc pocomc arviz`; --verdicts needs only ArviZ. Times are CPU times,
with warm-up and without compiling. peers/gradient_free.py says how each peer is set up.
"""

import os

# Before NumPy loads, which is when it counts the cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import statistics
import sys
import time
import warnings
from collections import Counter
from typing import NamedTuple

from hard_posteriors import HARD, HELD_OUT, TUNED
from peers.gradient_free import SAMPLERS, StoppedError

OUTCOMES = ("right", "flagged", "wrong", "stopped")
GROUPS = {"tuned": TUNED, "held_out": HELD_OUT}
ENOUGH = 2.5  # no more seeds for a peer on a model, once it has had this many times --seconds


class Trial(NamedTuple):
    outcome: str
    per_second: float = 0.0  # least bulk ESS
    per_call: float = 0.0


def trial(peer, name, seed, seconds):
    try:
        with warnings.catch_warnings(action="ignore"):
            result = SAMPLERS[peer](HARD[name], seed, seconds)
    except StoppedError as error:
        print(f"{peer} stopped on {name}: {str(error)[:100]}", file=sys.stderr)
        return Trial("stopped")
    right = "right" if HARD[name].is_right(result.draws) else "wrong"
    outcome = "flagged" if result.flagged else right
    return Trial(outcome, result.ess / result.seconds, result.ess / result.calls)


def trials(peer, name, seeds, seconds):
    found, began = [], time.process_time()
    for seed in seeds:
        found.append(trial(peer, name, seed, seconds))
        if peer != "tadoru" and time.process_time() - began > ENOUGH * seconds:
            break
    return found


def rate(found, figure):
    """The median over the right runs; None unless at least half are right."""
    right = [getattr(one, figure) for one in found if one.outcome == "right"]
    return statistics.median(right) if 2 * len(right) >= len(found) else None


def rounded(value):
    return "" if value is None else f"{float(f'{value:.3g}'):,.10g}"


def print_table(title, columns, rows):
    print(f"\n| {title} |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name, cells in rows:
        print(f"| {name}{' (held out)' * (name in HELD_OUT)} |", " | ".join(cells), "|", flush=True)


def verdict_cells(name, seeds):
    found = trials("tadoru", name, seeds, 0)
    counts = Counter(one.outcome for one in found)
    return [*(str(counts[outcome]) for outcome in OUTCOMES), rounded(rate(found, "per_second"))]


def outcome_cell(found):
    counts = Counter(one.outcome for one in found)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])


def rate_cells(row, figure, unit, rivals):
    """Each sampler's rate, and then Tadoru's over the best of its rivals'."""
    rates = {peer: rate(found, figure) for peer, found in row.items()}
    best = max((rates.get(peer) or 0 for peer in rivals), default=0)
    lead = rates["tadoru"] / best if best and rates.get("tadoru") else None
    return [*(rounded(value and value * unit) for value in rates.values()), rounded(lead)]


def compare(peers, names, seeds, seconds):
    table = {}
    for name in names:
        table[name] = {peer: trials(peer, name, seeds, seconds) for peer in peers}
        print(name, table[name], file=sys.stderr, flush=True)
    outcomes = ((name, map(outcome_cell, row.values())) for name, row in table.items())
    print_table("Runs", peers, outcomes)
    others = [peer for peer in peers if peer != "tadoru"]
    for title, lead, *how in (
        ("a second", "Over the best", "per_second", 1, others),
        ("for 1,000 calls", "Over emcee and zeus", "per_call", 1000, ("emcee", "zeus")),
    ):
        rows = ((name, rate_cells(row, *how)) for name, row in table.items())
        print_table(f"Least bulk ESS {title}", [*peers, lead], rows)
    print("\nA rate is the median of the right runs, and is left out unless half are right.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default_peers = ["tadoru", "emcee", "zeus", "pocomc"]
    parser.add_argument("--peers", nargs="+", choices=SAMPLERS, default=default_peers)
    parser.add_argument("--models", nargs="+", choices=[*GROUPS, *HARD], default=list(GROUPS))
    parser.add_argument("--seeds", type=int, help="3 by default, or 40 with --verdicts")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=3, help="for a run of emcee or zeus")
    parser.add_argument("--verdicts", action="store_true", help="count Tadoru's outcomes only")
    options = parser.parse_args()
    names = [name for chosen in options.models for name in GROUPS.get(chosen, [chosen])]
    count = options.seeds or (40 if options.verdicts else 3)
    seeds = range(options.first_seed, options.first_seed + count)
    if options.verdicts:
        rows = ((name, verdict_cells(name, seeds)) for name in names)
        print_table("Runs", [*OUTCOMES, "Least bulk ESS a second"], rows)
    else:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        compare(options.peers, names, seeds, options.seconds)


if __name__ == "__main__":
    main()
