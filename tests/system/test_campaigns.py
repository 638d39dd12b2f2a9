"""More trials later, results joined, and workers that share a folder: all give one file."""
import contextlib
import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from running import launched, wait_for_checkpoints, wait_for_file, wait_for_work
from support import (CPU, LOCKSTEP, ONE_CORE, VALIDATOR, call, contents, device_options,
                     listed_devices, load_outputs, lockstep, write_workunit)

JOB = """param samples = 12
param rounds = 3
seed 4
output shared = uniform(1, 2)
trials samples by 2 as t
  x = uniform(1, 500)
  repeat rounds
    x = sinpi(x + 0.1)
  end
  output each = sum(x)
  output mean average = x[:, :2]
  output top 1 best = t by max(x)
end"""
SLOW = ["--set", "rounds=200000"]


@pytest.fixture
def job(tmp_path):
    return write_workunit(tmp_path, JOB)


def run(job, name, *options, code=0):
    return lockstep("run", job, "-o", job.with_name(name), *CPU, *options, code=code)


def result_of(job, name, *options):
    run(job, name, *options)
    return job.with_name(name).read_bytes()


@pytest.fixture(scope="module")
def slow_result(tmp_path_factory):
    return result_of(write_workunit(tmp_path_factory.mktemp("slow"), JOB), "whole.npz", *SLOW)


def test_a_range_keeps_the_digest_and_may_pass_the_written_trials(job):
    plain, ranged = (json.loads(lockstep("check", job, "--json", *options).stdout)
                     for options in ([], ["--trial-range", "10:1e2"]))
    assert ranged["digest"] == plain["digest"] and ranged["trials"] == {"first": 10, "count": 90}
    run(job, "all.npz"), run(job, "later.npz", "--trial-range", "10:16")
    assert np.array_equal(load_outputs(job.with_name("later.npz"))["each"][:2],
                          load_outputs(job.with_name("all.npz"))["each"][10:])
    call(VALIDATOR, "check", job, job.with_name("later.npz"), *CPU, "--trial-range", "10:16")
    assert "the range is 10:16 there and 0:12 here" in \
        call(VALIDATOR, "check", job, job.with_name("later.npz"), *CPU, code=1).stdout


@pytest.mark.parametrize("text", ["5", "4:4", "6:4", "-2:4", ":4", "0:", "0:2.5", "1:3", "0:1e19"])
def test_a_bad_range_is_refused(text, job):
    assert lockstep("check", job, f"--trial-range={text}", code=2).stderr


def test_results_join_in_any_order(job, tmp_path):
    whole = result_of(job, "whole.npz")
    for name, trials in {"a": "0:2", "b": "2:8", "c": "8:12", "d": "6:10"}.items():
        run(job, f"{name}.npz", "--trial-range", trials)
    run(job, "e.npz", "--trial-range", "2:8", "--set", "rounds=4")

    def merge(names, *options, code=0):
        return lockstep("merge", *(f"{name}.npz" for name in names), "-o", "out.npz", "--force",
                        *options, cwd=tmp_path, code=code).stderr
    merge("cab")
    assert (tmp_path / "out.npz").read_bytes() == whole
    assert "missing trials 2 to 7" in merge("ac", code=2)
    assert "trial 6 is in both" in merge("abd", code=2)
    assert "the param rounds is 4 there and 3 here" in merge("ae", code=2)
    assert "left out the trials 2 to 11" in merge("ca", "--partial", "--quiet")
    assert (tmp_path / "out.npz").read_bytes() == (tmp_path / "a.npz").read_bytes()
    lockstep("merge", "a.npz", "b.npz", "-o", "a.npz", "--force", cwd=tmp_path, code=2)


