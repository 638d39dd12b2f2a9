"""`load` on files as people bring them: the right values, or an error with line and cause."""
import gzip
import io
import json
import zipfile

import numpy as np
import pytest

from formats_support import cap_memory, endless_gzip, same_bits
from support import CPU, load_outputs, lockstep, write_workunit

TABLE = np.array([[1.5, -2, 3], [4, 5.25, 0.006]])
BANNER = "%%MatrixMarket matrix "


def run_load(folder, name, content, type_name=None, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    cast = f", {type_name}" if type_name else ""
    job = write_workunit(folder, f'output x = load("{name}"{cast})')
    return lockstep("run", job, "-o", folder / "job.npz", *CPU, **options)


def load(folder, *arguments):
    run_load(folder, *arguments)
    return load_outputs(folder / "job.npz")["x"]


def refusal(folder, *arguments):
    return run_load(folder, *arguments, code=2).stderr


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


@pytest.mark.parametrize("text", [
    "1.5,-2,3\n4,5.25,0.006",
    "\ufeff1.5,-2,3\r\n4,5.25,6E-03\r\n",
    "1.5,-2,3\r4,5.25,.006\r",
    " +1.5 , -2. ,\t3 \n\n,,\n4,5.25,0.006\n \n",
    '"1.5","-2","3"\n"4","5.25","0.006"\n',
    "1.5,-2,3,\n4,5.25,0.006,\n",
    "1.5,\t-2,\t3\n4,\t5.25,\t0.006\n",
    "sep=;\n1,5;-2;3\n4;5,25;0,006\n",
    "1,5\t-2\t3\n4\t5,25\t0,006\n",
    "  1.5   -2\t 3\n  4   5.25  0.006\n",
    "# 1 2 3\n1.5 -2 3\n4 5.25 0.006\n# footer\n",
    "Run 7\n1.5,-2,3\n4,5.25,0.006\n",
    "Run 7 of 2 assays\n1.5 -2 3\n4 5.25 0.006\n",
    "Temperature,20,\n2024-01-05,,\n1.5,-2,3\n4,5.25,0.006\n",
    'Pipe, 12" wide; cold\n"mass,\n""dry""",b,c\n1.5,-2,3\n4,5.25,0.006\n',
    "name,age,2020\n1.5,-2,3\n4,5.25,0.006\n",
    b"Gr\xf6\xdfe;\xb5g;c\n1,5;-2;3\n4;5,25;0,006\n",
    '"","a","b","c"\n"1",1.5,-2,3\n"2",4,5.25,0.006\n',
    '"a" "b" "c"\n"1" 1.5 -2 3\n"2" 4 5.25 0.006\n',
    ",0,1,2\n0,1.5,-2,3\n1,4,5.25,0.006\n",
    "Title,,,\n,0,1,2\n0,1.5,-2,3\n1,4,5.25,0.006\n",
    'id,a,b,c\n"Smith, J; 1",1.5,-2,3\nNA,4,5.25,0.006\n',
    "2024-01-05 10:00,1.5,-2,3\n2024-01-06 10:00,4,5.25,0.006\n",
    "05.01.2024;1,5;-2;3\n06.01.2024;4;5,25;0,006\n",
])
def test_tables_as_people_save_them(tmp_path, text):
    assert same_bits(load(tmp_path, "m.csv", text), TABLE)


@pytest.mark.parametrize("text, message", [
    ("", "m.csv: holds no row of numbers"),
    ("a,b\n", "m.csv: holds no row of numbers"),
    ("1,,3\n4,5,6\n", "m.csv:1: the cell in column 2 is empty"),
    ("1\t\t3\n4\t\t6\n", "m.csv:1: the cell in column 2 is empty"),
    ("1,2,\n4,5,6\n", "m.csv:1: the cell in column 3 is empty"),
    ("1,2,3\n4,5,\n", "m.csv:2: the cell in column 3 is empty"),
    ("a,b,c\n1,2,\n4,5,\n", "m.csv:2: the cell in column 3 is empty"),
    ("a,b,c\n,2,3\n4,5,6\n", "m.csv:2: the cell in column 1 is empty"),
    ('a\n1\n""\n2\n', "m.csv:3: the cell in column 1 is empty"),
    ('"a\nb",c\r\n1,2\r\n3\r\n', "m.csv:4: the row has 1 cell, but line 3 has 2"),
    ("1,x,3\n4,5,6\n", "m.csv:1: `x` in column 2 is not a number"),
    ("1O,2,3\n4,5,6\n", "m.csv:2: the row starts with the number `4`, but line 1"),
    ("1,2\n3,4\nTotal,6\n", "m.csv:3: `Total` in column 1"),
    ("NA,NA\n1,2\n", "m.csv:1: `NA` in column 1 is not a number; write nan"),
    ("a,NA,NA\nb,1,2\n", "m.csv:1: `NA` in column 2"),
    ("#N/A,1\n1,2\n", "m.csv:1: `#N/A`"),
    ('"1,234",1\n"2,345",2\n', "m.csv:1: `1,234` in column 1 is not a number; numbers take no"),
    ("1.234,5;1\n2.345,5;2\n", "m.csv:1: `1.234,5`"),
    ("\u22121,\u22122\n3,4\n", "m.csv:1: `???1` in column 1 is not a number; each ? is"),
    ("$5,1\n$6,2\n", "m.csv:1: `$5`"),
    ("1;2\n3,4\n5,6\n", "m.csv:1: `1;2`"),
    ("1,5 2,5\n", "m.csv:1: `5 2`"),
    ("1,234\t2\n3.5\t4\n", "m.csv:2: `3.5` has `.` but line 1 has `,`"),
    ("a b\n1 5 6\n2 7 8\n3 9 0\n", "m.csv:2: the header is one cell short"),
    ('"a,b\n1,2\n', "m.csv:1: a quote is never closed"),
    ("1,2\n".encode("utf-16"), "m.csv:1: holds a NUL byte, so it is UTF-16"),
    (gzip.compress(b"1,2\n3,4\n")[:-5], "m.csv: the gzip data is cut short"),
    (gzip.compress(b"1,2\n3,4\n")[:-8] + bytes(8), "m.csv: the gzip data is damaged"),
])
def test_ambiguous_tables_are_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, "m.csv", text)


