"""Runs the text of a valid workunit. Python's own parser reads the expressions."""
import ast
import collections
import functools
import re
from pathlib import Path

import numpy as np

from . import arithmetic
from .arithmetic import as_stored, cast
from .draws import Draw
from .forms import (FUNCTIONS, OPERATORS, TYPES, as_array, as_matrix, common_type, convert,
                    elementwise, is_constant, joined)

# This text is the library's definition, and not an implementation of it.
LIBRARY = Path(__file__).parents[2] / "app/language/library.wu"
ELEMENTWISE_TEXTS = {"sin", "cos", "tanh", "atan2", "power", "clip", "sign"}
TEXTS_FOR_INTEGERS = {"clip", "sign", "roll", "diag", "bincount", "searchsorted", "choice"}
# The places of the arguments that share one type, if that is not all of them.
VALUE_PLACES = {"roll": [0], "quantile": [0], "bincount": [0], "choice": [0], "permutation": [],
                "histogram": [0, 2, 3]}

Sparse = collections.namedtuple("Sparse", "dense shape")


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
    """Statements up to the next `end`, each with its body if it is a loop or a def."""
    return [(line, nested(lines) if re.match(r"(repeat|trials)\b|def \w+\(", line) else None)
            for line in iter(lambda: next(lines, "end"), "end")]


@functools.cache
def parsed(text):
    return ast.parse(text.strip()).body[0]


def is_assignment(line):
    return not re.match(r"(lockstep|param|seed|output|repeat|trials)\b|return [^=]|def \w+\(", line)


def targets(statement):
    target = statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0]
    return target.elts if isinstance(target, ast.Tuple) else [target]


def assigned_names(block):
    """Once for each assignment, but for those in defs."""
    for line, body in block:
        if is_assignment(line):
            yield from (getattr(target, "value", target).id for target in targets(parsed(line)))
        elif body and not line.startswith("def"):
            yield from assigned_names(body)


def product(left, right):
    if isinstance(left, Sparse):
        return arithmetic.sparse_product(left.dense, as_matrix(right))
    if isinstance(right, Sparse):
        return arithmetic.sparse_product(right.dense.T, as_matrix(left).T).T
    return arithmetic.product(as_matrix(left), as_matrix(right))


def summarized(kind, values, block):
    """Of an output's trials, which lie along the first axis."""
    rows = values.reshape(-1, block, values[0].size)
    totals = np.stack([FUNCTIONS[kind](each, axis=0) for each in rows])
    return totals.reshape(-1, *values.shape[1:])


def best(count, values, scores, block):
    keys = scores.reshape(-1, block).T
    ranks = arithmetic.order(-keys if arithmetic.is_float(keys) else ~keys)[:count].T
    return values[ranks + block * np.arange(len(ranks))[:, None]]


class Job:
    """What the workunit and all its calls share."""

    def __init__(self, params, inputs):
        self.settings, self.inputs, self.params = params, inputs, {}
        self.seed = self.stream = self.draws = 0
        self.built_in = {**FUNCTIONS, "load": self.load, "load_sparse": self.load_sparse,
                         "load_each": self.load_each,
                         "uniform": self.uniform, "normal": self.normal, "randint": self.randint}
        library = Scope(self, self.built_in, nested(statements(LIBRARY.read_text())))
        library.run(library.block)
        self.texts = library.functions
        self.functions = {name: functools.partial(self.call_library, name)
                          for name in self.texts} | self.built_in

    def call_library(self, name, *arguments, axis=None):
        places = VALUE_PLACES.get(name, range(len(arguments)))
        values = [arguments[place] for place in places]
        folds = all(map(is_constant, values))
        dtype = np.float64 if folds and name not in TEXTS_FOR_INTEGERS else common_type(values)
        suffix = (f"_axis{axis}" if axis is not None else
                  "_vector" * (1 in as_matrix(values[0]).shape) if name == "diag" else
                  {np.float32: "_f32", np.float64: ""}.get(dtype, "_integer"))
        result = self.texts.get(name + suffix, self.texts[name])(*(
            convert(dtype, each) if place in places else each
            for place, each in enumerate(arguments)))
        return result.item() if folds and name in ELEMENTWISE_TEXTS else result

    def load(self, name, dtype=None):
        return cast(self.inputs[name], dtype or self.inputs[name].dtype)

    def load_each(self, name, dtype=None):
        entry = self.inputs[name][self.stream - 1]
        return convert(dtype or entry.dtype, as_matrix(entry) if entry.ndim else entry)

    def load_sparse(self, name, dtype=None):
        return Sparse(self.load(name, dtype), self.inputs[name].shape)

    def next_draw(self):
        self.draws += 1
        return Draw(self.seed, self.stream, self.draws - 1)

    def uniform(self, r, c, dtype=np.float64):
        return self.next_draw().uniform(r * c, dtype).reshape(r, c)

    def normal(self, r, c, dtype=np.float64):
        return self.next_draw().normal(r * c, dtype).reshape(r, c)

    def randint(self, r, c, low, high, dtype=np.int64):
        return self.next_draw().randint(r * c, low, high).astype(dtype).reshape(r, c)


