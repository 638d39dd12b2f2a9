"""The arrays of an .npz, and each trial's own data."""
import gzip
import json
import os
import resource
import signal

import numpy as np
import pytest

from agreement import Cases, noise
from running import launched, wait_for_checkpoints, wait_for_work
from support import CPU, ONE_CORE, VALIDATOR, call, lockstep, run_workunit, write_workunit

CUBE = np.arange(30).reshape(5, 2, 3) * 1.5


def refusal(folder, body, *options):
    return lockstep("check", write_workunit(folder, body), *options, code=2).stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_of_an_npz(save, tmp_path):
    four = np.asfortranarray(np.arange(48, dtype=">i2").reshape(2, 3, 4, 2))
    save(tmp_path / "a.npz", four=four, one=np.float32(2.5), line=[True, False])
    outputs = run_workunit(tmp_path, """param name = "line"
        output four = load("a.npz", "four")
        output one = load("a.npz", "one", f64)
        output line = load("a.npz", name)""")
    assert outputs["four"].dtype == np.int32 and (outputs["four"] == four.reshape(2, -1)).all()
    assert outputs["one"].tolist() == [[2.5]] and outputs["line"].tolist() == [[1, 0]]
    assert "is read as 2 x 24" in lockstep("check", tmp_path / "job.wu").stderr


def test_one_job_reads_the_result_of_another(tmp_path):
    first = run_workunit(tmp_path, "trials 4\noutput x = uniform(2, 3)\nend")["x"]
    (tmp_path / "job.npz").rename(tmp_path / "first.npz")
    outputs = run_workunit(tmp_path, 'output all = load("first.npz", "x")\ntrials 4\n'
                                     'output y = load_each("first.npz", "x")\nend')
    assert np.array_equal(outputs["y"], first)
    assert np.array_equal(outputs["all"], first.reshape(4, 6))


@pytest.mark.parametrize("body, cause", [
    ('x = load("a.npz")', 'as in load(file, "x")'),
    ('x = load("a.npz", "y")', 'it has "x", "none"'),
    ('x = load("a.npz", "none")', "empty"),
    ('x = load("a.npz", f32, "x")', "before the TYPE"),
    ('x = load("a.npz", "x", i32)', "1.5"),
    ('x = load("cube.npy", "x")', "only an .npz"),
    ('x = load("cube.npy", first=1)', "has no 'first='"),
    ('trials 6\nx = load_each("cube.npy")\nend', "none for trial 5"),
    ('def f()\nreturn load_each("cube.npy")\nend\ntrials 1 from 7\nx = f()\nend', "trial 7"),
    ('def f()\nreturn load_each("cube.npy")\nend\nx = f()', "inside 'trials'"),
    ('trials 2\nx = load_each("a.npz")\nend', "name one of its arrays"),
    ('trials 2\nx = load_each("cut.npy")\nend', "cut short"),
    ('trials 2\nx = load_each("cube.npy", i32)\nend', "1.5"),
    ('trials 2\nx = load_each("cube.npy", first=1)\nend', "go together"),
    ('trials 3\nx = [5, 6, 7][0, load_each("labels.npy")]\nend', "if it counts from 1"),
])
def test_refusal(body, cause, tmp_path):
    np.savez(tmp_path / "a.npz", x=CUBE, none=[])
    np.save(tmp_path / "cube.npy", CUBE)
    np.save(tmp_path / "labels.npy", [1, 2, 3])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cube.npy").read_bytes()[:-8])
    assert cause in refusal(tmp_path, body)


def digest(folder, load):
    workunit = write_workunit(folder, f"trials 2\noutput x = load_each({load})\nend")
    return json.loads(lockstep("check", workunit, "--json").stdout)["digest"]


def test_the_digest_follows_the_whole_array_and_not_its_file(tmp_path):
    table = CUBE[:, 0]
    for name, array in {"a": table, "f": np.asfortranarray(table.astype(">f8")),
                        "short": table[:4], "cube": table[:, None]}.items():
        np.save(tmp_path / name, array)
    np.savez_compressed(tmp_path / "a.npz", t=table)
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header="a b\nc", comments="")
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    same = ['"a.npy"', '"f.npy"', '"a.npz", "t"', '"a.csv", header=2', '"a.npy.gz"']
    assert len({digest(tmp_path, load) for load in same}) == 1
    assert len({digest(tmp_path, f'"{name}.npy"') for name in ("a", "short", "cube")}) == 3


