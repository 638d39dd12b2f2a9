"""The benchmark runs, checks bits, and survives its peers. No test judges a speed."""
import re
import shutil
import sys

import pytest

from agreement import differences
from ensembles import BENCH_JOBS
from evaluator import evaluate
from support import BUILD, CPU, LOCKSTEP, ROOT, call, load_outputs, lockstep

QUICK = "--on cpu --shrink 64 --batch-ms 1 --repeats 1".split()


@pytest.fixture
def programs(tmp_path):
    for name in "engine", "lockstep":
        shutil.copy(BUILD / "bench" / name, tmp_path)
    return tmp_path


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def bench(programs, *names, code=0):
    lines = call(sys.executable, ROOT / "tests/bench/bench.py", "--programs", programs, *QUICK,
                 *names, code=code).stdout.splitlines()
    return {line.split()[0]: line for line in lines}


def test_every_row_runs_and_only_lacks_its_peer(programs):
    rows = bench(programs, "cuda", "opencl", "memory", "short", "core-ising")
    assert all(" same " in rows[f"cuda-{name}"] for name in ("fft", "sparse-32", "i64-8192"))
    compared = [line for line in rows.values() if "is not built" in line]
    assert len(compared) == 37 and all(" same " in line for line in compared)
    assert "right total" in rows["add-15000-cuda"]


def test_a_peer_that_dies_costs_only_its_rows(programs):
    script(programs / "peer_cuda", """echo '{"name": "peer"}'
        while read -r request kind rest; do
            [ "$kind" = f32 ] && echo 'out of luck' >&2 && exit 1
            echo '{"seconds": 1000}'
        done""")
    rows = bench(programs, "cuda-f32-1024", "cuda-f64-1024")
    assert rows["cuda-f32-1024"].endswith("skipped: cuBLAS: out of luck")
    assert rows["cuda-f64-1024"].endswith("same  met")


def test_a_whole_run_is_set_beside_the_peer(programs):
    script(programs / "peer_cuda", """while echo '{"seconds": 1000}'; do read -r _ || exit; done""")
    row = bench(programs, "run-f32")["run-f32"]
    assert "beside cuBLAS's 3.15e-09" in row  # six products of 2 * 64^3 operations in 1000 s


def test_another_build_can_be_the_peer_and_the_judge_of_bits(programs):
    row = bench(programs, "cuda-2A-B", "--against", programs / "engine")["cuda-2A-B"]
    assert " other " in row and " same " in row


def test_whole_jobs_are_timed_without_jax():
    output = call(sys.executable, ROOT / "tests/bench/whole_jobs.py", "--lockstep", LOCKSTEP,
                  "--backend", "cpu", "--seconds", 1e-6, "--no-jax").stdout
    rates = dict(re.findall(r"^(\w+) +([\d.e+]+) ", output, re.M))
    assert list(rates) == [job.stem for job in BENCH_JOBS] and min(map(float, rates.values())) > 0


def test_examples_and_their_numpy_twins_answer_alike():
    output = call(sys.executable, ROOT / "tests/bench/numpy_twins.py", "--lockstep", LOCKSTEP,
                  "--shrink", 20).stdout
    answers = re.findall(r"(\S+), (\S+)$", output, re.M)
    assert len(answers) == 7
    assert all(float(ours) == pytest.approx(float(theirs), rel=0.5) for ours, theirs in answers)


def test_purification_reaches_the_true_energy_given_rounds_enough():
    output = call(sys.executable, ROOT / "tests/bench/purification.py", *CPU, "--rows", 4,
                  "--columns", 8, "--trials", 2, "--rounds", 5, 100).stdout
    errors = [float(ulps) for ulps in re.findall(r"mean error (\S+) ulp", output)]
    assert len(errors) == 4 and min(errors[:2]) > 1e6 and max(errors[2:]) < 4


@pytest.mark.parametrize("job", BENCH_JOBS, ids=lambda path: path.stem)
def test_a_whole_job_gives_the_evaluators_bits(job, device, tmp_path):
    text = job.read_text()
    params = dict.fromkeys(re.findall(r"^param (samples|steps|generations|rounds) ", text, re.M), 3)
    lockstep("run", job, "-o", tmp_path / "job.npz", *device,
             *(f"--set={name}={value}" for name, value in params.items()))
    assert differences(load_outputs(tmp_path / "job.npz"), evaluate(text, params)) == []


def test_wrong_bits_fail_the_run(programs):
    script(programs / "engine", f"""{BUILD}/bench/engine "$@" |
        sed -u 's/"digest": .*}}/"digest": '$$'}}/'""")
    assert "WRONG FAILED" in bench(programs, "cuda-transpose", code=1)["cuda-transpose"]