class Scope:
    """The variables of the workunit, or of one call."""

    def __init__(self, job, functions, block, arguments={}):
        self.job, self.functions, self.block = job, functions, block
        self.names, self.summaries = TYPES | job.params, {}
        self.assignments = collections.Counter([*arguments, *assigned_names(block)])
        for name, value in arguments.items():
            self.bind(name, value)

    def bind(self, name, value):
        self.names[name] = value if self.assignments[name] == 1 else as_array(value)

    def indices(self, node, length, shape):
        if not isinstance(node, ast.Slice):
            return as_array(self.value(node)).astype(np.int64) % length
        ends = (end and self.value(end) for end in (node.lower, node.upper))
        return np.arange(length)[slice(*ends)].reshape(shape)

    def places(self, matrix, subscripts):
        r, c = subscripts.elts
        return (self.indices(r, matrix.shape[0], (-1, 1)),
                self.indices(c, matrix.shape[1], (1, -1)))

    def value(self, node):
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.names[name]
            case ast.Tuple(items):
                return tuple(map(self.value, items))
            case ast.List(items):
                rows = items if isinstance(items[0], ast.List) else [node]
                return joined([list(map(self.value, row.elts)) for row in rows])
            case ast.Attribute(operand, "dtype"):
                return as_array(self.value(operand)).dtype.type
            case ast.Attribute(operand, "T"):
                value = self.value(operand)
                return Sparse(value.dense.T, value.shape[::-1]) if isinstance(value, Sparse) else \
                    value if is_constant(value) else as_matrix(value).T
            case ast.BinOp(left, ast.MatMult(), right):
                return product(self.value(left), self.value(right))
            case ast.BinOp(left, ast.Pow(), right):
                return elementwise(lambda a: arithmetic.power(a, self.value(right)),
                                   self.value(left))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return elementwise(OPERATORS[type(operator)], self.value(left), self.value(right))
            case ast.UnaryOp(operator, operand):
                return elementwise(OPERATORS[type(operator)], self.value(operand))
            case ast.Subscript(operand, subscripts):
                matrix = as_matrix(self.value(operand))
                return np.asarray(matrix[self.places(matrix, subscripts)])
            case ast.Call(ast.Name(name), arguments, keywords):
                return self.functions[name](*map(self.value, arguments),
                                            **{k.arg: self.value(k.value) for k in keywords})
        raise SyntaxError(ast.unparse(node))

    def expression(self, text):
        return self.value(parsed(text).value)

    def assign_part(self, target, operator, expression):
        matrix = self.names[target.value.id]
        rows, cols = map(as_matrix, self.places(matrix, target.slice))
        places = rows * matrix.shape[1] + cols
        values = self.value(expression)
        if isinstance(operator, ast.Sub):
            values = elementwise(np.negative, values)
        values = np.broadcast_to(convert(matrix.dtype, values), places.shape)
        self.bind(target.value.id, arithmetic.assigned(matrix, places, values, bool(operator)))

    def assign(self, statement):
        first, *others = targets(statement)
        operator = getattr(statement, "op", None)
        if isinstance(first, ast.Subscript):
            return self.assign_part(first, operator, statement.value)
        value = self.value(ast.BinOp(first, operator, statement.value) if operator else
                           statement.value)
        for target, each in zip([first, *others], value if others else [value]):
            self.bind(target.id, each)

    def define(self, header, body):
        name, *names = re.findall(r"\w+", header)[1:]
        above = self.functions

        def call(*arguments):
            scope = Scope(self.job, above, body, dict(zip(names, arguments, strict=True)))
            scope.run(body[:-1])
            return scope.expression(body[-1][0].removeprefix("return"))
        self.functions = above | {name: call}

    def loop(self, header, body):
        kind, count, first, block, index = re.fullmatch(
            r"(repeat|trials)(.+?)(?: from (.+?))?(?: by (.+?))?(?: as (\w+))?", header).groups("")
        first, rounds = self.expression(first or "0"), []
        for number in range(first, first + self.expression(count)):
            if kind == "trials":
                self.job.stream, self.job.draws = number + 1, 0
            self.names[index] = as_array(number)
            rounds.append(self.run(body))
        outputs = {name: np.stack([each[name] for each in rounds]) for name in rounds[0]}
        for name, summary in self.summaries.items() if block else ():
            size = self.expression(block)
            outputs[name] = as_stored(
                summarized(summary, outputs[name], size) if isinstance(summary, str) else
                best(summary, outputs[name], outputs.pop((name, "score")), size))
        return outputs

    def run(self, block):
        """Runs statements, and gives their outputs by name."""
        outputs = {}
        for line, body in block:
            target, _, text = line.partition("=")
            match target.split():
                case _ if is_assignment(line):
                    self.assign(parsed(line))
                case ["lockstep", "1"]:
                    pass
                case ["def", *_]:
                    self.define(line, body)
                case ["seed", *_]:
                    self.job.seed = self.expression(line.removeprefix("seed"))
                case ["param", name]:
                    default = self.expression(text)
                    self.names[name] = self.job.params[name] = \
                        type(default)(self.job.settings.get(name, default))
                case ["output", name]:
                    outputs[name] = as_stored(as_array(self.expression(text)))
                case ["output", "top", *count, name]:
                    self.summaries[name] = self.expression(" ".join(count))
                    values = [as_array(self.expression(each)) for each in text.split(" by ")]
                    outputs[name], outputs[name, "score"] = values[0], values[-1]
                case ["output", kind, name]:
                    self.summaries[name] = kind
                    outputs[name] = as_array(self.expression(text))
                case _:
                    outputs |= self.loop(line, body)
        return outputs


def evaluate(text, params=None, inputs=None):
    """A workunit's outputs by name. `inputs` holds the matrix of each file that it loads."""
    job = Job(params or {}, inputs or {})
    workunit = Scope(job, job.functions, nested(statements(text)))
    with np.errstate(all="ignore"):
        return workunit.run(workunit.block)
