"""The examples, and the Python in the docs, run as a reader would run them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import run_tadoru

import tadoru
from tadoru import roads
from tadoru.ahc003.solvers.settings import DEFAULTS
from tadoru.demo import write_templates
from tadoru.roads import generate_town

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


def run_python(*arguments, folder):
    return subprocess.check_output(
        [sys.executable, "-W", "error", *arguments], cwd=folder, text=True
    )


@pytest.mark.parametrize("name", ["heights", "coal", "eight_schools"])
def test_an_example_converges_and_draws_the_tutorial_s_pictures(name, tmp_path):
    said = run_python(ROOT / f"examples/{name}.py", folder=tmp_path)
    assert "ess_bulk" in said
    assert "NOT CONVERGED" not in said
    pictures = [picture.name for picture in tmp_path.glob("*.png")]
    assert pictures
    assert all(f"images/{name}" in (ROOT / "docs/tutorial.md").read_text() for name in pictures)


@pytest.mark.slow
def test_the_toy_s_posterior_mean_has_about_half_the_error_of_the_last_draw(tmp_path):
    said = run_python(ROOT / "examples/three_sums.py", folder=tmp_path)
    errors = np.array(re.findall(r"\d+\.\d+", said), float).reshape(2, 2)
    assert (errors[:, 1] < 0.65 * errors[:, 0]).all()


def test_the_coal_example_finds_the_exact_year_in_the_real_series(shared, tmp_path):
    coal = json.loads((shared / "samplers/exact.json").read_text())["coal"]
    np.savetxt(tmp_path / "counts.txt", coal["data"]["y"])
    row = (
        run_python(ROOT / "examples/coal.py", "counts.txt", folder=tmp_path).splitlines()[1].split()
    )
    assert float(row[1]) == pytest.approx(1851 + coal["mean"][0], abs=5 * float(row[5]))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_a_page_s_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    )
    assert "NOT CONVERGED" not in run_python("page.py", folder=tmp_path)


@pytest.mark.parametrize("name", ["ahc003", "experiments", "matching", "matrix", "roads"])
@pytest.mark.slow
def test_a_page_s_commands_run(name, tmp_path):
    (lines,) = re.findall(r"```sh\n(.*?)```", (ROOT / f"docs/{name}.md").read_text(), re.DOTALL)
    lines = re.sub(r"(?<= )\d+-\d+", "0-1", lines).replace("--trials 40", "--trials 2")
    # The quicker strategy, and no verdict that depends on the machine's speed.
    lines = re.sub(r"(judge|bench|tune) ", r"\1 --time-limit 100 ", lines)
    lines = lines.replace("tune ", "tune --strategy article ").replace("y best", "y article")
    lines = lines.replace("./my-solver", "tadoru ahc003 solve --strategy article")
    write_templates(generate_town(), tmp_path)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-e", "-c", lines], cwd=tmp_path, env=os.environ | path, check=True)
    assert all((tmp_path / out).exists() for out in re.findall(r"--(?:out|plot|map) (\S+)", lines))


def test_the_docs_name_every_public_call_and_setting_and_their_links_lead_somewhere():
    reference = (ROOT / "docs/reference.md").read_text()
    assert not [
        n for n in (*tadoru.__all__, *roads.__all__) if not re.search(rf"\b{n}\b", reference)
    ]
    experiments = (ROOT / "docs/experiments.md").read_text()
    for defaults in DEFAULTS.values():
        assert all(f"| `{k}` | {v:g} |" in experiments for k, v in defaults._asdict().items())
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.slow
def test_the_demo_prints_three_scores_and_writes_both_pages(tmp_path):
    result = run_tadoru("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len(re.findall(r"9\d\d,\d{3},\d{3}", result.stdout)) == 3
    pages = re.findall(r"\S+\.html", result.stdout)
    assert [(tmp_path / page).stat().st_size > 10_000 for page in pages] == [True, True]
