"""Likely mistakes are refused with an edit for each meaning, and their look-alikes run."""
import re

import numpy as np
import pytest

from support import lockstep, run_workunit, write_workunit

A = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])
v = np.array([[10.0, 20, 30]])
c = np.array([[1.0], [2], [4]])
y = np.array([[3.0, 5, 10]])
FILES = {
    "y": y[0], "z": 2 * y[0], "row": y, "one": np.array([2.0]), "from_one": np.array([3, 1, 2]),
    "order": np.array([2, 0, 1]), "mask": np.array([True, False, True]),
    "edges": np.array([[1.0, 0, 70], [3, 2, 80]]), "huge": np.array([[1, -1e300, np.inf]]),
}
PRELUDE = f'A = {A.tolist()}\nv = {v.tolist()}\nc = {c.tolist()}\ny = load("y.npy")\n'
HITS = "ones(1, 4097, f32) > 0"


@pytest.fixture
def folder(tmp_path):
    for name, values in FILES.items():
        np.save(tmp_path / f"{name}.npy", values)
    return tmp_path


def refusal(folder, body):
    workunit = write_workunit(folder, PRELUDE + re.sub("[{}]", "", body))
    message = lockstep("check", workunit, code=2).stderr.splitlines()[0]
    assert re.search(r"job\.wu:\d+:\d+: ", message)
    return message


def value_of(folder, body):
    """The last statement outputs x; a lone expression stands for that statement."""
    body = re.sub("[{}]", "", body if "output" in body else f"output x = {body}")
    return run_workunit(folder, PRELUDE + body)["x"].tolist()


def edited(body, text, outermost=False):
    """Replaces the innermost part in braces, or the outermost."""
    return re.sub(r"\{.*\}" if outermost else r"\{[^{}]*\}", lambda _: text, body)


# Where each kind of message holds the text to write. That replaces the part of the body in braces;
# where braces nest, the hints in WHOLE replace the outer part.
FROM_ONE = "write (.*) if it counts from 1"
WRAP = "(?:write|, or) ((?:(?!, or ).)*) to wrap round"
TURN = "write (.*) for a (?:column|row) of indices"
KEEP = "write (.*) to keep the chosen"
LOOK_UP = r"(?:or the index|if that is meant, write) (where.*0\))"
COLUMN = "write (.*) for a column, or"
ROW = ", or (.*) for a row"
INNER = "write (.*) for the inner product"
OUTER = ", or (.*) for the outer"
ONLY = "write (.*)$"
WHOLE = [KEEP, INNER, OUTER]

