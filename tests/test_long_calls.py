"""Long calls and commands: their progress can be turned off, and Ctrl-C stops them."""

import inspect
import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support import TADORU, run_tadoru

from tadoru import progress, roads
from tadoru.ahc003.bench import bench
from tadoru.ahc003.generator import generate
from tadoru.ahc003.replay import replay
from tadoru.ahc003.results import read_results
from tadoru.ahc003.tune import tune
from tadoru.cli.main import tadoru
from tadoru.report.network_map import write_map

pytestmark = pytest.mark.slow

SLACK_S = 5  # a stop takes a fraction of a second, unless the machine is busy
STRAIGHT_SOLVER = """
for _ in range(1000):
    si, sj, ti, tj = map(int, input().split())
    print("D" * (ti - si) + "U" * (si - ti) + "R" * (tj - sj) + "L" * (sj - tj), flush=True)
    input()
"""


class InstantTimer:
    def __init__(self, _, action):
        self.start, self.cancel = action, lambda: None


@pytest.fixture
def eager(monkeypatch):
    """Every call counts as long."""
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    monkeypatch.setattr(progress, "_QUIET_AFTER_COMPILING_S", 0)
    monkeypatch.setattr(progress, "_quiet_until", 0)
    monkeypatch.setattr(progress, "Timer", InstantTimer)


@pytest.fixture(scope="module")
def town():
    return roads.generate_town(3, 30)


@pytest.fixture(scope="module")
def model(town):
    return roads.fit(roads.read_network(town.links, town.nodes), town.trips[:20], effort=1e-6)


@pytest.fixture
def folder(town, model, tmp_path, monkeypatch):
    town.write(tmp_path)
    roads.save(model, tmp_path / "model")
    (tmp_path / "run.csv").write_text("seed,score\n1,900\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_each_long_call_shows_progress_unless_told_not_to(town, model, folder, eager, capsys):
    case = generate(1)[0]
    si, sj, ti, tj = case.turns[0].query
    path = "D" * (ti - si) + "U" * (si - ti) + "R" * (tj - sj) + "L" * (sj - tj)
    solver = [sys.executable, "-S", "-c", STRAIGHT_SOLVER]
    for call, arguments, options in [
        (roads.generate_town, (2, 4), {}),
        (roads.read_network, ("links.csv",), {}),
        (roads.read_trips, ("trips.csv", model.network), {}),
        (roads.fit, ("links.csv", "trips.csv"), {"effort": 1e-6, "workers": 2}),
        (roads.update, (model, town.trips[-1:]), {}),
        (roads.save, (model, "copy"), {}),
        (roads.load, ("model",), {}),
        (roads.predict, (model, "trips.csv"), {}),
        (roads.evaluate, (model, "trips.csv"), {}),
        (roads.link_times, (model,), {}),
        (roads.write_links, (model, "times.csv"), {}),
        (write_map, ("map.html", model), {}),
        (read_results, (folder / "run.csv",), {}),
        (replay, (case, [path]), {}),
        (bench, ([1], folder / "new.csv", solver), {"jobs": 1, "time_limit": 100}),
    ]:
        capsys.readouterr()
        call(*arguments, **options, progress=False)
        assert not capsys.readouterr().err, call.__name__
        call(*arguments, **options)
        assert capsys.readouterr().err, call.__name__


def test_every_function_of_roads_and_tune_take_progress():
    for call in [tune, *filter(inspect.isfunction, map(vars(roads).get, roads.__all__))]:
        parameter = inspect.signature(call).parameters["progress"]
        assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, True), call


def test_progress_comes_back_after_a_silent_call_fails(folder, eager, capsys):
    with pytest.raises(ValueError, match="absent"):
        roads.load("absent", progress=False)
    roads.load("model")
    assert "Reading the model" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["--quiet predict {}", "predict {} --quiet", "predict {}"])
def test_quiet_hides_progress_but_not_warnings_or_results(town, folder, eager, line):
    town.trips.assign(links=["nowhere", *town.trips["links"][1:]]).to_csv("odd.csv", index=False)
    result = CliRunner().invoke(tadoru, line.format("model odd.csv --out etas.csv"))
    assert "Wrote etas.csv" in result.stdout
    assert "1 of 30 trips cannot be used" in result.stderr
    assert ("Trips: 29 of 29" in result.stderr) == ("--quiet" not in line)
    assert ("Reading the model" in result.stderr) == ("--quiet" not in line)


def test_quiet_hides_the_note_on_compiling(tmp_path):
    for number, options in enumerate([["--quiet"], []]):
        empty_cache = os.environ | {"TADORU_CACHE": str(tmp_path / str(number))}
        result = run_tadoru("ahc003", "gen", "1", "--out", tmp_path, *options, env=empty_cache)
        assert result.returncode == 0
        assert ("Compiling" in result.stderr) == (not options)


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("fit links.csv trips.csv --out model --effort 1000 --workers 1", "Sweeps"),
        ("fit links.csv trips.csv --out model --effort 1000 --workers 2", "Sweeps"),
        ("ahc003 gen 0-99999 --out cases", "Cases"),
        ("ahc003 tune 0-99 --out t.json --strategy article --jobs 1 --time-limit 100", "Games"),
    ],
)
def test_ctrl_c_stops_a_command_at_once(folder, line, label):
    before = (folder / "model").read_bytes()
    with subprocess.Popen([*TADORU, *line.split()], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(said.startswith(label) for said in process.stderr)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=SLACK_S)[1]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert ("goes on from t.tuning.json" in said) == ("tune" in line)
    assert (folder / "model").read_bytes() == before


@pytest.mark.parametrize(
    "call",
    [
        "roads.route(model, 0, 8, prefer='reliable')",
        "roads.predict(model, trips)",
        "roads.fit(model.network, trips, effort=1e-6, workers=1)",
        "learner.observe(learner.propose(0, 8), 60)",
        "play(case, solvers.pop())",
    ],
)
def test_ctrl_c_as_a_kernel_returns_is_a_keyboard_interrupt_and_no_crash(folder, call):
    """The signal is sent at each of the first calls that kernels make back into Python."""
    code = f"""
import signal, sys
from tadoru import roads
from tadoru.ahc003.generator import generate
from tadoru.ahc003.referee import play
from tadoru.ahc003.strategies import make_solver

model, case = roads.load("model"), generate(1)[0]
trips, learner = roads.read_trips("trips.csv", model.network), roads.RouteLearner(model.network)
solvers = [make_solver() for _ in range(21)]

def count_down(frame, event, _):
    global left
    if frame.f_code.co_name == "_numba_unpickle" and (left := left - 1) < 0:
        sys.settrace(None)
        signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)

{call}
for left in range(20):
    try:
        sys.settrace(count_down)
        while sys.gettrace():
            {call}
    except KeyboardInterrupt:
        print("stopped")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=200)
    assert (result.returncode, result.stdout.count(b"stopped")) == (0, 20), result.stderr


def test_ctrl_c_is_not_dropped_by_a_finaliser_while_a_kernel_loads():
    code = """
import signal, sys
from numba.core import event
from tadoru.graph.network import build_network
from tadoru.graph.shortest import distances

class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Listener(event.Listener):
    on_start = on_end = lambda *_: Finaliser() and None

event.register("numba:compiler_lock", Listener())
try:
    distances(build_network(2, [0], [1]), [3], 0)
except KeyboardInterrupt:
    sys.exit(130)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 130
