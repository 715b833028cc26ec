import io
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import assert_all_end, assert_refused, run_tadoru, wait_for

from tadoru.ahc003.contest.rules import Query, round_half_up, score
from tadoru.ahc003.judge import judge
from tadoru.ahc003.referee import WrongAnswerError, follow_path
from tadoru.errors import InputError

PATIENT = 60


def test_the_score_and_totals_follow_the_rules(case_file, simple_solver, tmp_path):
    """Worked out again here, straight from the file's text."""
    rows = [line.split() for line in case_file.read_text().splitlines()]
    across, down, running, totals = rows[:30], rows[30:59], 0.0, []
    for row in rows[59:]:
        si, sj, ti, tj, shortest = map(int, row[:5])
        length = sum(int(down[i][sj]) for i in range(min(si, ti), max(si, ti)))
        length += sum(int(across[ti][j]) for j in range(min(sj, tj), max(sj, tj)))
        running = running * 0.998 + shortest / length
        totals.append(int(length * float(row[5]) + 0.5))

    solver = simple_solver(
        "turn > 1 and print(total, file=sys.stderr)", "print(total, file=sys.stderr)"
    )
    result = run_tadoru("ahc003", "judge", case_file, "--time-limit", PATIENT, "--", *solver)
    said = result.stderr.splitlines()
    assert result.returncode == 0
    assert list(map(int, said[:1000])) == totals
    assert said[1000:1002] == ["[DATA] M = 2", "[DATA] D = 696"]
    assert said[-1] == f"Score = {round(running * 2312311)}"
    assert len(result.stdout.splitlines()) == 1000


def test_halves_round_up_and_a_perfect_game_is_a_billion():
    assert [round_half_up(x) for x in (0.5, 2.5, 2.4999)] == [1, 3, 2]
    assert score([1.0] * 1000) == pytest.approx(1e9, abs=500)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("U", "leaves the grid"),
        ("LD", "leaves the grid"),
        ("D", "ends at"),
        ("", "ends at"),
        ("rd", "not made of"),
        ("RLRD", "twice"),
        ("RDDRUL", r"\(1, 1\) twice"),
    ],
)
def test_wrong_paths(path, message):
    with pytest.raises(WrongAnswerError, match=message):
        follow_path(Query(0, 0, 1, 1), path)


@pytest.mark.parametrize(
    ("trouble", "ending", "verdict", "reason"),
    [
        ("if turn == 7: path = path[1:]", "", "wrong", "query 7: the path"),
        ("if turn == 7: os.write(1, b'\\xff\\n')", "", "wrong", "query 7: "),
        ("while turn == 7: print('R' * 99)", "", "wrong", "query 7: "),
        ("if turn == 7: sys.exit(3)", "", "crashed", "query 7: the solver exited with status 3"),
        ("if turn == 7: sys.exit(0)", "", "crashed", "query 7: the solver exited with status 0"),
        ("if turn == 7: os.kill(os.getpid(), 9)", "", "crashed", "query 7: the solver was killed"),
        ("while turn == 7: print('R' * 99, end='')", "", "flooded", "query 7: "),
        ("pass", "sys.exit(1)", "crashed", "after query 1000"),
        ("pass", "while True: print('R' * 99)", "flooded", "after query 1000"),
        ("path = ' ' + path + ' \\r'", "print()", "ok", ""),
    ],
)
def test_verdicts(case, simple_solver, trouble, ending, verdict, reason):
    outcome = judge(case, simple_solver(trouble, ending), time_limit=PATIENT, keep_stderr=True)
    assert (outcome.verdict, outcome.score > 0) == (verdict, verdict == "ok")
    assert outcome.reason.startswith(reason)


@pytest.mark.parametrize("script", ["sleep 99", "exec >&-; sleep 99", "yes >&2"])
def test_a_hang_is_late(case, script):
    outcome = judge(case, ["sh", "-c", script], time_limit=0.2, keep_stderr=True)
    assert (outcome.verdict, outcome.reason) == ("late", "query 1: the time limit of 0.2 s ran out")


@pytest.mark.parametrize("own_session", [False, True])
@pytest.mark.parametrize("then", ["sys.exit(1)", "print('X', flush=True)", "None"])
def test_no_process_is_left_behind(case, simple_solver, own_session, then):
    child = f"subprocess.Popen(['sleep', '99'], start_new_session={own_session})"
    trouble = f"if turn == 1: print({child}.pid, file=sys.stderr); {then}"
    outcome = judge(case, simple_solver(trouble), time_limit=PATIENT, keep_stderr=True)
    assert outcome.verdict != "late"
    assert_all_end([int(outcome.stderr)])


