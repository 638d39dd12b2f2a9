"""AMD's and Intel's compilers and runtimes, with no card. `make test-vendors` runs these.

LOCKSTEP_MORE_JOBS may name a folder of further workunits. Each job is compiled for one target of
each vendor, or with LOCKSTEP_ALL_TARGETS=1 for all, which takes many minutes.
"""
import json
import os
import re
from pathlib import Path

import pytest

from support import BUILD, CPU, EXAMPLES, ROOT, call, lockstep, write_workunit

VENDORS = Path(os.environ.get("LOCKSTEP_VENDORS", ""))
pytestmark = pytest.mark.skipif("LOCKSTEP_VENDORS" not in os.environ,
                                reason="`make test-vendors` runs these")

F64, SUBNORMALS, DIVISION = 1, 2, 4
EVERY_ABILITY = F64 | SUBNORMALS | DIVISION
AMD = dict.fromkeys(["gfx803", "gfx906", "gfx1030", "gfx1100"], EVERY_ABILITY)
INTEL = {"skl": EVERY_ABILITY, "tgllp": SUBNORMALS, "dg2-g10": SUBNORMALS | DIVISION}

JOB_FOLDERS = [ROOT / "tests/bench/jobs", *filter(None, [os.environ.get("LOCKSTEP_MORE_JOBS")])]
JOBS = [job for folder in JOB_FOLDERS for job in sorted(Path(folder).glob("*.wu"))]
JOBS += [EXAMPLES / f"{name}.wu" for name in ("rank_test", "pagerank", "wieferich", "spacings")]
TYPES = ["f32", "f64", "i32", "i64"]

# Large tiles, which need repacking; a thin product; and runs side by side.
PRODUCTS = """A = {0}(randint(2047, 2047, 0, 9))
B = {0}(randint(100, 20000, 0, 9))
output large = A @ A
output thin = A @ A[:, 0]
output deep = B @ B.T"""


def with_targets(subjects, targets):
    """The sample takes the targets in turn."""
    names = list(targets)
    return [pytest.param(subject, name, id=f"{Path(subject).stem}-{name}")
            for turn, subject in enumerate(subjects) for name in names
            if os.environ.get("LOCKSTEP_ALL_TARGETS") or name == names[(turn + 2) % len(names)]]


def programs(subject, vendor, abilities, folder):
    """Each file, with its build options, of a job or of a type's products."""
    job = write_workunit(folder, PRODUCTS.format(subject)) if subject in TYPES else subject
    if not abilities & F64 and json.loads(lockstep("check", "--json", job).stdout)["needs_f64"]:
        pytest.skip("the target has no f64")
    call(BUILD / "tests/tools/print_programs", job, vendor, abilities, folder)
    files = [file for file in sorted(folder.glob("*.cl"))
             if file.stem.endswith("-kernel") != (subject in TYPES)]
    assert files
    return [(file, file.read_text().partition("\n")[0].removeprefix("// ")) for file in files]


def scratch_accesses_in_loops(assembly):
    """LLVM says, in the comments after a block's label, whether the block is in a loop."""
    blocks = re.split(r"^(?:\.LBB\w+|; %bb\.\d+):", assembly, flags=re.M)
    return sum(len(re.findall(r"^\s+(?:scratch|buffer)_(?:load|store)", block, re.M))
               for block in blocks if re.search("in Loop:|Loop Header:", block))


def test_a_spill_in_a_loop_would_be_seen():
    spill = "\n\tscratch_store_b32 off, v0, off ; 4-byte Folded Spill\n"
    assert scratch_accesses_in_loops(
        f"; %bb.0:{spill}.LBB0_1: ; =>This Inner Loop Header: Depth=1{spill}; %bb.2:{spill}") == 1


@pytest.mark.parametrize("subject, target", with_targets(TYPES + JOBS, AMD))
def test_amd_compiles_with_no_spill_in_a_loop(subject, target, tmp_path):
    spills = {}
    for file, options in programs(subject, "amd", AMD[target], tmp_path):
        assembly = call(VENDORS / "amd/bin/clang", "-x", "cl", "-target", "amdgcn-amd-amdhsa",
                        f"-mcpu={target}", "-O3", "-S", "-o", "-", *options.split(), file,
                        f"--rocm-device-lib-path={VENDORS}/amd/lib/amdgcn/bitcode").stdout
        assert "s_endpgm" in assembly
        spills[file.name] = scratch_accesses_in_loops(assembly)
    assert {name: count for name, count in spills.items() if count} == {}


def intel_gpu_libraries():
    folders = {str(path.parent) for path in (VENDORS / "intel-gpu").rglob("lib*.so*")}
    return {"LD_LIBRARY_PATH": ":".join(sorted(folders))}


@pytest.mark.parametrize("subject, target", with_targets(TYPES + JOBS, INTEL))
def test_intel_compiles(subject, target, tmp_path):
    for file, options in programs(subject, "intel", INTEL[target], tmp_path):
        done = call(VENDORS / "intel-gpu/usr/bin/ocloc", "compile", "-file", file, "-device",
                    target, "-options", options, cwd=tmp_path, env=intel_gpu_libraries())
        assert "Build succeeded" in done.stdout


@pytest.mark.parametrize("chip", ["skl", "tgllp"])
def test_intels_gpu_driver_takes_a_job_as_far_as_the_self_test(chip, tmp_path):
    """The driver simulates a chip that computes nothing."""
    simulation = {"OCL_ICD_VENDORS": str(VENDORS / "intel-gpu.icd"), "NEOReadDebugKeys": "1",
                  "SetCommandStreamReceiver": "1", "UseAubStream": "0",
                  "ProductFamilyOverride": chip, **intel_gpu_libraries()}
    done = lockstep("run", EXAMPLES / "wigner.wu", "-o", "result.npz", "--backend", "opencl",
                    cwd=tmp_path, env=simulation, code=3)
    assert "failed its self-test" in done.stderr


def test_intels_cpu_runtime_gives_the_cpus_bits(tmp_path):
    """It frees a released program at once, and has no exact f32 division."""
    runtime = {"OCL_ICD_VENDORS": str(VENDORS / "intel-cpu.icd")}
    run = ["run", EXAMPLES / "wigner.wu", "--set", "n=200", "-o"]
    lockstep(*run, tmp_path / "cpu.npz", *CPU)
    lockstep(*run, tmp_path / "intel.npz", "--backend", "opencl", env=runtime)
    assert (tmp_path / "intel.npz").read_bytes() == (tmp_path / "cpu.npz").read_bytes()