def test_entries_reach_their_trials(device, tmp_path):
    cases = Cases()
    cases.inputs = {"cube.npy": np.asfortranarray(noise("f32", 300, 35).reshape(300, 5, 7)),
                    "rows.npy": noise("i64", 300, 5), "line.npy": noise("f64", 300, 1)[:, 0]}
    cases.add("def scale()", 'return load_each("line.npy", f32)', "end",
              "trials 270 from 30 by 30 as t", 'A = load_each("cube.npy")', "repeat 3",
              'A = A * scale() + f32(load_each("rows.npy")) @ load_each("cube.npy")', "end",
              "output each = A", "output max most = A", "end")
    cases.check(tmp_path, device)


def large_file(path, trials, width):
    """Mostly holes. Each entry starts with its number."""
    data = np.lib.format.open_memmap(path, "w+", np.float32, (trials, width))
    data[:, 0] = np.arange(trials)
    data.flush()


@pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ, reason="a sanitizer adds memory")
def test_a_file_may_be_larger_than_the_memory(tmp_path):
    large_file(tmp_path / "large.npy", 600, 2**18)
    workunit = write_workunit(tmp_path, 'trials 600\noutput x = sum(load_each("large.npy"))\nend')
    cap = 560 << 20
    lockstep("run", workunit, "-o", tmp_path / "job.npz", *CPU, "--nthreads", 1,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)))
    assert np.array_equal(np.load(tmp_path / "job.npz")["x"], np.arange(600))


SLOW = """trials 60
  x = f64(load_each("data.npy"))
  repeat 3000
    x = sinpi(x + f64(load_each("data.npy")) / 1000)
  end
  output total = sum(x)
end"""


@pytest.fixture
def slow(tmp_path):
    np.save(tmp_path / "data.npy", np.random.default_rng(1).integers(0, 256, (60, 3000), np.uint8))
    return write_workunit(tmp_path, SLOW)


def test_parts_carry_their_own_entries_alone(slow, tmp_path):
    lockstep("run", slow, "-o", tmp_path / "whole.npz", *CPU)
    parts = tmp_path / "parts"
    report = json.loads(lockstep("split", slow, "--parts", 3, "-o", parts, "--json").stdout)
    assert [part["inputs"] for part in report["parts"]] == [[f"data.{n}.npy"] for n in (1, 2, 3)]
    assert sum(path.stat().st_size for path in parts.iterdir()) < 60 * 3000 + 2500
    (tmp_path / "data.npy").unlink()
    lockstep("split", parts / "job-2.wu", "--parts", 2, "-o", tmp_path / "finer")
    lockstep("run", tmp_path / "finer", *CPU)
    lockstep("merge", tmp_path / "finer", "-o", parts / "job-2.npz")
    lockstep("run", parts, *CPU)
    call(VALIDATOR, "check", parts / "job-3.wu", parts / "job-3.npz", *CPU, "--trials", 2)
    lockstep("merge", parts, "-o", tmp_path / "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()
    assert "none for trial 19" in lockstep("check", parts / "job-2.wu", "--trial-range", "19:30",
                                           code=2).stderr
    (parts / "data.1.npy").replace(parts / "data.2.npy")
    assert "not the data" in lockstep("check", parts / "job-2.wu", code=2).stderr


def test_a_checkpoint_resumes_with_the_same_data_alone(slow, tmp_path):
    lockstep("run", slow, "-o", tmp_path / "whole.npz", *CPU)
    command, data = [slow, "-o", tmp_path / "job.npz", *ONE_CORE], tmp_path / "data.npy"
    with launched(*command, "--checkpoint-seconds", 0.05, "--queue-ms", 5) as process:
        wait_for_checkpoints(process, tmp_path / "job.npz.ckpt", 3)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    original = data.read_bytes()
    data.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
    assert "a statement or an input" in lockstep("run", *command, code=2).stderr
    data.write_bytes(original)
    assert json.loads(lockstep("run", *command, "--json").stdout)["resumed"]
    assert (tmp_path / "job.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()


def test_a_file_that_changes_under_the_job_ends_it(tmp_path):
    large_file(tmp_path / "data.npy", 60, 2**18)
    with launched(write_workunit(tmp_path, SLOW.replace("3000", "300")), "-o",
                  tmp_path / "job.npz", *ONE_CORE) as process:
        wait_for_work(process)
        np.load(tmp_path / "data.npy", "r+")[-1, 0] = 7
        assert process.wait() == 2 and "has changed" in process.stderr.read()
    assert not (tmp_path / "job.npz").exists()


def test_debug_gives_each_trial_its_entry(tmp_path):
    np.save(tmp_path / "x.npy", [1.0, np.nan, 2, -3, 4, 5])
    workunit = write_workunit(tmp_path,
                              'trials 6 by 3\noutput sum y = log(load_each("x.npy"))\nend')
    assert "trial 3" in lockstep("debug", workunit, code=1).stdout
    lockstep("debug", workunit, "--trial", 4)
