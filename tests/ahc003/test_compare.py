import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_refused, run_tadoru

from tadoru.ahc003.compare import compare
from tadoru.ahc003.results import Result, read_results, write_results
from tadoru.errors import InputError


def run(gain, seeds=range(60), seed=0):
    noise = np.random.default_rng(seed).normal(gain, 3e6, len(seeds))
    return [
        Result(s, 100 + 30 * s, 1 + s % 2, int(9e8 + 1e6 * s + n), "ok", 1.234, 1.125, "", "", "x")
        for s, n in zip(seeds, noise, strict=True)
    ]


def test_the_interval_is_that_of_a_paired_t_test():
    a, b = run(0), run(3e6, seed=1)
    comparison = compare(a, b[::-1])
    for name, chosen in ("all", slice(None)), ("M = 2", slice(1, None, 2)):
        exact = stats.ttest_rel(*([r.score for r in one[chosen]] for one in (b, a)))
        assert comparison.differences[name][2:] == pytest.approx(exact.confidence_interval())
    assert comparison.verdict.startswith("B is better")
    assert compare(b, a).verdict.startswith("A is better")
    most = max(range(60), key=lambda seed: b[seed].score - a[seed].score)
    assert f"B gained most on:\n  seed {most} " in str(comparison)


def test_noise_other_seeds_and_failures_are_pointed_out(tmp_path):
    b = run(0, range(10, 65), seed=1)
    write_results(tmp_path / "a.csv", run(0))
    write_results(tmp_path / "b.csv", [b[0]._replace(score=0, verdict="late"), *b[1:]])
    said = run_tadoru("ahc003", "compare", "a.csv", "b.csv", "--plot", "p.png", cwd=tmp_path).stdout
    assert "within noise" in said
    assert "The seed sets differ: 10 only in A, and 5 only in B" in said
    assert "B failed 1 " in said
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "within noise" in str(compare(run(0, [1]), run(9e7, [1])))
    write_results(tmp_path / "b.csv", run(0, [99]))
    assert_refused(run_tadoru("ahc003", "compare", "a.csv", "b.csv", cwd=tmp_path), "no seed in")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("r.csv", lambda t, path: t.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig")),
        ("r.tsv", lambda t, path: t.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, sep="\t")),
        ("r.csv.gz", pd.DataFrame.to_csv),
        ("r.parquet", pd.DataFrame.to_parquet),
        ("r.xlsx", lambda t, path: t.to_excel(path, startrow=2)),
    ],
)
def test_results_may_be_saved_again_in_other_ways(tmp_path, name, save):
    save(pd.DataFrame(run(0)), tmp_path / name)
    assert read_results(tmp_path / name) == run(0)


def test_seeds_and_scores_are_enough_and_must_be_exact(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text(f'My run\n\nSeed,Score\n1,"976,123,456"\n{2**64 - 1},5\n')
    first, second = read_results(path)
    assert (first[:4], second.seed) == ((1, 696, 2, 976_123_456), 2**64 - 1)
    bad = {"1,9.76E+08": "all its digits", "1,950.123": "whole", "1,5\n01,6": "duplicate seed"}
    for rows, message in bad.items():
        path.write_text(f"seed,score\n{rows}\n")
        with pytest.raises(InputError, match=message):
            read_results(path)


@pytest.mark.parametrize(
    ("table", "evidence"),
    [
        ("seed,score\n0,1020\n1,980", "run B .* its median score is 1,020"),
        ("seed,score\n0,4000000\n1,0", "its median score is 4,000,000"),
        ("seed,score\n0,900\n1,200000000\n2,70", "its median score is 900"),
        ("seed,score\n0,3000000000", "its best score is 3,000,000,000"),
        ("seed,score,N,D,Q\n0,900000000,31,2,128", "no case has D = 2"),
        ("seed,score,M\n0,900000000,20", "no case has M = 20"),
    ],
)
def test_another_contest_s_table_is_refused(tmp_path, table, evidence):
    (path := tmp_path / "r.csv").write_text(table)
    with pytest.raises(InputError, match=evidence):
        compare(run(0), read_results(path))


def test_a_small_difference_is_not_rounded_away():
    a = run(0, range(2))
    said = str(compare(a, [one._replace(score=one.score + 1200) for one in a]))
    assert "+0.0012 (+0.0012 to +0.0012)" in said
    assert "seed 1 (D = 130, M = 2): +0.0012" in said
