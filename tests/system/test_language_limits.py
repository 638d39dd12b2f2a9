"""Each limit of the language: what reaches it is taken, and what passes it is refused.

Everything runs under a cap of 2 GiB and a few seconds of CPU time, which a refusal that allocated
first, or a pass that grew with the square of the source, would break.
"""
import json
import os
import resource

import pytest

from running import launched, wait_for_work
from support import CPU, load_outputs, lockstep, write_workunit

MIB = 2**20
PLAIN = "LOCKSTEP_SANITIZER" not in os.environ  # a sanitizer maps terabytes, and is slow


def cap():
    if PLAIN:
        resource.setrlimit(resource.RLIMIT_STACK, (MIB, MIB))
        resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB, 2048 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def capped(command, folder, body, *options, code=0):
    return lockstep(command, write_workunit(folder, body), *options, code=code, preexec_fn=cap)


DEEP = {
    "brackets": lambda n: "(" * n + "A" + ")" * n,
    "calls": lambda n: "abs(" * n + "A" + ")" * n,
    "signs": lambda n: "-" * n + "A",
    "chain": lambda n: "A" + " * A" * n,
    "products": lambda n: "A" + " @ A" * n,
    "powers": lambda n: "A" + " ** 1" * n,
    "transposes": lambda n: "A" + ".T" * n,
    "subscripts": lambda n: "A[0, " * n + "0" + "]" * n,
    "choices": lambda n: "where(A, A, " * n + "A" + ")" * n,
}


@pytest.mark.parametrize("kind", DEEP)
def test_depth_of_expressions(kind, tmp_path):
    result = tmp_path / "job.npz"
    capped("run", tmp_path, f"A = abs([1])\noutput x = {DEEP[kind](256)}", "-o", result, *CPU)
    assert load_outputs(result)["x"] == 1
    for depth in 257, 1000000:
        refusal = capped("check", tmp_path, f"A = [1]\noutput x = {DEEP[kind](depth)}", code=2)
        assert "256 levels" in refusal.stderr and len(refusal.stderr) < 1000


def loops(counts, body="x = [1]"):
    return "".join(f"repeat {count}\n" for count in counts) + body + "\nend" * len(counts)


@pytest.mark.parametrize("within, beyond, cause", [
    (loops([2] * 8), loops([2] * 9), "at most 8 deep"),
    (f"trials 2\n{loops([2] * 7)}\nend", loops([1] * 100000), "at most 8 deep"),
    ("x = ones(2147483647, 1)", "x = ones(2147483648, 1)", "2^31-1 rows"),
    ("x = ones(65536, 65536)", "x = ones(65536, 65537)", "2^32 elements"),
    ("x = identity(65536)", "x = identity(2 ** 62)", "2^31-1 rows"),
    ("x = ones(65536, 1) + ones(1, 65536)", "x = ones(65537, 1) + ones(1, 65536)", "2^32 elements"),
    ("x = ones(65536, 1) @ ones(1, 65536)", "x = ones(65537, 1) @ ones(1, 65536)", "2^32 elements"),
    ("x = [1][row_index(65536, 1), col_index(1, 65536)]",
     "x = [1][row_index(2 ** 30, 1), col_index(1, 2 ** 30)]", "2^32 elements"),
    (loops([2**62 - 2]), loops([2**62 - 1]), "2^62 statements"),
    (loops([2**30, 2**31]), loops([2**32, 2**32]), "2^62 statements"),
    (loops([2**60]) + "\n" + loops([2**60]), "\n".join([loops([2**60])] * 4), "2^62 statements"),
    ("trials 1 from 2 ** 62\nend", "trials 2 from 2 ** 62\nend", "from 0 to 2^62"),
    (f"output {'x' * 251} = 1", f"output {'x' * 252} = 1", "251 characters"),
    (f"{'x' * 251} = [1]", f"{'x' * 252} = [1]", "251 characters"),
], ids=range(14))
def test_limit(within, beyond, cause, tmp_path):
    capped("check", tmp_path, within)
    assert cause in capped("check", tmp_path, beyond, code=2).stderr


def test_longest_name_passes_through_a_checkpoint(tmp_path):
    name = "x" * 251
    workunit = write_workunit(tmp_path, f"{name} = [0]\nrepeat 2 ** 50\n{name} = {name} + 1\nend\n"
                                        f"output {name} = {name}")
    for resumes in False, True:
        with launched(workunit, "-o", tmp_path / "job.npz", *CPU) as process:
            log = wait_for_work(process)
            process.terminate()
            log += process.stderr.read()
        assert "saved in" in log and ("resuming" in log) == resumes


def test_size_of_the_source(tmp_path):
    room = 16 * MIB - len("lockstep 1\n\n")
    capped("check", tmp_path, "#" * room)
    assert "16.0 MiB" in capped("check", tmp_path, "#" * (room + 1), code=2).stderr
    os.truncate(tmp_path / "job.wu", 2**36)
    assert "16.0 MiB" in lockstep("check", tmp_path / "job.wu", code=2, preexec_fn=cap).stderr


@pytest.mark.parametrize("body", [
    "A = ones(65536, 65536)\noutput x = A @ A",
    loops([2**30], "output x = ones(1000, 1000)"),
    loops([2**61], "output x = ones(65536, 65536)"),
], ids=["matrices", "outputs", "outputs beyond 64 bits"])
@pytest.mark.skipif(not PLAIN, reason="no memory cap under a sanitizer")
def test_work_beyond_memory(body, tmp_path):
    refusal = capped("run", tmp_path, body, "-o", tmp_path / "job.npz", *CPU, code=3)
    assert "memory" in refusal.stderr and not (tmp_path / "job.npz").exists()


COUNT = 200000
LONG = {
    "one variable": lambda: "x = [1]\n" + "x = x + 1\n" * COUNT,
    "all live": lambda: "".join(f"x{i} = [{i}] + 1\n" for i in range(COUNT // 2))
    + loops([2] * 8, "".join(f"x{i} = x{i} * 2\n" for i in range(COUNT // 2))),
    "loops": lambda: "x = [1]\n" + "repeat 2 as i\nx = x + randint(1, 1, 0, 9)\nend\n"
    * (COUNT // 3),
    "counts": lambda: "x0 = f32(0)\n" + "".join(
        f"repeat 2\nx{i + 1} = x{i} + (x0 < 1)\nend\n" for i in range(COUNT // 3)),
    "indices": lambda: f"k = [{'0, ' * COUNT}9]\nx = [1]\n" + "y = cols(x[0, k[:, :-1]]) + x\n"
    * (COUNT // 4),
    "params": lambda: "".join(f"param p{i} = {i}\n" for i in range(COUNT)),
    "literal": lambda: f"x = [{'1.5, ' * 10 * COUNT}]",
}


@pytest.mark.parametrize("kind", LONG)
def test_long_source(kind, tmp_path):
    report = json.loads(capped("check", tmp_path, LONG[kind](), "--json").stdout)
    assert report["device_memory_bytes"] < 64 * MIB
