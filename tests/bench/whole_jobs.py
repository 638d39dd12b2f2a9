"""Times the ensembles in jobs/ beside their JAX twins, in trials a second.

Neither side's start-up or compilation counts. JAX runs at the best of two batch sizes and two
random generators, and is left out if this Python lacks it. The exit code is 1 if Lockstep failed,
or if the two sides' mean answers differ.
"""
import argparse
import importlib.util
import itertools
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

JOBS = Path(__file__).resolve().parent / "jobs"
MOST_TRIALS = 2**27


@dataclass
class Timing:
    rate: float
    answers: np.ndarray  # one for each trial


def first_backend(lockstep):
    listing = json.loads(subprocess.check_output([lockstep, "devices", "--json", "--no-self-test"]))
    return next((device["backend"] for device in listing["devices"]
                 if device["gpu"] and not device["unusable"]), "cpu")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("names", nargs="*", help="of the jobs to run; all by default")
    option("--lockstep", type=os.path.abspath, default="build/lockstep", help="the program to time")
    option("--backend", choices=["cuda", "opencl", "cpu"],
           help="by default the first GPU's, else `cpu`, which takes each job's smaller sizes")
    option("--seconds", type=float, default=1, help="about the length of each timing (1)")
    option("--no-jax", action="store_true", help="time Lockstep alone")
    options = parser.parse_intermixed_args()
    options.backend = options.backend or first_backend(options.lockstep)
    return options


def read_params(job, backend):
    """`samples` is the number of trials that JAX holds at once."""
    text = job.read_text()
    pairs = re.findall(r"^param (\w+) = (\d+)$", text, re.M)
    if backend == "cpu":
        pairs += re.findall(r"(\w+)=(\d+)", re.search(r"^# On a CPU:(.*)", text, re.M)[1])
    return {name: int(value) for name, value in pairs}


def run_lockstep(options, job, params):
    """The seconds of computing, and the answers."""
    settings = [f"--set={name}={value}" for name, value in params.items()]
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.npz"
        done = subprocess.run([options.lockstep, "run", job, "--backend", options.backend, "--json",
                               "--quiet", "-o", result, *settings], stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(f"{job.stem}: lockstep ended with exit code {done.returncode}")
        with np.load(result) as arrays:
            return json.loads(done.stdout)["seconds"]["compute"], arrays["answer"]


def time_lockstep(options, job, params):
    """A GPU takes as long over one trial as over thousands, so the count grows at least twofold."""
    samples = 1
    while True:
        seconds, answers = run_lockstep(options, job, params | {"samples": samples})
        if seconds >= 0.6 * options.seconds or samples == MOST_TRIALS:
            return Timing(samples / seconds, answers)
        growth = min(max(2, options.seconds / seconds), 4096)
        samples = min(MOST_TRIALS, math.ceil(samples * growth))


def time_batches(run, keys, seconds):
    answers = np.asarray(run(keys))  # compiles
    start = time.perf_counter()
    for count in itertools.count(1):
        run(keys).block_until_ready()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return Timing(count * len(keys) / elapsed, answers)


def time_jax(options, job, params):
    """The best rate, with the answers of the larger batch."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Lockstep needs the card too
    if options.backend == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    from jobs import twins

    if options.backend != "cpu" and jax.default_backend() == "cpu":
        sys.exit("this JAX has no GPU; give --backend cpu or --no-jax")
    sizes = {name: value for name, value in params.items() if name != "samples"}
    run = jax.jit(jax.vmap(getattr(twins, job.stem)(**sizes)))
    timings = [time_batches(run, jax.random.split(jax.random.key(0, impl=generator), batch),
                            options.seconds / 3)
               for batch in (params["samples"], math.ceil(params["samples"] / 16))
               for generator in ("threefry2x32", "unsafe_rbg")]
    return Timing(max(timing.rate for timing in timings), timings[0].answers)


def means_agree(a, b):
    """Within five standard errors, and 2% for data that each side draws once for all its trials."""
    error = np.concatenate([a, b]).std() * math.sqrt(1 / a.size + 1 / b.size)
    return abs(a.mean() - b.mean()) <= 5 * error + 0.02 * abs(b.mean())


def main():
    options = parse_options()
    if not options.no_jax and not importlib.util.find_spec("jax"):
        print(f"JAX is left out, as {sys.executable} cannot import it")
        options.no_jax = True
    jobs = [JOBS / f"{name}.wu" for name in options.names] or sorted(JOBS.glob("*.wu"))
    if unknown := [job.stem for job in jobs if not job.exists()]:
        sys.exit(f"no job {unknown[0]} in {JOBS}")
    print(f"trials/s, {options.backend:6}{'Lockstep':>10}{'JAX':>10}{'ratio':>8}  mean answers")
    ratios, all_agree = [], True
    for job in jobs:
        params = read_params(job, options.backend)
        ours = time_lockstep(options, job, params)
        columns = f"{'-':>10}{'-':>8}  {ours.answers.mean():.4g}"
        if not options.no_jax:
            theirs = time_jax(options, job, params)
            ratios.append(ours.rate / theirs.rate)
            agree = means_agree(ours.answers, theirs.answers)
            all_agree &= agree
            columns = (f"{theirs.rate:10.4g}{ratios[-1]:8.3g}  {ours.answers.mean():.4g}, "
                       f"{theirs.answers.mean():.4g}{'' if agree else '  DIFFERENT'}")
        print(f"{job.stem:16}{ours.rate:10.4g}{columns}", flush=True)
    if ratios:
        print(f"geometric mean {geometric_mean(ratios):.3g}, least {min(ratios):.3g}")
    return not all_agree


if __name__ == "__main__":
    sys.exit(main())
