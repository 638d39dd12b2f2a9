"""Ensembles that reach every kind of generated kernel, for the tools that inspect those."""
from support import ROOT

BENCH_JOBS = sorted((ROOT / "tests/bench/jobs").glob("*.wu"))

# Each round exchanges elements in every way: by shifts, gathers, products and reductions.
ROUNDS = """
X = uniform({n}, {n}, {type})
repeat 3
  Y = X[row_index({n}, 1) + 1, :] + X.T[randint({n}, 1, 0, {n}), :]
  X = Y[:, 0:2] @ X[0:2, :] * 0.1 + sum(Y, axis=0) * 0.01 - max(X, axis=1)
  output history = sum(X)
end
output last = X
"""

# The forms whose accesses follow the data, and the longest integer arithmetic.
LOOKUPS = """
X = randint({n}, {n}, 0, 50, {type})
K = argsort(X, axis=1)
X[K, K[:, 0] % 2] += {type}(cumsum(sort(X, axis=0), axis=1))
X[argmax(X), :] = hstack(X[:1, 1:], floor(X[:1, :1]))
counts = bincount(mulmod(K << 40, K, 7 + bit_count(K)), 9)
output last = X
output tally = counts
"""

# From a trial in one thread to one in a whole group. The counts of trials fill no group evenly.
SIZES_AND_TRIALS = [(2, 131), (5, 37), (9, 5), (16, 3), (37, 2)]

# The tuned kernels of sorts and running sums, on short and long rows; a tally; a transform.
LONG_ROWS = """
A = randint(2, 4125, -999, 999, {type})
folded = reshape(A, 250, 33)
output short = sort(folded, axis=1) + astype(cumsum(folded, axis=1), {type})
output long = argsort(A, axis=1) + i64(cumsum(A, axis=1))
output counts = bincount(i32(A), 300)
"""
TRANSFORM = """
x, y = fft(normal(3, 512, {type}), normal(3, 512, {type}))
output both = x * y
"""
FIXED = """
output fixed = fixed_product(normal(37, {depth}, {type}), normal({depth}, 41, {type}))
"""
