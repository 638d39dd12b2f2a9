"""A `lockstep run` in the background, to be stopped or killed."""
import contextlib
import signal
import subprocess
import time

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