@pytest.mark.parametrize("text, notice", [
    ("Title\na,b\n1,2\n", "skipped 2 title, header or comment rows; the numbers start on line 3"),
    ("a,1\nb,2\n", "skipped the first column"),
    ("1,234\t5\n", "m.csv:1: read `,` as the decimal mark"),
    ("0,1,2\n7,2,3\n", "m.csv:1: read 0, 1, ... as data"),
    ("0\n1.5\n", "m.csv:1: read 0, 1, ... as data"),
    ("id,a\n0,5\n1,6\n2,7\n", "read the first column, which counts the rows, as data"),
    ("name,2020,2021\na,1,5\nb,2,7\n", "m.csv:1: read this row as data"),
    ("x\n1,5\n2,5\n", "if it is one with decimal commas"),
    ("a,1\nb,2\nTotal,3\n", "m.csv:3: read the row of totals as data"),
])
def test_notices(tmp_path, text, notice):
    assert notice in run_load(tmp_path, "m.csv", text).stderr


def test_an_index_named_in_a_row_of_its_own_is_still_labels(tmp_path):
    assert load(tmp_path, "m.csv", ",a,b\nid,,\n7,1,2\n9,3,4\n").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("shape", [(3000, 11), (1, 40000), (40000, 1)])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_savetxt_round_trips_across_buffers(tmp_path, shape, ending):
    values = np.random.default_rng(1).normal(size=shape) ** 9
    text = io.StringIO()
    np.savetxt(text, values, delimiter=",", newline=ending)
    assert same_bits(load(tmp_path, "M.TXT.GZ", gzip.compress(text.getvalue().encode(), 1)), values)


def test_text_is_cast_once_from_its_own_type(tmp_path):
    assert load(tmp_path, "m.csv", "9007199254740993,1e3", "i64").tolist() == [[2**53 + 1, 1000]]
    above_a_tie = "1.000000059604644775390625000001,-INF,NaN,-0"
    assert same_bits(load(tmp_path, "m.csv", above_a_tie, "f32"),
                     np.array([[1, -np.inf, np.nan, -0.0]], "f4"))
    assert "m.csv:2: i32 cannot hold `2147483648`" in refusal(
        tmp_path, "m.csv", "1\n2147483648", "i32")
    assert "i64 cannot hold `0.5`" in refusal(tmp_path, "m.csv", "0.5", "i64")


