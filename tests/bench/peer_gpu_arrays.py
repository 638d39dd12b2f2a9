"""The worker that times CuPy and JAX on a GPU, and keeps to the faster for each job.

    open argsort|cumsum|histogram|fft ROWS COLS     open sparse FILE COLS     open solve COUNT N
    run COUNT      close
"""
import json
import os
import sys
import time

import numpy as np

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Lockstep needs the card too


class CuPy:
    def __init__(self):
        import cupy
        self.xp, self.name = cupy, f"CuPy {cupy.__version__}"
        cupy.zeros(1)

    def normal(self, *shape):
        return self.xp.random.standard_normal(shape, dtype=np.float32)

    def compiled(self, function):
        return function

    def sparse_product(self, shape):
        import cupyx.scipy.sparse
        matrices = []

        def multiply(data, indices, starts, x):
            if not matrices:
                matrices.append(cupyx.scipy.sparse.csr_matrix((data, indices, starts), shape))
            return matrices[0] @ x
        return multiply

    def wait(self, _):
        self.xp.cuda.runtime.deviceSynchronize()


class Jax:
    def __init__(self):
        import jax
        if jax.default_backend() != "gpu":
            sys.exit("this JAX has no GPU")
        self.jax, self.xp, self.name = jax, jax.numpy, f"JAX {jax.__version__}"
        self.compiled, self.wait = jax.jit, jax.block_until_ready
        self.keys = iter(jax.random.split(jax.random.key(7), 64))

    def normal(self, *shape):
        return self.jax.random.normal(next(self.keys), shape, np.float32)

    def sparse_product(self, shape):
        from jax.experimental.sparse import CSR
        return lambda data, indices, starts, x: CSR((data, indices, starts), shape=shape) @ x


def describe_job(library, kind, first, second):
    """A function and its operands. A single row or column is given as a vector."""
    xp, cols = library.xp, int(second)
    if kind == "sparse":
        with np.load(first) as graph:
            shape = tuple(graph["shape"].tolist())
            arrays = [xp.asarray(graph[name]) for name in ("data", "indices", "indptr")]
        return library.sparse_product(shape), *arrays, library.normal(shape[1], cols).squeeze()
    rows = int(first)
    if kind == "solve":
        return xp.linalg.solve, library.normal(rows, cols, cols), library.normal(rows, cols, 1)
    values = library.normal(rows, cols).squeeze()
    if kind == "fft":
        return xp.fft.fft, values + 1j * library.normal(rows, cols)
    functions = {"argsort": xp.argsort, "cumsum": xp.cumsum,
                 "histogram": lambda a: xp.histogram(a, 256, (-4, 4))[0]}
    return functions[kind], values


class Job:
    def __init__(self, library, *words):
        function, *self.operands = describe_job(library, *words)
        self.library, self.function = library, library.compiled(function)
        self.run(1)  # compiles
        self.seconds = self.run(5) / 5

    def run(self, count):
        start = time.perf_counter()
        for _ in range(count):
            result = self.function(*self.operands)
        self.library.wait(result)
        return time.perf_counter() - start


def main():
    libraries = [CuPy(), Jax()]
    print(json.dumps({"name": ", ".join(library.name for library in libraries)}), flush=True)
    job = None
    for request, *words in map(str.split, sys.stdin):
        answer = {}
        if request == "run":
            answer["seconds"] = job.run(int(words[0]))
        elif request == "open":
            job = min((Job(library, *words) for library in libraries), key=lambda job: job.seconds)
            answer["library"] = job.library.name.split()[0]
        else:
            job = None
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
