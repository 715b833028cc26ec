"""Every command and public call, at a small size and at ten times the usual one, with peak memory.

python benchmarks/everything.py [contest] [roads] [calls] [small] [usual] [large]

Run `tadoru warm` first. A command's time includes start-up; a call's does not, but does include
compiling a density. Memory is the peak of the largest process.
"""

import json
import shlex
import sys
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import measure

SIZES = {
    "small": {"seeds": 2, "limit": 2, "rows": 100, "side": 12, "trips": 1500, "n": 1},
    "usual": {"seeds": 100, "limit": 2, "rows": 3000, "side": 82, "trips": 19_000, "n": 10},
    "large": {"seeds": 1000, "limit": 20, "rows": 30_000, "side": 258, "trips": 190_000, "n": 100},
}
SOLVER = """for _ in range(1000):
    a, b, c, d = map(int, input().split())
    print("D" * (c - a) + "U" * (a - c) + "R" * (d - b) + "L" * (b - d), flush=True)
    input()
"""
SETUP = {
    "contest": """
        from tadoru.ahc003.results import *
        for name, gain in ("a", 0), ("b", 1):
            rows = [(s, 100 + s % 1900, 1 + s % 2, 10**9 - gain * s) for s in range({rows})]
            rest = "ok", 1, 1, "", "", name
            write_results(Path(name + ".csv"), [Result(*row, *rest) for row in rows])
    """,
    "roads": """
        import pathlib, tadoru.roads
        town = tadoru.roads.generate_town({side}, {trips} * 101 // 100)
        town._replace(trips=town.trips[:{trips}]).write(pathlib.Path())
        town.trips[{trips}:].to_csv("more.csv", index=False)
    """,
}
COMMANDS = {
    "contest": [
        "--help",
        "warm",
        "demo",
        "bundle solver.py --out Main.py",
        "ahc003 bundle --out Main.py",
        "ahc003 gen 1-{seeds} --out in",
        "ahc003 judge in/0001.txt --time-limit 60 -- {tadoru} ahc003 solve --time-limit {limit}",
        "ahc003 view in/0001.txt said.txt --strategy best --time-limit {limit} --out page.html",
        "ahc003 bench 1-{seeds} --out run.csv -- {python} -S solver.py",
        "ahc003 compare a.csv b.csv --plot plot.png",
        "ahc003 tune 1-4 --trials 2 --out tuned.json",
    ],
    "roads": [
        "fit links.csv trips.csv --nodes nodes.csv --out model",
        "update model more.csv --out newer",
        "predict model trips.csv --out p.csv",
        "evaluate model trips.csv",
        "links model --out links.geojson",
        "route model 0 143 --depart 08:00",
        "map model --out map.html",
    ],
}
ONE_SIZE = ("--help", "warm", "demo", "bundle", "ahc003 bundle", "ahc003 tune")


def commands(group, size):
    with TemporaryDirectory() as folder:
        Path(folder, "solver.py").write_text(SOLVER)
        measure("-c", textwrap.dedent(SETUP[group]).format(**SIZES[size]), folder=folder)
        python = shlex.quote(sys.executable)
        for line in COMMANDS[group]:
            if size == "small" or not line.startswith(ONE_SIZE):
                words = line.format(**SIZES[size], python=python, tadoru=f"{python} -m tadoru")
                *figures, said = measure("-m", "tadoru", *shlex.split(words), folder=folder)
                Path(folder, "said.txt").write_text(said)
                yield " ".join(line.split()[: 1 + line.startswith("ahc003")]), figures


def calls(_, size):
    script = Path(__file__).with_name("calls.py")
    for family in ("sampling", "sums", "lines", "routes"):
        yield from json.loads(measure(script, family, SIZES[size]["n"])[2]).items()


def main(*asked):
    table, sizes = {}, [size for size in SIZES if size in asked] or ["small", "large"]
    for group in [name for name in asked if name not in SIZES] or [*COMMANDS, "calls"]:
        for size in sizes:
            for name, (seconds, mebibytes) in (calls if group == "calls" else commands)(
                group, size
            ):
                table.setdefault(name, []).append(f"{seconds:.3g} s, {mebibytes:,.0f} MiB")
                print(size, name, table[name][-1], file=sys.stderr, flush=True)
    print("| |", " | ".join(sizes), "|\n" + "|---" * (len(sizes) + 1) + "|")
    for name, cells in table.items():
        print(f"| `{name}` |", *(f"{cell} |" for cell in cells), *"|" * (len(sizes) - len(cells)))


if __name__ == "__main__":
    main(*sys.argv[1:])
