import numpy as np
import pytest
from selenium.webdriver import Keys
from support import assert_refused, run_tadoru, wait_for

from tadoru.ahc003.contest.rules import score
from tadoru.ahc003.generator import generate, write_case
from tadoru.ahc003.referee import Referee
from tadoru.ahc003.replay import replay
from tadoru.ahc003.strategies import STRATEGIES, make_solver
from tadoru.report.game import write_game_page

CASE = generate(1)[0]


def played(strategy):
    solver, referee, paths = make_solver(strategy), Referee(CASE), []
    for turn in CASE.turns:
        paths.append(solver.answer(turn.query))
        solver.learn(referee.measure(paths[-1]))
    return solver, referee, paths


@pytest.fixture(scope="session")
def game():
    return played("best")


def view(folder, paths, *options, name="0001.txt"):
    write_case(1, folder).rename(folder / name)
    (folder / "paths.txt").write_text("\r\n".join(paths), encoding="utf-8-sig")
    arguments = "ahc003", "view", name, "paths.txt", "--out", "page.html", *options
    return run_tadoru(*arguments, cwd=folder)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_replay_believes_what_the_solver_did(strategy):
    solver, referee, paths = played(strategy)
    again = replay(CASE, paths, strategy)
    assert again.score == score(referee.ratios)
    np.testing.assert_array_equal(again.beliefs[-1].means, solver.belief().means)
    lengths = [sum(CASE.edges[edge] for edge in path) for path in again.shortest]
    assert lengths == [turn.shortest for turn in CASE.turns]


@pytest.fixture(scope="session")
def short_game(game, tmp_path_factory):
    path = tmp_path_factory.mktemp("game") / "page.html"
    write_game_page(path, replay(CASE, [*game[2][:60], "?"], "best"))
    return path


def test_every_control_changes_the_page(game, browser, tmp_path):
    _, referee, paths = game
    assert view(tmp_path, paths, "--strategy", "best").returncode == 0
    page = browser.open(tmp_path / "page.html")
    assert f"{score(referee.ratios):,} · D = 696, M = 2" in page.text("header")

    def error():
        return int(page.text("#layer-note").split()[-1].replace(",", ""))

    first, early = page.picture("#truth"), error()
    page.slide("#query", 900)
    page.click("#forth")
    assert f"shortest {CASE.turns[900].shortest:,}" in page.text("#status")
    assert f"ratio {referee.ratios[900]:.4f}" in page.text("#status")
    assert page.picture("#truth") != first
    assert error() < 0.6 * early

    layers = set()
    for layer in ("estimate", "error", "uncertainty", "splits", "visits"):
        page.choose("#layer", layer)
        layers.add(page.picture("#belief"))
    assert len(layers) == 5
    page.towards("#truth").perform()
    wait_for(lambda: "believed" in page.text("#edge"), patience_s=10)

    page.click("#spread", 60 - page.box("#spread")["width"] / 2)
    before = int(page.value("#query"))
    assert before < 100
    page.click("#play")
    wait_for(lambda: int(page.value("#query")) > before, patience_s=10)
    page.click("#play")
    assert page.text("#play") == "Play"

    light = page.picture("#ratios")
    page.click("#theme")
    assert page.run("return getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    assert page.picture("#ratios") != light


def test_a_failed_game_is_shown_as_far_as_it_went_and_its_words_stay_text(game, browser, tmp_path):
    name, answer = "<img src=x onerror=alert(1)>{{7}}.txt", "</script><b>&amp;"
    assert view(tmp_path, [*game[2][:25], answer], name=name).returncode == 0
    page = browser.open(tmp_path / "page.html")
    assert page.text("h1") == f"AHC003: {name}"
    assert f"query 26: '{answer}'" in page.text("[role=alert]")
    assert page.run("return document.querySelector('#layer').length") == 1
    page.click("#play")
    wait_for(lambda: page.text("#status").startswith("Query 25:"), patience_s=10)


def test_after_back_the_controls_and_the_picture_start_afresh_together(short_game, browser):
    def state():
        controls = page.value("#query"), page.value("#layer")
        return controls, page.text("#status"), page.picture("#belief")

    page = browser.open(short_game)
    fresh = state()
    page.type("#query", Keys.RIGHT * 3)
    page.choose("#layer", "visits")
    page.leave_and_go_back(short_game.parent)
    assert state() == fresh


def test_a_hidden_frame_is_drawn_when_it_is_shown(short_game, browser):
    page = browser.open_in_hidden_frame(short_game)
    assert page.pixels("#truth", (213, 94, 0))  # the chosen path


def test_paths_of_another_case_are_refused(game, tmp_path):
    assert_refused(view(tmp_path, game[2][1:]), "query 1: the path")
    assert_refused(view(tmp_path, game[2] * 2), "line 1001")
    assert_refused(view(tmp_path, game[2], "--out", "paths.txt"), "also an input")
    assert not (tmp_path / "page.html").exists()
