import io
import os
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from report.browser import PHONE
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from support import assert_refused, run_tadoru, wait_for

from tadoru.ahc003.contest.rules import Query
from tadoru.ahc003.generator import generate, write_case
from tadoru.ahc003.judge import judge
from tadoru.ahc003.referee import follow_path
from tadoru.ahc003.replay import read_paths, replay
from tadoru.ahc003.retrace import Exchange, Player, retrace
from tadoru.ahc003.strategies import Strategy, make_solver, warm_strategy
from tadoru.errors import InputError
from tadoru.report.game import write_game_page

CASE = generate(1)[0]
EDGES = np.array(CASE.edges)
CHOSEN, SHORTEST = (213, 94, 0), (27, 31, 36)  # the paths' colours
KINDS_OF_STRETCH = "return [...document.querySelectorAll('#stretches .path')].map(e => e.className)"

# The real command, on a clock by which the machine is too slow, and then far too slow.
# It saves what it believed.
SOLVE = """
import sys, time
now, saved, seen = 0.0, sys.argv.pop(), []
time.perf_counter, time.process_time = lambda: now, lambda: 0.5
from tadoru.ahc003 import strategies
from tadoru.cli.main import main

def watched(solver, *streams, serve=strategies.serve):
    import numpy as np
    answer, refit = solver.answer, solver.refit
    def slow_answer(query):
        global now
        now += 0.0007 if len(seen) < 400 else 0.004
        seen.append([solver.tracker.means, solver.tracker.sds])
        return answer(query)
    def slow_refit():
        global now
        now += 0.07
        refits.append(len(seen))
        refit()
        spreads.append(solver.tracker.draws.spreads)
    solver.answer, solver.refit, refits, spreads = slow_answer, slow_refit, [], []
    serve(solver, *streams)
    np.savez(saved, beliefs=seen, refits=refits, spread=np.median(np.concatenate(spreads[-4:])))

strategies.serve = watched
main()
"""


def solved(folder, *options):
    warm_strategy("best")
    command = [sys.executable, "-c", SOLVE, "ahc003", "solve", *options, str(folder / "seen.npz")]
    outcome = judge(CASE, command, time_limit=200, paths=(out := io.StringIO()), keep_stderr=True)
    assert outcome.verdict == "ok", outcome
    paths = out.getvalue().splitlines()
    edges = [follow_path(turn.query, path) for turn, path in zip(CASE.turns, paths, strict=True)]
    ratios = np.array([t.shortest / EDGES[e].sum() for t, e in zip(CASE.turns, edges, strict=True)])
    losses = 2_312_311 * 0.998 ** np.arange(999, -1, -1) * (1 - ratios)
    with np.load(folder / "seen.npz") as seen:
        return SimpleNamespace(
            **seen, outcome=outcome, paths=paths, edges=edges, ratios=ratios, losses=losses
        )


def view(folder, paths, *options, name="0001.txt", **run_options):
    write_case(1, folder).rename(folder / name)
    (folder / "paths.txt").write_text("\r\n".join(paths), encoding="utf-8-sig")
    arguments = "ahc003", "view", name, "paths.txt", "--out", "page.html", *options
    return run_tadoru(*arguments, cwd=folder, **run_options)


@pytest.fixture(scope="session")
def game(tmp_path_factory):
    """With the guard off, and viewed by a process that has other BLAS threads than `solve`."""
    played = solved(folder := tmp_path_factory.mktemp("game"), "--no-guard")
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert view(folder, played.paths, "--strategy", "best", env=threads).returncode == 0
    played.page = folder / "page.html"
    return played


@pytest.fixture(scope="session")
def hurried(tmp_path_factory):
    played = solved(folder := tmp_path_factory.mktemp("game"))
    played.replay, played.page = replay(CASE, played.paths, "best"), folder / "page.html"
    write_game_page(played.page, played.replay)
    return played


@pytest.fixture(scope="session")
def short_game(game, tmp_path_factory):
    path = tmp_path_factory.mktemp("game") / "page.html"
    write_game_page(path, replay(CASE, [*game.paths[:30], "?"], "best", seed=1))
    return path


def figures(text):
    return [float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]


