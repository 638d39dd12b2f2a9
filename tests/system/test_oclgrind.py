"""The OpenCL kernels on Oclgrind, which reports races, bad accesses and uninitialised values.

It is reached as an ICD, since its wrapper command misses a loader that is opened at run time.
"""
import json
import os
from pathlib import Path

import pytest

from ensembles import FIXED, LONG_ROWS, LOOKUPS, ROUNDS, SIZES_AND_TRIALS, TRANSFORM
from support import BUILD, call, write_workunit

OPERANDS = "A = randint(19, 21, -99, 99, $)\nB = randint(21, 13, -99, 99, $)\n"
ALL_BUT_TILES = OPERANDS + """
output mapped = where(A[0:13, :] < B.T, fliplr(A)[1:14, :] * 3, A[0, :])
output gathered = A[randint(5, 1, -50, 50), randint(1, 7, -50, 50)]
output total = sum(A)
output along = max(B, axis=1)
output of_many = sum(B * flipud(B) - fliplr(B), axis=1)
output down = sum(B, axis=0)
output small = A @ B
A = A * 2
output overwritten = A[1, :]
"""
TILED_STAGES = """
A = randint(67, 65, -99, 99, $)
output turned = A[0:65, :].T + fliplr(A)[1:66, :]
output total = sum(A)
output along = max(A, axis=1)
output down = sum(A, axis=0)
"""
# These three are just too large for a generated kernel.
LONG = "A = randint(1, 4099, -99, 99, $)\noutput long = A @ A.T"
THIN = "output thin = randint(197, 21, -99, 99, $) @ randint(21, 3, -99, 99, $)"
TILES = "A = randint(118, 21, -99, 99, $)\noutput tiled = A[0:35, :] @ A.T"


@pytest.fixture
def oclgrind(tmp_path):
    """Its environment. Version 21.10 lacks intrinsics that its own optimiser would emit."""
    library = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    if not library.exists():
        pytest.skip("no Oclgrind here")
    if "LOCKSTEP_SANITIZER" in os.environ:
        pytest.skip("a sanitizer adds nothing to Oclgrind")
    (tmp_path / "oclgrind.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": str(tmp_path), "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_LOG": str(tmp_path / "findings"), "OCLGRIND_CHECK_API": "1",
            "OCLGRIND_UNINITIALIZED": "1",
            "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable -Dalways_inline=unused"}


def simulate(folder, env, body, type, variant="-", trials=1):
    """Gives Oclgrind's findings, and whether the bits are the CPU's. The benchmark's worker runs
    the engine, because `lockstep run` would first spend minutes on a simulated self-test."""
    job = write_workunit(folder, f"trials {trials}\n{body.replace('$', type)}\nend")
    requests = f"open {job.name} {variant} driver - -\nrun 1 0\ndigest 0\n"
    simulated, real = (
        [json.loads(line) for line in call(BUILD / "bench" / "engine", backend, 0, env=env,
                                           input=requests, cwd=folder).stdout.splitlines()]
        for backend in ("opencl", "cpu"))
    assert "Oclgrind" in simulated[0]["name"]
    assert variant in ("-", simulated[1]["variant"])
    return (folder / "findings").read_text(), simulated[-1] == real[-1]


@pytest.mark.parametrize("type", ["f32", "f64", "i32", "i64"])
def test_no_race_or_bad_access(tmp_path, oclgrind, type):
    assert simulate(tmp_path, oclgrind, ALL_BUT_TILES, type) == ("", True)


@pytest.mark.parametrize("type", ["f32", "i64"])
def test_nor_in_stages_of_several_tiles(tmp_path, oclgrind, type):
    assert simulate(tmp_path, oclgrind, TILED_STAGES, type, trials=2) == ("", True)


@pytest.mark.parametrize("n, trials", SIZES_AND_TRIALS)
def test_nor_in_loops_whatever_team_holds_a_trial(tmp_path, oclgrind, n, trials):
    body = ROUNDS.format(n=n, type="$")
    assert simulate(tmp_path, oclgrind, body, "f32", trials=trials) == ("", True)


@pytest.mark.parametrize("n, type", [(5, "f32"), (20, "i32"), (65, "i64")])
def test_nor_in_sorts_and_assignments(tmp_path, oclgrind, n, type):
    assert simulate(tmp_path, oclgrind, LOOKUPS.format(n=n, type="$"), type, trials=2) == ("", True)


@pytest.mark.parametrize("body", [LONG_ROWS, TRANSFORM, FIXED], ids=["rows", "fft", "fixed"])
def test_nor_in_long_rows_and_fixed_products(tmp_path, oclgrind, body):
    type = "f32" if body is LONG_ROWS else "f64"
    assert simulate(tmp_path, oclgrind, body.format(type="$", depth=20), type) == ("", True)


@pytest.mark.parametrize("body", [LONG, THIN], ids=["long", "thin"])
def test_nor_in_thin_products(tmp_path, oclgrind, body):
    assert simulate(tmp_path, oclgrind, body, "f32") == ("", True)


@pytest.mark.parametrize("type, tile", [("f32", "128x128"), ("f32", "64x128"), ("f64", "64x64"),
                                        ("i32", "32x32"), ("i64", "32x32")])
def test_nor_in_tiled_products(tmp_path, oclgrind, type, tile):
    assert simulate(tmp_path, oclgrind, TILES, type, f"tiled-{tile}") == ("", True)


@pytest.mark.parametrize("body", [TILES, ROUNDS.format(n=9, type="$")],
                         ids=["tuned", "generated"])
def test_a_missing_barrier_would_be_seen(tmp_path, oclgrind, body):
    oclgrind["OCLGRIND_BUILD_OPTIONS"] += " -Dbarrier=mem_fence"
    oclgrind["LOCKSTEP_CACHE"] = str(tmp_path / "cache")
    del oclgrind["OCLGRIND_UNINITIALIZED"]  # whose findings would fill the log first
    findings, _ = simulate(tmp_path, oclgrind, body, "f32")
    assert "data race" in findings
