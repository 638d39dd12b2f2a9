"""Bits, joins, sorts, running sums, assignments and the library give the evaluator's bits."""
import numpy as np
import pytest

from agreement import CUT_SMALL, TYPES, UNFUSED, Cases, compiles_slowly, each_type, noise
from support import run_workunit


def ways(device):
    return [[]] if compiles_slowly(device) else [[], CUT_SMALL, UNFUSED]


def extremes(type):
    dtype = TYPES[type]
    if type[0] == "f":
        whole = 2.0 ** np.finfo(dtype).nmant
        values = np.array([0, 0.3, 0.5, np.nextafter(dtype(0.5), 0), 1.5, 2.5, whole - 0.5,
                           whole + 1, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max,
                           np.inf, np.nan], dtype)
        return np.concatenate([values, -values])[None]
    limits = np.iinfo(dtype)
    return np.array([[0, 1, -1, 2, 3, -7, 31, 32, 33, 63, 64, 65, 2**31 - 1, limits.min,
                      limits.min + 1, limits.max, limits.max - 24, limits.max // 3]], dtype)


def with_ties(type, rows, cols):
    """Noise, of which half is replaced by a few values that are hard to order."""
    generator = np.random.default_rng([cols, rows])
    return np.where(generator.random((rows, cols)) < 0.5, noise(type, rows, cols),
                    generator.choice(extremes(type)[0], (rows, cols)))


@each_type
def test_elementwise_on_extreme_values(type, device, tmp_path):
    cases = Cases()
    x = cases.matrix(extremes(type))
    count = extremes(type).size
    cases.add(f"a = {x}.T", f"b = {x}[0, col_index(1, {count**2}) // {count}]",
              f"c = {x}[0, col_index(1, {count**2}) % {count}]")
    forms = ["floor(a)", "ceil(a)", "rint(a)"] + (["fma(a, b, c)"] if type[0] == "f" else [
        "a & c", "a | c", "a ^ c", "~a", "a << c", "a >> c", "a << 31", "a >> 64", "bit_count(a)",
        "bit_length(a)", "mulmod(a, b, c)", "mulmod(a, c, 2147483647)"])
    for number, form in enumerate(forms):
        cases.output(f"o{number}", form)
    cases.check(tmp_path, device, ways(device))


@each_type
def test_sorts_running_sums_and_places(type, device, tmp_path):
    shapes = [(3, 7)] if compiles_slowly(device) else \
        [(1, 1), (2, 2), (3, 7), (33, 64), (300, 17), (2, 4097), (70001, 1)]
    cases = Cases()
    for shape in shapes:
        tied, plain = cases.matrix(with_ties(type, *shape)), cases.matrix(noise(type, *shape))
        for axis in 0, 1:
            for name in "sort", "argsort", "argmin", "argmax", "cumsum":
                cases.output(f"{name}_{tied}_{axis}", f"{name}({tied}, axis={axis})")
            cases.output(f"sums_{plain}_{axis}", f"cumsum({plain}, axis={axis})")
        cases.output(f"ends_{plain}", f"[argmin({plain}), argmax({tied}), argmax({plain} * 0)]")
    cases.check(tmp_path, device, ways(device))


# Of which a tile holds many, two or one; of two tiles; of two of the CPU's pieces; of two segments.
TUNED_ROWS = [(131, 32), (57, 100), (5, 1500), (2, 4096), (3, 4097), (2, 20001), (1, 270001)]


@each_type
def test_long_rows_of_large_matrices(type, device, tmp_path):
    if compiles_slowly(device) and type not in ("f32", "f64"):
        pytest.skip("it gets one type of each width")
    cases = Cases()
    for shape in TUNED_ROWS[1::5] if compiles_slowly(device) else TUNED_ROWS:
        tied, plain = cases.matrix(with_ties(type, *shape)), cases.matrix(noise(type, *shape))
        cases.output(f"order_{tied}", f"argsort({tied}, axis=1)")
        cases.output(f"sorted_{tied}", f"sort({tied}, axis=1)")
        cases.output(f"sums_{plain}", f"cumsum({plain}, axis=1)")
    cases.add("trials 3", f"A = randint(4100, 2, -999, 999, {type}) * 1000001")
    cases.output("of_trials", "hstack(cumsum(A, axis=0), cumsum(sort(A, axis=0), axis=0))")
    cases.add("end")
    cases.check(tmp_path, device, ways(device)[:2])


def test_a_row_of_many_tiles_equals_its_spelt_out_sums(device, tmp_path):
    """The tree of its tiles takes two launches."""
    body = "output sums = cumsum(normal(2, 2200000, f32), axis=1)[:, 4001 * col_index(1, 549)]"
    got, want = (run_workunit(tmp_path, body, *way)["sums"] for way in (device, UNFUSED))
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_large_transforms_equal_the_text_of_fft(type, device, tmp_path):
    cases = Cases()
    for cols in [512] if compiles_slowly(device) else [128, 256, 512, 1024, 2048, 4096]:
        values = noise(type, 2 * (4096 // cols) + 1, cols)
        values[0] = -0.0
        x = cases.matrix(values)
        cases.add(f"a, b = fft({x}, {x} * fliplr({x}))",
                  f"output a{cols} = a", f"output b{cols} = b")
    cases.add("trials 3", f"c, d = ifft(normal(9, 128, {type}), zeros(9, 128, {type}))",
              "output of_trials = hstack(c, d)", "end")
    cases.check(tmp_path, device, ways(device))


@pytest.mark.parametrize("type", ["f32", "i32"])
def test_a_running_sum_is_the_sum_so_far(type, tmp_path):
    np.save(tmp_path / "x", noise(type, 1, 150))
    sums = ", ".join(f"sum(x[:, :{end}])" for end in range(1, 151))
    outputs = run_workunit(tmp_path, f"""x = load("x.npy")
        output a = cumsum(x)
        output b = [{sums}]""")
    assert outputs["a"].tobytes() == outputs["b"].tobytes()


@each_type
@pytest.mark.parametrize("size", [5, 150])
def test_assignment_to_parts(type, size, device, tmp_path):
    cases = Cases()
    cases.add(f"A = {cases.matrix(noise(type, size, size))}", "old = A",
              f"V = {cases.matrix(noise(type, 9, 700))}")
    statements = ["A[randint(9, 1, -3, 3), randint(1, 700, 0, 4)] += V",
                  "A[randint(9, 700, 0, 999), 2] = V", "A[1, :] = A[:, 2].T"]
    if not compiles_slowly(device):
        statements += ["A[1:, 1] += A[:-1, 1]", "A[-1, -1] = 7", "A[:, [1, 1, 0]] -= A[:, :3]",
                       "A[1:3, :] = flipud(A[1:3, :])", "A[0, argsort(A[0, :]) // 2] += 1"]
    for number, statement in enumerate(statements):
        cases.add(statement, f"output o{number} = A")
    cases.add("output before = old", "trials 3 as t", "B = A", "repeat 4 as i",
              "B[i + t, :] += B[i, :] * 3", "end", "output last = B", "end")
    cases.check(tmp_path, device, ways(device))


LIBRARY_CALLS = ["sin(x * 1e30) + cos(x) + tanh(x)", "atan2(x, x.T) + power(abs(x), x.T)",
                 "solve(A, x.T)", "histogram(A, 5, -1, 2)", "quantile(A, [0.1, 0.8], axis=0)",
                 "cholesky(A @ A.T)", "eigvalsh(A)", "var(A, axis=1) + median(A)",
                 "choice(abs(x), 9) + bincount(permutation(9) // 2, 9)", "diag(x) + diag(A)"]


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_library_in_trials(type, device, tmp_path):
    cases = Cases()
    cases.add("trials 3", f"A = normal(4, 4, {type})", f"x = normal(1, 4, {type})")
    for number, call in enumerate(LIBRARY_CALLS[:3] if compiles_slowly(device) else LIBRARY_CALLS):
        cases.output(f"o{number}", call)
    for call in ["fft(A, A.T)"] + ["qr(A[:, 1:])", "eigh(A)"] * (not compiles_slowly(device)):
        cases.add(f"a, b = {call}", f"output {call[:2]}_a = a", f"output {call[:2]}_b = b")
    cases.add("end")
    cases.check(tmp_path, device, ways(device))
