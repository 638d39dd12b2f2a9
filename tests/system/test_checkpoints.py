"""Checkpoints of `lockstep run`: stops, kills, damage, strangers and a full disk."""
import itertools
import json
import random
import resource
import shutil
import signal
import zipfile

import numpy as np
import pytest

from running import (heed_ctrl_c, launched, place_of, wait_for_checkpoints, wait_for_cpu_time,
                     wait_for_file, wait_for_work)
from support import CPU, LOCKSTEP, ONE_CORE, ROOT, call, lockstep, present_devices, write_workunit

STORED = ROOT / "tests/stored/format1"
EARLY, LATE = STORED / "early.ckpt", STORED / "late.ckpt"

ENDLESS = """
param n = 64
X = uniform(n, n, f32)
repeat 1000000000000
  X = X @ X / n + uniform(n, n, f32)
end
output total = sum(X)
"""

CHAOTIC = """
seed 9
W = uniform(96, 96, f32) / 48
trials 61 as t
  X = uniform(96, 96, f32)
  K = randint(96, 1, 0, 1000)
  repeat 25 as i
    X = W @ X.T * 7 + uniform(1, 96, f32)
    X = X - f32(i32(X))
    K = K * 6364136223846793005 + i64(sum(X, axis=1) * 1000) + i
    output history = sum(K)
  end
  output last = X[0:2, :] + f32(t)
end
"""


def fraction_of(checkpoint):
    return place_of(checkpoint)["fraction_done"]


def rewrite(checkpoint, change):
    """Changes the members, a dict with the manifest parsed, and leaves the checksums right."""
    with zipfile.ZipFile(checkpoint) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members.pop("lockstep.json"))
    change(manifest, members)
    with zipfile.ZipFile(checkpoint, "w") as new:
        for name, data in {"lockstep.json": json.dumps(manifest), **members}.items():
            new.writestr(name, data)


class StoredJob:
    """The stored job, as a run left it with two generations of checkpoint."""

    def __init__(self, folder):
        self.folder = folder
        self.workunit = shutil.copyfile(STORED / "job.wu", folder / "job.wu")
        self.result = folder / "job.npz"
        self.newest = shutil.copyfile(LATE, folder / "job.npz.ckpt")
        self.previous = shutil.copyfile(EARLY, folder / "job.npz.ckpt.prev")

    def run(self, *options, **checks):
        return lockstep("run", self.workunit, "-o", self.result, "--json", *CPU, *options, **checks)

    def finish(self, *options):
        """Gives the fraction that it resumed at, and the log."""
        done = self.run(*options)
        assert self.result.read_bytes() == (STORED / "job.npz").read_bytes()
        assert sorted(self.folder.iterdir()) == [self.result, self.workunit]
        report = json.loads(done.stdout)
        assert report["resumed"] == (report["resumed_fraction"] > 0)
        return report["resumed_fraction"], done.stderr


@pytest.fixture
def stored(tmp_path):
    return StoredJob(tmp_path)


def test_a_stored_checkpoint_of_format_1_resumes_on_every_device(stored, device):
    assert stored.finish(*device)[0] == fraction_of(LATE)


def test_the_stored_result_of_format_1_is_computed_and_read(stored):
    assert stored.finish("--restart")[0] == 0
    shown = json.loads(lockstep("show", STORED / "job.npz", "--json").stdout)
    assert shown["format"] == 1 and shown["trials"] == {"first": 100, "count": 40}


def test_a_checkpoint_holds_what_the_source_defines():
    place = place_of(LATE)
    with np.load(LATE) as saved, np.load(STORED / "job.npz") as result:
        assert "variable.weights" not in saved  # a literal is rebuilt
        assert np.array_equal(saved["variable.A"], result["start"])
        assert np.array_equal(saved["output.code"], result["code"][:place["rounds"][0]])


def test_a_kill_between_the_two_renames_loses_nothing_more(stored):
    stored.newest.rename(stored.folder / "job.npz.ckpt.part")
    assert stored.finish()[0] == fraction_of(EARLY)


def flip_in_data(data):
    at = data.index(b"variable.A.npy") + 200
    return data[:at] + bytes([data[at] ^ 4]) + data[at + 1:]


