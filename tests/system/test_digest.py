"""What changes a workunit's digest and what does not, and the text that it hashes."""
import gzip
import hashlib
import json

import numpy as np
import pytest

from support import lockstep, write_workunit

JOB = """param n = 4
param rate = 0.5
param file = "a.csv"
seed 7
A = load(file, f32)
trials 8 from 2 as t
  output x = sum(A[:, 1:] * uniform(1, 1, f32), axis=0) - n * rate
end"""

CANONICAL = """lockstep 1
param n 4
param rate 0x3fe0000000000000
param file
seed 7
= A (load {} f32)
trials t
output x (- (sum (* (index A (slice . .) (slice 1 .)) (uniform 1 1 f32)) (axis 0)) (* n rate))
end
"""

# Every form that JOB lacks.
FORMS = ("repeat 2 as i\nx = -[[1], [2]].T @ [[1], [-2]] ** 2 // 3 % 4 + (i < 1) + (i <= 1)\n"
         "y = where(i > 1, i >= 1, i == 1) != -9223372036854775808\nend\nrepeat 1\nz = 1 / 2\nend")
CANONICAL_FORMS = """lockstep 1
repeat i 2
= x (+ (+ (% (// (@ (- (.T (list (list 1) (list 2)))) (** (list (list 1) (list (- 2))) 2)) 3) 4) \
(< i 1)) (<= i 1))
= y (!= (where (> i 1) (>= i 1) (== i 1)) -9223372036854775808)
end
repeat 1
= z (/ 1 2)
end
"""

FUNCTIONS = ('def abs(x, T)\nx[0, :] += ~x << 1\nreturn astype(x, T), ones(1, 1, x.dtype)\nend\n'
             'S = load_sparse("s.mtx")\nx = [1]\nx *= 2\nx[0, 0] = 3\nx[0, 0] -= 4\n'
             'a, b = abs(x, f32)\ny = sin(a)')
CANONICAL_FUNCTIONS = """lockstep 1
def abs x T
= x (add_at x 0 (slice . .) (<< (~ x) 1))
return (astype x T) (ones 1 1 (.dtype x))
end
= S (load_sparse {})
= x (list 1)
= x (* x 2)
= x (put x 0 0 3)
= x (add_at x 0 0 (- 4))
= a b (call abs x f32)
= y (sin a)
"""


@pytest.fixture
def digest(tmp_path):
    (tmp_path / "a.csv").write_text("1,2,nan\n")

    def of(body, *options):
        checked = lockstep("check", "--json", write_workunit(tmp_path, body), *options)
        return json.loads(checked.stdout)["digest"]
    return of


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_digest_hashes_the_canonical_text(digest):
    values = sha256(b"f32 1 3\n" + np.array([1, 2, np.nan], "<f4").tobytes())
    assert digest(JOB) == sha256(CANONICAL.format(values).encode())
    assert digest(FORMS) == sha256(CANONICAL_FORMS.encode())


@pytest.mark.parametrize("old, new", [
    ("seed 7", "\n  seed  7 # note\n"), ("n * rate", "(n*\n(rate))"), ("0.5", "5e-1"),
    ("n = 4", "n = 2 * 2"), ("8 from 2", "3"), ("load(file", 'load("a.csv"'),
])
def test_spelling_and_trial_range_do_not_count(old, new, digest):
    assert digest(JOB.replace(old, new)) == digest(JOB)


def test_every_statement_and_param_counts(digest):
    edits = [("", ""), ("n = 4", "n = 5"), ("n = 4", "n = 4.0"), ("seed 7", "seed 8"),
             ("seed 7", "seed 7\nunused = 1"), ("f32", "f64"), ("output x", "output y"),
             (" as t", ""), ("n * rate", "rate * n"), ("1:", ":1"), ("axis=0", "axis=1")]
    assert len({digest(JOB.replace(*edit)) for edit in edits}) == len(edits)


def test_a_param_counts_the_same_when_set(digest):
    written = JOB.replace("n = 4", "n = -3").replace("0.5", "2.0")
    assert digest(JOB, "--set", "n=-3", "--set", "rate=2") == digest(written) != digest(JOB)


def test_a_file_counts_by_its_values(digest, tmp_path):
    np.save(tmp_path / "same.npy", np.array([1, 2, -np.nan], ">f8"))
    (tmp_path / "same.csv.gz").write_bytes(gzip.compress(b"a;b;c\r\n1,0;2,0;NaN\r\n"))
    np.save(tmp_path / "other.npy", np.array([1, 2.001, np.nan]))
    assert digest(JOB, "--set", "file=same.npy") == digest(JOB)
    assert digest(JOB.replace("a.csv", "same.csv.gz")) == digest(JOB)
    assert digest(JOB, "--set", "file=other.npy") != digest(JOB)


def test_a_file_counts_by_its_shape_and_type_too(digest, tmp_path):
    digests = set()
    for values in np.zeros((2, 3)), np.zeros((3, 2)), np.zeros((2, 3), np.int64):
        np.save(tmp_path / "a.npy", values)
        digests.add(digest('output x = load("a.npy")'))
    assert len(digests) == 3


def test_digest_of_functions_assignments_and_sparse_matrices(digest, tmp_path):
    (tmp_path / "s.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n2 3 3\n2 1 0.5\n1 1 0\n1 3 7\n")
    entries = np.array([(0, 2, 7), (1, 0, 0.5)], "<i4, <i4, <f8").tobytes()
    canonical = CANONICAL_FUNCTIONS.format(sha256(b"sparse f64 2 3\n" + entries))
    assert digest(FUNCTIONS) == sha256(canonical.encode())
