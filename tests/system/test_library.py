"""The library's bits are frozen. Here they are held to NumPy, SciPy and mpmath on hard inputs."""
import hashlib

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, run_workunit

floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
generator = np.random.default_rng
mpmath.mp.prec = 1300


@pytest.fixture
def value(tmp_path):
    """The value, or the several values, of an expression in the given matrices."""
    def evaluate(expression, results=1, **matrices):
        lines = [f'{name} = load("{name}.npy")' for name in matrices]
        for name, matrix in matrices.items():
            np.save(tmp_path / name, np.atleast_2d(matrix))
        names = [f"result{i}" for i in range(results)]
        lines += [f"{', '.join(names)} = {expression}", *(f"output {n} = {n}" for n in names)]
        outputs = run_workunit(tmp_path, "\n".join(lines))
        return outputs[names[0]] if results == 1 else [outputs[name] for name in names]
    return evaluate


def most_ulps(got, function, *operands):
    exact = [function(*map(mpmath.mpf, each)) for each in zip(*(a.tolist() for a in operands))]
    spacing = np.spacing(abs(np.array(exact, float)).astype(got.dtype)).tolist()
    return float(max(abs(a - b) / ulp for a, b, ulp in zip(got.ravel().tolist(), exact, spacing)))


def any_size(dtype, count, seed=0):
    """Of both signs, and with every exponent."""
    limits, random = np.finfo(dtype), generator(seed)
    return np.ldexp(random.uniform(-1, 1, count),
                    random.integers(limits.minexp - 10, limits.maxexp, count)).astype(dtype)


def specials(dtype):
    limits = np.finfo(dtype)
    values = [0, 0.5, 1, 2, 3, 2.5, limits.smallest_subnormal, limits.max, np.inf]
    return np.array([*values, *(-float(each) for each in values), np.nan], dtype)


def assert_alike(got, want):
    """Close, with the same NaNs, infinities and signs."""
    limits = np.finfo(got.dtype)
    assert_allclose(got, np.atleast_2d(want), 4 * limits.eps, limits.smallest_subnormal)
    assert_array_equal(np.signbit(got), np.atleast_2d(np.signbit(want) & ~np.isnan(want)))


def test_the_texts_are_those_of_the_release():
    """New texts go at the end of the file, where they do not count."""
    released = (ROOT / "app/language/library.wu").read_bytes()[:21861]
    assert hashlib.sha256(released).hexdigest().startswith("35bc807315c410c97a6d80abddcb1c03")


# Element-wise

@floats
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_of_any_angle(name, dtype, value):
    nearest_to_a_quarter_turn = {np.float32: 16367173 * 2.0**72,
                                 np.float64: 6381956970095103 * 2.0**797}[dtype]
    x = np.concatenate([any_size(dtype, 3000), generator(1).uniform(-10, 10, 3000),
                        np.arange(1, 2000) * np.pi / 2, [nearest_to_a_quarter_turn]]).astype(dtype)
    assert most_ulps(value(f"{name}(x)", x=x), getattr(mpmath, name), x) < 2.5


@floats
def test_tanh(dtype, value):
    x = np.concatenate([any_size(dtype, 1000), generator(1).uniform(-3, 3, 5000)]).astype(dtype)
    x = x[abs(x) < 1000]
    assert most_ulps(value("tanh(x)", x=x), mpmath.tanh, x) < 2


@floats
def test_atan2(dtype, value):
    y, x = (np.concatenate([any_size(dtype, 1000, seed), generator(seed).normal(size=4000)])
            .astype(dtype) for seed in (1, 2))
    y[y == 0] = 1
    assert most_ulps(value("atan2(y, x)", y=y, x=x), mpmath.atan2, y, x) < 3


@floats
def test_power_up_to_the_ends_of_the_range(dtype, value):
    random = generator(3)
    a = np.concatenate([abs(any_size(dtype, 1500)), random.uniform(0.5, 2, 1500),
                        1 + random.normal(size=500) * 1e-4]).astype(dtype)
    a = a[(a > 0) & (a != 1)]
    b = (random.uniform(-1.1, 0.99, len(a)) * np.log(np.finfo(dtype).max) / np.log(a)).astype(dtype)
    assert most_ulps(value("power(a, b)", a=a, b=b), mpmath.power, a, b) < 1.5


