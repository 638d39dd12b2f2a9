"""The rows that set Lockstep beside a peer: the work, the peer's version of it, and the target."""
import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CUDA_PEER = "peer_cuda"
ARRAY_PEER = "peer_gpu_arrays.py"
MOST_ROUNDS = 1_000_000


@dataclass(frozen=True)
class Work:
    text: str
    settings: tuple = ()
    inputs: tuple = ()  # pairs of a file's name and a function that writes it


@dataclass
class Row:
    name: str
    backend: str
    work: Work
    peer_name: str
    peer: str  # the worker
    peer_job: str  # for Lockstep's own engine, a Work and a variant
    target: float
    unit: str = "runs/s"
    amount: float = 1  # of flops or bytes in one round, in the unit's terms
    peer_amount: float = 0  # if it differs
    threads: int = 0
    on_tensor_cores: bool = False
    variant: str = "-"
    checked_work: Work = None  # where the CPU would take too long over `work`


def rounds_of(expression, rounds=MOST_ROUNDS, **operands):
    """A workunit in the form that engine.c times. Each round assigns the operands to themselves,
    which costs nothing and keeps the compiler from hoisting the expression."""
    return Work("\n".join(["lockstep 1", "seed 7", *(f"{a} = {b}" for a, b in operands.items()),
                           f"repeat {rounds}", f"C = {expression}",
                           *(f"{a} = {a}" for a in operands), "end",
                           "output corner = C[0:1, 0:1]", ""]))


def example(name, **settings):
    return Work((EXAMPLES / f"{name}.wu").read_text(),
                tuple(f"{key}={value}" for key, value in settings.items()))


def normal(rows, cols, type="f32"):
    return f"normal({rows}, {cols}, {type})"


def integers(n, type="i32"):
    return f"randint({n}, {n}, {-2**31}, {2**31}, {type})"


def square_product(n, operand):
    return dict(work=rounds_of("A @ B", A=operand, B=operand), unit="TFLOP/s", amount=2e-12 * n**3)


def cublas_row(name, target, type, m, k, n, form="nn"):
    work = {"nn": rounds_of("A @ B", A=normal(m, k, type), B=normal(k, n, type)),
            "tn": rounds_of("A.T @ B", A=normal(k, m, type), B=normal(k, n, type)),
            "gram": rounds_of("A @ A.T", A=normal(m, k, type))}[form]
    return Row(f"cuda-{type}-{name}", "cuda", work, "cuBLAS", CUDA_PEER,
               f"{type} {m} {k} {n} {form}", target, "TFLOP/s", 2e-12 * m * k * n,
               on_tensor_cores=type == "f64")


def cuda_products(size):
    for type, target in ("f32", 1.0), ("f64", 0.97):
        for n in 1024, 4096, 8192:
            yield cublas_row(n, target, type, *[size(n)] * 3)
    for n in 4096, 8192:
        yield Row(f"cuda-i32-{n}", "cuda", peer_name="10 int8", peer=CUDA_PEER, target=0.65,
                  peer_job=f"int8 {size(n)}", on_tensor_cores=True,
                  **square_product(size(n), integers(size(n))))
    n = size(4096)
    yield cublas_row("ragged", 0.9, "f32", n - 1, n + 3, n + 1)
    yield cublas_row("A@A.T", 0.9, "f32", n, n, n, "gram")
    yield cublas_row("A.T@B", 0.9, "f32", n, n, n, "tn")
    yield cublas_row(256, 0.9, "f32", *[size(256)] * 3)
    yield cublas_row("vector", 0.7, "f32", size(8192), size(8192), 1)
    yield cublas_row("deep", 0.7, "f32", 64, size(2**20), 64)


def fixed_rounds(n, type):
    return rounds_of("fixed_product(A, B)", A=normal(n, n, type), B=normal(n, n, type))


def products_by_residues(size):
    n = size(8192)
    for type, best, by_mma in ("f32", 3.0, 2.1), ("f64", 1.35, 0.95):
        row = replace(cublas_row("fixed", best, type, n, n, n), work=fixed_rounds(n, type),
                      on_tensor_cores=True)
        yield row
        yield replace(row, name=f"{row.name}-mma", variant="residues-mma", target=by_mma)
    product = square_product(n, f"{integers(n, 'i64')} * 6364136223846793005")
    yield Row("cuda-i64-8192", "cuda", peer_name="tiled", peer="engine cuda 0", target=6,
              peer_job=(product["work"], "tiled-64x64"), on_tensor_cores=True, **product)
    n = size(2048)
    for threads, label in (1, "one"), (0, "all"):
        for type, slowness in ("f32", 3), ("f64", 4):
            plain = square_product(n, normal(n, n, type))
            yield Row(f"cpu-{type}-fixed-{label}", "cpu", fixed_rounds(n, type), "@",
                      f"engine cpu {threads}", (plain["work"], "-"), 1 / slowness, plain["unit"],
                      plain["amount"], threads=threads)


def opencl_products(size):
    n = size(4096)
    for type, target in ("f32", 1.4), ("f64", 1.8):
        yield Row(f"opencl-{type}-4096", "opencl", peer_name="CLBlast", peer="peer_clblast",
                  peer_job=f"{type} {n}", target=target,
                  **square_product(n, f"uniform({n}, {n}, {type}) - 0.5"))


