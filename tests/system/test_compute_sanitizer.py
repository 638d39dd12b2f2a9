"""The CUDA kernels under NVIDIA's compute-sanitizer, which must find nothing."""
import re
import shutil

import pytest

from agreement import Cases, each_type, variant_options
from ensembles import FIXED, LONG_ROWS, LOOKUPS, ROUNDS, SIZES_AND_TRIALS, TRANSFORM
from support import (CPU, EXAMPLES, LOCKSTEP, call, device_options, lockstep, skip_unless_required,
                     write_workunit)
from test_examples import NAMES, SMALLER
from test_kernel_elementwise import directed_cases, each_kind
from test_kernel_products import add_product, directed_products, operands

MEMORY_TOOLS = ["memcheck", "initcheck"]
BARRIER_TOOLS = ["racecheck", "synccheck"]


@pytest.fixture
def cuda():
    device = device_options("cuda") or pytest.skip("no cuda device here")
    if not shutil.which("compute-sanitizer"):
        skip_unless_required("cuda", "no compute-sanitizer here")
    return device


def check(tool, folder, job, ways):
    """`job` is a workunit and its settings. Each way must give no finding, and the CPU's file."""
    want, got, log = folder / "cpu.npz", folder / "cuda.npz", folder / "findings"
    lockstep("run", *job, "-o", want, *CPU)
    for options in ways:
        # An instrumented kernel may be slow enough to look hung.
        done = call("compute-sanitizer", "--tool", tool, "--log-file", log, "--print-limit", 3,
                    LOCKSTEP, "run", *job, "-o", got, "--deadline-seconds", 600, *options,
                    code=None)
        findings = log.read_text()
        assert re.search("SUMMARY: 0 (errors|hazards)", findings), f"{options}\n{findings}"
        assert done.returncode == 0, f"{options}\n{done.stderr}"
        assert got.read_bytes() == want.read_bytes(), options
        got.unlink()


def each_variant(device, type):
    return [device + options for options in variant_options(device, [type])]


@pytest.mark.parametrize("tool", MEMORY_TOOLS + BARRIER_TOOLS)
@pytest.mark.parametrize("name", NAMES)
def test_examples(name, tool, cuda, tmp_path):
    settings = SMALLER.get(name, []) if tool == "racecheck" else []  # it would take minutes
    check(tool, tmp_path, [EXAMPLES / f"{name}.wu", *(f"--set={s}" for s in settings)], [cuda])


@pytest.mark.parametrize("tool", MEMORY_TOOLS + BARRIER_TOOLS)
@pytest.mark.parametrize("n, trials", SIZES_AND_TRIALS)
def test_loops_whatever_team_holds_a_trial(n, trials, tool, cuda, tmp_path):
    body = f"trials {trials}{ROUNDS.format(n=n, type='f32')}end"
    check(tool, tmp_path, [write_workunit(tmp_path, body)], [cuda])


@pytest.mark.parametrize("tool", MEMORY_TOOLS + BARRIER_TOOLS)
@pytest.mark.parametrize("n, type", [(5, "f32"), (20, "i32"), (65, "i64")])
def test_sorts_and_assignments(n, type, tool, cuda, tmp_path):
    body = f"trials 3{LOOKUPS.format(n=n, type=type)}end"
    check(tool, tmp_path, [write_workunit(tmp_path, body)], [cuda])


@each_type
@pytest.mark.parametrize("tool", MEMORY_TOOLS)
@each_kind
def test_memory_of_elementwise_work(kind, tool, type, cuda, tmp_path):
    check(tool, tmp_path, [directed_cases(kind, type).write(tmp_path)], [cuda])


@each_type
@pytest.mark.parametrize("tool", MEMORY_TOOLS)
def test_memory_of_every_product_variant(tool, type, cuda, tmp_path):
    check(tool, tmp_path, [directed_products(type).write(tmp_path)], each_variant(cuda, type))


@each_type
@pytest.mark.parametrize("tool", BARRIER_TOOLS)
def test_barriers_of_every_product_variant(tool, type, cuda, tmp_path):
    cases = Cases()
    for shape in (37, 41, 333), (37, 3, 333):  # deep enough to go round every ring of stages
        add_product(cases, "ragged", *operands(type, shape))
    check(tool, tmp_path, [cases.write(tmp_path)], each_variant(cuda, type))


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("tool", MEMORY_TOOLS + BARRIER_TOOLS)
def test_long_rows(tool, type, cuda, tmp_path):
    body = f"trials 2{(LONG_ROWS + TRANSFORM).format(type=type)}end"
    check(tool, tmp_path, [write_workunit(tmp_path, body)], [cuda])


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("tool", MEMORY_TOOLS + BARRIER_TOOLS)
def test_fixed_products(tool, type, cuda, tmp_path):
    body = f"trials 2{FIXED.format(type=type, depth=700)}end"
    check(tool, tmp_path, [write_workunit(tmp_path, body)], each_variant(cuda, "i64")[1:-1])
