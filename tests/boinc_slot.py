"""A BOINC task in a slot of its own: in the API's standalone mode, or with the test as client."""
import hashlib
import json
import mmap
import os
import re
import subprocess
import time

from running import cpu_seconds
from support import BUILD, LOCKSTEP, lockstep, write_workunit

DIST = BUILD / "dist"
STAND_IN = BUILD / "stand_in"  # only beside the Windows program
NVIDIA_NAMES = "NVIDIA|GeForce|Quadro|Tesla"

# The shared memory of BOINC's API is a row of channels: a byte that says "full", then the text.
CHANNEL_BYTES = 1024
CHANNELS = 8
CONTROL, STATUS = 0, 5 * CHANNEL_BYTES


def checked_manifest():
    """The manifest of the dist, which must list its files as they are."""
    manifest = json.loads((DIST / "manifest.json").read_text())
    assert manifest["sha256"] == {path.name: hashlib.sha256(path.read_bytes()).hexdigest()
                                  for path in DIST.iterdir() if path.name != "manifest.json"}
    return manifest


def stand_in(*words, cwd):
    """Starts tests/ports/stand_in_windows.c, and notes its number among Windows' processes."""
    process = subprocess.Popen([STAND_IN, *words], cwd=cwd, text=True, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    process.windows_pid = int(process.stdout.readline())
    return process


def wait_until(condition, hopeless, explain, pause=0.02):
    deadline = time.monotonic() + 90
    while True:
        last_look = hopeless() or time.monotonic() > deadline
        if condition():
            return
        assert not last_look, explain()
        time.sleep(pause)


def chain(size, rounds):
    """Every round counts in the result, so that one lost or repeated would show."""
    return f"""seed 7
        A = normal({size}, {size}, f32) / sqrt({size})
        X = normal({size}, {size}, f32)
        repeat {rounds}
          X = sinpi(X @ A)
        end
        output corner = X[0:16, 0:16]
        output total = sum(X)"""


def lasting_job(folder, seconds, options, size, gpu=False):
    """A workunit that keeps a GPU or one core busy that long, and its result from `run`."""
    rounds = 1000 if gpu else 50
    while True:
        workunit = write_workunit(folder, chain(size, rounds))
        report = json.loads(lockstep("run", workunit, "-o", folder / "job.npz", "--json",
                                     "--force", "--nthreads", 1, *options).stdout)
        took = report["seconds"]["compute"]
        if not gpu:
            took = min(took, report["cpu_seconds"]["compute"])  # others may have shared the core
        if took >= seconds:
            return workunit, (folder / "job.npz").read_bytes()
        aim = seconds * 1.25 if took > seconds / 20 else seconds / 10
        rounds = int(rounds * aim / max(took, 1e-3)) + 1


def write_init_data(slot, **fields):
    lines = "".join(f"<{name}>{value}</{name}>\n" for name, value in fields.items())
    (slot / "init_data.xml").write_text(f"<app_init_data>\n{lines}</app_init_data>\n")


class Standalone:
    """One process of a task that has no client. A context manager."""

    def __init__(self, slot, *options, env=None):
        self.slot = slot
        (slot / "stderr.txt").write_text("")
        self.process = subprocess.Popen([LOCKSTEP, *map(str, options)], cwd=slot,
                                        env={**os.environ, **(env or {})})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def stderr(self):
        return (self.slot / "stderr.txt").read_text()

    def wait_until(self, condition):
        wait_until(condition, lambda: self.process.poll() is not None, self.stderr)

    def wait_until_computing(self):
        self.wait_until(lambda: "computing from" in self.stderr())

    def starting_percent(self):
        """To three decimals."""
        return float(re.search(r"computing from ([\d.]+)%", self.stderr())[1])

    def wait_until_finished(self, code=0):
        """Does not sit out the 2 s for which the API then sleeps."""
        self.wait_until(lambda: f"called boinc_finish({code})" in self.stderr())

    def wait_for_exit(self, code=0):
        assert self.process.wait(90) == code, self.stderr()


def run_standalone(slot, *options, code=0, env=None):
    """Runs a task until it is finished, and gives its stderr."""
    with Standalone(slot, *options, env=env) as task:
        task.wait_until_finished(code)
        return task.stderr()


def run_until_postponed(slot, *options, env=None):
    """Gives the delay and the reason."""
    with Standalone(slot, *options, env=env) as task:
        task.wait_for_exit()
    delay, reason = (slot / "boinc_temporary_exit").read_text().splitlines()
    return int(delay), reason


class Episode(Standalone):
    """One process of a task whose client is the test."""

    def __init__(self, slot, *options, env=None, **init_data):
        (slot / "boinc_mmap_file").unlink(missing_ok=True)
        with open(slot / "boinc_mmap_file", "w+b") as file:
            file.truncate(CHANNELS * CHANNEL_BYTES)
            self.memory = mmap.mmap(file.fileno(), 0)
        client = {"shm_key": -1, "client_pid": os.getpid()}
        self.stand_in = None
        if STAND_IN.exists():
            name = f"boinc_{time.time_ns()}"
            self.stand_in = stand_in("share", "boinc_mmap_file", f"shm_{name}", cwd=slot)
            client = {"comm_obj_name": name, "client_pid": self.stand_in.windows_pid}
        write_init_data(slot, **{**client, "fraction_done_end": 1, "checkpoint_period": 600,
                                 "ncpus": 1, **init_data})
        super().__init__(slot, *options, env=env)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        if self.stand_in:
            self.stand_in.__exit__(*exception)

    def send(self, order):
        self.wait_until(lambda: not self.memory[CONTROL])
        text = f"<{order}/>\0".encode()
        self.memory[CONTROL + 1:CONTROL + 1 + len(text)] = text
        self.memory[CONTROL] = 1

    def is_idle(self):
        """Whether the task uses under a tenth of a core in the next half second."""
        before = cpu_seconds(self.process)
        time.sleep(0.5)
        return cpu_seconds(self.process) - before < 0.05

    def forget_status(self):
        self.memory[STATUS] = 0

    def status(self):
        """The numbers in the task's next message."""
        self.wait_until(lambda: self.memory[STATUS])
        text = self.memory[STATUS + 1:STATUS + CHANNEL_BYTES].partition(b"\0")[0].decode()
        self.forget_status()
        return {name: float(value) for name, value in re.findall(r"<(\w+)>([^<]+)</", text)}

    def wait_for_progress(self):
        """Until the task reports more than it began with, which it does once a second."""
        self.wait_until_computing()
        start = self.starting_percent()
        rounding = 0.001 if start else 0  # of the log's figure and of the message's together
        self.wait_until(lambda: 100 * self.status().get("fraction_done", 0) > start + rounding)

    def quit(self):
        self.send("quit")
        self.wait_for_exit()
