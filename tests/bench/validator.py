"""Times an audit beside recomputing everything, and `compare` beside reading the two files."""
import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from files import best_of, parse_options, run, timed, write_job

ROOT = Path(__file__).resolve().parents[2]
CPU = ["--backend", "cpu", "--quiet"]


def bench_audit(build, folder, n):
    job, result = ROOT / "examples/wigner.wu", folder / "wigner.npz"
    options = [f"--set=n={n}", "--set=samples=1000", *CPU]
    run(build / "lockstep", "run", job, "-o", result, *options)

    def check(extent):
        return timed(lambda: run(build / "lockstep-validator", "check", job, result, extent,
                                 *options))

    ten, = best_of(lambda: check("--trials=10"))
    every = check("--all")
    print(f"audit 10 of 1000 trials {ten:6.2f} s   all {every:.2f} s   {ten / every:.2%}")


def read_and_drop(paths):
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            piece = bytearray(2**18)
            while file.readinto(piece):
                pass


def evict(paths):
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bench_compare(build, folder, megabytes):
    paths = folder / "a.npz", folder / "b.npz"
    job = write_job(folder, f"output x = uniform({megabytes * 125}, 1000)")
    run(build / "lockstep", "run", job, "-o", paths[0], *CPU)
    shutil.copy(*paths)
    works = (lambda: run(build / "lockstep-validator", "compare", *paths),
             lambda: read_and_drop(paths), lambda: subprocess.run(["cmp", *paths], check=True))
    for place, prepare in ("on disk", evict), ("cached", read_and_drop):
        ours, reading, cmp = best_of(*(
            lambda work=work: (prepare(paths), timed(work))[1] for work in works))
        print(f"compare two of {megabytes} MB, {place:7} {ours:6.2f} s   reading {reading:.2f} s   "
              f"cmp {cmp:.2f} s   {ours / reading:.2f} x reading", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--n", type=int, default=512, help="of the Wigner example's matrices")
    options = parse_options(parser)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench_audit(options.build, Path(folder), options.n)
        bench_compare(options.build, Path(folder), options.megabytes)


if __name__ == "__main__":
    main()