def middle_of(page, edge):
    """In pixels from a board's corner."""
    line, along = divmod(edge, 29)
    place = (along + 0.5, line) if line < 30 else (line - 30, along + 0.5)
    return (np.array(place) + 0.75) * page.box("#truth")["width"] / 30.5


def tap(page, selector, x=0, y=0):
    page.run("arguments[0].scrollIntoView({block: 'center'})", found := page.find(selector))
    finger = ActionBuilder(page.driver, mouse=PointerInput("touch", "finger"), duration=0)
    finger.pointer_action.move_to(found, round(x), round(y)).pointer_down().pointer_up()
    finger.perform()
    page.rest()


def test_with_no_guard_a_slow_machine_does_all_the_work(game):
    assert (len(game.refits), game.outcome.stderr) == (18, "")


def test_the_page_has_the_score_and_the_beliefs_of_a_real_solve(game, browser):
    page = browser.open(game.page)
    assert f"Score {game.outcome.score:,} · D = 696, M = 2" in page.text("header")
    assert page.text("#whose").startswith("These are the beliefs of 'best' (seed 0")
    centre = page.box("#truth")["width"] / 2
    page.click("#truth", *(middle_of(page, edge := 1000) - centre))
    for query in (1, 7, 204, 1000):  # and the readout follows, though the pointer does not move
        page.slide("#query", query)
        means, sds = game.beliefs[query - 1]
        said = figures(page.text("#edge-belief"))[-3:]
        assert said == [EDGES[edge], round(means[edge]), round(sds[edge])]
        error = np.sqrt(np.mean((means - EDGES) ** 2))
        assert figures(page.text("#layer-note")) == pytest.approx([query - 1, error], abs=0.6)
    assert figures(page.text("#spread-now"))[:2] == [game.refits[-1], round(float(game.spread))]

    page.slide("#query", 1)
    assert page.text("#spread-now") == "The prior: D is 1,050 (195 to 1,905)."
    assert page.text("#levels-now") == "The prior: M = 2 has a chance of 50%."
    page.slide("#query", 10)
    assert "cannot tell M" in page.text("#levels-now")


def test_what_the_guard_did_is_found_from_the_paths(game, hurried, browser):
    (stop,) = map(int, re.findall(r"learning stops after query (\d+)", hurried.outcome.stderr))
    skipped = [turn for turn in game.refits if turn < stop and turn not in hurried.refits]
    assert min(skipped) < max(hurried.refits)
    again = hurried.replay
    assert again.trace[2:] == (True, skipped, stop, None)
    np.testing.assert_array_equal([one[:2] for one in again.beliefs[:-1]], hurried.beliefs)
    assert [EDGES[path].sum() for path in again.shortest] == [turn.shortest for turn in CASE.turns]

    page = browser.open(hurried.page)
    assert f"skipped {len(skipped)} refits" in page.text("#whose")
    page.slide("#query", 1000)
    assert page.text("#layer-note").startswith(f"after {stop} totals, its last known belief")


def played_here(strategy, queries):
    solver, exchanges, means = make_solver(strategy), [], []
    for query in queries:
        means.append(solver.belief().means)
        path = follow_path(query, solver.answer(query))
        exchanges.append(Exchange(query, path, int(EDGES[path].sum())))
        solver.learn(exchanges[-1].total)
    return exchanges, means


def test_a_refit_that_no_path_vouches_for_is_not_shown():
    """The query after it is between neighbours, and so has one answer whatever is believed."""
    queries = [*(turn.query for turn in CASE.turns[:6]), Query(0, 0, 0, 1)]
    exchanges, means = played_here("best", queries)
    trace = retrace(Player(Strategy("best"), 0, 2.0), exchanges)
    assert (trace.unsure_after, trace.stopped) == (5, None)
    np.testing.assert_array_equal([one.means for one in trace.beliefs[5:]], [means[5]] * 3)


def test_the_article_s_solver_is_retraced_only_on_its_own_paths():
    exchanges, means = played_here("article", [turn.query for turn in CASE.turns[:30]])
    trace = retrace(Player(Strategy("article"), 0, 2.0), exchanges)
    np.testing.assert_array_equal([one.means for one in trace.beliefs[:-1]], means)
    assert retrace(Player(Strategy("article"), 1, 2.0), exchanges) is None


