"""Running the built programs."""
import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("LOCKSTEP_BUILD", ROOT / "build"))
LOCKSTEP = BUILD / "lockstep"
VALIDATOR = BUILD / "lockstep-validator"
EXAMPLES = ROOT / "examples"
DEVICES = ["cpu", "opencl-cpu", "opencl-gpu", "cuda"]
CPU = ["--backend", "cpu"]
ONE_CORE = [*CPU, "--nthreads", 1]  # for a job that must last, however many cores there are

# Kinds of device whose tests fail where they would skip, so that a broken driver cannot pass.
REQUIRED = set(filter(None, os.environ.get("LOCKSTEP_REQUIRE", "").split(",")))


def call(program, *arguments, code=0, env=None, timeout=600, **options):
    """Runs a program and demands its exit code, unless `code` is None."""
    done = subprocess.run([str(word) for word in (program, *arguments)], capture_output=True,
                          text=True, errors="replace", timeout=timeout,
                          env={**os.environ, **(env or {})}, **options)
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


lockstep = functools.partial(call, LOCKSTEP)


def peak_memory(*arguments, **options):
    """Of a command, in bytes. A child's count starts at its parent's size, so a small one forks."""
    parent = ("import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]);"
              "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)")
    printed = call(sys.executable, "-S", "-c", parent, LOCKSTEP, *arguments, **options).stdout
    return 1024 * int(printed.split()[-1])


def write_workunit(folder, body, name="job.wu"):
    path = folder / name
    path.write_text(f"lockstep 1\n{body}\n")
    return path


def contents(folder):
    """The bytes of every file in and below a folder, by name."""
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def load_outputs(result):
    with np.load(result) as members:
        return {name: members[name] for name in members if name != "lockstep.json"}


def run_workunit(folder, body, *options):
    """The outputs of a workunit by name, from the CPU unless the options say otherwise."""
    lockstep("run", write_workunit(folder, body), "-o", folder / "job.npz", "--force", *CPU,
             *options)
    return load_outputs(folder / "job.npz")


@functools.cache
def listed_devices(**env):
    return json.loads(lockstep("devices", "--json", "--no-self-test", env=env).stdout)["devices"]


def skip_unless_required(kind, reason):
    """Ends a test of a kind of device that lacks something here."""
    if kind in REQUIRED:
        pytest.fail(f"{reason}, but LOCKSTEP_REQUIRE names {kind}", pytrace=False)
    pytest.skip(reason)


def find_device(kind):
    """The first listed device of a kind in DEVICES. None if it is absent and not required."""
    backend, _, hardware = kind.partition("-")
    found = next((device for device in listed_devices()
                  if device["backend"] == backend and not device["unusable"]
                  and (not hardware or device["gpu"] == (hardware == "gpu"))), None)
    if not found and kind in REQUIRED:
        skip_unless_required(kind, f"no {kind} device here")
    return found


def device_options(kind):
    device = find_device(kind)
    return device and ["--backend", device["backend"], "--device", str(device["index"])]


def present_devices():
    """The options for every kind of device that is here."""
    return [options for options in map(device_options, DEVICES) if options]
