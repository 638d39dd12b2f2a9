"""Sparse matrices: their files, their products to the bit, and their parts."""
import gzip
import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from agreement import CUT_SMALL, UNFUSED, Cases, compiles_slowly, each_type, noise
from support import CPU, lockstep, run_workunit, write_workunit

DENSE = np.array([[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 0, 0.25], [0, 0, 7, 0]])
BANNER = "%%MatrixMarket matrix coordinate "


def as_dense(folder, file, type=""):
    return run_workunit(folder, f'S = load_sparse("{file}"{type})\n'
                                "output A = S @ identity(cols(S), S.dtype)")["A"]


def digest(folder, file):
    workunit = write_workunit(folder, f'output y = load_sparse("{file}") @ ones(4, 1)')
    return json.loads(lockstep("check", workunit, "--json").stdout)["digest"]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dia", "bsr"])
def test_every_format_that_scipy_saves_is_one_job(format, compressed, tmp_path):
    matrix = scipy.sparse.coo_matrix(DENSE)
    scipy.io.mmwrite(tmp_path / "S.mtx", matrix)
    scipy.sparse.save_npz(tmp_path / "S.npz", matrix.tobsr((2, 2)) if format == "bsr" else
                          matrix.asformat(format), compressed)
    assert np.array_equal(as_dense(tmp_path, "S.npz"), DENSE)
    assert digest(tmp_path, "S.npz") == digest(tmp_path, "S.mtx")


@pytest.mark.parametrize("text", [
    "real general\n2 3 5\n2 3 0.1\n1 1 4\n2 3 0.2\n1 1 -4\n2 3 0.3\n",
    "integer symmetric\n3 3 2\n3 1 7\n2 2 -1\n", "pattern general\r\n2 2 1\r\n1 2\r\n",
    "real skew-symmetric\n2 2 1\n2 1 0.5\n", "real general\n2 2 0\n"])
@pytest.mark.parametrize("type", ["", ", f32"])
def test_the_entries_are_those_of_load(text, type, tmp_path):
    (tmp_path / "S.mtx.gz").write_bytes(gzip.compress((BANNER + text).encode()))
    want = run_workunit(tmp_path, f'output A = load("S.mtx.gz"{type})')["A"]
    got = as_dense(tmp_path, "S.mtx.gz", type)
    assert got.dtype == want.dtype and np.array_equal(got, want)


def test_memory_follows_the_entries(tmp_path):
    (tmp_path / "S.mtx").write_text(BANNER + "real general\n3000000 3000000 1\n2999999 5 2.5\n")
    outputs = run_workunit(tmp_path, """S = load_sparse("S.mtx")
        y = S @ row_index(cols(S), 1, f64)
        output found = [max(y), f64(argmax(y))]""")
    assert outputs["found"].tolist() == [[10, 2999998]]


def saved_with(folder, **changes):
    members = {"format": "csr", "shape": [2, 2], "indptr": [0, 1, 2], "indices": [0, 1],
               "data": [1.0, 2.0]} | changes
    np.savez(folder / "S.npz", **{name: each for name, each in members.items() if each is not None})


@pytest.mark.parametrize("changes", [
    {"indices": [0, 2]}, {"indices": [-1, 0]}, {"indptr": [0, 2, 1]}, {"indptr": [0, 1, 3]},
    {"indptr": [0, 2]}, {"data": [1.0]}, {"data": [1j, 2]}, {"shape": [2]}, {"shape": [0, 2]},
    {"shape": [2**40, 2]}, {"format": "lil"}, {"format": None}, {"indices": None}])
def test_a_broken_file_is_refused(changes, tmp_path):
    saved_with(tmp_path)
    assert np.array_equal(as_dense(tmp_path, "S.npz"), [[1, 0], [0, 2]])
    saved_with(tmp_path, **changes)
    assert "S.npz" in lockstep("check", tmp_path / "job.wu", code=2).stderr.splitlines()[0]


@pytest.mark.parametrize("body", ["S + 1", "S @ S", "S[0, 0]", "sum(S)", "S", "cholesky(S)"])
def test_a_sparse_matrix_serves_only_in_products(body, tmp_path):
    scipy.io.mmwrite(tmp_path / "S.mtx", scipy.sparse.coo_matrix(DENSE))
    workunit = write_workunit(tmp_path, f'S = load_sparse("S.mtx")\noutput y = {body}')
    assert "sparse" in lockstep("check", workunit, code=2).stderr.splitlines()[0]


class SparseCases(Cases):
    def sparse(self, values):
        name = f"m{len(self.inputs)}"
        self.inputs[f"{name}.npz"] = values
        self.add(f'{name} = load_sparse("{name}.npz")')
        return name

    def write(self, folder):
        workunit = super().write(folder)
        for name, values in self.inputs.items():
            if name.endswith(".npz"):
                scipy.sparse.save_npz(folder / name, scipy.sparse.csr_matrix(values))
        return workunit


@each_type
def test_products_take_the_stored_terms_in_order(type, device, tmp_path):
    cases = SparseCases()
    cases.add("def times(S, X)", "return S @ X", "end")
    shapes = [(6, 17000)] + [(1, 1), (9, 7), (300, 200)] * (not compiles_slowly(device))
    for rows, cols in shapes:
        share = np.linspace(1, 0, rows)[:, None]  # from a full row to an empty one
        name = cases.sparse(noise(type, rows, cols) *
                            (np.random.default_rng(1).random((rows, cols)) < share))
        right, left = cases.matrix(noise(type, cols, 3)), cases.matrix(noise(type, 2, rows))
        cases.output(f"right_{name}", f"times({name}, {right})")
        cases.output(f"left_{name}", f"{left} @ {name} + ({name}.T @ {left}.T).T")
        cases.output(f"missing_{name}", f"{name} @ ({right}[:, 1] " +
                     ("/ 0)" if type[0] == "f" else "* 0)"))
    cases.add("trials 3", f"x = randint({cols}, 1, -9, 9, {type})", "repeat 2",
              f"x += {name}.T @ ({name} @ x)", "end", "output last = x[:9, :]", "end")
    cases.check(tmp_path, device, [[]] + [CUT_SMALL, UNFUSED] * (not compiles_slowly(device)))


def test_parts_carry_the_matrix(tmp_path):
    scipy.io.mmwrite(tmp_path / "S.mtx", scipy.sparse.coo_matrix(DENSE))
    workunit = write_workunit(tmp_path, 'S = load_sparse("S.mtx", f32)\ntrials 4\n'
                                        "output y = S @ uniform(4, 1, f32)\nend")
    lockstep("run", workunit, "-o", tmp_path / "whole.npz", *CPU)
    lockstep("split", workunit, "--parts", "2", "-o", tmp_path / "parts")
    (tmp_path / "S.mtx").unlink()
    for part in (tmp_path / "parts").glob("*.wu"):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *CPU)
    lockstep("merge", tmp_path / "parts", "-o", tmp_path / "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()