def test_another_solver_s_beliefs_are_not_passed_off_as_the_player_s(short_game, browser):
    page = browser.open(short_game)
    assert page.text("#whose").startswith("These are not the player's beliefs: 'best' (seed 1")
    page.press("n")
    assert "Looking on, best would believe" in page.text("#reason")


def test_the_costliest_queries_are_a_key_or_a_tap_away_and_are_explained(game, browser):
    page, ranked = browser.open(game.page, PHONE), np.argsort(-game.losses) + 1
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]
    listed = [figures(row)[:2] for row in page.texts("#costliest tr")]
    assert listed == [[query, round(game.losses[query - 1])] for query in ranked[:20]]
    assert int(page.value("#query")) == ranked[0]
    page.press("n", "n", "p")
    assert int(page.value("#query")) == ranked[1]
    page.type("#costliest tr:nth-child(4) button", Keys.ENTER)
    assert int(page.value("#query")) == ranked[3]
    tap(page, "#costliest tr:nth-child(3) td:nth-child(2)")
    assert int(page.value("#query")) == ranked[2]

    k = ranked[2] - 1
    shortest = replay(CASE, game.paths[: k + 1]).shortest[k]
    means = game.beliefs[k, 0].round()
    excess, gap = (
        values[game.edges[k]].sum() - values[shortest].sum() for values in (EDGES, means)
    )
    said = figures(reason := page.text("#reason"))
    assert [*said[:2], said[3]] == [excess, round(game.losses[k]), abs(gap)]
    assert ("misjudged" in reason, "explore" in reason) == (gap <= 0, gap > 0)
    signs = [1 if "chosen" in kind else -1 for kind in page.run(KINDS_OF_STRETCH)]
    stretches = np.array([figures(row)[3:5] for row in page.texts("#stretches tr")])
    assert (signs @ stretches).tolist() == [excess, gap]
    blame = signs * (stretches[:, 0] - stretches[:, 1])
    assert blame.tolist() == sorted(blame, reverse=True)
    tap(page, "#stretches tr")
    assert figures(page.text("#edge-belief"))[-2:] == stretches[0].tolist()
    assert page.run(
        "return document.querySelector('#edge').getBoundingClientRect().bottom <= innerHeight"
    )
    assert figures(page.text("#edge"))[-1] == stretches[0, 1]
    page.press("n")
    assert page.text("#edge").startswith("Point at an edge")


def test_the_worst_ratios_are_drawn_where_they_are_and_a_click_finds_them(game, browser):
    page = browser.open(game.page)
    box, labels = page.box("#ratios"), page.written("ratios")
    (left, _), (right, _), (_, top) = labels["0"], labels["1,000"], labels["1"]
    for k in np.argsort(game.ratios)[:4]:
        x = left + (right - left) * (k + 1) / 1000
        y = top + (labels["0.8"][1] - top) * (1 - game.ratios[k]) / 0.2
        assert y < labels["0"][1] - 11  # above the floor
        page.click("#ratios", x - box["width"] / 2, y - box["height"] / 2)
        assert f"ratio {game.ratios[k]:.4f}" in page.text("#status")


def test_an_edge_is_read_by_touch_or_keyboard_and_no_path_hides_it(game, short_game, browser):
    page = browser.open(short_game)
    page.slide("#query", 1)
    probes = [middle_of(page, edge).tolist() for edge in game.edges[0]]
    script = """const pen = document.querySelector("#truth").getContext("2d");
        return arguments[0].map(([x, y]) => [...pen.getImageData(x, y, 1, 1).data].join())"""
    under_the_path = page.run(script, probes)
    page.slide("#query", 30)
    assert page.run(script, probes) == under_the_path
    assert len(set(under_the_path)) > 3

    tap(page, "#belief", *(middle_of(page, 29 * 5 + 7) - page.box("#belief")["width"] / 2))
    assert page.text("#edge").startswith(f"(5, 7) to (5, 8): length {EDGES[29 * 5 + 7]:,}")
    page.type("#truth", Keys.DOWN, Keys.LEFT, Keys.LEFT, Keys.ENTER)
    assert page.text("#edge").startswith(f"(6, 5) to (7, 5): length {EDGES[29 * 35 + 6]:,}")
    assert page.value("#query") == "30"

    page.choose("#layer", "splits")
    assert re.search(r"splits at its end with a chance of [\d.]+%", page.text("#edge-belief"))
    page.type("#forth", Keys.ESCAPE)
    assert page.text("#edge").startswith("Point at an edge")


