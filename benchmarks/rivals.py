"""Compare a bench run with the rivals' published scores, seed by seed.

python benchmarks/rivals.py RUN.csv ../shared/ahc003/rivals.csv
"""

import csv
import sys
from pathlib import Path

from tadoru.ahc003.results import read_results
from tadoru.ahc003.summary import groups, mean_and_error

RIVALS = ("rival_a", "rival_b")


def main(run, published):
    rivals = {int(row["seed"]): row for row in csv.DictReader(published.read_text().splitlines())}
    results = [result for result in read_results(run) if result.seed in rivals]

    def lead(result, rival):
        return result.score - int(rivals[result.seed][rival])

    print("| Cases | Count | Score | Over rival A | Over rival B |\n|---|---|---|---|---|")
    for name, members in groups(results).items():
        columns = [
            [one.score for one in members],
            *([lead(one, r) for one in members] for r in RIVALS),
        ]
        print(f"| {name} | {len(members)} |", *(f"{mean_and_error(c).strip()} |" for c in columns))
    print("\nThe ten worst against rival A:")
    for one in sorted(results, key=lambda result: lead(result, RIVALS[0]))[:10]:
        leads = ", ".join(f"{lead(one, rival) / 1e6:+.1f}" for rival in RIVALS)
        print(f"seed {one.seed}: D = {one.D}, M = {one.M}, {one.score / 1e6:.1f} ({leads})")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
