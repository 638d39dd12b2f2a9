"""`fixed_product` on every engine, and i64 products by residues, on the data that breaks them."""
import functools
import json
import math

import numpy as np
import pytest

from agreement import (CUT_SMALL, TYPES, Cases, compiles_slowly, drawn_noise, is_gpu, noise,
                       variant_options)
from support import lockstep, run_workunit, write_workunit
from test_kernel_products import LAYOUTS, operands

each_float = pytest.mark.parametrize("type", ["f32", "f64"])
LIMIT_BITS = {"f32": 53, "f64": 116}


def ways(device):
    return [[]] if compiles_slowly(device) else variant_options(device, ["i64"]) + [CUT_SMALL]


def squares_adding_to(total, type):
    """Integers that the type holds, largest first. The last few are odd."""
    roots = []
    while total > 3:
        root = math.isqrt(total - 3)
        cut = max(0, root.bit_length() - np.finfo(TYPES[type]).nmant - 1)
        roots.append(root >> cut << cut)
        total -= roots[-1] ** 2
    return roots + [1] * total


def awkward_lines(type, depth):
    """Each kind of line as it is, and moved to both ends of the type's range."""
    limits, limit = np.finfo(TYPES[type]), 2 ** LIMIT_BITS[type]
    generator = np.random.default_rng(depth)
    root = 2.0 ** (LIMIT_BITS[type] // 2)
    lines = [[], [-0.0], generator.standard_normal(depth), generator.choice([-1, 1], depth),
             *(squares_adding_to(limit + excess, type) for excess in (-1, 0, 1)),
             [1.25 * root, *generator.integers(-8, 8, depth - 1) / 2],  # ties in the integers
             *([root] * (1 + LIMIT_BITS[type] % 2) + [last] for last in (0.5, 0.75)),
             generator.integers(-3, 4, depth),  # totals of 0
             generator.integers(0, 2 ** (limits.nmant // 2 + 2), 3),  # ties in the result
             np.ldexp(generator.standard_normal(depth), -generator.integers(0, 70, depth))]
    lines = np.array([np.pad(np.array(line, float), (0, depth - len(line))) for line in lines])
    tops = np.frexp(abs(lines).max(axis=1, keepdims=True))[1]
    moved = [np.ldexp(lines, end - tops) for end in (limits.maxexp - 1, limits.minexp - 9, -9)]
    special = np.ones((4, depth))
    special[0, -1], special[1, 0], special[2, 1], special[3] = \
        np.inf, np.nan, -np.inf, limits.smallest_subnormal
    return np.vstack([lines, *moved, special]).astype(TYPES[type])


def add_fixed(cases, name, a, b, left="n", right="n"):
    cases.output(f"{name}_{len(a)}x{b.shape[1]}x{len(b)}",
                 f"fixed_product({LAYOUTS[left](cases, a)}, {LAYOUTS[right](cases, b)})")


@functools.cache
def directed_fixed_products(type):
    cases = Cases()
    for depth in 32, 65:
        lines = awkward_lines(type, depth)
        add_fixed(cases, "awkward", lines, lines.T.copy())
    for shape in (1, 1, 1), (1, 70, 3), (70, 1, 300), (33, 65, 17), (97, 9, 513), (9, 10, 16390):
        add_fixed(cases, "shape", *operands(type, shape))
    for left, right in ("t", "t"), ("slice", "slicet"), ("flipud", "fliplr"), ("fliplr", "flipud"):
        add_fixed(cases, f"{left}_{right}", *operands(type, (13, 11, 21)), left, right)
    worst = np.full((9, 8192), 1 - np.finfo(TYPES[type]).epsneg, TYPES[type])
    add_fixed(cases, "largest_totals", worst, -worst.T)
    halves = np.repeat([[3164], [3186], [32768]], 400, axis=1) * 2.0 ** -58  # of the CPU's moduli
    halves[:, 0] = 0.75
    add_fixed(cases, "largest_residues", halves.astype(TYPES[type]), halves.T.astype(TYPES[type]))
    shared = cases.matrix(noise(type, 11, 11))
    cases.add("trials 3", f"A = {drawn_noise(type, 11, 11)}")
    for name, factors in {"own": "A, A.T", "tall": f"A, {shared}", "wide": f"{shared}, A",
                          "vector": f"{shared}, A[:, 3]"}.items():
        cases.output(name, f"fixed_product({factors})")
    cases.add("end")
    return cases


@each_float
def test_every_engine_equals_the_evaluator(type, device, tmp_path):
    directed_fixed_products(type).check(tmp_path, device, ways(device))


# These are cut into bands by rows, by columns, by both, and by members.
BANDED = [(1, 1100, 130, 2100), (1, 130, 1100, 2100), (1, 520, 530, 8200), (700, 20, 30, 40)]
LARGE = [(1, 2309, 2050, 1001), (1, 4096, 4096, 1024), (5, 512, 300, 260)]


@pytest.mark.parametrize("type", ["f32", "f64", "i64"])
def test_products_in_bands_equal_the_cpu(type, device, tmp_path):
    if not is_gpu(device):
        pytest.skip("the next test has the CPU's bands")
    for count, rows, cols, depth in BANDED + LARGE:
        cases = Cases()
        a, b = drawn_noise(type, rows, depth), drawn_noise(type, cols, depth)
        cases.add(f"trials {count}")
        cases.output("C", f"{a} @ {b}.T" if type == "i64" else f"fixed_product({a}, {b}.T)")
        cases.add("end")
        cases.check(tmp_path, device, ways(device)[:3], against_cpu=True)


@each_float
def test_an_entry_depends_on_its_row_and_column_alone(type, tmp_path):
    """With so few rows or so few columns, the CPU has no spare buffer and cuts small bands."""
    outputs = run_workunit(tmp_path, f"""
        A = normal(400, 8200, {type})
        B = normal(8200, 300, {type})
        down = 19 * row_index(22, 1)
        across = 23 * col_index(1, 14)
        output picked = fixed_product(A, B)[down, across]
        output alone = fixed_product(A[down, :], B[:, across])
        output tall = fixed_product(A, B[:, 0:8])[down, 0]
        output wide = fixed_product(A[0:8, :], B)[0, across]""")
    assert outputs["tall"].tobytes() == outputs["alone"][:, 0].tobytes()
    assert outputs["wide"].tobytes() == outputs["alone"][0].tobytes()
    assert outputs["picked"].tobytes() == outputs["alone"].tobytes()


@pytest.mark.parametrize("product, size", [("fixed_product(A, B)", 4), ("fixed_product(A, B)", 8),
                                           ("i64(A) @ i64(B)", 8)])
@pytest.mark.parametrize("n", [2049, 8192, 20000])
def test_scratch_is_at_most_twice_the_matrices(product, size, n, tmp_path):
    factors = "".join(f"{name} = normal({n}, {n}, f{8 * size})\n" for name in "AB")
    job = write_workunit(tmp_path, f"{factors}output x = sum({product})")
    report = json.loads(lockstep("check", job, "--json").stdout)
    working_and_matrices = 2**25 + 2**20 + 3 * n * n * size
    assert report["spare_memory_bytes"] > n * n * size
    assert report["device_memory_bytes"] + report["spare_memory_bytes"] <= \
        working_and_matrices + 2 * 3 * n * n * size


@pytest.mark.parametrize("call, message", [
    ("ones(2, 2, i64), ones(2, 2, i64)", "'fixed_product' needs floats, not i64"),
    ("ones(2, 2, f32), ones(2, 2)", "f32"),
    ("ones(2, 3), ones(2, 3)", "is a .T missing?"),
    ("2.0, 3.0", "* multiplies two numbers"),
    ("ones(2, 2)", "write fixed_product(A, B)")])
def test_wrong_factors_are_refused(call, message, tmp_path):
    job = write_workunit(tmp_path, f"output x = fixed_product({call})")
    assert message in lockstep("check", job, code=2).stderr
