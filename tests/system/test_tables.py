"""`load` on tables: the matrix that was meant, or an error that names the argument for it."""
import csv
import gzip
import io
import json
import re

import numpy as np
import pytest

from formats_support import load, refusal, run_load, same_bits
from support import EXAMPLES, lockstep, run_workunit, write_workunit

NAN = np.nan
TABLE = [[1.5, -2, 3], [4, 5.25, 0.006]]
ROWS = "1.5,-2,3\n4,5.25,0.006\n"
SPACED = ROWS.replace(",", " ")
ARGUMENT = r'\b[a-z]+=(?:\[.*?\]|".*?"|\w+)'
HINT = re.compile(f"{ARGUMENT}(?:, {ARGUMENT})*")


def gives(folder, text, arguments, expected):
    return same_bits(load(folder, "m.csv", text, arguments), np.array(expected, float))


@pytest.mark.parametrize("text", [
    "1.5,-2,3\n4,5.25,0.006",
    "\ufeff1.5,-2,3\r\n4,5.25,6E-03\r\n",
    "1.5,-2,3\r4,5.25,.006\r",
    " +1.5 , -2. ,\t3 \n\n4,5.25,0.006\n \n",
    '"1.5","-2","3"\n"4","5.25","0.006"\n',
    "1.5,-2,3,\n4,5.25,0.006,\n",
    "1.5,\t-2,\t3\n4,\t5.25,\t0.006\n",
    "sep=;\n1,5;-2;3\n4;5,25;0,006\n",
    "1,5\t-2\t3\n4\t5,25\t0,006\n",
    "1,5 -2 3\n4 5,25 0,006\n",
    "  1.5   -2\t 3\n  4   5.25  0.006\n",
    "0.15D+01 -2D+00 3.0d0\n4 5.25 0.6D-02\n",
    "# 1 2 3\n1.5 -2 3\n  #9 9 9\n% 9 9 9\n4 5.25 0.006\n# footer\n",
    '# a "b\n1.5 -2 3 # "c\n4 5.25 0.006# d"\n',
    "1.5,-2,3 # a, b; 7\n4,5.25,0.006,# c\n",
    "# name: A\n# type: matrix\n# rows: 2\n# columns: 3\n" + SPACED,
    "# type: survey\n" + ROWS,
    "Run 7\n" + ROWS,
    "Run 7 of 2 assays\n" + SPACED,
    "Soil samples\n\n" + SPACED,
    "Three word title\n\nx y z\n" + SPACED,
    "Temperature,20,\n2024-01-05,,\n" + ROWS,
    ",,\nTitle,,\n,,\nx,y,z\n" + ROWS + ",,\n,,\n",
    "Title,,\n,,\n" + ROWS,
    "Title,,,,by me\n" + ROWS.replace("\n", ",,\n"),
    "Title,by me,at home,today\n" + ROWS,
    "\t\t\nx\ty\tz\n" + ROWS.replace(",", "\t") + "\t\t\n",
    'Pipe, 12" wide; cold\n"mass,\n""dry""",b,c\n' + ROWS,
    "name,age,2020\n" + ROWS,
    "Na,K,Ca\n" + ROWS,
    "\u03b11,\u03b12,#3\n" + ROWS,
    b"Gr\xf6\xdfe;\xb5g;c\n1,5;-2;3\n4;5,25;0,006\n",
    '"","a","b","c"\n"1",1.5,-2,3\n"2",4,5.25,0.006\n',
    '"a" "b" "c"\n"1" 1.5 -2 3\n"2" 4 5.25 0.006\n',
    "a\tb\tc\n1\t1.5\t-2\t3\n2\t4\t5.25\t0.006\n",
    ",0,1,2\n0,1.5,-2,3\n1,4,5.25,0.006\n",
    ",a,b,c\n1007_s,1.5,-2,3\nTrue,4,5.25,0.006\n",
    "Title,,,\n,0,1,2\n0,1.5,-2,3\n1,4,5.25,0.006\n",
    "Title,,,\nid,a,b,c\nRun 2 #1,1.5,-2,3\n# a remark\nB,4,5.25,0.006\n",
    'id,a,b,c\n"Smith, J; 1",1.5,-2,3\nNA,4,5.25,0.006\n',
    'id,a,b,c\n"#1",1.5,-2,3\n"% dry",4,5.25,0.006\n',
    "2024-01-05 10:00,1.5,-2,3\n2024-01-06 10:00,4,5.25,0.006\n",
    "05.01.2024;1,5;-2;3\n06.01.2024;4;5,25;0,006\n",
    "5-Jan-24,1.5,-2,3\n1/6/2024,4,5.25,0.006\n",
    "2024Q1,1.5,-2,3\n2024-04,4,5.25,0.006\n",
])
def test_tables_as_people_save_them(tmp_path, text):
    assert gives(tmp_path, text, None, TABLE)


