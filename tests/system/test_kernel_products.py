"""Products of every type, with every kernel variant, on the shapes and values that break kernels.

An output's name gives its case and then rows x cols x depth.
"""
import functools
import itertools

import numpy as np
import pytest

from agreement import (CUT_SMALL, TYPES, UNFUSED, Cases, compiles_slowly, drawn_noise, each_type,
                       is_gpu, noise, variant_options)

AROUND_TILES = [
    (15, 17, 129), (16, 16, 16), (17, 15, 65), (31, 33, 63), (32, 32, 64), (33, 31, 100),
    (63, 65, 31), (64, 64, 32), (65, 63, 33), (127, 129, 7), (128, 128, 16), (129, 127, 17),
    (255, 257, 5), (256, 256, 8), (257, 255, 9), (12, 20, 600), (9, 9, 9), (530, 10, 12),
    (10, 530, 12), (9, 4200, 4), (4200, 9, 4)]
SHALLOW = [(70, 130, 1), (130, 70, 2), (67, 67, 3), (1, 1, 1)]
THIN = [(1, 1, 300), (1, 300, 70), (300, 1, 70), (2, 3, 4), (8, 270, 33), (270, 8, 33),
        (3, 1030, 5), (1030, 7, 5), (8, 8, 257)]
DEEP = [(9, 10, 8192), (2, 9, 8193), (10, 9, 2 * 8192 + 37)]


def label(name, shape):
    return f"{name}_{'x'.join(map(str, shape))}"


def operands(type, shape):
    rows, cols, depth = shape
    return noise(type, rows, depth), noise(type, depth, cols + 1)[:, 1:].copy()


def framed(cases, values, before, after):
    """A slice from the middle of a matrix whose other entries spoil any sum that they enter."""
    poison = np.nan if values.dtype.kind == "f" else 0x55555555
    whole = cases.matrix(np.pad(values, (before, after), constant_values=poison))
    return f"{whole}[{before}:{before + values.shape[0]}, {before}:{before + values.shape[1]}]"


# Ways to give a kernel the same values in another layout.
LAYOUTS = {
    "n": lambda cases, values: cases.matrix(values),
    "t": lambda cases, values: f"{cases.matrix(values.T.copy())}.T",
    "slice": lambda cases, values: framed(cases, values, 1, 2),
    "aligned": lambda cases, values: framed(cases, values, 4, 4 + -values.shape[1] % 4),
    "slicet": lambda cases, values: f"{framed(cases, values.T, 3, 2)}.T",
    "flipud": lambda cases, values: f"flipud({cases.matrix(values[::-1].copy())})",
    "fliplr": lambda cases, values: f"fliplr({cases.matrix(values[:, ::-1].copy())})",
}


def add_product(cases, name, a, b, left="n", right="n"):
    cases.output(label(name, (len(a), b.shape[1], len(b))),
                 f"{LAYOUTS[left](cases, a)} @ {LAYOUTS[right](cases, b)}")


def add_layouts(cases, type):
    shapes = [(68, 132, 20), (37, 41, 19), (5, 70, 21), (70, 4, 24)]
    pairs = [*itertools.product("nt", repeat=2), *((name, name) for name in list(LAYOUTS)[2:]),
             ("flipud", "fliplr"), ("fliplr", "aligned"), ("slice", "flipud")]
    for shape, (left, right) in itertools.product(shapes, pairs):
        add_product(cases, f"{left}_{right}", *operands(type, shape), left, right)


def add_unstored_operands(cases, type):
    a, b = map(cases.matrix, operands(type, (35, 35, 35)))
    for name, expression in {
        "ones": f"ones(20, 35, {type}) @ {a} @ ones(35, 18, {type})",
        "indices": f"row_index(33, 19, {type}) @ col_index(19, 34, {type})",
        "identity": f"identity(35, {type}) @ {a}",
        "broadcast_row": f"({a}[0, :] + zeros(20, 1, {type})) @ {b}",
        "broadcast_column": f"{a} @ {b}[:, 0 * col_index(1, 20)]",
        "itself": f"{a} @ {a}",
        "own_transpose": f"{a} @ {a}.T - {a}.T @ {a}",
    }.items():
        cases.output(name, expression)
    cases.add(f"X = {a}", "repeat 3 as i", f"X = X @ {b}", "output carried = X",
              f"output moving_row = X[i, :] @ {a}", "end")


def add_float_edges(cases, type, shape):
    limits = np.finfo(TYPES[type])
    a, b = operands(type, shape)
    # Every term underflows to -0, which a padding of +0 would turn into +0.
    add_product(cases, "minus_zero", -abs(a) * limits.tiny, abs(b) * limits.tiny)
    add_product(cases, "plus_zero", -abs(a), np.zeros_like(b))
    add_product(cases, "subnormal_inputs", a * limits.smallest_subnormal * 64, b * 3)
    add_product(cases, "subnormal_sums", a * np.sqrt(limits.tiny), b * np.sqrt(limits.tiny) / 64)
    add_product(cases, "overflow", a * (limits.max / 8), b)
    a[0, 0], a[-1, -1], a[1, 1], b[-1, 2], b[0, -1], b[1, 0] = \
        np.inf, np.nan, -np.inf, np.inf, np.nan, 0
    add_product(cases, "nan_and_infinity", a, b)