@pytest.mark.parametrize("text, expected", [
    ("array real general\n2 3\n1.5\n4\n-2\n5.25\n3\n0.006\n", TABLE),
    ("array real symmetric\n2 2\n1\n-0\n3\n", [[1, -0.0], [-0.0, 3]]),
    ("array real skew-symmetric\n3 3\n1\n0\n3\n", [[0, -1, 0], [1, 0, -3], [0, 3, 0.0]]),
    ("array integer general\n1 2\n9007199254740993\n2.0\n", [[2**53 + 1, 2]]),
    ("COORDINATE Double General\r\n\r\n% a\r\n 1 2 2 % b\r\n1\t1 1.5D+01\r\n%\r\n1 2 -0",
     [[15, 0.0]]),
    ("coordinate real general\n1 1 3\n1 1 1e16\n1 1 1\n1 1 -1e16\n", [[0.0]]),
    ("coordinate real general\n1 2 0\n", [[0.0, 0.0]]),
    ("coordinate pattern symmetric\n3 3 4\n1 1\n2 1\n2 1\n2 3\n",
     [[1, 2, 0], [2, 0, 1], [0, 1, 0]]),
    ("coordinate integer skew-symmetric\n2 2 2\n1 2 5\n1 1 0\n", [[0, 5], [-5, 0]]),
])
def test_matrix_market(tmp_path, text, expected):
    assert same_bits(load(tmp_path, "m.mtx", BANNER + text), np.array(expected))


@pytest.mark.parametrize("text, message", [
    ("", "m.mtx:1: expected a banner"),
    ("array complex general\n", "m.mtx:1: `complex` is not supported"),
    ("array real symmetric\n2 3\n", "m.mtx:2: a symmetric or skew-symmetric matrix must be square"),
    ("array real general\n2 2\n1 2\n3 4\n", "m.mtx:3: expected one value a line"),
    ("array real symmetric\n2 2\n1\n2\n2\n3\n", "m.mtx:6: more than the 3 entries"),
    ("array integer general\n1 1\n1.5\n", "m.mtx:3: `1.5` is not an integer"),
    ("array real general\n1 1\n1,5\n", "m.mtx:3: `1,5` is not a number"),
    ("array real general\n3000000000 1\n", "beyond the limits"),
    ("coordinate real general\n2 2 99999999999\n", "beyond the limits"),
    ("coordinate real general\n2 2 2\n1 1 1\n", "m.mtx:3: the file ends after 1 of its 2"),
    ("coordinate real general\n2 2 1\n0 1 1\n", "m.mtx:3: row 0 is outside 1 to 2"),
    ("coordinate pattern general\n2 2 1\n1 1 7\n", "m.mtx:3: expected `ROW COLUMN`"),
    ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "m.mtx:4: both (2, 1) and its mirror"),
    ("coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "m.mtx:3: a skew-symmetric matrix has"),
    (f"coordinate integer general\n1 1 2\n1 1 {2**62}\n1 1 {2**62}\n", "m.mtx:4: i64 cannot hold"),
])
def test_bad_matrix_market(tmp_path, text, message):
    assert message in refusal(tmp_path, "m.mtx", BANNER + text)


@pytest.mark.parametrize("stored, own", [
    ("f2", "f4"), ("f4", "f4"), ("f8", "f8"), ("b1", "i4"), ("i1", "i4"), ("u1", "i4"),
    ("i2", "i4"), ("u2", "i4"), ("i4", "i4"), ("u4", "i8"), ("i8", "i8"), ("u8", "i8")])
@pytest.mark.parametrize("endian, order, version", [("<", "C", 1), (">", "F", 2), (">", "C", 3)])
def test_npy_types(tmp_path, stored, own, endian, order, version):
    values = np.array([[0, 1, -100], [127, -1, 3]]).astype(stored)
    values = values >> np.uint8(1) if stored == "u8" else values
    content = npy(values.astype(endian + stored, order), (version, 0))
    assert same_bits(load(tmp_path, "m.npy", content), values.astype(own))


def test_every_half(tmp_path):
    halves = np.arange(2**16, dtype="u2").view("f2")
    expected = np.where(np.isnan(halves), np.nan, halves).astype("f4")
    expected[np.isnan(halves)] = np.nan
    assert same_bits(load(tmp_path, "m.npy", npy(halves)), expected[None])


