"""The printed PTX under NVIDIA's assembler, which needs no card."""
import re
import shutil

import pytest

from agreement import each_type
from ensembles import BENCH_JOBS, LOOKUPS
from random_programs import random_ensemble
from support import BUILD, EXAMPLES, call, skip_unless_required, write_workunit
from test_kernel_elementwise import directed_cases, each_kind


@pytest.fixture(scope="module")
def ptxas():
    return (shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
            or skip_unless_required("cuda", "no ptxas here"))


def printed_kernels(workunit, folder):
    call(BUILD / "tests" / "tools" / "print_kernels", workunit, "ptx", folder)
    files = sorted(folder.glob("*.ptx"))
    assert files
    return files


def assemble(ptxas, file, *options):
    """Gives the assembler's report."""
    return call(ptxas, "-arch=sm_75", "-Werror", "-v", *options, file, "-o",
                file.with_suffix(".cubin")).stderr


@pytest.mark.parametrize("job", BENCH_JOBS, ids=lambda job: job.stem)
def test_whole_jobs_assemble_with_no_spill(ptxas, job, tmp_path):
    for file in printed_kernels(job, tmp_path):
        assert " 0 bytes spill stores" in assemble(ptxas, file)


@pytest.mark.parametrize("seed", range(4))
def test_random_ensembles_assemble(ptxas, seed, tmp_path):
    (tmp_path / "job.wu").write_text(random_ensemble(seed))
    for file in printed_kernels(tmp_path / "job.wu", tmp_path):
        assert "Used" in assemble(ptxas, file, "-O0")


@each_type
def test_sorts_assignments_and_sparse_products_assemble(ptxas, type, tmp_path):
    job = write_workunit(tmp_path, LOOKUPS.format(n=70, type=type) + f"""
        S = load_sparse("{EXAMPLES}/tree31.mtx", {type})
        output products = hstack(S @ X[:31, :], S.T @ X[:31, 0])""")
    for file in printed_kernels(job, tmp_path):
        assert "Used" in assemble(ptxas, file, "-O0")


@each_type
@each_kind
def test_no_instruction_may_be_contracted_or_flushed(kind, type, tmp_path):
    for file in printed_kernels(directed_cases(kind, type).write(tmp_path), tmp_path):
        assert not re.search(r"\b(add|sub|mul|mad|fma|div|sqrt)\.f(32|64)|\.ftz|\.approx|\.full",
                             file.read_text())
