"""Seeded random programs give the naive evaluator's bits on every device.

LOCKSTEP_SEEDS=100:400 tries others.
"""
import functools
import os

import pytest

from agreement import CUT_SMALL, Cases
from random_programs import random_program

SEEDS = range(*map(int, os.environ.get("LOCKSTEP_SEEDS", "0:8").split(":")))
WAYS = [[], ["--queue-ms", "0"], CUT_SMALL, ["--sync", "spin", "--queue-ms", "0.1"]]


@functools.lru_cache(maxsize=16)
def program(seed):
    return Cases(random_program(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, device, tmp_path):
    program(seed).check(tmp_path, device, [WAYS[seed % len(WAYS)]])