def test_a_partial_merge_of_a_folder(job, tmp_path):
    parts, out = tmp_path / "parts", tmp_path / "out.npz"
    lockstep("split", job, "--parts", 4, "--trial-range", "4:20", "-o", parts)
    lockstep("run", parts, *CPU)
    (parts / "job-3.npz").unlink()
    assert "--partial" in lockstep("merge", parts, "-o", out, code=2).stderr
    report = json.loads(lockstep("merge", parts, "-o", out, "--partial", "--json").stdout)
    assert (report["merged"], report["count"], report["missing"][0]["first"]) == (True, 8, 12)
    assert out.read_bytes() == result_of(job, "front.npz", "--trial-range", "4:12")
    lockstep("merge", parts, "-o", parts / "job-4.npz", "--partial", "--force", code=2)
    (parts / "job-1.npz").unlink()
    assert "nothing was merged" in lockstep("merge", parts, "-o", out, "--partial", code=2).stderr


def test_extend_computes_only_what_is_lacking(job, tmp_path):
    whole = result_of(job, "whole.npz", "--trial-range", "0:20")
    run(job, "r.npz", "--trial-range", "4:8", "--extend")
    run(job, "r.npz", "--extend")
    done = json.loads(run(job, "r.npz", "--extend", "--trial-range", "6:20", "--json").stdout)
    lacking = json.loads(lockstep("check", job, "--json", "--trial-range", "12:20").stdout)
    assert done["flops"] == lacking["flops"]
    assert "already" in run(job, "r.npz", "--extend").stderr
    assert contents(tmp_path) == {"job.wu": job.read_bytes(), "whole.npz": whole, "r.npz": whole}


@pytest.mark.parametrize("options, cause", [
    (["--set", "samples=24"], "give --trial-range 0:24"),
    (["--set", "rounds=5"], "the param rounds is 3 there and 5 here"),
    (["--trial-range", "14:16"], "give --trial-range 0:16")])
def test_extend_refuses_and_leaves_the_result(options, cause, job, tmp_path):
    run(job, "r.npz")
    before = contents(tmp_path)
    assert cause in run(job, "r.npz", "--extend", *options, code=2).stderr
    assert contents(tmp_path) == before


def test_a_killed_extension_leaves_the_old_result_and_resumes(job, slow_result, tmp_path):
    old = result_of(job, "r.npz", *SLOW, "--trial-range", "0:2")
    with launched(job, "-o", tmp_path / "r.npz", *ONE_CORE, *SLOW, "--extend",
                  "--checkpoint-seconds", 0.02) as process:
        wait_for_checkpoints(process, tmp_path / "r.npz.ckpt", 2)
    assert (tmp_path / "r.npz").read_bytes() == old
    assert json.loads(run(job, "r.npz", *SLOW, "--extend", "--json").stdout)["resumed"]
    assert (tmp_path / "r.npz").read_bytes() == slow_result


@pytest.mark.parametrize("edit, options, cause", [
    (("", ""), ["--set", "rounds=9"], "the param rounds is 200000 there and 9 here"),
    (("seed 4", "seed 5"), [], "the seed is 4 there and 5 here"),
    (("", ""), ["--trial-range", "0:4"], "the range is 0:12 there and 0:4 here"),
    (("0.1", "0.2"), [], "a statement or an input")])
def test_another_jobs_checkpoint_is_told_apart(edit, options, cause, job, tmp_path):
    with launched(job, "-o", tmp_path / "r.npz", *ONE_CORE, *SLOW) as process:
        wait_for_work(process)
        process.terminate()
        process.wait()
    write_workunit(tmp_path, JOB.replace(*edit))
    assert cause in run(job, "r.npz", *SLOW, *options, code=2).stderr


def test_sigusr1_checkpoints_and_goes_on(job, tmp_path):
    with launched(job, "-o", tmp_path / "r.npz", *CPU, "--set", "rounds=1e9") as process:
        wait_for_work(process)
        for name in "r.npz.ckpt", "r.npz.ckpt.prev":
            process.send_signal(signal.SIGUSR1)
            wait_for_file(process, tmp_path / name)