def memory_bound(size):
    n = size(16384)
    terabytes = 4e-12 * n * n
    a = normal(n, n)
    for backend in "cuda", "opencl":
        for name in "sum", "min", "max", "norm":
            yield Row(f"{backend}-{name}-all", backend, rounds_of(f"{name}(A)", A=a), "CUB sum",
                      CUDA_PEER, f"sum {n * n}", 0.95, "TB/s", terabytes)
    for name, work, passes, target in [
            ("sum-axis0", rounds_of("sum(A, axis=0)", A=a), 1, 0.75),
            ("sum-axis1", rounds_of("sum(A, axis=1)", A=a), 1, 0.75),
            ("sum-even", rounds_of("sum(where(A % 2 == 0, A, 0))", A=integers(n)), 1, 0.75),
            ("transpose", rounds_of("A.T", A=a), 2, 0.75),
            ("flipud", rounds_of("flipud(A)", A=a), 2, 0.75),
            ("fliplr", rounds_of("fliplr(A)", A=a), 2, 0.75),
            ("2A-B", rounds_of("2 * A - B", A=a, B=a), 3, 0.95)]:
        yield Row(f"cuda-{name}", "cuda", work, "copy", CUDA_PEER, f"copy {n * n}", target, "TB/s",
                  passes * terabytes, 2 * terabytes)
    for name in "uniform", "normal":
        yield Row(f"cuda-{name}", "cuda", rounds_of(f"{name}({n}, {n}, f32)"), "cuRAND", CUDA_PEER,
                  f"{name} {n * n}", 0.8, "TB/s", terabytes)


def write_graph(n, degree, path):
    """As SciPy saves it. Each row has one entry at random in each of `degree` even parts."""
    generator, part = np.random.default_rng(7), n // degree
    columns = generator.integers(0, part, (n, degree), np.int32) + np.arange(0, degree * part, part)
    np.savez(path, format=b"csr", shape=(n, n), indices=columns.astype(np.int32).ravel(),
             indptr=np.arange(0, n * degree + 1, degree, np.int32),
             data=generator.random(n * degree, np.float32) + 1)


def library_row(name, work, peer_job, target):
    return Row(f"cuda-{name}", "cuda", work, "CuPy or JAX", ARRAY_PEER, peer_job, target)


def sparse_products(size):
    n, degree = size(10**6), size(100)
    graph = "graph.npz", functools.partial(write_graph, n, degree)
    for cols in 1, 32:
        work = rounds_of("S @ X", X=normal(n, cols))
        text = work.text.replace("X =", f'S = load_sparse("{graph[0]}", f32)\nX =', 1)
        yield library_row(f"sparse-{cols}", Work(text, inputs=(graph,)),
                          f"sparse {graph[0]} {cols}", 0.7)


def library_work(size):
    for name, call, rows, cols, target in [
            ("argsort", "argsort(A)", 1, size(4096)**2, 0.6),
            ("argsort-rows", "argsort(A, axis=1)", size(10**5), 256, 0.6),
            ("cumsum", "cumsum(A)", 1, size(16384)**2, 0.8),
            ("histogram", "histogram(A, 256, -4, 4)", 1, size(16384)**2, 0.8)]:
        yield library_row(name, rounds_of(call, A=normal(rows, cols)),
                          f"{name.split('-')[0]} {rows} {cols}", target)
    yield from sparse_products(size)
    count = size(10**5)
    systems = f"trials {count}\noutput x = solve({normal(16, 16)}, {normal(16, 1)})\nend\n"
    yield library_row("solve", Work(f"lockstep 1\n{systems}"), f"solve {count} 16", 1.0)
    signals = normal(size(4096), 4096)
    text = rounds_of("fft(A, B)", A=signals, B=signals).text
    text = text.replace("C =", "C, D =").replace("corner = C", "corner = (C + D)")
    yield library_row("fft", Work(text), f"fft {size(4096)} 4096", 0.4)


def cpu_products(size):
    n = size(2048)
    for threads, label in (1, "one"), (0, "all"):
        for type in "f32", "f64":
            yield Row(f"cpu-{type}-{label}", "cpu", peer_name="OpenBLAS", target=0.9,
                      peer=f"peer_arrays.py openblas {threads}", peer_job=f"{type} {n}",
                      threads=threads, **square_product(n, normal(n, n, type)))


def examples(size):
    n = size(4096)
    side = round(n**0.5)
    yield Row("cuda-wigner", "cuda", example("wigner", n=n, samples=4), "CuPy",
              "peer_arrays.py cupy", f"wigner {n} 4", 1.05,
              checked_work=example("wigner", n=n, samples=1))
    yield Row("cuda-purification", "cuda", example("purification", L=side, rounds=50, samples=1),
              "CuPy", "peer_arrays.py cupy", f"purification {side} 50 1", 1.05,
              on_tensor_cores=True,
              checked_work=example("purification", L=side, rounds=3, samples=1))


def all_rows(size):
    """`size` turns a full size into the one to use."""
    groups = (cuda_products, products_by_residues, opencl_products, memory_bound, library_work,
              cpu_products, examples)
    return [row for group in groups for row in group(size)]
