"""Times reading and writing beside NumPy, with the files in the page cache.

Texts are a tenth of --megabytes long.
"""
import argparse
import hashlib
import io
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

COLUMNS = 1000
ROUNDS = 2
clock = time.perf_counter


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work):
    start = clock()
    work()
    return clock() - start


def parse_options(parser):
    global clock
    parser.add_argument("--megabytes", type=int, default=1000, help="of a large matrix")
    parser.add_argument("--folder", help="for the files; the default is the temporary one")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, on a busy host")
    options = parser.parse_args()
    clock = cpu_seconds if options.cpu_time else time.perf_counter
    return options


def best_of(*contestants):
    """Each gives its seconds. They take turns, so that a busy moment hits all alike."""
    return map(min, zip(*([contestant() for contestant in contestants] for _ in range(ROUNDS))))


def run(*words):
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE).stdout


def write_job(folder, statement):
    (folder / "job.wu").write_text(f"lockstep 1\n{statement}\n")
    return folder / "job.wu"


def load_seconds(lockstep, path):
    """Of the whole of `lockstep check`, which loads and hashes."""
    job = write_job(path.parent, f'output x = sum(load("{path.name}"))')
    return timed(lambda: run(lockstep, "check", job))


def report(work, ours, numpy, digest):
    print(f"{work:32}{ours:6.2f} s   NumPy {numpy:.2f} s   SHA-256 {digest:.2f} s   "
          f"{ours / (3 * numpy + digest):.2f} of the allowed 3 x NumPy + SHA-256", flush=True)


def bench_binary(lockstep, folder, matrix):
    size = f"{matrix.nbytes / 1e6:.0f} MB"
    np.save(folder / "a.npy", matrix)
    ours, numpy, digest = best_of(lambda: load_seconds(lockstep, folder / "a.npy"),
                                  lambda: timed(lambda: np.load(folder / "a.npy")),
                                  lambda: timed(lambda: hashlib.sha256(matrix)))
    report(f"load {size} .npy", ours, numpy, digest)
    (folder / "a.npy").unlink()

    job = write_job(folder, f"output x = col_index({len(matrix)}, {COLUMNS}, f64)")

    def write_ours():
        done = json.loads(run(lockstep, "run", job, "-o", folder / "a.npz", "--backend", "cpu",
                              "--json", "--quiet"))
        (folder / "a.npz").unlink()
        if clock is cpu_seconds:
            return done["cpu_seconds"]["total"] - done["cpu_seconds"]["compute"]
        return done["seconds"]["download"] + done["seconds"]["write"]

    def write_numpy(sync):
        with open(folder / "a.npz", "wb") as file:
            seconds = timed(lambda: (np.savez(file, x=matrix), sync and os.fsync(file.fileno())))
        (folder / "a.npz").unlink()
        return seconds

    ours, unsynced, synced = best_of(write_ours, lambda: write_numpy(False),
                                     lambda: write_numpy(True))
    report(f"write {size}, both synced", ours, synced, digest)
    report(f"write {size}, NumPy unsynced", ours, unsynced, digest)


def text_cases(random):
    """Name, a block of rows, their format, and the header for so many rows."""
    real = random.normal(size=(100, COLUMNS))
    places = np.divmod(np.sort(random.choice(2000**2, real.size, replace=False)), 2000)
    entries = np.column_stack([places[1] + 1, places[0] + 1, real.ravel()])
    banner = "%%MatrixMarket matrix "
    yield "savetxt.txt", real, "%.18e", lambda rows: ""
    yield "shortest.csv", real, "%.17g", lambda rows: ""
    yield "four-places.csv", real, "%.4f", lambda rows: ""
    yield "pixels.csv", random.integers(256, size=real.shape), "%d", lambda rows: ""
    yield "array.mtx", real.ravel(), "%.16e", lambda rows: (
        f"{banner}array real general\n{COLUMNS} {rows // COLUMNS}\n")
    yield "coordinate.mtx", entries, "%d %d %.16e", lambda rows: (
        f"{banner}coordinate real general\n2000 2000 {rows}\n")
    yield "pattern.mtx", entries[:, :2], "%d %d", lambda rows: (
        f"{banner}coordinate pattern general\n2000 2000 {rows}\n")


def bench_text(lockstep, folder, size, random):
    for name, block, form, header in text_cases(random):
        text = io.BytesIO()
        np.savetxt(text, block, form, "," if name.endswith(".csv") else " ")
        copies = size // text.tell() + 1
        path = folder / name
        path.write_bytes(header(copies * len(block)).encode() + text.getvalue() * copies)
        seconds, = best_of(lambda: load_seconds(lockstep, path))
        values = np.ones(2000**2 if " %" in form else copies * block.size)
        digest, = best_of(lambda: timed(lambda: hashlib.sha256(values)))
        megabytes = path.stat().st_size / 1e6
        print(f"{'load ' + name:32}{megabytes / (seconds - digest):6.0f} MB/s, or "
              f"{megabytes / seconds:.0f} with the digest", flush=True)
        path.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", default=Path(__file__).parents[2] / "build/lockstep")
    options = parse_options(parser)
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench_binary(options.lockstep, Path(folder),
                     random.random((options.megabytes * 10**6 // (8 * COLUMNS), COLUMNS)))
        bench_text(options.lockstep, Path(folder), options.megabytes * 10**5, random)


if __name__ == "__main__":
    main()
