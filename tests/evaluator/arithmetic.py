"""The operations whose bits NumPy does not give as it stands."""
import collections
import ctypes
import functools
import math
from fractions import Fraction

import numpy as np

PRODUCT_RUN = 8192


def libm_fma(name, c_type):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype, function.argtypes = c_type, [c_type] * 3
    return np.frompyfunc(function, 3, 1)


FMA = {4: libm_fma("fmaf", ctypes.c_float), 8: libm_fma("fma", ctypes.c_double)}
WIDER = {4: np.float64, 8: np.longdouble}


def bits(values):
    return values.view(f"u{values.itemsize}")


def is_float(values):
    return values.dtype.kind == "f"


def fma(a, b, c):
    """a * b + c, rounded once to the type of the array a.

    A wider type settles nearly every element. Those too near a tie go to C's fma, which is slow.
    """
    wide = WIDER[a.itemsize]
    term = a.astype(wide) * np.asarray(b, wide)
    estimate = term + np.asarray(c, wide)
    doubt = (abs(term) + abs(estimate)) * (2 * np.finfo(wide).eps)
    result, above = (estimate - doubt).astype(a.dtype), (estimate + doubt).astype(a.dtype)
    unsure = (bits(result) != bits(above)) & ~np.isnan(estimate)
    if unsure.any():
        result[unsure] = FMA[a.itemsize](*(np.broadcast_to(x, result.shape)[unsure]
                                           for x in (a, b, c)))
    return result


def product(a, b):
    if not is_float(a):
        return a @ b

    def run(start):
        chain = np.zeros((a.shape[0], b.shape[1]), a.dtype)
        for k in range(start, min(start + PRODUCT_RUN, a.shape[1])):
            chain = fma(a[:, k:k + 1], b[k:k + 1, :], chain)
        return chain

    return functools.reduce(np.add, map(run, range(0, a.shape[1], PRODUCT_RUN)))


def fixed_line(line):
    """A line's integers and the power of two that made them, or None if it is not finite."""
    if not np.isfinite(line).all():
        return None
    limit = 2 ** (53 if line.dtype == np.float32 else 116)
    values = line.astype(np.longdouble)  # whose range holds every scaled f64
    for scale in range(60 - math.frexp(abs(line).max())[1], -2000, -1):
        scaled = np.rint(np.ldexp(values, scale))
        if (scaled * scaled).sum() < 2.0 * limit:
            whole = np.array(scaled.astype(np.int64).tolist(), object)
            if whole @ whole <= limit:
                return whole, scale


def nearest(exact, dtype):
    """A fraction rounded once. Python's `round` takes ties to even."""
    limits = np.finfo(dtype)
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()  # that is a power of 2
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = round(size / unit) * unit
    value = np.inf if rounded >= 2 ** limits.maxexp else float(rounded)
    return -value if exact < 0 else value


def fixed_product(a, b):
    def entry(row, column):
        if row is None or column is None:
            return np.nan
        return nearest(row[0] @ column[0] * Fraction(2) ** -(row[1] + column[1]), a.dtype)

    def run(start):
        rows, columns = ([fixed_line(line[start:start + PRODUCT_RUN]) for line in lines]
                         for lines in (a, b.T))
        return np.array([[entry(row, column) for column in columns] for row in rows], a.dtype)

    return functools.reduce(np.add, map(run, range(0, a.shape[1], PRODUCT_RUN)))


def sparse_product(a, b):
    """As `product`, but the zeros of a are not there."""
    result = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    for row in np.flatnonzero((a != 0).any(axis=1)):
        stored = a[row] != 0
        result[row] = product(a[row:row + 1, stored], b[stored])
    return result


def pairwise(combine, rows):
    """Combines neighbouring rows, level by level, until one is left."""
    while len(rows) > 1:
        paired = len(rows) // 2 * 2
        rows = np.concatenate([combine(rows[0:paired:2], rows[1:paired:2]), rows[paired:]])
    return rows


def running_sums(rows):
    """Sklansky's scan: the second half of each block gains the first half's total."""
    rows, places = rows.astype(rows.dtype if is_float(rows) else np.int64), np.arange(len(rows))
    for level in range(len(rows).bit_length()):
        later = places[places >> level & 1 == 1]
        rows[later] += rows[(later >> level << level) - 1]
    return rows


def order(rows):
    """NumPy's stable order has NaNs last, but takes the two zeros for equal."""
    return np.lexsort(((rows == 0) & ~np.signbit(rows), rows), axis=0)


def assigned(matrix, places, values, adds):
    """A copy with new values, or sums, at these places of the row-major order."""
    flat, groups = matrix.flatten(), collections.defaultdict(list)
    for place, value in zip(places.ravel().tolist(), values.ravel()):
        groups[place].append(value)
    for place, group in groups.items():
        flat[place] = flat[place] + pairwise(np.add, np.array(group))[0] if adds else group[-1]
    return flat.reshape(matrix.shape)


def minimum(a, b):
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def floor_divide(a, b):
    plain = np.where((b == 0) | (b == -1), np.ones_like(b), b)
    return np.where(b == 0, np.zeros_like(a), np.where(b == -1, -a, a // plain))


def modulo(a, b):
    return a % np.where((b == 0) | (b == -1), np.ones_like(b), b)


def shift_left(a, count):
    fits = (count >= 0) & (count < 8 * a.itemsize)
    return (a << count * fits) * fits


def shift_right(a, count):
    last = 8 * a.itemsize - 1
    return a >> np.where((count >= 0) & (count < last), count, np.full_like(count, last))


def in_python(function, *operands):
    """With integers of any size."""
    whole = (operand.astype(object) for operand in operands)
    return np.frompyfunc(function, len(operands), 1)(*whole).astype(operands[0].dtype)


def bit_count(a):
    return in_python(int.bit_count, bits(a)).astype(a.dtype)


def bit_length(a):
    return in_python(int.bit_length, bits(a)).astype(a.dtype)


def mulmod(a, b, modulus):
    return in_python(lambda x, y, m: m and x * y % m, a, b, modulus)


def power(a, exponent):
    return functools.reduce(np.multiply, [a] * exponent, np.ones_like(a))


def cast(values, dtype):
    if not is_float(values) or np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    result = np.where(abs(wide) < -float(limits.min), wide, 0).astype(dtype)
    result[wide >= -float(limits.min)] = limits.max
    result[wide <= float(limits.min)] = limits.min
    return result


def as_stored(values):
    """With every NaN as the positive quiet one."""
    values = np.array(values, order="C")
    if is_float(values):
        values[np.isnan(values)] = np.nan
    return values
