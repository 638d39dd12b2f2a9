"""What is special to Windows, under Wine."""
import os
import re
import shutil
import signal
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from boinc_slot import DIST, Episode, chain, checked_manifest, lasting_job, stand_in
from running import heed_ctrl_c, launched, wait_for_checkpoints, wait_for_file, wait_for_work
from support import BUILD, CPU, ONE_CORE, call, load_outputs, lockstep, write_workunit

ENDLESS = chain(64, 10 ** 9)
SYSTEM_FOLDER = Path(os.environ["WINEPREFIX"]) / "drive_c" / "windows" / "system32"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return lasting_job(tmp_path_factory.mktemp("job"), 3, CPU, size=64)


@pytest.fixture
def cuda_kernels():
    if "cuda" not in checked_manifest()["backends"]:
        pytest.skip("this build has no CUDA kernels")


def test_no_vector_in_memory_must_be_aligned():
    """Windows aligns the stack to 16 bytes, and some builds of GCC assume 32 or 64."""
    code = call("x86_64-w64-mingw32-objdump", "-d", "--no-show-raw-insn",
                *BUILD.parent.glob("obj/kernels/cpu/avx*_F32.o")).stdout
    moves = set(re.findall(r"\t(vmov\w+) +(?=\S*%[yz]mm)\S*\(", code))
    assert moves and not any(re.match("vmov(ap|dqa)", name) for name in moves)


def test_ctrl_c_leaves_a_checkpoint_and_no_lock(tmp_path):
    with launched(write_workunit(tmp_path, ENDLESS), *CPU, cwd=tmp_path,
                  preexec_fn=heed_ctrl_c) as run:
        wait_for_work(run)
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert {path.name for path in tmp_path.iterdir()} == {"job.wu", "job.npz.ckpt"}


def test_a_second_run_on_one_result_is_turned_away(tmp_path):
    workunit = write_workunit(tmp_path, ENDLESS)
    with launched(workunit, *CPU, cwd=tmp_path) as run:
        wait_for_work(run)
        assert "another run" in lockstep("run", workunit, *CPU, cwd=tmp_path, code=1).stderr


def test_another_jobs_result_is_kept(tmp_path):
    for number in (1, 2):
        lockstep("run", write_workunit(tmp_path, f"output x = {number}"), *CPU, cwd=tmp_path)
    assert sorted(load_outputs(path)["x"] for path in tmp_path.glob("*.npz")) == [1, 2]


def test_a_scanner_that_holds_each_file_costs_no_checkpoint(tmp_path, job):
    with stand_in("scan", cwd=tmp_path) as scanner:
        done = lockstep("run", job[0], "-o", tmp_path / "job.npz", "--checkpoint-seconds", 0.1,
                        *ONE_CORE)
        held = set(scanner.communicate("")[0].split())
    assert {"job.npz.ckpt", "job.npz.ckpt.prev", "job.npz.ckpt.part"} <= held
    assert "cannot" not in done.stderr and (tmp_path / "job.npz").read_bytes() == job[1]
    assert not list(tmp_path.glob("*ckpt*"))


def test_a_result_over_2_gib_is_read(tmp_path):
    """The file is a real result behind a hole, so that it takes no room."""
    lockstep("run", write_workunit(tmp_path, "output x = 1234"), *CPU, cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "job.npz") as small, open(tmp_path / "far.npz", "wb") as file:
        with zipfile.ZipFile(file, "w") as far:
            for name in small.namelist():
                far.writestr(name, small.read(name))
                far.start_dir = file.seek(2 ** 31, os.SEEK_CUR)
    assert np.load(tmp_path / "far.npz")["x"] == 1234
    assert "1234" in lockstep("show", tmp_path / "far.npz").stdout


def test_a_task_may_not_read_from_another_drive(tmp_path):
    write_workunit(tmp_path, 'output x = load("C:x.csv")', "workunit")
    with Episode(tmp_path) as episode:
        episode.wait_for_exit(2)
        assert "folder" in episode.stderr()


def test_a_task_stops_when_its_client_is_gone(tmp_path):
    write_workunit(tmp_path, ENDLESS, "workunit")
    with Episode(tmp_path) as episode:
        episode.wait_until_computing()
        episode.stand_in.stdin.close()
        episode.wait_for_exit()
        assert "the client is gone" in episode.stderr()


def test_a_task_survives_30_kills(tmp_path, job):
    shutil.copy(job[0], tmp_path / "workunit")
    checkpoint = tmp_path / "result.ckpt"
    for kill in range(30):
        with Episode(tmp_path, checkpoint_period=0.1) as episode:
            episode.wait_until_computing()
            if kill == 0:
                wait_for_file(episode.process, checkpoint)
                wait_for_checkpoints(episode.process, checkpoint, 3)
            time.sleep(0.004 * kill)
            assert episode.process.poll() is None and "cannot" not in episode.stderr()
    with Episode(tmp_path) as episode:
        episode.wait_for_exit()
        assert "resuming" in episode.stderr()
    assert (tmp_path / "result").read_bytes() == job[1]


def test_cuda_comes_from_the_systems_folder_alone(tmp_path, cuda_kernels):
    shutil.copy(DIST / "lockstep.exe", tmp_path)
    shutil.copy(BUILD / "nvcuda.dll", tmp_path)
    listing = call("/usr/lib/wine/wine64", "lockstep.exe", "devices", "--no-self-test",
                   cwd=tmp_path)
    assert "cannot load nvcuda.dll" in listing.stdout


def test_a_task_drives_the_cuda_driver(tmp_path, cuda_kernels):
    """The mock computes nothing, so the self-test is as far as a task can come."""
    write_workunit(tmp_path, chain(16, 3), "workunit")
    (tmp_path / "backend").write_text("cuda\r\n")
    driver = Path(shutil.copy(BUILD / "nvcuda.dll", SYSTEM_FOLDER))
    try:
        with Episode(tmp_path, gpu_type="NVIDIA", gpu_device_num=0) as episode:
            episode.wait_for_exit()
    finally:
        driver.unlink()
    assert re.search("Mock card 0.*self-test", (tmp_path / "boinc_temporary_exit").read_text())
