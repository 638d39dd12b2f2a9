"""Seeded random workunits that cover the whole language.

To see one: python3 tests/random_programs.py SEED
"""
import random
import sys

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

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def shape(self):
        return SCALAR if self.chance(0.12) else (self.pick(self.sizes), self.pick(self.sizes))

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
        return f"({a} {operation(sign, b)})"

    def unary(self, type, shape, depth):
        forms = ["(-{})", "abs({})", f"(({{}}) ** {self.pick([0, 1, 2, 2, 2, 3, 3, 5, 13, 64])})"]
        if type in FLOATS:  # mostly within their domains, as NaNs would hide other faults
            forms += ["sqrt(abs({}))", "log(abs({}) + 0.01)", "exp(-abs({}))", "sinpi({})",
                      "cospi({})", self.pick(["sqrt({})", "log({})", "exp({})"])]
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
        return f"{type}({self.expression(origin, shape, depth)}{spread})"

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
        whole = (self.pick(self.sizes), self.pick(self.sizes))
        if shape and self.chance(0.3):
            whole = (whole[0], shape[1] + self.between(0, 2))
            indices = [self.index((shape[0], 1), depth), self.cut(whole[1], shape[1])]
            if self.chance(0.5):
                whole = (shape[0] + self.between(0, 2), whole[1])
                indices = [self.cut(whole[0], shape[0]), self.index((1, shape[1]), depth)]
        else:
            indices = [self.index(each, depth) for each in self.broadcast_shapes(shape)]
        return f"{self.expression(type, whole, depth)}[{indices[0]}, {indices[1]}]"

    def product(self, type, shape, depth):
        inner = self.pick(self.sizes)
        return (f"({self.expression(type, (shape[0], inner), depth)} @ "
                f"{self.expression(type, (inner, shape[1]), depth)})")

    def reduction(self, type, shape, depth):
        name = self.pick(["min", "max"] + ["sum", "sum"] * (type != "i32")
                         + ["mean", "norm"] * (type in FLOATS)
                         + ["trace"] * (shape == SCALAR and type != "i32"))
        if type == "i64" and name in ("sum", "trace"):
            type = self.pick(INTEGERS)
        size = self.pick(self.sizes)
        if shape == SCALAR:
            whole = (size, size if name == "trace" else self.pick(self.sizes))
            return f"{name}({self.expression(type, whole, depth)})"
        if shape[0] == 1:
            return f"{name}({self.expression(type, (size, shape[1]), depth)}, axis=0)"
        return f"{name}({self.expression(type, (shape[0], size), depth)}, axis=1)"

    def expression(self, type, shape, depth):
        if depth <= 0 or self.chance(0.1):
            return self.leaf(type, shape)
        form = self.weighted({
            self.binary: 8, self.unary: 3, self.where: 2, self.cast: 2, self.view: 3,
            self.gather: 1.5, self.product: 1.5 * (shape != SCALAR),
            self.reduction: 4 * (shape == SCALAR or 1 in shape)})
        return form(type, shape, depth - 1)

    # Expressions beyond what one kernel takes: in instructions, inputs, constants and stack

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
        self.lines.append(f"output {self.new_name('o')} = {text}")

    def assign(self, name, type, shape, text):
        if type in FLOATS and self.chance(0.8) and not text.isidentifier():
            self.lines.append(f"{name} = {text}")
            self.output(name)
            text = f"where(abs({name}) < 50, {name}, {self.source(type, shape)})"  # stays finite
        self.lines.append(f"{name} = {text}")
        self.variables[name] = (type, shape)
        if self.chance(0.5):
            self.output(name)

    def define(self):
        name, type, shape = self.new_name("v"), self.pick(TYPES), self.shape()
        if self.writable and not self.indices and self.chance(0.15):
            name = self.pick(self.writable)  # outside loops a variable may change shape and type
        self.assign(name, type, shape, self.any_expression(type, shape))
        self.writable.append(name)

    def update(self):
        """Assigns to a variable from itself, where writing in place would often be wrong."""
        name = self.pick(self.writable)
        type, shape = self.variables[name]
        forms = ["{0} + {1}", "{1} - {0} * 3", "{1}", "{0}", "where({0} > 1, {1}, {0})"]
        if shape:
            forms += ["flipud({0}) - {0}", "fliplr({0})", "{0} - {0}[0, :]", "{0}[:, -1] + {0}",
                      "{0} + {0}[0, 0]", "{0} - max({0}, axis=0) + {1}", "min({0}) + {0}",
                      "{0}[row_index({2}, 1) + 1, :] + {1}", "reshape({0}.T, {2}, cols({0}))"]
        if shape and shape[0] == shape[1]:
            forms += ["{0}.T + {0}", "{0} @ {0}", "{0}.T", "{0} @ {1} - {0}"] * 2
        text = self.pick(forms).format(name, self.any_expression(type, shape), *shape)
        self.assign(name, type, shape, text)

    def exchange(self):
        """Makes two variables trade values through a third, or one outlive the other's change."""
        first = self.pick(self.writable)
        second = self.pick([name for name in self.writable
                            if self.variables[name] == self.variables[first]])
        spare = self.new_name("v")
        self.lines += [f"{spare} = {first}", f"{first} = {second}{self.pick(['', ' + 1'])}",
                       f"{second} = {spare}"]
        self.variables[spare] = self.variables[first]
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
                self.exchange: 0.7 * bool(self.writable), self.repeat: len(self.indices) < 3,
                lambda: self.output(self.any_expression(self.pick(TYPES), self.shape())): 3,
            })()

    def program(self, length):
        self.lines += ["lockstep 1", f"param count = {self.between(2, 9)}", "param scale = 0.7",
                       f"seed {self.random.getrandbits(self.pick([8, 63]))}"]
        self.lines += [f"special_{type} = {type}({row})" for type, row in SPECIAL.items()]
        self.block(length)
        for name in self.random.sample(list(self.variables), len(self.variables) // 2):
            self.output(name)
        self.writable = []
        first = self.pick([0, 5, 2**32 - 4])
        self.loop(f"trials 3 from {first}", first + 2, length // 4)
        return "\n".join(self.lines) + "\n"


def random_program(seed, length=100):
    return Generator(seed).program(length)


if __name__ == "__main__":
    print(random_program(int(sys.argv[1])), end="")
