"""Missing, old, limited, wrong and hanging drivers, by the mocks in tests/mocks."""
import json
import re
import time
from pathlib import Path

import numpy as np
import pytest

from boinc_slot import run_until_postponed
from support import BUILD, LOCKSTEP, VALIDATOR, call, lockstep, skip_unless_required, write_workunit

MOCKS = BUILD / "tests" / "mocks"
OPENCL, CUDA = ["--backend", "opencl"], ["--backend", "cuda"]

# Questions of clGetDeviceInfo.
TYPE, GROUP_SIZE, LARGEST_BUFFER, F32_CONFIG, MEMORY, LOCAL_MEMORY, DRIVER, VERSION, EXTENSIONS = (
    f"MOCK_INFO_{number}" for number in "1000 1004 1010 101B 101F 1023 102D 102F 1030".split())
VENDOR = "MOCK_INFO_102C"
AS_GPU = {TYPE: 4}
NO_CUDA = {"MOCK_CUDA_DEVICES": 0}

INTEGERS = "output x = row_index(20, 30, i32) * 7 + 1"
SINGLES = "output x = f32(row_index(20, 30)) * 0.1 + 1"
DOUBLES = "output x = f64(row_index(20, 30)) * 0.1 + 1"
PRODUCT = "A = f32(row_index(70, 1) - col_index(1, 70)) * 0.1\noutput x = A @ A\noutput y = sum(A)"
LONG = "A = ones(9, 9, i32)\nrepeat 3000\nA = A + 1\nend\noutput x = A"
MID_RUN = 1000  # launches: past the self-test, and short of the end of LONG
EACH_ROUND = "--no-fusion"  # is then a launch of its own


def mocked(settings, libraries=()):
    """The environment of a host whose only drivers are the mocks, with PoCL behind OpenCL's."""
    if "MOCK_HANG_AT" in settings:  # a hung device is left open, since closing would hang too
        settings = settings | {"LSAN_OPTIONS": "detect_leaks=0"}
    folders = [*libraries, MOCKS / "cuda", MOCKS / "opencl"]
    return {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "OCL_ICD_VENDORS": "pocl.icd",
            **{name: str(value) for name, value in settings.items()}}


class Host:
    def __init__(self, folder):
        self.folder = folder
        self.result = folder / "job.npz"
        self.libraries = []

    def call(self, body, settings, *options, code):
        self.result.unlink(missing_ok=True)
        return lockstep("run", write_workunit(self.folder, body), "-o", self.result, "--json",
                        *options, env=mocked(settings, self.libraries), code=code)

    def runs(self, body, settings, *options, on="opencl"):
        """Demands the CPU's result, from that back end. Gives the log."""
        self.call(body, {}, "--backend", "cpu", code=0)
        expected = self.result.read_bytes()
        done = self.call(body, settings, *options, code=0)
        assert json.loads(done.stdout)["backend"] == on, done.stderr
        assert self.result.read_bytes() == expected
        return done.stderr

    def fails(self, body, settings, *options, code=3):
        log = self.call(body, settings, *options, code=code).stderr
        assert not self.result.exists()
        return log


def listing(settings):
    return json.loads(lockstep("devices", "--json", "--no-self-test", env=mocked(settings)).stdout)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture(scope="module")
def pocl():
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        skip_unless_required("opencl-cpu", "no PoCL here")


@pytest.fixture(scope="module")
def cuda_kernels():
    if "cuda" in listing({})["absent"]:
        skip_unless_required("cuda", "this build has no CUDA kernels")


@pytest.mark.parametrize("program", [LOCKSTEP, VALIDATOR], ids=lambda path: path.name)
def test_no_gpu_library_is_needed_to_start(program):
    needed = call("ldd", program).stdout
    assert "libc.so" in needed and not re.search("cuda|opencl|nvidia|cublas", needed, re.I)


def test_no_loader_and_no_cuda_library(host):
    for name in "libOpenCL.so.1", "libcuda.so.1":
        (host.folder / name).touch()  # which ends the search for it, as a failure
    host.libraries = [host.folder]
    assert "no driver" in host.fails(INTEGERS, {}, *OPENCL)
    assert re.search("no driver|no CUDA kernels", host.fails(INTEGERS, {}, *CUDA))
    log = host.runs(INTEGERS, {}, on="cpu")
    assert "not using cuda" in log and "not using opencl: no driver" in log