@floats
def test_a_power_that_the_type_holds_is_exact(dtype, value):
    a, b = np.arange(-11, 12, dtype=dtype)[:, None], np.arange(7, dtype=dtype)
    assert_array_equal(value("power(a, b)", a=a, b=b), a.astype(int) ** b.astype(int))
    assert_array_equal(value("power(a * a, 0.5)", a=a), abs(a))


@floats
@np.errstate(all="ignore")
def test_zeros_infinities_and_nans(dtype, value):
    x = specials(dtype)
    for name in "sin", "cos", "tanh", "sign":
        assert_alike(value(f"{name}(x)", x=x), getattr(np, name)(x.astype(float)))
    for name, function in ("atan2", np.arctan2), ("power", np.power):
        assert_alike(value(f"{name}(x.T, x)", x=x),
                     function(x[:, None].astype(float), x).astype(dtype))
    assert_alike(value("clip(x, -1, 2.25)", x=x), np.clip(x, -1, 2.25))


def test_of_constants_they_give_constants(value):
    assert value("ones(1, floor(power(2, 3.0) * cos(0)) + clip(7, 1, 2) + sign(-5))").size == 9


# Shape and statistics

def test_roll_and_diag(value):
    A = np.arange(12).reshape(3, 4)
    for shift in 0, 1, -5, 14:
        assert_array_equal(value(f"roll(A, {shift})", A=A), np.roll(A, shift))
        for axis in 0, 1:
            assert_array_equal(value(f"roll(A, {shift}, axis={axis})", A=A),
                               np.roll(A, shift, axis))
    assert_array_equal(value("diag(A)", A=A), [np.diag(A)])
    for vector in "v", "v.T":
        assert_array_equal(value(f"diag({vector})", v=[1, np.inf, 3]), np.diag([1, np.inf, 3]))


@floats
@pytest.mark.parametrize("name", ["var", "std", "median"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 10), (64, 3)])
def test_summaries_with_ties_and_a_large_mean(name, shape, dtype, value):
    A = (generator(4).integers(0, 9, shape) + 2**10).astype(dtype)
    for axis in None, 0, 1:
        got = value(f"{name}(A{f', axis={axis}' * (axis is not None)})", A=A)
        want = getattr(np, name)(A.astype(float), axis, keepdims=axis is not None)
        assert got.shape == want.shape and got.dtype == dtype
        assert_allclose(got, want, 16 * np.finfo(dtype).eps)


@floats
def test_quantiles(dtype, value):
    A, q = generator(5).integers(1, 30, (9, 41)).astype(dtype), [0, 0.025, 0.33, 0.5, 0.99, 1]
    close = 4 * np.finfo(dtype).eps
    assert_allclose(value(f"quantile(A, {q})", A=A), [np.quantile(A, q)], close)
    assert_allclose(value(f"quantile(A, {q}, axis=0)", A=A), np.quantile(A, q, 0), close)
    assert_allclose(value(f"quantile(A, {q}, axis=1)", A=A), np.quantile(A, q, 1).T, close)
    assert value("quantile(A, 1)", A=A) == A.max()


@floats
def test_order_statistics_of_extreme_values(dtype, value):
    large = np.finfo(dtype).max
    A = np.array([[1, 2, np.nan, 3], [large] * 4, [-large, -large, large, large],
                  [1, 2, 4, np.inf]], dtype)
    for call in "median(A, axis=1)", "quantile(A, 0.5, axis=1)":
        assert_array_equal(value(call, A=A).T, np.array([[np.nan, large, 0, 3]], dtype))
    assert np.isnan(value("quantile(A, q + 1)", A=A[3], q=[0.5, -2])).all()


