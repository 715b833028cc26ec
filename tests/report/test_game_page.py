import re

import numpy as np
import pytest
from playwright.sync_api import expect
from support import assert_refused, run_tadoru

from tadoru.ahc003.contest.rules import score
from tadoru.ahc003.generator import generate, write_case
from tadoru.ahc003.referee import Referee
from tadoru.ahc003.replay import replay
from tadoru.ahc003.strategies import STRATEGIES, make_solver

CASE = generate(1)[0]


def played(strategy):
    solver, referee, paths = make_solver(strategy), Referee(CASE), []
    for turn in CASE.turns:
        paths.append(solver.answer(turn.query))
        solver.learn(referee.measure(paths[-1]))
    return solver, referee, paths


@pytest.fixture(scope="module")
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


def test_every_control_changes_the_page(game, visit, picture, tmp_path):
    _, referee, paths = game
    assert view(tmp_path, paths, "--strategy", "best").returncode == 0
    page = visit(tmp_path / "page.html")
    expect(page.locator("header")).to_contain_text(f"{score(referee.ratios):,} · D = 696, M = 2")

    def error():
        return int(page.inner_text("#layer-note").split()[-1].replace(",", ""))

    first, early = picture(page, "#truth"), error()
    page.fill("#query", "900")
    page.click("#forth")
    expect(page.locator("#status")).to_contain_text(f"shortest {CASE.turns[900].shortest:,}")
    expect(page.locator("#status")).to_contain_text(f"ratio {referee.ratios[900]:.4f}")
    assert picture(page, "#truth") != first
    assert error() < 0.6 * early

    layers = set()
    for layer in ("estimate", "error", "uncertainty", "splits", "visits"):
        page.select_option("#layer", layer)
        layers.add(picture(page, "#belief"))
    assert len(layers) == 5
    page.hover("#truth")
    expect(page.locator("#edge")).to_contain_text("believed")

    page.click("#spread", position={"x": 60, "y": 50})
    before = int(page.input_value("#query"))
    assert before < 100
    page.click("#play")
    expect(page.locator("#query")).not_to_have_value(str(before))
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")

    light = picture(page, "#ratios")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.click("#theme")
    assert picture(page, "#ratios") == light
    page.click("#theme")
    assert picture(page, "#ratios") != light


def test_a_failed_game_is_shown_as_far_as_it_went_and_its_words_stay_text(game, visit, tmp_path):
    name, answer = "<img src=x onerror=alert(1)>{{7}}.txt", "</script><b>&amp;"
    assert view(tmp_path, [*game[2][:25], answer], name=name).returncode == 0
    page = visit(tmp_path / "page.html")
    expect(page.locator("h1")).to_have_text(f"AHC003: {name}")
    expect(page.get_by_role("alert")).to_contain_text(f"query 26: '{answer}'")
    expect(page.locator("#layer option")).to_have_count(1)
    page.click("#play")
    expect(page.locator("#status")).to_have_text(re.compile("^Query 25:"))


def test_paths_of_another_case_are_refused(game, tmp_path):
    assert_refused(view(tmp_path, game[2][1:]), "query 1: the path")
    assert_refused(view(tmp_path, game[2] * 2), "line 1001")
    assert_refused(view(tmp_path, game[2], "--out", "paths.txt"), "also an input")
    assert not (tmp_path / "page.html").exists()
