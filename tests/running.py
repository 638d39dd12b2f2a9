"""A `lockstep run` in the background, to be stopped or killed."""
import contextlib
import json
import os
import signal
import subprocess
import time
import zipfile
from pathlib import Path

from support import LOCKSTEP


def heed_ctrl_c():
    """For a child, in case the tests themselves were started in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def launched(*arguments, **options):
    process = subprocess.Popen([str(word) for word in (LOCKSTEP, "run", *arguments)], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_work(process):
    """Gives the log so far, once the device holds the job."""
    log = ""
    for line in process.stderr:
        log += line
        if "sync mode" in line:
            return log
    raise AssertionError(f"the run ended before its work:\n{log}")


def wait_for_file(process, path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert process.poll() is None and time.monotonic() < deadline, f"no {path.name}"
        time.sleep(0.005)


def wait_for_checkpoints(process, path, count):
    """Until so many new ones have been seen, or the run has ended."""
    def stamp():
        with contextlib.suppress(FileNotFoundError):
            return path.stat().st_mtime_ns

    seen = {None, stamp()}
    goal = len(seen) + count
    while len(seen) < goal and process.poll() is None:
        seen.add(stamp())
        time.sleep(0.0005)


def place_of(checkpoint):
    """Where in its job a checkpoint stands."""
    with zipfile.ZipFile(checkpoint) as members:
        return json.loads(members.read("lockstep.json"))["checkpoint"]


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu_time(process, seconds):
    """Until the process has worked for so much longer. Gives its CPU time so far."""
    goal = cpu_seconds(process) + seconds
    while (used := cpu_seconds(process)) < goal:
        assert process.poll() is None, "the run has ended"
        time.sleep(0.005)
    return used
