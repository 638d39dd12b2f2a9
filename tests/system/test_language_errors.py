"""What the language leaves undefined is refused, with the place, the line and the fix."""
import re

import numpy as np
import pytest

from support import lockstep, run_workunit, write_workunit

# In each body, $ stands just before the place that the message must point to.
REFUSALS = [
    # Words and signs
    ("x = 2.0 $^ 3", "**"),
    ("x = [1.0] $& 1", "needs integers"),
    ("x = $2x", "is not a number"),
    ("x = $1_000", "is not a number"),
    ("x = $0x10", "is not a number"),
    ("x = $1e999", "too large for f64"),
    ("x = $0.001e-999", "too small for f64"),
    ("x = $9223372036854775808", "too large for i64"),
    ("x = load($'a.csv')", "double quotes"),
    ("x = load($\u201ca.csv\u201d)", "curly quote"),
    ('x = load($"a.csv)', "no closing"),
    ("x = 1 $\u2212 2", "plain -"),
    ("x =$\u00a01", "no-break"),
    ("$\u03b1 = 1", "U+03B1"),
    ("x = 1$; y = 2", "its own line"),
    # Grammar
    ("x = $(1 + 2", "never closed"),
    ("x = sum$([1]\noutput y = x", "still open"),
    ("x = 1 +$", "only while a bracket is open"),
    ("x = $+1", "leading +"),
    ("x = 1 < 2 $< 3", "do not chain"),
    ("x = [1 $2]", "commas"),
    ("x = [1, 2][:, :$:-1]", "fliplr"),
    ("x = [1, 2][0$]", "two indices"),
    ("x = [1, 2]$.sum()", "write sum(A)"),
    ("x = $eye(3)", "identity(n)"),
    ("x = $expm([1.0])", "build it from solve"),
    ("x = $log2(8)", "log(x) / log(2)"),
    ("x = $sinh(1)", "exp(x) + exp(-x)"),
    ("x = [1.0]$.std()", "write std(A)"),
    ("x = $unifrom(2, 2)", "did you mean 'uniform'?"),
    ("x = zeros(2, 2, $dtype=f32)", "leave out 'dtype='"),
    ("$for i in range(3)", "repeat COUNT as i"),
    ("$ouput x = 1", "did you mean 'output'?"),
    ("$seed = 1", "reserved"),
    ("$f32 = 1", "reserved"),
    ("repeat 3 $from 1\nend", "repeat COUNT [as i]"),
    # Names
    ("total = 1\nx = $totl", "did you mean 'total'?"),
    ("x = $pi", "3.14159"),
    ("x = $sum", "is a function"),
    ("repeat 2\ny = $x\nx = 1\nend", "before it is assigned"),
    ("output a = 1\nx = $a", "is an output"),
    ("repeat 2 as i\nend\nx = $i", "ended with its loop"),
    ("repeat 2 as i\n$i = 1\nend", "a loop's index"),
    ("repeat 2 as i\nrepeat 2 as $i\nend\nend", "choose another name"),
    ("param n = 1\n$n = 2", "already a param"),
    ("n = 1\nparam $n = 2", "already a variable"),
    ("output a = 1\noutput $a = 2", "already an output, on line 2"),
    ('x = $"text"', "a string is not a value"),
    ("x = $f32 + 1", "a cast is astype(A, f32)"),
    # Types
    ("A = ones(2, 2, f32)\nx = A $+ ones(2, 2)", "write f64(A)"),
    ("A = ones(2, 2, i32)\nx = ones(2, 2, f32) $@ A", "write f32(A)"),
    ("x = $where([1], [1], [1.0])", "write f64([1])"),
    ("A = ones(2, 2, i32)\nx = A * $0.5", "write f64(A)"),
    ("A = ones(2, 2, i32)\nx = $2147483648 + A", "write i64(A)"),
    ("x = [1] $/ 2", "// to round down"),
    ("x = [1.0] $% 2", "needs integers"),
    ("x = 7.0 $// 2", "needs integers"),
    ("x = $sqrt([4])", "needs floats"),
    ("x = $mean([4])", "needs floats"),
    ("x = uniform(2, 2, $i32)", "randint"),
    ("x = [1][$0.0, 0]", "must be an integer"),
    ("s = 0\nrepeat 2\ns = $s + sum(ones(2, 2, f32))\nend", "on line 2 write 's = f32(0)'"),
    # Shapes
    ("x = ones(2, 3) $@ ones(2, 3)", "is a .T missing?"),
    ("x = ones(2, 3) $* ones(3, 2)", "the matrix product is @"),
    ("x = $reshape(ones(2, 3), 4, 2)", "6 elements"),
    ("x = $trace(ones(2, 3))", "square"),
    ("x = ones($0, 3)", "at least 1"),
    ("x = ones(4, 4)[0:$9, :]", "out of range"),
    ("x = ones(4, 4)[$-5:, :]", "out of range"),
    ("x = ones(4, 4)[$2:2, :]", "empty"),
    ("x = ones(4, 4)$[[0, 1], [0, 1, 2]]", "a column of indices"),
    ("x = [[1, 2], $[3]]", "the first has 2"),
    ("x = [[1], $2]", "expected a row"),
    ("x = [[$[1, 2]]]", "must be a scalar"),
    ("x = $[]", "empty"),
    # Calls
    ("x = max([1], $0)", "maximum(A, B)"),
    ("x = sum([1], axis=$2)", "0 (down the columns)"),
    ("x = trace([1], $axis=0)", "write trace(A)"),
    ("x = $zeros(3)", "zeros(rows, cols[, TYPE])"),
    ("x = zeros(3, 3, $float32)", "the types are f32"),
    ("x = randint(1, 1, 5, $5)", "above low"),
    ("x = randint(1, 1, -1, $4294967296)", "at most 2^32"),
    ("x = randint(1, 1, -9223372036854775808, $9223372036854775807)", "at most 2^32"),
    ("x = rows($uniform(2, 2))", "inside rows() or cols()"),
    ("x = load($3)", "in double quotes"),
    ('x = load($"absent.npy")', "absent.npy"),
    ('x = load($"data\\a.npy")', "write / between folders"),
    # Constants
    ("x = 9223372036854775807 $+ 1", "overflows i64"),
    ("x = 2 $** 63", "overflows i64"),
    ("x = $abs(-9223372036854775808)", "overflows i64"),
    ("x = -9223372036854775808 $// -1", "overflows i64"),
    ("x = 1e308 $* 10", "overflows f64"),
    ("x = 1 $/ 0", "division by zero"),
    ("x = 1 $% 0", "division by zero"),
    ("x = [1] % $0", "division by zero"),
    ("x = $sqrt(-1)", "negative"),
    ("x = $log(0)", "not positive"),
    ("x = [2] ** $65", "from 0 to 64"),
    ("x = [2.0] ** $0.5", "write power([2.0], 0.5)"),
    ("x = ones($8 / 2, 1)", "// divides integers"),
    ("x = ones($i64(4), 1)", "must be a constant"),
    ("n = 1\nn = 2\nx = ones(1 + $n, 1)", "'n' is assigned more than once"),
    ("repeat 2 as i\nx = [1, 2][:, 0:$i + 1]\nend", "must be a constant"),
    ("param A = $[1]", "a constant or a string"),
    ("x = 1 $<< 63", "loses bits"),
    ("x = $floor(1e19)", "i64"),
    # Joins, orders and the library
    ("x = hstack([1], $[[1], [2]])", "the same number of rows"),
    ("x = $hstack([1], [1.0])", "one type"),
    ("x = $sort(ones(2, 2))", "which way?"),
    ("x = $sin([1])", "needs floats"),
    ("x = solve($ones(2, 3), ones(2, 1))", "a square matrix"),
    ("x = solve(ones(2, 2), $ones(1, 2))", "is a .T missing?"),
    ("a, b = fft($ones(1, 6), ones(1, 6))", "a power of two"),
    ("a, b = fft($ones(4, 1), ones(4, 1))", ".T makes a row"),
    ("x = $qr(ones(2, 2))", "gives 2 results"),
    ("x = quantile([1.0], $95)", "from 0 to 1"),
    ("x = bincount($[0, 3], 3)", "0 to n - 1"),
    ("x = choice($[1, -1], 3)", "cannot be negative"),
    ("x = histogram([1.0], 3, 2, $1)", "below its low"),
    ("x = $two_sum(1.0, 2.0)", "unknown function"),
    ("x = where($~([1] > 0), 1, 2)", "-1 or -2"),
    # Assignment
    ("X = [1, 2]\nX[0, $2] = 5", "out of range"),
    ("X = [1, 2]\nX[0, $X > 1] = 5", "X = where(mask, new, X)"),
    ("X = [1, 2]\nX[0, :] = $X.T", "is a .T missing?"),
    ("X = [1, 2]\nX[0, 0] = $0.5", "cannot hold this"),
    ("X = [1.0]\nX[0, 0] = $[1]", "write f64([1])"),
    ("X = [1]\ntrials 2\n$X[0, 0] = 1\nend", "trials are independent"),
    # Functions
    ("def f(x)\nreturn $f(x)\nend", "itself"),
    ("y = 1\ndef f(x)\nreturn $y\nend", "pass 'y' as an argument"),
    ("def f(x)\nreturn x\nend\ny = $f(1, 2)", "takes 1 argument, not 2"),
    ("def f(x)\n$output y = x\nreturn x\nend", "def"),
    ("def f(x)\ny = x\n$end", "return"),
    ("def f(x, $x)\nreturn x\nend", "twice"),
    ("repeat 2\n$def f(x)\nreturn x\nend\nend", "loop"),
    ("$return 1", "def"),
    # Statements
    ("$lockstep 1", "only once"),
    ("seed 1\n$seed 2", "only one"),
    ("x = uniform(1, 1)\n$seed 2", "before the first random draw"),
    ("seed $-1", "from 0 to 2^63-1"),
    ("repeat 2\n$param n = 1\nend", "inside a loop"),
    ("repeat 2\n$trials 2\nend\nend", "inside a loop"),
    ("repeat $0\nend", "at least 1"),
    ("$repeat 2\nx = 1", "has no 'end'"),
    ("$end", "no 'repeat' or 'trials'"),
    ("trials 2\nend\n$x = 1", "must be the last"),
    ("trials 2 from $-1\nend", "out of range"),
    ("trials 2 from $2 ** 62\nend", "out of range"),
    ("$trials 1 from 2 ** 32\nrepeat 2 ** 32\nx = uniform(1, 1)\nend\nend", "fewer than 2^32"),
    ("trials 10 by $3\nend", "multiples of 3"),
    ("trials 10 by $0\nend", "at least 1"),
    ("trials 4\n$output sum x = 1\nend", "'trials COUNT by BLOCK'"),
    ("trials 4 by 2 as t\noutput mean x = $t\nend", "write f64(t)"),
    ("trials 4 by 2\noutput top $3 x = 1\nend", "only 2 trials"),
    ("trials 4 by 2\noutput top $x = 1\nend", "say how many"),
    ("trials 4 by 2\noutput top 1 x = $[1, 2]\nend", "add 'by' and a score"),
    ("trials 4 by 2\nrepeat 2\n$output top 1 x = 1\nend\nend", "inside 'repeat'"),
    ('x = $load_each("a.npy")', "inside 'trials'"),
    ("s = [0]\ntrials 2\n$s = s + 1\nend", "trials are independent"),
    ("X = [1, 2]\nrepeat 2\n$X = X.T\nend", "1 x 2 i64 on line 2, but 2 x 1 i64"),
    ("X = [1]\nrepeat 2\n$X = f32(X)\nend", "keep its shape and type"),
    ("X = [1]\nrepeat 2\n$X = ones(rows(X) + 1, 1, i64)\nend", "keep its shape and type"),
    ("X = [1]\nrepeat 2\nY = X\nrepeat 2\n$X = [1, 2]\nend\nend", "keep its shape and type"),
    ("s = 0\nrepeat 2\n$s = s + [1]\nend", "A[0, 0] is the scalar"),
]


