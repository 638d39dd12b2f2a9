"""The command line, and `run`, `check`, `show` and `devices`."""
import io
import json
import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest

from running import launched, wait_for_work
from support import CPU, EXAMPLES, LOCKSTEP, load_outputs, lockstep, peak_memory, write_workunit

SMALL = """
param n = 3
output big = 9007199254740993
output plain = row_index(4, n) * 10 + col_index(4, n)
output odd = [0.1, 0.0, -1.0, 1.0] / [3.0, 0.0, 0.0, 1e300]
output wide = uniform(40, 50, f32)
trials 4 as t
  output level = f64(t * t)
  repeat 2
    output cube = uniform(2, n)
  end
end
"""


@pytest.fixture
def workunit(tmp_path):
    return write_workunit(tmp_path, SMALL)


@pytest.fixture
def result(workunit):
    lockstep("run", workunit, *CPU, cwd=workunit.parent)
    return workunit.with_suffix(".npz")


def run_json(workunit, *options, **checks):
    done = lockstep("run", workunit, "--json", *CPU, *options, cwd=workunit.parent, **checks)
    return json.loads(done.stdout), done.stderr


def test_help_and_version():
    assert re.fullmatch(r"lockstep \d+\.\d+\.\d+ \(format 1\)\n", lockstep("--version").stdout)
    assert "Commands:" in lockstep(code=2).stderr
    for command in ["run", "check", "show", "devices"]:
        assert f"\n  {command} " in lockstep("--help").stdout
        text = lockstep(command, "--help").stdout
        assert f"Examples:\n  lockstep {command}" in text
        assert text == lockstep("help", command).stdout


@pytest.mark.parametrize("words, message", [
    ("rnu job.wu", "unknown command 'rnu'; the commands are"),
    ("--backend cpu run job.wu", "expected a command before --backend"),
    ("run", "run needs FILE.wu"),
    ("run job.wu other.wu", "unexpected argument 'other.wu'"),
    ("run job.wu --fast", "unknown option --fast"),
    ("run job.wu -x", "unknown option -x"),
    ("run job.wu --back cpu", "did you mean --backend?"),
    ("run job.wu --back=cpu", "did you mean --backend?"),
    ("run job.wu --backend", "--backend needs a value"),
    ("run job.wu --json=1", "--json takes no value"),
    ("run job.wu --backend metal", "auto, cuda, opencl or cpu"),
    ("run job.wu --sync fast", "blocking, spin, yield and driver"),
    ("run job.wu --nthreads 0", "--nthreads takes a whole number from 1"),
    ("run job.wu --device 1.5", "--device takes a whole number"),
    ("run job.wu --device -1", "--device takes a whole number"),
    ("run job.wu --queue-ms 2,5", "--queue-ms takes a number"),
    ("run job.wu --kernel-ms 0", "--kernel-ms takes a number"),
    ("run job.wu --checkpoint-seconds nan", "--checkpoint-seconds takes a number"),
    ("run job.wu --output=", "-o takes a path"),
    ("run job.wu -o -", "cannot go to stdout"),
    ("run job.wu --backend cpu --pin 1023", "cannot pin to CPU 1023"),
    ("run absent.wu", "absent.wu: No such file"),
    ("check job.wu --sync spin", "unknown option --sync"),
    ("show absent.npz", "No such file"),
    ("show job.wu", "not an .npz"),
    ("show job.npz -o x.csv", "-o goes with --csv"),
])
def test_bad_usage_is_named_and_writes_nothing(workunit, words, message):
    done = lockstep(*words.split(), code=2, cwd=workunit.parent)
    assert message in done.stderr and not done.stdout
    assert list(workunit.parent.iterdir()) == [workunit]


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_error_in_the_workunit_opens_with_its_place(tmp_path, command):
    write_workunit(tmp_path, "output x = y + 1")
    assert lockstep(command, "job.wu", code=2, cwd=tmp_path).stderr.startswith("job.wu:2:12: ")


