"""Maps, reductions, gathers and draws of every type, on the shapes and values that break kernels.

An output's name gives its case and then the shape worked on.
"""
import functools

import numpy as np
import pytest

from agreement import (CUT_SMALL, TYPES, UNFUSED, Cases, compiles_slowly, drawn_noise, each_type,
                       is_gpu, noise)

each_kind = pytest.mark.parametrize("kind", ["maps", "reductions", "gathers", "draws"])

MAP_SHAPES = [(1, 1), (1, 7), (5, 1), (3, 4), (31, 33), (32, 64), (65, 63), (2, 2049), (1030, 3),
              (130, 260)]
REDUCTION_SHAPES = [
    (1, 1), (1, 2), (3, 1), (7, 5), (31, 33), (32, 32), (33, 31), (64, 128), (65, 257), (3, 1000),
    (1023, 4), (1025, 9), (2, 8191), (3, 8192), (2, 8193), (1, 3 * 8192 + 5), (8193, 2), (33000, 1),
    (3, 9000), (1, 32768)]
DRAW_SHAPES = [(1, 1), (1, 2), (3, 1), (1, 5), (2, 3), (7, 9), (33, 31), (3, 4099)]

COMPARISONS = {"less": "<", "at_most": "<=", "more": ">", "at_least": ">=", "equal": "==",
               "unequal": "!="}


def edge_values(type):
    """A row of the values at which instructions differ between targets."""
    if type[0] == "i":
        limits = np.iinfo(TYPES[type])
        sizes = [1, 2, 3, 7, 64, 65536, 2**24 + 1, 2**31 - 1, 2**31, 2**32 + 1, 2**53 + 1,
                 2**53 + 2**29 + 1, limits.max - 1, limits.max]
        sizes = [size for size in sizes if size <= limits.max]
        return np.array([[0, limits.min, *sizes, *(-size for size in sizes)]], TYPES[type])
    limits = np.finfo(TYPES[type])
    sizes = [0, limits.smallest_subnormal, limits.tiny / 3, limits.tiny, 1e-40, 0.1, 0.25, 0.5, 1,
             1 + limits.eps, 1.5, 2, 3, 88.7, 103.9, 709.7, 745.1, 2**23 + 1, 2**31 - 0.5, 2**31,
             2**52 + 1, 2.0**63, limits.max, np.inf]
    return np.array([[np.nan, *sizes, *(-float(size) for size in sizes)]], TYPES[type])


def add_operations(cases, type, with_noise=True):
    """Every operation, on every pair of edge values and on noise."""
    divisions = {"divide": "/"} if type[0] == "f" else {"divide": "//", "modulo": "%"}
    operators = {"add": "+", "subtract": "-", "multiply": "*", **divisions, **COMPARISONS}
    forms = {name: f"A {sign} B" for name, sign in operators.items()}
    forms |= {f"{name}_constant": f"(A {sign} 3) + (5 {sign} A)"
              for name, sign in operators.items()}
    forms |= {f"{name}_by_{size}": f"A {sign} {size}" for name, sign in divisions.items()
              for size in (1, 2, 64, 2**30)}
    forms |= {f"power_{exponent}": f"A ** {exponent}" for exponent in (0, 1, 2, 3, 64)}
    # A loaded value that a cast would make infinite is refused, but not a computed one.
    forms |= {f"to_{other}": f"{other}(-A)" for other in TYPES}
    forms |= {name: f"{name}(A)" for name in ["abs"] + ["sqrt", "exp", "log", "sinpi", "cospi"]
              * (type[0] == "f")}
    forms |= {"negate": "-A", "minimum": "minimum(A, B)", "maximum": "maximum(A, B)",
              "where": "where(A, B, 7) + where(B, 1, A)", "uncontracted": "A * B + A",
              "stacked": "(A + B) * (A - B) - (A * 3 + B) * (B - (A + 1) * (B + 2))"}
    edges = edge_values(type)
    noisy = ("noise", noise(type, 9, 113), noise(type, 113, 9).T.copy())
    for kind, a, b in [("edges", edges, edges.T.copy())] + [noisy] * with_noise:
        cases.add(f"A = {cases.matrix(a)}", f"B = {cases.matrix(b)}")
        for name, form in forms.items():
            cases.output(f"{name}_{kind}", form)


def add_whole_ranges(cases, type):
    """Division and the functions on floats of every exponent, and densely where they vary."""
    bits = cases.matrix(noise("i" + type[1:], 4, 2000).view(TYPES[type]))
    near = cases.matrix(noise(type, 4, 2000) * np.array([[1], [10], [40], [300]], TYPES[type]))
    cases.output("divide_any", f"{bits} / fliplr({bits})")
    for name in "sqrt", "exp", "log", "sinpi", "cospi":
        cases.output(f"{name}_any", f"{name}({bits})")
        cases.output(f"{name}_near", f"{name}({near})")


