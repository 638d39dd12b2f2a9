"""The targets against the native build."""
import json
import subprocess

import pytest

from boinc_slot import chain
from running import wait_for_checkpoints
from support import CPU, ROOT, call, lockstep, write_workunit

PROGRAMS = {target: ROOT / f"build-{target}" / "emulated" / "lockstep"
            for target in ("arm64", "windows", "linux")}


def test_one_job_moves_through_every_target(tmp_path):
    workunit = write_workunit(tmp_path, "param scale = 1e-7\n" + chain(32, 2000000))
    lockstep("run", workunit, "-o", tmp_path / "straight.npz", *CPU)
    words = ["run", workunit, "-o", tmp_path / "moved.npz", "--checkpoint-seconds", "0.1", *CPU]
    starts = []
    for program in PROGRAMS.values():
        with subprocess.Popen([program, *words], stderr=subprocess.PIPE, text=True) as run:
            wait_for_checkpoints(run, tmp_path / "moved.npz.ckpt", 2)
            assert run.poll() is None
            run.kill()
            starts.append("resuming" in run.stderr.read())
    report = json.loads(call(PROGRAMS["windows"], *words, "--json").stdout)
    assert starts == [False, True, True] and report["resumed_fraction"] > 0
    assert (tmp_path / "moved.npz").read_bytes() == (tmp_path / "straight.npz").read_bytes()


@pytest.mark.parametrize("target", PROGRAMS)
def test_products_at_the_ends_of_the_range_have_the_native_bits(tmp_path, target):
    workunit = write_workunit(tmp_path, """param tiny = 1e-155
        A = normal(32, 32) * tiny
        B = normal(32, 32) * 1e145
        output small = A @ A
        output large = B @ B""")
    lockstep("run", workunit, "-o", tmp_path / "native.npz", *CPU)
    call(PROGRAMS[target], "run", workunit, "-o", tmp_path / "port.npz", *CPU,
         "--variant", "neon" if target == "arm64" else "portable")
    assert (tmp_path / "port.npz").read_bytes() == (tmp_path / "native.npz").read_bytes()