def test_a_loader_that_lacks_a_function(host):
    (host.folder / "libOpenCL.so.1").symlink_to(MOCKS / "cuda" / "libcuda.so.1")
    host.libraries = [host.folder]
    assert "too old: libOpenCL.so.1 lacks cl" in host.fails(INTEGERS, {}, *OPENCL)


def test_no_platform(host, pocl):
    empty = {"OCL_ICD_VENDORS": host.folder}
    assert "no OpenCL platform is installed" in host.fails(INTEGERS, empty, *OPENCL)
    assert "no OpenCL platform is installed" in host.runs(INTEGERS, empty | NO_CUDA, on="cpu")


def test_auto_takes_an_opencl_gpu_but_no_opencl_cpu(host, pocl):
    assert "not using cuda" in host.runs(INTEGERS, NO_CUDA | AS_GPU)
    assert "is not a GPU" in host.runs(INTEGERS, NO_CUDA, on="cpu")


@pytest.mark.parametrize("settings, reason", [
    ({"MOCK_CUDA_VERSION": 10020}, "too old: it has CUDA 10.2"),
    ({"MOCK_CUDA_GENERATION": 52}, "it is an sm_52 card"),
    (NO_CUDA, "no CUDA-capable device"),
    ({"MOCK_FAIL_CALL": "cuDevicePrimaryCtxRetain", "MOCK_FAIL_AT": 1}, "CtxRetain failed"),
    ({"MOCK_FAIL_CALL": "cuModuleLoadDataEx", "MOCK_FAIL_AT": 1}, "cuModuleLoadDataEx failed"),
    ({"MOCK_HANG_AT": 1}, "has hung"),
    ({}, "failed its self-test")])
def test_a_useless_cuda_is_refused_or_passed_over(host, pocl, cuda_kernels, settings, reason):
    deadline = ["--deadline-seconds", 0.5 if "MOCK_HANG_AT" in settings else 60]
    assert reason in host.fails(INTEGERS, settings, *CUDA, *deadline)
    assert reason in host.runs(INTEGERS, settings, *deadline, on="cpu")


def test_an_old_card_runs_on_opencl(host, pocl, cuda_kernels):
    assert "sm_52" in host.runs(INTEGERS, {"MOCK_CUDA_GENERATION": 52} | AS_GPU)


def test_the_oldest_driver_takes_the_cards_that_have_machine_code(cuda_kernels):
    release, *targets = (BUILD / "kernels" / "toolkit").read_text().split()
    major, minor = map(int, release.split("."))

    def obstacle(generation):
        settings = {"MOCK_CUDA_VERSION": 1000 * major, "MOCK_CUDA_GENERATION": generation}
        return listing(settings)["devices"][0]["unusable"]

    assert not any(map(obstacle, [*targets, 86, 89]))
    assert f"need sm_{targets[0]} or later" in obstacle(int(targets[0]) - 1)
    assert obstacle(130) == (f"it is an sm_130 card, for which this build needs a driver with "
                             f"CUDA {release}" if minor else None)