@pytest.mark.parametrize("body, cause", REFUSALS)
def test_refusal(body, cause, tmp_path):
    before = body[:body.index("$")].split("\n")
    workunit = write_workunit(tmp_path, body.replace("$", ""))
    message, shown, caret = lockstep("check", workunit, code=2).stderr.splitlines()
    assert f"job.wu:{len(before) + 1}:{len(before[-1]) + 1}: " in message
    assert cause in message
    assert shown[:caret.index("^")].endswith(before[-1][-40:])


@pytest.mark.parametrize("text, cause", [
    (b"", "must start with 'lockstep 1'"),
    (b"x = 1\nlockstep 1\n", "must start with 'lockstep 1'"),
    (b"lockstep 2\nnew { syntax }\n", "format version 2"),
    (b"lockstep 1.0\n", "as in 'lockstep 1'"),
    ("lockstep 1\r\n".encode("utf-16"), "save it as UTF-8"),
    ("lockstep 1\r\n".encode("utf-16-be"), "save it as UTF-8"),
    (b"lockstep 1\nx = 1\0\n", "NUL"),
    (b"lockstep 1\nx = load(\x93a.csv\x94)\n", "curly quote"),
])
def test_file_that_is_no_workunit(text, cause, tmp_path):
    (tmp_path / "job.wu").write_bytes(text)
    message = lockstep("check", tmp_path / "job.wu", code=2).stderr
    assert re.search(r"job\.wu:\d+:\d+: ", message) and cause in message


