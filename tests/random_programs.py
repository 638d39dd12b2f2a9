"""Seeded random workunits that cover the whole language.

`random_program` has many small statements that each run a few times. `random_ensemble` has few, in
loops and trials, with sizes round the compiler's thresholds. compare_random.py runs them in bulk.
"""
import math
import random

FLOATS, INTEGERS = ["f32", "f64"], ["i32", "i64"]
TYPES = FLOATS + INTEGERS
SCALAR = ()
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 33]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

SPECIAL = {
    "f32": "[0.0, -0.0, 1e-45, -1e-39, 3.4e38, -3e38, 2147483648.0, -2147483904.0, 0.5, -1.0]",
    "f64": "[0.0, -0.0, 5e-324, -1e-310, 1.7e308, -1e300, 9.3e18, -2147483648.9, 0.5, -1.0]",
    "i32": "[0, -1, 1, 2147483647, -2147483648, 16777217, -7, 65536, 2, -2]",
    "i64": "[0, -1, 1, 9223372036854775807, -9223372036854775807 - 1, 9007199791611905, -7, "
           "4294967296, 2147483648, -2]",
}


def special_values():
    return [f"special_{type} = {type}({row})" for type, row in SPECIAL.items()]


def operation(sign, operand):
    """The constant 0 is refused as an integer divisor."""
    return f"{sign} {3 if sign in ('//', '%') and operand == '0' else operand}"


