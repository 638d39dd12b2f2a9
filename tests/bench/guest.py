#!/usr/bin/python3
"""Measures how `lockstep run` behaves as a guest: how soon it quits, and what checkpoints cost.

    tests/bench/guest.py --backend cuda
"""
import argparse
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from running import launched, wait_for_work  # noqa: E402
from support import EXAMPLES, lockstep, write_workunit  # noqa: E402

BOINC_PERIOD = 60
MODES = ["blocking", "spin", "yield", "driver"]

# Nearly all the time goes to one long statement, with one matrix to save before it.
LONG_PRODUCTS = """
param n = 1
A = uniform(n, n, f32)
repeat 1000000
  A = A @ A @ A @ A / (n * n * n / 8)
end
output total = sum(A)
"""


def run_for(seconds, *arguments):
    """Gives the time from SIGTERM to the exit, and the size of the checkpoint."""
    with tempfile.TemporaryDirectory(dir=OPTIONS.folder) as folder:
        result = Path(folder) / "result.npz"
        with launched(*arguments, "-o", result, "--backend", OPTIONS.backend) as process:
            wait_for_work(process)
            time.sleep(seconds)
            asked = time.monotonic()
            process.terminate()
            _, log = process.communicate()
            latency = time.monotonic() - asked
        if process.returncode != 128 + signal.SIGTERM:
            sys.exit(f"exit code {process.returncode}:\n{log}")
        return latency, result.with_suffix(".npz.ckpt").stat().st_size


def measure_quitting():
    with tempfile.TemporaryDirectory() as folder:
        workunit = write_workunit(Path(folder), LONG_PRODUCTS)
        for n in OPTIONS.sizes:
            print(f"SIGTERM to exit, inside products of {n} x {n} f32:")
            for mode in MODES:
                latency, size = run_for(OPTIONS.wait, workunit, "--set", f"n={n}", "--sync", mode)
                print(f"  {mode:9} {latency:5.2f} s, leaving {size / 2**20:4.0f} MiB", flush=True)


def purify(rounds, period):
    with tempfile.TemporaryDirectory(dir=OPTIONS.folder) as folder:
        report = json.loads(lockstep(
            "run", EXAMPLES / "purification.wu", "-o", Path(folder) / "result.npz", "--json",
            "--backend", OPTIONS.backend, "--set", "L=64", "--set", "samples=1",
            "--set", f"rounds={rounds}", "--checkpoint-seconds", period).stdout)
    return report, report["seconds"]["compute"] + report["seconds"]["checkpoint"]


def measure_checkpoints():
    """The same work with and without frequent checkpoints; their cost is set against 60 s."""
    _, seconds = purify(1, 1e9)
    rounds = max(int(OPTIONS.seconds / 10 / seconds), 1)
    _, seconds = purify(rounds, 1e9)
    rounds = max(int(rounds * OPTIONS.seconds / seconds), 3)
    _, without = purify(rounds, 1e9)
    report, seconds = purify(rounds, OPTIONS.seconds / 10)
    count = report["checkpoints"]
    if not count:
        sys.exit("no checkpoint was finished; give more --seconds")
    print(f"Purification at n=4096, {rounds} rounds, on {report['device']}:\n"
          f"  {without:.2f} s without checkpoints, {seconds:.2f} s with {count}")
    for name, cost in [("holds the device up", report["seconds"]["checkpoint"] / count),
                       ("lengthens the run", (seconds - without) / count)]:
        print(f"  each {name} by {cost:.3f} s: {cost / BOINC_PERIOD:.2%} of {BOINC_PERIOD} s")


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--backend", default="auto")
parser.add_argument("--sizes", type=int, nargs="*", default=[4096, 16384], help="of the products")
parser.add_argument("--wait", type=float, default=0.5, help="seconds of work before the signal")
parser.add_argument("--seconds", type=float, default=6, help="of each purification run")
parser.add_argument("--folder", help="on the disk to measure; by default the temporary one")
OPTIONS = parser.parse_args()
measure_quitting()
measure_checkpoints()