MISTAKES = [
    # Indices that are given, and out of range
    ("A[{3}, 0]", {FROM_ONE: 7, WRAP: 1}),
    ("A[0, {-4}]", {WRAP: 3}),
    ("A[{rows(A) + 1}, 0]", {WRAP: 4}),
    ("A[0, {i32(3.5)}]", {FROM_ONE: 3, WRAP: 1}),
    ("(v + 0 * uniform(1, 3))[0, {[1, 2, 3]}]", {FROM_ONE: v, WRAP: [[20, 30, 10]]}),
    ('A[{load("from_one.npy", i32).T}, :]', {FROM_ONE: A[[2, 0, 1]]}),
    ('k = i32(f64(load("from_one.npy")))\nj = fliplr(k)\noutput x = v[0, {j}]',
     {FROM_ONE: [[20, 10, 30]]}),
    ('E = i64(load("edges.npy"))\noutput x = A[{E[:, 0]}, E[:, 1]]', {FROM_ONE: [[1], [10]]}),
    ('k = load("from_one.npy")\nrepeat 3 as i\noutput x = v[0, {k[0, i]}]\nend',
     {FROM_ONE: [30, 10, 20]}),
    ("trials 3 from 1 as t\noutput x = v[0, {t}]\nend", {FROM_ONE: v[0], WRAP: [20, 30, 10]}),
    ("repeat 4 as i\nk = i32(i)\noutput x = v[0, {k}]\nend", {WRAP: [10, 20, 30, 10]}),
    ("k = 0\nrepeat 2\noutput x = v[0, {k}]\nk = 4\nend", {WRAP: [10, 20]}),
    # Indices along the slice
    ("A[{[2, 0, 1]}, :]", {TURN: A[[2, 0, 1]]}),
    ("A[{[2, 0]}, :]", {TURN: A[[2, 0]]}),
    ("c[{2 - col_index(1, 3)}, :]", {TURN: c[::-1]}),
    ("A[1:, {[2, 0].T}]", {TURN: A[1:, [2, 0]]}),
    ("A[:1, {(row_index(2, 1) + 1)}]", {TURN: [[2, 3]]}),
    # Several faults in one index
    ('A[{load("from_one.npy")}, :]', {FROM_ONE: A[[2, 0, 1]], WRAP: A[[0, 1, 2]]}),
    ('A[:, {load("edges.npy")[:, 0]}]', {FROM_ONE: A[:, [0, 2]]}),
    ("A[{[2.0, 0.0]}, :]", {ONLY: A[[2, 0]]}),
    ("A[0, {3.0}]", {FROM_ONE: 3, WRAP: 1}),
    # Masks
    ("{v[:, {v > 15}]}", {KEEP: [[0, 20, 30]]}),
    ("{v[0, {i64(v > 15)}]}", {KEEP: [[0, 20, 30]], LOOK_UP: [[10, 20, 20]]}),
    ('{A[{load("mask.npy")}, :]}', {KEEP: A * [[1], [0], [1]]}),
    ('m = load("mask.npy", i64).T\noutput x = {A[{m}, 1]}', {KEEP: [[2], [0], [8]]}),
    ("m = i32((c > 1) * (c < 3))\noutput x = {A[{m}, :]}", {KEEP: A * [[0], [1], [0]]}),
    ("v[0, {i64(A > 4)}]", {LOOK_UP: 10 + 10 * (A > 4)}),
    ("big = rows(A) > 2\noutput x = v[0, {big}]", {LOOK_UP: 20}),
    # 1-D files
    ("A @ c - {y}", {COLUMN: A @ c - y.T, ROW: A @ c - y}),
    ("w = f64(f32(y)) ** 2\noutput x = {-w} * c", {COLUMN: -y.T**2 * c, ROW: -y**2 * c}),
    ("where(c > 1, 0, {y - mean(y)})", {COLUMN: [[-3], [0], [0]]}),
    ('2 * load("z.npy").T - {y}', {COLUMN: 3 * y.T}),
    ("(c - y.T) * {y}", {COLUMN: (c - y.T) * y.T}),
    ('A[row_index(3, 1), {load("order.npy")}]', {COLUMN: [[3], [4], [8]], ROW: A[:, [2, 0, 1]]}),
    ("y - mean({y}, axis=0)", {COLUMN: y - 6, ROW: 0 * y}),
    ("max({y * v}, axis=0)", {COLUMN: [[300]]}),
    ("{y.T @ {y}}", {INNER: y @ y.T, OUTER: y.T @ y}),
    ("{c @ {(y + 1)}}", {INNER: c.T @ (y + 1).T, OUTER: c @ (y + 1)}),
    ("ones(2, 1) @ {y}", {ONLY: [y[0], y[0]]}),
    # Numbers that their type cannot hold
    ("{i32(3000000000)}", {ONLY: 3000000000}),
    ("{i32(-2147483649.5)}", {ONLY: -2147483649}),
    ("{i64(2.0 ** 63)}", {ONLY: 2.0**63}),
    ("{f32(1e39)}", {ONLY: 1e39}),
    ("{f32(1e-46)}", {ONLY: 1e-46}),
    ("randint(1, 2, 2147483647, 2147483649, {i32}) > 0", {ONLY: [[1, 1]]}),
    ("randint(1, 1, -2147483649, -2147483648, {i32})", {ONLY: [[-2147483649]]}),
    ("randint(1, 1, 16777217, 16777218, {f32})", {ONLY: [[16777217]]}),
    ("{ones(1, 1, f32)} * 1e39", {ONLY: [[1e39]]}),
    ("h = 1e-25\noutput x = maximum(h * h, {zeros(1, 1, f32)})", {ONLY: [[1e-25 * 1e-25]]}),
    ("where([0], {ones(1, 1, f32)}, -1e300)", {ONLY: [[-1e300]]}),
    ('H = load("huge.npy")\noutput x = {f32(H.T)}', {ONLY: FILES["huge"].T}),
    ("none = 0\noutput x = {[1] // none}", {ONLY: [[np.inf]]}),
    # The first hint for a count in f32 must not lead to the next refusal.
    (f"n = 0\nrepeat 4097\nn = n + {{sum({HITS})}}\nend\noutput x = n", {ONLY: 4097**2}),
    (f"n = 0.0\nrepeat 4097\nn = {{sum({HITS})}} + n\nend\noutput x = n", {ONLY: 4097**2}),
    (f"n = 0\nrepeat 4097\nn = n - {{sum({HITS})}}\nend\noutput x = n", {ONLY: -4097**2}),
]