def test_every_control_changes_the_page_and_a_clipped_scale_is_marked(short_game, browser):
    page = browser.open(short_game)
    page.slide("#query", 1)
    page.click("#forth")
    assert f"shortest {CASE.turns[1].shortest:,}" in page.text("#status")
    layers = set()
    for layer in ("estimate", "uncertainty", "splits", "visits", "error"):
        page.choose("#layer", layer)
        layers.add(page.picture("#belief"))
    assert len(layers) == 5
    assert page.texts("#belief-legend span")[::4] == ["≤ -3,000", "≥ 3,000"]
    assert page.texts("#truth-legend span")[::4] == ["1,000", "9,000"]

    page.click("#spread")
    before = int(page.value("#query"))
    assert 12 < before < 18
    page.click("#play")
    wait_for(lambda: page.text("#status").startswith("Query 31:"), patience_s=10)
    assert page.text("#play") == "Play"

    light = page.picture("#ratios")
    page.click("#theme")
    assert page.run("return getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    assert page.picture("#ratios") != light


@pytest.mark.parametrize(
    ("script", "verdict", "query"),
    [
        ("cat $0; exit 3", "crashed, after query 1000: the solver exited with status 3", None),
        ("exit 3", "crashed, query 1: the solver exited with status 3", 1),
        ("echo", "wrong, query 1: the path ends at", 1),
        ("head -2 $0; sed -n '3s/.$//p' $0", "wrong, query 3: the path ends at", 3),
    ],
)
def test_a_game_that_the_judge_failed_scores_0(game, browser, tmp_path, script, verdict, query):
    (good := tmp_path / "good").write_text("\n".join(game.paths) + "\n")
    with (printed := tmp_path / "paths.txt").open("w") as paths:
        judge(CASE, ["sh", "-c", script, str(good)], time_limit=60, paths=paths)
    again = replay(CASE, read_paths(printed), "best" if query == 1 else None)
    write_game_page(tmp_path / "page.html", again)
    page = browser.open(tmp_path / "page.html")
    assert "Score 0 ·" in page.text("header")
    assert verdict in page.text("[role=alert]")
    if query:
        assert page.text("#status").startswith(f"Query {query}:")
        assert page.text("#status").endswith(f"shortest {CASE.turns[query - 1].shortest:,}")
        assert page.pixels("#truth", SHORTEST)
        assert again.chosen[-1] == (game.edges[2][:-1] if query == 3 else [])


def test_a_solver_s_words_stay_text(game, browser, tmp_path):
    name, answer = "<img src=x onerror=alert(1)>{{7}}.txt", "</script><b>&amp;"
    assert view(tmp_path, [*game.paths[:25], answer], name=name).returncode == 0
    page = browser.open(tmp_path / "page.html")
    assert page.text("h1") == f"AHC003: {name}"
    assert f"query 26: '{answer}'" in page.text("[role=alert]")
    assert page.run("return document.querySelector('#layer').length") == 1


def test_after_back_the_controls_and_the_picture_start_afresh_together(short_game, browser):
    def state():
        controls = page.value("#query"), page.value("#layer")
        return controls, page.text("#status"), page.picture("#belief")

    page = browser.open(short_game)
    fresh = state()
    page.type("#query", Keys.LEFT * 3)
    page.choose("#layer", "visits")
    page.leave_and_go_back(short_game.parent)
    assert state() == fresh


def test_a_hidden_frame_is_drawn_when_it_is_shown(short_game, browser):
    page = browser.open_in_hidden_frame(short_game)
    assert page.pixels("#losses", CHOSEN)


def test_paths_of_another_case_are_refused(game, tmp_path):
    with pytest.raises(InputError, match="query 1: the path"):
        replay(CASE, game.paths[1:])
    assert_refused(view(tmp_path, game.paths * 2), "line 1001")
    assert_refused(view(tmp_path, game.paths, "--out", "paths.txt"), "also an input")
    assert not (tmp_path / "page.html").exists()
