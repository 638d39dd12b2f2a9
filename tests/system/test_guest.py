"""What keeps Lockstep from wasting a volunteer's time, disk and memory."""
import json
import os
import re
import shutil
import struct
import zipfile

import numpy as np
import pytest

from boinc_slot import STATUS, Episode, chain, run_standalone, write_init_data
from formats_support import cap_memory, endless_gzip, rewrite_result
from support import BUILD, CPU, LOCKSTEP, VALIDATOR, call, lockstep, write_workunit

ENDLESS = chain(64, 10 ** 7)
PROJECT = "../../projects/example"


@pytest.fixture
def slot(tmp_path):
    slot = tmp_path / "slots" / "0"
    slot.mkdir(parents=True)
    (tmp_path / "projects" / "example").mkdir(parents=True)
    write_workunit(slot, chain(16, 3), "workunit")
    return slot


def soft_link(slot, name, target):
    (slot / name).unlink(missing_ok=True)
    (slot / name).write_text(f"<soft_link>{target}</soft_link>\n")


def symbolic_link(slot, name, target):
    (slot / name).unlink(missing_ok=True)
    (slot / name).symlink_to(target)


def test_a_disk_with_room_for_two_checkpoints_is_enough(tmp_path):
    job = write_workunit(tmp_path, """A = uniform(360, 360)
        repeat 30
          A = A * 0.5 + 1
        end
        output x = A""")
    (tmp_path / "disk").mkdir()
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=2500k none disk && "$@" && cp disk/* .', "sh"]
    if not shutil.which("unshare") or "mounted" not in call(
            *on_small_disk, "echo", "mounted", cwd=tmp_path, code=None).stdout:
        pytest.skip("no small disk can be mounted here")
    done = call(*on_small_disk, LOCKSTEP, "run", job, "-o", "disk/job.npz", *CPU, "--no-fusion",
                "--checkpoint-seconds", 0, "--queue-ms", 0, cwd=tmp_path)
    assert done.stderr.count("the disk is nearly full") == 1
    lockstep("run", job, "-o", tmp_path / "expected.npz", *CPU)
    assert (tmp_path / "job.npz").read_bytes() == (tmp_path / "expected.npz").read_bytes()


@pytest.mark.parametrize("size, is_long", [(2000, False), (20000, True)])
def test_check_gives_the_longest_stretch_without_a_checkpoint(tmp_path, size, is_long):
    job = write_workunit(tmp_path, f"""A = uniform({size}, {size}, f32)
        repeat 100000
          A = A @ A
        end
        output x = A""")
    done = lockstep("check", job)
    assert re.search("checkpoint .* at line 4", done.stdout)
    assert ("warning: line 4" in done.stderr) == is_long
    seconds = json.loads(lockstep("check", job, "--json").stdout)["longest_stretch_seconds"]
    assert seconds == pytest.approx(2 * size ** 3 / 10e9, rel=0.05)


@pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ,
                    reason="a sanitizer must be the first library loaded")
def test_setting_the_clock_back_holds_up_neither_checkpoints_nor_orders(slot):
    write_workunit(slot, ENDLESS, "workunit")
    clock = {"LD_PRELOAD": str(BUILD / "tests" / "inject.so"), "FAULT_CLOCK": "1"}
    with Episode(slot, env=clock, checkpoint_period=1) as episode:
        episode.wait_until((slot / "result.ckpt").exists)
        episode.quit()
        assert "the client asked it to quit" in episode.stderr()


def test_a_stopped_task_tells_the_client_and_the_volunteer_what_it_did(slot):
    write_workunit(slot, ENDLESS, "workunit")
    with Episode(slot) as episode:
        episode.wait_for_progress()
        episode.wait_until(lambda: episode.memory[STATUS])  # and the client leaves it unread
        episode.quit()
        assert episode.status()["checkpoint_cpu_time"] > 0
        rate, busy = re.search(r"at (\S+) Gflop/s, with the device busy (\S+)%",
                               episode.stderr()).groups()
        assert float(rate) > 0 and 0 < float(busy) <= 100


def test_a_killed_task_leaves_nothing_that_the_client_does_not_know(slot):
    soft_link(slot, "result", f"{PROJECT}/upload")
    write_workunit(slot, ENDLESS, "workunit")
    with Episode(slot) as episode:
        episode.wait_until_computing()
    assert os.listdir(slot / PROJECT) == []
    write_workunit(slot, chain(16, 3), "workunit")
    (slot / PROJECT / "upload").write_bytes(b"PK\3\4 and then a kill")
    with Episode(slot) as episode:
        episode.wait_until_finished()
    assert os.listdir(slot / PROJECT) == ["upload"]
    call(VALIDATOR, "check", slot / "workunit", slot / PROJECT / "upload", *CPU)


@pytest.mark.parametrize("link, name, target", [
    (soft_link, "result", "../../private"), (soft_link, "result", f"{PROJECT}/../../private"),
    (soft_link, "result", "../../projects/other/private"),
    (symbolic_link, "result", "../../private"), (soft_link, "workunit", "../../private"),
    (soft_link, "a.csv", "../../private"), (soft_link, "backend", "../../private")])
def test_a_link_out_of_the_slot_and_the_project_is_refused(slot, tmp_path, link, name, target):
    (tmp_path / "projects" / "other").mkdir()
    write_workunit(slot, 'output x = load("a.csv")', "workunit")
    (slot / "a.csv").write_text("1\n")
    (slot / target).write_text("2\n")
    link(slot, name, target)
    with Episode(slot, project_dir=(slot / PROJECT).resolve()) as episode:
        episode.wait_until_finished(2)
        assert f"{name} is a link to {target}, which is neither" in episode.stderr()
    assert (slot / target).read_text() == "2\n"


@pytest.mark.parametrize("link", [soft_link, symbolic_link])
def test_a_link_to_nothing_is_named(slot, link):
    link(slot, "workunit", f"{PROJECT}/gone")
    assert f"workunit is a link to {PROJECT}/gone, which does not exist" in run_standalone(
        slot, code=2)


def test_under_a_client_a_mistaken_setting_fails_no_task(slot):
    with Episode(slot, "--sync", "fast", "--kernel-ms", "0", "--kernal-ms", 5, "--pin", 1023,
                 "--queue-ms", 7, env={"LOCKSTEP_SYNC": "slow", "SWAN_SYNC": "true"}) as episode:
        episode.wait_until_finished()
        log = episode.stderr()
    assert "blocking (default), kernels of 20 ms, queue of 7 ms" in log
    for mistake in "fast", "--kernel-ms", "--kernal-ms", "1023", "slow", "SWAN_SYNC=true":
        assert re.search(f"ignoring .*{mistake}", log)


def test_the_log_says_which_preference_was_overridden(slot):
    write_init_data(slot, project_preferences="\n<lockstep_sync>yield</lockstep_sync>\n")
    assert "--sync overrides the preference lockstep_sync=yield" in run_standalone(
        slot, "--sync", "spin")


def test_the_shipped_settings_override_nothing():
    assert "<cmdline></cmdline>" in (BUILD / "dist" / "app_config.xml").read_text()


@pytest.fixture(scope="module")
def small_result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    job = write_workunit(folder, "trials 3\noutput x = uniform(2, 2)\nend")
    lockstep("run", job, "-o", folder / "job.npz", *CPU)
    return folder / "job.npz"


def test_show_reads_a_result_larger_than_its_memory(small_result, tmp_path):
    """Written in pieces, as this process's peak memory would count in its later children's."""
    large = rewrite_result(small_result, tmp_path / "large.npz", lambda found: found.pop("x"))
    with zipfile.ZipFile(large, "a") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (3, 2000, 2000)})
        for first, last in (1, 10), (2, 40), (3, 70):
            member.writelines([struct.pack("<d15992x", first), *[bytes(16000)] * 1998,
                               struct.pack("<15992xd", last)])
    text = lockstep("show", large, preexec_fn=cap_memory(64 * 10 ** 6)).stdout  # of its 96 MB
    assert "from 0 to 70" in text and "2.00 +/- 0.58" in text and text.endswith("40 +/- 17\n")


def test_show_prints_every_value_of_an_array_larger_than_its_window(small_result, tmp_path):
    x = np.random.default_rng(1).normal(size=(3, 120, 120))
    packed = rewrite_result(small_result, tmp_path / "packed.npz",
                            lambda found: found.update(x=x), zipfile.ZIP_DEFLATED)
    shown, = json.loads(lockstep("show", packed, "--json", "--all").stdout)["outputs"]
    assert shown["values"] == x.tolist() and np.allclose(shown["mean"], x.mean(0))
    assert np.allclose(shown["standard_error"], x.std(0, ddof=1) / 3 ** 0.5)


def test_unpacking_stops_at_the_limit(small_result, tmp_path):
    boast = shutil.copy(small_result, tmp_path / "boast.npz")
    with zipfile.ZipFile(boast, "a") as archive:
        archive.writestr("y.npy", "short")
        archive.getinfo("y.npy").file_size = 300 << 20
    for command, code in ([LOCKSTEP, "show", boast], 2), ([VALIDATOR, "compare", boast, boast], 1):
        refused, tried = call(*command, code=code), call(*command, "--any-size", code=code)
        assert "--any-size" in refused.stdout + refused.stderr
        assert "damaged" in tried.stdout + tried.stderr
    endless = tmp_path / "endless.npz"
    endless.write_bytes(endless_gzip(small_result.read_bytes(), b"\0")[:2 ** 19])
    assert "too large" in call(VALIDATOR, "compare", endless, endless, code=1).stdout