def test_long_line_is_clipped_round_the_column(tmp_path):
    entries = "1, " * 5000
    workunit = write_workunit(tmp_path, f"x = [{entries}nowhere, {entries}1]")
    message, shown, caret = lockstep("check", workunit, code=2).stderr.splitlines()
    assert "job.wu:2:15006: " in message and len(shown) < 120
    assert shown[caret.index("^"):].startswith("nowhere")


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    workunit = write_workunit(tmp_path, 'x = load("\x1b[2Ja.csv")  # \x1b[2J')
    assert "\x1b" not in lockstep("check", workunit, code=2).stderr


@pytest.mark.parametrize("setting, cause", [
    ("size=3", "no param 'size'; it has n, x, file"),
    ("n", "NAME=VALUE"),
    ("n=", "is an integer"),
    ("n=2.5", "is an integer"),
    ("n=1e-3", "is an integer"),
    ("n=1.00000000000000000001", "is an integer"),
    ("n=1e19", "that i64 holds"),
    ("n=9223372036854775808", "that i64 holds"),
    ("n=0", "at least 1"),
    ("x=0,5", "is a float"),
    ("x=nan", "is a float"),
    ("x=1e999", "so large"),
    ("x=-1e-999", "so small"),
])
def test_bad_setting(setting, cause, tmp_path):
    workunit = write_workunit(
        tmp_path, 'param n = 1\nparam x = 0.5\nparam file = "a.csv"\noutput y = x * ones(n, 1)')
    assert cause in lockstep("check", workunit, "--set", setting, code=2).stderr


