"""Times examples on the CPU beside twins in plain NumPy and SciPy, and prints the ratio of times.

Each side has the best of three runs, without its start-up or the reading of files. A twin takes
the example's params, and gives the mean of its first output; its random numbers are its own.
"""
import argparse
import ast
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse

from table import EXAMPLES

random = np.random.default_rng(1)


def spacings(n, samples):
    means = []
    for _ in range(samples):
        G = random.standard_normal((n, n))
        gaps = np.diff(np.linalg.eigvalsh(G + G.T)[n // 4:-n // 4])
        ratios = np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1])
        means.append(ratios.mean())
        np.histogram(ratios, 10, (0, 1))
    return np.mean(means)


def bootstrap(n, resamples, samples):
    intervals = []
    for x in random.exponential(size=(samples, n)):
        medians = np.median(x[random.integers(0, n, (resamples, n))], axis=1)
        intervals.append(np.quantile(medians, [0.025, 0.975]))
    return np.mean(intervals)


def rank_test(n, samples):
    ranks = np.concatenate([np.arange(n) + 3.5, np.arange(n)]).argsort().argsort()
    shuffled = random.permuted(np.tile(ranks, (samples, 1)), axis=1)
    return np.mean(shuffled[:, :n].sum(axis=1) >= ranks[:n].sum())


def pendulum(steps, samples):
    start = 3 * random.random(samples)
    a, b = 1, np.cos(start / 2)
    for _ in range(8):
        a, b = (a + b) / 2, np.sqrt(a * b)
    h, angle, speed = 2 * np.pi / a / steps, start, np.zeros(samples)
    for _ in range(steps):
        a1, s1 = speed, -np.sin(angle)
        a2, s2 = speed + h / 2 * s1, -np.sin(angle + h / 2 * a1)
        a3, s3 = speed + h / 2 * s2, -np.sin(angle + h / 2 * a2)
        a4, s4 = speed + h * s3, -np.sin(angle + h * a3)
        angle = angle + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        speed = speed + h / 6 * (s1 + 2 * s2 + 2 * s3 + s4)
    return np.hypot(angle - start, speed).mean()


def soliton(n, length, steps, dt, samples):
    x = (np.arange(n) / n - 0.5) * length
    dispersion = np.exp(-0.5j * dt * (2 * np.pi * np.fft.fftfreq(n, length / n)) ** 2)
    a = random.uniform(0.8, 1.2, (samples, 1))
    u = shape = a / np.cosh(a * x)
    for _ in range(steps):
        u = np.fft.ifft(np.fft.fft(u) * dispersion)
        u *= np.exp(1j * dt * (u.real**2 + u.imag**2))
    return abs(u - shape * np.exp(0.5j * a**2 * steps * dt)).max(axis=1).mean()


def pagerank(file, damping, rounds):
    n, degree = file.shape[0], file @ np.ones(file.shape[0])
    share, rank = np.divide(1, degree, np.zeros(n), where=degree > 0), np.ones(n) / n
    for _ in range(rounds):
        followed = damping * (file.T @ (rank * share))
        rank = followed + (1 - followed.sum()) / n
    return rank.mean()


def wieferich(block, samples):
    """NumPy has no product modulo a number of more than 32 bits, so this is Python's own."""
    numbers = range(3, 2 * block * samples + 3, 2)
    return sum(n for n in numbers if pow(2, n - 1, n * n) == 1) / samples


TWINS = [(spacings, 4), (bootstrap, 1.5), (rank_test, 1.5), (pendulum, 1.5), (soliton, 1.5),
         (pagerank, 1.5), (wieferich, 1.5)]


def random_links(pages):
    ends = random.integers(0, pages, (2, 10 * pages))
    return scipy.sparse.csr_matrix((np.ones(10 * pages), ends), (pages, pages))


def run_lockstep(options, example, settings, folder):
    result = folder / "result.npz"
    report = subprocess.check_output([
        options.lockstep, "run", example, "--backend", "cpu", "--json", "--quiet", "--force", "-o",
        result, *["--nthreads", "1"] * options.one_thread,
        *(f"--set={name}={value}" for name, value in settings.items())])
    with np.load(result) as outputs:
        first = re.search(r"^ *output (\w+)", example.read_text(), re.M)[1]
        return json.loads(report)["seconds"]["compute"], outputs[first].mean()


def run_twin(twin, params):
    start = time.perf_counter()
    answer = twin(**params)
    return time.perf_counter() - start, answer


def compare(options, twin, folder):
    example = EXAMPLES / f"{twin.__name__}.wu"
    params = {name: ast.literal_eval(value) for name, value in
              re.findall(r"^param (\w+) = (\S+)", example.read_text(), re.M)}
    if "file" in params:
        params["file"] = random_links(300000 // options.shrink)
        settings = {"file": folder / "links.npz"}
        scipy.sparse.save_npz(settings["file"], params["file"])
    else:
        params |= (settings := {"samples": max(1, params["samples"] // options.shrink)})
    turns = [(run_lockstep(options, example, settings, folder), run_twin(twin, params))
             for _ in range(3)]
    return map(min, zip(*turns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("names", nargs="*", help="of the examples to run; all by default")
    option("--lockstep", default="build/lockstep", help="the program to time")
    option("--one-thread", action="store_true", help="for Lockstep, as most of the twins have")
    option("--shrink", type=int, default=1, help="divide sizes by this; targets then mean little")
    options = parser.parse_args()
    print(f"{'seconds':12}{'Lockstep':>9}{'NumPy':>9}{'ratio':>7}{'most':>6}{'':8}mean answers")
    with tempfile.TemporaryDirectory() as folder:
        for twin, target in TWINS:
            if twin.__name__ in (options.names or [twin.__name__]):
                (ours, answer), (theirs, other) = compare(options, twin, Path(folder))
                print(f"{twin.__name__:12}{ours:9.3f}{theirs:9.3f}{ours / theirs:7.2f}{target:6} "
                      f"{'met' if ours <= target * theirs else 'MISSED':7}"
                      f"{answer:.3g}, {other:.3g}", flush=True)


if __name__ == "__main__":
    main()