@pytest.mark.parametrize("text, expected", [
    ("0,1,2\n", [[0, 1, 2]]),
    ("1\n2\n3\n", [[1], [2], [3]]),
    ("0\n0.5\n1\n", [[0], [0.5], [1]]),
    ("1,5\n2,6\n", [[1, 5], [2, 6]]),
    ("1,5\n2,6\n3,7\n1,8\n", [[1, 5], [2, 6], [3, 7], [1, 8]]),
    ("step,x\n0,1\n1,4\n2,7\n", [[0, 1], [1, 4], [2, 7]]),
    ("id,x,y\na,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
    ('"x","y"\n"a",1,2\n"b",3,4\n', [[1, 2], [3, 4]]),
    ("a,2,1\nb,3,4\n", [[2, 1], [3, 4]]),
    ("Title\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
    ("Soil samples\nmass\n1\n2\n", [[1], [2]]),
    ("name,n\nDay 1,200\nDay 2,300\n", [[200], [300]]),
    (",a,b\nid,,\n7,1,2\n", [[1, 2]]),
    ('"x"\n"1" 5\n"2" 7\n', [[5], [7]]),
    ("Soil samples, dried\nx,y\n1,2\n", [[1, 2]]),
    ("Soil samples, dried\n,x\n0,5\n1,7\n", [[5], [7]]),
    ("Soil samples\n7;2\n9;4\n", [[7, 2], [9, 4]]),
    ("Three word title\nx y\n1 5 6\n2 7 8\n", [[5, 6], [7, 8]]),
    ('Run 7 of the assay\n"5" "6"\n"7" "8"\n', [[5, 6], [7, 8]]),
    ("1,200\t2,5\n", [[1.2, 2.5]]),
    ("1.200\t2\n", [[1.2, 2]]),
    ("year,month\n2024,05\n2024,06\n", [[2024, 5], [2024, 6]]),
    ("7,0\n-3,10\n", [[7, 0], [-3, 10]]),
    ("7,05\n3,-1\n", [[7, 5], [3, -1]]),
    ("inf,1e-999\n", [[np.inf, 0]]),
])
def test_look_alikes_raise_no_doubt(tmp_path, text, expected):
    assert gives(tmp_path, text, None, expected)


# Each table, and what each of the arguments in its refusal must give, in their order. None stands
# for one that this table has no use for.
@pytest.mark.parametrize("text, meanings", [
    # A line or label to be skipped could be data.
    ("2024 survey\n" + ROWS, [TABLE]),
    ("-nan(ind) -nan(ind) -nan(ind)\n" + SPACED, [TABLE]),
    ("<0.1,<0.1,<0.1\n" + ROWS, [TABLE]),
    (b"\xa35,\xa36,\xa37\n" + ROWS.encode(), [TABLE]),
    ("true,false,true\n" + ROWS, [TABLE]),
    ("ND,ND,0.5\n" + ROWS, [TABLE]),
    ("2 3\n" + SPACED, [TABLE]),
    ("x,y,z\nm,kg,s\n" + ROWS, [TABLE]),
    ("Title\nx,y,z\n-,-,-\nlow,low,high\n\n" + ROWS, [TABLE]),
    ("site,x,y\nA,ND,ND\nB,1,2\n", [[[1, 2]]]),
    ("NA,?\n1,2\n", [[[NAN, NAN], [1, 2]], [[1, 2]]]),
    (",a,b\nid,,\nx,1,2\n", [[[NAN, NAN], [1, 2]], [[1, 2]]]),
    ("2024 survey\nid,x\na,1\nb,2\n", [[[1], [2]]]),
    (",2023,2024\nnorth,5,6\n", [[[5, 6]], [[2023, 2024], [5, 6]]]),
    (",400,450\n10,1,2\n20,3,4\n", [[[1, 2], [3, 4]], [[NAN, 400, 450], [10, 1, 2], [20, 3, 4]]]),
    ("id,x\n1007_s,1\n1053_a,2\n", [[[1], [2]]]),
    ("id,x\nTrue,1\nFalse,2\n", [[[1], [2]]]),
    ("id,x\na,1\nb,2\n7,3\n", [[[1], [2], [3]]]),
    # A row or column to be kept could be names.
    ("0,1\n5,6\n", [[[5, 6]], [[0, 1], [5, 6]]]),
    ("Title\n\n0,1,2\n5,6,7\n", [[[5, 6, 7]], [[0, 1, 2], [5, 6, 7]]]),
    ("A title of many words\n0 1\n5 6\n", [[[5, 6]], [[0, 1], [5, 6]]]),
    ("Title,by me,today\n0,1\n5,6\n", [[[5, 6]], [[0, 1], [5, 6]]]),
    ("Title,by me,today\n1,5\n2,6\n3,7\n", [[[5], [6], [7]], [[1, 5], [2, 6], [3, 7]]]),
    ("0\n1.5\n2.0\n", [[[1.5], [2]], [[0], [1.5], [2]]]),
    ('"400","410"\n5,6\n', [[[5, 6]], [[400, 410], [5, 6]]]),
    ("region,2010,2015\nnorth,5,6\n", [[[5, 6]], [[2010, 2015], [5, 6]]]),
    ("0,5\n1,6\n2,7\n", [[[5], [6], [7]], [[0, 5], [1, 6], [2, 7]]]),
    ("#,x\n1,5\n2,6\n3,7\n", [[[5], [6], [7]], [[1, 5], [2, 6], [3, 7]]]),
    ("x y\n7 1 2\n9 3 4\n", [[[1, 2], [3, 4]], [[7, 1, 2], [9, 3, 4]]]),
    ("x\n1,5\n7,25\n", [[[5], [25]], [[1, 5], [7, 25]], [[1.5], [7.25]]]),
    ("id,x\na,1\nb,2\nTotal,3\n", [[[1], [2], [3]], [[1], [2]]]),
    (",x\na,1\nTOTAL:,3\n\nmean,2\n,\n", [[[1], [3], [2]], [[1]]]),
    # A mark has two meanings.
    ("1,200\t35,000\n410\t5\n", [[[1200, 35000], [410, 5]], [[1.2, 35], [410, 5]]]),
    ("1,200 5\n", [[[1200, 5]], [[1.2, 5]]]),
    ("1.200;5\n", [[[1.2, 5]], [[1200, 5]]]),
    ("1,234\t2\n3.5\t4\n", [[[1234, 2], [3.5, 4]]]),
    ("1;1.234,5\n", [[[1, 1234.5]]]),
    ('"1,234,567",1\n', [[[1234567, 1]], [[1]]]),
    ('"1,5","2,5"\n"3,5",4\n', [[[1.5, 2.5], [3.5, 4]], None]),
    ("3,05\n2,50\n", [[[3.05], [2.5]], [[3, 5], [2, 50]]]),
    ("Dry mass\n\n1,5\n-0,25\n", [[[1.5], [-0.25]], [[1, 5], [-0.0, 25]]]),
    ("1,5\n2\n3\n", [[[1.5], [2], [3]]]),
    ("a 1,25\nb 2,5\n", [[[25], [5]], [[1.25], [2.5]]]),
    ("1|2\n3|4\n", [[[1, 2], [3, 4]]]),
    ("a|2|1\nb|3|4\n", [[[2, 1], [3, 4]]]),
    # Gaps.
    ("1,2\n,\n3,4\n,\n", [[[1, 2], [NAN, NAN], [3, 4]]]),
    ("1\t2\n\t\n3\t4\n", [[[1, 2], [NAN, NAN], [3, 4]]]),
    ("x,y\n,\n3,4\n", [[[NAN, NAN], [3, 4]], [[3, 4]]]),
    ("1\t\t3\n4\t\t6\n", [[[1, NAN, 3], [4, NAN, 6]]]),
    ("1,2,3\n4,5,\n", [[[1, 2, 3], [4, 5, NAN]]]),
    ("1,2,\n4,5,n/a\n", [[[1, 2, NAN], [4, 5, NAN]]]),
    ("a,b,c\n1,2,\n4,5,\n", [[[1, 2, NAN], [4, 5, NAN]], [[1, 2], [4, 5]]]),
    ("7,2,\n" * 99 + "4,5,6\n", [[[7, 2, NAN]] * 99 + [[4, 5, 6]]]),
    ('a\n1\n""\n', [[[1], [NAN]]]),
    # Text beside or below the numbers.
    ("F,I,x\nf1,i1,5\nf2,i2,6\n", [[[5], [6]]]),
    ("5,a,6,b\n7,c,8,d\n", [[[5, 6], [7, 8]]]),
    (ROWS + ",,\nSource: a survey\nn = 2\n", [TABLE]),
    ("1,2\n3,4\nTotal,6\n", [[[1, 2], [3, 4]]]),
    # Octave declares another layout.
    ("# name: D\n# type: diagonal matrix\n2\n3\n", [[[2], [3]]]),
    ("# name: A\n# type: matrix\n1 2\n\n# name: B\n# type: matrix\n3 4\n5 6\n", [[[1, 2]]]),
], ids=lambda value: repr(value[:40]) if isinstance(value, (str, bytes)) else "")
def test_each_hint_gives_what_it_promises(tmp_path, text, meanings):
    message = refusal(tmp_path, "m.csv", text).splitlines()[0]
    hints = HINT.findall(message)
    assert "m.csv" in message and len(hints) == len(meanings), message
    for hint, meant in zip(hints, meanings):
        assert meant is None or gives(tmp_path, text, hint, meant), hint


@pytest.mark.parametrize("text, arguments, expected", [
    ("9,9\n\n# c\n8,8\n1,2\n7,7\n% c\n\n", "header=2, footer=1", [[1, 2]]),
    (",\n9,9\n,\n1,2\n,\n7,7\n,\n", "header=2, footer=2", [[1, 2]]),
    (",0,1\n0,5,6\n1,7,8\n", "header=1", [[5, 6], [7, 8]]),
    ('"10" "20"\n"1" 5 6\n"2" 7 8\n', "header=1", [[5, 6], [7, 8]]),
    ("/Waves 2\n/Matrix\n1 0\n0 1\n", "header=2", [[1, 0], [0, 1]]),
    ("a,b,x\n1,,5\ntrue,3 #4,6\n", "labels=2", [[5], [6]]),
    ("x,c,y\n1,#f00,2\n3,,4\n", "columns=[2, 0]", [[2, 1], [4, 3]]),
    ("a 1 2 free text\nb 4 3\nc 5 6 more\n", "header=0, columns=[1, 2]", [[1, 2], [4, 3], [5, 6]]),
    ("1,NA\n?,\n", "missing=-9", [[1, -9], [-9, -9]]),
    ("1,2,\n3,,\n", "missing=0.5", [[1, 2], [3, 0.5]]),
    (",\n1,2\n", "missing=0", [[1, 2]]),
    (",\n1,2\n", "header=0, missing=0", [[0, 0], [1, 2]]),
    ("1\t\t2\n", 'separator=" "', [[1, 2]]),
    ("a b\t1\n", r'separator="\t"', [[1]]),
    ('x:"y\nz"\n1,5:2\n', 'separator=":"', [[1.5, 2]]),
])
def test_arguments(tmp_path, text, arguments, expected):
    assert gives(tmp_path, text, arguments, expected)


@pytest.mark.parametrize("text, arguments, message", [
    ("", None, "m.csv: holds no row of numbers"),
    ("a,b\n", None, "m.csv: holds no row of numbers"),
    ("1\n2\n", "header=1, footer=1", "holds no row of numbers in the lines and columns"),
    ("1,2\n", "labels=2", "holds no row of numbers in the lines and columns"),
    ('"a\nb",c\r\n1,2\r\n3\r\n', None, "m.csv:4: the row has 1 cell, but line 3 has 2"),
    ("1,x,3\n4,5,6\n", None, "m.csv:1: `x` in column 2 is not a number"),
    ("#N/A,1\n1,2\n", "missing=0", "m.csv:1: `#N/A`"),
    ("1 2\n3 #DIV/0!\n", None, "m.csv:2: `#DIV/0!`"),
    ("1,2\n3,-1e999\n", None, "m.csv:2: `-1e999` in column 2 is too large for f64"),
    ("%%MatrixMarket matrix array real general\n1 1\n1e999\n", "f32", "m.csv:3: `1e999` is too"),
    ("1 2\n3 1.#INF\n", None, "m.csv:2: `1.#INF`"),
    ("id,x\na,1\n#b,9\nc,3\n", None, "m.csv:3: the line could be a comment or a labelled row"),
    ("id,x\n% dry,9\nc,3\n", None, "m.csv:2: the line could be a comment or a labelled row"),
    ("\u22121,\u22122\n3,4\n", None, "m.csv:1: `???1` in column 1 is not a number; each ? is"),
    ("$5,1\n$6,2\n", None, "m.csv:1: `$5`"),
    ("1;2\n3,4\n5,6\n", None, "m.csv:1: `1;2`"),
    ("1,5\t2.5\n", None, "m.csv:1: `2.5` has `.` but line 1 has `,`"),
    ("2;1.5\n", 'decimal=","', "m.csv:1: `1.5` in column 2 is not a number"),
    ("a,5,1\nb,4,3,2\nc,6,5\n", "columns=[1]", "m.csv:2: the row has 4 cells, but line 3 has 3"),
    ("1,2\n", "columns=[0, 2]", "m.csv:1: the row has 2 cells, so no column 2"),
    ("1,2\n", "columns=[1, 1]", "lists 1 twice"),
    ("1,2\n", "labels=1, columns=[0]", "leave labels= out"),
    ("1,,2\n", "i32, missing=nan", "i32 cannot hold `missing`"),
    ("% a\n%%MatrixMarket matrix array real general\n1\n", None, "must be the first line"),
    ('"a,b\n1,2\n', None, "m.csv:1: a quote is never closed"),
    ("1,2\n".encode("utf-16"), None, "m.csv:1: holds a NUL byte, so it is UTF-16"),
    (gzip.compress(b"1,2\n3,4\n")[:-5], None, "m.csv: the gzip data is cut short"),
    (gzip.compress(b"1,2\n3,4\n")[:-8] + bytes(8), None, "m.csv: the gzip data is damaged"),
    ("1", "skiprows=1", "load has no 'skiprows='"),
    ("1", "header=0, header=0", "'header' is given twice"),
    ("1", "header=0, f32", "such as header=1, come last"),
    ("1", "footer=-1", "footer must be from 0"),
    ("1", "labels=0.5", "labels must be an integer"),
    ("1", "columns=0", "as in columns=[0, 2]"),
    ("1", 'missing="NA"', "a constant, or nan"),
    ("1", 'separator="||"', "a separator is one sign"),
    ("1", 'decimal=";"', 'write decimal="." or'),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_refusals(tmp_path, text, arguments, message):
    assert message in refusal(tmp_path, "m.csv", text, arguments)


def test_what_was_skipped_unasked_is_told(tmp_path):
    text = "Title\nid,x\na,1\n"
    told = run_load(tmp_path, "m.csv", text).stderr
    assert "skipped 2 lines" in told and "skipped the first column" in told
    assert "m.csv: skipped" not in run_load(tmp_path, "m.csv", text, "header=2, labels=1").stderr


def test_one_file_is_read_in_several_ways(tmp_path):
    (tmp_path / "m.csv").write_text("5|6\n7|8\n")
    outputs = run_workunit(tmp_path, """
        param bar = "|"
        first = 1
        output a = load("m.csv", separator=bar, columns=[first])
        output b = load("m.csv", separator=bar, columns=[0])
        output c = load("m.csv", i32, separator=bar, header=first)
        output d = load("m.csv", separator="|", columns=[1])""")
    assert {name: value.tolist() for name, value in outputs.items()} == {
        "a": [[6], [8]], "b": [[5], [7]], "c": [[7, 8]], "d": [[6], [8]]}


def test_arguments_are_outside_the_digest(tmp_path):
    def digest(call):
        job = write_workunit(tmp_path, f"output x = {call}")
        return json.loads(lockstep("check", job, "--json").stdout)["digest"]

    (tmp_path / "a.csv").write_text("5,6\n7,8\n")
    (tmp_path / "b.csv").write_text("0|1|2\n9|5|6\n9|7|8\n")
    plain = digest('load("a.csv", f32)')
    assert digest('load("b.csv", f32, header=1, columns=[1, 2], separator="|")') == plain
    assert digest('load("a.csv", f32, header=1)') != plain


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def padded(rows, cell=""):
    return [[cell] + [""] * (len(rows[0]) - 1)]


SAVED_AGAIN = {
    "byte order mark": lambda rows: "\ufeff" + written(rows),
    "CRLF": lambda rows: written(rows, lineterminator="\r\n"),
    "semicolons": lambda rows: written(rows, delimiter=";"),
    "decimal commas": lambda rows: written(
        [[f"{float(cell):.3f}".replace(".", ",") for cell in row] for row in rows], delimiter=";"),
    "quotes": lambda rows: written(rows, quoting=csv.QUOTE_ALL),
    "title": lambda rows: "The letter F, version 2\n" + written(rows),
    "blank lines": lambda rows: "\n" + written(rows, lineterminator="\n\n"),
    "empty rows": lambda rows: written(padded(rows) * 2 + rows + padded(rows) * 2),
    "a spreadsheet": lambda rows: "\ufeff" + written(
        padded(rows) + padded(rows, "Title") + padded(rows) + rows + padded(rows),
        delimiter=";", lineterminator="\r\n", quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("table", sorted(EXAMPLES.glob("*.csv")), ids=lambda path: path.name)
@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_an_example_saved_again(tmp_path, table, way):
    rows = list(csv.reader(table.read_text().splitlines()))
    assert gives(tmp_path, SAVED_AGAIN[way](rows), None, rows)
