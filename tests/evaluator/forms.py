"""The operators and built-in functions that depend on their operands alone.

A constant is a Python int or float, a scalar an array with no axes, and a matrix one with two.
"""
import ast
import functools

import numpy as np

from . import arithmetic, functions
from .arithmetic import cast, is_float, pairwise

TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


def comparison(compare):
    return lambda a, b: compare(a, b).astype(a.dtype)


OPERATORS = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: arithmetic.floor_divide, ast.Mod: arithmetic.modulo, ast.USub: np.negative,
    ast.Lt: comparison(np.less), ast.LtE: comparison(np.less_equal),
    ast.Gt: comparison(np.greater), ast.GtE: comparison(np.greater_equal),
    ast.Eq: comparison(np.equal), ast.NotEq: comparison(np.not_equal),
    ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor,
    ast.Invert: np.invert, ast.LShift: arithmetic.shift_left, ast.RShift: arithmetic.shift_right,
}
FLOAT_FUNCTIONS = {"sqrt": np.sqrt, "exp": functions.exp, "log": functions.log,
                   "sinpi": functions.sinpi, "cospi": functions.cospi,
                   "fma": lambda *operands: arithmetic.fma(*np.broadcast_arrays(*operands))}
ELEMENTWISE = {"abs": np.abs, "minimum": arithmetic.minimum, "maximum": arithmetic.maximum,
               "bit_count": arithmetic.bit_count, "bit_length": arithmetic.bit_length,
               "mulmod": arithmetic.mulmod, **FLOAT_FUNCTIONS}


def is_constant(value):
    return type(value) in (int, float)


def as_array(value):
    return np.array(value, np.float64 if type(value) is float else np.int64) \
        if is_constant(value) else np.asarray(value)


def as_matrix(value):
    return np.atleast_2d(as_array(value))


def elementwise(function, *operands):
    types = {value.dtype.type for value in operands if not is_constant(value)}
    assert len(types) <= 1, "operands of different types"
    floating = float in map(type, operands) or function in (np.divide, *FLOAT_FUNCTIONS.values())
    dtype = next(iter(types), np.float64 if floating else np.int64)
    result = function(*(as_matrix(value).astype(dtype) for value in operands))
    assert result.dtype == dtype
    if not types:
        return result.item()
    return result if any(map(np.ndim, operands)) else result.reshape(())


def where(condition, a, b):
    chosen = np.where(as_array(condition) != 0, elementwise(lambda x, _: x, a, b),
                      elementwise(lambda _, y: y, a, b))
    return chosen.item() if all(map(is_constant, (condition, a, b))) else chosen


def reduction(combine, value, axis=None):
    matrix = as_matrix(value)
    if axis is None:
        return pairwise(combine, matrix.ravel()).reshape(())
    return pairwise(combine, matrix) if axis == 0 else pairwise(combine, matrix.T).T


def total(value, axis=None):
    matrix = as_matrix(value)
    return reduction(np.add, matrix if is_float(matrix) else matrix.astype(np.int64), axis)


def mean(value, axis=None):
    matrix = as_matrix(value)
    count = matrix.size if axis is None else matrix.shape[axis]
    return elementwise(np.divide, total(matrix, axis), count)


def convert(dtype, value):
    return cast(as_matrix(value), dtype).reshape(np.shape(value))


def rounded(function, value):
    whole = elementwise(lambda a: function(a) if is_float(a) else a, value)
    return int(whole) if is_constant(whole) else whole


def common_type(values):
    types = [value.dtype.type for value in values if not is_constant(value)]
    return types[0] if types else np.float64 if float in map(type, values) else np.int64


def joined(rows):
    """A matrix from rows of blocks."""
    dtype = common_type([block for row in rows for block in row])
    return np.block([[as_matrix(block).astype(dtype) for block in row] for row in rows])


def along(function, value, axis=None):
    """Applies a function that works down columns. With no axis, the value is a row or a column."""
    matrix = as_matrix(value)
    return function(matrix.T).T if axis == 1 or axis is None and len(matrix) == 1 else \
        function(matrix)


def first_place(combine, value, axis=None):
    matrix, best = as_matrix(value), reduction(combine, value, axis)
    found = (matrix != matrix) | (matrix == best) & (np.signbit(matrix) == np.signbit(best))
    return np.asarray(found.argmax(axis, keepdims=axis is not None), np.int64)


FUNCTIONS = {
    **{name: functools.partial(rounded, getattr(np, name)) for name in ("floor", "ceil", "rint")},
    **{name: functools.partial(elementwise, each) for name, each in ELEMENTWISE.items()},
    **{name: functools.partial(convert, dtype) for name, dtype in TYPES.items()},
    "astype": lambda a, dtype: convert(dtype, a),
    "where": where,
    "hstack": lambda *blocks: joined([blocks]),
    "vstack": lambda *blocks: joined([[block] for block in blocks]),
    "argmin": functools.partial(first_place, arithmetic.minimum),
    "argmax": functools.partial(first_place, arithmetic.maximum),
    "argsort": functools.partial(along, arithmetic.order),
    "sort": functools.partial(along, lambda a: np.take_along_axis(a, arithmetic.order(a), 0)),
    "cumsum": functools.partial(along, arithmetic.running_sums),
    "fixed_product": lambda a, b: arithmetic.fixed_product(as_matrix(a), as_matrix(b)),
    "rows": lambda a: (np.shape(a) or (1, 1))[0],
    "cols": lambda a: (np.shape(a) or (1, 1))[1],
    "zeros": lambda r, c, dtype=np.float64: np.zeros((r, c), dtype),
    "ones": lambda r, c, dtype=np.float64: np.ones((r, c), dtype),
    "identity": lambda n, dtype=np.float64: np.eye(n, dtype=dtype),
    "row_index": lambda r, c, dtype=np.int64: np.indices((r, c))[0].astype(dtype),
    "col_index": lambda r, c, dtype=np.int64: np.indices((r, c))[1].astype(dtype),
    "flipud": np.flipud,
    "fliplr": np.fliplr,
    "reshape": lambda a, r, c: as_matrix(a).reshape(r, c),
    "sum": total,
    "min": functools.partial(reduction, arithmetic.minimum),
    "max": functools.partial(reduction, arithmetic.maximum),
    "mean": mean,
    "norm": lambda a, axis=None: elementwise(np.sqrt, total(elementwise(np.multiply, a, a), axis)),
    "trace": lambda a: total(np.diagonal(as_matrix(a))),
}