def test_a_child_of_a_child_is_ended_though_it_drops_its_environment(case, simple_solver):
    child = "subprocess.Popen(['sleep', '99'], process_group=0, env={})"
    trouble = f"if turn == 1 and not os.fork(): print({child}.pid, file=sys.stderr); os._exit(0)"
    solver = simple_solver(trouble, "os.wait()")
    assert_all_end([int(judge(case, solver, time_limit=PATIENT, keep_stderr=True).stderr)])


def no_environment(_process):
    raise SystemError("returned a result with an exception set")


@pytest.mark.parametrize("environ", [no_environment, lambda _process: {}], ids=["raises", "empty"])
@pytest.mark.parametrize(
    ("apart", "then", "verdict"),
    [
        ("start_new_session=True", "None", "ok"),
        ("start_new_session=True", "print('X', flush=True)", "wrong"),
        ("start_new_session=True", "time.sleep(1); sys.exit(1)", "crashed"),
        ("process_group=0", "sys.exit(1)", "crashed"),
    ],
)
def test_children_are_ended_where_environments_cannot_be_read_as_on_macos(
    case, simple_solver, monkeypatch, environ, apart, then, verdict
):
    monkeypatch.setattr(psutil.Process, "environ", environ)
    child = f"subprocess.Popen(['sleep', '99'], {apart})"
    trouble = f"if turn == 1: print({child}.pid, file=sys.stderr); {then}"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        outcome = judge(case, simple_solver(trouble), time_limit=PATIENT, keep_stderr=True)
        assert_all_end([int(outcome.stderr)])
        assert bystander.poll() is None
    assert (outcome.verdict, outcome.score > 0) == (verdict, verdict == "ok")


def test_a_process_that_starts_during_a_game_is_left_alone(case, simple_solver, tmp_path):
    playing, gate = tmp_path / "playing", tmp_path / "gate"
    ending = (
        f"open({str(playing)!r}, 'w')\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    )
    with ThreadPoolExecutor() as pool:
        game = pool.submit(judge, case, simple_solver(ending=ending), time_limit=PATIENT)
        wait_for(playing.exists)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
            gate.touch()
            assert game.result().verdict == "ok"
    assert bystander.returncode == 0


def test_no_older_process_s_environment_is_read(case, simple_solver, monkeypatch):
    read, older = set(), set(psutil.pids())
    monkeypatch.setattr(psutil.Process, "environ", lambda process: read.add(process.pid) or {})
    assert judge(case, simple_solver(), time_limit=PATIENT).verdict == "ok"
    assert not read & older


def test_saved_paths_can_be_replayed_by_a_solver_that_never_reads(case, simple_solver, tmp_path):
    paths = io.StringIO()
    first = judge(case, simple_solver(), time_limit=PATIENT, paths=paths)
    (tmp_path / "paths").write_text(paths.getvalue().rstrip())
    assert (
        judge(case, ["cat", str(tmp_path / "paths")], time_limit=PATIENT).score == first.score > 0
    )


def test_a_case_whose_shortest_length_is_beaten_is_refused(case, simple_solver):
    turns = [case.turns[0]._replace(shortest=10**7), *case.turns[1:]]
    with pytest.raises(InputError, match="inconsistent"):
        judge(case._replace(turns=turns), simple_solver(), time_limit=PATIENT)


def test_a_failure_scores_0_and_exits_with_1(case_file, tmp_path):
    renamed = shutil.copy(case_file, tmp_path / "0005.txt")
    result = run_tadoru("ahc003", "judge", renamed, "--", "echo", "X")
    assert result.returncode == 1
    assert result.stderr.endswith("Score = 0\n")
    assert "[DATA] M = 2" in result.stderr
    assert "estimated" in result.stderr


@pytest.mark.parametrize("then", ["exit 1", "echo X; sleep 99"])
def test_a_last_line_of_standard_error_is_ended(case, capfd, then):
    judge(case, ["sh", "-c", f"printf 'one\\ntwo' >&2; {then}"], time_limit=PATIENT)
    assert capfd.readouterr().err == "one\ntwo\n"


def test_a_missing_case_or_program_is_bad_input(case_file):
    assert_refused(run_tadoru("ahc003", "judge", "absent.txt", "--", "cat"), "cannot read")
    assert_refused(run_tadoru("ahc003", "judge", case_file, "--", "./absent"), "cannot run")
