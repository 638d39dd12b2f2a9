"""`load` on each format, with its casts and limits. test_tables.py has the layouts of tables."""
import gzip
import io
import json
import re
import zipfile

import numpy as np
import pytest

from formats_support import cap_memory, endless_gzip, load, refusal, run_load, same_bits
from support import CPU, lockstep, write_workunit

TABLE = np.array([[1.5, -2, 3], [4, 5.25, 0.006]])
BANNER = "%%MatrixMarket matrix "


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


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


def test_npy_bools_by_their_one_letter_code(tmp_path):
    content = npy([[True, False]]).replace(b"'|b1'", b"'?'  ")
    assert same_bits(load(tmp_path, "m.npy", content), np.array([[1, 0]], "i4"))


@pytest.mark.parametrize("name, content", [
    ("m.csv", npy([[5.0, 7]])),
    ("m.mtx.gz", gzip.compress(npy([[5.0, 7]]))),
    ("m.txt", "\ufeff" + BANNER + "array float general\n1 2\n5\n7\n"),
    ("m.npy", BANNER + "array real general\n1 2\n5\n7\n"),
    ("m.dat", "5 7\n"),
    ("m", "5,7\n"),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_a_mark_decides_the_format_before_the_extension(tmp_path, name, content):
    assert load(tmp_path, name, content).tolist() == [[5, 7]]


def test_only_a_table_takes_a_table_s_arguments(tmp_path):
    assert "a NumPy file is not a table" in refusal(tmp_path, "m.npy", npy(TABLE), "header=1")


@pytest.mark.parametrize("type_name, value", [("f32", -1e39), ("i32", 2**31), ("i32", 0.5)])
@pytest.mark.parametrize("name, save", [
    ("m.csv", str),
    ("m.npy", npy),
    ("m.mtx", lambda value: f"{BANNER}array real general\n1 1\n{value}\n"),
    ("m.mtx", lambda value: f"{BANNER}coordinate real general\n1 1 2\n" + f"1 1 {value / 2}\n" * 2),
])
def test_the_type_in_the_hint_holds_the_value(tmp_path, name, save, type_name, value):
    message = refusal(tmp_path, name, save(value), type_name)
    wider = re.search(f"{type_name} cannot hold .*; load the file as (\\w+)", message)[1]
    assert load(tmp_path, name, save(value), wider).tolist() == [[value]]


@pytest.mark.parametrize("text, type_name", [
    ("array real skew-symmetric\n3 3\n0.1\n1e-60\n-inf\n", "f32"),
    ("coordinate real symmetric\n2 2 3\n1 1 0.1\n2 1 3\n2 2 0.2\n", "f32"),
    ("coordinate real general\n1 1 2\n1 1 1.00000001\n1 1 -1\n", "f32"),
    ("coordinate real general\n1 1 2\n1 1 1e39\n1 1 -1e39\n", "f32"),
    ("coordinate integer general\n1 1 3\n1 1 16777216\n1 1 1\n1 1 1\n", "f32"),
    ("coordinate real general\n1 1 2\n1 1 0.5\n1 1 1.5\n", "i32"),
    ("coordinate pattern skew-symmetric\n2 2 2\n2 1\n2 1\n", "i32"),
    ("coordinate integer general\n1 2 1\n1 2 -7\n", "f64"),
])
def test_matrix_market_adds_up_and_is_then_cast(tmp_path, text, type_name):
    own = load(tmp_path, "m.mtx", BANNER + text)
    dtype = f"{type_name[0]}{int(type_name[1:]) // 8}"
    assert same_bits(load(tmp_path, "m.mtx", BANNER + text, type_name), own.astype(dtype))


def test_matrix_market_takes_only_the_memory_of_its_type(tmp_path):
    text = BANNER + "coordinate pattern symmetric\n5000 5000 2\n2 1\n2 1\n"
    (tmp_path / "m.mtx").write_text(text)
    job = write_workunit(tmp_path, 'output x = sum(load("m.mtx", i32))')
    lockstep("check", job, preexec_fn=cap_memory(190 * 10**6))  # i64 alone would take 200 MB


def test_check_foretells_the_memory_of_a_file_that_is_read_twice(tmp_path):
    text = BANNER + "coordinate real general\n5000 5000 2\n2 1 0.5\n2 1 0.5\n"
    (tmp_path / "m.mtx").write_text(text)
    job = write_workunit(tmp_path, 'output x = rows(load("m.mtx", i32))')
    foretold = json.loads(lockstep("check", job, "--json").stdout)
    assert min(foretold["memory_bytes"], foretold["host_memory_bytes"]) > 8 * 5000 ** 2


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
    assert same_bits(load(tmp_path, "m.csv.gz", content, "header=0"), np.vstack([values, [9] * 7]))


def test_result_container(tmp_path):
    job = write_workunit(tmp_path, "param b = 0.1\nparam a = 5e-324\noutput x = a + b")
    lockstep("run", job, "-o", tmp_path / "job.npz", *CPU)
    with zipfile.ZipFile(tmp_path / "job.npz") as result:
        assert result.testzip() is None
        assert {(member.date_time, member.compress_type) for member in result.infolist()} == {
            ((1980, 1, 1, 0, 0, 0), zipfile.ZIP_STORED)}
        assert json.loads(result.read("lockstep.json"))["params"] == {"a": 5e-324, "b": 0.1}