@floats
@pytest.mark.parametrize("bins, low, high", [(10, 0, 1), (7, -0.3, 2.9), (1000, -3, 3), (3, 2, 2)])
def test_histogram_at_its_edges(bins, low, high, dtype, value):
    edges = np.histogram_bin_edges([], bins, (low, high)).astype(dtype)
    x = np.concatenate([edges, np.nextafter(edges, dtype(9)), np.nextafter(edges, dtype(-9)),
                        generator(6).normal(size=5000), [np.nan, np.inf, -np.inf]]).astype(dtype)
    got, want = value(f"histogram(x, {bins}, {low}, {high})", x=x)[0], np.histogram(x, edges)[0]
    assert got.sum() == want.sum()
    # In f32 an edge may be a neighbour of NumPy's, which works its edges out in f64.
    assert abs(got.cumsum() - want.cumsum()).max() <= (0 if dtype == np.float64 else 2)


def test_bincount_and_searchsorted(value):
    K = generator(7).integers(0, 9, (30, 20))
    assert_array_equal(value("bincount(K, 12)", K=K), [np.bincount(K.ravel(), minlength=12)])
    assert_array_equal(value("bincount(K - 1, 3)", K=K), [np.bincount(K.ravel())[1:4]])
    x = np.append(specials(float), np.arange(-1, 10, 0.5))
    for v in [2.0], np.sort(K[0]).astype(float), np.sort(specials(float)):
        assert_array_equal(value("searchsorted(v, x)", v=v, x=x), [np.searchsorted(v, x)])


def test_random_choices_have_their_distributions(value, tmp_path):
    weights = np.array([0, 1, 0, 5, 2, 0])
    for w in weights, weights.astype(np.float32):
        counts = np.bincount(value("choice(w, 80000)", w=w)[0], minlength=6)
        assert not counts[weights == 0].any()
        assert scipy.stats.chisquare(counts[weights > 0], [1e4, 5e4, 2e4]).pvalue > 0.001
    assert_array_equal(value("choice(w - 1, 2)", w=weights), [[-1, -1]])
    orders = run_workunit(tmp_path, "trials 24000\noutput p = permutation(4)\nend")["p"]
    kinds, counts = np.unique(orders[:, 0], axis=0, return_counts=True)
    assert len(kinds) == 24 and scipy.stats.chisquare(counts).pvalue > 0.001


# Linear algebra

def square_matrices(dtype):
    random, far = generator(8), np.sqrt(np.finfo(dtype).max) * 100
    A = random.normal(size=(12, 12))
    grades = np.logspace(-8, 8, 12)
    return [matrix.astype(dtype) for matrix in (
        np.array([[-3]]), np.array([[0, 2], [1, 0]]), A, A * far, A / far, A * grades,
        grades[:, None] * A, scipy.linalg.hilbert(5), np.eye(6)[::-1],
        random.normal(size=(40, 40)))]


def relative_error(got, want):
    return abs(got - want).max() / abs(want).max() / np.finfo(got.dtype).eps


@floats
def test_solve_is_backward_stable(dtype, value):
    for A in square_matrices(dtype):
        B = A @ generator(9).normal(size=(len(A), 3)).astype(dtype)
        X = value("solve(A, B)", A=A, B=B).astype(np.longdouble)
        assert abs(A @ X - B).max() <= 8 * np.finfo(dtype).eps * (abs(A) @ abs(X)).max()


@pytest.mark.parametrize("A", [[[0.0]], [[1.0, 2], [2, 4]], [[0.0, 1, 2], [0, 3, 1], [0, 1, 1]],
                               [[1.0, 0, 0], [0, 0, 0], [0, 0, 1]], [[1, np.nan], [0, 1]]])
def test_a_zero_pivot_gives_no_plausible_number(A, value):
    for fill in "ones", "zeros":
        assert not np.isfinite(value(f"solve(A, {fill}(rows(A), 2))", A=A)).any()


