"""A BOINC task in a slot of its own: in the API's standalone mode, or with the test as client."""
import json
import mmap
import os
import re
import subprocess
import time

from support import BUILD, LOCKSTEP, call, lockstep, write_workunit

DIST = BUILD / "dist"

# The shared memory of BOINC's API is a row of channels: a byte that says "full", then the text.
CHANNEL_BYTES = 1024
CHANNELS = 8
CONTROL, STATUS = 0, 5 * CHANNEL_BYTES


def wait_until(condition, explain, pause=0.02, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(pause)
    return value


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
    rounds = 20
    while True:
        workunit = write_workunit(folder, chain(size, rounds))
        report = json.loads(lockstep("run", workunit, "-o", folder / "job.npz", "--json",
                                     "--nthreads", 1, *options).stdout)
        took = report["seconds" if gpu else "cpu_seconds"]["compute"]
        if took >= seconds:
            return workunit, (folder / "job.npz").read_bytes()
        aim = seconds * 1.25 if took > seconds / 20 else seconds / 10
        rounds = int(rounds * aim / max(took, 1e-3)) + 1


def write_init_data(slot, **fields):
    lines = "".join(f"<{name}>{value}</{name}>\n" for name, value in fields.items())
    (slot / "init_data.xml").write_text(f"<app_init_data>\n{lines}</app_init_data>\n")


def run_standalone(slot, *options, code=0, **more):
    """Runs the task with no client, and gives what this run added to stderr.txt."""
    (slot / "stderr.txt").unlink(missing_ok=True)
    (slot / "boinc_temporary_exit").unlink(missing_ok=True)
    done = call(LOCKSTEP, *options, cwd=slot, code=None, **more)
    stderr = (slot / "stderr.txt").read_text()
    assert done.returncode == code, stderr
    return stderr


class Episode:
    """One process of a task, whose client is the test. A context manager."""

    def __init__(self, slot, *options, **init_data):
        self.slot = slot
        write_init_data(slot, **{"shm_key": -1, "client_pid": os.getpid(), "fraction_done_end": 1,
                                 "checkpoint_period": 600, "ncpus": 1, **init_data})
        (slot / "stderr.txt").write_text("")
        with open(slot / "boinc_mmap_file", "w+b") as file:
            file.truncate(CHANNELS * CHANNEL_BYTES)
            self.memory = mmap.mmap(file.fileno(), 0)
        self.process = subprocess.Popen([LOCKSTEP, *map(str, options)], cwd=slot)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.memory.close()

    def stderr(self):
        return (self.slot / "stderr.txt").read_text()

    def wait_until(self, condition):
        def met():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, self.stderr()
            return value
        return wait_until(met, self.stderr)

    def wait_until_computing(self):
        self.wait_until(lambda: "computing from" in self.stderr())

    def send(self, order):
        self.wait_until(lambda: not self.memory[CONTROL])
        text = f"<{order}/>\0".encode()
        self.memory[CONTROL + 1:CONTROL + 1 + len(text)] = text
        self.memory[CONTROL] = 1

    def status(self):
        """The numbers in the task's next message."""
        self.wait_until(lambda: self.memory[STATUS])
        text = self.memory[STATUS + 1:STATUS + CHANNEL_BYTES].partition(b"\0")[0].decode()
        self.memory[STATUS] = 0
        return {name: float(value) for name, value in re.findall(r"<(\w+)>([^<]+)</", text)}

    def wait_for_exit(self):
        assert self.process.wait(120) == 0, self.stderr()

    def quit(self):
        """Gives the seconds that the task took to obey."""
        start = time.monotonic()
        self.send("quit")
        self.wait_for_exit()
        return time.monotonic() - start
