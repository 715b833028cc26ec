import signal
import subprocess
import time

import psutil
import pytest
from support import TADORU, assert_refused, run_tadoru

from tadoru.ahc003.bench import bench
from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.judge import judge
from tadoru.ahc003.results import Result, read_results, write_results
from tadoru.ahc003.summary import summarise
from tadoru.errors import InputError

PATIENT = ("--time-limit", "100")
ROW = Result(1, 696, 2, 970_000_000, "ok", 1.0, 0.9, "", "", "'best' in 2 s")


def test_bench_scores_as_judge_does(case, simple_solver, tmp_path):
    out = tmp_path / "run.csv"
    out.write_text("an older file")
    result = run_tadoru("ahc003", "bench", "3,1,2", "--out", out, *PATIENT, "--", *simple_solver())
    assert result.returncode == 0, result.stderr
    assert out.read_text().startswith("seed,D,M,score")
    rows = read_results(out)
    assert [row.seed for row in rows] == [1, 2, 3]
    assert rows[0][:5] == (1, 696, 2, judge(case, simple_solver(), time_limit=100).score, "ok")


def test_failures_are_listed_and_a_solver_s_words_stay_text(tmp_path):
    script = "printf '=1+1\\nindex 30\\033[0m\\nnote: see above' >&2; exit 4"
    result = run_tadoru(
        "ahc003", "bench", "5", "--out", tmp_path / "r.csv", "--", "sh", "-c", script
    )
    assert result.returncode == 1
    assert "seed 5: crashed, query 1: the solver exited with status 4" in result.stdout
    assert result.stdout.endswith("    | =1+1\n    | index 30\\x1b[0m\n    | note: see above\n")
    said = read_results(tmp_path / "r.csv")[0].stderr
    assert said == repr("=1+1\nindex 30\x1b[0m\nnote: see above")


def test_with_no_guard_a_game_may_run_over_and_sheds_no_work(tmp_path):
    result = Entrant("best", 0.01, guard=False).play(1)
    assert (result.verdict, result.stderr) == ("ok", "")
    write_results(tmp_path / "r.csv", [result])
    assert bench([1], tmp_path / "r.csv", time_limit=0.01, guard=False, resume=True) == [result]
    with pytest.raises(InputError, match="with no guard, not"):
        bench([1], tmp_path / "r.csv", time_limit=0.01, resume=True)
    with pytest.raises(InputError, match="only a built-in strategy"):
        bench([1], tmp_path / "r.csv", ["cat"], guard=False)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_keeps_its_results_and_resumes(simple_solver, tmp_path, stop):
    out, log, gate = tmp_path / "run.csv", tmp_path / "log", tmp_path / "gate"
    solver = simple_solver(
        f"if turn == 1: print(os.getpid(), file=open({str(log)!r}, 'a'), flush=True)",
        f"while len(open({str(log)!r}).readlines()) > 2 and not os.path.exists({str(gate)!r}): "
        "time.sleep(0.1)",
    )
    arguments = ["ahc003", "bench", "0-3", "--out", str(out), "--jobs", "1", *PATIENT]
    with subprocess.Popen([*TADORU, *arguments, "--", *solver], stderr=subprocess.PIPE) as run:
        while run.poll() is None and not (log.exists() and len(log.read_text().split()) == 3):
            time.sleep(0.02)
        run.send_signal(stop)
        said = run.communicate(timeout=60)[1].decode()
    assert (run.returncode, "--resume" in said, "Traceback" in said) == (130, True, False)
    assert [row.seed for row in read_results(out)] == [0, 1]
    assert not psutil.pid_exists(int(log.read_text().split()[-1]))

    gate.touch()
    assert run_tadoru(*arguments, "--resume", "--", *solver).returncode == 0
    assert [row.seed for row in read_results(out)] == [0, 1, 2, 3]
    assert len(log.read_text().split()) == 5


def test_a_run_of_another_solver_is_not_resumed(tmp_path):
    write_results(tmp_path / "run.csv", [ROW])
    with pytest.raises(InputError, match="cannot resume"):
        bench([1, 2], tmp_path / "run.csv", ["cat"], resume=True)
    with pytest.raises(InputError, match="strategy must be"):
        bench([1], tmp_path / "run.csv", "bset")
    assert read_results(tmp_path / "run.csv") == [ROW]


def test_bad_usage_loses_no_file(tmp_path):
    (tmp_path / "keep").write_text("1\n")
    for arguments, phrase in [
        (["1", "--out", "keep", "--", "./absent"], "cannot run"),
        (["keep", "--out", "keep"], "also an input"),
        (["1", "--out", "keep", "--strategy", "article", "--", "cat"], "not both"),
        (["1", "--out", "keep", "--resume", "--", "cat"], "no column 'seed'"),
        (["1", "--out", "keep", "--", "python", "keep"], "also an input"),
        (["1", "--out", "keep.xlsx"], "plain .csv"),
    ]:
        assert_refused(run_tadoru("ahc003", "bench", *arguments, cwd=tmp_path), phrase)
        assert (tmp_path / "keep").read_text() == "1\n"


def test_only_a_torn_last_row_is_forgiven(tmp_path):
    path = tmp_path / "run.csv"
    write_results(path, [ROW])
    whole = path.read_text()
    path.write_text(whole + "2,721,1,98")
    assert read_results(path) == [ROW]
    path.write_text(whole + "2,721,1,98\n3,721,1,98")
    with pytest.raises(InputError, match="row 3: the row is incomplete"):
        read_results(path)
    path.write_text(whole.replace(",1\n", ",2\n"))
    with pytest.raises(InputError, match="newer Tadoru"):
        read_results(path)


def test_the_summary_gives_means_errors_and_the_slowest():
    other = ROW._replace(
        seed=2, D=1900, M=1, score=980_000_000, time_s=1.5, stderr="'warning: slow'"
    )
    lines = [" ".join(line.split()) for line in summarise([ROW, other]).splitlines()]
    assert lines[1:6] == [
        "all 2 975.00 ± 5.00",
        "M = 1 1 980.00",
        "M = 2 1 970.00",
        "D 100-733 1 970.00",
        "D 1367-2000 1 980.00",
    ]
    assert lines[6].startswith("Slowest: 1.50 s (seed 2)")
    assert lines[-1] == "seed 2: 'warning: slow'"