def add_outputs(cases, shape, forms):
    for name, form in forms.items():
        cases.output(f"{name}_{shape[0]}x{shape[1]}", form)


def define_operands(cases, source, shape):
    """A and its transpose's shape in T, within the larger W; and a column and a row."""
    rows, cols = shape
    for name, size in {"A": shape, "T": (cols, rows), "W": (rows + 3, cols + 5),
                       "column": (rows, 1), "row": (1, cols)}.items():
        cases.add(f"{name} = {source(*size)}")


def add_maps(cases, type, source, shape):
    define_operands(cases, source, shape)
    rows, cols = shape
    add_outputs(cases, shape, {
        "dense": "A * A + A", "transpose": "T.T", "mixed": "A - T.T", "flipud": "flipud(A)",
        "fliplr": "fliplr(A) - flipud(T).T", "slices": "W[1:-2, 1:-4] - W[3:, 4:-1]",
        "broadcast": "A * column + row", "outer": "column - row + A[0, 0]",
        "reshape": f"reshape(A.T, {rows}, {cols})",
        "indices": f"row_index({rows}, {cols}, {type}) * 3 - col_index({rows}, {cols}, {type})",
        "widths": "f64(A) + f64(f32(T.T)) + f64(i32(column)) + f64(i64(row))"})
    cases.add("X = A + 1", "repeat 2 as i", f"X = X * 3 - W[i, :{cols}]", "X = fliplr(X) + X",
              "end")
    add_outputs(cases, shape, {"in_place": "X"})


def add_reductions(cases, type, source, shape):
    define_operands(cases, source, shape)
    for name, axis in {"all": "", "down": ", axis=0", "along": ", axis=1"}.items():
        add_outputs(cases, shape, {
            f"sum_{name}": f"sum(A{axis})", f"sum_{name}_transposed": f"sum(T.T{axis})",
            f"sum_{name}_fused": f"sum(fliplr(A) * W[1:-2, 1:-4] + column - row{axis})",
            f"min_{name}": f"min(A{axis})", f"max_{name}": f"max(T.T{axis})"})
        if type[0] == "f":
            add_outputs(cases, shape, {f"mean_{name}": f"mean(A{axis}) + norm(A{axis})"})


def add_reduction_edges(cases, type, shape):
    """Values that show what a kernel pads with, and what its minimum makes of NaN and -0."""
    def filled(others, last):
        values = np.full(shape, others, TYPES[type])
        values[-1, -1] = last
        return cases.matrix(values)

    if type[0] == "f":
        matrices = {"minus_zero": filled(-0.0, -0.0), "one_minus_zero": filled(0, -0.0),
                    "one_plus_zero": filled(-0.0, 0), "one_nan": filled(1, np.nan),
                    "infinite": filled(np.inf, np.inf), "opposed": filled(-np.inf, np.inf)}
    else:
        limits = np.iinfo(TYPES[type])
        matrices = {"highest": filled(limits.max, limits.max),
                    "lowest": filled(limits.min, limits.min)}
    for kind, matrix in matrices.items():
        for name, axis in {"all": "", "down": ", axis=0", "along": ", axis=1"}.items():
            add_outputs(cases, shape, {f"{function}_{name}_{kind}": f"{function}({matrix}{axis})"
                                       for function in ("sum", "min", "max")})


def add_gathers(cases, type, source, shape):
    define_operands(cases, source, shape)
    rows, cols = shape
    cases.add(f"R = {drawn_noise('i64', rows, cols)}", f"C = {drawn_noise('i32', rows, cols)}")
    add_outputs(cases, shape, {
        "anywhere": "W[R, C]", "of_a_view": "flipud(T).T[C, R]", "turned": "W[R.T, C.T]",
        "rows": "A[R[:, 0], :]", "columns": "W[2:, C[0, :]]", "one": "A[R[0, 0], C[0, 0]]",
        "wrapped": f"A[row_index({rows}, 1) - 1, col_index(1, {cols}) + 1]"})


def add_draws(cases, type, source, shape):
    size = f"{shape[0]}, {shape[1]}"
    add_outputs(cases, shape, {"dice": f"randint({size}, 1, 7, {type})",
                               "words": f"randint({size}, -2147483648, 2147483648, {type})"})
    if type[0] == "f":
        add_outputs(cases, shape, {"uniform": f"uniform({size}, {type})",
                                   "normal": f"normal({size}, {type})"})


