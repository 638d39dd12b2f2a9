#!/usr/bin/python3
"""Times the two purification examples, and sets their energies beside the true ones.

    tests/bench/purification.py --backend cuda --eigensolver cupy
"""
import argparse
import importlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from evaluator.draws import Draw  # noqa: E402
from support import EXAMPLES, load_outputs, lockstep  # noqa: E402

SEED, DISORDER = 1958, 2.0  # as in the examples


def hamiltonian_times(sites, vectors):
    """H @ vectors, by the lattice's neighbours."""
    grid = vectors.reshape(OPTIONS.rows, OPTIONS.columns, -1)
    hops = sum(np.roll(grid, step, axis) for step in (1, -1) for axis in (0, 1))
    return sites[:, None] * vectors - hops.reshape(vectors.shape)


def true_energy(trial):
    """The lower half of the eigenvalues, per site. Those of an f64 solver are no better than the
    answers to be judged, but a Rayleigh quotient in long double squares its vector's error."""
    n = OPTIONS.rows * OPTIONS.columns
    sites = DISORDER * (Draw(SEED, trial + 1, 0).uniform(n, np.float64) - 0.5)
    xp = importlib.import_module(OPTIONS.eigensolver)
    _, vectors = xp.linalg.eigh(xp.asarray(hamiltonian_times(sites, np.eye(n))))
    lower = (vectors if xp is np else vectors.get())[:, :n // 2].astype(np.longdouble)
    levels = (lower * hamiltonian_times(sites, lower)).sum(axis=0) / (lower * lower).sum(axis=0)
    return levels.sum() / n


def purify(name, rounds):
    """The seconds of computing and the energies. The lattice is oblong, as 8192 is no square."""
    source = (EXAMPLES / f"{name}.wu").read_text()
    with tempfile.TemporaryDirectory() as folder:
        workunit, result = Path(folder) / "job.wu", Path(folder) / "result.npz"
        workunit.write_text(source.replace("n = L * L", f"n = L * {OPTIONS.rows}"))
        report = json.loads(lockstep(
            "run", workunit, "-o", result, "--json", "--backend", OPTIONS.backend,
            "--set", f"L={OPTIONS.columns}", "--set", f"rounds={rounds}",
            "--set", f"samples={OPTIONS.trials}").stdout)
        return report["seconds"]["compute"], load_outputs(result)["energy"].ravel()


def compare():
    truth = np.array([true_energy(trial) for trial in range(OPTIONS.trials)])
    ulp = np.spacing(np.abs(truth).astype(np.float64))
    for rounds in OPTIONS.rounds:
        print(f"{OPTIONS.trials} trials at n={OPTIONS.rows * OPTIONS.columns}, {rounds} rounds:")
        for name in ("purification", "purification_fixed"):
            seconds, energies = purify(name, rounds)
            errors = np.abs(energies - truth) / ulp
            print(f"  {name:18} {seconds:6.2f} s, mean error {errors.mean():.2f} ulp:",
                  *(f"{error:.2f}" for error in errors), flush=True)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--backend", default="auto")
parser.add_argument("--rows", type=int, default=64, help="of the lattice")
parser.add_argument("--columns", type=int, default=128, help="of the lattice")
parser.add_argument("--rounds", type=int, nargs="+", default=[50, 100])
parser.add_argument("--trials", type=int, default=8)
parser.add_argument("--eigensolver", choices=["numpy", "cupy"], default="numpy")
OPTIONS = parser.parse_args()
compare()