def test_run_prints_the_catalan_numbers(tmp_path):
    done = lockstep("run", EXAMPLES / "wigner.wu", "--set", "n=512", *CPU, cwd=tmp_path)
    assert [round(float(mean)) for mean in re.findall(r"([\d.]+) \+/-", done.stdout)] == [
        1, 2, 5, 14]
    assert "using cpu device 0" in done.stderr and "\r" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["wigner.npz"]


def test_run_reports_each_phase(workunit):
    report, _ = run_json(workunit)
    assert (report["backend"], report["resumed"], report["finished"]) == ("cpu", False, True)
    assert report["device"] and report["launches"] > 0
    assert report["flops"] == json.loads(lockstep("check", workunit, "--json").stdout)["flops"]
    seconds = report["seconds"]
    for phase in ["context", "build", "allocate", "upload", "compute", "download", "write"]:
        assert 0 <= seconds[phase] <= seconds["total"]
    assert 0 < report["cpu_seconds"]["compute"] <= report["cpu_seconds"]["total"]


def test_quiet_says_nothing(workunit):
    done = lockstep("run", workunit, "-q", *CPU, cwd=workunit.parent)
    assert done.stdout + done.stderr == "" and workunit.with_suffix(".npz").exists()


@pytest.mark.parametrize("options, env, mode, source", [
    ([], {}, "blocking", "default"),
    ([], {"SWAN_SYNC": "1"}, "spin", "SWAN_SYNC"),
    ([], {"SWAN_SYNC": "0", "LOCKSTEP_SYNC": ""}, "blocking", "SWAN_SYNC"),
    ([], {"SWAN_SYNC": "1", "LOCKSTEP_SYNC": "yield"}, "yield", "LOCKSTEP_SYNC"),
    (["--sync", "driver"], {"LOCKSTEP_SYNC": "nonsense"}, "driver", "--sync"),
])
def test_the_sync_mode_and_its_source_are_told(workunit, options, env, mode, source):
    report, log = run_json(workunit, *options, env=env)
    assert (report["sync"], report["sync_source"]) == (mode, source)
    assert re.search(f"sync mode {mode} .*{source}", log)


def test_an_unknown_mode_in_the_environment_is_named(workunit):
    variable = "LOCKSTEP_SYNC"
    message = lockstep("run", workunit, env={variable: "2"}, code=2, cwd=workunit.parent).stderr
    assert variable in message and "blocking, spin, yield and driver" in message


@pytest.mark.parametrize("options, message", [
    (["--device", 7], "no device 7"), (["--variant", "magic"], "no kernel variant 'magic'")])
def test_an_absent_device_or_variant_exits_3(workunit, options, message):
    assert message in lockstep("run", workunit, *CPU, *options, code=3, cwd=workunit.parent).stderr
    assert list(workunit.parent.iterdir()) == [workunit]


@pytest.mark.parametrize("output, message", [
    ("absent/r.npz", "No such file"), ("folder", "a folder"), ("absent/", "No such file"),
    ("pipe", "not a regular file"), ("job.wu/r.npz", "Not a directory"),
    ("r" * 248, "too long")])
def test_an_unwritable_result_is_found_before_the_work(workunit, output, message):
    (workunit.parent / "folder").mkdir()
    os.mkfifo(workunit.parent / "pipe")
    log = lockstep("run", workunit, "-o", output, *CPU, code=1, cwd=workunit.parent).stderr
    assert f"cannot write {output}" in log and message in log and "using" not in log
    assert len(list(workunit.parent.iterdir())) == 3


@pytest.mark.parametrize("name, output", [
    ("job.wu", "job.wu"), ("job.wu", "./a.csv"), ("job.wu", "link"), ("r.ckpt", "r"),
    ("r.part", "r"), ("r.ckpt.prev", "r"), ("r.ckpt.part", "r")])