def test_hidden_cards_are_mentioned(host, cuda_kernels, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    hint, hidden = "CUDA_VISIBLE_DEVICES is set", {"CUDA_VISIBLE_DEVICES": ""}
    assert hint in host.fails(INTEGERS, NO_CUDA | hidden, *CUDA)
    assert hint in host.fails(INTEGERS, hidden, *CUDA, "--device", 1)
    assert hint not in host.fails(INTEGERS, NO_CUDA, *CUDA)


@pytest.mark.parametrize("first, reason", [({"MOCK_FIRST_1030": "cl_khr_icd"}, "lacks f64"),
                                           ({"MOCK_FIRST_102F": "OpenCL 1.1"}, "older than")])
def test_auto_tries_every_gpu_unless_one_is_named(host, pocl, first, reason):
    settings = first | NO_CUDA | AS_GPU | {"POCL_DEVICES": "pthread pthread"}
    log = host.runs(DOUBLES, settings)
    assert reason in log and "using opencl device 1" in log
    host.runs(DOUBLES, settings, "--device", 0, on="cpu")


@pytest.mark.parametrize("settings, reason", [
    ({VERSION: "OpenCL 1.1 Mesa"}, "older than OpenCL 1.2"),
    ({GROUP_SIZE: 32}, "fewer than 64 work-items"),
    ({LOCAL_MEMORY: 16384}, "KiB of local memory"),
    ({"POCL_WORK_GROUP_METHOD": "loops"}, "POCL_WORK_GROUP_METHOD is set"),
    ({"POCL_WORK_GROUP_METHOD": "workitemloops"}, "POCL_WORK_GROUP_METHOD is set")])
def test_an_unusable_opencl_device_says_why(host, pocl, settings, reason):
    assert reason in host.fails(INTEGERS, settings, *OPENCL)
    assert reason in host.runs(INTEGERS, settings | NO_CUDA | AS_GPU, on="cpu")
    assert reason in listing(settings | NO_CUDA)["devices"][0]["unusable"]


@pytest.mark.parametrize("settings", [
    {"POCL_WORK_GROUP_METHOD": "loopvec"},
    {"POCL_WORK_GROUP_METHOD": "loops", VERSION: "OpenCL 3.0 NEO"}], ids=["default", "not PoCL"])
def test_a_harmless_work_group_method_is_not_refused(host, pocl, settings):
    assert not listing(settings | NO_CUDA)["devices"][0].get("unusable")


@pytest.mark.parametrize("settings, lack, refused, allowed", [
    ({EXTENSIONS: "cl_khr_icd", "MOCK_SOURCE": "#define double no f64"}, "f64", DOUBLES, SINGLES),
    ({F32_CONFIG: 0xbe}, "subnormals", SINGLES, INTEGERS)], ids=["f64", "tiny"])
def test_a_lack_refuses_only_the_workunits_that_need_it(host, pocl, settings, lack, refused,
                                                        allowed):
    assert re.search(f"lacks .*{lack}", host.fails(refused, settings, *OPENCL))
    assert lack in host.runs(refused, settings | NO_CUDA | AS_GPU, on="cpu")
    host.runs(allowed, settings, *OPENCL)


@pytest.mark.parametrize("error", ["0.9999997f", "1.0000003f"])
def test_inexact_division_and_roots_are_corrected(host, pocl, error):
    edges = np.array([0, 1, 2, 3, 2**23 - 1, 2**23, 2**23 + 1, 0x3f7fffff, 0x3f800000, 0x40000000,
                      0x40400000, 0x7f7fffff, 0x7f800000, 0x7fc00000], np.uint32)
    anything = np.random.default_rng(1).integers(0, 2**32, 1000, np.uint32)
    values = np.concatenate([edges, edges | 2**31, anything, anything[:99] >> 9]).view(np.float32)
    np.save(host.folder / "a.npy", values)
    source = f"float root(float x) {{ return sqrt(x) * {error}; }}\n#undef sqrt\n#define sqrt root"
    inexact = {F32_CONFIG: 0x3f, "MOCK_SOURCE": source, "LOCKSTEP_CACHE": host.folder / "cache"}
    host.runs('a = load("a.npy")\noutput x = a / a.T\noutput y = sqrt(a * a.T)', inexact, *OPENCL)


def test_small_work_groups_and_local_memory_give_the_same_bits(host, pocl):
    host.runs(PRODUCT, {GROUP_SIZE: 100, LOCAL_MEMORY: 32 << 10}, *OPENCL)


def test_a_product_kernel_too_large_for_the_device_gives_way(host, pocl):
    square = "A = row_index(256, 256, i32) * 3\noutput x = A @ A"
    assert host.runs(square, {"MOCK_TILED_GROUP": 64}, *OPENCL).count("a low limit") == 2
    assert "needs work-groups of 64" in host.fails(square, {"MOCK_TILED_GROUP": 32}, *OPENCL)


def test_a_tile_that_does_not_build_gives_way(host, pocl):
    settings = {"MOCK_SOURCE": "#if TILE_ROWS > 32\n#error too large\n#endif",
                "LOCKSTEP_CACHE": host.folder / "cache"}
    host.runs("A = row_index(256, 256, i32) * 3\noutput x = A @ A", settings, *OPENCL)


def test_thin_products_take_the_groups_that_their_kernels_allow(host, pocl):
    deep = "A = randint(40, 9000, 0, 9, i32)\noutput x = A @ A[0, :].T"
    assert "a low limit" in host.runs(deep, {"MOCK_KERNEL_GROUP": 32}, *OPENCL)


def test_nvidias_order_of_loads_gives_the_same_bits(host, pocl):
    host.runs(PRODUCT, {VENDOR: "NVIDIA Corporation"}, *OPENCL)


def test_memory_limits(host, pocl):
    large = "output x = row_index(1024, 1024, i32)\noutput y = col_index(1024, 1024, i32)"
    host.runs(large, {LARGEST_BUFFER: 4 << 20}, *OPENCL)
    assert "in one piece" in host.fails(large, {LARGEST_BUFFER: 2 << 20}, *OPENCL)
    assert "needs" in host.fails(large, {MEMORY: 8 << 20}, *OPENCL)
    assert "of memory" in host.runs(large, {MEMORY: 8 << 20} | NO_CUDA | AS_GPU, on="cpu")


@pytest.mark.parametrize("body", [PRODUCT, PRODUCT.replace("70", "7")], ids=["tuned", "generated"])
def test_a_driver_that_does_not_fuse_fma_is_caught(host, pocl, body):
    settings = {"MOCK_SOURCE": "#undef fma\n#define fma(a, b, c) ((a) * (b) + (c))",
                "LOCKSTEP_CACHE": host.folder / "cache"}
    assert "failed its self-test" in host.fails(body, settings, *OPENCL)
    assert "failed its self-test" in host.runs(body, settings | NO_CUDA | AS_GPU, on="cpu")


@pytest.mark.parametrize("size", [70, 7], ids=["tuned", "generated"])
def test_a_driver_that_flushes_subnormals_only_in_fma_is_caught(host, pocl, size):
    source = ("float flushing(float a, float b, float c) { float x = fma(a, b, c);\n"
              "return fabs(x) < FLT_MIN ? 0 : x; }\n#undef fma\n#define fma flushing")
    body = f"A = uniform({size}, {size}, f32) * 1e-20\noutput x = A @ A"
    settings = {"MOCK_SOURCE": source, "LOCKSTEP_CACHE": host.folder / "cache"}
    assert "failed its self-test" in host.fails(body, settings, *OPENCL)


def test_a_fault_in_only_the_workunits_own_kernel_is_caught(host, pocl):
    """Of all the kernels, only this one takes a square root."""
    settings = {"MOCK_SOURCE": "#undef sqrt\n#define sqrt(x) (x)",
                "LOCKSTEP_CACHE": host.folder / "cache"}
    host.runs(DOUBLES, settings, *OPENCL)
    log = host.fails("output x = sqrt(uniform(9, 9))", settings, *OPENCL)
    assert "wrong answer in f64 from a generated kernel" in log


def test_a_compiler_that_refuses_is_quoted(host, pocl):
    settings = {"MOCK_SOURCE": "#error not today", "LOCKSTEP_CACHE": host.folder / "cache"}
    assert re.search("compiler refused.*not today", host.fails(INTEGERS, settings, *OPENCL), re.S)
    done = lockstep("devices", "--json", env=mocked(settings | NO_CUDA), code=None)
    assert [device["self_test"] for device in json.loads(done.stdout)["devices"]] == [
        "failed", "passed"]


@pytest.mark.parametrize("mode", ["blocking", "spin"])
def test_a_hung_launch_ends_the_run(host, pocl, mode):
    host.runs(LONG, AS_GPU, *OPENCL, EACH_ROUND)  # so that no launch waits for PoCL's compiler
    start = time.monotonic()
    assert "has hung" in host.fails(LONG, AS_GPU | {"MOCK_HANG_AT": MID_RUN}, *OPENCL, EACH_ROUND,
                                    "--sync", mode, "--deadline-seconds", 0.5, code=1)
    assert time.monotonic() - start >= 0.5


def hanging_in(function):
    return AS_GPU | {"MOCK_FAIL_CALL": function, "MOCK_FAIL_AT": 1, "MOCK_FAIL_HANGS": 1}


def test_a_hung_read_ends_the_run(host, pocl):
    host.runs(INTEGERS, AS_GPU, *OPENCL)  # so that no launch waits for PoCL's compiler
    assert "has hung: a read did not return" in host.fails(
        INTEGERS, hanging_in("clEnqueueReadBuffer"), *OPENCL, "--deadline-seconds", 0.5, code=1)


def test_a_hung_call_of_the_driver_postpones_a_task(tmp_path, pocl):
    write_workunit(tmp_path, INTEGERS, "workunit")
    delay, reason = run_until_postponed(tmp_path, *OPENCL, "--deadline-seconds", 0.5,
                                        env=mocked(hanging_in("clFinish")))
    assert delay == 30 and "has hung: an allocation" in reason


@pytest.mark.parametrize("settings, code, reason", [
    ({"MOCK_ABORT_AT": MID_RUN}, 1, "a fault on the device"),
    ({"MOCK_ABORT_ONLY": MID_RUN}, 1, "a fault on the device"),
    ({"MOCK_FAIL_AT": MID_RUN}, 1, "clEnqueueNDRangeKernel failed"),
    ({"MOCK_FAIL_AT": MID_RUN, "MOCK_LACKS_MEMORY": 1}, 3, "out of device memory")])
def test_a_fault_in_mid_run_leaves_no_result(host, pocl, settings, code, reason):
    settings = settings | {"MOCK_FAIL_CALL": "clEnqueueNDRangeKernel"}
    assert reason in host.fails(LONG, settings, *OPENCL, EACH_ROUND, code=code)


def builds_from_source(host, cache, settings={}):
    return host.runs(INTEGERS, settings | {"LOCKSTEP_CACHE": cache}, *OPENCL).count("from source")


def test_programs_are_cached_by_driver(host, pocl):
    cache = host.folder / "cache"
    assert builds_from_source(host, cache) > 0
    assert builds_from_source(host, cache) == 0
    assert builds_from_source(host, cache, {DRIVER: "newer"}) > 0


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:len(data) // 2],
                                    lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:]],
                         ids=["empty", "cut", "flipped"])