DAMAGES = {"emptied": lambda data: b"", "cut": lambda data: data[:len(data) // 2],
           "last byte lost": lambda data: data[:-1], "bit flipped": flip_in_data}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_damage_falls_back_a_generation_and_then_to_the_start(stored, damage):
    stored.newest.write_bytes(damage(LATE.read_bytes()))
    fraction, log = stored.finish()
    assert fraction == fraction_of(EARLY)
    assert "damaged checkpoint" in log and "previous checkpoint" in log

    stored.newest.write_bytes(damage(LATE.read_bytes()))
    stored.previous.write_bytes(damage(EARLY.read_bytes()))
    fraction, log = stored.finish()
    assert fraction == 0 and log.count("damaged checkpoint") == 2 and "starting over" in log


def test_a_checkpoint_damaged_beyond_recognition_is_passed_over_and_kept(stored):
    stored.newest.write_bytes(bytes(5000))
    assert json.loads(stored.run().stdout)["resumed_fraction"] == fraction_of(EARLY)
    assert (stored.folder / "job.npz.kept.ckpt").read_bytes() == bytes(5000)


def test_no_flipped_bit_changes_the_result(stored):
    data = LATE.read_bytes()
    chance = random.Random(1)
    headers = [*range(600), *range(len(data) - 600, len(data))]
    for at in chance.sample(headers, 40):
        flipped = bytearray(data)
        flipped[at] ^= 1 << chance.randrange(8)
        stored.newest.write_bytes(flipped)
        shutil.copyfile(LATE, stored.previous)
        assert stored.finish()[0] == fraction_of(LATE)


MISFITS = {
    "statement": lambda manifest, _: manifest["checkpoint"].update(statement=99),
    "round": lambda manifest, _: manifest["checkpoint"]["rounds"].__setitem__(0, 40),
    "depth": lambda manifest, _: manifest["checkpoint"].update(rounds=[]),
    "draws": lambda manifest, _: manifest["checkpoint"].update(draws=-1),
    "variable": lambda _, members: members.pop("variable.A.npy"),
    "shape": lambda _, members: members.update({"output.code.npy": members["output.start.npy"]}),
}


@pytest.mark.parametrize("misfit", MISFITS.values(), ids=MISFITS)
def test_a_checkpoint_that_does_not_fit_its_job_counts_as_damaged(stored, misfit):
    rewrite(stored.newest, misfit)
    assert stored.finish()[0] == fraction_of(EARLY)


def test_a_damaged_checkpoint_never_pushes_the_sound_one_out(tmp_path):
    command = [write_workunit(tmp_path, ENDLESS), "-o", tmp_path / "r.npz", *CPU]
    newest, previous = tmp_path / "r.npz.ckpt", tmp_path / "r.npz.ckpt.prev"
    stop_at_work(command)
    sound = newest.rename(previous).read_bytes()
    newest.write_bytes(b"PK")
    stop_at_work(command)
    assert previous.read_bytes() == sound


STRANGERS = {
    "another job": lambda job: job.workunit.write_text(
        job.workunit.read_text().replace("0.25", "0.5")),
    "another range of trials": lambda job: job.workunit.write_text(
        job.workunit.read_text().replace("from 100", "from 101")),
    "a format that this release does not know": lambda job: rewrite(
        job.newest, lambda manifest, _: manifest.update(format=3)),
    "not a checkpoint": lambda job: shutil.copyfile(STORED / "job.npz", job.newest),
}


@pytest.mark.parametrize("cause", STRANGERS)
def test_a_strangers_checkpoint_is_neither_used_nor_overwritten_unasked(stored, cause):
    STRANGERS[cause](stored)
    before = {path: path.read_bytes() for path in stored.folder.iterdir()}
    message = stored.run(code=2).stderr
    assert cause in message and "--restart" in message
    assert {path: path.read_bytes() for path in stored.folder.iterdir()} == before
    assert not json.loads(stored.run("--restart").stdout)["resumed"]


def test_comments_and_spacing_do_not_estrange_a_checkpoint(stored):
    text = stored.workunit.read_text()
    stored.workunit.write_text("# retyped\n\n" + text.replace("\n  ", "\n\n\t# note\n\t"))
    assert stored.finish()[0] == fraction_of(LATE)


def stop_at_work(command, number=signal.SIGTERM):
    with launched(*command, "--json", preexec_fn=heed_ctrl_c) as process:
        wait_for_work(process)
        wait_for_cpu_time(process, 0.05)
        process.send_signal(number)
        report, log = process.communicate(timeout=60)
    assert process.returncode == (-number if number == signal.SIGINT else 128 + number)
    assert "the same command resumes" in log
    return json.loads(report)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_that_the_same_command_resumes(tmp_path, number):
    command = [write_workunit(tmp_path, ENDLESS), "-o", tmp_path / "r.npz", *CPU]
    first = stop_at_work(command, number)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.wu", "r.npz.ckpt"]
    second = stop_at_work(command, number)
    assert not first["finished"] and not first["resumed"] and second["resumed"]
    assert second["resumed_fraction"] == first["saved_fraction"]


@pytest.mark.parametrize("mode", ["blocking", "spin", "yield", "driver"])
def test_a_stop_does_not_wait_for_the_end_of_a_product(tmp_path, mode):
    body = "A = randint(1, 3000, 0, 9)\nP = (A.T + A) @ (A.T - A)\noutput corner = P[0, 0]"
    command = [write_workunit(tmp_path, body), "-o", tmp_path / "r.npz", *ONE_CORE]
    report = stop_at_work([*command, "--sync", mode])
    assert not report["finished"] and report["saved_fraction"] < 0.01


def test_100_kills_of_a_batched_job_resumed_on_each_device_in_turn(tmp_path):
    workunit = write_workunit(tmp_path, CHAOTIC)
    straight, result = tmp_path / "straight.npz", tmp_path / "result.npz"
    checkpoint = tmp_path / "result.npz.ckpt"
    lockstep("run", workunit, "-o", straight, *CPU, "--no-fusion")
    devices = itertools.cycle(present_devices())
    chance = random.Random(5)
    kills = batches_in_flight = 0
    while kills < 100:
        with launched(workunit, "-o", result, *next(devices), "--checkpoint-seconds", 0,
                      "--queue-ms", chance.choice([0, 2])) as process:
            if chance.random() < 0.8:
                assert "damaged" not in wait_for_work(process)
                wait_for_checkpoints(process, checkpoint, chance.randrange(4))
            else:
                process.stderr.readline()  # it is still starting, and may be about to restore
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
        if result.exists():
            assert result.read_bytes() == straight.read_bytes()
            result.unlink()
        elif checkpoint.exists():
            batches_in_flight += place_of(checkpoint)["lanes"] > 1
    lockstep("run", workunit, "-o", result, *next(devices))
    assert result.read_bytes() == straight.read_bytes()
    assert batches_in_flight >= 10


def test_a_second_run_on_one_result_is_turned_away(tmp_path):
    command = [write_workunit(tmp_path, ENDLESS), "-o", tmp_path / "r.npz", *CPU]
    with launched(*command, "--checkpoint-seconds", 0.02) as first:
        wait_for_file(first, tmp_path / "r.npz.ckpt.prev")
        for _ in range(2):  # the first refusal must not release the claim
            assert "another run" in lockstep("run", *command, "--restart", code=1).stderr
        first.terminate()
        assert first.wait(timeout=60) == 128 + signal.SIGTERM


@pytest.mark.parametrize("period, file", [(0, "job.npz.ckpt"), (60, "job.npz")])
def test_a_failed_write_leaves_the_last_good_checkpoints(stored, period, file):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = stored.run("--checkpoint-seconds", period, "--queue-ms", 0, code=1,
                      preexec_fn=limit_files)
    assert f"cannot write {stored.folder / file}: File too large" in done.stderr
    assert stored.newest.read_bytes() == LATE.read_bytes()
    assert stored.previous.read_bytes() == EARLY.read_bytes()
    assert len(list(stored.folder.iterdir())) == 3
    assert stored.finish()[0] == fraction_of(LATE)


def test_a_full_disk_is_named_and_leaves_the_last_good_checkpoint(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=400k none "$0" || exit 77; "$@"; code=$?; '
                     'cp "$0"/* "$0"/..; exit $code', disk]
    if "mounted" not in call(*on_small_disk, "echo", "mounted", code=None).stdout:
        pytest.skip("cannot mount a small file system here")
    workunit = write_workunit(tmp_path, ENDLESS)
    options = [*CPU, "--set", "n=256", "--checkpoint-seconds", 0.01]
    done = call(*on_small_disk, LOCKSTEP, "run", workunit, "-o", disk / "r.npz", *options, code=1)
    assert "r.npz.ckpt: No space left on device" in done.stderr
    assert [path.name for path in tmp_path.glob("r.*")] == ["r.npz.ckpt"]
    assert stop_at_work([workunit, "-o", tmp_path / "r.npz", *options])["resumed"]