def test_the_workunit_and_its_inputs_are_never_overwritten(tmp_path, name, output):
    (tmp_path / "a.csv").write_text("1,2\n")
    (tmp_path / "link").symlink_to("a.csv")
    write_workunit(tmp_path, 'output a = load("a.csv")', name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = lockstep("run", name, "-o", output, "--restart", *CPU, code=2, cwd=tmp_path)
    assert "would overwrite" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_result_is_written_through_a_link(workunit, result):
    link = workunit.parent / "link"
    link.symlink_to("elsewhere")
    lockstep("run", workunit, "-o", link, *CPU)
    assert link.is_symlink() and link.read_bytes() == result.read_bytes()


def test_a_path_that_is_not_utf_8_still_gives_json(workunit):
    assert run_json(workunit, "-o", os.fsdecode(b"caf\xe9"))[0]["result"] == "caf?"


def test_a_terminal_gets_a_progress_bar_with_the_time_left(tmp_path):
    body = "X = ones(50, 50)\nrepeat 100000000\nX = X @ X / 50\nend\noutput x = sum(X)"
    screen, terminal = pty.openpty()
    with subprocess.Popen([LOCKSTEP, "run", write_workunit(tmp_path, body), *CPU], cwd=tmp_path,
                          stderr=terminal) as process:
        os.close(terminal)
        try:
            seen = b""
            while not re.search(rb"\r +\d+\.\d% \[[#.]+\] \d.* left", seen):
                seen += os.read(screen, 4096)
        finally:
            process.terminate()
    os.close(screen)
    assert process.returncode == 128 + signal.SIGTERM


def test_a_signal_ends_a_run_that_is_still_reading(tmp_path):
    os.mkfifo(tmp_path / "job.wu")
    with launched("job.wu", *CPU, cwd=tmp_path) as process, open(tmp_path / "job.wu", "w"):
        process.terminate()
        assert process.wait(timeout=60) == 128 + signal.SIGTERM


def test_pin_holds_the_waiting_thread_alone(tmp_path):
    body = "X = ones(9, 9)\nrepeat 1000000000000\nX = X @ X / 9\nend\noutput x = sum(X)"
    allowed = os.sched_getaffinity(0)
    with launched(write_workunit(tmp_path, body), *CPU, "--pin", max(allowed),
                  cwd=tmp_path) as process:
        wait_for_work(process)
        threads = [int(name) for name in os.listdir(f"/proc/{process.pid}/task")]
        assert os.sched_getaffinity(process.pid) == {max(allowed)}
        assert all(os.sched_getaffinity(other) == allowed
                   for other in threads if other != process.pid)


@pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ, reason="a sanitizer adds memory")
def test_the_cpu_stays_within_the_memory_foretold(tmp_path):
    body = "A = randint(4000, 4000, 0, 9, i32)\nB = A + A.T\noutput c = B + B.T"
    workunit = write_workunit(tmp_path, body)
    foretold = json.loads(lockstep("check", workunit, "--json").stdout)
    peak = peak_memory("run", workunit, *CPU, "--checkpoint-seconds", 0, cwd=tmp_path)
    assert foretold["memory_bytes"] / 2 < peak <= foretold["memory_bytes"]
    assert (tmp_path / "job.npz").stat().st_size <= foretold["result_bytes"]


@pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ, reason="a sanitizer adds memory")
def test_a_tall_product_needs_little_more_than_its_data(tmp_path):
    workunit = write_workunit(tmp_path, "A = randint(16000000, 9, 0, 3, i32)\noutput C = A.T @ A")
    foretold = json.loads(lockstep("check", workunit, "--json").stdout)
    assert max(foretold["memory_bytes"], foretold["device_memory_bytes"]) < 2.5 * 2 ** 30
    assert peak_memory("run", workunit, *CPU, cwd=tmp_path) <= foretold["memory_bytes"]
    moments = load_outputs(tmp_path / "job.npz")["C"] / 16000000
    assert np.allclose(moments, 1 + np.eye(9) * 2 / 3, atol=0.005)


