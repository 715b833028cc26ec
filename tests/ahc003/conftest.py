import sys

import pytest

from tadoru.ahc003.generator import generate, write_case

# Down or up, then across. `trouble` runs before each answer, and may change `path`.
_SCRIPT = """
import os, subprocess, sys, time
for turn in range(1, 1001):
    si, sj, ti, tj = map(int, input().split())
    path = "D" * (ti - si) + "U" * (si - ti) + "R" * (tj - sj) + "L" * (sj - tj)
    {trouble}
    print(path, flush=True)
    total = int(input())
{ending}
"""


@pytest.fixture(scope="session")
def simple_solver():
    def command(trouble="pass", ending=""):
        return [sys.executable, "-S", "-c", _SCRIPT.format(trouble=trouble, ending=ending)]

    return command


@pytest.fixture(scope="session")
def case():
    return generate(1)[0]


@pytest.fixture(scope="session")
def case_file(tmp_path_factory):
    return write_case(1, tmp_path_factory.mktemp("cases"))
