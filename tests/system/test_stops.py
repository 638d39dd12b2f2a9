"""A signal ends a job soon, whatever it is in the middle of."""
import json
import signal

import numpy as np
import pytest

from running import launched, place_of, wait_for_cpu_time, wait_for_work
from support import ONE_CORE, run_workunit, write_workunit


def stop_after(process, work):
    """Signals after so many seconds of CPU time. Gives the report, the log, and the CPU time that
    the run took after the signal, which a busy machine does not stretch as it does the clock's."""
    wait_for_work(process)
    used = wait_for_cpu_time(process, work)
    process.terminate()
    output, log = process.communicate(timeout=120)
    assert process.returncode == 128 + signal.SIGTERM
    report = json.loads(output)
    return report, log, report["cpu_seconds"]["total"] - used


SLOW_MAP = "X = " + " + ".join(f"{'exp(sinpi(' * 100}X * {k}{'))' * 100}" for k in range(2, 7))
JOBS = {
    "in place": f"X = uniform(4096, 4096)\nrepeat 1000\n{SLOW_MAP}\nend\noutput x = sum(X)",
    "one statement": f"X = uniform(4096, 4096)\nY = X[:9, :] @ X\n{SLOW_MAP}\noutput x = X @ Y.T",
    "a long trial": "trials 100000\nx = uniform(1, 1)\nrepeat 1000000000000\nx = sinpi(x)\nend\n"
                    "output y = x\nend",
}


@pytest.mark.parametrize("job", JOBS)
def test_a_stop_takes_little_work(tmp_path, job):
    with launched(write_workunit(tmp_path, JOBS[job]), "-o", tmp_path / "r.npz", *ONE_CORE,
                  "--json") as process:
        report, log, after_signal = stop_after(process, 0.5)
    assert after_signal < 2 and not report["finished"]
    assert (tmp_path / "r.npz.ckpt").exists()
    if job == "a long trial":
        assert report["saved_fraction"] > 0 and "done again" not in log


@pytest.mark.parametrize("statement", [SLOW_MAP, "X = sinpi(exp(sinpi(exp(X))))"],
                         ids=["many kernels", "one kernel in place"])
def test_a_stopped_map_keeps_the_rounds_that_are_done(tmp_path, statement):
    body = "param rounds = 1000000\nX = uniform(400, 400)\nrepeat rounds\n{}\nend\noutput x = X"
    workunit = write_workunit(tmp_path, body.format(statement))
    with launched(workunit, "-o", tmp_path / "r.npz", *ONE_CORE, "--json") as process:
        _, log, _ = stop_after(process, 0.5)
    assert "done again" not in log
    rounds, = place_of(tmp_path / "r.npz.ckpt")["rounds"]
    expected = (run_workunit(tmp_path, body.format(statement), "--set", f"rounds={rounds}")
                if rounds else run_workunit(tmp_path, "output x = uniform(400, 400)"))
    with np.load(tmp_path / "r.npz.ckpt") as saved:
        assert saved["variable.X"].tobytes() == expected["x"].tobytes()
    assert rounds > 0 or statement == SLOW_MAP  # whose first round may outlast the wait