def test_check_foretells_the_outputs_and_the_cost(tmp_path):
    body = "param n = 2\ntrials 5 from 3\noutput p = ones(n, 300, f32) @ ones(300, 70, f32)\nend"
    workunit = write_workunit(tmp_path, body)
    report = json.loads(lockstep("check", workunit, "--set", "n=100", "--json").stdout)
    assert report["outputs"] == [
        {"name": "p", "type": "f32", "shape": [5, 100, 70], "per_trial": True}]
    assert report["flops"] == pytest.approx(5 * 2 * 100 * 300 * 70, rel=0.03)
    assert report["trials"] == {"first": 3, "count": 5} and report["params"] == {"n": 100}
    assert "p: f32 (5, 2, 70)" in lockstep("check", workunit).stdout
    assert list(tmp_path.iterdir()) == [workunit]


def test_show_averages_over_trials_and_nothing_else(result):
    text = lockstep("show", result).stdout
    assert "big: i64 = 9007199254740993\n" in text
    assert "plain: i64 (4, 3)\n   0   1   2\n  10  11  12\n" in text
    assert "over 4 trials\n  3.5 +/- 2.0\n" in text
    assert re.search(r"0\.03333333 +nan +-inf +1e-300", text)
    assert "..." in text and len(text.splitlines()) < 40
    assert "..." not in lockstep("show", result, "--all").stdout


def test_show_as_json(result):
    arrays = load_outputs(result)
    shown = {output["name"]: output
             for output in json.loads(lockstep("show", result, "--json").stdout)["outputs"]}
    assert shown["big"]["values"] == 9007199254740993
    assert shown["odd"]["values"] == [[0.1 / 3, None, None, 1 / 1e300]]
    assert "values" not in shown["wide"] and "mean" not in shown["plain"]
    assert np.allclose(shown["cube"]["mean"], arrays["cube"].mean(axis=0))
    assert np.allclose(shown["cube"]["standard_error"], arrays["cube"].std(axis=0, ddof=1) / 2)


def test_csv_keeps_every_bit(result):
    for name, array in load_outputs(result).items():
        text = lockstep("show", result, "--csv", name).stdout
        back = np.loadtxt(io.StringIO(text), delimiter=",", dtype=array.dtype, ndmin=2)
        assert back.shape[1] == (array.shape[-1] if array.ndim > 1 else 1)
        assert back.tobytes() == array.tobytes()


def test_csv_to_a_file_spares_the_result(result):
    table = result.with_suffix(".csv")
    lockstep("show", result, "--csv", "level", "-o", table)
    assert table.read_text() == "0\n1\n4\n9\n"
    assert "overwrite" in lockstep("show", result, "--csv", "level", "-o", result, code=2).stderr
    assert "it has big, plain" in lockstep("show", result, "--csv", "x", code=2).stderr


def test_a_failed_write_to_stdout_is_an_error(result):
    with open("/dev/full", "w") as full:
        done = subprocess.run([LOCKSTEP, "show", result, "--csv", "wide"], stdout=full,
                              stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write the standard output" in done.stderr


def test_devices_accounts_for_every_back_end():
    no_opencl = {"OCL_ICD_VENDORS": "/nonexistent", "OCL_ICD_FILENAMES": ""}
    report = json.loads(lockstep("devices", "--json", env=no_opencl).stdout)
    assert {device["backend"] for device in report["devices"]} | set(report["absent"]) == {
        "cuda", "opencl", "cpu"}
    cpu = report["devices"][-1]
    assert (cpu["backend"], cpu["self_test"], cpu["gpu"]) == ("cpu", "passed", False)
    assert cpu["types"] == ["f32", "f64", "i32", "i64"] and cpu["variants"]["f32"]
    text = lockstep("devices", "--no-self-test", env=no_opencl).stdout
    assert f"cpu 0: {cpu['name']}" in text and "self-test: skipped" in text
    assert all(reason in text for reason in report["absent"].values())