class Generator:
    """Each method that takes a type and a shape gives the text of an expression that has them.

    Such an expression is never a constant, and may stand as an operand without more brackets.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.sizes = [1] + self.random.sample(SIZES[1:], 4)  # few, so that shapes often meet
        self.variables = {}  # name: (type, shape)
        self.writable, self.indices, self.lines = [], [], []
        self.last_values = {}  # of the loops' indices
        self.types, self.most_elements = TYPES, math.inf
        self.forms = {"binary": 8, "unary": 3, "where": 2, "cast": 2, "view": 3, "gather": 1.5,
                      "product": 1.5, "reduction": 4, "ternary": 1, "join": 1, "sequence": 1.5,
                      "library": 0.7, "call": 1}
        self.defs = []  # (name, the types and shapes of its arguments, those of its result)
        self.output_chance, self.in_def, self.block_size = 0.5, False, 0

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def size_beside(self, *others):
        return self.pick([size for size in self.sizes
                          if size == 1 or size * max(others) <= self.most_elements])

    def matrix_shape(self):
        size = self.pick(self.sizes)
        return tuple(self.random.sample([size, self.size_beside(size)], 2))

    def shape(self):
        return SCALAR if self.chance(0.12) else self.matrix_shape()

    def broadcast_shapes(self, shape):
        """Two shapes that broadcast to `shape`."""
        if shape == SCALAR:
            return [shape, shape]
        column, row = (shape[0], 1), (1, shape[1])
        other = self.pick([shape, shape, shape, column, row, (1, 1), SCALAR])
        return self.random.sample([column, row] if self.chance(0.1) else [shape, other], 2)

    def constant(self, type):
        whole = [str(self.between(-9, 9)), str(2 ** self.between(0, 12)), "-4", "count",
                 "(count * 5 // -2 % 7 + 1)", "(-2 ** 2)", "maximum(count, 2 < 3)", "2147483647"]
        if type in INTEGERS:
            return self.pick(whole + ["4294967296", "-1099511627777"] * (type == "i64"))
        return self.pick(whole[:-1] + [f"{self.random.uniform(-3, 3):.5}"] * 6 + [
            "scale", "(1 / 3)", "sqrt(count)", "exp(-scale)", "cospi(0.3)", "1e-3", "-0.0"])

    # Leaves

    def draw(self, type, shape):
        if type in FLOATS and self.chance(0.85):
            return f"{self.weighted({'uniform': 3, 'normal': 1})}({shape[0]}, {shape[1]}, {type})"
        ranges = [(-9, 10), (0, 2), (-1000, 77777)] + [(-2**31, 2**31)] * (type in INTEGERS)
        low, high = self.pick(ranges + [(2**40, 2**40 + 2**32)] * (type == "i64"))
        return f"randint({shape[0]}, {shape[1]}, {low}, {high}, {type})"

    def source(self, type, shape):
        if shape == SCALAR:
            return f"{type}({self.pick(self.indices * 2 + [self.constant(type)])})"
        rows, cols = shape
        kind = self.weighted({"draw": 10, "row_index": 1, "col_index": 1, "ones": 0.5,
                              "zeros": 0.3, "identity": 2 * (rows == cols), "special": 0.7,
                              "literal": 3 * (rows * cols <= 16)})
        if kind == "draw":
            return self.draw(type, shape)
        if kind == "identity":
            return f"identity({rows}, {type})"
        if kind == "special":
            return f"special_{type}[0, randint({rows}, {cols}, 0, 10)]"
        if kind == "literal":
            return f"{type}({[[self.between(-9, 9) for _ in range(cols)] for _ in range(rows)]})"
        return f"{kind}({rows}, {cols}, {type})"

    def cut(self, length, wanted):
        """An index that takes `wanted` neighbours from an axis."""
        low = self.between(0, length - wanted)
        high = low + wanted
        start = self.pick([low, low - length] + [""] * 2 * (low == 0))
        stop = self.pick([high, high - length or ""])
        return f"{start}:{stop}"

    def position(self, length):
        """A scalar index."""
        if self.indices and self.chance(0.5):
            index = self.pick(self.indices)
            in_range = self.last_values[index] < length
            return self.pick(["{}"] * in_range + ["{} + 1", "2 * {} - 3", "-{}"]).format(index)
        return str(self.between(-length, length - 1))

    def window(self, text, whole, shape):
        """A part of a matrix of the shape `whole`."""
        if shape == SCALAR:
            return f"{text}[{self.position(whole[0])}, {self.position(whole[1])}]"
        rows, cols = map(self.cut, whole, shape)
        if shape[0] == 1 and self.chance(0.5):
            rows = self.position(whole[0])
        elif shape[1] == 1 and self.chance(0.5):
            cols = self.position(whole[1])
        return f"{text}[{rows}, {cols}]"

    def leaf(self, type, shape):
        exact, larger = [], []
        for name, (its_type, whole) in self.variables.items():
            for text, seen in [(name, whole)] + [(f"{name}.T", whole[::-1])] * bool(whole):
                if its_type == type and seen == shape:
                    exact.append(text)
                elif its_type == type and seen and all(a >= b for a, b in zip(seen, shape)):
                    larger.append((text, seen))
        if exact and self.chance(0.6):
            return self.pick(exact)
        if larger and self.chance(0.7):
            return self.window(*self.pick(larger), shape)
        return self.source(type, shape)

    # Forms, each with operands of less depth

    def operands(self, type, shape, depth):
        if self.chance(0.25):
            return self.random.sample([self.expression(type, shape, depth), self.constant(type)], 2)
        return [self.expression(type, each, depth) for each in self.broadcast_shapes(shape)]

    def operator(self, type):
        divisions = {"/": 1} if type in FLOATS else {"//": 1, "%": 1}
        return self.weighted({"+": 4, "-": 4, "*": 3, **divisions})

    def binary(self, type, shape, depth):
        a, b = self.operands(type, shape, depth)
        if self.chance(0.12):
            return f"{self.pick(['minimum', 'maximum'])}({a}, {b})"
        sign = self.pick(COMPARISONS) if self.chance(0.08) else self.operator(type)
        if type in INTEGERS and self.chance(0.25):
            sign = self.pick(["&", "|", "^", "<<", ">>"])
            if sign in ("<<", ">>") and self.chance(0.7):
                a, b = self.expression(type, shape, depth), self.between(0, 31)
        return f"({a} {operation(sign, b)})"

    def ternary(self, type, shape, depth):
        operands = self.operands(type, shape, depth) + [self.operands(type, shape, 0)[0]]
        return f"{'fma' if type in FLOATS else 'mulmod'}({', '.join(operands)} + {type}(0))"

    def unary(self, type, shape, depth):
        forms = ["(-{})", "abs({})", f"(({{}}) ** {self.pick([0, 1, 2, 2, 2, 3, 3, 5, 13, 64])})"]
        if type in FLOATS:  # mostly within their domains, as NaNs would hide other faults
            forms += ["sqrt(abs({}))", "log(abs({}) + 0.01)", "exp(-abs({}))", "sinpi({})",
                      "cospi({})", self.pick(["sqrt({})", "log({})", "exp({})"])]
        else:
            forms += ["(~(-{}))", "bit_count({})", "bit_length({})"]
        forms.append(self.pick(["floor", "ceil", "rint"]) + "({} * 3)")
        return self.pick(forms).format(self.expression(type, shape, depth))

    def where(self, type, shape, depth):
        condition_shape, value_shape = self.broadcast_shapes(shape)
        condition_type = self.pick([type, self.pick(TYPES)])
        left, right = self.operands(condition_type, condition_shape, depth - 1)
        condition = f"{left} {self.pick(COMPARISONS + ['*'])} {right}"
        return f"where({condition}, {', '.join(self.operands(type, value_shape, depth))})"

    def cast(self, type, shape, depth):
        origin = self.pick(TYPES)
        spread = " * 1000" if origin in FLOATS and type in INTEGERS else ""
        form = self.pick(["{1}({0})"] * 3 + ["astype({0}, {1})", "astype({0}, special_{1}.dtype)"])
        return form.format(self.expression(origin, shape, depth) + spread, type)

    def view(self, type, shape, depth):
        kind = self.pick(["T", "flipud", "fliplr", "reshape", "window"]) if shape else "window"
        if kind == "window":
            whole = tuple(size + self.between(0, 4) for size in shape or (1, 1))
            return self.window(self.expression(type, whole, depth), whole, shape)
        if kind == "T":
            return f"{self.expression(type, shape[::-1], depth)}.T"
        if kind == "reshape":
            count = shape[0] * shape[1]
            rows = self.pick([rows for rows in range(1, count + 1) if count % rows == 0])
            operand = self.expression(type, (rows, count // rows), depth)
            return f"reshape({operand}, {shape[0]}, {shape[1]})"
        return f"{kind}({self.expression(type, shape, depth)})"

    def index(self, shape, depth):
        if shape and self.chance(0.5):
            grid = f"{self.pick(['row_index', 'col_index'])}({shape[0]}, {shape[1]})"
            return self.pick([grid, f"{grid} + {self.position(3)}", f"{self.position(3)} - {grid}"])
        # Only a computed index may wrap round, or be 0 or 1 from a comparison.
        return f"(-{self.expression(self.pick(INTEGERS), shape, depth - 1)})"

    def gather(self, type, shape, depth):
        whole = self.matrix_shape()
        if shape and self.chance(0.3):
            whole = (self.size_beside(shape[1]), shape[1] + self.between(0, 2))
            indices = [self.index((shape[0], 1), depth), self.cut(whole[1], shape[1])]
            if self.chance(0.5):
                whole = (shape[0] + self.between(0, 2), self.size_beside(shape[0]))
                indices = [self.cut(whole[0], shape[0]), self.index((1, shape[1]), depth)]
        else:
            indices = [self.index(each, depth) for each in self.broadcast_shapes(shape)]
        return f"{self.expression(type, whole, depth)}[{indices[0]}, {indices[1]}]"

    def product(self, type, shape, depth):
        inner = self.size_beside(*shape)
        return (f"({self.expression(type, (shape[0], inner), depth)} @ "
                f"{self.expression(type, (inner, shape[1]), depth)})")

    def reduction(self, type, shape, depth):
        name = self.pick(["min", "max"] + ["sum", "sum"] * (type != "i32")
                         + ["mean", "norm"] * (type in FLOATS)
                         + ["trace"] * (shape == SCALAR and type != "i32"))
        if type == "i64" and name in ("sum", "trace"):
            type = self.pick(INTEGERS)
        elif type == "i64" and self.chance(0.6):
            name, type = f"arg{name}", self.pick(TYPES)
        if shape == SCALAR:
            whole = self.matrix_shape()
            whole = (min(whole),) * 2 if name == "trace" else whole
            return f"{name}({self.expression(type, whole, depth)})"
        size = self.size_beside(*shape)
        if shape[0] == 1:
            return f"{name}({self.expression(type, (size, shape[1]), depth)}, axis=0)"
        return f"{name}({self.expression(type, (shape[0], size), depth)}, axis=1)"

    def join(self, type, shape, depth):
        rows, cols = shape
        if rows * cols <= 6 and self.chance(0.6):
            entries = [self.expression(type, SCALAR, depth)] + [
                self.operands(type, SCALAR, 0)[0] for _ in range(rows * cols - 1)]
            return "[{}]".format(", ".join(f"[{', '.join(entries[i:i + cols])}]"
                                           for i in range(0, len(entries), cols)))
        axis = self.between(0, 1)
        cuts = sorted({0, shape[axis], *(self.between(0, shape[axis]) for _ in range(2))})
        parts = [self.expression(type, (rows, b - a) if axis else (b - a, cols), depth)
                 for a, b in zip(cuts, cuts[1:])]
        return f"{'hstack' if axis else 'vstack'}({', '.join(parts)})"

    def sequence(self, type, shape, depth):
        name = self.pick(["sort"] + ["cumsum"] * (type != "i32") + ["argsort"] * (type == "i64"))
        type = self.pick({"argsort": TYPES, "cumsum": INTEGERS}.get(name, [type])) \
            if type == "i64" else type
        axis = "" if 1 in shape and self.chance(0.5) else f", axis={self.between(0, 1)}"
        return f"{name}({self.expression(type, shape, depth)}{axis})"

    def library(self, type, shape, depth):
        forms = ["sign({})", "clip({}, -2, 3)"] + ["tanh({})", "atan2(1.5, {})"] * (type in FLOATS)
        if shape:
            forms += [f"roll({{}}, {self.position(5)}{axis})" for axis in ("", ", axis=1")]
        if shape and type == "i64":
            forms += ["searchsorted([-5, 0, 0, 2, 9], {})", "({0} + bincount({0} % 3, 3)[0, 1])"]
        if shape and type in FLOATS:
            forms += ["({0} - median({0}, axis=0))", "({0} * std({0}))"]
        return self.pick(forms).format(self.expression(type, shape, depth))

    def call(self, type, shape, depth):
        fitting = [each for each in self.defs if each[2] == (type, shape)]
        if not fitting:
            return self.binary(type, shape, depth)
        name, arguments, _ = self.pick(fitting)
        return f"{name}({', '.join(self.expression(*each, depth) for each in arguments)})"

    def expression(self, type, shape, depth):
        if depth <= 0 or self.chance(0.1):
            return self.leaf(type, shape)
        possible = {"reduction": shape == SCALAR or 1 in shape,
                    **dict.fromkeys(["product", "join", "sequence"], shape != SCALAR)}
        form = self.weighted({form: weight * possible.get(form, True)
                              for form, weight in self.forms.items()})
        return getattr(self, form)(type, shape, depth - 1)

    # Expressions beyond what one pass takes

    def chain(self, type, shape):
        """Long, and without brackets, so that precedence and order matter."""
        text, is_constant = self.leaf(type, shape), False
        for _ in range(self.between(8, 40)):
            is_constant = not is_constant and self.chance(0.6)  # two together could be refused
            term = self.constant(type) if is_constant else self.leaf(
                type, self.pick(self.broadcast_shapes(shape)))
            text += f" {operation(self.operator(type), term)}" if self.chance(0.5) else \
                f" + {term} * {self.leaf(type, SCALAR)}"
        return f"({text})"

    def tree(self, type, shape, depth):
        if depth == 0:
            return self.leaf(type, shape)
        a, b = (self.tree(type, shape, depth - 1) for _ in range(2))
        if self.chance(0.2):
            return f"where({self.tree(type, shape, depth - 1)} > {self.constant(type)}, {a}, {b})"
        return f"({a} {self.pick('+-+-*')} {b})"

    def any_expression(self, type, shape):
        kind = self.weighted({"mixed": 12, "chain": 1, "tree": 1})
        if kind == "chain":
            return self.chain(type, shape)
        if kind == "tree":
            return self.tree(type, shape, self.between(3, 4))
        return self.expression(type, shape, self.between(0, 4))

    # Statements

    def new_name(self, prefix):
        return f"{prefix}{len(self.lines)}"

    def output(self, text):
        summary = self.pick(["", "sum ", "min ", "max "]) if self.block_size else ""
        if self.block_size and len(self.indices) == 1 and self.chance(0.3):
            summary = f"top {self.between(1, self.block_size)} "
            text += f" by {self.expression(self.pick(self.types), SCALAR, 1)}"
        target = self.new_name("unused") if self.in_def else f"output {summary}{self.new_name('o')}"
        self.lines.append(f"{target} = {text}")

    def assign(self, name, type, shape, text):
        if type in FLOATS and self.chance(0.8) and not text.isidentifier():
            self.lines.append(f"{name} = {text}")
            if self.chance(2 * self.output_chance):
                self.output(name)
            text = f"where(abs({name}) < 50, {name}, {self.source(type, shape)})"  # stays finite
        self.lines.append(f"{name} = {text}")
        self.variables[name] = (type, shape)
        if self.chance(self.output_chance):
            self.output(name)

    def define(self):
        name, type, shape = self.new_name("v"), self.pick(self.types), self.shape()
        if self.writable and not self.indices and self.chance(0.15):
            name = self.pick(self.writable)  # outside loops a variable may change shape and type
        self.assign(name, type, shape, self.any_expression(type, shape))
        self.writable.append(name)

    def updates(self, shape):
        """Forms in a variable, another operand and the variable's rows and columns."""
        forms = ["{0} + {1}", "{1} - {0} * 3", "{1}", "{0}", "where({0} > 1, {1}, {0})"]
        if shape:
            forms += ["flipud({0}) - {0}", "fliplr({0})", "{0} - {0}[0, :]", "{0}[:, -1] + {0}",
                      "{0} + {0}[0, 0]", "{0} - max({0}, axis=0) + {1}", "min({0}) + {0}",
                      "{0}[row_index({2}, 1) + 1, :] + {1}", "reshape({0}.T, {2}, cols({0}))"]
        if shape and shape[0] == shape[1]:
            forms += ["{0}.T + {0}", "{0} @ {0}", "{0}.T", "{0} @ {1} - {0}"] * 2
        return forms

    def update(self):
        """Assigns to a variable from itself, where writing in place would often be wrong."""
        name = self.pick(self.writable)
        type, shape = self.variables[name]
        text = self.pick(self.updates(shape)).format(name, self.any_expression(type, shape), *shape)
        self.assign(name, type, shape, text)

    def subscripts(self, whole):
        """Two indices into a matrix, and the shape of the part that they pick."""
        rows, cols = shape = tuple(self.between(1, size) for size in whole)
        kind = self.pick(["block", "row", "column", "element", "rows", "columns", "any", "any"])
        if kind == "any":
            shape = self.matrix_shape()
            return [self.index(each, 2) for each in self.broadcast_shapes(shape)], shape
        cuts, places = list(map(self.cut, whole, shape)), list(map(self.position, whole))
        return {"block": (cuts, shape), "element": (places, SCALAR),
                "row": ([places[0], cuts[1]], (1, cols)),
                "column": ([cuts[0], places[1]], (rows, 1)),
                "rows": ([self.index((rows, 1), 1), cuts[1]], shape),
                "columns": ([cuts[0], self.index((1, cols), 1)], shape)}[kind]

    def modify(self):
        """Assigns to a part of a variable, or with an operator."""
        name = self.pick(self.writable)
        type, shape = self.variables[name]
        target, sign = name, self.pick(["+=", "-=", "*="])
        if shape and self.chance(0.8):
            indices, shape = self.subscripts(shape)
            target, sign = f"{name}[{', '.join(indices)}]", self.pick(["=", "=", "+=", "+=", "-="])
        self.lines.append(f"{target} {sign} {self.operands(type, shape, 1)[0]}")
        if self.chance(self.output_chance):
            self.output(name)

    def function(self):
        """A def that gives a value like its first argument, and perhaps a call with two results."""
        name, outside = self.new_name("step"), (self.variables, self.writable)
        kinds = [(self.pick(self.types), self.shape()) for _ in range(self.between(1, 3))]
        self.variables = {f"a{place}": kind for place, kind in enumerate(kinds)}
        self.writable, self.in_def = list(self.variables), True
        self.lines += [f"def {name}({', '.join(self.variables)})", *special_values()]
        for _ in range(self.between(0, 3)):
            self.pick([self.update, self.modify, self.exchange, self.repeat])()
        results = kinds[:self.pick([1, 1, 2])]
        self.lines += [f"return {', '.join(self.expression(*each, 2) for each in results)}", "end"]
        (self.variables, self.writable), self.in_def = outside, False
        names = [f"{name}_{place}" for place in range(len(results))]
        arguments = ", ".join(self.expression(*each, 1) for each in kinds)
        self.lines.append(f"{', '.join(names)} = {name}({arguments})")
        self.variables |= dict(zip(names, results))
        self.writable += names
        self.defs += [(name, kinds, kinds[0])] * (len(results) == 1)

    def exchange(self):
        """Makes two variables trade values through a third, or one outlive the other's change."""
        first = self.pick(self.writable)
        second = self.pick([name for name in self.writable
                            if self.variables[name] == self.variables[first]])
        spare = self.new_name("v")
        self.lines += [f"{spare} = {first}", f"{first} = {second}{self.pick(['', ' + 1'])}",
                       f"{second} = {spare}"]
        self.variables[spare] = self.variables[first]
        if self.chance(2 * self.output_chance):
            self.output(self.pick([first, second, spare]))

    def loop(self, header, last_value, length):
        self.indices.append(self.new_name("n"))
        self.last_values[self.indices[-1]] = last_value
        self.lines.append(f"{header} as {self.indices[-1]}")
        self.block(length)
        self.indices.pop()
        self.lines.append("end")

    def repeat(self):
        count = self.between(1, 3)
        self.loop(f"repeat {count}", count - 1, self.between(1, 6))

    def block(self, length):
        for _ in range(length):
            self.weighted({
                self.define: 4, self.update: 4 * bool(self.writable),
                self.modify: 2 * bool(self.writable), self.function: 0.7 * (not self.indices),
                self.exchange: 0.7 * bool(self.writable), self.repeat: len(self.indices) < 3,
                lambda: self.output(self.any_expression(self.pick(TYPES), self.shape())): 3,
            })()

    def start(self):
        self.lines += ["lockstep 1", f"param count = {self.between(2, 9)}", "param scale = 0.7",
                       f"seed {self.random.getrandbits(self.pick([8, 63]))}"]
        self.lines += special_values()

    def program(self, length):
        self.start()
        self.block(length)
        for name in self.random.sample(list(self.variables), len(self.variables) // 2):
            self.output(name)
        self.writable = []
        first = self.pick([0, 5, 2**32 - 4])
        self.loop(f"trials 3 from {first}", first + 2, length // 4)
        return "\n".join(self.lines) + "\n"


# The sizes of one ensemble, and the most elements that two of them may make.
SCALES = [
    ([1], 1), ([2, 3], 9), ([4, 6], 36), ([4, 15, 16, 17], 17), ([2, 8, 31, 32, 33], 66),
    ([3, 7, 16, 100], 300), ([5, 32, 33], 1089),  # a thread, and teams of threads
    ([2, 127, 128, 129, 255, 256, 257, 512, 1000], 2000),
    ([44, 45, 46], 2116), ([63, 64, 65], 4225),  # the largest products in a kernel, and a tile
    ([2, 1920, 2048, 2049, 3840, 4095, 4096], 4098),  # the memory that threads exchange through
    ([1, 4097, 4100, 8192, 8193, 12289], 12289), ([3, 70, 128, 131], 17161),  # several tiles
    ([2, 5, 1500, 9001], 20000),
    ([4, 5, 16, 17, 300], 5100),  # the deepest products in a kernel with tiles
    ([2, 20481, 32768, 32769], 41000),  # the most partial sums that are written out
    ([62, 64], 4096),  # state that a loop must spill
]
COUNTS = [1, 2, 2, 3, 3, 4, 5, 7, 8, 13, 31, 33, 64, 100, 257, 1001, 5000]


class Ensemble(Generator):
    """State that loops carry, mostly in trials.

    Each leaves out a random part of the language, or hardly any loop would fit a kernel.
    """

    def __init__(self, seed, most_runs, most_work):
        super().__init__(seed)
        sizes, self.most_elements = self.pick(SCALES)
        self.sizes = [1] + self.random.sample(sizes, min(len(sizes), self.between(1, 3))) * 2
        self.shapes = [Generator.shape(self) for _ in range(self.between(1, 3))]
        self.types = self.random.sample(TYPES, self.pick([1, 1, 2, 4]))
        self.forms = {form: weight * (form == "binary" or self.chance(0.5))
                      for form, weight in self.forms.items()}
        self.output_chance = self.pick([0, 0, 0.03, 0.2])
        self.depth = self.between(1, 3)
        self.crosses_elements = self.chance(0.65)
        self.runs_left = max(6, min(most_runs, most_work // self.most_elements))

    def shape(self):
        return self.pick(self.shapes) if self.chance(0.9) else super().shape()

    def matrix_shape(self):
        """Mostly that of a variable, so that reductions and gathers read the state."""
        shapes = [shape for _, shape in self.variables.values() if shape]
        return self.pick(shapes) if shapes and self.chance(0.7) else super().matrix_shape()

    def any_expression(self, type, shape):
        if self.chance(0.04):
            return super().any_expression(type, shape)
        return self.expression(type, shape, self.between(0, self.depth))

    def updates(self, shape):
        if not self.crosses_elements or not shape:
            return super().updates(SCALAR)
        step = self.pick(["1", "-1", "7"] + self.indices)
        return super().updates(shape) + [
            f"{{0}}[:, col_index(1, {{3}}) + {step}] - {{0}}",
            f"{{0}}[row_index({{2}}, 1) - {step}, col_index(1, {{3}}) + 1] + {{1}}",
            "{0}[randint({2}, {3}, 0, {2}), randint({2}, {3}, 0, {3})]",
            "reshape(fliplr(reshape({0}, 1, {2} * {3})), {2}, {3}) + {1}",
            "{0} - min({0} + {1}, axis=1)", "{1} + max({0} * {0})"]

    def multiply(self):
        """The other factor may be the trial's own, or shared by all."""
        name = self.pick(self.writable)
        type, shape = self.variables[name]
        side = self.between(0, 1)
        if shape and shape[side] ** 2 <= 4 * self.most_elements:
            factors = [self.leaf(type, (shape[side],) * 2), name]
            self.assign(name, type, shape, " @ ".join(factors[::-1] if side else factors))

    def alias(self):
        """A second name for a value, or a view of it, which may outlive the first."""
        old = self.pick(list(self.variables))
        type, shape = self.variables[old]
        text, shape = self.pick([(old, shape)] + bool(shape) * [
            (f"{old}.T", shape[::-1]), (f"flipud({old})", shape),
            (f"reshape({old}, 1, {math.prod(shape)})", (1, math.prod(shape)))])
        alike = [name for name in self.writable if self.variables[name] == (type, shape)]
        name = self.pick(alike + [self.new_name("v")])
        self.assign(name, type, shape, text)
        self.writable.append(name)

    def crowd(self):
        """More variables than a kernel has buffers, or nearly."""
        type, shape = self.pick(self.types), self.shape()
        names = [f"{self.new_name('c')}_{i}" for i in range(self.pick([12, 29, 31, 58, 61, 70]))]
        self.lines += [f"{name} = {self.source(type, shape)}" for name in names]
        self.lines.append(f"repeat {min(self.runs_left, self.pick([2, 3, 40]))}")
        self.lines += [f"{name} = {self.pick(names)} - {name}" for name in names]
        self.lines.append("end")
        self.output(" + ".join(names))

    def counted_loop(self, header, first, count, length):
        outside = self.runs_left
        self.runs_left //= count
        self.loop(header, first + count - 1, length)
        self.runs_left = outside

    def count(self):
        return self.pick([count for count in COUNTS if count <= max(2, self.runs_left)])

    def repeat(self):
        count = self.count()
        self.counted_loop(f"repeat {count}", 0, count, self.between(1, 5))

    def block(self, length):
        has_state = bool(self.writable)
        for _ in range(length):
            self.weighted({
                self.define: 2, self.update: 6 * has_state, self.exchange: has_state,
                self.modify: 2 * has_state * self.crosses_elements, self.alias: 1,
                self.multiply: 2 * has_state * bool(self.forms["product"]),
                self.repeat: 1.5 * (len(self.indices) < 4 and self.runs_left > 0),
                self.crowd: 0.03 * (self.runs_left > 0),
                lambda: self.output(self.any_expression(self.pick(self.types), self.shape())):
                    5 * self.output_chance,
            })()

    def simulation(self):
        """Sets up state, takes it through a loop, and outputs most of it."""
        for _ in range(self.between(1, 4)):
            self.define()
        self.block(self.between(0, 2))
        if self.chance(0.9):
            self.repeat()
        self.block(self.between(0, 2))
        names = list(dict.fromkeys(self.writable))
        for name in self.random.sample(names, self.between((len(names) + 1) // 2, len(names))):
            self.output(self.pick(["{}", "{}", "{}", "sum({})", "sum({}, axis=0)"]).format(name))

    def trials(self):
        count = self.count()
        first = self.pick([0, 0, 5, 2**32 - 1 - count, 2**32 - 1 - count // 2, 2**61])
        if self.chance(0.3):
            self.block_size = self.pick([size for size in range(1, count + 1) if count % size == 0])
            first -= first % self.block_size
        self.writable, self.indices, self.last_values["t"] = [], ["t"], first + count - 1
        self.runs_left //= count
        self.lines.append(f"trials {count} from {first}"
                          + f" by {self.block_size}" * bool(self.block_size) + " as t")
        self.simulation()
        self.lines.append("end")

    def program(self):
        self.start()
        if self.forms["call"]:
            self.function()
        has_trials = self.chance(0.8)
        if not has_trials or self.chance(0.25):
            self.simulation()
        if has_trials:
            for _ in range(self.between(0, 3)):
                self.define()
            self.trials()
        return "\n".join(self.lines) + "\n"


def random_program(seed, length=100):
    return Generator(seed).program(length)


def random_ensemble(seed, most_runs=20000, most_work=300000):
    """A statement runs about `most_runs` times at most, over `most_work` elements in all."""
    return Ensemble(seed, most_runs, most_work).program()