def test_a_damaged_cache_is_mended(host, pocl, damage):
    cache = host.folder / "cache"
    count = builds_from_source(host, cache)
    for file in cache.iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert builds_from_source(host, cache) == count > 0
    assert builds_from_source(host, cache) == 0


def test_an_unwritable_cache_costs_only_time(host, pocl):
    (host.folder / "file").touch()  # unlike a folder's permissions, this stops root too
    assert builds_from_source(host, host.folder / "file" / "cache") > 0


@pytest.mark.parametrize("options, units", [([], 4), (["--nthreads", 1], 1), (["--nthreads", 3], 3),
                                            (["--nthreads", 9], 4)])
def test_threads_bound_an_opencl_cpu(host, pocl, options, units):
    log = host.runs(INTEGERS, {"POCL_MAX_PTHREAD_COUNT": 4}, *OPENCL, *options)
    assert re.findall(r"a context on (\d+) compute units", log) == [str(units)]


def test_a_report_has_speeds_and_no_path(host, pocl):
    """The compiler's refusal names its files."""
    settings = NO_CUDA | {"MOCK_SOURCE": "#error /home/someone", "LOCKSTEP_CACHE": host.folder}
    lockstep("devices", "--report", env=mocked(settings), cwd=host.folder)
    text = (host.folder / "lockstep-report.json").read_text()
    assert "/" not in text and "someone" not in text
    report = json.loads(text)
    refused, cpu = report["devices"]
    assert "cuda" in report["absent"] and report["version"] in lockstep("--version").stdout
    assert "compiler refused" in refused["failure"] and "speeds" not in refused
    assert cpu["self_test"] == "passed" and cpu["speeds"]["product_flops_per_second"]["f32"] > 0
    assert list(cpu["speeds"]["sync_modes"]) == ["blocking", "spin", "yield", "driver"]
    assert "--force" in lockstep("devices", "--report", cwd=host.folder, code=2).stderr