@functools.cache
def directed_cases(kind, type):
    cases = Cases("lockstep 1", f"seed {2**63 - 25}")
    add, shapes = {"maps": (add_maps, MAP_SHAPES), "reductions": (add_reductions, REDUCTION_SHAPES),
                   "gathers": (add_gathers, MAP_SHAPES), "draws": (add_draws, DRAW_SHAPES)}[kind]
    for shape in shapes:
        add(cases, type, lambda *size: cases.matrix(noise(type, *size)), shape)
    if kind == "maps":
        add_operations(cases, type)
        if type[0] == "f":
            add_whole_ranges(cases, type)
    if kind == "reductions":
        for shape in (3, 5), (37, 70), (2, 8195):
            add_reduction_edges(cases, type, shape)
        cases.output("trace", f"trace({cases.matrix(noise(type, 300, 300))})")
    if kind == "draws":
        cases.add(f"trials 2 from {2**32 - 3}", "repeat 3")
        add_draws(cases, type, None, (5, 5))
        cases.add("end", "end")
    return cases


def sampled_cases(type):
    """Every operation, and for each type one other kind of case."""
    cases = Cases()
    add_operations(cases, type, with_noise=False)
    add, shape = {"f32": (add_reductions, (31, 33)), "f64": (add_draws, (3, 4099)),
                  "i32": (add_gathers, (2, 2049)), "i64": (add_maps, (31, 33))}[type]
    add(cases, type, lambda *size: cases.matrix(noise(type, *size)), shape)
    return cases


@each_type
@each_kind
def test_small_cases_equal_the_evaluator(kind, type, device, tmp_path):
    if compiles_slowly(device):
        pytest.skip("it gets the sampled cases")
    directed_cases(kind, type).check(tmp_path, device, [[], CUT_SMALL, UNFUSED])


@each_type
def test_sampled_cases_equal_the_evaluator(type, device, tmp_path):
    sampled_cases(type).check(tmp_path, device)


@pytest.mark.parametrize("rows, cols", [(700, 10), (300, 3), (4500, 16)])
def test_narrow_matrices_of_trials(rows, cols, device, tmp_path):
    """Threads hold whole rows, columns are summed as rows, and the lanes' products become one."""
    cases = Cases()
    cases.add(f"X = normal({rows}, 12, f32)", "trials 5", f"D = X @ normal(12, {cols}, f32)",
              f"E = sum(D, axis=1) * col_index(1, {cols}, f32)")
    cases.output("least", "min(D, axis=1)")
    cases.output("totals", "sum(E, axis=0)")
    cases.output("product", "E.T @ X")
    cases.add("end")
    cases.check(tmp_path, device)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_a_choice_between_one_and_minus_zero_keeps_the_sign(type, device, tmp_path):
    """NVIDIA's assembler gives 0 for -0 there. The second run finds its kernel in the cache."""
    cases = Cases()
    for i, form in enumerate(["-(X < 0.5)", "(X < 0.5) * -1", "where(X < 0.5, Z + 1, -Z)",
                              "where(X < 0.5, -Z, Z - 1)", "where(X < 0.5, Z + 2, Z) * -0.5"]):
        cases.add(f"X = uniform(8, 8, {type})", f"Z = zeros(1, 1, {type})")
        cases.output(f"o{i}", form)
    cases.check(tmp_path, device, [[], []])


def test_a_stage_keeps_its_reads_when_another_of_them_needs_a_barrier(device, tmp_path):
    """The row needs a barrier before X is read, and X needs another before it is written."""
    cases = Cases()
    cases.add("X = randint(16, 32, 0, 99)", "W = randint(34, 38, 0, 99)", "repeat 2 as i",
              "X = fliplr(X - W[i, :32])", "end")
    cases.output("x", "X")
    cases.check(tmp_path, device)


@each_type
def test_many_work_groups_whole_and_cut_equal_the_cpu(type, device, tmp_path):
    if compiles_slowly(device):
        pytest.skip("it gets the sampled cases")
    cases = Cases()
    source = functools.partial(drawn_noise, type)
    for add in add_maps, add_gathers, add_draws:
        add(cases, type, source, (1531, 1540) if is_gpu(device) else (301, 420))
    # A GPU's last shape needs three levels of partial sums.
    for shape in [(2100, 4099), (1200000, 3), (3, 1200000), (8200, 8200)] if is_gpu(device) else \
            [(301, 420)]:
        add_reductions(cases, type, source, shape)
    cases.check(tmp_path, device, [CUT_SMALL] + [[]] * is_gpu(device), against_cpu=True)