@pytest.mark.parametrize("body, meanings", MISTAKES, ids=[body for body, _ in MISTAKES])
def test_each_hint_gives_what_was_meant(body, meanings, folder):
    message = refusal(folder, body if "output" in body else f"output x = {body}")
    for hint, meant in meanings.items():
        mended = edited(body, re.search(hint, message)[1], hint in WHOLE)
        assert value_of(folder, mended) == np.asarray(meant).tolist(), mended


@pytest.mark.parametrize("body, count", [
    (f"n = f32(0)\nrepeat 4097\nn = n + {{sum({HITS})}}\nend", 4097**2),
    (f"n = f32(0)\nrepeat 17\nrepeat 241\nn = {{f32(sum(i32({HITS})))}} + n\nend\nend", 4097**2),
    (f"n = zeros(1, 1, f32)\nrepeat 4097\nn = n + {{sum({HITS}, axis=1)}}\nend", [[4097**2]]),
    (f"n = f32(0)\nrepeat 4097\nk = sum({HITS})\nmore = {{k}} + n\nn = more\nend", 4097**2),
    (f"n = f32(0)\nrepeat 17\nk = f32(0)\nrepeat 241\nk = k + sum({HITS})\nend\nn = n + {{k}}\nend",
     4097**2),
    ("n = f32(16777215)\nrepeat 2\nn = n + {(f32(1) > 0)}\nend", 2**24 + 1),
    ("n = f32(16777215)\nrepeat 2\nn = n + {f32(where(f32(1) > 0, 1, 0))}\nend", 2**24 + 1),
    ("n = f32(16777215)\nrepeat 2\nn = where(f32(1) > 0, n + 1, n)\nend", 2**24 + 1),
])
def test_hint_for_a_count_makes_it_exact(body, count, folder):
    hint = re.search("on line (.*) write '(.*)'(?:, and here (.*))?$", refusal(folder, body))
    lines = edited(body, hint[3]).split("\n")
    lines[int(hint[1]) - 2 - PRELUDE.count("\n")] = hint[2]
    assert value_of(folder, "\n".join(lines) + "\noutput x = n") == count


def test_counts_of_successive_loops_add_up(folder):
    loop = f"repeat 3000\nn = n + sum({HITS})\nend\n"
    assert "could count to 24582000" in refusal(folder, "n = f32(0)\n" + 2 * loop)


def test_a_setting_can_make_a_mistake(tmp_path):
    workunit = write_workunit(tmp_path, "param k = 0\noutput x = [1, 2][0, k]")
    assert "out of range" in lockstep("check", workunit, "--set", "k=2", code=2).stderr


