"""What checkpoints of formats 1 and 2 hold, and that any program resumes them."""
import contextlib
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from evaluator import evaluate
from running import launched, place_of, wait_for_checkpoints, wait_for_file
from support import CPU, ROOT, lockstep, write_workunit

STORED = ROOT / "tests/stored/format1"


def resume(folder, *options):
    """Runs job.wu from its checkpoint to the end, and gives the bytes of the result."""
    result = folder / "job.npz"
    done = lockstep("run", folder / "job.wu", "-o", result, "--json", *options)
    assert json.loads(done.stdout)["resumed"], done.stderr
    data = result.read_bytes()
    result.unlink()
    return data


def test_format_1_resumes_from_every_statement(tmp_path, device):
    """The first release took them, in each round of one trial. Each needs kernels of its own, so
    the devices that compile take only a few."""
    shutil.copyfile(STORED / "nested.wu", tmp_path / "job.wu")
    with tarfile.open(STORED / "nested-checkpoints.tar.xz") as stored:
        for name in stored.getnames() if "cpu" in device else ["19-1-1-1.ckpt"]:
            (tmp_path / "job.npz.ckpt").write_bytes(stored.extractfile(name).read())
            assert resume(tmp_path, *device) == (STORED / "nested.npz").read_bytes(), name


@pytest.mark.parametrize("number", [1, 2, 3])
def test_format_2_resumes_inside_calls(number, tmp_path):
    """So calls are written out, and their variables named, as they were when these were stored."""
    stored = STORED.with_name("format2")
    shutil.copyfile(stored / "calls.wu", tmp_path / "job.wu")
    shutil.copyfile(stored / f"calls-{number}.ckpt", tmp_path / "job.npz.ckpt")
    assert resume(tmp_path, *CPU) == (stored / "calls.npz").read_bytes()


BATCHED = """
seed 3
param rounds = 20
shared = uniform(2, 3)
trials 5 from 10 as t
  same = shared * 2
  output first = uniform(1, 2)
  x = uniform(2, 3)
  repeat rounds as i
    x = x / 2 + same + uniform(1, 1)
    output history = sum(x)
  end
end"""
LOOP = 8  # the number of the statement `repeat`


def write_by_hand(folder, arrays, **place):
    """A checkpoint of BATCHED as the manual describes it, with trials 1 to 3 after 7 rounds."""
    facts = json.loads(lockstep("check", write_workunit(folder, BATCHED), "--json").stdout)
    manifest = {key: facts[key] for key in ("digest", "params", "seed", "trials")}
    manifest["checkpoint"] = {"statement": LOOP + 1, "rounds": [1, 7], "lanes": 3, "draws": 9,
                              "fraction_done": 0.4, **place}
    with open(folder / "job.npz.ckpt", "wb") as file:
        np.savez(file, **arrays)
    with zipfile.ZipFile(folder / "job.npz.ckpt", "a") as members:
        members.writestr("lockstep.json", json.dumps({"format": 2, **manifest}))


@pytest.fixture(scope="module")
def state():
    text = "lockstep 1\n" + BATCHED.removesuffix("end")
    seen = evaluate(text + "output x = x\noutput same = same\nend", {"rounds": 7})
    whole = evaluate(text + "end")
    return {"variable.shared": seen["same"][0] / 2,
            "variable.same": seen["same"][0],
            "variable.x": seen["x"][1:4],
            "output.first": whole["first"][0].ravel(),
            "output.history": whole["history"][0],
            "in_flight.first": whole["first"][1:4, 0],
            "in_flight.history": seen["history"][1:4]}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("straight")
    lockstep("run", write_workunit(folder, BATCHED), "-o", folder / "job.npz", *CPU)
    return (folder / "job.npz").read_bytes()


def test_format_2_resumes_on_every_device(tmp_path, state, straight, device):
    write_by_hand(tmp_path, state)
    assert resume(tmp_path, *device) == straight


@pytest.mark.parametrize("options", [[], ["--no-fusion"]])
@pytest.mark.parametrize("with_lanes", [[], ["variable.shared", "variable.same"]])
def test_a_variable_that_no_trial_changes_may_be_stored_either_way(
        tmp_path, state, straight, options, with_lanes):
    write_by_hand(tmp_path, state | {name: np.stack([state[name]] * 3) for name in with_lanes})
    assert resume(tmp_path, *CPU, *options) == straight


@pytest.mark.parametrize("lanes", [0, 2, 5, -1, 2 ** 62, None])
def test_lanes_that_do_not_fit_are_not_resumed(tmp_path, state, lanes):
    write_by_hand(tmp_path, state, lanes=lanes)
    done = lockstep("run", tmp_path / "job.wu", "-o", tmp_path / "job.npz", *CPU)
    assert "starting over" in done.stderr


def test_a_long_trial_checkpoints_on_the_way_and_within_the_foretold_size(tmp_path, device):
    body = """trials 600
      x = uniform(1, 3)
      output start = x
      repeat 1000000000000
        x = x / 2 + uniform(1, 3)
      end
      output last = x
    end"""
    workunit = write_workunit(tmp_path, body)
    checkpoint = tmp_path / "r.npz.ckpt"
    with launched(workunit, "-o", tmp_path / "r.npz", *device,
                  "--checkpoint-seconds", 0.02) as process:
        wait_for_file(process, tmp_path / "r.npz.ckpt.prev")
        process.terminate()
        process.wait(timeout=60)
    place = place_of(checkpoint)
    assert place["rounds"][0] == 0 < place["rounds"][1] == place["draws"] - 1
    starts = evaluate(f"lockstep 1\ntrials {place['lanes']}\noutput x = uniform(1, 3)\nend")["x"]
    with np.load(checkpoint) as saved:
        assert saved["variable.x"].shape == (place["lanes"], 1, 3)
        assert np.array_equal(saved["in_flight.start"], starts[:, 0])
    foretold = json.loads(lockstep("check", workunit, "--json").stdout)["checkpoint_bytes"]
    assert checkpoint.stat().st_size <= foretold


def test_a_checkpoint_waits_for_the_end_of_a_short_batch(tmp_path):
    body = """W = uniform(100, 100, f32) / 50
    trials 10000000
      X = uniform(100, 100, f32)
      repeat 20
        X = X @ W + 1
      end
      output total = sum(X)
    end"""
    checkpoint = tmp_path / "r.npz.ckpt"
    lanes = []
    with launched(write_workunit(tmp_path, body), "-o", tmp_path / "r.npz", *CPU, "--queue-ms", 0,
                  "--no-fusion", "--checkpoint-seconds", 0.2) as process:
        # Few boundaries lie between two batches. A busy machine makes some checkpoints too late.
        while lanes[-3:] != [0, 0, 0]:
            assert len(lanes) < 100, lanes
            wait_for_checkpoints(process, checkpoint, 1)
            with contextlib.suppress(FileNotFoundError):  # the next one may be taking its place
                lanes.append(place_of(checkpoint)["lanes"])
            assert process.poll() is None