@floats
def test_cholesky(dtype, value):
    G, grades = generator(10).normal(size=(15, 30)), np.logspace(-8, 8, 15)
    for A in np.array([[4.0]]), G @ G.T, grades[:, None] * (G @ G.T) * grades:
        got = value("cholesky(A)", A=(np.tril(A) + np.triu(A, 1) * 7).astype(dtype))
        scale = np.sqrt(np.diag(A))[:, None]
        assert abs((got - np.linalg.cholesky(A)) / scale).max() < 20 * np.finfo(dtype).eps
    for A in [[1, 2], [2, 1]], [[1, 1], [1, 1]], [[0, 0], [0, 1]], [[-1]], [[1, 0], [np.nan, 1]]:
        assert np.isnan(value("cholesky(A)", A=np.array(A, dtype))).all()


@floats
def test_qr(dtype, value):
    random = generator(11)
    tall = random.normal(size=(20, 6)).astype(dtype)
    singular = [np.zeros((3, 2), dtype), np.ones((5, 4), dtype), np.triu(tall)]
    for A in [*square_matrices(dtype), tall, tall.T, *singular]:
        Q, R = value("qr(A)", 2, A=A)
        assert Q.shape == (len(A), min(A.shape)) and not np.tril(R, -1).any()
        assert relative_error(Q.T @ Q, np.eye(len(R))) < 20
        assert (abs(Q @ R - A) <= 20 * np.finfo(dtype).eps * abs(A).max(axis=0)).all()
    for got, want in zip(value("qr(A)", 2, A=tall), np.linalg.qr(tall)):
        assert relative_error(got, want) < 20


def symmetric_matrices(dtype):
    Q = np.linalg.qr(generator(12).normal(size=(16, 16)))[0]
    wilkinson = np.diag(abs(np.arange(-10.0, 11))) + np.eye(21, k=1) + np.eye(21, k=-1)
    repeated = [Q * spectrum @ Q.T for spectrum in (
        np.repeat([1.0, 2.0], 8), np.repeat([0.0, -1, 1, 1 + 1e-7], 4), np.logspace(-15, 0, 16))]
    return square_matrices(dtype) + [A.astype(dtype) for A in (
        wilkinson, *repeated, np.ones((9, 9)), np.eye(4), np.diag([3.0, -1, 0]),
        np.eye(30, k=-1), generator(13).normal(size=(101, 101)))]


@floats
def test_eigenvalues_and_vectors_of_the_lower_triangle(dtype, value):
    for A in symmetric_matrices(dtype):
        S = (np.tril(A) + np.tril(A, -1).T).astype(float)
        want, allowed = np.linalg.eigvalsh(S), 4 + len(A)
        alone, (w, V) = value("eigvalsh(A)", A=A), value("eigh(A)", 2, A=A)
        assert (np.diff(alone) >= 0).all() and (np.diff(w) >= 0).all()
        assert relative_error(alone, want) < allowed and relative_error(w, want) < allowed
        assert relative_error(V.T @ V, np.eye(len(A))) < allowed
        assert abs(S @ V - V * w.astype(float)).max() < \
            allowed * np.finfo(dtype).eps * abs(want).max()


@floats
def test_eigenvalues_of_zeros_and_of_what_is_not_finite(dtype, value):
    assert not value("eigvalsh(A)", A=np.zeros((3, 3), dtype)).any()
    assert not value("eigh(A)", 2, A=np.zeros((3, 3), dtype))[0].any()
    for bad in np.nan, np.inf:
        A = np.array([[1, 0, 0], [0, 2, 0], [0, bad, 3]], dtype)
        for result in value("eigvalsh(A)", A=A), *value("eigh(A)", 2, A=A):
            assert np.isnan(result).all()


@floats
@pytest.mark.parametrize("length", [1, 2, 4, 64, 4096])
def test_fourier_transforms(length, dtype, value):
    re, im = generator(14).normal(size=(2, min(3, length), length)).astype(dtype)
    for name in "fft", "ifft":
        x, y = value(f"{name}(re, im)", 2, re=re, im=im)
        assert relative_error(x + 1j * y, getattr(np.fft, name)(re + 1j * im)) < 4