@pytest.mark.parametrize("shape", [(1100, 1001), (600000, 2), (2, 600000)])
@pytest.mark.parametrize("order", "CF")
def test_npy_converts_across_pieces(tmp_path, shape, order):
    values = np.random.default_rng(2).normal(size=shape)
    assert same_bits(load(tmp_path, "m.npy", npy(values.copy(order)), "f32"), values.astype("f4"))


def test_npy_integers_round_once(tmp_path):
    assert load(tmp_path, "m.npy", npy(2**60 + 2**36 + 1), "f32").tolist() == [[2.0**60 + 2**37]]


@pytest.mark.parametrize("content, type_name, message", [
    (npy(TABLE)[:-1], None, "cut short"),
    (npy(TABLE) * 2, None, "more data follows"),
    (b"1,2,3,4,5,6\n", None, "not in NumPy's .npy format"),
    (npy(TABLE).replace(b"shape", b"shade"), None, "header is malformed"),
    (npy(TABLE[None]), None, "(1, 2, 3) is not a matrix"),
    (npy(TABLE[:0]), None, "beyond the limits"),
    (npy([1j]), None, "'<c16' is not supported"),
    (npy([None]), None, "'|O' is not supported"),
    (npy(np.zeros(1, "f4,f4")), None, "structured"),
    (npy(np.array([2**63], "u8")), "f64", "9223372036854775808 is beyond i64"),
    (npy([[1, 2], [2.5, 3]]), "i64", "i64 cannot hold 2.5, in row 2 and column 1"),
    (npy([2.0**63]), "i64", "i64 cannot hold"),
    (npy([2**31]), "i32", "i32 cannot hold 2147483648"),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_bad_npy(tmp_path, content, type_name, message):
    assert message in refusal(tmp_path, "m.npy", content, type_name)


def test_unknown_extension(tmp_path):
    assert "m.xlsx: the name must end in .npy" in refusal(tmp_path, "m.xlsx", "1")


@pytest.mark.parametrize("name, start, unit, message", [
    ("m.csv", "", "\0", "NUL byte"),
    ("m.csv", "", "\n", "next to no numbers"),
    ("m.csv", "", "title\n", "next to no numbers"),
    ("m.csv", "1,2\n", ",,,\n", "next to no numbers"),
    ("m.csv", "", "1,", "line is too long"),
    ("m.csv", "", "1,2,3,4\n", "still growing"),
    ("m.csv", "", "nan,\r\n", "still growing"),
    ("m.mtx", BANNER + "array real general\n", "%\n", "next to no numbers"),
    ("m.mtx", BANNER + "array real general\n2 2\n", "1\n", "more than the 4 entries"),
    ("m.mtx", BANNER + "coordinate real general\n60000 60000 1\n", "1 1 1\n", "memory"),
    ("m.npy", npy(TABLE), "\0", "more data follows"),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_endless_input_ends(tmp_path, name, start, unit, message):
    content = endless_gzip(start if isinstance(start, bytes) else start.encode(), unit.encode())
    done = run_load(tmp_path, name, content, code=None, preexec_fn=cap_memory())
    assert done.returncode in (2, 3) and message in done.stderr


def test_a_large_table_that_shrinks_like_an_endless_one_loads_whole(tmp_path):
    values = np.tile(np.arange(7.0), (10**6, 1))
    content = gzip.compress(b"0,1,2,3,4,5,6\n" * 10**6 + b"9,9,9,9,9,9,9\n")
    assert same_bits(load(tmp_path, "m.csv.gz", content), np.vstack([values, [9] * 7]))


def test_result_container(tmp_path):
    job = write_workunit(tmp_path, "param b = 0.1\nparam a = 5e-324\noutput x = a + b")
    lockstep("run", job, "-o", tmp_path / "job.npz", *CPU)
    with zipfile.ZipFile(tmp_path / "job.npz") as result:
        assert result.testzip() is None
        assert {(member.date_time, member.compress_type) for member in result.infolist()} == {
            ((1980, 1, 1, 0, 0, 0), zipfile.ZIP_STORED)}
        assert json.loads(result.read("lockstep.json"))["params"] == {"a": 5e-324, "b": 0.1}