def test_an_integer_param_takes_an_exponent(tmp_path):
    for value, want in [("1e4", 10**4), ("-2.5e1", -25), ("9.007199254740993e15", 2**53 + 1),
                        ("1200e-2", 12), ("7.", 7), ("0e999", 0), ("-9223372036854775808", -2**63)]:
        assert run_workunit(tmp_path, "param n = 1\noutput y = n", "--set", f"n={value}") == \
            {"y": want}


x = np.array([[-0.75, 0.25, 0.5]])


@pytest.mark.parametrize("name, meaning", [
    ("tan", np.tan(x)), ("arctan", np.arctan(x)), ("asin", np.arcsin(x)), ("acos", np.arccos(x)),
    ("sinh", np.sinh(x)), ("cosh", np.cosh(x)), ("square", x * x), ("isnan", 0 * x),
    ("trunc", np.trunc(x)), ("round", np.round(x)), ("ravel", x), ("transpose", x.T)])
def test_the_hint_for_another_name_means_that_function(name, meaning, tmp_path):
    message = lockstep("check", write_workunit(tmp_path, f"y = {name}(1)"), code=2).stderr
    hint = re.search("write (.*?)(, which.*)?$", message, re.M)[1]
    outputs = run_workunit(tmp_path, f"x = {x.tolist()}\nA = x\noutput y = {hint}")
    assert outputs["y"] == pytest.approx(meaning, rel=1e-15)
