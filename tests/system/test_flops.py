"""The count of operations is frozen, as BOINC's credit comes from it: no figure here may change."""
import json

import pytest

from support import EXAMPLES, lockstep, write_workunit

EXAMPLE_COUNTS = {
    "blocks": (2156946560, 134481416),
    "even_odd": (18000490, 18000490),
    "image_flip": (40, 40),
    "integer_product": (2009001123, 2009001123),
    "ising": (246806204, 61699503),
    "matrix_add": (8000489, 8000489),
    "max_t": (2001377320, 250095265),
    "purification": (6753986720, 1688496232),
    "triangles": (5748, 5748),
    "wigner": (34410072080, 8602518020),
}

# Its draws count 10 + 100 + 100.
SMALL = "v = uniform(1, 10)\nA = uniform(10, 10)\nB = uniform(10, 10)\n"
FIVE_ROWS = "(A[0, :] + A[1, :] + A[2, :] + A[3, :] + A[4, :])"

CORNERS = {
    "moving data": ("x = f32(flipud(A.T))[2:5, :]", 0),
    "product": ("x = (v + 1) @ A", 10 + 200),
    "powers": ("x = A ** 0 + A ** 1 + A ** 5", 600),
    "unused and repeated work": ("y = A * B\nx = A * B", 200),
    "identity": ("x = identity(10)", 100),
    "small broadcast": ("x = exp(v) + A", 200),
    "just under a large broadcast": ("x = exp(v) + zeros(3276, 10)", 2 * 32760),
    "large broadcast": ("x = exp(v) + zeros(3277, 10)", 10 + 32770),
    "slice": ("x = exp(A)[0:2, :]", 20),
    "wrapping index": ("x = exp(A)[row_index(2, 1) + 9, :]", 100 + 2),
    "trace": ("x = trace(A * B)", 20),
    "cast": ("x = f32(exp(v)) + f32(A)", 10 + 100),
    "reshape in order": ("x = reshape(exp(A), 1, 100)[0, 0]", 1),
    "reshape out of order": ("x = reshape(exp(A.T), 1, 100)[0, 0]", 100),
    "narrowed condition": ("x = where(A, f32(A), 0)", 200),
    "narrowed comparison": ("x = where(A > 0, f32(A), 0)", 200),
    "whole sum": ("x = sum(ones(100, 1000))", 100000 + 13),
    "sum across memory": ("x = sum(ones(2000, 3), axis=0)", 3 * (2000 + 63 + 2)),
    "sum along memory": ("C = ones(3, 2000)\nx = sum(C.T, axis=0)", 6000),
    "one term": ("x = sum(v, axis=0)", 0),
    "mean and norm": ("x = mean(A) + norm(B)", 101 + 201 + 1),
    "most steps": ("x = (v" + " + v" * 22 + ") + A", 23 * 100),
    "too many steps": ("x = (v" + " + v" * 23 + ") + A", 23 * 10 + 100),
    "too many constants": ("x = (v + 1 + 2 + 3 + 4 + 5 + 6 + 7 + 8) * (A + 9)", 80 + 200),
    "too many inputs": (f"x = {FIVE_ROWS} + (A + B)", 40 + 200),
    "two names for one input": (f"C = A\nx = {FIVE_ROWS} + (A + C)", 600),
    "loops": ("x = A\nrepeat 3\nrepeat 5\nx = x + 1\nend\nend", 1500),
}


def counts(workunit):
    report = json.loads(lockstep("check", workunit, "--json").stdout)
    return report["flops"], report["trial_flops"]


@pytest.mark.parametrize("name", EXAMPLE_COUNTS)
def test_examples(name):
    assert counts(EXAMPLES / f"{name}.wu") == EXAMPLE_COUNTS[name]


@pytest.mark.parametrize("name", CORNERS)
def test_corners(name, tmp_path):
    body, flops = CORNERS[name]
    workunit = write_workunit(tmp_path, f"{SMALL}{body}\noutput result = x")
    assert counts(workunit) == (210 + flops, 210 + flops)


def test_a_trial_leaves_out_the_work_before_the_trials(tmp_path):
    body = f"{SMALL}trials 7\nrepeat 3\noutput x = A + B\nend\nend"
    assert counts(write_workunit(tmp_path, body)) == (210 + 7 * 300, 300)