LOOK_ALIKES = {
    "A[-3, 2]": 3,
    "v[0, [1, 2, 3] + 0]": [[20, 30, 10]],
    "v[0, col_index(1, 4)]": [[10, 20, 30, 10]],
    "v[0, i32([4294967297])]": [[20]],
    'v[0, i64(load("edges.npy"))[:, 1]]': [[10], [30]],
    'v[0, i64(load("edges.npy").T)[1:, :][0, :]]': [[10, 30]],
    'v[0, i64(fliplr(load("edges.npy")))[0, 2]]': 20,
    "A[[0, 1, 2], [0, 1, 2]]": [[1, 5, 10]],
    "A[[1], :]": A[1:2],
    "A[[[0, 1, 2], [2, 2, 2]], :]": [[1, 5, 10], [7, 8, 10]],
    'A[:, load("order.npy")]': A[:, [2, 0, 1]],
    "v[0, i64((v > 15) + (v > 25))]": v,
    "v[0, sum(i64(v > 15))]": 30,
    "y - y.T": y - y.T,
    "y.T ** 2 + y * y": y.T**2 + y**2,
    'load("z.npy").T - y': 2 * y.T - y,
    "y.T @ y.T.T": y.T @ y,
    'c - load("row.npy")': c - y,
    'c @ load("one.npy") + sum(load("one.npy"), axis=0)': 2 * c + 2,
    "ones(2, 1) * y": [y[0], y[0]],
    "sum(A - y, axis=0) + sum(y, axis=1)": (A - y).sum(0, keepdims=True) + 18,
    "y @ A": y @ A,
    "A[:, 1] + A[1, :]": A[:, 1:2] + A[1:2],
    "i32(2147483647.9) + i32(-2147483648.9)": -1,
    "randint(1, 1, 2147483647, 2147483648, i32)": [[2**31 - 1]],
    "f32(1e-45) * 3.4028235e38 * 0.0e-999": 0,
    'f32(load("huge.npy")[0, 2])': np.inf,
    "[7] // [0]": [[0]],
}


def test_look_alikes_run(folder):
    got = run_workunit(folder, PRELUDE + "\n".join(
        f"output x{i} = {text}" for i, text in enumerate(LOOK_ALIKES)))
    assert {text: got[f"x{i}"].tolist() for i, text in enumerate(LOOK_ALIKES)} == \
        {text: np.asarray(value).tolist() for text, value in LOOK_ALIKES.items()}


@pytest.mark.parametrize("body", [
    "k = 0\nrepeat 9\nx = v[0, k]\nk = k + 1\nend",
    "k = 0\nrepeat 4 as i\nx = v[0, k]\nk = i\nend",
    "k = 9\nk = 1\nx = v[0, k]",
    "K = [[0, 9], [9, 1]]\nrepeat 2 as i\nx = v[0, K[i, i]]\nend",
    "repeat 2 as i\nk = [9, 1][0, i]\nend\nx = v[0, k]",
    "n = f32(0)\nrepeat 4096\nn = n + sum(ones(1, 4096, f32) > 0)\nend",
    f"repeat 4097\nn = f32(0)\nrepeat 9\nn = n + sum({HITS})\nend\nend",
    f"trials 4097\nn = f32(0)\nrepeat 9\nn = n + sum({HITS})\nend\nend",
    f"zero = f32(0)\nn = zero\nrepeat 4097\nx = n\nn = zero + sum({HITS})\nend",
    f"n = zeros(1, 4097, f32)\nrepeat 4097\nn = n + ({HITS})\nend",
    f"n = f64(0)\nrepeat 4097\nn = n + sum(f64({HITS}))\nend",
    f"n = f32(0)\nrepeat 4097\nn = n / 2 + sum({HITS})\nend",
    f"n = f32(0)\nrepeat 4097\nn = n + sum(2 * ({HITS}) - 1)\nend",
])
def test_look_alikes_in_loops_are_accepted(body, folder):
    lockstep("check", write_workunit(folder, PRELUDE + body))


def test_no_output_gets_a_notice(tmp_path):
    workunit = write_workunit(tmp_path, "x = [1]")
    assert "will hold no values" in lockstep("check", workunit).stderr
    assert lockstep("check", workunit, "--quiet").stderr == ""
