"""How well route choice is learnt, what it says of unseen links, and what it costs.

python benchmarks/roads_choice.py porto|chicago|towns|scaling
"""

import sys
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np

from tadoru import roads
from tadoru.arrays import row_numbers, take_rows
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.avoidance import avoidance, shunned
from tadoru.roads.trips.choice import learn_choice, refresh_choice

DATA = Path(__file__).parents[2] / "shared/roads"
TOWNS = 8
TIMED_ROUTES = 500


def timed(function, *arguments):
    start = process_time()
    return function(*arguments), process_time() - start


def alone(paths):
    """Each trip as a journey of its own."""
    return np.arange(len(paths.offsets) - 1)


def learn(movements, paths):
    return learn_choice(movements, paths, alone(paths), 0)


def made_up(side, trips, **options):
    town = roads.generate_town(side, trips, progress=False, **options)
    network = roads.read_network(town.links, town.nodes)
    return Movements(network), roads.read_trips(town.trips, network).trips.paths, town.truth


def ends_of(network, paths):
    first, last = paths.columns[paths.offsets[:-1]], paths.columns[paths.offsets[1:] - 1]
    return network.ends[0, first], network.ends[1, last]


def shared_length(router, paths):
    network, trip = router.movements.network, row_numbers(paths.offsets)
    routes = router.routes(*ends_of(network, paths))
    routed = row_numbers(routes.offsets) * network.links + routes.columns
    driven = network.sizes[paths.columns]
    shared = driven * np.isin(trip * network.links + paths.columns, routed)
    of_each = np.bincount(trip, shared) / np.bincount(trip, driven)
    return f"{of_each.mean():.1%} of a trip on average, {shared.sum() / driven.sum():.1%} of all"


def city(name, suffix):
    links, nodes, *trips = (
        DATA / name / f"{table}{suffix}"
        for table in ("links", "nodes", "trips_train", "trips_test")
    )
    network = roads.read_network(links, nodes)
    training, test = (roads.read_trips(table, network).trips.paths for table in trips)
    movements, building = timed(Movements, network)
    choice, learning = timed(learn, movements, training)
    usual, preparing = timed(movements.router, choice.link_costs, choice.turn_costs)
    print("Shortest route:", shared_length(movements.router(network.first_guess, 0), test))
    print("Usual route:", shared_length(usual, test))

    few = take_rows(test, np.arange(len(training.offsets) // 100))
    _, refreshing = timed(refresh_choice, choice, movements, few, alone(few), 0)
    print(f"CPU: movements {building:.2f} s, learning {learning:.2f} s, 1% more {refreshing:.2f} s")
    pairs = np.column_stack(ends_of(network, test))[:TIMED_ROUTES]
    for label, route in (
        ("unprepared", partial(movements.route, choice.link_costs, choice.turn_costs)),
        (f"after {1000 * preparing:.0f} ms to prepare", usual.route),
        ("with 7 alternatives", partial(usual.alternatives, most=8)),
    ):
        seconds = sum(timed(route, *pair)[1] for pair in pairs)
        print(f"A route, {label}: {1000 * seconds / len(pairs):.2f} ms")

    later = learn(movements, test)
    for kind, flags, counts in zip(
        ("links", "turns"),
        shunned(choice, movements),
        (later.link_counts, later.turn_counts),
        strict=True,
    ):
        driven = np.count_nonzero(counts[flags])
        print(f"Shunned {kind}: {flags.sum()} ({flags.mean():.3%}); test trips drive {driven}")


def unseen_errors(covariates, truth, seen):
    """Bias, root mean square and 90% coverage, with both mean and log variance fitted on `seen`."""
    errors = truth - covariates @ np.linalg.lstsq(covariates[seen], truth[seen])[0]
    log_variance = np.full(len(truth), np.log(errors[seen].var()))
    constant = np.mean(abs(errors[~seen]) < 1.645 * errors[seen].std())
    for _ in range(20):  # Fisher scoring
        excess = errors**2 / np.exp(log_variance) - 1
        log_variance += covariates @ np.linalg.lstsq(covariates[seen], excess[seen])[0]
    varying = np.mean((abs(errors) < 1.645 * np.exp(log_variance / 2))[~seen])
    return errors[~seen].mean(), np.sqrt(np.mean(errors[~seen] ** 2)), constant, varying


def towns():
    for informed in (True, False):
        errors, flagged = [], []
        for seed in range(100, 100 + TOWNS):  # not those that the constants were chosen on
            movements, paths, truth = made_up(20, 1500, seed=seed, informed=informed)
            choice, network = learn(movements, paths), movements.network
            covariates = np.column_stack([np.ones(len(truth)), network.classes.codes])
            both = covariates, np.column_stack([covariates, avoidance(choice)])
            excess = np.log(truth / network.first_guess)
            errors.append([unseen_errors(some, excess, choice.link_counts > 0) for some in both])
            flagged.append([flags.mean() for flags in shunned(choice, movements)])
        shares = "{:.3%} of links and {:.3%} of turns".format(*np.mean(flagged, axis=0))
        print(f"Informed drivers: {informed}. Shunned: {shares}. Unseen links' log times:")
        for label, row in zip(("class", "and avoidance"), np.mean(errors, axis=0), strict=True):
            text = "bias {:.2f}, error {:.2f}, covering {:.0%}; {:.0%} if the spread varies too"
            print(f"  {label}: {text.format(*row)}")


def scaling():
    for side, trips in ((50, 10_000), (158, 100_000)):
        movements, paths, _ = made_up(side, trips)
        seconds = timed(learn, movements, paths)[1]
        print(f"{movements.network.links:,} links, {trips:,} trips: {seconds:.2f} s")


if __name__ == "__main__":
    small, its_paths, _ = made_up(3, 10)  # so that no compiling is timed
    small.alternatives(*learn(small, its_paths)[:2], 0, 8, most=2)
    {
        "porto": partial(city, "porto", ".csv"),
        "chicago": partial(city, "chicago", ".csv.gz"),
        "towns": towns,
        "scaling": scaling,
    }[sys.argv[1]]()
