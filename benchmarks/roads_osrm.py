"""The real OSRM's error on Manhattan's taxis: stock, and with Tadoru's files. Needs osrm-bindings.

python benchmarks/roads_osrm.py [--model MODEL] [--trips TRIPS] [--prefer fastest|usual]

Each hour's files are those for half past that hour, on a weekday or on a weekend day: 48 sets. They
are for days that no trip was on, so they know nothing of the test trips' dates.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from roads_accuracy import DATA
from roads_osm import Osrm

from tadoru import roads

EXTRACT = DATA / "manhattan/manhattan.osm.pbf"
DAYS = {False: "2099-01-06", True: "2099-01-10"}  # a Tuesday and a Saturday


def etas(osrm, trips):
    columns = [f"{end}_{axis}itude" for end in ("pickup", "dropoff") for axis in ("long", "lat")]
    ends = trips[columns].to_numpy().reshape(-1, 2, 2)
    return pd.Series([osrm.seconds(pair) for pair in ends], trips.index)


def report(label, trips, estimates):
    actual = trips["trip_duration"]
    print(
        f"{label:<18}{(actual - estimates).abs().mean():7.1f} s"
        f"{(actual / estimates).median():14.3f}{estimates.isna().sum():10}"
    )


def main(model, trips, prefer):
    training = DATA / "manhattan/trips_train.csv.gz"
    model = roads.load(model) if model else roads.fit(EXTRACT, training)
    trips = pd.read_csv(trips)
    starts = pd.to_datetime(trips["pickup_datetime"]).dt
    with TemporaryDirectory() as name:
        osrm = Osrm(EXTRACT, "car", Path(name))

        def calibrated(some, at=None, extract=EXTRACT):
            files = roads.write_osrm(model, name, at=at, prefer=prefer, extract=extract)
            osrm.apply(files.speeds, files.turns)
            return etas(osrm, some)

        print(f"{len(trips):,} trips: mean absolute error, median actual / ETA, with no route")
        report("Stock", trips, etas(osrm, trips))
        report("All day", trips, calibrated(trips))
        report("  with no extract", trips, calibrated(trips, extract=None))
        hourly = [
            calibrated(some, f"{DAYS[is_weekend]}T{hour:02}:30")
            for (is_weekend, hour), some in trips.groupby([starts.day_of_week >= 5, starts.hour])
        ]
        report("Each hour", trips, pd.concat(hourly))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="fitted to the training trips, to save fitting one")
    parser.add_argument("--trips", default=DATA / "manhattan/trips_test.csv.gz")
    parser.add_argument("--prefer", default="fastest")
    main(**vars(parser.parse_args()))
