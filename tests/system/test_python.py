"""The Python package, over the built program. tests/python/ has what needs more packages."""
import os
import pickle
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import lockstep
import support
from running import place_of
from support import CPU, LOCKSTEP, ROOT, VALIDATOR, call, write_workunit

pytestmark = pytest.mark.filterwarnings("error")
DRAWS = "lockstep 1\nparam k = 1.0\ntrials 6\noutput y = k * normal(1, 2)\nend"


@pytest.fixture(autouse=True)
def own_program(monkeypatch, tmp_path, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("LOCKSTEP_PROGRAM", str(LOCKSTEP))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(scratch.iterdir())


def run(*arguments, **options):
    return lockstep.run(*arguments, backend="cpu", **options)


def loaded(value, form='load("x")'):
    return run(f"lockstep 1\noutput y = {form}", {"x": value})["y"]


def test_a_text_gives_the_file_that_the_command_does(tmp_path):
    X = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.save("x.npy", X)
    path = write_workunit(tmp_path, 'param k = 1\noutput y = k * load("x.npy")')
    support.lockstep("run", path, "--set", "k=2", *CPU)
    os.remove("x.npy")
    result = run(path.read_text(), inputs={"x.npy": X}, params={"k": np.int8(2)}, output="-a.npz")
    assert Path("-a.npz").read_bytes() == Path("job.npz").read_bytes()
    assert result["y"].dtype == np.float32 and np.array_equal(result["y"], 2 * X)
    assert result == lockstep.load("job.npz") == pickle.loads(pickle.dumps(result))
    assert (result.params, result.trials, result.report["backend"]) == ({"k": 2}, None, "cpu")
    assert result.digest == lockstep.check(path, {"x.npy": X}, {"k": 2})["digest"]


def test_an_unnamed_result_leaves_nothing(tmp_path):
    result = run(DRAWS, params={"k": 0.1 + 0.2}, kernel_ms=5, no_fusion=True, pin=None)
    assert result.path is None and not list(tmp_path.iterdir())
    assert result.params["k"] == 0.1 + 0.2 and result != run(DRAWS)
    with pytest.raises(KeyError, match="there are: y"):
        result["z"]


@pytest.mark.parametrize("value", [
    np.arange(12.0).reshape(3, 4)[::-1, ::2], np.asfortranarray([[1, 2], [3, 4]]), [1.5, 2], 7,
    np.array([True, False]), np.ma.array([1.0, 2]), np.array([1, 2], ">i2")], ids=repr)
def test_arrays(value):
    assert np.array_equal(loaded(value), np.atleast_2d(value))


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_matrices(kind):
    dense = np.array([[0, 2.0, 0], [1, 0, 3]])
    matrix = scipy.sparse.coo_matrix(dense).asformat(kind)
    assert np.array_equal(loaded(matrix, 'load_sparse("x") @ identity(3)'), dense)


def test_paths_mappings_and_results(tmp_path):
    Path("a=b é.csv").write_text("1,2\n")
    assert loaded(tmp_path / "a=b é.csv").tolist() == loaded("a=b é.csv").tolist() == [[1, 2]]
    assert loaded({"file": [3]}, 'load("x", "file")') == 3
    first = run("lockstep 1\noutput a = normal(2, 2)")
    assert np.array_equal(loaded(first, 'load("x", "a")'), first["a"])


def test_other_inputs_are_beside_a_file_and_for_a_text_here(tmp_path):
    (tmp_path / "sub").mkdir()
    Path("t.csv").write_text("1\n")
    Path("sub/t.csv").write_text("2\n")
    path = write_workunit(tmp_path / "sub", 'output y = load("t.csv")')
    assert (run(path.read_text())["y"], run(path)["y"], run("sub/job.wu")["y"]) == (1, 2, 2)
    assert run(path.read_text(), input_folder="sub")["y"] == 2
    assert run(path, {"t.csv": 3})["y"] == 3


def test_the_validator_takes_inputs_too(tmp_path):
    np.save("other.npy", [4.0])
    path = write_workunit(tmp_path, 'output y = load("x.npy")')
    run(path, {"x.npy": "other.npy"}, output="y.npz")
    call(VALIDATOR, "check", path, "y.npz", "--input", "x.npy=other.npy", *CPU)


@pytest.mark.parametrize("value, message", [
    (np.ma.masked_equal([1, 2], 2), "masked"), ([1j], "real numbers"), (None, "real numbers"),
    (["a"], "real numbers")])
def test_what_is_no_matrix(value, message):
    with pytest.raises(TypeError, match=message):
        loaded(value)


def test_a_misspelt_input_does_not_fall_back_on_a_file():
    Path("x.csv").write_text("1\n")
    with pytest.raises(lockstep.Error, match='does not load "X.csv"; it loads "x.csv"'):
        run('lockstep 1\noutput y = load("x.csv")', {"X.csv": [2]})


def test_a_mistake_shows_its_line():
    with pytest.raises(lockstep.WorkunitError) as caught:
        run("lockstep 1\nA = ones(2, 3)\noutput y = A @ A")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column, error.exit_code) == (3, 14, 2)
    assert str(error).startswith("workunit.wu:3:14: ") and "output y = A @ A" in str(error)