def add_integer_edges(cases, type, shape):
    limits = np.iinfo(TYPES[type])
    edges = np.array([limits.min, limits.max, -1, 0, 1, 255, 128, -256], TYPES[type])
    a, b = operands(type, shape)
    add_product(cases, "extremes", edges[a % 8], edges[b % 8])
    add_product(cases, "all_bits_set", np.full_like(a, -1), np.full_like(b, -1))


@functools.cache
def directed_products(type):
    cases = Cases()
    for name, shapes in {"tile": AROUND_TILES, "shallow": SHALLOW, "thin": THIN,
                         "deep": DEEP}.items():
        for shape in shapes:
            add_product(cases, name, *operands(type, shape))
    add_layouts(cases, type)
    add_unstored_operands(cases, type)
    for shape in (19, 21, 13), (3, 20, 37):
        (add_float_edges if type[0] == "f" else add_integer_edges)(cases, type, shape)
    if type[0] == "f":
        tiny = np.full((9, 8195), np.finfo(TYPES[type]).tiny)
        add_product(cases, "minus_zero", -tiny, tiny.T.copy())
    else:  # sums of byte products pass 2^31, where a saturating instruction would stick
        add_integer_edges(cases, type, (9, 9, 40000))
    return cases


@each_type
def test_small_products_equal_the_evaluator(type, device, tmp_path):
    """Unfused, every product runs on the tuned kernels. Fused, small ones are generated."""
    ways = [options + UNFUSED for options in variant_options(device, [type]) + [CUT_SMALL]]
    directed_products(type).check(tmp_path, device, ways + [[]] * (not compiles_slowly(device)))


@each_type
def test_shallow_products_of_trials_equal_the_evaluator(type, device, tmp_path):
    """Their entries are computed in the tiles that use them, from shared and own factors."""
    cases = Cases()
    cases.add(f"X = {cases.matrix(noise(type, 411, 16))}", "trials 3",
              f"W = {drawn_noise(type, 10, 16)}")
    cases.output("along", "max(X @ W.T + 1, axis=1)")
    cases.output("down", "sum(W[:, 3:8] @ X[:, :5].T, axis=0)")
    cases.output("outer", "X[:, :1] @ W[:1, :13]")
    cases.add("end")
    cases.check(tmp_path, device)


def drawn_products(type, shapes):
    cases = Cases()
    for form, shape in shapes:
        rows, cols, depth = shape
        for name, turn, size in ("A", form[0], (rows, depth)), ("B", form[1], (depth, cols)):
            cases.add(f"{name} = {drawn_noise(type, *(size[::-1] if turn == 't' else size))}")
        cases.output(label(form, shape),
                     f"A{'.T' * (form[0] == 't')} @ B{'.T' * (form[1] == 't')}")
    return cases


MEDIUM = [("nn", (512, 256, 192)), ("nt", (300, 390, 131)), ("tn", (390, 300, 130)),
          ("tt", (259, 261, 133)), ("nn", (70, 66, 8300)), ("nt", (5, 300, 8300)),
          ("tn", (20000, 3, 40))]
# Several waves of the largest tiles, so that there is something to cut, and races can show.
LARGE = [("nn", (4096, 2304, 512)), ("tn", (2307, 2309, 259)), ("nt", (1024, 1024, 1024)),
         ("nn", (600, 520, 2 * 8192 + 5)), ("tt", (130, 140, 100000)), ("nn", (1, 1, 3000000)),
         ("nn", (300000, 2, 33)), ("nn", (4, 300000, 33)), ("nn", (70000, 17, 20))]


@each_type
def test_larger_products_whole_and_cut_equal_the_cpu(type, device, tmp_path):
    if compiles_slowly(device) and type != "f32":
        pytest.skip("it gets one type")
    variants = [[]] if compiles_slowly(device) else variant_options(device, [type])
    ways = [options + CUT_SMALL for options in variants] + (variants if is_gpu(device) else [])
    drawn_products(type, MEDIUM + LARGE * is_gpu(device)).check(tmp_path, device, ways, True)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_runs_are_added_in_order_when_the_result_is_large(type, device, tmp_path):
    """Above 2^18 entries the runs have no scratch memory. Every row here is the same."""
    cases = Cases()
    a, b = map(cases.matrix, operands(type, (1, 16, 8192 + 9)))
    cases.add(f"A = {a} * ones(513, 1, {type})", f"B = {b}[:, col_index(1, 512) % 16]")
    cases.output("wrong", f"sum(i32(A @ B != ({a} @ {b})[0, col_index(1, 512) % 16]))")
    cases.evaluated = {"wrong": np.array(0)}
    cases.check(tmp_path, device)
