"""NVIDIA's assembler accepts the PTX of generated kernels, which no test without a GPU can run."""
import re
import shutil

import pytest

from ensembles import BENCH_JOBS, ROUNDS, SIZES_AND_TRIALS
from support import BUILD, call, skip_unless_required, write_workunit
from test_drivers import listing, mocked

FLOAT_WORK = """
A = normal(67, 65, {type}) + uniform(1, 65, {type})
output functions = exp(A) + log(A) + sinpi(A) * cospi(A) - sqrt(abs(A)) / maximum(A, 0.5)
output casts = i64(i32(A)) + i64(A) + i64(f32(A) + f32(f64(A)))
output reductions = sum(A, axis=0) + min(A, axis=1) + norm(A)
"""
INTEGER_WORK = """
A = randint(67, 65, -9, 9, {type})
output arithmetic = where(A < 3, A // fliplr(A) + A % flipud(A), minimum(-A * A, abs(A) // 3))
output gathered = A[randint(5, 1, -50, 50), randint(1, 7, -50, 50)]
output reductions = sum(A, axis=1) + i64(max(A))
"""


@pytest.fixture(scope="module")
def ptxas():
    path = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
    if not path or "cuda" in listing({})["absent"]:
        skip_unless_required("cuda", "no ptxas here, or no CUDA in this build")
    return path


def assemble(ptxas, folder, workunit):
    """The mock driver's "machine code" is the PTX itself, up to a NUL in each cached file."""
    environment = mocked({"LOCKSTEP_CACHE": folder / "cache", "LOCKSTEP_COMPILE_ALL": 1})
    call(BUILD / "bench" / "engine", "cuda", 0, env=environment, cwd=workunit.parent,
         input=f"open {workunit.name} - - - -\n")
    texts = [path.read_bytes().partition(b"\0")[0].decode() for path in folder.glob("cache/*")]
    assert texts
    for text in texts:
        # These would change bits, and so would contracting arithmetic that names no rounding.
        assert not re.findall(r"\.(?:ftz|approx|full)\b|\b(?:add|sub|mul)\.f\d\d", text)
        (folder / "kernel.ptx").write_text(text)
        call(ptxas, "--gpu-name", "sm_75", "--opt-level", 0, "--warning-as-error",
             folder / "kernel.ptx", "-o", folder / "kernel.cubin")


@pytest.mark.parametrize("job", BENCH_JOBS, ids=lambda path: path.stem)
def test_whole_jobs(ptxas, tmp_path, job):
    assemble(ptxas, tmp_path, job)


@pytest.mark.parametrize("type", ["f32", "f64", "i32", "i64"])
def test_every_kind_of_arithmetic(ptxas, tmp_path, type):
    body = FLOAT_WORK if type.startswith("f") else INTEGER_WORK
    assemble(ptxas, tmp_path, write_workunit(tmp_path, body.format(type=type)))


@pytest.mark.parametrize("n", [n for n, _ in SIZES_AND_TRIALS])
@pytest.mark.parametrize("trials", [2, 20000])
def test_loops_whatever_team_holds_a_trial(ptxas, tmp_path, n, trials):
    body = f"trials {trials}{ROUNDS.format(n=n, type='f64')}end"
    assemble(ptxas, tmp_path, write_workunit(tmp_path, body))