@pytest.mark.parametrize("options, kind, message", [
    ({"bakend": "cpu"}, lockstep.Error, "^unknown option --bakend=cpu$"),
    ({"params": {"j": 1}}, lockstep.Error, "no param 'j'"),
    ({"params": {"k": [1]}}, TypeError, "the param k"),
    ({"device": 99}, lockstep.DeviceError, "99"),
    ({"trial_range": range(0, 6, 2)}, ValueError, "step"),
    ({"extend": True}, TypeError, "output=PATH"),
    ({"help": True}, TypeError, "command line")])
def test_bad_options(options, kind, message):
    with pytest.raises(kind, match=message):
        run(DRAWS, **options)


def test_a_crash_is_an_exception(tmp_path, monkeypatch):
    (tmp_path / "crash").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "crash").chmod(0o755)
    monkeypatch.setenv("LOCKSTEP_PROGRAM", str(tmp_path / "crash"))
    with pytest.raises(lockstep.Error, match="signal 9"):
        run(DRAWS)


def test_notices_are_warnings_at_the_line_of_the_call():
    Path("t.csv").write_text("a,b\n1,2\n")
    with pytest.warns(lockstep.Notice, match="skipped 1 line") as caught:
        loaded("t.csv")
    assert [warning.filename for warning in caught] == [__file__]
    assert run('lockstep 1\noutput y = load("t.csv")', quiet=True)["y"].shape == (1, 2)


def test_a_sweep_into_one_file_keeps_every_result(tmp_path):
    first = run(DRAWS, output="y.npz")
    with pytest.warns(lockstep.Notice, match="kept it as"):
        run(DRAWS, params={"k": 2}, output="y.npz")
    assert lockstep.load(f"y.{first.digest[:8]}.npz") == first


def test_all_ways_give_one_result():
    whole = run(DRAWS, output="whole.npz")
    halves = [run(DRAWS, trial_range=(4, 6)), run(DRAWS, trial_range=range(4), output="a.npz")]
    assert lockstep.merge(halves, output="b.npz") == lockstep.merge([halves[0], "a.npz"]) == whole
    assert run(DRAWS, output="a.npz", extend=True) == whole
    assert len(lockstep.split(DRAWS, output="parts", parts=3)["parts"]) == 3
    with pytest.raises(lockstep.Error, match="missing trials 0 to 1"):
        lockstep.merge("parts")
    assert run("parts") == lockstep.merge(Path("parts")) == run(DRAWS, device="all") == whole
    assert Path("b.npz").read_bytes() == Path("whole.npz").read_bytes()


def test_a_result_without_trials_can_be_saved_later():
    text = "lockstep 1\noutput b = 1\noutput a = normal(2, 2)"
    lockstep.merge(run(text), output="later.npz")
    assert Path("later.npz").read_bytes() == run(text, output="now.npz").path.read_bytes()


