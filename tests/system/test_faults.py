"""Each allocation, thread and file operation of a small run fails in turn.

The run must then give the right file, or a clear message, the right exit code and no result. A
second run, with no fault, must give the right file from whatever the first has left behind.
"""
import gzip
import itertools
import json
import os
import re
import resource
import signal

import numpy as np
import pytest

from support import BUILD, CPU, VALIDATOR, call, lockstep, write_workunit

WORKUNIT = """
param n = 3
A = load("a.csv", i32) + load("b.mtx.gz", i32) + load("c.npy") * i32([1, 2, 3])
trials 2 as t
  X = A @ A + i32(t)
  output total = sum(X) * n
end"""
MATRIX_MARKET = b"%%MatrixMarket matrix coordinate integer general\n3 3 1\n2 2 7\n"
NO_MEMORY = "memory|cannot start a thread"
CHECKPOINTS = {"job.npz.ckpt", "job.npz.ckpt.prev"}
EVERY_STATEMENT = ["--checkpoint-seconds", "0", "--queue-ms", "0"]

preloading = pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ,
                                reason="a sanitizer must be the first library loaded")


def is_json(text):
    try:
        return bool(json.loads(text))
    except ValueError:
        return False


def each_fault(attempt, log, kind, style="once", stride=1):
    """Runs with a fault at the first call, the second, and so on. Gives each run's ending."""
    for at in itertools.count(1, stride):
        done = attempt({"LD_PRELOAD": str(BUILD / "tests" / "inject.so"), "FAULT_KIND": kind,
                        "FAULT_STYLE": style, "FAULT_AT": str(at), "FAULT_LOG": str(log)})
        failed = re.search(r"(\w+)!", log.read_text())
        if not failed:
            assert done.returncode == 0 and at > 1, done.stderr
            return
        done.fault = f"call {at} ({failed[1]})"
        yield done


class Job:
    def __init__(self, folder):
        (folder / "a.csv").write_text("x,y,z\n1,2,3\n4,5,6\n7,8,9\n")
        (folder / "b.mtx.gz").write_bytes(gzip.compress(MATRIX_MARKET))
        np.save(folder / "c.npy", np.eye(3, dtype=np.int32))
        self.workunit, self.log = write_workunit(folder, WORKUNIT), folder / "calls.txt"
        self.out = folder / "out"
        self.out.mkdir()
        self.result = self.out / "job.npz"
        self.run(code=0)
        self.resumed_from = []
        self.right = self.result.read_bytes()

    def run(self, *options, code=None, **more):
        return lockstep("run", self.workunit, "-o", self.result, *CPU, "--nthreads", "2", *options,
                        code=code, timeout=60, **more)

    def leave(self, files):
        for path in self.out.iterdir():
            path.unlink()
        for name, data in files.items():
            (self.out / name).write_bytes(data)

    def left(self):
        return {path.name: path.read_bytes() for path in self.out.iterdir()}

    def each_fault(self, kind, style, *options, files=None, stride=1):
        def attempt(env):
            self.leave(files or {})
            return self.run(*options, env=env)
        return each_fault(attempt, self.log, kind, style, stride)

    def complaint(self, done, code, words):
        """What is wrong with the way that a run has ended, or None."""
        left = self.left()
        if left.get("job.npz", self.right) != self.right:
            return "a wrong result"
        if done.returncode == 0:
            if "job.npz" not in left:
                return "success without a result"
            if "--json" in done.args and not is_json(done.stdout):
                return "a damaged report"
        elif done.returncode != code or not re.search(words, done.stderr):
            return f"exit {done.returncode}: {done.stderr.splitlines()[-1:]}"
        if code != -signal.SIGKILL and left.keys() - {"job.npz", *CHECKPOINTS}:
            return f"litter: {sorted(left)}"
        if left.keys() - {"job.npz"} and left not in self.resumed_from:
            self.resumed_from.append(left)
            again = self.run()
            if again.returncode != 0 or self.left() != {"job.npz": self.right}:
                return f"the next run left {sorted(self.left())}: {again.stderr.splitlines()[-1:]}"
        return None

    def judge(self, endings, code, words):
        complaints, codes = [], set()
        for done in endings:
            codes.add(done.returncode)
            if complaint := self.complaint(done, code, words):
                complaints.append(f"{done.fault}: {complaint}")
        if complaints:
            pytest.fail("\n".join([f"{len(complaints)} bad endings", *complaints[:40]]), False)
        assert code in codes

    def checkpoint(self):
        """The files that a run leaves when it is killed with variables saved and work to do."""
        for _ in self.each_fault("file", "kill", *EVERY_STATEMENT, stride=3):
            if b"variable" in self.left().get("job.npz.ckpt", b""):
                return {"job.npz.ckpt": self.left()["job.npz.ckpt"]}
        pytest.fail("no checkpoint held a variable")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@preloading
@pytest.mark.parametrize("style, stride", [("once", 1), ("onward", 7)])
def test_each_allocation_fails(job, style, stride):
    endings = job.each_fault("memory", style, "--json", *EVERY_STATEMENT, stride=stride)
    job.judge(endings, 3, NO_MEMORY)


@preloading
def test_each_allocation_of_a_resumed_run_fails_and_the_checkpoint_survives(job):
    files = job.checkpoint()

    def endings():
        for done in job.each_fault("memory", "once", files=files):
            assert job.left().keys() & {"job.npz", "job.npz.ckpt"}, done.fault
            yield done
    job.judge(endings(), 3, NO_MEMORY)


@preloading
def test_each_thread_fails_to_start(job):
    job.judge(job.each_fault("thread", "once"), 3, "cannot start a thread")


@preloading
@pytest.mark.parametrize("style", ["once", "onward"])
def test_each_write_sync_and_rename_fails(job, style):
    job.judge(job.each_fault("file", style, *EVERY_STATEMENT), 1, r"job\.npz.*No space left")


@preloading
def test_the_process_dies_at_each_write_sync_and_rename(job):
    job.judge(job.each_fault("file", "kill", *EVERY_STATEMENT), -signal.SIGKILL, "")


def test_the_disk_fills_within_a_write_and_an_older_result_survives(job):
    for size in range(0, len(job.right), 37):
        job.leave({"job.npz": b"an older result"})
        done = job.run("--force", code=1, restore_signals=False,  # SIGXFSZ stays ignored
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        assert re.search(r"job\.npz.*File too large", done.stderr)
        assert job.left() == {"job.npz": b"an older result"}


@preloading
def test_the_validator_never_blames_a_result_for_its_own_lack_of_memory(job):
    def attempt(env):
        return call(VALIDATOR, "check", job.workunit, job.result, "--shape-only", code=None,
                    env=env)

    assert [(done.fault, done.returncode, done.stdout + done.stderr)
            for done in each_fault(attempt, job.log, "memory")
            if done.returncode not in (0, 3)] == []
