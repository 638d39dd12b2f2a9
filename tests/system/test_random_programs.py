"""Seeded random programs give the naive evaluator's bits on every device, fused and unfused.

compare_random.py tries many more, and shrinks one that fails.
"""
import functools
import subprocess

import pytest

from agreement import CUT_SMALL, UNFUSED, Cases, compiles_slowly
from random_programs import random_ensemble, random_program
from support import ROOT

WAYS = [[], ["--queue-ms", "0"], CUT_SMALL, ["--sync", "spin", "--queue-ms", "0.1"]]


def seed_of_commit():
    """Each commit tries a new program, and a failure can still be repeated."""
    if not (ROOT / ".git").exists():
        return 1000
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    return int(head.stdout[:8] or "1000", 16)


@functools.cache
def program(seed):
    return Cases(random_program(seed, 40))


@functools.cache
def ensemble(seed):
    return Cases(random_ensemble(seed, most_runs=200, most_work=100000))


@pytest.mark.parametrize("seed", range(4))
def test_random_program(seed, device, tmp_path):
    fused = [WAYS[seed % len(WAYS)]] * (not compiles_slowly(device))
    program(seed).check(tmp_path, device, [UNFUSED] + fused)


@pytest.mark.parametrize("seed", [*range(8), seed_of_commit()])
def test_random_ensemble(seed, device, tmp_path):
    unfused = [UNFUSED] * (not compiles_slowly(device))
    ensemble(seed).check(tmp_path, device, [WAYS[seed % len(WAYS)]] + unfused)
