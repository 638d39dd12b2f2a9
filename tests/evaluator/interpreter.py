"""Runs the text of a valid workunit. Python's own parser reads the expressions.

A constant is a Python int or float, a scalar an array with no axes, and a matrix one with two.
"""
import ast
import collections
import functools
import re

import numpy as np

from . import arithmetic, functions
from .arithmetic import as_stored, cast, is_float, pairwise
from .draws import Draw

TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


def comparison(compare):
    return lambda a, b: compare(a, b).astype(a.dtype)


OPERATORS = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: arithmetic.floor_divide, ast.Mod: arithmetic.modulo, ast.USub: np.negative,
    ast.Lt: comparison(np.less), ast.LtE: comparison(np.less_equal),
    ast.Gt: comparison(np.greater), ast.GtE: comparison(np.greater_equal),
    ast.Eq: comparison(np.equal), ast.NotEq: comparison(np.not_equal),
}
FLOAT_FUNCTIONS = {"sqrt": np.sqrt, "exp": functions.exp, "log": functions.log,
                   "sinpi": functions.sinpi, "cospi": functions.cospi}
ELEMENTWISE = {"abs": np.abs, "minimum": arithmetic.minimum, "maximum": arithmetic.maximum,
               **FLOAT_FUNCTIONS}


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


FUNCTIONS = {
    **{name: functools.partial(elementwise, each) for name, each in ELEMENTWISE.items()},
    **{name: functools.partial(convert, dtype) for name, dtype in TYPES.items()},
    "where": where,
    "rows": lambda a: as_matrix(a).shape[0],
    "cols": lambda a: as_matrix(a).shape[1],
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


def statements(text):
    """Each statement on one line, without comments."""
    pending = ""
    for line in text.splitlines():
        pending += " " + re.match(r'(?:"[^"]*"|[^#])*', line)[0]
        if sum(map(pending.count, "([")) == sum(map(pending.count, ")]")):
            if pending.strip():
                yield pending.strip()
            pending = ""


def nested(lines):
    """Statements up to the next `end`, each with its body if it is a loop."""
    return [(line, nested(lines) if re.match(r"(repeat|trials)\b", line) else None)
            for line in iter(lambda: next(lines, "end"), "end")]


class Interpreter:
    def __init__(self, text, params, inputs):
        self.params, self.inputs = params, inputs
        self.lines = list(statements(text))
        self.assignments = collections.Counter(line.split("=")[0].strip() for line in self.lines)
        self.names = dict(TYPES)
        self.seed = self.stream = self.draws = 0
        self.functions = {**FUNCTIONS, "load": self.load, "uniform": self.uniform,
                          "normal": self.normal, "randint": self.randint}

    def load(self, name, dtype=None):
        return cast(self.inputs[name], dtype or self.inputs[name].dtype)

    def next_draw(self):
        self.draws += 1
        return Draw(self.seed, self.stream, self.draws - 1)

    def uniform(self, r, c, dtype=np.float64):
        return self.next_draw().uniform(r * c, dtype).reshape(r, c)

    def normal(self, r, c, dtype=np.float64):
        return self.next_draw().normal(r * c, dtype).reshape(r, c)

    def randint(self, r, c, low, high, dtype=np.int64):
        return self.next_draw().randint(r * c, low, high).astype(dtype).reshape(r, c)

    def indices(self, node, length, shape):
        if not isinstance(node, ast.Slice):
            return as_array(self.value(node)).astype(np.int64) % length
        ends = (end and self.value(end) for end in (node.lower, node.upper))
        return np.arange(length)[slice(*ends)].reshape(shape)

    def value(self, node):
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.names[name]
            case ast.List(items):
                return np.array([self.value(item) for item in items]).reshape(
                    len(items) if isinstance(items[0], ast.List) else 1, -1)
            case ast.Attribute(operand, "T"):
                return self.value(operand).T
            case ast.BinOp(left, ast.MatMult(), right):
                return arithmetic.product(as_matrix(self.value(left)), as_matrix(self.value(right)))
            case ast.BinOp(left, ast.Pow(), right):
                return elementwise(lambda a: arithmetic.power(a, self.value(right)),
                                   self.value(left))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return elementwise(OPERATORS[type(operator)], self.value(left), self.value(right))
            case ast.UnaryOp(operator, operand):
                return elementwise(OPERATORS[type(operator)], self.value(operand))
            case ast.Subscript(operand, ast.Tuple([r, c])):
                matrix = as_matrix(self.value(operand))
                return np.asarray(matrix[self.indices(r, matrix.shape[0], (-1, 1)),
                                         self.indices(c, matrix.shape[1], (1, -1))])
            case ast.Call(ast.Name(name), arguments, keywords):
                return self.functions[name](*map(self.value, arguments),
                                            **{k.arg: self.value(k.value) for k in keywords})
        raise SyntaxError(ast.unparse(node))

    def expression(self, text):
        return self.value(ast.parse(text.strip(), mode="eval").body)

    def loop(self, header, body):
        kind, count, first, index = re.fullmatch(
            r"(repeat|trials)(.+?)(?: from (.+?))?(?: as (\w+))?", header).groups("")
        first, rounds = self.expression(first or "0"), []
        for number in range(first, first + self.expression(count)):
            if kind == "trials":
                self.stream, self.draws = number + 1, 0
            self.names[index] = as_array(number)
            rounds.append(self.block(body))
        return {name: np.stack([outputs[name] for outputs in rounds]) for name in rounds[0]}

    def block(self, block):
        """Runs statements, and gives their outputs by name."""
        outputs = {}
        for line, body in block:
            target, _, text = line.partition("=")
            match target.split():
                case ["lockstep", "1"]:
                    pass
                case ["repeat" | "trials", *_]:
                    outputs |= self.loop(line, body)
                case ["seed", *_]:
                    self.seed = self.expression(line.removeprefix("seed"))
                case ["param", name]:
                    default = self.expression(text)
                    self.names[name] = type(default)(self.params.get(name, default))
                case ["output", name]:
                    outputs[name] = as_stored(as_array(self.expression(text)))
                case [name]:
                    value = self.expression(text)
                    self.names[name] = value if self.assignments[name] == 1 else as_array(value)
                case _:
                    raise SyntaxError(line)
        return outputs


def evaluate(text, params=None, inputs=None):
    """A workunit's outputs by name. `inputs` holds the matrix of each file that it loads."""
    interpreter = Interpreter(text, params or {}, inputs or {})
    with np.errstate(all="ignore"):
        return interpreter.block(nested(iter(interpreter.lines)))