def test_parts_carry_their_arrays():
    text = 'lockstep 1\nX = load("x.npy")\ntrials 4\noutput y = X * load_each("e")\nend'
    inputs = {"x.npy": np.eye(2), "e": np.arange(4.0)}
    lockstep.split(text, inputs, output="parts", parts=2)
    assert run("parts") == run(text, inputs)


def test_check_debug_and_devices():
    assert "kernel" in lockstep.check(DRAWS, explain=True)["explain"]
    finding = lockstep.debug(DRAWS.replace("k * ", "log(-k * ones(1, 2)) * "), trial=3)
    assert finding and finding.text.startswith("workunit.wu:4:12: log(")
    assert "trial 3" in repr(finding)
    clean = lockstep.debug("lockstep 1\na = ones(1, 1)\nb = a\noutput y = b", watch=["a", "b"])
    assert not clean and "b: f64" in clean.text
    assert "cpu" in [device["backend"] for device in lockstep.devices(no_self_test=True)]


def test_estimates_and_the_table():
    result = run("lockstep 1\noutput c = 3\ntrials 40 by 10\nx = sum(normal(1, 1))\noutput x = x\n"
                 "output mean m = x\noutput sum s = x\noutput max g = x\noutput top 2 b = x\nend")
    x, blocks = result["x"], result["x"].reshape(4, 10)
    assert result.estimate("x") == pytest.approx((x.mean(), x.std(ddof=1) / 40 ** 0.5))
    assert result.estimate("m") == pytest.approx((x.mean(), blocks.mean(axis=1).std(ddof=1) / 2))
    assert result.estimate("s") == pytest.approx((x.sum(), blocks.sum(axis=1).std(ddof=1) * 2))
    assert result.estimate("g").value == x.max() and np.isnan(result.estimate("c").error)
    result.report["device"] = "<b>"
    for table in repr(result), result._repr_html_():
        assert f"{x.mean():.6g} +/- " in table and "trials 0 to 39" in table
    assert "&lt;b&gt;" in result._repr_html_()


def test_load_refuses_what_is_no_whole_result():
    whole = run(DRAWS, output="y.npz")
    np.savez("plain.npz", y=whole["y"])
    Path("cut.npz").write_bytes(whole.path.read_bytes()[:-40])
    first_value = whole["y"].tobytes()[:8]
    Path("flipped.npz").write_bytes(whole.path.read_bytes().replace(first_value, bytes(8)))
    for name in "plain.npz", "cut.npz", "flipped.npz":
        with pytest.raises(lockstep.Error, match="not a whole result"):
            lockstep.load(name)
    with pytest.raises(lockstep.Error, match="is a checkpoint"):
        lockstep.load(ROOT / "tests/stored/format1/late.ckpt")
    assert lockstep.load(ROOT / "tests/stored/format1/job.npz").trials


ENDLESS = """
import lockstep
lockstep.run("lockstep 1\\nx = load('x')\\nrepeat 10 ** 11\\nx = cospi(x)\\nend\\noutput x = x"
             .replace("'", '"'), {"x": [0.3]}, output="long.npz", backend="cpu")
"""


def until_the_bar_shows():
    """A Python at a terminal, with a job under way."""
    ours, theirs = pty.openpty()
    python = subprocess.Popen([sys.executable, "-c", ENDLESS], stderr=theirs,
                              start_new_session=True, env={**os.environ, "TMPDIR": "."},
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    os.close(theirs)
    seen = b""
    while b"% [...." not in seen:
        seen += os.read(ours, 4096)
    return python, ours


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_the_job_stops_with_python_and_resumes(ending):
    saved = [0]
    for _ in range(2):
        python, terminal = until_the_bar_shows()
        os.killpg(python.pid, ending)
        assert python.wait(60) == -ending
        os.close(terminal)
        deadline = time.monotonic() + 60
        while ending == signal.SIGKILL and Path("long.npz.part").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert not Path("long.npz.part").exists()
        saved.append(place_of("long.npz.ckpt")["rounds"][0])
    assert saved[0] < saved[1] < saved[2] and Path("long.npz.ckpt.prev").exists()