def test_workers_take_each_part_once_and_take_over_from_the_dead(job, slow_result, tmp_path):
    parts = tmp_path / "parts"
    lockstep("split", job, *SLOW, "--parts", 6, "-o", parts)
    command = [parts, *ONE_CORE, "--checkpoint-seconds", 0.01, "--json"]
    with contextlib.ExitStack() as stack:
        doomed = stack.enter_context(launched(*command))
        wait_for_file(doomed, parts / "job-1.npz.ckpt")
        doomed.send_signal(signal.SIGSTOP)
        others = [stack.enter_context(launched(*command)) for _ in range(2)]
        for number in range(2, 7):
            wait_for_file(others[0], parts / f"job-{number}.npz")
        doomed.kill()
        reports, logs = zip(*(worker.communicate() for worker in others))
    assert [worker.returncode for worker in others] == [0, 0], logs
    assert sum(json.loads(report)["computed_parts"] for report in reports) == 6
    assert "resum" in "".join(logs) and not list(parts.glob("*.npz.*"))
    assert json.loads(lockstep("run", *command).stdout) == {"finished": True, "computed_parts": 0}
    lockstep("merge", parts, "-o", tmp_path / "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == slow_result


def test_a_worker_stops_with_a_checkpoint(job, tmp_path):
    lockstep("split", job, "--set", "rounds=1e9", "--parts", 2, "-o", tmp_path / "parts")
    for devices in [], ["--device", "all"]:
        with launched(tmp_path / "parts", *CPU, *devices, "--restart") as process:
            wait_for_work(process)
            process.terminate()
            assert process.wait(timeout=30) == 128 + signal.SIGTERM
        assert [path.name for path in (tmp_path / "parts").glob("*.npz*")] == ["job-1.npz.ckpt"]


def test_device_all_uses_every_device(job, tmp_path):
    """Where there is no GPU, PoCL stands in for two cards."""
    device_options("opencl-cpu") or pytest.skip("no opencl-cpu device here")
    options, env = ["--set", "rounds=50000"], {"POCL_DEVICES": "pthread pthread"}
    usable = [each for each in listed_devices(**env)
              if each["backend"] == "opencl" and not each["unusable"]]
    cards = [each for each in usable if each["gpu"]] or usable
    assert len(usable) >= 2
    log = lockstep("run", job, "-o", tmp_path / "r.npz", "--backend", "opencl", "--device", "all",
                   *options, env=env).stderr
    assert [each for each in usable if f"using opencl device {each['index']}:" in log] == cards
    assert (tmp_path / "r.npz").read_bytes() == result_of(job, "whole.npz", *options)
    assert sorted(os.listdir(tmp_path)) == ["job.wu", "r.npz", "whole.npz"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_split_does_not_count_and_can_be_run_again(exists, job, tmp_path):
    parts = tmp_path / "parts"
    command = ["split", job, "--trial-range", "0:8000", "--parts", 4000, "-o", parts]
    if exists:
        parts.mkdir()
        (parts / "notes.txt").write_text("mine")
    first = parts / "job-0001.wu" if exists else tmp_path / "parts.splitting/job-0001.wu"
    with subprocess.Popen([LOCKSTEP, *map(str, command)], stdout=subprocess.DEVNULL) as process:
        while not first.exists() and process.poll() is None:
            time.sleep(0.0005)
        process.kill()
    if len(list(parts.glob("*.wu"))) < 4000 or (parts / "parts.splitting").exists():
        assert parts.exists() == exists
        assert "has not ended" in lockstep("run", parts, code=2).stderr or not exists
        lockstep(*command)
    assert len(os.listdir(parts)) == 4001 + exists
    assert sorted(os.listdir(tmp_path)) == ["job.wu", "parts"]


def test_a_long_list_of_missing_parts_is_cut(tmp_path):
    job = write_workunit(tmp_path, "trials 130 as t\noutput y = t\nend")
    lockstep("split", job, "-o", tmp_path / "parts", "--parts", 130)
    merge = ["merge", tmp_path / "parts", "-o", tmp_path / "all.npz"]
    said = lockstep(*merge, code=2).stderr
    assert said.count("missing trials") == 100 and "and 30 more" in said
    assert len(json.loads(lockstep(*merge, "--json", code=2).stdout)["missing"]) == 130
