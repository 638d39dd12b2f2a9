"""The worker that times array libraries: peer_arrays.py openblas THREADS | cupy

    open f32|f64 N      open wigner N SAMPLES      open purification L ROUNDS SAMPLES
    run COUNT           close
"""
import ctypes
import json
import math
import os
import sys
import time
from pathlib import Path


def start_openblas(threads):
    """NumPy on OpenBLAS. Its kernel is forced, as it takes a slow one on a CPU it does not know."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" in flags:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512vl" in flags else "Haswell"
    os.environ["OPENBLAS_NUM_THREADS"] = str(int(threads) or len(os.sched_getaffinity(0)))
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "22"  # idle threads stop spinning after 2^22 cycles
    import numpy
    paths = [word for word in Path("/proc/self/maps").read_text().split()
             if "openblas" in Path(word).name]
    for library in map(ctypes.CDLL, set(paths)):
        for name in ("openblas_get_config", "openblas_get_config64_",
                     "scipy_openblas_get_config64_"):
            if describe := getattr(library, name, None):
                describe.restype = ctypes.c_char_p
                return numpy, describe().decode(), lambda: None
    sys.exit("NumPy does not use OpenBLAS here")


def start_cupy():
    import cupy
    cupy.zeros(1)
    return cupy, f"CuPy {cupy.__version__}", cupy.cuda.runtime.deviceSynchronize


def product(xp, dtype, n):
    a, b, c = (xp.random.default_rng().standard_normal((n, n), dtype) for _ in range(3))
    return lambda: xp.matmul(a, b, out=c)


def wigner(xp, n, samples):
    moments = []
    for _ in range(samples):
        g = xp.random.standard_normal((n, n), dtype=xp.float32)
        h = (g + g.T) / math.sqrt(2 * n)
        p = xp.identity(n, dtype=xp.float32)
        for _ in range(4):
            p = p @ h
            moments.append((p * p).sum() / n)
    return moments


def purification(xp, side, rounds, samples, disorder=2.0):
    """Like the workunit, it never makes the host wait for a value."""
    n = side * side
    site = xp.arange(n).reshape(n, 1)
    east = site - site % side + (site + 1) % side
    north = (site + side) % n
    results = []
    for _ in range(samples):
        h = ((east == site.T) | (north == site.T)).astype(xp.float64)
        h = xp.identity(n) * disorder * (xp.random.random_sample((1, n)) - 0.5) - h - h.T
        x = (xp.identity(n) - h / (4 + disorder / 2)) / 2
        for _ in range(rounds):
            s = x @ x
            lowered = xp.trace(s)
            raised = 2 * xp.trace(x) - lowered
            x = xp.where(abs(lowered - n // 2) < abs(raised - n // 2), s, 2 * x - s)
        results.append(((h * x).sum() / n, xp.trace(x) / n))
    return results


def open_job(xp, kind, *sizes):
    sizes = [int(size) for size in sizes]
    if kind in ("f32", "f64"):
        return product(xp, xp.float32 if kind == "f32" else xp.float64, *sizes)
    example = {"wigner": wigner, "purification": purification}[kind]
    return lambda: example(xp, *sizes)


def main(library, *arguments):
    xp, name, synchronize = {"openblas": start_openblas, "cupy": start_cupy}[library](*arguments)
    print(json.dumps({"name": name}), flush=True)
    work = None
    for request, *words in map(str.split, sys.stdin):
        start = time.perf_counter()
        if request == "run":
            for _ in range(int(words[0])):
                work()
        else:
            work = open_job(xp, *words) if request == "open" else None
        synchronize()
        print(json.dumps({"seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
